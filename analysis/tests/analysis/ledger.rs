//! Every nanosecond of a run belongs to one part, and no figure contradicts that.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{
    DeviceIndex, Direction, Finding, FixKind, Part, ProcessIndex, Report, Span,
};
use clscope_format::{AccessMode, CommandKind, Detail};
use proptest::prelude::*;

use crate::bench::{Bench, MIB, MS, US, analysis_of, assert_absent, fixture, summary_of};
use crate::looping_programs::programs;
use crate::thinning::{Bursts, thinned};
use crate::windows::seeded;

fn explained(name: &str) -> Report {
    summary_of(&fixture(&format!("explained/{name}")))
}

fn ms(ns: i64) -> f64 {
    ns as f64 / 1e6
}

#[track_caller]
fn assert_ms(ns: i64, expected_ms: std::ops::Range<f64>) {
    assert!(expected_ms.contains(&ms(ns)), "{} ms is not in {expected_ms:?}", ms(ns));
}

fn pinning(report: &Report) -> &Finding {
    report.findings.iter().find(|finding| finding.fix_kind == Some(FixKind::PinMemory)).unwrap()
}

proptest! {
    #![proptest_config(seeded(100))]

    /// Loading a run checks its estimates.
    #[test]
    fn the_laws_hold_for_any_program_under_any_budget(
        program in programs(),
        burst in 1..20u64,
        quiet in 0..100u64,
        from in 0.0..1.0,
        window_calls in 20..400u64,
    ) {
        let trace = thinned(&program.play(), Bursts { burst, period: burst + quiet });
        prop_assert_eq!(summary_of(&trace).broken_laws(), [""; 0]);
        let range = Span::new((trace.duration_ns as f64 * from) as i64, trace.duration_ns);
        let report = Report::in_windows(&trace, range, window_calls, &mut |_| {}).unwrap();
        prop_assert_eq!(report.broken_laws(), [""; 0]);
    }
}

#[test]
fn the_checker_notices_each_kind_of_wrong_number() {
    let changes: [fn(&mut Report); 6] = [
        |report| report.time_use.run[Part::Host] += 1,
        |report| report.totals.tracing_cost_ns += 1,
        |report| report.budget.as_mut().unwrap().reached_percent += 1.0,
        |report| report.totals.devices[DeviceIndex(0)].kernel_ns += 1,
        |report| report.findings[0].saving_high_ns = report.findings[0].cause_ns.map(|ns| ns + 1),
        |report| report.findings[0].saving_low_ns = report.findings[0].saving_ns.map(|ns| ns + 1),
    ];
    for change in changes {
        let mut report = explained("nw");
        change(&mut report);
        assert!(!report.broken_laws().is_empty());
    }
}

#[test]
fn a_kernel_that_shrinks_fits_its_loop() {
    let report = explained("gaussian");
    assert_ms(report.totals.kernels["Fan2"].total_ns().unwrap(), 144.0..158.0);
    // The wait after each launch leaves the device idle, as in the fully timed run.
    assert_ms(report.time_use.main[Part::Latency], 50.0..75.0);
}

#[test]
fn transfers_outside_the_loop_are_the_largest_part_that_the_program_decides() {
    for (name, transfers_ms, kernels_ms) in [("nw", 420.0, 11.0), ("conv3d", 93.0, 1.8)] {
        let report = explained(name);
        let run = report.time_use.run;
        assert_ms(run[Part::Transfers], transfers_ms..transfers_ms * 1.04);
        assert_ms(run[Part::Kernels], kernels_ms * 0.9..kernels_ms * 1.1);
        assert!(pinning(&report).saving_high_ns.unwrap() <= run[Part::Transfers]);
    }
}

#[test]
fn the_time_after_the_last_command_is_the_hosts() {
    let report = explained("fdtd2d");
    assert_ms(report.time_use.run[Part::Running], 12_000.0..12_600.0);
    assert!(report.time_use.run_places[0].phrase.contains("runFdtd"));
    let quiet = report.catalog.quiet_spans(ProcessIndex(0), report.totals.span);
    assert_ms(quiet.map(Span::duration_ns).sum(), 20.0..60.0);
}

#[test]
fn a_long_pause_between_two_quiet_loops_is_the_hosts() {
    let mut bench = Bench::gpus(1);
    for step in 0..200 {
        bench.run(|b| b.launch(0, 0, 100 * US));
        bench.finish_all();
        bench.now_ns += if step == 99 { 1000 * MS } else { 0 };
    }
    let trace = thinned(&bench.script.open(), Bursts { burst: 10, period: 200 });
    let quiet = trace.catalog.quiet_spans(ProcessIndex(0), trace.span());
    assert_ms(quiet.map(Span::duration_ns).sum(), 19.0..21.0);
    assert!(!analysis_of(&trace).idle_gap(DeviceIndex(0), 500 * MS as i64).unwrap().is_quiet);
}

#[test]
fn tracing_has_one_cost_that_fits_what_was_measured() {
    for (name, true_percent) in [("gramschmidt", 0.3..2.0), ("streamcluster", 2.0..8.0)] {
        let report = explained(name);
        let percent =
            100.0 * ms(report.totals.tracing_cost_ns) / ms(report.time_use.run.untraced_ns());
        let stated_percent = report.budget.unwrap().reached_percent;
        assert!(true_percent.contains(&percent), "{name}: {percent}");
        assert!(true_percent.contains(&stated_percent), "{name}: {stated_percent}");
    }
}

#[test]
fn staging_is_a_cost_of_transfers_and_no_latency() {
    for name in ["fluidx3d-2", "fluidx3d-2-timed"] {
        let report = explained(name);
        let main = report.time_use.main;
        // Pinning took 38% off the loop.
        let share = |part| main[part] as f64 / main.untraced_ns() as f64;
        assert!((0.33..0.48).contains(&share(Part::Transfers)), "{main:?}");
        assert!(share(Part::Latency) < 0.1, "{main:?}");
        assert!((0.33..0.48).contains(&pinning(&report).saving_share.unwrap()));
        let transfers = report.totals.transfers.values();
        assert_ms(transfers.clone().filter_map(|way| way.total_ns()).sum(), 490.0..530.0);
        assert_ms(transfers.map(|way| way.staging_ns).sum(), 1000.0..2200.0);
    }
}

#[test]
fn pinning_costs_more_than_a_transfer_that_is_made_once_gains() {
    let report = explained("lavamd");
    assert_ms(report.totals.transfers.values().filter_map(|way| way.total_ns()).sum(), 7.2..7.4);
    assert_absent(&report, "pageable-transfer");
}

#[test]
fn compiling_is_building_in_whichever_call_it_happens() {
    let mut bench = Bench::cpus(1);
    bench.call("clGetProgramInfo", 0, &Detail::Plain, &[], 47_000 * MS);
    bench.call("clGetProgramInfo", 0, &Detail::Plain, &[], 10 * US);
    let launch = |bench: &mut Bench, group_size, slow_call_ns, delay_ns| {
        let launch = bench.launch(0, 0, MS).range(0, 1 << 20, Some(group_size));
        bench.enqueue(Step { slow_call_ns, delay_ns, ..launch });
        bench.finish_all();
    };
    launch(&mut bench, 64, 0, 300 * MS);
    launch(&mut bench, 128, 200 * MS, 0);
    // This one has been compiled.
    launch(&mut bench, 64, 0, 100 * MS);
    let Report { totals, time_use, .. } = bench.summary();
    let idle = totals.devices[DeviceIndex(0)].idle;
    for building_ns in [time_use.run[Part::Builds], totals.host_building_ns, idle.host_building_ns]
    {
        assert_ms(building_ns, 47_499.9..47_500.1);
    }
    assert_ms(time_use.run[Part::Latency], 100.0..100.1);
}

#[test]
fn a_timed_migration_comes_from_where_its_data_lay() {
    let mut bench = Bench::gpus(2);
    let migrate = |bench: &mut Bench, device: usize, kind| {
        let mut step = Step::new(bench.queues[device], kind, 2 * MS);
        step.command.bytes = Some(16 * MIB);
        bench.run(|b| step.touching(b.buffers[0], AccessMode::ReadWrite, 0..16 * MIB));
        bench.finish_all();
    };
    bench.run(|b| b.launch(0, 0, MS));
    bench.finish_all();
    migrate(&mut bench, 1, CommandKind::Migrate);
    migrate(&mut bench, 0, CommandKind::Migrate);
    migrate(&mut bench, 0, CommandKind::MigrateToHost);
    migrate(&mut bench, 1, CommandKind::Migrate);
    let transfers = bench.summary().totals.transfers;
    let listed = transfers.iter().map(|(&key, way)| (key, way.count, way.timed_ns / MS as i64));
    assert_eq!(
        Vec::from_iter(listed),
        [
            ((Direction::HostToDevice, false), 1, 2),
            ((Direction::DeviceToHost, false), 1, 2),
            ((Direction::DeviceToDevice, false), 2, 4),
        ]
    );
}

#[test]
fn readying_a_large_mapping_is_no_latency() {
    let start_up = explained("mixbench").time_use.start_up;
    assert_ms(start_up[Part::Fills], 103.0..105.0);
    assert_ms(start_up[Part::Latency], 0.0..1.0);
}
