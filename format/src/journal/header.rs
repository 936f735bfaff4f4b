//! The start of a segment, which its writer and its reader share while both run.

use std::fs;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use memmap2::MmapRaw;
use rustc_hash::FxBuildHasher;

/// The last byte counts changes of the journal's encoding.
pub(super) const MAGIC: u64 = u64::from_le_bytes(*b"CLSCJNL4");
/// Those since this one only added kinds of record. A service may still write one of them after
/// clscope was upgraded.
pub(super) const OLDEST_MAGIC: u64 = u64::from_le_bytes(*b"CLSCJNL2");
pub(super) const HEADER_BYTES: usize = size_of::<Header>();

#[repr(C, align(64))]
pub(super) struct Header {
    /// Written last: until then the segment does not count.
    pub magic: AtomicU64,
    /// A [`PidNamespace`].
    pub origin: AtomicU64,
    /// The ordinal of the first command in this segment.
    pub first_command: AtomicU64,
    /// The length of the whole records after the header.
    pub published_bytes: AtomicU64,
    /// 0, or a [`SegmentEnd`].
    pub ending: AtomicU64,
    /// When the call that the thread is in began; 0 outside calls.
    pub call_begin_ns: AtomicU64,
    pub call_function: AtomicU16,
    /// The next four are a [`crate::Awaiting`]. An older writer leaves them zero.
    pub call_event_count: AtomicU8,
    pub call_is_in_callback: AtomicU8,
    pub call_queue: AtomicU32,
    pub call_event: AtomicU64,
}

impl Header {
    pub fn of(map: &MmapRaw) -> &Self {
        assert!(map.len() >= HEADER_BYTES);
        // SAFETY: a mapping is page-aligned, this one is long enough, and any bytes are atomics.
        unsafe { &*map.as_ptr().cast() }
    }
}

/// Why nothing more will be written to a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentEnd {
    /// The thread went on in its next segment.
    Continued = 1,
    ThreadEnded,
    /// The next segment could not be made, so records are missing.
    Broken,
}

impl SegmentEnd {
    pub(super) fn from_code(code: u64) -> Option<Self> {
        [Self::Continued, Self::ThreadEnded, Self::Broken].into_iter().find(|&e| e as u64 == code)
    }
}

/// The machine and pid namespace of a process. A pid means nothing outside them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PidNamespace(pub(super) u64);

impl PidNamespace {
    pub fn here() -> Self {
        Self(FxBuildHasher.hash_one((Self::boot_id(), fs::read_link("/proc/self/ns/pid").ok())))
    }

    pub fn boot_id() -> String {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
    }
}
