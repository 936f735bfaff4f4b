//! Every kernel ran on a CPU, while a GPU stood idle.
//!
//! This is wrong where the CPU is meant. The saving is rough: it goes by data sheets, and takes
//! transfers to cost the same on the GPU.

use clscope_format::DeviceKind;

use crate::base::hardware::{
    SHORTEST_WORKING_KERNEL_NS, UNKNOWN_GPU_SPEED_UP, USUAL_LANES_PER_UNIT,
};
use crate::base::table::{CommandIndex, DeviceIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::device_speed::joint_speed;
use crate::speed::cause::{Cause, IdleGpu, WrongDevice};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::MIN_GPU_SPEED_UP;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let catalog = model.catalog;
    let Some((cpus, gpu)) = cpus_and_idle_gpu(model) else { return Vec::new() };
    let speed_up = match gpu {
        IdleGpu::Offered(gpu) => Some(joint_speed(catalog, &[gpu]) / joint_speed(catalog, &cpus)),
        IdleGpu::OnOtherPlatform(_) => Some(UNKNOWN_GPU_SPEED_UP),
        IdleGpu::InMachine => None,
    };
    let speed_up = speed_up.filter(|&speed_up| speed_up >= MIN_GPU_SPEED_UP);
    let factors = speed_up.map(|speed_up| {
        let factor = |&kernel| (kernel, time_on_gpu(model, kernel, gpu, speed_up));
        model.kernels.iter().map(factor).collect()
    });
    // A program that partitions the processor has chosen it.
    let is_meant = cpus.iter().any(|&cpu| catalog.devices[cpu].parent.is_some());
    let certainty =
        if matches!(gpu, IdleGpu::Offered(_)) { Certainty::Likely } else { Certainty::Possible };
    let cause = Cause::WrongDevice(WrongDevice { cpus, gpu, factors });
    let fix = Fix::new(FixKind::Device, cause, model.kernels.iter().copied().collect());
    let standing = if is_meant { Standing::Doubtful } else { Standing::AtLeastNote };
    vec![Fix { certainty, standing, ..fix.only_if(Condition::KernelsSuitGpu) }]
}

/// `None` where any kernel may have run elsewhere than on a CPU, or no GPU is known of.
fn cpus_and_idle_gpu(model: &Model) -> Option<(Vec<DeviceIndex>, IdleGpu)> {
    let catalog = model.catalog;
    let kind = |device: DeviceIndex| catalog.devices[device].info.kind;
    let real = || catalog.devices.indexes().filter(|&device| !catalog.devices[device].forwards);
    let working = Vec::from_iter(real().filter(|&device| {
        model.overall.devices[device].count > 0 || model.shared.totals.devices[device].is_unknown()
    }));
    if model.kernels.is_empty() || working.iter().any(|&device| kind(device) != DeviceKind::Cpu) {
        return None;
    }
    let speed = |&gpu: &DeviceIndex| joint_speed(catalog, &[gpu]);
    let gpus = real().filter(|&device| kind(device) == DeviceKind::Gpu);
    if let Some(fastest) = gpus.rev().max_by(|one, other| speed(one).total_cmp(&speed(other))) {
        return Some((working, IdleGpu::Offered(fastest)));
    }
    let maker = catalog.gpu_maker()?;
    // A maker's platform can also be its driver for CPUs, as the devices that were asked for show.
    let mut unasked = catalog
        .platforms
        .entries()
        .filter(|&(index, _)| catalog.devices.iter().all(|device| device.platform != Some(index)));
    let platform = unasked.find(|(_, platform)| platform.name.contains(maker));
    Some((working, platform.map_or(IdleGpu::InMachine, |(at, _)| IdleGpu::OnOtherPlatform(at))))
}

/// As a share of its time on the CPU. A short or narrow launch gains less than the data sheets say.
fn time_on_gpu(model: &Model, kernel: CommandIndex, gpu: IdleGpu, speed_up: f64) -> f64 {
    let filled_share = match (gpu, model.run.operation(kernel).launch) {
        (IdleGpu::Offered(gpu), Some(launch)) => {
            let units = f64::from(model.catalog.devices[gpu].info.compute_units.max(1));
            (launch.work_items() as f64 / (units * USUAL_LANES_PER_UNIT)).min(1.0)
        }
        _ => 1.0,
    };
    let least_share = SHORTEST_WORKING_KERNEL_NS as f64 / model.duration_ns(kernel).max(1) as f64;
    (1.0 / (speed_up * filled_share)).max(least_share).min(1.0)
}
