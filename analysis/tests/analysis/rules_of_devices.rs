//! Why several devices are not that many times as fast.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{FixKind, Report, Severity};
use clscope_format::{
    AccessMode, CommandKind, Context, DeviceKind, Fact, Fingerprinted, MachineGpu, Memory,
    Platform, ThreadId,
};

use crate::bench::*;

const ARRAY: u64 = 1 << 40;

fn severity_of(summary: &Report, rule: &str) -> Option<Severity> {
    summary.findings.iter().find(|finding| finding.rule == rule).map(|finding| finding.severity)
}

fn moving_hot_spot(mut bench: Bench, is_even: bool, waits: bool) -> Bench {
    for step in 0..40 {
        for device in 0..2 {
            let uneven_ns = if step % 2 == device { 8 * MS } else { 2 * MS };
            bench.run(|b| b.launch(device, device, if is_even { 5 * MS } else { uneven_ns }));
        }
        if waits {
            bench.finish_all();
        }
    }
    bench
}

#[test]
fn a_heavy_part_that_moves_between_devices_is_an_imbalance() {
    assert_predicts("imbalance", |fixed| moving_hot_spot(Bench::gpus(2), fixed, true));
    let summary = moving_hot_spot(Bench::gpus(2), false, true).summary();
    assert_eq!(
        summary.time_use.scaling.map(|scaling| (scaling.imbalance * 100.0).round()),
        Some(75.0)
    );
    assert_absent(&moving_hot_spot(Bench::gpus(2), false, false).summary(), "imbalance");
    let on_shared_cores = Bench::with(2, |device| device.kind = DeviceKind::Cpu);
    assert_absent(&moving_hot_spot(on_shared_cores, false, true).summary(), "imbalance");
}

/// Each device gets its input from its own place in `sources`, and `parts` of the results are read.
fn on_own_copies(is_split: bool, sources: [u64; 2], parts: [std::ops::Range<u64>; 2]) -> Bench {
    let mut bench = Bench::gpus(2);
    for _ in 0..20 {
        for (device, part) in parts.iter().enumerate() {
            bench.run(|b| b.write(device, device, 10 * US).host(sources[device], true));
            let launch = bench.launch(device, device, if is_split { 6 * MS } else { 12 * MS });
            bench.enqueue(if is_split {
                launch.range(device as u64 * MIB, MIB, None)
            } else {
                launch
            });
            let (queue, buffer) = (bench.queues[device], bench.buffers[device]);
            let read = Step::new(queue, CommandKind::Read, 10 * US);
            bench.enqueue(read.touching(
                buffer,
                AccessMode::Read,
                part.start * MIB..part.end * MIB,
            ));
        }
        bench.finish_all();
    }
    bench
}

#[test]
fn equal_work_on_copies_is_a_duplicate_only_if_each_device_gives_its_own_part() {
    assert_predicts("duplicate-work", |fixed| on_own_copies(fixed, [ARRAY; 2], [0..8, 8..16]));
    for (sources, parts) in [
        ([ARRAY, ARRAY + 16 * MIB], [0..8, 8..16]),
        ([ARRAY; 2], [0..8, 0..8]),
        ([ARRAY; 2], [15..16, 0..1]),
    ] {
        assert_absent(&on_own_copies(false, sources, parts).summary(), "duplicate-work");
    }
}

#[test]
fn a_migration_before_each_launch_is_no_cost_of_launching() {
    let mut bench = Bench::gpus(2);
    for step in 0..60 {
        let delay_ns = if step > 0 { 4 * MS } else { 0 };
        for device in 0..2 {
            let launch = bench.launch(device, (step + device) % 2, MS);
            bench.enqueue(Step { delay_ns, ..launch.range(step as u64 * MIB, MIB, None) });
        }
        bench.finish_all();
    }
    let summary = bench.summary();
    first_is(&summary, "hidden-transfer", Severity::Warning);
    assert_absent(&summary, "launch-bound");
}

#[test]
fn a_read_only_buffer_is_not_to_be_marked_read_only() {
    let mut bench = Bench::gpus(2);
    bench.buffers[0] = bench.buffer(16 * MIB, |memory| memory.flags = Memory::READ_ONLY);
    bench.run(|b| b.write(0, 0, MS).blocking());
    let launch = Step::kernel(bench.queues[1], bench.work, MS);
    let launch = launch.touching(bench.buffers[0], AccessMode::Read, 0..16 * MIB);
    bench.enqueue(Step { delay_ns: 4 * MS, ..launch });
    let summary = bench.summary();
    let finding = first_is(&summary, "hidden-transfer", Severity::Warning);
    assert_eq!(finding.fix_kind, Some(FixKind::CopyPerDevice));
}

/// One array goes to each device. In the first two steps, its contents are fingerprinted.
fn broadcasting(blocks: bool, content: fn(u64, u64) -> u64) -> Bench {
    let mut bench = Bench::gpus(3);
    for step in 0..20 {
        for device in 0..3 {
            let mut write = bench.write(device, device, MS).host(ARRAY, true);
            write.command.blocking = blocks;
            let write = bench.enqueue(write);
            if step < 2 {
                bench.fingerprint(Fingerprinted::Sent(write.event), content(step, device as u64));
            }
            bench.run(|b| b.launch(device, device, 10 * MS));
        }
        bench.finish_all();
        bench.now_ns += MS;
    }
    bench
}

#[test]
fn a_broadcast_needs_no_wait_where_fingerprints_show_the_array_unchanged() {
    assert_predicts("blocking-call", |fixed| broadcasting(!fixed, |step, _| step));
    let refilled = broadcasting(true, |step, device| 3 * step + device).summary();
    assert!(offers(&refilled, FixKind::EnqueueBeforeWaiting).is_empty());
    assert_eq!(offers(&refilled, FixKind::ArrayPerQueue).len(), 1);
}

#[test]
fn no_pipeline_is_promised_where_one_answer_goes_back_to_all_that_was_read() {
    let exposed = |answers: [u64; 2]| {
        let mut bench = Bench::gpus(2);
        for _ in 0..20 {
            for device in 0..2 {
                bench.run(|b| b.launch(device, device, 3 * MS));
                bench.run(|b| b.read(device, device, MS));
            }
            bench.finish_all();
            bench.now_ns += MS;
            for (device, answer) in answers.into_iter().enumerate() {
                bench.run(|b| b.write(device, device, MS).host(answer, true));
            }
        }
        severity_of(&bench.summary(), "exposed-transfer")
    };
    assert_eq!(exposed([ARRAY; 2]), Some(Severity::Note));
    assert_eq!(exposed([ARRAY, 2 * ARRAY]), Some(Severity::Warning));
}

#[test]
fn devices_that_idle_beside_each_other_come_before_tuning_a_kernel() {
    let stages = |mut bench: Bench, first_ns: u64, waits: bool| {
        let second = bench.kernel("second");
        for _ in 0..30 {
            let first = bench.run(|b| b.launch(0, 0, first_ns));
            let launch = Step::kernel(bench.queues[1], second, 8 * MS).after(first);
            let buffer = bench.buffers[usize::from(!waits)];
            bench.enqueue(launch.touching(buffer, AccessMode::Read, 0..MIB));
            if waits {
                bench.finish_all();
            }
        }
        bench.summary()
    };
    let first_fix = |summary: Report| summary.findings[0].fix_kind;
    assert_eq!(first_fix(stages(Bench::gpus(2), 8 * MS, true)), Some(FixKind::PipelineDevices));
    assert_eq!(first_fix(stages(Bench::gpus(2), 2 * MS, false)), Some(FixKind::BalanceWork));
    let on_shared_cores = Bench::with(2, |device| device.kind = DeviceKind::Cpu);
    assert_healthy(&stages(on_shared_cores, 8 * MS, true));
}

#[test]
fn three_stages_predict_a_pipeline_at_the_pace_of_the_slowest() {
    let program = |fixed: bool| {
        let mut bench = Bench::gpus(3);
        let kernels = ["decode", "filter", "encode"].map(|name| bench.kernel(name));
        for _ in 0..60 {
            let mut before = None;
            for (stage, duration_ns) in [9 * MS, 10 * MS, 9 * MS].into_iter().enumerate() {
                let mut launch = Step::kernel(bench.queues[stage], kernels[stage], duration_ns);
                launch = launch.touching(bench.buffers[stage], AccessMode::Read, 0..MIB);
                launch = launch.touching(bench.buffers[stage + 1], AccessMode::Write, 0..MIB);
                launch.waits.extend(before);
                before = Some(bench.enqueue(launch));
            }
            if !fixed {
                bench.finish_all();
            }
        }
        bench
    };
    let saved_ns = program(false).summary().totals.span.duration_ns()
        - program(true).summary().totals.span.duration_ns();
    let slow = program(false).summary();
    let finding = first_is(&slow, "taking-turns", Severity::Warning);
    assert_eq!(finding.fix_kind, Some(FixKind::PipelineDevices));
    assert!((finding.saving_ns.unwrap() - saved_ns).abs() * 20 < saved_ns);
    assert_absent(&program(true).summary(), "taking-turns");
}

#[test]
fn one_array_for_each_devices_input_and_result_predicts_an_array_each() {
    assert_predicts("blocking-call", |fixed| {
        let mut bench = Bench::gpus(2);
        for _ in 0..20 {
            for device in 0..2 {
                let array = if fixed { ARRAY << device } else { ARRAY };
                bench.now_ns += MS;
                let mut write = bench.write(device, device, 100 * US).host(array, true);
                let mut read = bench.read(device, device, 100 * US).host(array, true);
                (write.command.blocking, read.command.blocking) = (!fixed, !fixed);
                bench.enqueue(write);
                bench.run(|b| b.launch(device, device, 30 * MS));
                bench.enqueue(read);
            }
            bench.finish_all();
        }
        bench
    });
}

#[test]
fn devices_with_kernels_of_their_own_can_be_imbalanced() {
    assert_predicts("imbalance", |fixed| {
        let mut bench = Bench::gpus(2);
        let other = bench.kernel("other");
        let [heavy_ns, light_ns] = if fixed { [6 * MS; 2] } else { [9 * MS, 3 * MS] };
        for _ in 0..30 {
            bench.run(|b| b.launch(0, 0, heavy_ns));
            bench.run(|b| Step::kernel(b.queues[1], other, light_ns));
            bench.finish_all();
        }
        bench
    });
}

/// Events order a stage that all devices share, and one that only the first runs unless it `is_split`.
fn two_stages(mut bench: Bench, is_split: bool, items: u64) -> Bench {
    let blur = bench.kernel("blur");
    let count = bench.queues.len();
    for _ in 0..30 {
        let rendered = Vec::from_iter((0..count).map(|at| bench.run(|b| b.launch(at, at, 4 * MS))));
        let workers = if is_split { count } else { 1 };
        for at in 0..workers {
            let launch = Step::kernel(bench.queues[at], blur, 12 * MS / workers as u64);
            bench.enqueue(Step { waits: rendered.clone(), ..launch.range(0, items, None) });
        }
        bench.finish_all();
    }
    bench
}

#[test]
fn a_stage_that_is_not_split_is_an_imbalance_unless_it_is_one_work_item() {
    assert_predicts("imbalance", |fixed| two_stages(Bench::gpus(3), fixed, MIB));
    let summary = two_stages(Bench::gpus(3), false, MIB).summary();
    assert_eq!(summary.findings[0].command_count, 30);
    assert_absent(&two_stages(Bench::gpus(3), false, 1).summary(), "imbalance");
    // These queues never run two kernels at once, so the device has no room for a second part.
    let mut one_gpu = Bench::gpus(1);
    let second_queue = one_gpu.script.queue(one_gpu.devices[0], false);
    one_gpu.queues.push(second_queue);
    assert_absent(&two_stages(one_gpu, false, 8192).summary(), "imbalance");
}

/// Device 0 is a GPU, and device 1 a CPU with a sixty-fourth of its speed.
fn gpu_and_cpu() -> Bench {
    let mut bench = Bench::gpus(1);
    let cpu = bench.device("Host", |device| {
        (device.kind, device.unified_memory, device.compute_units) = (DeviceKind::Cpu, true, 8);
    });
    let queue = bench.queue(cpu, false);
    bench.queues.push(queue);
    bench
}

#[test]
fn a_cpu_beside_an_idle_gpu_is_the_wrong_device_and_is_offered_no_share() {
    let program = |fixed: bool| {
        let mut bench = gpu_and_cpu();
        for _ in 0..20 {
            bench.run(|b| if fixed { b.launch(0, 0, MS) } else { b.launch(1, 0, 64 * MS) });
        }
        bench
    };
    assert_predicts("wrong-device", program);
    for fixed in [false, true] {
        assert_absent(&program(fixed).summary(), "idle-device");
    }
}

#[test]
fn a_gpu_that_the_program_never_saw_has_a_saving_only_if_its_platform_was_listed() {
    let saving_ns = |platform: &str| {
        let mut bench = Bench::cpus(1);
        let (id, maker) = (bench.new_id(), "NVIDIA".into());
        bench.fact(Fact::Platform(Platform { id, name: platform.into(), ..Platform::default() }));
        bench.writer.evidence(0, ThreadId(0), 0, 0, &MachineGpu { maker }).unwrap();
        for _ in 0..20 {
            bench.run(|b| b.launch(0, 0, 10 * MS));
        }
        offers(&bench.summary(), FixKind::Device)[0].saving_ns
    };
    assert!(saving_ns("NVIDIA CUDA") > Some(100 * MS as i64));
    assert_eq!(saving_ns("Clover"), None);
}

#[test]
fn a_device_whose_fair_share_is_tiny_is_left_out() {
    let mut bench = gpu_and_cpu();
    for _ in 0..20 {
        bench.run(|b| b.launch(0, 0, MS));
        bench.run(|b| b.launch(1, 1, 99 * MS));
        bench.finish_all();
    }
    let summary = bench.summary();
    let finding = first_is(&summary, "imbalance", Severity::Warning);
    assert!(finding.fix.contains("the whole range on device 0"), "{}", finding.fix);
    assert_absent(&summary, "wrong-device");
}

#[test]
fn contexts_share_a_device_only_if_they_work_at_the_same_time() {
    let shared_device = |context_of: fn(usize) -> usize| {
        let mut bench = Bench::gpus(1);
        let second = Context { id: bench.new_id(), ..bench.context.clone() };
        let first = std::mem::replace(&mut bench.context, second);
        bench.fact(Fact::Context(first));
        let queue = bench.script.queue(bench.devices[0], false);
        bench.queues.push(queue);
        for launch in 0..80 {
            let queue = bench.queues[context_of(launch)];
            bench.run(|b| Step::kernel(queue, b.work, MS));
            bench.finish_queue(queue);
        }
        bench.summary().time_use.shared_device.map(|(_, contexts)| contexts)
    };
    assert_eq!(shared_device(|launch| launch % 2), Some(2));
    assert_eq!(shared_device(|launch| launch / 40), None);
}

#[test]
fn a_launch_that_warms_a_device_up_is_no_duplicate() {
    let program = |steps| {
        let mut bench = Bench::gpus(2);
        for device in std::iter::once(1).chain(std::iter::repeat_n(0, steps)) {
            bench.run(|b| b.launch(device, 0, 10 * MS));
            bench.finish_all();
        }
        bench.summary()
    };
    assert_eq!(offers(&program(1), FixKind::SplitRange).len(), 1);
    assert_absent(&program(20), "duplicate-work");
}
