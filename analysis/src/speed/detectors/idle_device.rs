//! A device in a context, or one that was on offer, gets little or no work.
//!
//! This is wrong where the kernels cannot be split, and its saving is rough: it goes by data sheets.

use clscope_format::DeviceKind;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::base::marks::Marks;
use crate::base::table::DeviceIndex;
use crate::findings::fix_kind::FixKind;
use crate::model::device_speed::joint_speed;
use crate::speed::cause::{Cause, IdleDevices};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{IDLE_DEVICE_SHARE, MIN_GPU_SPEED_UP, MIN_OFFERED_SHARE};

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let (catalog, totals) = (model.catalog, &model.shared.totals.devices);
    let busiest = totals.indexes().max_by_key(|&device| totals[device].kernel_ns);
    let Some(busiest) = busiest.filter(|&device| totals[device].kernel_ns > 0) else {
        return Vec::new();
    };
    let least_ns = totals[busiest].kernel_ns as f64 * IDLE_DEVICE_SHARE;
    // A fast device can do a fair share of the work-items in little time.
    let mut work_items = totals.map(|_| 0.0);
    for &kernel in &model.kernels {
        let operation = model.run.operation(kernel);
        if let (Some(device), Some(launch)) = (operation.device, operation.launch) {
            work_items[device] += launch.work_items() as f64;
        }
    }
    let works = |&device: &DeviceIndex| {
        totals[device].kernel_ns as f64 > least_ns
            || totals[device].is_unknown()
            || work_items[device] > work_items[busiest] * IDLE_DEVICE_SHARE
    };
    let process = catalog.devices[busiest].process;
    let (working, elsewhere): (Vec<_>, Vec<_>) = (totals.indexes().filter(works))
        .partition(|&device| catalog.devices[device].process == process);
    // Another process may be using the same hardware under its own device.
    let used_elsewhere =
        FxHashSet::from_iter(elsewhere.iter().map(|&at| &catalog.devices[at].info.name));
    let is_working: Marks = working.iter().copied().collect();
    let in_context: Marks =
        catalog.contexts.iter().flat_map(|context| &context.devices).copied().collect();
    let idle = catalog.devices.entries().filter(|&(index, device)| {
        device.process == process
            && device.children.is_empty()
            && !device.forwards
            && !catalog.ancestry(index).any(|ancestor| is_working.has(ancestor))
            && !used_elsewhere.contains(&device.info.name)
    });
    let working_speed = joint_speed(catalog, &working);
    let mean_speed = working_speed / working.len() as f64;
    let are_cpus = working.iter().all(|&at| catalog.devices[at].info.kind == DeviceKind::Cpu);
    let idle = idle.filter(|&(index, device)| {
        let speed = joint_speed(catalog, &[index]);
        // `wrong_device` advises such a GPU in the CPU's place.
        let is_better = are_cpus
            && device.info.kind == DeviceKind::Gpu
            && speed >= working_speed * MIN_GPU_SPEED_UP;
        speed >= (speed + mean_speed) * MIN_OFFERED_SHARE && !is_better
    });
    let groups = idle.map(|(index, _)| index).into_group_map_by(|&device| in_context.has(device));
    let fixes = groups.into_iter().map(|(are_in_context, idle)| {
        let left_share = working_speed / joint_speed(catalog, &[&working[..], &idle].concat());
        let facts = IdleDevices { idle, working: working.clone(), are_in_context, left_share };
        let kernels = model.kernels.iter().copied();
        let kernels = kernels
            .filter(|&kernel| model.kernel_device(kernel).is_some_and(|at| is_working.has(at)));
        let fix = Fix::new(FixKind::UseIdleDevice, Cause::IdleDevices(facts), kernels.collect());
        let standing = if are_in_context { Standing::AtLeastNote } else { Standing::Doubtful };
        Fix { standing, ..fix.only_if(Condition::WorkDivides) }
    });
    fixes.collect()
}
