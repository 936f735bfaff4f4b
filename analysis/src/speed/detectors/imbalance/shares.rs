//! Several devices run one kernel, on shares that take them unequal times.
//!
//! This is wrong where work-items differ in weight on devices that differ in speed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::fix;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, Table};
use crate::model::device_speed::are_alike;
use crate::model::kernel::Occupancy;
use crate::speed::cause::{DeviceShare, Unevenness};
use crate::speed::fix::{Fix, Standing};
use crate::speed::model::{LaunchGroup, Model};
use crate::thresholds::{IMBALANCE_FACTOR, MIN_OFFERED_SHARE, MIN_UNEVEN_STEPS};

/// One device's launches of a kernel.
#[derive(Clone, Copy)]
struct Part<'a> {
    group: LaunchGroup,
    launches: &'a [CommandIndex],
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    if model.overall.working_devices() < 2 {
        return Vec::new();
    }
    let next_waits = model.next_waits();
    let devices_wait = (model.overall.time_use.scaling)
        .is_some_and(|scaling| scaling.taking_turns >= scaling.useful * (IMBALANCE_FACTOR - 1.0));
    let fixes = split_kernels(model).into_iter().filter_map(|parts| {
        // Where one device is always the slowest, that says more.
        let steady = steady(model, &parts, &next_waits);
        if steady.is_none() && devices_wait { shifting(model, &parts, &next_waits) } else { steady }
    });
    fixes.collect()
}

/// The kernels that several devices run. Programs are often built for each device with constants of
/// its own, so like-named kernels count as one where no device has two of them.
fn split_kernels<'a>(model: &'a Model) -> Vec<Vec<Part<'a>>> {
    let mut by_name = BTreeMap::<_, Vec<Part>>::new();
    for (&group, launches) in &model.launches {
        let name = &model.catalog.kernels[group.kernel].name;
        by_name.entry(name).or_default().push(Part { group, launches });
    }
    let mut kernels = Vec::new();
    for parts in by_name.into_values() {
        if parts.iter().map(|part| part.group.device).all_unique() {
            kernels.push(parts);
        } else {
            kernels.extend(parts.chunk_by(|a, b| a.group.kernel == b.group.kernel).map(Vec::from));
        }
    }
    kernels.retain(|parts| parts.len() > 1);
    kernels
}

fn steady(
    model: &Model,
    parts: &[Part],
    next_waits: &Table<CallIndex, Option<CallIndex>>,
) -> Option<Fix> {
    let (run, catalog) = (model.run, model.catalog);
    let busy_ns = |part: &Part| model.busy_spans(part.launches.iter().copied()).total_ns().max(1);
    let mut parts = parts.iter().map(|part| (*part, busy_ns(part))).collect_vec();
    parts.sort_by_key(|&(_, busy_ns)| Reverse(busy_ns));
    let (slowest, slowest_ns) = parts[0];
    // A launch is in hand from its call until it has ended and its thread has gone on to wait.
    let in_hand = |&launch: &CommandIndex| {
        let command = &run.commands[launch];
        let wait_ns = next_waits[command.call].map_or(0, |wait| run.calls[wait].begin_ns);
        Span::new(run.calls[command.call].begin_ns, wait_ns.max(command.end_ns))
    };
    let slowest_in_hand = SpanSet::union_of(slowest.launches.iter().map(in_hand).collect());
    parts.retain(|(part, _)| {
        let spans = part.launches.iter().map(in_hand);
        let together = spans.filter(|&span| !slowest_in_hand.overlapping(span).is_empty());
        together.count() * 2 >= part.launches.len()
    });
    let devices = || parts.iter().map(|(part, _)| part.group.device);
    let are_alike = are_alike(catalog, devices());
    let items = |part: &Part| {
        let ranges = part.launches.iter().filter_map(|&launch| run.operation(launch).launch);
        ranges.map(|range| range.work_items() as f64).sum::<f64>().max(1.0)
    };
    let speed = |(part, busy_ns): &(Part, i64)| {
        if are_alike { 1.0 } else { items(part) / *busy_ns as f64 }
    };
    let total_speed: f64 = parts.iter().map(speed).sum();
    let total_items: f64 = parts.iter().map(|(part, _)| items(part)).sum();
    let shares = parts.iter().map(|timed @ (part, busy_ns)| DeviceShare {
        device: part.group.device,
        busy_ns: *busy_ns,
        item_share: items(part) / total_items,
        fair_share: speed(timed) / total_speed,
    });
    let mut shares = shares.collect_vec();
    let mut fair_ns: f64 = shares.iter().map(|share| share.busy_ns as f64 * share.fair_share).sum();
    fair_ns /= leave_out_slow_devices(&mut shares);
    // On shared cores, a launch that fills them has them all to itself once the others end.
    let share_cores = devices().all(|device| catalog.devices[device].shares_cores);
    let leaves_cores_free = || {
        let operations = slowest.launches.iter().map(|&launch| run.operation(launch));
        let mut occupancies = operations.filter_map(|operation| Occupancy::of(catalog, operation));
        occupancies.any(|occupancy| occupancy.unit_share() < 1.0)
    };
    if parts.len() < 2
        || (slowest_ns as f64) < fair_ns * IMBALANCE_FACTOR
        || (share_cores && !leaves_cores_free())
    {
        return None;
    }
    let factors = parts.iter().zip(&shares).flat_map(|(&(part, busy_ns), share)| {
        let factor = if share.fair_share > 0.0 { fair_ns / busy_ns as f64 } else { 0.0 };
        part.launches.iter().map(move |&launch| (launch, factor))
    });
    let factors = factors.collect();
    let kernel = parts.iter().map(|(part, _)| part.group.kernel).min()?;
    let fix = fix(kernel, factors, Unevenness::Steady { shares, are_alike, share_cores });
    Some(Fix { standing: if share_cores { Standing::Doubtful } else { Standing::BySaving }, ..fix })
}

/// Hands the shares that are too small to offer to the other devices, and returns what those had together.
fn leave_out_slow_devices(shares: &mut [DeviceShare]) -> f64 {
    // With many devices, every share is small.
    let least = MIN_OFFERED_SHARE * f64::min(2.0 / shares.len() as f64, 1.0);
    let kept: f64 =
        shares.iter().map(|share| share.fair_share).filter(|&share| share >= least).sum();
    for share in shares {
        share.fair_share = if share.fair_share >= least { share.fair_share / kept } else { 0.0 };
    }
    kept
}

/// Shares that are even over the run, and uneven between two waits of a thread, because the heavy
/// part moves. Only equal devices with processors of their own are compared, since on shared cores
/// chance alone makes one of them slower.
fn shifting(
    model: &Model,
    parts: &[Part],
    next_waits: &Table<CallIndex, Option<CallIndex>>,
) -> Option<Fix> {
    let mut steps = BTreeMap::<CallIndex, BTreeMap<DeviceIndex, Vec<CommandIndex>>>::new();
    for part in parts.iter().filter(|part| !model.catalog.devices[part.group.device].shares_cores) {
        for &launch in part.launches {
            if let Some(wait) = next_waits[model.run.commands[launch].call] {
                steps.entry(wait).or_default().entry(part.group.device).or_default().push(launch);
            }
        }
    }
    let mut factors = Vec::new();
    let mut uneven_steps = 0;
    let mut total_slowest_ns = 0.0;
    let mut total_fair_ns = 0.0;
    for step in steps.values() {
        let busy_ns = |launches: &Vec<_>| model.total_ns(launches.iter().copied()).max(1) as f64;
        let fair_ns = step.values().map(busy_ns).sum::<f64>() / step.len() as f64;
        let slowest_ns = step.values().map(busy_ns).fold(0.0, f64::max);
        if slowest_ns > fair_ns * IMBALANCE_FACTOR && are_alike(model.catalog, step.keys().copied())
        {
            uneven_steps += 1;
            total_slowest_ns += slowest_ns;
            total_fair_ns += fair_ns;
            for launches in step.values() {
                let factor = fair_ns / busy_ns(launches);
                factors.extend(launches.iter().map(|&launch| (launch, factor)));
            }
        }
    }
    if uneven_steps < MIN_UNEVEN_STEPS {
        return None;
    }
    let pattern = Unevenness::Shifting {
        steps: uneven_steps,
        slowest_ns: (total_slowest_ns / uneven_steps as f64) as i64,
        fair_ns: (total_fair_ns / uneven_steps as f64) as i64,
    };
    Some(fix(parts.iter().map(|part| part.group.kernel).min()?, factors, pattern))
}
