//! Why several devices are not that many times as fast.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{FixKind, Report, Severity};
use clscope_format::{AccessMode, CommandKind, Fingerprinted, Memory};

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
    assert_says(&summary, "lose 0.75 to uneven shares.");
    assert_absent(&moving_hot_spot(Bench::gpus(2), false, false).summary(), "imbalance");
    let on_shared_cores = Bench::with(2, |device| device.kind = clscope_format::DeviceKind::Cpu);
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
    assert_absent(&refilled, "blocking-call");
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
    assert_says(&stages(Bench::gpus(2), 8 * MS, true), "several independent items in flight");
    assert_says(&stages(Bench::gpus(2), 2 * MS, false), "move work from the busiest device");
    assert_says(&stages(Bench::cpus(2), 8 * MS, true), "tune kernel");
}
