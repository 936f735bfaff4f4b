//! How far off the totals may be that rest on estimates. Each margin is half the width of a
//! 95% interval. Those of kernels are in their [`super::KernelTotals`].

use std::collections::BTreeMap;

use super::Totals;
use crate::base::table::DeviceIndex;
use crate::thresholds::RUN_TO_RUN_MARGIN;
use crate::trace::run::{Class, Direction, Operation, Run};

/// A total in which nothing is estimated has no entry.
#[derive(Clone, Debug, Default)]
pub(super) struct Margins {
    transfers_ns: BTreeMap<Direction, i64>,
    /// Of each device's kernel time.
    devices_ns: BTreeMap<DeviceIndex, i64>,
}

/// The margin of a total whose estimates have this one. Another run would also measure the rest differently.
pub(super) fn widened_ns(margin_ns: i64, total_ns: i64) -> i64 {
    (margin_ns as f64).hypot(total_ns as f64 * RUN_TO_RUN_MARGIN) as i64
}

impl Totals {
    /// Of the measured transfers in one direction. `None` where none of them is estimated.
    pub fn transfer_margin_ns(&self, direction: Direction) -> Option<i64> {
        let total_ns = self.transfers.get(&(direction, false))?.timed_ns;
        Some(widened_ns(*self.margins.transfers_ns.get(&direction)?, total_ns))
    }

    /// Of a device's kernel time. `None` where none of it is estimated.
    pub fn kernel_margin_ns(&self, device: DeviceIndex) -> Option<i64> {
        Some(widened_ns(*self.margins.devices_ns.get(&device)?, self.devices[device].kernel_ns))
    }
}

impl Margins {
    /// Moves an estimated migration's margin from the uploads to the transfers between devices.
    pub(super) fn redirect(&mut self, margin_ns: Option<i64>) {
        if let Some(margin_ns) = margin_ns {
            *self.transfers_ns.entry(Direction::HostToDevice).or_default() -= margin_ns;
            *self.transfers_ns.entry(Direction::DeviceToDevice).or_default() += margin_ns;
        }
    }

    pub(super) fn add(&mut self, run: &Run) {
        if !run.operations.iter().any(Operation::is_left_untimed) {
            return;
        }
        for command in run.commands.indexes().filter(|&command| run.owns_command(command)) {
            let Some(margin_ns) = run.margin_ns(command) else { continue };
            let operation = run.operation(command);
            if operation.forwarded {
                continue;
            }
            let total_ns = match (run.class(command), operation.device) {
                (Class::Kernel, Some(device)) => self.devices_ns.entry(device).or_default(),
                (Class::Transfer(direction), _) => self.transfers_ns.entry(direction).or_default(),
                _ => continue,
            };
            *total_ns = total_ns.saturating_add(margin_ns);
        }
    }
}
