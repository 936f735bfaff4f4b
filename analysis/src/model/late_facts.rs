//! What a pass found out too late, and the next pass over the same trace knows from the start.

use rustc_hash::FxHashMap;

use super::latency::Latency;
use super::residency::fetch::Fetch;
use crate::base::table::{DeviceIndex, Table, UserEventIndex};

/// Bounds the memory of [`LateFacts::last_awaited_ns`].
const MAX_LATE_WAITS: usize = 250_000;

/// Why a pass should be made again, from the mildest reason to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RerunReason {
    /// An estimate rested on the trace so far, and not on all of it.
    Refinement,
    /// A transfer was inferred in time that had another cause, or was missed.
    Correction,
    /// Order was missing, which everything else rests on.
    Reordering,
}

#[derive(Default)]
pub(crate) struct LateFacts {
    /// When user events were set, where that was after a window had released a command that waited.
    pub set_ns: FxHashMap<UserEventIndex, i64>,
    /// By command id, when a command was last awaited, where that was long after its window.
    pub last_awaited_ns: FxHashMap<u64, i64>,
    /// By command id, the fetches that a window timed wrongly.
    pub fetches: FxHashMap<u64, Fetch>,
    pub latencies: Option<Table<DeviceIndex, Latency>>,
    /// The gravest reason in the current pass.
    rerun_reason: Option<RerunReason>,
}

impl LateFacts {
    pub fn learn_set_time(&mut self, event: UserEventIndex, set_ns: i64) {
        if self.set_ns.insert(event, set_ns).is_none() {
            self.ask_for_rerun(RerunReason::Reordering);
        }
    }

    /// Returns false where there is no room for one more wait.
    pub fn learn_late_wait(&mut self, command_id: u64, at_ns: i64) -> bool {
        let has_room = self.last_awaited_ns.len() < MAX_LATE_WAITS;
        if has_room || self.last_awaited_ns.contains_key(&command_id) {
            let last_ns = self.last_awaited_ns.entry(command_id).or_insert(at_ns);
            *last_ns = at_ns.max(*last_ns);
            self.ask_for_rerun(RerunReason::Reordering);
        }
        has_room
    }

    pub fn learn_fetch(&mut self, command_id: u64, fetch: &Fetch) {
        if self.fetches.insert(command_id, fetch.clone()).is_none() {
            self.ask_for_rerun(RerunReason::Correction);
        }
    }

    pub fn learn_latencies(&mut self, latencies: Table<DeviceIndex, Latency>) {
        self.latencies = Some(latencies);
        self.ask_for_rerun(RerunReason::Refinement);
    }

    fn ask_for_rerun(&mut self, reason: RerunReason) {
        self.rerun_reason = self.rerun_reason.max(Some(reason));
    }

    /// Ends a pass. `None` if it knew all that it needed.
    pub fn take_rerun_reason(&mut self) -> Option<RerunReason> {
        if self.rerun_reason == Some(RerunReason::Reordering) {
            self.fetches.clear();
        }
        self.rerun_reason.take()
    }
}
