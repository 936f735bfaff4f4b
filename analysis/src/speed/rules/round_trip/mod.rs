//! Uploads that bring a device nothing new: data that was just read from it, or that it got before.
//!
//! Only fingerprints can tell that from data which the host has changed, or from new data in an old
//! array. With them, a finding is proven, and assumes only that the host needs little of what it
//! reads. Under a budget few transfers have them, so a change that the host makes now and then can be
//! missed. Without any, the rule goes by addresses, and its finding is no more than a possible note.

mod habits;
mod host_reads;
mod own_time;
mod proof;
mod shares;
mod words;

use std::ops::Range;

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use self::habits::{Habits, Shape, Upload};
use self::host_reads::{HostReads, Origin, Rows, rows_of};
use self::own_time::OwnTimes;
use self::proof::{Precedents, Prover};
use self::shares::Shares;
pub(crate) use self::words::{UNPROVEN, proving_command};
use super::*;
use crate::base::hardware::FASTEST_HOST_WRITE_BYTES_PER_NS;
use crate::base::table::*;
use crate::model::contents::Contents;
use crate::trace::catalog::Likeness;
use crate::trace::run::{Direction, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "round-trip",
    title: "data that travels back and forth",
    new: |_| Box::new(Observed::default()),
};

/// Parameters and counters are meant to travel.
const MIN_BYTES: u64 = 4096;

#[derive(Default)]
struct Observed {
    contents: Contents,
    reads: HostReads,
    own_times: OwnTimes,
    /// By object, offset and device.
    last_uploads: FxHashMap<(MemoryIndex, u64, DeviceIndex), LastUpload>,
    prover: Prover,
    habits: Habits,
}

struct LastUpload {
    id: u64,
    host: (Range<u64>, Rows),
    begin_ns: i64,
    thread: ThreadIndex,
    own_ns: i64,
}

impl LastUpload {
    /// Pinned memory is scarce, and is there to be refilled. So an upload from it is suspect only
    /// where the host had no time for that.
    fn seems_repeated_by(&self, next: &Self, is_pinned: bool) -> bool {
        let refill_ns = (self.host.0.end - self.host.0.start) / FASTEST_HOST_WRITE_BYTES_PER_NS;
        let had_time = self.thread != next.thread || next.own_ns - self.own_ns > refill_ns as i64;
        self.host == next.host && !(is_pinned && had_time)
    }
}

impl Observed {
    /// `held` compares an upload with what the device provably held.
    fn add(&mut self, context: &Context, transfer: Transfer, held: Likeness) {
        let (run, command) = (context.run, transfer.command);
        let operation = run.operation(command);
        let host = operation.host_range().filter(|range| range.end - range.start >= MIN_BYTES);
        let Some(host) = host.filter(|_| !context.is_claimed(command)) else { return };
        match operation.kind {
            CommandKind::Write | CommandKind::Unmap => self.add_upload(run, transfer, host, held),
            CommandKind::Read => {
                self.reads.add(run, command, host);
                self.prover.add_download(run, command);
            }
            CommandKind::Map => self.prover.add_download(run, command),
            _ => {}
        }
    }

    fn add_upload(&mut self, run: &Run, transfer: Transfer, host: Range<u64>, held: Likeness) {
        let Transfer { command, device, .. } = transfer;
        let (operation, id) = (run.operation(command), run.id(command));
        let Some(access) = operation.accesses.first() else { return };
        let is_write = operation.kind == CommandKind::Write;
        let origin = if is_write {
            self.reads.origin(run, command, host.clone())
        } else {
            Origin::default()
        };
        let (offset_bytes, bytes) = (access.root_offset_bytes, host.end - host.start);
        let own = LastUpload {
            id,
            host: (host, rows_of(run, command)),
            begin_ns: run.call_of(command).begin_ns,
            thread: run.site(run.commands[command].call).thread,
            own_ns: self.own_times.until_ns(run, command),
        };
        let target = (access.root, offset_bytes, device);
        let last = self.last_uploads.get(&target);
        let is_pinned = operation.host.is_some_and(|host| host.pinned);
        let upload = Upload {
            id,
            shape: Shape {
                device,
                offset_bytes,
                bytes,
                follows_read: !origin.returning.is_empty(),
            },
            memory: access.root,
            origin: &origin,
            has_forerunner: last.is_some(),
            seems_repeated: last.is_some_and(|last| {
                is_write
                    && origin.filled_ns < Some(last.begin_ns)
                    && last.seems_repeated_by(&own, is_pinned)
            }),
            has_own_memory: run.catalog.own_memory(device).is_some(),
        };
        let last_upload = last.map(|last| (last.id, last.begin_ns));
        let proof =
            self.prover.judge(run, command, Precedents { held, origin: &origin, last_upload });
        self.habits.add(upload, proof);
        self.last_uploads.insert(target, own);
    }
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let uploads =
            context.all_transfers().filter(|own| own.direction == Direction::HostToDevice);
        // Own times are only ever compared between two uploads.
        if self.last_uploads.len() + uploads.take(2).count() > usize::from(context.closes_range()) {
            self.own_times.add(context.run);
        }
        if !context.catalog.has_fingerprints() {
            let transfers = context.transfers_in_order();
            return transfers.for_each(|own| self.add(context, own, Likeness::default()));
        }
        for command in context.in_order(|_| true) {
            let held = self.contents.add(context.run, command).unwrap_or_default();
            if let Some(transfer) = context.transfer(command) {
                self.add(context, transfer, held);
            }
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let command = proving_command(&overall.catalog);
        let outcome = std::mem::take(&mut self.habits).finish();
        let proven = outcome.proven.into_iter().map(|(waste, (shares, proven))| {
            candidate(shares, move |transfers| words::proven(waste, proven, transfers))
        });
        Conclusion::of(proven.chain([
            candidate(outcome.suspected_round_trips, |own| {
                words::suspected_round_trips(own, command)
            }),
            candidate(outcome.suspected_repeats, |own| words::suspected_repeats(own, command)),
        ]))
    }
}

fn candidate(
    shares: Shares,
    describe: impl Fn(&Evidence) -> Option<Description> + Send + 'static,
) -> Option<Candidate> {
    (!shares.is_empty())
        .then(|| Candidate::claiming(describe, move |context| shares.select(context)))
}
