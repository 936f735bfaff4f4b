//! How far off the totals may be that a budget left to estimates. Each margin is half the width of a
//! 95% interval. Those of kernels are in their [`super::KernelTotals`].

use std::collections::BTreeMap;

use crate::base::table::DeviceIndex;
use crate::trace::run::{Class, Direction, Run};

/// A total in which nothing is estimated has no entry.
#[derive(Clone, Debug, Default)]
pub struct Margins {
    pub transfers_ns: BTreeMap<Direction, i64>,
    /// Of each device's kernel time.
    pub devices_ns: BTreeMap<DeviceIndex, i64>,
}

impl Margins {
    pub(crate) fn add(&mut self, run: &Run) {
        if !run.operations.iter().any(|operation| operation.is_quiet) {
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
