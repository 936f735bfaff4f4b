//! Fewer work-groups than compute units, or a work-group size that wastes the device.
//!
//! It is wrong where the work does not divide further, as in the last step of a reduction.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::DeviceKind;

use super::*;
use crate::base::hardware::SHORTEST_WORKING_KERNEL_NS;
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::trace::run::{Operation, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "underfilled-launch",
    title: "launches that leave the device part empty",
    new: |_| Box::new(Observed::default()),
};

/// A launch that uses more of the device than this is full enough.
const FULL_ENOUGH: f64 = 0.75;
const MAX_REPORTED: usize = 3;

/// How a launch sits on its device.
struct Fit {
    units: u64,
    /// How many of them share one work-group: 1, except on Intel's GPUs.
    cluster_units: u64,
    /// Where the driver chooses the size, the most that it can make.
    groups: u64,
    group_size: Option<u64>,
    /// How many work-items a GPU runs in step.
    lanes: u64,
}

impl Fit {
    fn of(catalog: &Catalog, operation: &Operation) -> Option<Self> {
        let (launch, index) = (operation.launch?, operation.device?);
        let device = &catalog.devices[index];
        let (units, host_cpus) =
            (device.info.compute_units, catalog.processes[device.process].info.host_cpus);
        let is_cpu = device.info.kind == DeviceKind::Cpu;
        let multiples = &catalog.kernels[launch.kernel].group_multiples;
        let multiple =
            catalog.ancestry(index).find_map(|at| multiples.iter().find(|entry| entry.0 == at));
        Some(Self {
            units: if is_cpu && host_cpus > 0 { units.min(host_cpus) } else { units }.max(1).into(),
            cluster_units: catalog.units_per_cluster(index).into(),
            groups: launch.work_groups().unwrap_or(launch.work_items()).max(1),
            group_size: launch.local.map(|local| {
                local.iter().fold(1u64, |items, &size| items.saturating_mul(size.max(1)))
            }),
            lanes: multiple.filter(|_| !is_cpu).map_or(1, |entry| entry.1.max(1).into()),
        })
    }

    fn unit_share(&self) -> f64 {
        (self.groups as f64 * self.units_per_group() as f64 / self.units as f64).min(1.0)
    }

    /// Each set of work-items that run in step can go to another unit of the cluster.
    fn units_per_group(&self) -> u64 {
        self.group_size.map_or(1, |size| size.div_ceil(self.lanes).clamp(1, self.cluster_units))
    }

    fn lane_share(&self) -> f64 {
        self.group_size.map_or(1.0, |size| {
            size as f64 / (size.div_ceil(self.lanes) as f64 * self.lanes as f64)
        })
    }
}

/// The share of its device's compute units that a launch can use.
pub(super) fn filled_share(catalog: &Catalog, operation: &Operation) -> f64 {
    Fit::of(catalog, operation).map_or(1.0, |fit| fit.unit_share())
}

/// The share of its device's compute units and lanes that each operation can use.
fn used_shares(run: &Run) -> Table<OperationIndex, f64> {
    run.operations.map(|operation| {
        Fit::of(&run.catalog, operation).map_or(1.0, |fit| fit.unit_share() * fit.lane_share())
    })
}

#[derive(Default)]
struct Observed(BTreeMap<LaunchGroup, Launches>);

#[derive(Default)]
struct Launches {
    total_ns: i64,
    /// Its length and its id, and what it is.
    longest: Option<((i64, u64), Operation)>,
}

impl Launches {
    fn add(&mut self, more: Self) {
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.longest = self.longest.take().into_iter().chain(more.longest).max_by_key(|own| own.0);
    }
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let (run, shares) = (context.run, used_shares(context.run));
        if shares.iter().all(|&share| share > FULL_ENOUGH) {
            return;
        }
        let is_underfilled =
            |own| shares[run.commands[own].operation] <= FULL_ENOUGH && context.is_new(own);
        for (group, commands) in context.launches(is_underfilled) {
            let durations_ns = commands.iter().map(|&command| context.duration_ns(command));
            let longest = durations_ns.clone().zip(&commands).max();
            self.0.entry(group).or_default().add(Launches {
                total_ns: durations_ns.fold(0, i64::saturating_add),
                longest: longest.map(|(ns, &own)| ((ns, run.id(own)), run.operation(own).clone())),
            });
        }
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion {
        // Kernels that run side by side fill the device together.
        let is_crowded = |&device: &DeviceIndex| {
            overall.devices[device].total_ns / 3 > totals.devices[device].kernel_ns / 2
        };
        let crowded: Marks = overall.devices.indexes().filter(is_crowded).collect();
        let mut by_name = BTreeMap::<_, Launches>::new();
        for ((name, device), launches) in std::mem::take(&mut self.0) {
            if !crowded.has(device) {
                by_name.entry(name).or_default().add(launches);
            }
        }
        let mut kernels = Vec::from_iter(by_name);
        kernels.sort_by_key(|(_, launches)| std::cmp::Reverse(launches.total_ns));
        Conclusion::of(kernels.into_iter().take(MAX_REPORTED).map(|(name, launches)| {
            candidate(overall, name, &launches.longest?.1, crowded.clone())
        }))
    }
}

/// What is wrong with a launch's shape, and the fix.
fn shape_and_fix(fit: &Fit, items: u64) -> (String, String) {
    match fit.group_size {
        Some(size) if fit.lane_share() < fit.unit_share() => (
            format!(
                "work-groups of {}, and the device runs work-items in sets of {}",
                units::count(size),
                fit.lanes
            ),
            format!(
                "Make the work-group size a multiple of {}, with a global size that it divides; or \
                 pass no local size, if the kernel works with any.",
                fit.lanes
            ),
        ),
        Some(_) if items >= fit.units * fit.lanes && fit.cluster_units > 1 => {
            let clusters = fit.units.div_ceil(fit.cluster_units);
            (
                format!(
                    "{}, for {} of {} execution units",
                    units::counted(fit.groups, "work-group"),
                    units::counted(clusters, "sub-slice"),
                    fit.cluster_units
                ),
                format!("Use smaller work-groups, so that there are at least {clusters} of them."),
            )
        }
        Some(_) if items >= fit.units * fit.lanes => (
            format!(
                "{}, for {}",
                units::counted(fit.groups, "work-group"),
                units::counted(fit.units, "compute unit")
            ),
            format!("Use smaller work-groups, so that there are at least {} of them.", fit.units),
        ),
        _ => (
            format!(
                "{}, for {}",
                units::counted(items, "work-item"),
                units::counted(fit.units, "compute unit")
            ),
            "Split the work over more work-items, or run several such launches at once, on \
             queues of their own with a clFlush after each."
                .into(),
        ),
    }
}

fn candidate(
    overall: &Overall,
    name: Arc<str>,
    longest: &Operation,
    crowded: Marks,
) -> Option<Candidate> {
    let (catalog, items, device) =
        (&overall.catalog, longest.launch?.work_items(), longest.device?);
    let (shape, fix) = shape_and_fix(&Fit::of(catalog, longest)?, items);
    let opening = format!(
        "Kernel {} runs on {} with {shape}",
        catalog.kernel_name_label(&name),
        catalog.device_phrase(device)
    );
    // One work-item is a task, serial by design. Devices on the same cores fill them together.
    let others_fill = catalog.devices[device].shares_cores && overall.working_devices() > 1;
    let weight = if items == 1 || others_fill { Weight::Doubtful } else { Weight::BySaving };
    let describe = move |launches: &Evidence| {
        let message = format!(
            "{opening} ({}, {}). The saving assumes that its work divides evenly.{}",
            units::counted(launches.all.count, "launch"),
            units::duration(launches.all.total_ns),
            launches.first_at(),
        );
        Description::new(weight, message, &fix)
    };
    Some(Candidate::claiming(describe, move |context| {
        let (run, shares) = (context.run, used_shares(context.run));
        let groups = context.launches(|own| shares[run.commands[own].operation] <= FULL_ENOUGH);
        let own =
            groups.into_iter().filter(|((own, device), _)| *own == name && !crowded.has(*device));
        Selection::cutting(own.flat_map(|(_, commands)| commands).collect(), move |command| {
            let command = &run.commands[command];
            let divisible_ns = (command.known_duration_ns() - SHORTEST_WORKING_KERNEL_NS).max(0);
            Cut::run((divisible_ns as f64 * (1.0 - shares[command.operation])) as i64)
        })
    }))
}
