//! What the trace shows of launches, devices and set-up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::amount::{Amount, example, said_if, where_enqueued};
use crate::base::table::{CallIndex, DeviceIndex, KernelIndex};
use crate::base::units;
use crate::findings::phrases::{capitalised, list, name_devices, percent};
use crate::model::kernel::Occupancy;
use crate::model::repeats::{SetUp, makes_object};
use crate::speed::cause::{
    CostlyLaunches, DeviceShare, DuplicateWork, IdleDevices, Imbalance, RepeatedSetUp, Unevenness,
};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::{NAMED_SET_UP_SHARE, NOTE_SHARE};
use crate::trace::run::Role;

pub(super) fn costly(model: &Model, fix: &Fix, kernels: &[CostlyLaunches]) -> String {
    let group_of = |costly: &CostlyLaunches| model.launch_group(costly.launches[0]);
    let (worst, Some(group)) = (&kernels[0], group_of(&kernels[0])) else { return String::new() };
    let on_device = format!(" on device {}", group.device.0);
    let others = kernels.iter().filter_map(group_of).map(|group| group.kernel).unique().count() - 1;
    let same = format!(" The same goes for {}.", units::counted(others as u64, "other kernel"));
    format!(
        "Kernel {} is launched {} times{}, and typically runs for {}{} while its launch costs {}{}.{}{}",
        model.catalog.kernel_label(group.kernel),
        units::count(worst.launches.len() as u64),
        said_if(model.overall.working_devices() > 1, &on_device),
        units::duration(worst.kernel_ns),
        said_if(worst.filled_share < 1.0, ", on only part of the device,"),
        units::duration(worst.launch_ns),
        said_if(worst.waits.len() * 2 > worst.launches.len(), " with the wait that follows it"),
        said_if(others > 0, &same),
        where_enqueued(model, fix.commands.iter()),
    )
}

pub(super) fn underfilled(
    model: &Model,
    fix: &Fix,
    kernel: KernelIndex,
    device: DeviceIndex,
    occupancy: &Occupancy,
) -> String {
    let &Occupancy { compute_units, cluster_units, lanes, .. } = occupancy;
    let groups = units::counted(occupancy.groups, "work-group");
    let all_units = units::counted(compute_units, "compute unit");
    let shape = match occupancy.group_size {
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
    format!(
        "Kernel {} runs on {} with {shape} ({}, {}). The saving assumes that its work divides evenly.{}",
        model.catalog.kernel_label(kernel),
        model.catalog.device_phrase(device),
        units::counted(launches.count, "launch"),
        units::duration(launches.total_ns),
        where_enqueued(model, fix.commands.iter()),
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
        where_enqueued(model, fix.commands.iter()),
    )
}

pub(super) fn imbalance(model: &Model, fix: &Fix, facts: &Imbalance) -> String {
    let describe = |share: &DeviceShare| {
        let (device, time) =
            (model.catalog.device_phrase(share.device), units::duration(share.busy_ns));
        format!("{device} takes {time} for {} of the work-items", percent(share.item_share))
    };
    let pattern = match &facts.pattern {
        Unevenness::Steady { shares, share_cores, .. } => format!(
            "{}, while {} and then waits.{}",
            describe(&shares[0]),
            describe(&shares[shares.len() - 1]),
            said_if(
                *share_cores,
                " These devices share the host's cores, so the saving is an upper bound."
            ),
        ),
        &Unevenness::Shifting { steps, slowest_ns, fair_ns } => format!(
            "one device or another keeps the rest waiting {} times. It then takes {} on average, where an \
             even share would take {}.",
            units::count(steps as u64),
            units::duration(slowest_ns),
            units::duration(fair_ns),
        ),
    };
    let kernel = model.catalog.kernel_label(facts.kernel);
    format!("In kernel {kernel}, {pattern}{}", where_enqueued(model, fix.commands.iter()))
}

pub(super) fn idle_devices(model: &Model, facts: &IdleDevices) -> String {
    let kernel_ns = |devices: &[DeviceIndex]| {
        let each_ns = devices.iter().map(|&device| model.shared.totals.devices[device].kernel_ns);
        each_ns.fold(0, i64::saturating_add)
    };
    format!(
        "{} {} {} and {}, while {} ran kernels for {}. {}",
        capitalised(&name_devices(model.catalog, &facts.idle)),
        if facts.idle.len() == 1 { "was" } else { "were" },
        if facts.are_in_context { "in a context" } else { "on offer" },
        match kernel_ns(&facts.idle) {
            0 => "ran no kernel".into(),
            ns => format!("ran kernels for only {}", units::duration(ns)),
        },
        name_devices(model.catalog, &facts.working),
        units::duration(kernel_ns(&facts.working)),
        if facts.left_share > 1.0 - NOTE_SHARE {
            "Spreading the work would gain little here, since the rest adds little speed or shares the \
             host's cores."
        } else {
            "The saving assumes that speed follows compute units and clock."
        },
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
    let costs = costs.into_iter().filter(|(_, cost)| cost.made > 0);
    let mut costs = costs.sorted_by_key(|(_, cost)| Reverse(cost.calls_ns)).collect_vec();
    let Some(&(costliest, Cost { calls_ns: most_ns, .. })) = costs.first() else {
        return String::new();
    };
    // A buffer can be cheap to make, and costly at its first use.
    costs.retain(|(set_up, cost)| {
        cost.calls_ns as f64 >= most_ns as f64 * NAMED_SET_UP_SHARE || *set_up == SetUp::Buffer
    });
    let phrase = |(set_up, cost): &(SetUp, Cost)| {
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
    let calls = facts
        .calls
        .iter()
        .filter(|&&(call, set_up)| set_up == costliest && makes_object(run, call));
    let first_uses = units::counted(fix.commands.count() as u64, "command");
    let first_uses = format!(" The first use of a new object costs more too, in {first_uses}.");
    format!(
        "The program makes again what it could have kept: {}, counting the calls that make and release \
         them. The costliest is {}.{}",
        list(costs.iter().map(phrase)),
        example(model, calls.map(|&(call, _)| (call, length_ns(call)))),
        said_if(!fix.commands.is_empty(), &first_uses),
    )
}
