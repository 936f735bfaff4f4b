//! The order of a run's commands, and the calls that told the host of their ends.

use clscope_format::CommandKind;

use crate::base::span::Span;
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, QueueIndex, Table};
use crate::trace::run::{Class, Role, Run};

/// A call that told the host that a command had ended.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// Empty where the host did not wait for it, but only learned of it.
    pub span: Span,
    /// That of the command in [`Order::commands`].
    pub position: usize,
    /// It told the same of all earlier commands in that queue.
    pub covers_queue: bool,
}

pub(super) struct Order {
    /// As they were enqueued.
    pub commands: Vec<CommandIndex>,
    /// The one before each in its queue, where that is in order.
    previous: Table<CommandIndex, Option<CommandIndex>>,
    /// In the order of their commands. None of them tells what the host knew from a later command's.
    pub waits: Vec<Wait>,
}

impl Order {
    pub fn of(run: &Run) -> Self {
        let mut commands = Vec::from_iter(run.commands.indexes());
        let begin_ns = |&command: &CommandIndex| run.call_of(command).begin_ns;
        if !commands.is_sorted_by_key(begin_ns) {
            commands.sort_by_cached_key(begin_ns);
        }
        let mut positions = run.commands.map(|_| 0);
        let mut previous = run.commands.map(|_| None);
        let mut queues = run.catalog.queues.sparse(Vec::new());
        for (position, &command) in commands.iter().enumerate() {
            let of_queue = &mut queues[run.operation(command).queue];
            positions[command] = position;
            if !run.is_out_of_order(command) {
                previous[command] = of_queue.last().copied();
            }
            of_queue.push(command);
        }
        let mut waits = waits(run, &positions, &queues);
        drop_late_waits(run, &commands, &mut waits);
        Self { commands, previous, waits }
    }

    /// The commands that its queue's order and its wait list put directly before it.
    pub fn before(&self, run: &Run, command: CommandIndex) -> impl Iterator<Item = CommandIndex> {
        self.previous[command].into_iter().chain(run.awaited_commands(run.commands[command].call))
    }
}

/// Whether it comes after all earlier commands of its queue.
pub(super) fn follows_all(run: &Run, command: CommandIndex) -> bool {
    !run.is_out_of_order(command)
        || (run.class(command) == Class::Ordering
            && run.events(run.commands[command].call).is_empty())
}

/// Whether it comes before all later commands of its queue.
pub(super) fn precedes_all(run: &Run, command: CommandIndex) -> bool {
    !run.is_out_of_order(command) || run.operation(command).kind == CommandKind::Barrier
}

/// When a command ran, if that was measured and says anything. Drivers stamp markers and barriers carelessly.
pub(super) fn trusted_span(run: &Run, command: CommandIndex) -> Option<Span> {
    let command = &run.commands[command];
    if command.class == Class::Ordering { None } else { command.measured_span() }
}

fn waits(
    run: &Run,
    positions: &Table<CommandIndex, usize>,
    queues: &Sparse<QueueIndex, Vec<CommandIndex>>,
) -> Vec<Wait> {
    let mut waits = Vec::new();
    for (index, call) in run.calls.entries().filter(|&(index, _)| run.site(index).result == 0) {
        let mut add = |command: CommandIndex, span, covers_queue| {
            waits.push(Wait { span, position: positions[command], covers_queue });
        };
        let instant = |ns| Span::new(ns, ns);
        let mut add_events = |span| {
            for awaited in run.awaited_commands(index) {
                add(awaited, span, false);
            }
        };
        match run.site(index).role {
            Role::Wait => add_events(call.span()),
            Role::SawEnd => add_events(instant(call.end_ns)),
            Role::Callback => add_events(instant(call.begin_ns)),
            Role::Finish(queue) => {
                let is_earlier = |&command: &_| run.call_of(command).begin_ns < call.begin_ns;
                let commands = &queues[queue];
                if let Some(&last) = commands[..commands.partition_point(is_earlier)].last() {
                    add(last, call.span(), true);
                }
            }
            Role::Enqueue(operation) if run.operations[operation].blocking => {
                if let Some(command) = run.command_of(index) {
                    add(command, call.span(), false);
                }
            }
            _ => {}
        }
    }
    waits.sort_by_key(|wait| (wait.position, std::cmp::Reverse(wait.span.end_ns)));
    waits
}

/// Leaves out each wait that ended no sooner than another for the same or a later command of its queue.
fn drop_late_waits(run: &Run, commands: &[CommandIndex], waits: &mut Vec<Wait>) {
    let mut known_ns = run.catalog.queues.sparse(i64::MAX);
    waits.reverse();
    waits.retain(|wait| {
        let command = commands[wait.position];
        let known_ns = &mut known_ns[run.operation(command).queue];
        let is_news = wait.span.end_ns < *known_ns;
        if is_news && (wait.covers_queue || follows_all(run, command)) {
            *known_ns = wait.span.end_ns;
        }
        is_news
    });
    waits.reverse();
}
