//! Gives each untimed command a place in time.
//!
//! Commands are first laid out as early as their queue, their wait list and their device allow. A
//! wait that returned later than that shows time that the driver took between them, so the spare
//! time is spread over the commands that it waited for. Last, each is pulled back before whatever
//! proves that it had ended. Lengths never change, since that would bias the totals: where they do
//! not fit, neighbours overlap.

use clscope_format::Exit;
use rustc_hash::FxHashMap;

use super::lengths::{Estimate, Lengths};
use crate::base::span::Span;
use crate::base::table::{
    CommandIndex, DeviceIndex, OperationIndex, ProcessIndex, QueueIndex, Table,
};
use crate::trace::clock::NoTime;
use crate::trace::run::{Class, Command, Outcome, Role, Run};

pub(super) fn place(run: &mut Run, lengths: &Lengths, from_ns: i64) {
    let mut order = Vec::from_iter(run.commands.indexes());
    let begin_ns = |&command: &CommandIndex| run.call_of(command).begin_ns;
    if !order.is_sorted_by_key(begin_ns) {
        order.sort_by_cached_key(begin_ns);
    }
    let freedoms = measure(run, &order, lengths, from_ns);
    let waits = waits(run, &order);
    let mut layout = Layout { run, freedoms, free_ns: FxHashMap::default() };
    let mut placed = 0;
    for wait in &waits {
        let until = (wait.position + 1).max(placed);
        layout.lay_out(&order[placed..until]);
        layout.fit(&order[placed..until], order[wait.position], wait.span);
        placed = until;
    }
    layout.lay_out(&order[placed..]);
    layout.pull_back(&order, &waits);
}

/// How a command may be moved.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Freedom {
    Fixed,
    InsideCall,
    Free,
}

/// Gives each untimed command its outcome, and its length from the start of its call.
fn measure(
    run: &mut Run,
    order: &[CommandIndex],
    lengths: &Lengths,
    from_ns: i64,
) -> Table<CommandIndex, Freedom> {
    let peers = run
        .operations
        .map(|operation| if operation.is_quiet { lengths.peers(run, operation) } else { None });
    for (operation, peers) in run.operations.iter_mut().zip(peers.iter()) {
        operation.margin = peers.map(|(_, margin)| margin);
    }
    // Where a process hung or died, what it had not waited for may be the cause.
    let has_died = run.catalog.exits.iter().any(|exit| matches!(exit, Exit::Signal(_)));
    let doubtful_from_ns: Table<ProcessIndex, i64> = (run.catalog.processes.entries())
        .map(|(index, process)| {
            let mut stuck = run.catalog.stuck_calls.iter();
            let hung = stuck.any(|call| run.catalog.threads[call.thread].process == index);
            let is_cut_off = (hung || has_died) && !process.is_partial();
            if is_cut_off { lengths.last_wait_ns(index) } else { i64::MAX }
        })
        .collect();
    let mut latest: Table<OperationIndex, Option<Estimate>> = run.operations.map(|_| None);
    let mut freedoms = run.commands.map(|_| Freedom::Fixed);
    for &index in order {
        let command = &mut run.commands[index];
        let call = &run.calls[command.call];
        let operation = &run.operations[command.operation];
        if !operation.is_quiet || call.begin_ns < from_ns || command.outcome == Outcome::Timed {
            continue;
        }
        if call.begin_ns > doubtful_from_ns[run.catalog.queues[operation.queue].process] {
            continue;
        }
        let Some((peers, _)) = peers[command.operation] else {
            command.outcome = Outcome::Untimed(NoTime::NotSampled);
            continue;
        };
        let known = latest[command.operation].filter(|known| call.begin_ns < known.valid_until_ns);
        let known = known.unwrap_or_else(|| peers.around(call.begin_ns));
        latest[command.operation] = Some(known);
        command.start_ns = call.begin_ns;
        command.end_ns = call.begin_ns + known.duration_ns.min(run.trace_duration_ns);
        command.outcome = Outcome::Estimated;
        command.class = operation.class(command.span());
        freedoms[index] = if known.runs_inside_call { Freedom::InsideCall } else { Freedom::Free };
    }
    freedoms
}

/// A call that told the host that a command had ended.
struct Wait {
    span: Span,
    /// That of the command in the order of enqueueing.
    position: usize,
    /// It told the same of all earlier commands in that queue.
    covers_queue: bool,
}

/// In the order of their commands.
fn waits(run: &Run, order: &[CommandIndex]) -> Vec<Wait> {
    let mut positions = run.commands.map(|_| 0);
    let mut queues = run.catalog.queues.map(|_| Vec::new());
    for (position, &command) in order.iter().enumerate() {
        positions[command] = position;
        queues[run.operation(command).queue].push(command);
    }
    let mut waits = Vec::new();
    for (index, call) in run.calls.entries().filter(|&(index, _)| run.site(index).result == 0) {
        let mut add = |command: CommandIndex, span, covers_queue| {
            waits.push(Wait { span, position: positions[command], covers_queue });
        };
        let instant = |ns| Span::new(ns, ns);
        let mut add_events =
            |span| run.awaited_commands(index).for_each(|awaited| add(awaited, span, false));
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
    waits.sort_by_key(|wait| (wait.position, wait.span.end_ns));
    waits
}

/// What runs one command at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Queue(QueueIndex),
    Engine(DeviceIndex, Class),
}

struct Layout<'a> {
    run: &'a mut Run,
    freedoms: Table<CommandIndex, Freedom>,
    free_ns: FxHashMap<Resource, i64>,
}

impl Layout<'_> {
    fn resources(&self, command: CommandIndex) -> impl Iterator<Item = Resource> + use<> {
        let operation = self.run.operation(command);
        let class = self.run.class(command);
        let is_in_order = !self.run.is_out_of_order(command);
        let engine = if class == Class::Ordering { None } else { operation.real_device() };
        let queue = is_in_order.then_some(Resource::Queue(operation.queue));
        [queue, engine.map(|device| Resource::Engine(device, class))].into_iter().flatten()
    }

    fn move_to(&mut self, command: CommandIndex, start_ns: i64) {
        let start_ns = start_ns.min(self.run.trace_duration_ns);
        let start_ns = start_ns.max(self.run.call_of(command).begin_ns);
        let command = &mut self.run.commands[command];
        command.end_ns += start_ns - command.start_ns;
        command.start_ns = start_ns;
    }

    fn occupy(&mut self, command: CommandIndex) {
        if let Some(span) = self.run.commands[command].span() {
            for resource in self.resources(command) {
                self.free_ns.insert(resource, span.end_ns);
            }
        }
    }

    fn lay_out(&mut self, commands: &[CommandIndex]) {
        for &command in commands {
            let run = &*self.run;
            let call = run.call_of(command).span();
            match self.freedoms[command] {
                Freedom::Fixed => {}
                Freedom::InsideCall => {
                    let spare_ns = call.duration_ns() - run.commands[command].known_duration_ns();
                    self.move_to(command, call.start_ns + spare_ns / 2);
                }
                Freedom::Free => {
                    let blocks = run.operation(command).blocking;
                    let awaited = run.awaited_commands(run.commands[command].call);
                    let ends_ns =
                        awaited.filter_map(|other| Some(run.commands[other].span()?.end_ns));
                    let free_ns = self
                        .resources(command)
                        .filter_map(|resource| self.free_ns.get(&resource).copied());
                    let issued_ns = if blocks { call.start_ns } else { call.end_ns };
                    self.move_to(command, ends_ns.chain(free_ns).fold(issued_ns, i64::max));
                }
            }
            self.occupy(command);
        }
    }

    /// Takes a wait for `last`, and the commands that were laid out since the wait before.
    fn fit(&mut self, commands: &[CommandIndex], last: CommandIndex, wait: Span) {
        if self.freedoms[last] != Freedom::Free {
            return;
        }
        let end_ns = self.run.commands[last].end_ns;
        let device = self.run.operation(last).device;
        if end_ns > wait.end_ns {
            // They will be pulled back, and what follows must not inherit their lateness.
            for resource in self.resources(last) {
                self.free_ns
                    .entry(resource)
                    .and_modify(|ns| *ns = wait.end_ns.max(*ns - end_ns + wait.end_ns).min(*ns));
            }
            return;
        }
        let spare_ns = i128::from(wait.end_ns - end_ns.max(wait.start_ns));
        // A measured command has its place, so the spare time lies after it.
        let on_device =
            commands.iter().rev().filter(|&&command| self.run.operation(command).device == device);
        let movable = Vec::from_iter(
            on_device.take_while(|&&command| self.freedoms[command] == Freedom::Free),
        );
        // One share is for the host's waking up.
        let shares = movable.len() as i128 + 1;
        for (&command, share) in movable.into_iter().rev().zip(1..) {
            let delay_ns = (spare_ns * share / shares) as i64;
            self.move_to(command, self.run.commands[command].start_ns + delay_ns);
            self.occupy(command);
        }
    }

    fn pull_back(&mut self, order: &[CommandIndex], mut waits: &[Wait]) {
        let mut limits_ns = self.run.commands.map(|_| self.run.trace_duration_ns);
        let mut queue_limits_ns = self.run.catalog.queues.map(|_| i64::MAX);
        for (position, &command) in order.iter().enumerate().rev() {
            let queue = self.run.operation(command).queue;
            let mut limit_ns = limits_ns[command].min(queue_limits_ns[queue]);
            while let [earlier @ .., wait] = waits
                && wait.position == position
            {
                waits = earlier;
                limit_ns = limit_ns.min(wait.span.end_ns);
                if wait.covers_queue {
                    queue_limits_ns[queue] = queue_limits_ns[queue].min(wait.span.end_ns);
                }
            }
            let Command { start_ns, end_ns, call, .. } = self.run.commands[command];
            if self.freedoms[command] == Freedom::Free && end_ns > limit_ns {
                self.move_to(command, start_ns - (end_ns - limit_ns));
            }
            let start_ns = self.run.commands[command].span().map_or(limit_ns, |ran| ran.start_ns);
            if !self.run.catalog.queues[queue].out_of_order {
                queue_limits_ns[queue] = start_ns.min(limit_ns);
            }
            for earlier in self.run.awaited_commands(call) {
                limits_ns[earlier] = limits_ns[earlier].min(start_ns);
            }
        }
    }
}
