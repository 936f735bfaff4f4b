//! Rules about how the host waits, and the verdict where no rule applies.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{FixKind, LeadKind, Part, Report, Severity};
use clscope_format::{CommandKind, Detail, MachineGpu, ThreadId};

use crate::bench::*;

fn reading_a_residual(kernel_ns: u64, every: usize) -> Bench {
    let mut bench = Bench::gpus(1);
    for step in 1..=2000 {
        bench.run(|bench| bench.launch(0, 0, kernel_ns));
        if step % every == 0 {
            bench.run(|bench| {
                Step::transfer(bench.queues[0], CommandKind::Read, bench.buffers[0], 4, 15 * US)
                    .blocking()
            });
        }
    }
    bench
}

#[test]
fn a_tiny_read_after_each_short_kernel_is_latency_and_no_transfer_problem() {
    assert_predicts("frequent-wait", |fixed| {
        reading_a_residual(15 * US, if fixed { 50 } else { 1 })
    });
    let summary = reading_a_residual(15 * US, 1).summary();
    ["exposed-transfer", "small-transfers"].iter().for_each(|rule| assert_absent(&summary, rule));
    assert_healthy(&reading_a_residual(2 * MS, 1).summary());
}

#[test]
fn a_solver_that_soon_converges_is_not_told_to_look_seldom() {
    let fix = |solves, iterations: fn(usize) -> usize| {
        let mut bench = Bench::gpus(1);
        let new_work = bench.kernel("new_work");
        for solve in 0..solves {
            bench.run(|bench| Step::kernel(bench.queues[0], new_work, 15 * US));
            for _ in 0..iterations(solve) {
                bench.run(|bench| bench.launch(0, 0, 15 * US));
                bench.run(|bench| {
                    Step::transfer(bench.queues[0], CommandKind::Read, bench.buffers[0], 4, 15 * US)
                        .blocking()
                });
            }
        }
        first_is(&bench.summary(), "frequent-wait", Severity::Warning).fix.clone()
    };
    for (fix, words) in [
        (fix(25, |solve| 6 + solve % 7), "once in 2 iterations; a longer"),
        (fix(25, |_| 10), "once in 10 iterations; a longer"),
        (fix(1, |_| 2000), "once in 50 iterations."),
    ] {
        assert!(fix.contains(words), "{fix}");
    }
}

#[test]
fn the_path_runs_through_a_callback_that_wakes_the_host() {
    // The woken thread goes on while the callback lasts, or computes long before its next call.
    for (callback_ns, computing_ns) in [(500 * US, 10 * US), (US, 3 * MS)] {
        let mut bench = watched(Bench::gpus(1));
        for _ in 0..20 {
            let kernel = bench.run(|bench| bench.launch(0, 0, 5 * MS));
            let asleep_ns = kernel.end_ns + 10 * US - bench.now_ns;
            sleep(&mut bench, asleep_ns);
            let woken_ns = bench.now_ns;
            bench.thread = ThreadId(1);
            bench.call("callback", 0, &Detail::Callback, &[kernel], callback_ns);
            (bench.thread, bench.now_ns) = (ThreadId(0), woken_ns + computing_ns);
        }
        bench.now_ns += MS;
        let path = bench.summary().totals.critical_path;
        assert!(path.kernel_ns >= 95 * MS as i64, "{path:?}");
    }
}

fn preparing(overlaps: bool, fetches: bool) -> Bench {
    let mut bench = watched(Bench::gpus(1));
    for _ in 0..40 {
        bench.run(|bench| bench.launch(0, 0, 5 * MS));
        if fetches {
            bench.run(|bench| bench.read(0, 0, 10 * US));
        }
        bench.now_ns += if overlaps { 4 * MS } else { 0 };
        bench.finish_all();
        bench.now_ns += if overlaps { 0 } else { 4 * MS };
    }
    bench
}

#[test]
fn the_host_takes_turns_with_a_device_only_if_it_fetches_nothing() {
    assert_predicts("taking-turns", |fixed| preparing(fixed, false));
    assert_absent(&preparing(false, true).summary(), "taking-turns");
}

fn chained(is_chained: bool, shares_buffer: bool) -> Bench {
    let mut bench = Bench::gpus(2);
    for _ in 0..30 {
        let first = bench.run(|bench| bench.launch(0, 0, 3 * MS));
        let second = bench.launch(1, usize::from(!shares_buffer), 3 * MS);
        bench.enqueue(if is_chained { second.after(first) } else { second });
        bench.finish_all();
    }
    bench
}

#[test]
fn devices_take_turns_for_nothing_only_if_they_share_no_data() {
    assert_predicts("taking-turns", |fixed| chained(!fixed, false));
    let sharing = chained(true, true).summary();
    assert_absent(&sharing, "taking-turns");
    assert_eq!(
        sharing.time_use.scaling.map(|scaling| (scaling.taking_turns * 100.0).round()),
        Some(100.0)
    );
    assert_eq!(lead(&sharing).kind, LeadKind::IdleDevices);
}

#[test]
fn the_loss_of_several_devices_adds_up() {
    let mut bench = Bench::gpus(2);
    for _ in 0..30 {
        bench.now_ns += 2 * MS;
        bench.run(|bench| bench.launch(0, 0, 8 * MS));
        bench.run(|bench| bench.launch(1, 1, 2 * MS));
        bench.finish_all();
    }
    let trace = bench.script.open();
    let scaling = Report::of(&trace, trace.span(), &mut |_| {}).unwrap().time_use.scaling.unwrap();
    let tenths = [scaling.useful, scaling.imbalance, scaling.host, scaling.taking_turns]
        .map(|devices| (devices * 10.0).round());
    assert_eq!(tenths, [10.0, 6.0, 4.0, 0.0]);
}

fn sleeping(asleep_ns: u64) -> Bench {
    let mut bench = watched(Bench::gpus(1));
    for _ in 0..50 {
        let done = bench.run(|bench| bench.launch(0, 0, 3 * MS));
        sleep(&mut bench, asleep_ns);
        bench.wait(&[done]);
    }
    bench
}

#[test]
fn only_a_sleep_that_outlasts_the_work_is_a_slow_wait() {
    assert_predicts("slow-wait", |fixed| sleeping(if fixed { 2 * MS } else { 10 * MS }));
    assert_absent(&sleeping(2 * MS).summary(), "slow-wait");
}

/// After each launch of 3 ms, the host pauses, and then reads the result or just goes on.
fn pausing(mut bench: Bench, reads: bool, pause: impl Fn(&mut Bench, u64)) -> Bench {
    for step in 0..50 {
        bench.run(|bench| bench.launch(0, 0, 3 * MS));
        pause(&mut bench, step);
        if reads {
            bench.run(|bench| bench.read(0, 0, 10 * US).blocking());
        }
    }
    bench
}

#[test]
fn a_fixed_sleep_is_a_slow_wait_whatever_follows_it() {
    for reads in [true, false] {
        assert_predicts("slow-wait", |fixed| {
            let asleep_ns = if fixed { 2 * MS } else { 7500 * US };
            pausing(watched(Bench::gpus(1)), reads, |bench, _| sleep(bench, asleep_ns))
        });
    }
    let unwatched = pausing(Bench::gpus(1), true, |bench, _| bench.now_ns += 10 * MS + 70 * US);
    let summary = unwatched.summary();
    assert_eq!(offers(&summary, FixKind::WaitForEvent)[0].severity, Severity::Note);
}

#[test]
fn computing_and_waiting_for_files_are_no_fixed_sleeps() {
    let programs = [
        pausing(watched(Bench::gpus(1)), true, |bench, _| bench.now_ns += 10 * MS),
        pausing(Bench::gpus(1), true, |bench, _| bench.now_ns += 10 * MS + 600 * US),
        pausing(watched(Bench::gpus(1)), true, |bench, step| {
            sleep(bench, 4 * MS + step * 370 * US)
        }),
        pausing(watched(Bench::gpus(1)), false, |bench, _| {
            bench.finish_all();
            sleep(bench, 10 * MS);
        }),
    ];
    for program in programs {
        assert_absent(&program.summary(), "slow-wait");
    }
}

/// A kernel, a read, `work_ns` on the host, and a write from the array that `source` gives for the step.
fn updating(kernel_ns: u64, work_ns: u64, source: fn(u64) -> u64) -> Report {
    let mut bench = watched(Bench::gpus(1));
    for step in 0..40 {
        bench.run(|bench| bench.launch(0, 0, kernel_ns));
        bench.run(|bench| bench.read(0, 0, MS).host(1 << 40, true).blocking());
        bench.now_ns += work_ns;
        bench.run(|bench| bench.write(0, 0, MS).host(source(step), true));
    }
    bench.summary()
}

#[test]
fn an_update_on_the_host_belongs_in_a_kernel_only_where_it_is_most_of_the_loop() {
    let is_offered = |summary: Report| !offers(&summary, FixKind::UpdateInKernel).is_empty();
    assert!(is_offered(updating(MS, 2 * MS, |_| 1 << 40)));
    assert!(is_offered(updating(MS, 8 * MS, |_| 1 << 41)));
    // The kernel is most of it; the transfers are; each item is new; it is more than arithmetic.
    assert!(!is_offered(updating(10 * MS, 2 * MS, |_| 1 << 40)));
    assert!(!is_offered(updating(MS, 2 * MS, |_| 1 << 41)));
    assert!(!is_offered(updating(MS, 8 * MS, |step| (step + 2) << 40)));
    assert!(!is_offered(updating(MS, 500 * MS, |_| 1 << 41)));
}

#[test]
fn a_small_gain_never_leads_beside_the_hosts_large_share() {
    let program = |bench: &mut Bench, pause: fn(&mut Bench)| {
        for frame in 0..40 {
            let source = (1 << 40) + frame * 16 * MIB;
            bench.run(|bench| bench.write(0, 0, MS).host(source, false).blocking());
            bench.run(|bench| bench.launch(0, 0, MS));
            bench.run(|bench| bench.read(0, 0, MS).host(1 << 41, false).blocking());
            pause(bench);
        }
    };
    let mut computing = watched(Bench::gpus(1));
    program(&mut computing, |bench| bench.now_ns += 12 * MS);
    let summary = computing.summary();
    assert_eq!((lead(&summary).kind, lead(&summary).rule), (LeadKind::Host, Some("host-bound")));
    first_is(&summary, "host-bound", Severity::Warning);

    let mut paced = watched(Bench::gpus(1));
    program(&mut paced, |bench| sleep(bench, 12 * MS));
    let summary = paced.summary();
    assert_absent(&summary, "host-bound");
    assert_eq!((lead(&summary).kind, lead(&summary).rule), (LeadKind::Host, None));
    assert_eq!(summary.time_use.main.ranked()[0].0, Part::Sleeping);
}

#[test]
fn a_wait_that_protects_a_reused_host_array_stays() {
    let program = |stride_bytes: u64| {
        let mut bench = Bench::gpus(2);
        for _ in 0..20 {
            for device in 0..2 {
                let address = (1 << 40) + stride_bytes * device as u64;
                bench.run(|bench| {
                    bench.write(device, device, 5 * MS).host(address, true).blocking()
                });
                bench.run(|bench| bench.launch(device, device, MS));
            }
            bench.finish_all();
        }
        bench.summary()
    };
    let fix = |summary: Report| first_is(&summary, "blocking-call", Severity::Warning).fix_kind;
    let [apart, shared] = [16 * MIB, 0].map(program);
    assert!(offers(&shared, FixKind::EnqueueBeforeWaiting).is_empty());
    assert_eq!(fix(apart), Some(FixKind::EnqueueBeforeWaiting));
    assert_eq!(fix(shared), Some(FixKind::ArrayPerQueue));
}

#[test]
fn a_busy_cpus_kernel_leads_unless_the_machine_has_a_gpu() {
    let program = |has_gpu: bool| {
        let mut bench = Bench::cpus(1);
        if has_gpu {
            bench
                .writer
                .evidence(0, ThreadId(0), 0, 0, &MachineGpu { maker: "AMD".into() })
                .unwrap();
        }
        for _ in 0..20 {
            bench.run(|bench| bench.launch(0, 0, 10 * MS));
            bench.call("clFlush", 0, &Detail::Plain, &[], US);
        }
        bench.summary()
    };
    assert_eq!(lead(&program(false)).kernel.as_deref(), Some("work"));
    let wasted = program(true);
    assert_eq!(
        (lead(&wasted).fix_kind, wasted.combined_saving_ns()),
        (Some(FixKind::Device), None)
    );
}

#[test]
fn the_host_takes_turns_also_where_its_work_ends_with_a_wait() {
    assert_predicts("taking-turns", |fixed| {
        let mut bench = watched(Bench::gpus(1));
        for _ in 0..40 {
            bench.run(|bench| bench.launch(0, 0, 5 * MS));
            (!fixed).then(|| bench.finish_all());
            bench.now_ns += 4 * MS;
            bench.finish_all();
        }
        bench
    });
}

#[test]
fn a_loop_that_is_a_sliver_of_the_run_gets_no_warning() {
    let mut bench = reading_a_residual(15 * US, 1);
    bench.now_ns += 10_000 * MS;
    bench.call("clReleaseContext", 0, &Detail::Plain, &[], US);
    assert_healthy(&bench.summary());
}

#[test]
fn the_recorders_work_between_two_waits_is_not_the_hosts_turn() {
    let mut bench = watched(Bench::gpus(2));
    for _ in 0..40 {
        bench.run(|b| b.launch(0, 0, 5 * MS));
        bench.run(|b| b.launch(1, 1, 5 * MS));
        for queue in bench.queues.clone() {
            bench.finish_queue(queue);
            bench.own_work(300 * US);
        }
        bench.now_ns += 4 * MS;
    }
    let summary = bench.summary();
    let turns = first_is(&summary, "taking-turns", Severity::Warning).command_count;
    assert!((39..=40).contains(&turns), "{turns}");
}
