//! What the trace shows of launches, builds and set-up.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::amount::{Amount, costliest_call, said_if, where_called};
use crate::base::hardware::{CPU_VECTOR_ITEMS, OPTIMISER_SPEED_UP};
use crate::base::table::{CallIndex, DeviceIndex};
use crate::base::units;
use crate::findings::phrases::{list, percent};
use crate::model::kernel::Occupancy;
use crate::model::repeats::{SetUp, makes_object};
use crate::speed::cause::{CostlyLaunches, DebugBuilds, DuplicateWork, RepeatedSetUp};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::trace::run::Role;

pub(super) fn costly(model: &Model, fix: &Fix, kernels: &[CostlyLaunches]) -> String {
    let group_of = |costly: &CostlyLaunches| model.launch_group(costly.launches[0]);
    let (worst, Some(group)) = (&kernels[0], group_of(&kernels[0])) else { return String::new() };
    let on_device = format!(" on device {}", group.device.0);
    let others = kernels.iter().filter_map(group_of).map(|group| group.kernel).unique().count() - 1;
    let same = format!(" The same goes for {}.", units::counted(others as u64, "other kernel"));
    format!(
        "Kernel {} is launched {} times{}, and typically runs for {}{} while its launch costs {}{}.{} \
         Merging also shortens the {} for which they run.{}",
        model.catalog.kernel_label(group.kernel),
        units::count(worst.launches.len() as u64),
        said_if(model.overall.working_devices() > 1, &on_device),
        units::duration(worst.kernel_ns),
        said_if(worst.filled_share < 1.0, ", on only part of the device,"),
        units::duration(worst.launch_ns),
        said_if(worst.waits.len() * 2 > worst.launches.len(), " with the wait that follows it"),
        said_if(others > 0, &same),
        units::duration(model.total_ns(fix.commands.iter())),
        where_called(model, fix),
    )
}

pub(super) fn underfilled(
    model: &Model,
    fix: &Fix,
    device: DeviceIndex,
    occupancy: &Occupancy,
) -> String {
    let &Occupancy { compute_units, cluster_units, lanes, .. } = occupancy;
    let groups = units::counted(occupancy.groups, "work-group");
    let all_units = units::counted(compute_units, "compute unit");
    let is_spread = occupancy.is_spread();
    let shape = match occupancy.group_size {
        Some(size) if is_spread && occupancy.is_on_cpu => format!(
            "work-groups of {size}, and a CPU pays for each group and works on up to {CPU_VECTOR_ITEMS} \
             items of one at once"
        ),
        _ if is_spread => format!(
            "{}, and it takes about {} to keep its {all_units} busy",
            units::counted(occupancy.work_items, "work-item"),
            units::count(occupancy.filling_items()),
        ),
        Some(size) if occupancy.lane_share() < occupancy.unit_share() => {
            format!(
                "work-groups of {}, and the device runs work-items in sets of {lanes}",
                units::count(size)
            )
        }
        Some(_) if occupancy.has_enough_items() && cluster_units > 1 => {
            let clusters = units::counted(compute_units.div_ceil(cluster_units), "sub-slice");
            format!("{groups}, for {clusters} of {cluster_units} execution units")
        }
        Some(_) if occupancy.has_enough_items() => format!("{groups}, for {all_units}"),
        _ => format!("{}, for {all_units}", units::counted(occupancy.work_items, "work-item")),
    };
    let launches = Amount::of(model, fix.commands.iter());
    let kernels = fix.commands.iter().filter_map(|launch| model.launch_group(launch));
    let kernels = kernels.map(|group| group.kernel).unique();
    let kernels = kernels.map(|kernel| model.catalog.kernel_label(kernel)).collect_vec();
    let (noun, verb) = if kernels.len() == 1 { ("Kernel", "runs") } else { ("Kernels", "run") };
    format!(
        "{noun} {} {verb} on {} with {shape} ({}, {}). The saving assumes that the work divides evenly.{}",
        list(kernels.into_iter()),
        model.catalog.device_phrase(device),
        units::counted(launches.count, "launch"),
        units::duration(launches.total_ns),
        where_called(model, fix),
    )
}

/// `devices 1 and 2`, or `queues 0 and 1 on device 0 (H100)`.
fn duplicating_workers(model: &Model, facts: &DuplicateWork) -> String {
    let operations = || facts.groups[0].iter().map(|&launch| model.run.operation(launch));
    let devices = Amount::of(model, facts.groups.iter().flatten().copied()).devices();
    if !operations().map(|operation| operation.device).all_equal() {
        return devices;
    }
    format!(
        "queues {} on {devices}",
        list(operations().map(|operation| operation.queue.0.to_string()))
    )
}

pub(super) fn part_noun(facts: &DuplicateWork) -> &'static str {
    if facts.groups.iter().all(|group| group.len() == 2) { "half" } else { "own part" }
}

/// Completes "Needs a fix first: ...".
pub(in crate::report) fn racing_duplicates(model: &Model, facts: &DuplicateWork) -> String {
    format!(
        "{} each run the whole range of kernel {}, and so race; give each its {}",
        duplicating_workers(model, facts),
        model.catalog.kernel_label(facts.kernel),
        part_noun(facts),
    )
}

pub(super) fn duplicates(model: &Model, fix: &Fix, facts: &DuplicateWork) -> String {
    let (launches, first) = (Amount::of(model, fix.commands.iter()), &facts.groups[0]);
    let workers = duplicating_workers(model, facts);
    let range = model.run.operation(first[0]).launch;
    let times = format!(", {} times", units::count(facts.groups.len() as u64));
    format!(
        "Each of {workers} runs all {} work-items of kernel {} with the same arguments, on {}{}.{}{}",
        units::count(range.map_or(0, |range| range.work_items())),
        model.catalog.kernel_label(facts.kernel),
        launches.memories(),
        said_if(facts.groups.len() > 1, &times),
        said_if(
            facts.is_on_copies,
            " They get their input from the same host memory, and only a part of each result is read."
        ),
        where_called(model, fix),
    )
}

pub(super) fn debug_builds(model: &Model, fix: &Fix, facts: &DebugBuilds) -> String {
    let launches = Amount::of(model, fix.commands.iter());
    format!(
        "{} ({}), mostly of kernel {}, run code that was built with {}. The saving is a guess: it takes \
         optimised code to need {} of the time, and it can need far less.{}",
        units::counted(launches.count, "launch"),
        units::duration(launches.total_ns),
        model.catalog.kernel_label(facts.kernel),
        facts.options.join(" and "),
        percent(1.0 / OPTIMISER_SPEED_UP),
        where_called(model, fix),
    )
}

pub(super) fn repeated_set_up(model: &Model, fix: &Fix, facts: &RepeatedSetUp) -> String {
    #[derive(Default)]
    struct Cost {
        made: u64,
        calls_ns: i64,
    }
    let run = model.run;
    let length_ns = |call: CallIndex| run.calls[call].span().duration_ns();
    let mut costs = BTreeMap::<SetUp, Cost>::new();
    for &(call, set_up) in &facts.calls {
        let is_counted = match set_up {
            SetUp::ChangedBuild => matches!(run.site(call).role, Role::Build(_)),
            _ => makes_object(run, call),
        };
        let cost = costs.entry(set_up).or_default();
        cost.made += u64::from(is_counted);
        cost.calls_ns = cost.calls_ns.saturating_add(length_ns(call));
    }
    // Which kinds are named must not depend on their times, which differ from run to run.
    costs.retain(|_, cost| cost.made > 0);
    let phrase = |(set_up, cost): (&SetUp, &Cost)| {
        let made = match set_up {
            SetUp::Context => units::counted(cost.made, "context"),
            SetUp::Queue => units::counted(cost.made, "queue"),
            SetUp::Build => units::counted(cost.made, "repeated build"),
            SetUp::ChangedBuild => units::counted(cost.made, "build") + " of a changed source",
            SetUp::Kernel => units::counted(cost.made, "kernel object"),
            SetUp::Buffer => units::counted(cost.made, "buffer"),
        };
        format!("{made} ({})", units::duration(cost.calls_ns))
    };
    let first_uses = units::counted(fix.commands.count() as u64, "command");
    let first_uses = format!(" The first use of a new object costs more too, in {first_uses}.");
    format!(
        "The program makes again what it could have kept: {}, counting the calls that make and release \
         them. The costliest is {}.{}",
        costs.iter().map(phrase).join(", "),
        costliest_call(model, fix),
        said_if(!fix.commands.is_empty(), &first_uses),
    )
}
