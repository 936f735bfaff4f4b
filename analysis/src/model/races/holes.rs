//! The pairs of commands of which a trace cannot say that they race.
//!
//! Where the trace has a hole, order is unknown: at a call of a function that the recorder does not
//! know, and at a wait for an event whose origin it did not see. And a kernel that is given a pointer
//! is recorded as touching all from there to the end of the allocation, which programs that share one
//! allocation out do not mean.

use std::collections::BTreeSet;

use clscope_format::CommandKind;

use crate::base::span::Span;
use crate::base::table::{CommandIndex, MemoryIndex, ProcessIndex};
use crate::trace::run::{Access, Event, Run};

/// Commands end in about the order of their enqueues, so a few of those that end next are enough.
const MAX_SEARCHED: usize = 64;

/// The waits for unknown events, in all windows so far.
#[derive(Default)]
pub(super) struct Holes {
    /// When the host waited for one, or learned of its end.
    host_ns: BTreeSet<(ProcessIndex, i64)>,
    /// The commands that wait for one: when each ended, and when it was enqueued.
    commands: BTreeSet<(ProcessIndex, i64, i64)>,
}

impl Holes {
    pub fn add(&mut self, run: &Run) {
        if !run.events.contains(&Event::UNKNOWN) {
            return;
        }
        let waits = |call| run.events(call).contains(&Event::UNKNOWN);
        let process = |call| run.catalog.threads[run.site(call).thread].process;
        for call in run.calls.indexes().filter(|&call| waits(call)) {
            self.host_ns.insert((process(call), run.calls[call].end_ns));
        }
        for command in run.commands.iter().filter(|command| waits(command.call)) {
            let begin_ns = run.calls[command.call].begin_ns;
            let end_ns = command.measured_span().map_or(begin_ns, |ran| ran.end_ns);
            self.commands.insert((process(command.call), end_ns, begin_ns));
        }
    }

    /// Unseen order takes a hole after one of the two was enqueued, and before the second started.
    pub fn may_order(&self, run: &Run, first: CommandIndex, second: CommandIndex) -> bool {
        let process = run.process_of(second);
        let calls = [first, second].map(|command| run.call_of(command));
        let ran = run.commands[second].measured_span();
        let from_ns = calls[0].begin_ns.min(calls[1].begin_ns);
        // Only holes up to the second's enqueue count here, since later windows bring later ones.
        let enqueued_ns = calls[1].end_ns.max(from_ns);
        let until_ns = ran.map_or(0, |ran| ran.start_ns).max(calls[0].end_ns).max(enqueued_ns);
        let still_waiting =
            self.commands.range((process, from_ns, i64::MIN)..=(process, i64::MAX, i64::MAX));
        run.catalog.processes[process].has_hole_in(Span::new(from_ns, until_ns))
            || self.host_ns.range((process, from_ns)..=(process, enqueued_ns)).next().is_some()
            || still_waiting.take(MAX_SEARCHED).any(|&(_, _, begin_ns)| begin_ns <= enqueued_ns)
    }
}

/// Where a pointer is involved, a kernel is known to reach only the byte that it points to.
pub(super) fn both_reach(run: &Run, pair: [CommandIndex; 2], root: MemoryIndex, byte: u64) -> bool {
    let kernels = pair.map(|command| run.operation(command)).into_iter().filter(|operation| {
        matches!(operation.kind, CommandKind::Kernel | CommandKind::CommandBuffer)
    });
    let mut kernels = kernels
        .map(|operation| operation.accesses.iter().filter(move |access| access.root == root));
    let is_pointer = |access: &Access| {
        let memory = &run.catalog.memories[access.memory];
        memory.is_pointer() || access.root_offset_bytes != memory.root_offset_bytes
    };
    !kernels.clone().flatten().any(is_pointer)
        || kernels.all(|mut accesses| accesses.any(|access| access.root_offset_bytes == byte))
}
