//! Holds each estimate within what was measured: after its enqueue and all that it follows, and before the
//! wait that covered it and all that follows it. It is moved where that is enough, and else shortened.

use super::order::{Order, follows_all, precedes_all, trusted_span};
use crate::base::table::{CommandIndex, Table};
use crate::trace::run::{Outcome, Run};

pub(super) fn confine(run: &mut Run, order: &Order) {
    let floors_ns = floors_ns(run, order);
    let mut limits_ns = run.commands.map(|_| run.trace_duration_ns);
    // For each queue: by when all its earlier commands had ended, and when the first later one started.
    let mut drained_ns = run.catalog.queues.sparse(i64::MAX);
    let mut later_ns = run.catalog.queues.sparse(i64::MAX);
    let mut waits = order.waits.iter().rev().peekable();
    for (position, &index) in order.commands.iter().enumerate().rev() {
        let queue = run.operation(index).queue;
        let mut limit_ns = limits_ns[index];
        while let Some(wait) = waits.next_if(|wait| wait.position == position) {
            limit_ns = limit_ns.min(wait.span.end_ns);
            if wait.covers_queue {
                drained_ns[queue] = drained_ns[queue].min(wait.span.end_ns);
            }
        }
        limit_ns = limit_ns.min(drained_ns[queue]);
        if precedes_all(run, index) {
            limit_ns = limit_ns.min(later_ns[queue]);
        }
        let mut start_ns = trusted_span(run, index).map_or(limit_ns, |ran| ran.start_ns);
        let command = &mut run.commands[index];
        if command.outcome == Outcome::Estimated {
            let (length_ns, floor_ns) = (command.known_duration_ns(), floors_ns[index]);
            let end_ns = (command.start_ns.max(floor_ns) + length_ns).min(limit_ns);
            command.start_ns = (end_ns - length_ns).max(floor_ns);
            command.end_ns = end_ns.max(command.start_ns);
            start_ns = command.start_ns;
        }
        let start_ns = start_ns.min(limit_ns);
        later_ns[queue] = later_ns[queue].min(start_ns);
        if follows_all(run, index) {
            drained_ns[queue] = drained_ns[queue].min(start_ns);
        }
        for earlier in run.awaited_commands(run.commands[index].call) {
            limits_ns[earlier] = limits_ns[earlier].min(start_ns);
        }
    }
}

/// The earliest that each command can have ended, by the calls and the timed commands alone.
fn floors_ns(run: &Run, order: &Order) -> Table<CommandIndex, i64> {
    let mut floors_ns = run.commands.map(|_| 0);
    // For each queue: when the next command may start, and when all so far have ended.
    let mut open_ns = run.catalog.queues.sparse(0);
    let mut drained_ns = run.catalog.queues.sparse(0);
    for &command in &order.commands {
        let (queue, call) = (run.operation(command).queue, run.commands[command].call);
        let after_ns = if follows_all(run, command) { drained_ns[queue] } else { open_ns[queue] };
        let awaited_ns = run.awaited_commands(call).map(|awaited| floors_ns[awaited]);
        let start_ns = awaited_ns.fold(after_ns.max(run.calls[call].begin_ns), i64::max);
        let end_ns = trusted_span(run, command).map_or(start_ns, |ran| ran.end_ns);
        floors_ns[command] = end_ns;
        drained_ns[queue] = drained_ns[queue].max(end_ns);
        if precedes_all(run, command) {
            open_ns[queue] = open_ns[queue].max(end_ns);
        }
    }
    floors_ns
}
