//! The kernels of other queues with which a command may have shared its device.

use itertools::Itertools;

use super::order::Order;
use crate::base::span::Span;
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, DeviceIndex, QueueIndex, Table};
use crate::trace::run::{Class, Run};

/// When each of some kernels was enqueued, and the summed length of it and those before it.
#[derive(Clone, Default)]
struct RunningLength(Vec<(i64, i64)>);

impl RunningLength {
    fn add(&mut self, at_ns: i64, length_ns: i64) {
        let sum_ns = self.0.last().map_or(0, |&(_, sum_ns)| sum_ns);
        self.0.push((at_ns, sum_ns.saturating_add(length_ns)));
    }

    fn before_ns(&self, time_ns: i64) -> i64 {
        let earlier = &self.0[..self.0.partition_point(|&(at_ns, _)| at_ns < time_ns)];
        earlier.last().map_or(0, |&(_, sum_ns)| sum_ns)
    }

    fn within_ns(&self, span: Span) -> i64 {
        self.before_ns(span.end_ns) - self.before_ns(span.start_ns)
    }
}

/// Empty for a device that has just one queue, which is in order.
pub(super) struct Rivals {
    devices: Table<DeviceIndex, RunningLength>,
    queues: Sparse<QueueIndex, RunningLength>,
}

impl Rivals {
    pub fn of(run: &Run, order: &Order) -> Self {
        let catalog = &run.catalog;
        let mut lanes = catalog.devices.map(|_| 0);
        for queue in run.operations.iter().map(|operation| operation.queue).unique() {
            let queue = &catalog.queues[queue];
            if let Some(device) = queue.device {
                lanes[device] += 1 + usize::from(queue.out_of_order);
            }
        }
        let mut devices = catalog.devices.map(|_| RunningLength::default());
        let mut queues = catalog.queues.sparse(RunningLength::default());
        for &command in order.commands.iter().filter(|&&at| run.class(at) == Class::Kernel) {
            let operation = run.operation(command);
            let Some(device) = operation.device.filter(|&device| lanes[device] > 1) else {
                continue;
            };
            let (at_ns, length_ns) =
                (run.call_of(command).begin_ns, run.commands[command].known_duration_ns());
            devices[device].add(at_ns, length_ns);
            if !run.is_out_of_order(command) {
                queues[operation.queue].add(at_ns, length_ns);
            }
        }
        Self { devices, queues }
    }

    /// The length of those that were enqueued from a command's call until `end_ns`, or as long before it.
    pub fn length_ns(&self, run: &Run, command: CommandIndex, end_ns: i64) -> i64 {
        let operation = run.operation(command);
        let Some(device) = operation.device else { return 0 };
        let begin_ns = run.call_of(command).begin_ns;
        let span = Span::new(begin_ns - (end_ns - begin_ns).max(0), end_ns);
        let in_turn_ns = self.queues[operation.queue].within_ns(span);
        (self.devices[device].within_ns(span) - in_turn_ns).max(0)
    }
}
