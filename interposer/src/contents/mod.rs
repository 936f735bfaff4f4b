//! Fingerprints of the bytes that transfers carry, for `--contents`.
//!
//! Host memory is read only at a moment when the program itself may read it, and no command is added.
//! The source of a write is read during its call, that of an unmap before it. What a read or a map
//! delivers is read during the call that first tells the program that it has ended.
//!
//! Only memory that the current call was given is read in place. All other memory, and every mapping,
//! may have been released by then, and is copied through the kernel.

mod allowance;
mod hash;
mod in_flight;

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use clscope_format::{EventId, Fingerprinted, ObjectId, SampledFingerprint};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::allowance::Allowance;
use self::hash::{Extent, Hasher};
pub use self::hash::{HostBytes, Reading};
pub use self::in_flight::Position;
use self::in_flight::{InFlight, Transfer};
use crate::base::checked_copy::CopyError;
use crate::base::clock::now_ns;
use crate::base::lock::Lock;
use crate::journal::Journal;
use crate::objects::Objects;
use crate::timing::budget::Pacer;

/// Of the ranges of host memory whose last transfer is remembered.
const MAX_REMEMBERED: usize = 4096;
const READING_REFUSED: &str = "The system refused both `process_vm_readv` and a pipe, so maps and \
    non-blocking transfers have no fingerprints. They were not checked for needless bytes, or for a \
    source that changed in flight.";

const MAX_BYTES_BEFORE_READ: u64 = 1 << 20;

/// What a command does with host memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Movement {
    Write,
    Read,
    Map { reads: bool, writes: bool },
    Unmap,
}

/// A transfer that the driver has accepted.
pub struct Accepted {
    pub movement: Movement,
    pub memory: ObjectId,
    pub host: HostBytes,
    pub reading: Reading,
    pub is_blocking: bool,
    pub is_deep: bool,
}

/// What told the program that commands have ended.
#[derive(Clone, Copy)]
pub enum News<'a> {
    Ended(&'a [EventId]),
    /// They failed, or the program may only assume that they have ended.
    MayHaveEnded(&'a [EventId]),
    Finished {
        queue: ObjectId,
        begin_ns: u64,
    },
    /// The destructor callback of this object is about to run.
    Destroyed(ObjectId),
}

#[derive(Default)]
struct State {
    in_flight: InFlight,
    /// The mappings that the program may write to now, by address.
    mappings: FxHashMap<u64, WritableMapping>,
}

struct WritableMapping {
    memory: ObjectId,
    host: HostBytes,
}

struct LastTransfer {
    digest: u64,
    /// The last read brought bytes other than those of the transfer before it.
    brought_news: bool,
}

#[derive(Default)]
pub struct Contents {
    hasher: Hasher,
    /// `None` without a budget.
    allowance: Option<Allowance>,
    /// It is held while memory in flight is read. Another thread that learns of the same end then
    /// waits, and cannot let the program free that memory meanwhile.
    state: Lock<State>,
    is_following: AtomicBool,
    /// By address and length.
    last_transfers: Lock<FxHashMap<(u64, u64), LastTransfer>>,
}

/// Writes a fingerprint as the kind of evidence that it is.
pub fn write_fingerprint(journal: &Journal, at_ns: u64, taken: &SampledFingerprint) {
    if taken.hashed_bytes < taken.fingerprint.block_bytes {
        journal.evidence(at_ns, at_ns, taken);
    } else {
        journal.evidence(at_ns, at_ns, &taken.fingerprint);
    }
}

impl Contents {
    pub fn new(pacer: Option<&'static Pacer>) -> Self {
        Self { allowance: pacer.map(Allowance::new), ..Self::default() }
    }

    /// Whether it must hear of every command and every wait.
    #[inline(always)]
    pub fn is_following(&self) -> bool {
        self.is_following.load(Acquire)
    }

    fn change<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = work(&mut state);
        self.is_following
            .store(!state.in_flight.is_empty() || state.in_flight.has_lost_track(), Release);
        result
    }

    /// For a command that moves no host memory.
    pub fn add_command(&self, position: &Position) {
        self.change(|state| state.in_flight.add_command(position, None));
    }

    /// # Safety
    /// For [`Reading::Direct`], a write's memory, and that of a blocking read, is readable.
    pub unsafe fn add_transfer(&self, journal: &Journal, position: &Position, accepted: Accepted) {
        let Accepted { movement, memory, host, reading, is_blocking, is_deep } = accepted;
        let (id, opens_mapping) =
            (position.command, matches!(movement, Movement::Map { writes: true, .. }));
        let is_map = matches!(movement, Movement::Map { .. });
        let fills_host = is_map || movement == Movement::Read;
        let now = self.change(|state| {
            let (now, at_end) = match movement {
                _ if !is_deep => (None, None),
                Movement::Write if is_blocking => (Some(Fingerprinted::Sent(id)), None),
                // An earlier read has yet to deliver what this one will send.
                Movement::Write if state.in_flight.may_be_filling(&host) => {
                    (None, Some(Fingerprinted::Sent(id)))
                }
                Movement::Write => {
                    (Some(Fingerprinted::Sent(id)), Some(Fingerprinted::SentAtEnd(id)))
                }
                Movement::Unmap | Movement::Map { reads: false, .. } => (None, None),
                _ if is_blocking => (Some(Fingerprinted::Received(id)), None),
                _ => (None, Some(Fingerprinted::Received(id))),
            };
            if movement != Movement::Write {
                state.in_flight.spoil(&host);
            }
            if opens_mapping && is_blocking {
                state.mappings.insert(host.address, WritableMapping { memory, host });
            }
            let is_followed = !is_blocking && (fills_host || at_end.is_some());
            let transfer =
                Transfer { memory, host, fills_host, is_map, opens_mapping, subject: at_end };
            state.in_flight.add_command(position, is_followed.then_some(transfer));
            now
        });
        if let Some(subject) = now {
            // Another thread may have released the object while the map blocked.
            let reading = if is_map { Reading::Checked } else { reading };
            // SAFETY: by this function's contract.
            unsafe { self.record(journal, subject, host, reading) };
        }
    }

    /// Fingerprints the transfers that the program is about to learn the end of.
    pub fn hear(&self, journal: &Journal, objects: &Objects, news: News) {
        self.change(|State { in_flight, mappings }| {
            let ended = match news {
                News::Ended(commands) => in_flight.end_with(commands),
                News::MayHaveEnded(commands) => return drop(in_flight.end_with(commands)),
                News::Finished { queue, begin_ns } => in_flight.end_queue(queue, begin_ns),
                News::Destroyed(memory) => in_flight.end_memory(memory),
            };
            for Transfer { memory, host, is_map, opens_mapping, subject, .. } in ended {
                // Once its object is released, the address may hold anything.
                if is_map && !objects.regions.is_mapped(host.address, memory) {
                    continue;
                }
                if opens_mapping {
                    mappings.insert(host.address, WritableMapping { memory, host });
                }
                if let Some(subject) = subject {
                    // SAFETY: the reading is checked.
                    unsafe { self.record(journal, subject, host, Reading::Checked) };
                }
            }
        });
    }

    /// What an unmap is about to send. Its subject is still to be filled in.
    pub fn before_unmap(
        &self,
        journal: &Journal,
        objects: &Objects,
        address: u64,
        is_deep: bool,
    ) -> Option<SampledFingerprint> {
        let WritableMapping { memory, host } = self.change(|state| {
            let mapping = state.mappings.remove(&address)?;
            (!state.in_flight.may_be_filling(&mapping.host)).then_some(mapping)
        })?;
        if !is_deep || !objects.regions.is_mapped(address, memory) {
            return None;
        }
        // SAFETY: the reading is checked.
        unsafe { self.hash(journal, Fingerprinted::Sent(EventId::UNKNOWN), host, Reading::Checked) }
    }

    /// What a read is about to overwrite. That doubles its cost, so it is taken only where the last
    /// transfers of this memory suggest that the read will bring nothing new.
    pub fn before_read(&self, journal: &Journal, host: HostBytes) -> Option<SampledFingerprint> {
        let brought_news =
            self.last_transfers.lock().get(&(host.address, host.bytes))?.brought_news;
        // Under a budget, that time is better spent on the next transfers.
        let is_too_costly = self.allowance.is_some() && host.bytes > MAX_BYTES_BEFORE_READ;
        if brought_news || is_too_costly || self.state.lock().in_flight.may_be_filling(&host) {
            return None;
        }
        // SAFETY: the reading is checked.
        unsafe {
            self.hash(journal, Fingerprinted::Overwritten(EventId::UNKNOWN), host, Reading::Checked)
        }
    }

    /// # Safety
    /// For [`Reading::Direct`], the memory is readable.
    pub unsafe fn record(
        &self,
        journal: &Journal,
        subject: Fingerprinted,
        host: HostBytes,
        reading: Reading,
    ) {
        // SAFETY: by this function's contract.
        let Some(taken) = (unsafe { self.hash(journal, subject, host, reading) }) else {
            return;
        };
        write_fingerprint(journal, now_ns(), &taken);
        let (digest, mut all) =
            (FxBuildHasher.hash_one(&taken.fingerprint.hashes), self.last_transfers.lock());
        if all.len() >= MAX_REMEMBERED {
            all.clear();
        }
        let last = all
            .entry((host.address, host.bytes))
            .or_insert(LastTransfer { digest, brought_news: false });
        if let Fingerprinted::Received(_) = subject {
            last.brought_news = last.digest != digest;
        }
        last.digest = digest;
    }

    /// # Safety
    /// As for [`Self::record`].
    unsafe fn hash(
        &self,
        journal: &Journal,
        subject: Fingerprinted,
        host: HostBytes,
        reading: Reading,
    ) -> Option<SampledFingerprint> {
        let mut extent = Extent::Whole;
        if let Some(allowance) = &self.allowance {
            extent = Extent::under_budget(host.bytes);
            if !allowance.has_room_for(extent.hashed_bytes(host.bytes)) {
                return None;
            }
        }
        let begin_ns = now_ns();
        // SAFETY: by this function's contract.
        let fingerprint = unsafe { self.hasher.fingerprint(subject, host, reading, extent) };
        let taken_ns = journal.own_work_since(begin_ns);
        if let Some(allowance) = &self.allowance {
            allowance.spend(extent.hashed_bytes(host.bytes), taken_ns);
        }
        if fingerprint == Err(CopyError::Refused) {
            journal.limitation(READING_REFUSED);
        }
        fingerprint.ok()
    }
}
