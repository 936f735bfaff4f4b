//! Each rule about spreading and launching work: where it fires, and where it must not.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{FixKind, Severity};
use clscope_format::{AccessMode, Build, Detail, Fact, Memory, Program};

use crate::bench::*;

#[test]
fn blocking_calls_predict_one_wait_a_round() {
    assert_predicts("blocking-call", |fixed| {
        let mut bench = Bench::gpus(3);
        for _ in 0..10 {
            for device in 0..3 {
                bench.run(|b| b.launch(device, device, 10 * MS));
                bench.run(|b| {
                    if fixed {
                        b.read(device, device, 10 * US)
                    } else {
                        b.read(device, device, 10 * US).blocking()
                    }
                });
            }
            bench.finish_all();
            bench.now_ns += MS;
        }
        bench
    });
}

#[test]
fn waiting_for_data_that_the_next_device_needs_is_not_needless() {
    let mut bench = Bench::cpus(2);
    let second = bench.kernel("second");
    for _ in 0..10 {
        bench.run(|b| b.launch(0, 0, 10 * MS));
        bench.finish_all();
        bench.run(|b| {
            Step::kernel(b.queues[1], second, 10 * MS).touching(
                b.buffers[0],
                AccessMode::ReadWrite,
                0..MIB,
            )
        });
        bench.finish_all();
    }
    assert_absent(&bench.summary(), "blocking-call");
}

#[test]
fn an_idle_device_predicts_sharing_the_work() {
    assert_predicts("idle-device", |fixed| {
        let mut bench = Bench::gpus(2);
        let devices = if fixed { 2 } else { 1 };
        for device in (0..devices).cycle().take(10 * devices) {
            bench.run(|b| b.launch(device, device, 10 * MS / devices as u64));
        }
        bench
    });
}

#[test]
fn a_device_that_was_only_on_offer_is_a_note() {
    let mut bench = Bench::gpus(2);
    bench.context.devices.pop();
    bench.run(|b| b.launch(0, 0, 10 * MS));
    first_is(&bench.summary(), "idle-device", Severity::Note);
}

#[test]
fn an_idle_device_on_the_same_cores_saves_nothing() {
    let mut bench = Bench::with(2, |device| device.kind = clscope_format::DeviceKind::Cpu);
    bench.run(|b| b.launch(0, 0, 10 * MS));
    assert_eq!(first_is(&bench.summary(), "idle-device", Severity::Note).saving_ns, Some(0));
}

#[test]
fn imbalance_predicts_a_split_by_speed() {
    assert_predicts("imbalance", |fixed| {
        let mut bench = Bench::gpus(1);
        let slow = bench.device("Slow", |device| device.compute_units = 16);
        let queue = bench.queue(slow, false);
        bench.queues.push(queue);
        let items = if fixed { [800_000, 200_000] } else { [500_000; 2] };
        for _ in 0..10 {
            for (device, ns_an_item) in [10, 40].into_iter().enumerate() {
                bench.run(|b| {
                    b.launch(device, device, items[device] * ns_an_item).range(
                        0,
                        items[device],
                        None,
                    )
                });
            }
            bench.finish_all();
        }
        bench
    });
}

#[test]
fn duplicate_work_predicts_a_part_each() {
    assert_predicts("duplicate-work", |fixed| {
        let mut bench = Bench::cpus(2);
        for device in 0..2 {
            let step = Step::kernel(
                bench.queues[device],
                bench.work,
                if fixed { 10 * MS } else { 20 * MS },
            );
            let step = step.touching(bench.buffers[0], AccessMode::Read, 0..MIB);
            bench.enqueue(if fixed { step.range(device as u64 * 4096, 4096, None) } else { step });
        }
        bench
    });
}

#[test]
fn new_input_makes_other_work_and_each_devices_own_part_does_not() {
    let is_duplicate = |parts_mib: [u64; 2]| {
        let mut bench = Bench::cpus(2);
        for device in (0..2).cycle().take(20) {
            let (buffer, at) = (bench.buffers[0], parts_mib[device] * MIB);
            let write = Step::new(bench.queues[device], clscope_format::CommandKind::Write, US);
            bench.enqueue(write.touching(buffer, AccessMode::Write, at..at + MIB));
            let launch = Step::kernel(bench.queues[device], bench.work, MS);
            bench.enqueue(launch.touching(buffer, AccessMode::Read, 0..2 * MIB));
            bench.finish_all();
        }
        bench.summary().findings.iter().any(|finding| finding.rule == "duplicate-work")
    };
    assert_eq!([[0, 0], [0, 1]].map(is_duplicate), [false, true]);
}

#[test]
fn a_wait_for_another_devices_long_kernel_is_no_cost_of_a_launch() {
    let mut bench = Bench::gpus(2);
    let short = bench.kernel("short");
    for _ in 0..60 {
        bench.run(|b| b.launch(0, 0, 3 * MS));
        bench.run(|b| Step::kernel(b.queues[1], short, 500 * US));
        bench.finish_all();
    }
    assert_absent(&bench.summary(), "launch-bound");
}

#[test]
fn buffers_that_grow_cannot_simply_be_kept() {
    for (growth_bytes, words) in [(0, "once before the loop"), (4096, "at its largest size")] {
        let mut bench = Bench::gpus(1);
        for step in 0..40 {
            let buffer = bench.buffer(MIB + step * growth_bytes, |_| {});
            bench.call("clCreateBuffer", 0, &Detail::Create(buffer), &[], MS);
            let launch = Step::kernel(bench.queues[0], bench.work, MS);
            bench.enqueue(launch.touching(buffer, AccessMode::Write, 0..MIB));
            bench.finish_all();
            let at_ns = bench.host_ns();
            bench.fact(Fact::Released { id: buffer, at_ns });
        }
        let summary = bench.summary();
        assert!(first_is(&summary, "repeated-build", Severity::Warning).fix.contains(words));
    }
}

#[test]
fn launches_with_different_values_are_no_duplicates() {
    let mut bench = Bench::cpus(2);
    for device in 0..2 {
        let step = Step::kernel(bench.queues[device], bench.work, MS).touching(
            bench.buffers[0],
            AccessMode::Read,
            0..MIB,
        );
        bench.enqueue(Step {
            arguments: vec![clscope_format::Argument::Value(vec![device as u8])],
            ..step
        });
    }
    assert_absent(&bench.summary(), "duplicate-work");
}

#[test]
fn too_few_work_groups_predict_more() {
    assert_predicts("underfilled-launch", |fixed| {
        let mut bench = Bench::gpus(1);
        let (local, duration_ns) = if fixed { (128, 5 * MS) } else { (1024, 40 * MS) };
        bench.run(|b| b.launch(0, 0, duration_ns).range(0, 8192, Some(local)));
        bench
    });
}

#[test]
fn work_groups_of_one_waste_a_gpu_and_a_cpu_only_if_their_items_are_light() {
    let summary = |mut bench: Bench, duration_ns| {
        bench.run(|b| b.launch(0, 0, duration_ns).range(0, 1 << 20, Some(1)));
        bench.summary()
    };
    let on_gpu = summary(Bench::gpus(1), 10 * MS);
    assert!(
        first_is(&on_gpu, "underfilled-launch", Severity::Warning).fix.contains("multiple of 32")
    );
    first_is(&summary(Bench::cpus(1), 2 * MS), "underfilled-launch", Severity::Warning);
    assert_absent(&summary(Bench::cpus(1), 100 * MS), "underfilled-launch");
}

#[test]
fn ten_thousand_items_fill_a_small_gpu_and_not_a_large_one() {
    let summary = |units, items, local| {
        let mut bench = Bench::with(1, |device| device.compute_units = units);
        bench.run(|b| b.launch(0, 0, 10 * MS).range(0, items, local));
        bench.summary()
    };
    for local in [None, Some(64)] {
        let large = summary(132, 10_240, local);
        let finding = first_is(&large, "underfilled-launch", Severity::Warning);
        assert_eq!(finding.fix_kind, Some(FixKind::MoreWorkItems));
        assert_absent(&summary(20, 10_240, local), "underfilled-launch");
        assert_absent(&summary(132, 102_400, local), "underfilled-launch");
    }
}

#[test]
fn tiny_launches_predict_one_launch() {
    assert_predicts("launch-bound", |fixed| {
        let mut bench = Bench::gpus(1);
        for _ in 0..if fixed { 1 } else { 1000 } {
            bench.run(|b| Step {
                slow_call_ns: 10 * US,
                ..b.launch(0, 0, if fixed { 2 * MS } else { 3 * US })
            });
        }
        bench.finish_all();
        bench
    });
}

#[test]
fn many_long_launches_are_not_launch_bound() {
    let mut bench = Bench::gpus(1);
    for _ in 0..1000 {
        bench.run(|b| b.launch(0, 0, 50 * US));
    }
    assert_absent(&bench.summary(), "launch-bound");
}

fn building(options: impl Fn(usize) -> Option<String>) -> Bench {
    let mut bench = Bench::gpus(1);
    for step in 0..10 {
        if let Some(options) = options(step) {
            let (id, begin_ns) = (bench.new_id(), bench.host_ns());
            bench.fact(Fact::Program(Program { id, content_hash: 7, ..Program::default() }));
            bench.fact(Fact::Build(Build { program: id, options, begin_ns, ..Build::default() }));
            bench.call("clBuildProgram", 0, &Detail::Build(id), &[], 30 * MS);
        }
        bench.run(|b| b.launch(0, 0, MS));
        bench.finish_all();
    }
    bench
}

#[test]
fn repeated_builds_predict_one_build() {
    assert_predicts("repeated-build", |fixed| {
        building(|step| (step == 0 || !fixed).then(String::new))
    });
}

#[test]
fn builds_with_other_options_are_no_repeats() {
    assert_absent(&building(|step| Some(format!("-DSTEP={step}"))).summary(), "repeated-build");
}

#[test]
fn buffers_are_made_again_only_if_the_old_ones_were_released() {
    let summary = |releases: bool| {
        let mut bench = Bench::gpus(1);
        for _ in 0..20 {
            let id = bench.buffer(MIB, |memory| memory.flags = Memory::READ_ONLY);
            bench.call("clCreateBuffer", 0, &Detail::Create(id), &[], MS);
            bench.run(|b| b.launch(0, 0, MS));
            bench.finish_all();
            let at_ns = bench.host_ns();
            releases.then(|| bench.fact(Fact::Released { id, at_ns }));
        }
        bench.summary()
    };
    assert_eq!(
        first_is(&summary(true), "repeated-build", Severity::Warning).saving_ns,
        Some(19 * MS as i64)
    );
    assert_absent(&summary(false), "repeated-build");
}

#[test]
fn devices_that_each_fill_the_same_cores_are_not_imbalanced() {
    let summary = |groups: u64| {
        let mut bench = Bench::with(2, |device| {
            (device.kind, device.compute_units) = (clscope_format::DeviceKind::Cpu, 64);
        });
        bench.run(|b| b.launch(0, 0, 10 * MS).range(0, groups * 64, Some(64)));
        bench.run(|b| b.launch(1, 1, 20 * MS).range(0, groups * 64, Some(64)));
        bench.finish_all();
        bench.summary()
    };
    assert!(summary(32).findings.iter().any(|finding| finding.rule == "imbalance"));
    assert_absent(&summary(6400), "imbalance");
}

#[test]
fn only_a_trace_that_shows_a_library_gets_its_terms() {
    let fix = |options: &str| {
        let options = options.to_owned();
        let report = building(|_| Some(options.clone())).summary();
        first_is(&report, "repeated-build", Severity::Warning).fix.clone()
    };
    assert!(fix("-I /usr/lib/python3/dist-packages/pyopencl/cl").contains("pyopencl"));
    assert!(!fix("-I /usr/lib/python3/dist-packages/other").contains("pyopencl"));
}

#[test]
fn only_an_option_that_turns_the_optimiser_off_is_warned_of() {
    let severities = |options| {
        let mut bench = Bench::gpus(1);
        bench.work = bench.kernel_built_with("forces", options);
        for _ in 0..20 {
            bench.run(|b| b.launch(0, 0, 10 * MS));
        }
        let summary = bench.summary();
        Vec::from_iter(offers(&summary, FixKind::BuildOptions).iter().map(|offer| offer.severity))
    };
    assert_eq!(severities("-w -cl-opt-disable"), [Severity::Warning]);
    assert_eq!(severities("-g -O0"), [Severity::Warning]);
    assert_eq!(severities("-g"), [Severity::Note]);
    assert_eq!(severities("-DNAME=-g -I/opt/-O0 -gline-tables-only"), []);
}
