//! Workers do run side by side, but one goes on alone with a kernel that the others never get.
//!
//! The workers are the devices of a process. With one GPU they are its queues, where launches of one
//! kernel on several of them show that the device has room for more than one.

use std::collections::BTreeMap;

use clscope_format::DeviceKind;
use itertools::Itertools;

use super::fix;
use crate::base::span::SpanSet;
use crate::base::table::CommandIndex;
use crate::model::device_speed::joint_speed;
use crate::model::kernel::Occupancy;
use crate::model::library::Library;
use crate::speed::cause::{Unevenness, Worker};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::{
    CROWDED_KERNELS, IDLE_DEVICE_SHARE, IMBALANCE_FACTOR, MIN_TOGETHER_SHARE, MIN_TURNS,
    SHORT_KERNEL_NS,
};

/// More queues on one device are a pool, and no fixed division of the work.
const MAX_QUEUES: usize = 8;

struct Member {
    worker: Worker,
    launches: Vec<CommandIndex>,
    busy: SpanSet,
    speed: f64,
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    if model.catalog.queues.len() < 2 || model.library == Some(Library::StarPu) {
        return Vec::new();
    }
    let in_loop = model.kernels.iter().copied().filter(|&kernel| model.is_in_loop(kernel));
    let by_process = in_loop.into_group_map_by(|&kernel| model.run.process_of(kernel));
    let by_process = by_process.into_iter().sorted_by_key(|&(process, _)| process);
    by_process.filter_map(|(_, launches)| of_process(model, &launches)).flatten().collect()
}

fn of_process(model: &Model, launches: &[CommandIndex]) -> Option<Vec<Fix>> {
    let (run, catalog) = (model.run, model.catalog);
    let devices = || launches.iter().filter_map(|&launch| model.kernel_device(launch));
    let only_device = devices().all_equal_value().ok();
    let is_gpu = |device| catalog.devices[device].info.kind == DeviceKind::Gpu;
    if only_device.is_some_and(|device| !is_gpu(device))
        || devices().all(|device| catalog.devices[device].shares_cores)
    {
        return None;
    }
    let team = team(model, launches, only_device.is_some());
    let least_ns = team.iter().map(|member| member.busy.total_ns()).min()?;
    let all_spans = team.iter().flat_map(|member| member.busy.spans()).copied().collect();
    let together_ns = team.iter().map(|member| member.busy.total_ns() as f64).sum::<f64>()
        - SpanSet::union_of(all_spans).total_ns() as f64;
    if team.len() < 2 || together_ns < least_ns as f64 * MIN_TOGETHER_SHARE {
        return None;
    }
    // For each kernel's name, its launches by their worker's position in the team.
    let mut by_name = BTreeMap::<_, BTreeMap<usize, Vec<CommandIndex>>>::new();
    for (position, member) in team.iter().enumerate() {
        for &launch in &member.launches {
            let Some(range) = run.operation(launch).launch else { continue };
            let name = &catalog.kernels[range.kernel].name;
            by_name.entry(name).or_default().entry(position).or_default().push(launch);
        }
    }
    // A launch or two on another worker only warm it up.
    for on in by_name.values_mut() {
        let most = on.values().map(Vec::len).max().unwrap_or(0);
        on.retain(|_, launches| launches.len() >= MIN_TURNS.min(most / 2));
    }
    let (split, unsplit): (Vec<_>, Vec<_>) = by_name.into_values().partition(|on| on.len() > 1);
    let full_speed = match only_device {
        None => team.iter().map(|member| member.speed).sum(),
        Some(_) if team.len() > MAX_QUEUES => return None,
        Some(_) => {
            let launches = split.iter().flat_map(BTreeMap::values).flatten().copied();
            Some(launches_at_once(model, launches)).filter(|&count| count >= CROWDED_KERNELS)?
        }
    };
    let fixes = unsplit.into_iter().flatten().filter_map(|(position, mut launches)| {
        launches.retain(|&launch| can_be_shared(model, launch, only_device.is_some()));
        of_kernel(model, &team, full_speed, position, &launches)
    });
    Some(fixes.collect())
}

/// Without the workers that are all but idle, which is another rule's matter.
fn team(model: &Model, launches: &[CommandIndex], is_of_queues: bool) -> Vec<Member> {
    let mut by_worker = BTreeMap::<Worker, Vec<CommandIndex>>::new();
    for &launch in launches {
        let worker = match model.kernel_device(launch) {
            Some(device) if !is_of_queues => Worker::Device(device),
            _ => Worker::Queue(model.run.operation(launch).queue),
        };
        by_worker.entry(worker).or_default().push(launch);
    }
    let mut team = Vec::from_iter(by_worker.into_iter().map(|(worker, launches)| {
        let speed = match worker {
            Worker::Device(device) => joint_speed(model.catalog, &[device]),
            Worker::Queue(_) => 1.0,
        };
        Member { worker, busy: model.busy_spans(launches.iter().copied()), launches, speed }
    }));
    let most_ns = team.iter().map(|member| member.busy.total_ns()).max().unwrap_or(0);
    team.retain(|member| member.busy.total_ns() as f64 > most_ns as f64 * IDLE_DEVICE_SHARE);
    team
}

/// How many of these launches run at a time, on average.
fn launches_at_once(model: &Model, launches: impl Iterator<Item = CommandIndex> + Clone) -> f64 {
    model.total_ns(launches.clone()) as f64 / model.busy_spans(launches).total_ns().max(1) as f64
}

/// A short launch costs more to split than it gains, and on one device it must leave room.
fn can_be_shared(model: &Model, launch: CommandIndex, is_on_one_device: bool) -> bool {
    model.duration_ns(launch) >= SHORT_KERNEL_NS
        && Occupancy::of(model.catalog, model.run.operation(launch)).is_some_and(|occupancy| {
            occupancy.work_items > 1 && (!is_on_one_device || occupancy.leaves_room())
        })
}

/// Shares each launch out over the workers that were idle while it ran.
fn of_kernel(
    model: &Model,
    team: &[Member],
    full_speed: f64,
    position: usize,
    launches: &[CommandIndex],
) -> Option<Fix> {
    let kernel = model.launch_group(*launches.first()?)?.kernel;
    let others = || team.iter().enumerate().filter(|&(other, _)| other != position);
    let mut factors = Vec::new();
    let mut shared_ns = 0.0;
    for &launch in launches {
        let ran = model.graph.span(launch);
        let work = team.iter().map(|member| member.speed * member.busy.overlap_ns(ran) as f64);
        let factor = (work.sum::<f64>() / full_speed / ran.duration_ns().max(1) as f64).min(1.0);
        shared_ns += ran.duration_ns() as f64 * factor;
        factors.push((launch, factor));
    }
    let busy = model.busy_spans(launches.iter().copied());
    if (model.total_ns(launches.iter().copied()) as f64) < shared_ns * IMBALANCE_FACTOR {
        return None;
    }
    let pattern = Unevenness::Unsplit {
        worker: team[position].worker,
        others: others().map(|(_, member)| member.worker).collect(),
        busy_ns: busy.total_ns(),
        idle_ns: others().map(|(_, member)| busy.without(&member.busy).total_ns()).max()?,
    };
    Some(fix(kernel, factors, pattern))
}
