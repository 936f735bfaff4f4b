//! What the trace shows of how work lies on several devices, and what to do about it.

use super::amount::{Amount, said_if, where_called};
use crate::base::table::DeviceIndex;
use crate::base::units;
use crate::findings::phrases::{capitalised, list, name_devices, percent};
use crate::model::effect::bindings;
use crate::speed::cause::{
    DeviceShare, HeldTasks, IdleDevices, IdleGpu, Imbalance, SharedBuffer, Stage, Stages,
    Unevenness, Worker, WrongDevice,
};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::{MIN_OFFERED_SHARE, NOTE_SHARE};
use crate::trace::catalog::Catalog;

fn name_workers(catalog: &Catalog, workers: &[Worker]) -> String {
    list(workers.iter().map(|&worker| match worker {
        Worker::Device(device) => catalog.device_phrase(device),
        Worker::Queue(queue) => format!("queue {}", queue.0),
    }))
}

pub(super) fn imbalance(model: &Model, fix: &Fix, facts: &Imbalance) -> String {
    let catalog = model.catalog;
    let kernel = catalog.kernel_label(facts.kernel);
    let describe = |share: &DeviceShare| {
        let (device, time) = (catalog.device_phrase(share.device), units::duration(share.busy_ns));
        format!("{device} takes {time} for {} of the work-items", percent(share.item_share))
    };
    let seen = match &facts.pattern {
        Unevenness::Steady { shares, share_cores, .. } => format!(
            "In kernel {kernel}, {}, while {} and then waits.{}",
            describe(&shares[0]),
            describe(&shares[shares.len() - 1]),
            said_if(
                *share_cores,
                " These devices share the host's cores, so the saving is an upper bound."
            ),
        ),
        &Unevenness::Shifting { steps, slowest_ns, fair_ns } => format!(
            "In kernel {kernel}, one device or another keeps the rest waiting {} times. It then takes {} \
             on average, where an even share would take {}.",
            units::count(steps as u64),
            units::duration(slowest_ns),
            units::duration(fair_ns),
        ),
        Unevenness::Unsplit { worker, others, busy_ns, idle_ns } => format!(
            "Kernel {kernel} runs only on {}, for {}, and {} {} nothing to do for {} of that.{}",
            name_workers(catalog, &[*worker]),
            units::duration(*busy_ns),
            name_workers(catalog, others),
            if others.len() == 1 { "has" } else { "have" },
            units::duration(*idle_ns),
            said_if(
                matches!(worker, Worker::Queue(_)),
                " Other launches of these queues run side by side, so the device has room."
            ),
        ),
    };
    seen + &where_called(model, fix)
}

pub(super) fn how_to_balance(catalog: &Catalog, facts: &Imbalance) -> String {
    let shares = match &facts.pattern {
        Unevenness::Unsplit { others, .. } => {
            return format!(
                "give {} a part of kernel {}'s range too, or of the other work beside it. Call clFlush \
                 on each queue before you wait for any.",
                name_workers(catalog, others),
                catalog.kernel_label(facts.kernel),
            );
        }
        Unevenness::Steady { shares, are_alike: false, .. } => shares,
        _ => {
            return "even it out. Interleave the parts, or hand out smaller ones as each device becomes \
                    free."
                .into();
        }
    };
    let (kept, left_out): (Vec<_>, Vec<_>) =
        shares.iter().partition(|share| share.fair_share > 0.0);
    let split = match kept[..] {
        [only] => format!("run the whole range on {}.", catalog.device_phrase(only.device)),
        _ => {
            let part = |share: &&DeviceShare| {
                format!("{} to device {}", percent(share.fair_share), share.device.0)
            };
            format!(
                "split the range by measured speed ({}), or hand out parts as each device becomes free.",
                list(kept.iter().map(part))
            )
        }
    };
    if left_out.is_empty() {
        return split;
    }
    let left_out = Vec::from_iter(left_out.iter().map(|share| share.device));
    format!(
        "{split} Leave out {}, whose fair share would be under {}.",
        name_devices(catalog, &left_out),
        percent(MIN_OFFERED_SHARE),
    )
}

fn kernel_ns(model: &Model, devices: &[DeviceIndex]) -> i64 {
    let each_ns = devices.iter().map(|&device| model.shared.totals.devices[device].kernel_ns);
    each_ns.fold(0, i64::saturating_add)
}

pub(super) fn idle(model: &Model, facts: &IdleDevices) -> String {
    format!(
        "{} {} {} and {}, while {} ran kernels for {}. {}",
        capitalised(&name_devices(model.catalog, &facts.idle)),
        if facts.idle.len() == 1 { "was" } else { "were" },
        if facts.are_in_context { "in a context" } else { "on offer" },
        match kernel_ns(model, &facts.idle) {
            0 => "ran no kernel".into(),
            ns => format!("ran kernels for only {}", units::duration(ns)),
        },
        name_devices(model.catalog, &facts.working),
        units::duration(kernel_ns(model, &facts.working)),
        if facts.left_share > 1.0 - NOTE_SHARE {
            "Spreading the work would gain little here, since the rest adds little speed or shares the \
             host's cores."
        } else {
            "The saving assumes that speed follows compute units and clock."
        },
    )
}

pub(super) fn wrong_device(model: &Model, fix: &Fix, facts: &WrongDevice) -> String {
    let catalog = model.catalog;
    let maker = units::shortened(catalog.gpu_maker().unwrap_or_default(), 40);
    let (gpu, saving) = match facts.gpu {
        IdleGpu::Offered(gpu) if facts.factors.is_some() => (
            format!("a GPU, {}, stood idle", catalog.device_phrase(gpu)),
            "The saving assumes that speed follows compute units and clock.",
        ),
        IdleGpu::Offered(gpu) => (
            format!("a GPU, {}, stood idle", catalog.device_phrase(gpu)),
            "By compute units and clock it is not much faster, so only a run on it can tell.",
        ),
        IdleGpu::OnOtherPlatform(_) => (
            format!("the machine's GPU ({maker}) stood idle"),
            "The program never asked for that GPU, so the saving is a guess.",
        ),
        IdleGpu::InMachine => (
            format!("the machine's GPU ({maker}) stood idle"),
            "The program saw no platform for that GPU, so its speed is unknown.",
        ),
    };
    format!(
        "All kernels ran on a CPU, {}, for {}, while {gpu}. {saving}{}",
        name_devices(catalog, &facts.cpus),
        units::duration(kernel_ns(model, &facts.cpus)),
        where_called(model, fix),
    )
}

pub(super) fn how_to_pick_gpu(catalog: &Catalog, facts: &WrongDevice) -> String {
    let platform = match facts.gpu {
        IdleGpu::Offered(gpu) => catalog.devices[gpu].platform,
        IdleGpu::OnOtherPlatform(platform) => Some(platform),
        IdleGpu::InMachine => None,
    };
    let whereabouts = match platform {
        Some(platform) => format!(
            "The GPU is on the platform \"{}\".",
            units::shortened(catalog.platforms[platform].name.trim(), 40)
        ),
        None => "`clscope doctor` lists the devices that OpenCL has drivers for.".into(),
    };
    format!(
        "pick the GPU. Ask every platform, and not just the first, for CL_DEVICE_TYPE_GPU, or use your \
         library's setting for the device. {whereabouts}"
    )
}

pub(super) fn stages(model: &Model, fix: &Fix, facts: &Stages) -> String {
    let stage = |stage: &Stage| {
        format!("device {} ({} of kernels)", stage.device.0, units::duration(stage.busy_ns))
    };
    format!(
        "{} pass through {}, in that order, by way of {}. No result flows back, and yet each device \
         stands while another works.{}",
        units::counted(facts.items as u64, "item"),
        list(facts.stages.iter().map(stage)),
        Amount::of(model, facts.takers.iter().copied()).memories(),
        where_called(model, fix),
    )
}

/// `buffer 0 (256 KiB, cells.c:26), argument 0 (`state`) of kernel volume`.
fn shared_buffer(model: &Model, buffer: &SharedBuffer) -> String {
    let (run, catalog) = (model.run, model.catalog);
    let label = catalog.memory_label(buffer.memory(run));
    // Only the real driver tells the names of parameters.
    let named = model.real_launch_like(buffer.task).unwrap_or(buffer.task);
    let binding = bindings(run, buffer.task).nth(buffer.position).flatten();
    let Some((binding, launch)) = binding.zip(run.operation(named).launch) else { return label };
    let argument = catalog.argument_phrase(launch.kernel, binding.index);
    format!("{label} as {argument} of kernel {}", catalog.kernel_label(launch.kernel))
}

pub(super) fn held_tasks(model: &Model, fix: &Fix, facts: &HeldTasks) -> String {
    let run = model.run;
    let queue = run.operation(facts.tasks[0]).queue;
    let mut reasons = Vec::new();
    if facts.reached_devices < facts.devices {
        let holder = match (facts.narrow_context(run), model.catalog.queues[queue].device) {
            (Some(_), Some(_)) => "their context and their queue are",
            (Some(_), None) => "their context is",
            (None, _) => "their queue is",
        };
        let devices = units::counted(facts.reached_devices as u64, "device");
        reasons.push(format!("{holder} tied to {devices}"));
    }
    if facts.is_queue_in_order {
        reasons.push("their queue is in-order".into());
    }
    for (is_only_read, verb) in [(false, "write"), (true, "read")] {
        let buffers = facts.buffers.iter().filter(|buffer| buffer.is_only_read == is_only_read);
        let buffers = Vec::from_iter(buffers.map(|buffer| shared_buffer(model, buffer)));
        if !buffers.is_empty() {
            let why = said_if(is_only_read, ", which SOCL takes to be written");
            reasons.push(format!("they all {verb} {}{why}", list(buffers.into_iter())));
        }
    }
    format!(
        "Under any scheduler, StarPU cannot spread {} over the {} devices: {}.{}",
        units::counted(facts.tasks.len() as u64, "task"),
        facts.devices,
        reasons.join("; and "),
        where_called(model, fix),
    )
}

pub(super) fn how_to_free_tasks(model: &Model, facts: &HeldTasks) -> String {
    let is_tied = facts.reached_devices < facts.devices;
    let has_buffer = |is_only_read| facts.buffers.iter().any(|at| at.is_only_read == is_only_read);
    let changes = [
        (
            facts.narrow_context(model.run).is_some(),
            "create the context with all of SOCL's devices.",
        ),
        (is_tied, "create the queue with a NULL device, so that StarPU picks one for each task."),
        (facts.is_queue_in_order, "create the queue with CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE."),
        (
            has_buffer(false),
            "give each task a buffer of its own for what it writes. StarPU orders tasks by whole buffers.",
        ),
        (has_buffer(true), "create what the tasks only read with CL_MEM_READ_ONLY."),
    ];
    let needed = changes.into_iter().filter(|&(is_needed, _)| is_needed);
    Vec::from_iter(needed.map(|(_, change)| change)).join(" Also ")
}
