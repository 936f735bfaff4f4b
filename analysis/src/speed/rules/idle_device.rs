//! A device in a context, or one that was on offer, gets little or no work.
//!
//! It is wrong where the kernels cannot be split, and its saving is rough: it goes by data sheets.

use clscope_format::DeviceKind;
use rustc_hash::FxHashSet;

use super::wording::{capitalised, name_devices};
use super::*;
use crate::base::hardware::GPU_UNIT_IN_CORES;
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::totals::DeviceTotals;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "idle-device",
    title: "a device left without work",
    new: |_| Box::new(Observed::default()),
};

/// A device with less than one part in this many of the busiest one's kernel time has little work.
const LITTLE_SHARE: i64 = 20;

#[derive(Default)]
struct Observed {
    /// The devices with a kernel that an earlier finding explains.
    explained: Marks,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        if context.catalog.devices.len() > 1 {
            let claimed = context.all_kernels().filter(|&command| context.is_claimed(command));
            claimed
                .filter_map(|own| context.kernel_device(own))
                .for_each(|own| self.explained.add(own));
        }
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion {
        let (catalog, totals) = (&*overall.catalog, &totals.devices);
        let Some((busiest, busy)) = totals
            .entries()
            .max_by_key(|(_, totals)| totals.kernel_ns)
            .filter(|(_, t)| t.kernel_ns > 0)
        else {
            return Conclusion::NOTHING;
        };
        let works = |device: DeviceIndex| {
            totals[device].kernel_ns > busy.kernel_ns / LITTLE_SHARE
                || totals[device].is_unknown()
                || self.explained.has(device)
        };
        let working: Vec<_> = catalog.devices.indexes().filter(|&device| works(device)).collect();
        let (mut in_context, mut overlaps_work) =
            (catalog.devices.map(|_| false), catalog.devices.map(|_| false));
        catalog
            .contexts
            .iter()
            .flat_map(|context| &context.devices)
            .for_each(|&device| in_context[device] = true);
        working
            .iter()
            .flat_map(|&device| catalog.ancestry(device))
            .for_each(|device| overlaps_work[device] = true);
        let process = catalog.devices[busiest].process;
        // Another process may be using the same hardware under its own device.
        let (working, elsewhere): (Vec<_>, Vec<_>) =
            working.into_iter().partition(|&device| catalog.devices[device].process == process);
        let used_elsewhere = FxHashSet::from_iter(
            elsewhere.iter().map(|&device| &catalog.devices[device].info.name),
        );
        let idle = catalog.devices.entries().filter(|&(index, device)| {
            device.process == process
                && device.children.is_empty()
                && !device.forwards
                && !overlaps_work[index]
                && !catalog.ancestry(index).any(|parent| working.binary_search(&parent).is_ok())
                && !used_elsewhere.contains(&device.info.name)
        });
        let (chosen, offered): (Vec<_>, Vec<_>) =
            idle.map(|(index, _)| index).partition(|&device| in_context[device]);
        Conclusion::of([
            candidate(catalog, totals, &working, &chosen, true),
            candidate(catalog, totals, &working, &offered, false),
        ])
    }
}

/// A rough speed, from the data sheet.
fn speed(catalog: &Catalog, device: DeviceIndex) -> f64 {
    let info = &catalog.devices[device].info;
    let unit = if info.kind == DeviceKind::Cpu { 1.0 } else { GPU_UNIT_IN_CORES };
    f64::from(info.compute_units.max(1)) * f64::from(info.clock_mhz.max(1)) * unit
}

/// The speed of several devices together. Those on the host's cores have only those cores.
fn joint_speed(catalog: &Catalog, devices: &[DeviceIndex]) -> f64 {
    let (cpus, others): (Vec<_>, Vec<_>) =
        devices.iter().partition(|&&at| catalog.devices[at].info.kind == DeviceKind::Cpu);
    let sum =
        |devices: &[DeviceIndex]| devices.iter().map(|&device| speed(catalog, device)).sum::<f64>();
    let units: f64 = cpus
        .iter()
        .map(|&device| f64::from(catalog.devices[device].info.compute_units.max(1)))
        .sum();
    let cores = cpus
        .first()
        .map_or(0, |&device| catalog.processes[catalog.devices[device].process].info.host_cpus);
    sum(&others) + sum(&cpus) * if cores == 0 { 1.0 } else { (f64::from(cores) / units).min(1.0) }
}

fn candidate(
    catalog: &Catalog,
    totals: &Table<DeviceIndex, DeviceTotals>,
    working: &[DeviceIndex],
    idle: &[DeviceIndex],
    in_context: bool,
) -> Option<Candidate> {
    if idle.is_empty() {
        return None;
    }
    let left = joint_speed(catalog, working) / joint_speed(catalog, &[working, idle].concat());
    let kernel_ns = |devices: &[DeviceIndex]| {
        let each_ns = devices.iter().map(|&device| totals[device].kernel_ns);
        each_ns.fold(0, i64::saturating_add)
    };
    let message = format!(
        "{} {} {} and {}, while {} ran kernels for {}. {}",
        capitalised(&name_devices(catalog, idle)),
        if idle.len() == 1 { "was" } else { "were" },
        if in_context { "in a context" } else { "on offer" },
        match kernel_ns(idle) {
            0 => "ran no kernel".into(),
            ns => format!("ran kernels for only {}", units::duration(ns)),
        },
        name_devices(catalog, working),
        units::duration(kernel_ns(working)),
        if left > 0.999 {
            "They share the host's cores, so spreading the work would gain little here."
        } else {
            "The saving assumes that the kernels split freely, and that speed follows compute \
             units and clock."
        },
    );
    let fix = "A queue feeds one device only. Create a queue for each device, and give each its \
               own part of the range and of the buffers. Call clFlush on each before you wait for any.";
    let weight = if in_context { Weight::AtLeastNote } else { Weight::Doubtful };
    let working: Marks = working.iter().copied().collect();
    Some(Candidate::citing(
        move |_| Description::new(weight, message.clone(), fix),
        move |context| {
            let works = |&command: &CommandIndex| {
                context.kernel_device(command).is_some_and(|own| working.has(own))
            };
            let run = context.run;
            Selection::cutting(context.all_kernels().filter(works).collect(), move |command| {
                Cut::run((run.commands[command].known_duration_ns() as f64 * (1.0 - left)) as i64)
            })
        },
    ))
}
