//! The commands that may still be using host memory.

use crate::base::span::Span;
use crate::base::table::{CommandIndex, ProcessIndex, QueueIndex};
use crate::faults::cited::Cited;
use crate::model::host_memory::{HostBytes, HostMap};
use crate::trace::catalog::Catalog;
use crate::trace::run::Run;

/// Where more stretches of host memory than this are in flight at once, they are forgotten.
const MAX_STRETCHES: usize = 1 << 16;
/// A search that passes more transfers that have ended clears them away.
const MAX_PASSED: usize = 8;

/// Which bytes of its buffer a read fetches.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Content {
    pub offset_bytes: u64,
    /// Counts the commands that may have written the buffer.
    pub version: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub cited: Cited,
    pub process: ProcessIndex,
    pub queue: QueueIndex,
    /// When the program learned that it had ended; `i64::MAX` for not yet.
    pub known_ns: i64,
    /// False where its rows have gaps, so that not all of its stretch is its own.
    is_solid: bool,
    /// A later command may have used the memory that it fills.
    pub is_used: bool,
    /// Of a read: what it fetches, and how many reads had followed a launch by then.
    pub content: Content,
    pub iteration: u64,
}

impl Pending {
    pub fn new(run: &Run, command: CommandIndex, known_ns: i64) -> Self {
        let operation = run.operation(command);
        let cited = Cited::new(run, command);
        let process = run.catalog.queues[operation.queue].process;
        // Old traces lack the layout of the host's rows.
        let has_gaps = run.catalog.host_rows(process, cited.id).is_some()
            || operation.accesses.iter().any(|access| access.rect.is_some())
            || run.site(run.commands[command].call).function.ends_with("Rect");
        Self {
            cited,
            process,
            queue: operation.queue,
            known_ns: if operation.blocking { cited.call.end_ns } else { known_ns },
            is_solid: !has_gaps,
            is_used: false,
            content: Content::default(),
            iteration: 0,
        }
    }

    /// Whether a later transfer whose stretch overlaps this one's has a byte in common with it, and
    /// the trace shows all that happened between the two.
    pub fn surely_meets(&self, later: &Self, catalog: &Catalog) -> bool {
        let between = Span::new(self.cited.call.start_ns, later.cited.call.start_ns);
        self.is_solid
            && later.is_solid
            && self.cited.call.end_ns <= between.end_ns
            && !catalog.processes[self.process].has_hole_in(between)
    }
}

/// The latest transfer of one kind on each stretch of host memory. To drop one that has ended changes
/// no answer, so it does not matter when that happens.
#[derive(Default)]
pub(super) struct PendingTransfers {
    latest: HostMap<Pending>,
    inserted: usize,
}

impl PendingTransfers {
    pub fn is_empty(&self) -> bool {
        self.latest.is_empty()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Pending> {
        self.latest.values_mut()
    }

    /// One that may still use some of the bytes, for all that the host knows at this time.
    pub fn meeting(&mut self, bytes: &HostBytes, now_ns: i64) -> Option<Pending> {
        if self.latest.is_empty() {
            return None;
        }
        let mut passed = 0;
        for transfer in self.latest.under(bytes) {
            if transfer.known_ns > now_ns {
                return Some(*transfer);
            }
            passed += 1;
        }
        if passed > MAX_PASSED {
            self.latest.remove(bytes);
        }
        None
    }

    pub fn mark_used(&mut self, bytes: &HostBytes) {
        for transfer in self.latest.under_mut(bytes) {
            transfer.is_used = true;
        }
    }

    /// A blocking transfer only displaces the earlier ones.
    pub fn replace(&mut self, bytes: &HostBytes, transfer: Pending, is_blocking: bool) {
        if is_blocking {
            return self.remove(bytes);
        }
        self.inserted += 1;
        if self.inserted.is_multiple_of(MAX_STRETCHES) {
            self.drop_ended(transfer.cited.call.start_ns);
            if self.latest.values_mut().len() > MAX_STRETCHES {
                self.latest = HostMap::default();
            }
        }
        self.latest.insert(bytes, transfer);
    }

    pub fn remove(&mut self, bytes: &HostBytes) {
        if !self.latest.is_empty() {
            self.latest.remove(bytes);
        }
    }

    pub fn drop_ended(&mut self, now_ns: i64) {
        self.latest.retain(|transfer| transfer.known_ns > now_ns);
    }
}
