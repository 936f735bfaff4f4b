//! The order that queues impose, and the order that busy devices impose.

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use super::{Edge, Link, Node};
use crate::table::*;
use crate::{Class, Run};

/// Each queue's commands, in the order in which the queue took them.
pub(crate) struct QueueOrders(pub Table<QueueIndex, Vec<CommandIndex>>);

/// Calls from two threads can overlap, and then QUEUED tells which came first.
fn taken_ns(run: &Run, command: CommandIndex) -> i64 {
    let call = run.call_of(command);
    run.commands[command].queued_ns().map_or(call.begin_ns, |ns| ns.min(call.end_ns))
}

impl QueueOrders {
    pub fn of(run: &Run) -> Self {
        let mut queues = run.catalog.queues.map(|_| Vec::new());
        for command in run.commands.indexes() {
            queues[run.operation(command).queue].push(command);
        }
        for commands in queues.iter_mut() {
            if !commands.is_sorted_by_key(|&command| taken_ns(run, command)) {
                commands.sort_by_cached_key(|&command| taken_ns(run, command));
            }
        }
        Self(queues)
    }

    /// Calls `add` with each edge between the commands of one queue.
    pub(super) fn edges(&self, run: &Run, add: &mut impl FnMut(Node, Edge)) {
        for (queue, commands) in self.0.entries() {
            let mut after = |command: CommandIndex, earlier: CommandIndex| {
                add(command.into(), Edge::new(earlier, Link::Queue));
            };
            if !run.catalog.queues[queue].out_of_order {
                commands.windows(2).for_each(|pair| after(pair[1], pair[0]));
                continue;
            }
            let (mut barrier, mut last_fence) = (None, 0);
            for (position, &command) in commands.iter().enumerate() {
                if waits_for_all(run, command) {
                    commands[last_fence..position]
                        .iter()
                        .for_each(|&earlier| after(command, earlier));
                    last_fence = position;
                } else if let Some(barrier) = barrier {
                    after(command, barrier);
                }
                if run.operation(command).kind == CommandKind::Barrier {
                    barrier = Some(command);
                }
            }
        }
    }

    /// Calls `add` with the edges into each `clFinish`, given as its queue, begin and node, in order
    /// of time. What an earlier one waited for is implied.
    pub(super) fn finish_edges(
        &self,
        run: &Run,
        finishes: &[(QueueIndex, i64, Node)],
        add: &mut impl FnMut(Node, Edge),
    ) {
        let mut covered = self.0.map(|_| 0);
        for &(queue, begin_ns, node) in finishes {
            let (commands, first) = (&self.0[queue], covered[queue]);
            let newly =
                commands[first..].iter().take_while(|&&c| taken_ns(run, c) <= begin_ns).count();
            let end = first + newly;
            let last = end.saturating_sub(1);
            let first = if run.catalog.queues[queue].out_of_order { first.min(last) } else { last };
            commands[first..end]
                .iter()
                .for_each(|&command| add(node, Edge::new(command, Link::Waited)));
            covered[queue] = end;
        }
    }
}

/// A marker or barrier without a wait list waits for everything before it in its queue.
pub(crate) fn waits_for_all(run: &Run, command: CommandIndex) -> bool {
    run.class(command) == Class::Ordering && run.events(run.commands[command].call).is_empty()
}

/// Edges from each command to the one that last left its engine free: a device's compute units,
/// or its copy engine for one direction. They keep a replay from overlapping what cannot overlap.
pub(super) fn busy_edges(run: &Run, queues: &QueueOrders) -> Vec<(Node, Edge)> {
    let catalog = &run.catalog;
    let engine_of = |command: CommandIndex| {
        let (operation, class) = (run.operation(command), run.class(command));
        let device = operation.device.filter(|_| !operation.forwarded)?;
        let info = &catalog.devices[device];
        let fills_host = info.shares_cores
            && operation.launch.is_some_and(|launch| {
                launch.work_groups().unwrap_or(launch.work_items())
                    >= info.info.compute_units.into()
            });
        let engine = (info.process, (!fills_host).then_some(device), class);
        matches!(class, Class::Kernel | Class::Transfer(_)).then_some(engine)
    };
    let used = queues.0.entries().filter(|(_, commands)| !commands.is_empty());
    if used.map(|(queue, _)| 1 + usize::from(catalog.queues[queue].out_of_order)).sum::<usize>() < 2
    {
        return Vec::new();
    }
    let mut engines = FxHashMap::<_, Vec<_>>::default();
    for (index, command) in run.commands.entries() {
        if let (Some(span), Some(engine)) = (command.measured_span(), engine_of(index)) {
            engines.entry(engine).or_default().push((span.start_ns, index));
        }
    }
    let mut edges = Vec::new();
    for mut commands in engines.into_values() {
        commands.sort();
        for pair in commands.windows(2) {
            let [(_, earlier), (start_ns, command)] = [pair[0], pair[1]];
            let queue = run.operation(command).queue;
            let implied =
                queue == run.operation(earlier).queue && !catalog.queues[queue].out_of_order;
            if !implied && run.commands[earlier].end_ns <= start_ns {
                edges.push((command.into(), Edge::new(earlier, Link::Busy)));
            }
        }
    }
    edges
}
