//! Where one process's files go, and how its ids and times become those of the whole folder.

use std::path::{Path, PathBuf};

use clscope_analysis::Process;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// As much as Linux allows. Escaped, it still fits a file's name.
const MAX_HOST_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub enum IdKind {
    Command = 1,
    Call,
    CountedCalls,
    Device,
    Queue,
    Buffer,
}

pub struct Partition {
    folder: PathBuf,
    /// `host=NAME/process=ID`, as Hive names partitions.
    place: String,
    id: i64,
    wall_origin_ns: i64,
}

/// Positive, and with room above it for any number in a trace.
fn drawn(bits: u64) -> i64 {
    (bits >> 2) as i64
}

impl Partition {
    pub const FILE_NAME: &str = "part.parquet";

    /// A process gets the same id in every export.
    pub fn new(folder: &Path, process: &Process) -> Self {
        let info = &process.info;
        let identity = format!("{} {} {} {}", info.host, info.boot_id, info.pid, info.wall_ns);
        let id = drawn(xxh3_64_with_seed(identity.as_bytes(), 0));
        let host = if info.host.is_empty() { "unknown" } else { &info.host };
        let escaped = host.bytes().take(MAX_HOST_BYTES).map(|byte| {
            if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        });
        let place = format!("host={}/process={id}", String::from_iter(escaped));
        Self { folder: folder.into(), place, id, wall_origin_ns: process.wall_origin_ns() }
    }

    pub fn path(&self, table: &str) -> PathBuf {
        self.folder.join(table).join(&self.place).join(Self::FILE_NAME)
    }

    /// Turns numbers into ids. Those of each kind count on from a point that the process's id picks
    /// among 2^62, so processes need not agree on anything.
    pub fn ids(&self, kind: IdKind) -> impl Fn(u64) -> i64 + Copy + use<> {
        let first = drawn(xxh3_64_with_seed(&self.id.to_le_bytes(), kind as u64));
        move |number| first.wrapping_add_unsigned(number)
    }

    /// Nanoseconds since 1970.
    pub fn time(&self, trace_ns: i64) -> i64 {
        self.wall_origin_ns.wrapping_add(trace_ns)
    }
}
