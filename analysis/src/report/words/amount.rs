//! Sums over commands and calls, as phrases.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::base::units;
use crate::findings::phrases::{costliest_at, list, name_devices, place};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::speed::sites::{self, CallCost, calls_to_change};
use crate::trace::catalog::Catalog;

pub(super) struct Amount<'a> {
    catalog: &'a Catalog,
    pub count: u64,
    pub bytes: u64,
    pub total_ns: i64,
    pub staging_ns: i64,
    devices: BTreeSet<DeviceIndex>,
    memories: BTreeSet<MemoryIndex>,
}

impl<'a> Amount<'a> {
    pub fn of(model: &Model<'a>, commands: impl Iterator<Item = CommandIndex>) -> Self {
        let mut amount = Self {
            catalog: model.catalog,
            count: 0,
            bytes: 0,
            total_ns: 0,
            staging_ns: 0,
            devices: BTreeSet::new(),
            memories: BTreeSet::new(),
        };
        let mut all = Marks::default();
        for command in commands {
            all.add(command);
            let operation = model.run.operation(command);
            amount.count += 1;
            amount.bytes = amount.bytes.saturating_add(model.bytes(command));
            amount.total_ns = amount.total_ns.saturating_add(model.duration_ns(command));
            amount.devices.extend(operation.device);
            amount.memories.extend(operation.accesses.iter().map(|access| access.root));
        }
        amount.staging_ns = model.staging_ns(&all);
        amount
    }

    /// `40 transfers (2.50 GiB, 310 ms)`.
    pub fn counted(&self, noun: &str) -> String {
        let (bytes, time) = (units::bytes(self.bytes), units::duration(self.total_ns));
        let staging = match self.staging_ns {
            0 => String::new(),
            ns => format!(", and about {} of the driver's staging", units::duration(ns)),
        };
        format!("{} ({bytes}, {time}{staging})", units::counted(self.count, noun))
    }

    pub fn devices(&self) -> String {
        name_devices(self.catalog, &Vec::from_iter(self.devices.iter().copied()))
    }

    pub fn memories(&self) -> String {
        list(self.memories.iter().map(|&memory| self.catalog.memory_label(memory)))
    }

    /// Whether all the memory is SVM or USM, to which advice about buffers does not apply.
    pub fn is_of_pointers(&self) -> bool {
        !self.memories.is_empty()
            && self.memories.iter().all(|&memory| self.catalog.memories[memory].is_pointer())
    }
}

/// ` The costliest calls are at solver.c:41 and solver.c:44.`, where stacks were recorded.
pub(super) fn where_called(model: &Model, fix: &Fix) -> String {
    costliest_at(&sites::costs(model.run, calls_to_change(model, fix)).ranked(model.catalog))
}

/// `clFinish (solver.c:52)`: the costliest function among a fix's calls, at its costliest line.
pub(super) fn costliest_call(model: &Model, fix: &Fix) -> String {
    let run = model.run;
    let mut by_function = BTreeMap::<&str, Vec<CallCost>>::new();
    for cost @ (call, _) in calls_to_change(model, fix) {
        by_function.entry(&run.site(call).function).or_default().push(cost);
    }
    let total_ns =
        |calls: &[CallCost]| calls.iter().map(|&(_, ns)| ns).fold(0, i64::saturating_add);
    let Some((function, calls)) = by_function.into_iter().max_by_key(|(_, calls)| total_ns(calls))
    else {
        return String::new();
    };
    let line = sites::costs(run, calls).ranked(model.catalog).first().and_then(place);
    units::shortened(function, 80) + &line.map(|line| format!(" ({line})")).unwrap_or_default()
}

/// `yes` where something holds, and else nothing.
pub(super) fn said_if(holds: bool, text: &str) -> &str {
    if holds { text } else { "" }
}
