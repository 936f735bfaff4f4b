//! The law of estimates: none contradicts a measurement. A debug build checks each run that it loads.
//!
//! It shares no code with the stages that make the estimates. An estimate of no length is left alone, since
//! that is all there is room for where the measurements contradict each other.

use itertools::Itertools;

use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::trace::run::{Class, Outcome, Role, Run};

pub(super) fn first_breach(run: &Run) -> Option<String> {
    let estimated = |command: CommandIndex| {
        let span = run.commands[command].span()?;
        (run.commands[command].outcome == Outcome::Estimated && !span.is_empty()).then_some(span)
    };
    let breach = |command, law| Some(format!("{} {law}", run.phrase(command)));
    let mut queues = run.catalog.queues.sparse(Vec::new());
    // For each command, the estimate that ends last among it and those before it in its queue.
    let mut latest = run.commands.map(|_| None::<(i64, CommandIndex)>);
    let mut ends_ns = run.catalog.queues.sparse(i64::MIN);
    for command in run.commands.indexes().sorted_by_key(|&command| run.call_of(command).begin_ns) {
        let queue = run.operation(command).queue;
        let earlier = queues[queue].last().and_then(|&last| latest[last]);
        let is_in_order = !run.is_out_of_order(command);
        if let Some(span) = estimated(command) {
            if span.start_ns < run.call_of(command).begin_ns {
                return breach(command, "starts before its enqueue");
            }
            if is_in_order && span.start_ns < ends_ns[queue] {
                return breach(command, "starts before the one before it has ended");
            }
        }
        let measured = run.commands[command].measured_span();
        let measured = if run.class(command) == Class::Ordering { None } else { measured };
        if let Some(Span { start_ns, end_ns }) = measured.or(estimated(command)) {
            if let Some((_, earlier)) = earlier.filter(|&(ns, _)| is_in_order && ns > start_ns) {
                return breach(earlier, "ends after the next one has started");
            }
            ends_ns[queue] = ends_ns[queue].max(end_ns);
        }
        latest[command] = earlier.max(estimated(command).map(|span| (span.end_ns, command)));
        queues[queue].push(command);
    }
    for (index, call) in run.calls.entries().filter(|&(index, _)| run.site(index).result == 0) {
        let with_earlier = |command| {
            if run.is_out_of_order(command) {
                estimated(command).map(|span| (span.end_ns, command))
            } else {
                latest[command]
            }
        };
        let covered = match run.site(index).role {
            Role::Wait | Role::SawEnd | Role::Callback => {
                run.awaited_commands(index).filter_map(with_earlier).max()
            }
            Role::Finish(queue) => {
                let is_earlier = |&command: &_| run.call_of(command).begin_ns < call.begin_ns;
                let earlier = &queues[queue][..queues[queue].partition_point(is_earlier)];
                earlier.last().and_then(|&last| latest[last])
            }
            Role::Enqueue(_) if run.blocks(index) => run.command_of(index).and_then(with_earlier),
            _ => None,
        };
        if let Some((_, command)) = covered.filter(|&(end_ns, _)| end_ns > call.end_ns) {
            return breach(command, "ends after the wait that covered it");
        }
    }
    None
}
