//! The order that queues impose.

use clscope_format::CommandKind;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::edge::{Edge, Link, Node};
use crate::base::hardware::{MIN_FULL_QUEUE_COMMANDS, MIN_HELD_CALL_NS};
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, QueueIndex};
use crate::trace::run::{Class, Run};

/// How far a command may be moved to where its start shows that it belongs.
const MAX_OVERLAPPING_CALLS: usize = 256;

pub(crate) struct QueueOrders {
    /// Each queue's commands, in the order in which the queue took them.
    pub commands: Sparse<QueueIndex, Vec<CommandIndex>>,
    /// Each enqueue call began after that of the command before it had returned, as with one thread.
    pub calls_are_sequential: bool,
    /// The commands whose enqueue calls took long enough to have waited for something.
    slow_calls: Marks,
}

/// A `clFinish` that succeeded.
pub(super) struct Finish {
    pub queue: QueueIndex,
    pub begin_ns: i64,
    /// Its return.
    pub node: Node,
}

impl QueueOrders {
    pub fn of(run: &Run) -> Self {
        let mut queues = run.catalog.queues.sparse(Vec::new());
        let mut last_returns_ns = run.catalog.queues.sparse(i64::MIN);
        let mut has_overlap = run.catalog.queues.sparse(false);
        let mut slow_calls = Marks::default();
        let mut calls_are_sequential = true;
        let mut previous = Span::new(i64::MIN, i64::MIN);
        for (index, command) in run.commands.entries() {
            let queue = run.operations[command.operation].queue;
            let call = &run.calls[command.call];
            queues[queue].push(index);
            if call.begin_ns < last_returns_ns[queue] {
                has_overlap[queue] = true;
            }
            last_returns_ns[queue] = call.end_ns;
            calls_are_sequential &=
                previous.start_ns < call.begin_ns && previous.end_ns <= call.begin_ns;
            previous = call.span();
            if call.span().duration_ns() >= MIN_HELD_CALL_NS {
                slow_calls.add(index);
            }
        }
        let overlapping = queues.entries_mut().filter(|&(queue, _)| has_overlap[queue]);
        Vec::from_iter(overlapping).into_par_iter().for_each(|(_, commands)| {
            commands.sort_by_cached_key(|&command| run.call_of(command).begin_ns);
            sort_overlapping_calls(run, commands);
        });
        Self { commands: queues, calls_are_sequential, slow_calls }
    }

    /// The commands whose slow enqueue calls waited for room in a deep queue, each with the command
    /// whose end made that room.
    pub(super) fn throttled(&self, run: &Run) -> FxHashMap<CommandIndex, CommandIndex> {
        let mut throttled = FxHashMap::default();
        if self.slow_calls.is_empty() {
            return throttled;
        }
        for commands in self.commands.iter() {
            let mut ended = 0;
            let mut last_ended = None;
            for (position, &command) in commands.iter().enumerate().skip(MIN_FULL_QUEUE_COMMANDS) {
                if !self.slow_calls.has(command) {
                    continue;
                }
                let call = run.call_of(command);
                while ended < position && run.commands[commands[ended]].end_ns <= call.end_ns {
                    if run.commands[commands[ended]].span().is_some() {
                        last_ended = Some(commands[ended]);
                    }
                    ended += 1;
                }
                if let Some(made_room) = last_ended
                    && run.commands[made_room].end_ns > call.begin_ns
                    && position - ended >= MIN_FULL_QUEUE_COMMANDS
                {
                    throttled.insert(command, made_room);
                }
            }
        }
        throttled
    }

    /// Calls `add` with each edge between the commands of one queue, and the command it leads to.
    pub(super) fn each_edge(&self, run: &Run, mut add: impl FnMut(CommandIndex, Edge)) {
        for (queue, commands) in self.commands.entries() {
            if !run.catalog.queues[queue].out_of_order {
                for pair in commands.windows(2) {
                    add(pair[1], Edge::new(pair[0], Link::Queue));
                }
                continue;
            }
            let mut barrier = None;
            let mut last_fence = 0;
            for (position, &command) in commands.iter().enumerate() {
                if waits_for_all(run, command) {
                    for &earlier in &commands[last_fence..position] {
                        add(command, Edge::new(earlier, Link::Queue));
                    }
                    last_fence = position;
                } else if let Some(barrier) = barrier {
                    add(command, Edge::new(barrier, Link::Queue));
                }
                if run.operation(command).kind == CommandKind::Barrier {
                    barrier = Some(command);
                }
            }
        }
    }

    /// Adds the edges into each of `finishes`, which are in order of time. What an earlier one
    /// waited for is implied.
    pub(super) fn add_finish_edges(
        &self,
        run: &Run,
        finishes: impl Iterator<Item = Finish>,
        edges: &mut Vec<(Node, Edge)>,
    ) {
        let mut covered = run.catalog.queues.sparse(0);
        for Finish { queue, begin_ns, node } in finishes {
            let commands = &self.commands[queue];
            let uncovered = commands[covered[queue]..].iter();
            let enqueued =
                uncovered.take_while(|&&command| run.call_of(command).end_ns <= begin_ns);
            let end = covered[queue] + enqueued.count();
            let mut first = end.saturating_sub(1);
            if run.catalog.queues[queue].out_of_order {
                first = first.min(covered[queue]);
            }
            for &command in &commands[first..end] {
                edges.push((node, Edge::new(command, Link::Waited)));
            }
            covered[queue] = end;
        }
    }
}

/// Where the calls of several threads overlap, only the starts tell which the queue took first.
fn sort_overlapping_calls(run: &Run, commands: &mut [CommandIndex]) {
    let is_inverted = |earlier: CommandIndex, later: CommandIndex| {
        let ran = run.commands[earlier].measured_span().zip(run.commands[later].measured_span());
        run.call_of(earlier).end_ns > run.call_of(later).begin_ns
            && ran.is_some_and(|(earlier, later)| later.start_ns < earlier.start_ns)
    };
    for last in 1..commands.len() {
        for position in (1..=last).rev().take(MAX_OVERLAPPING_CALLS) {
            if !is_inverted(commands[position - 1], commands[position]) {
                break;
            }
            commands.swap(position - 1, position);
        }
    }
}

/// A marker or barrier without a wait list waits for everything before it in its queue.
pub(crate) fn waits_for_all(run: &Run, command: CommandIndex) -> bool {
    run.class(command) == Class::Ordering && run.events(run.commands[command].call).is_empty()
}
