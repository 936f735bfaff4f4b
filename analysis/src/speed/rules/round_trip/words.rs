//! What the rule says of each kind of needless upload, and of those that it only suspects.

use super::proof::Waste;
use crate::base::units;
use crate::findings::finding::Certainty;
use crate::speed::candidate::{Description, Weight};
use crate::speed::evidence::Evidence;
use crate::trace::catalog::Catalog;
use crate::trace::run::Direction;

/// Is in the message of a finding that no fingerprint backs.
pub(crate) const UNPROVEN: &str =
    "Only fingerprints can show whether the host changed the data in between";

/// The command that takes the missing fingerprints. A budget can leave all of a habit's out.
pub(crate) fn proving_command(catalog: &Catalog) -> &'static str {
    if catalog.has_fingerprints() { "`clscope record --contents`" } else { "`clscope explain`" }
}

/// Sums over the uploads that fingerprints show to be needless.
#[derive(Clone, Copy, Default)]
pub(super) struct Proven {
    pub count: u64,
    pub bytes: u64,
    pub same_bytes: u64,
    /// Other uploads of the same size to the same place, which did carry something new.
    pub needed: u64,
    /// Some go to a device with memory of its own, within which a copy is far faster than an upload.
    pub has_own_memory: bool,
}

impl Proven {
    /// `all` also counts the uploads that are only like these.
    fn sentence(&self, all: u64, claim: &str) -> String {
        let changed_bytes = self.bytes.saturating_sub(self.same_bytes).div_ceil(self.count);
        let apart = match changed_bytes {
            0 => String::new(),
            _ => format!(
                ", apart from at most {} of each {}",
                units::bytes(changed_bytes),
                units::bytes(self.bytes / self.count)
            ),
        };
        let sample = match all > self.count {
            true => format!(" They cover {} of them; the others look alike.", self.count),
            false => String::new(),
        };
        let needed = match self.needed {
            0 => String::new(),
            count => format!(" But {} like them carried changes.", units::counted(count, "upload")),
        };
        format!("Fingerprints prove that {claim}{apart}.{sample}{needed}")
    }
}

pub(super) fn proven(waste: Waste, proven: Proven, transfers: &Evidence) -> Option<Description> {
    let [reads, writes] =
        [Direction::DeviceToHost, Direction::HostToDevice].map(|way| transfers.towards(way));
    let round_trip = || {
        let (read, written) = (reads.of("read"), writes.of("write"));
        format!(
            "{read} of {} are followed by {written} back to {}.",
            reads.memories(),
            writes.devices()
        )
    };
    let repeat =
        || format!("{} of {} repeat the one before.", writes.of("upload"), writes.memories());
    let is_partial = proven.same_bytes < proven.bytes;
    let (facts, claim, fix) = match waste {
        Waste::Returned if proven.needed > 0 => (
            round_trip(),
            "the device still held those bytes",
            "Leave the data on its device between steps, and write it only when the host has changed \
             it. Keep a read where the host uses or changes the data. The saving assumes that it seldom does.",
        ),
        Waste::Returned if is_partial => (
            round_trip(),
            "the device still held those bytes",
            "Leave the data on its device between steps. Write only the part that has changed, and \
             read only what the host or another device needs. The saving assumes that this is little.",
        ),
        Waste::Returned => (
            round_trip(),
            "the device still held those bytes",
            "Leave the data on its device between steps, and drop the writes. Keep a read only where \
             the host uses the data. The saving assumes that it seldom does.",
        ),
        Waste::Relayed => (
            round_trip(),
            "the host passed the bytes on unchanged",
            "Keep the data on the device, if there is room. Hand the next kernel the buffer or image that \
             was read; or, if that is overwritten meanwhile, copy it to a second one where the read is now, \
             with clEnqueueCopyBuffer or clEnqueueCopyImage. Still write what the host changes, and read \
             what it uses. The saving assumes that this is little.",
        ),
        Waste::Repeated => (
            repeat(),
            "the device already held those bytes",
            "Upload the data once, before the loop. After that, write only what the host has changed.",
        ),
        Waste::Restored => (
            repeat(),
            "they carry the same bytes each time",
            "If no kernel writes to that memory, upload it once, and again only when the host changes \
             it. If one does, restore it on the device, with clEnqueueFillBuffer or with \
             clEnqueueCopyBuffer from a second copy.",
        ),
        Waste::Unmapped => (
            format!("{} of {} send the mapped data back.", writes.of("unmap"), writes.memories()),
            "the host had not changed it",
            "Map with CL_MAP_READ alone where the host only reads, and for writing only the part that \
             it changes.",
        ),
    };
    let weight = match waste {
        // On shared memory, to restore it from a copy costs as much as the upload.
        Waste::Restored if !proven.has_own_memory => Weight::Doubtful,
        _ if writes.count > 1 => Weight::BySaving,
        _ => Weight::StartUp,
    };
    let certainty = if waste == Waste::Restored { Certainty::Likely } else { Certainty::Proven };
    let message =
        format!("{facts} {}{}", proven.sentence(writes.count, claim), transfers.first_at());
    Some(Description { certainty, ..Description::new(weight, message, fix)? })
}

pub(super) fn suspected_round_trips(transfers: &Evidence, command: &str) -> Option<Description> {
    let [reads, writes] =
        [Direction::DeviceToHost, Direction::HostToDevice].map(|way| transfers.towards(way));
    let facts = format!(
        "{} of {} are followed by {} of the same host memory back to {}.",
        reads.of("read"),
        reads.memories(),
        writes.of("write"),
        writes.devices(),
    );
    let fix = "Only if the host leaves the data as it is: keep it on its device between steps, and \
               transfer only the part that the host or another device needs.";
    suspected(facts, transfers, fix, command)
}

pub(super) fn suspected_repeats(uploads: &Evidence, command: &str) -> Option<Description> {
    let facts = format!(
        "The same host memory is uploaded to the same range of {} again and again: {}.",
        uploads.all.memories(),
        uploads.all.of("repeat"),
    );
    let fix = "Only if the data does not change: upload it once before the loop. If a kernel \
               overwrites it, restore it with clEnqueueCopyBuffer from a copy on the device.";
    suspected(facts, uploads, fix, command).filter(|_| uploads.all.count > 1)
}

fn suspected(facts: String, transfers: &Evidence, fix: &str, command: &str) -> Option<Description> {
    let message =
        format!("{facts}{} {UNPROVEN}: run the program with {command}.", transfers.first_at());
    let description = Description::new(Weight::Doubtful, message, fix)?;
    Some(Description { certainty: Certainty::Possible, ..description })
}
