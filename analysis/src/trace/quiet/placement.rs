//! Gives each untimed command a likely place in time.
//!
//! Commands are first laid out as early as their queue, their wait list and their device allow. A
//! wait that returned later than that shows time that the driver took between them, so the spare
//! time is spread over the commands that it waited for, in the shares that timed ones show.

use rustc_hash::FxHashMap;

use super::delays::Delay;
use super::order::Order;
use super::plan::{Freedom, Plan};
use crate::base::hardware::QUEUED_GAP_NS;
use crate::base::span::Span;
use crate::base::table::{CommandIndex, DeviceIndex, QueueIndex};
use crate::trace::run::{Class, Run};

pub(super) fn place(run: &mut Run, order: &Order, plan: &Plan) {
    let mut layout = Layout { run, plan, free_ns: FxHashMap::default() };
    let mut placed = 0;
    for wait in &order.waits {
        let commands = &order.commands[placed..(wait.position + 1).max(placed)];
        layout.lay_out(commands);
        layout.fit(commands, order.commands[wait.position], wait.span);
        placed += commands.len();
    }
    layout.lay_out(&order.commands[placed..]);
}

/// What runs one command at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Queue(QueueIndex),
    Engine(DeviceIndex, Class),
}

struct Layout<'a> {
    run: &'a mut Run,
    plan: &'a Plan,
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
            match self.plan.freedom(command) {
                Freedom::Fixed => {}
                Freedom::InsideCall => {
                    let spare_ns = call.duration_ns() - run.commands[command].known_duration_ns();
                    self.move_to(command, call.start_ns + spare_ns / 2);
                }
                Freedom::Free => {
                    let awaited = run.awaited_commands(run.commands[command].call);
                    let ends_ns =
                        awaited.filter_map(|other| Some(run.commands[other].span()?.end_ns));
                    let free_ns = self
                        .resources(command)
                        .filter_map(|resource| self.free_ns.get(&resource).copied());
                    let (issued_ns, _) = self.plan.issue(run, command);
                    self.move_to(command, ends_ns.chain(free_ns).fold(issued_ns, i64::max));
                }
            }
            self.occupy(command);
        }
    }

    /// The driver's usual delay before a command that has been laid out.
    fn delay_ns(&self, command: CommandIndex) -> i64 {
        let (issued_ns, delay) = self.plan.issue(self.run, command);
        let has_queued = self.run.commands[command].start_ns > issued_ns;
        let delay = if has_queued { Delay::AfterCommand } else { delay };
        self.plan.kind(self.run, command).delays[delay].ns.max(QUEUED_GAP_NS)
    }

    /// Takes a wait for `last`, and the commands that were laid out since the wait before.
    fn fit(&mut self, commands: &[CommandIndex], last: CommandIndex, wait: Span) {
        // Sampling times a launch in every few, which leaves little spare time between two.
        if self.plan.freedom(last) != Freedom::Free || !self.run.operation(last).is_quiet {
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
        let spare_ns = (wait.end_ns - end_ns.max(wait.start_ns)) as f64;
        // A measured command has its place, so the spare time lies after it.
        let is_on_device = |command: CommandIndex| self.run.operation(command).device == device;
        let is_held = |&command: &CommandIndex| {
            is_on_device(command)
                && self.plan.freedom(command) != Freedom::Free
                && self.run.class(command) != Class::Ordering
        };
        let commands = &commands[commands.iter().rposition(is_held).map_or(0, |held| held + 1)..];
        let movable = commands.iter().copied().filter(|&command| {
            is_on_device(command) && self.plan.freedom(command) == Freedom::Free
        });
        let movable =
            Vec::from_iter(movable.map(|command| (command, self.delay_ns(command) as f64)));
        let waking_ns = self.plan.kind(self.run, last).delays[Delay::Waking].ns.max(QUEUED_GAP_NS);
        let all_ns = movable.iter().map(|&(_, delay_ns)| delay_ns).sum::<f64>() + waking_ns as f64;
        let mut delays_ns = 0.0;
        for (command, delay_ns) in movable {
            delays_ns += delay_ns;
            let later_ns = (spare_ns * delays_ns / all_ns) as i64;
            self.move_to(command, self.run.commands[command].start_ns + later_ns);
            self.occupy(command);
        }
    }
}
