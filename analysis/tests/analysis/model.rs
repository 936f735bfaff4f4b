//! Totals, the critical path, slack and idle reasons, on runs small enough to work out by hand.

use clscope_analysis::diff::{Diff, Profile};
use clscope_analysis::statistics::Statistics;
use clscope_analysis::{CommandIndex, DeviceIndex, Report, Span, StartCause, Trace, synthetic};
use clscope_format::{Detail, ThreadId};

use crate::bench::*;

fn in_ms(ns: i64) -> i64 {
    (ns as f64 / 1e6).round() as i64
}

/// After a 20 ms build, device 0 uploads for 10 ms and computes for 30. Device 1 computes for 5 ms
/// at once, and for 10 more after device 0. Then the host computes for 7 ms.
fn two_device_run() -> Trace {
    let mut bench = Bench::gpus(2);
    bench.call("clBuildProgram", 0, &Detail::Build(Default::default()), &[], 20 * MS);
    bench.run(|b| b.write(0, 0, 10 * MS));
    let long = bench.run(|b| b.launch(0, 0, 30 * MS));
    bench.run(|b| b.launch(1, 1, 5 * MS));
    bench.run(|b| b.launch(1, 1, 10 * MS).after(long));
    bench.finish_all();
    bench.now_ns += 7 * MS;
    bench.call("clReleaseContext", 0, &Detail::Plain, &[], US);
    bench.script.open()
}

#[test]
fn the_critical_path_follows_the_longest_chain() {
    let analysis = analysis_of(&two_device_run());
    let path = analysis.totals().critical_path;
    assert_eq!(
        [path.kernel_ns, path.transfer_ns, path.host_ns, path.other_ns].map(in_ms),
        [40, 10, 27, 0]
    );
    let commands = [0, 1, 2, 3].map(CommandIndex);
    assert_eq!(commands.map(|command| analysis.is_critical(command)), [true, true, false, true]);
    assert_eq!(commands.map(|command| in_ms(analysis.slack_ns(command).unwrap())), [0, 0, 35, 0]);
}

#[test]
fn every_idle_gap_has_a_reason() {
    let analysis = analysis_of(&two_device_run());
    let idle = analysis.totals().devices[DeviceIndex(1)].idle;
    assert_eq!(
        [idle.host_building_ns, idle.command_ns, idle.no_more_work_ns].map(in_ms),
        [20, 35, 7]
    );
    let gap_at = |ms: i64| analysis.idle_gap(DeviceIndex(1), ms * MS as i64);
    assert!(gap_at(10).unwrap().sentence.ends_with("it was building, in clBuildProgram."));
    assert_eq!(
        gap_at(40).unwrap().next,
        Some((CommandIndex(3), StartCause::WaitList(CommandIndex(1))))
    );
    assert!(gap_at(22).is_none());
}

#[test]
fn busy_time_is_a_union_and_overlap_is_not_exposed() {
    let mut bench = Bench::gpus(1);
    let device = bench.devices[0];
    for _ in 0..2 {
        let queue = bench.queue(device, false);
        bench.queues.push(queue);
    }
    bench.run(|b| b.launch(0, 0, 4 * MS));
    bench.run(|b| b.write(1, 1, 10 * MS));
    bench.run(|b| b.read(2, 2, 7 * MS));
    let device = &bench.summary().totals.devices[DeviceIndex(0)];
    assert_eq!(
        [device.kernel_ns, device.transfer_ns, device.exposed_transfer_ns].map(in_ms),
        [4, 10, 6]
    );
}

#[test]
fn the_path_runs_through_a_worker_thread_that_was_joined() {
    let mut bench = Bench::gpus(1);
    bench.thread = ThreadId(1);
    bench.now_ns += 100 * US;
    bench.run(|b| b.launch(0, 0, 50 * MS));
    bench.finish_all();
    bench.thread = ThreadId(0);
    bench.now_ns += 100 * US;
    bench.call("clReleaseContext", 0, &Detail::Plain, &[], US);
    assert_eq!(summary_of(&bench.script.open()).totals.critical_path.kernel_ns, 50 * MS as i64);
}

#[test]
fn a_command_that_nothing_waits_for_is_replayed_though_its_call_enclosed_another() {
    let mut bench = Bench::gpus(1);
    bench.now_ns += MS;
    bench.call("clBuildProgram", 0, &Detail::Build(Default::default()), &[], US);
    bench.now_ns -= 10 * US;
    bench.run(|b| synthetic::Step { slow_call_ns: 20 * US, ..b.launch(0, 0, MS) });
    let trace = bench.script.open();
    assert_eq!(analysis_of(&trace).replayed_duration_ns(), trace.duration_ns);
}

#[test]
fn a_range_clips_busy_time_and_counts_what_starts_in_it() {
    let span = Span::new(25 * MS as i64, 50 * MS as i64);
    let totals = Report::of(&two_device_run(), span, &mut |_| {}).unwrap().totals;
    let (device, path) = (&totals.devices[DeviceIndex(0)], totals.critical_path);
    assert_eq!([device.transfer_ns, device.kernel_ns].map(in_ms), [5, 20]);
    assert_eq!(totals.commands, 1);
    assert_eq!(
        path.kernel_ns + path.transfer_ns + path.host_ns + path.other_ns,
        span.duration_ns()
    );
}

#[test]
fn a_diff_shows_what_moved_and_which_findings_went() {
    let profile = |devices: usize| {
        let mut bench = Bench::gpus(2);
        for device in 0..devices {
            bench.run(|b| b.launch(device, device, 40 * MS / devices as u64));
        }
        bench.finish_all();
        let trace = bench.script.open();
        Profile::of(&trace, summary_of(&trace)).unwrap()
    };
    let diff = Diff::of(&[profile(1)], &[profile(2)]).unwrap();
    assert_eq!(diff.duration.change_percent().map(f64::round), Some(-50.0));
    assert_eq!(
        Vec::from_iter(diff.devices.iter().map(|d| in_ms(d.kernel.change_ns().unwrap()))),
        [-20, 20]
    );
    assert_eq!(
        Vec::from_iter(diff.findings.gone.iter().map(|finding| finding.rule)),
        ["idle-device"]
    );
    assert!(diff.findings.new.is_empty());
}

#[test]
fn streaming_in_windows_infers_the_same_transfers() {
    let mut bench = Bench::gpus(2);
    let mut last = None;
    for step in 0..300 {
        let mut launch = bench.launch(step % 2, 0, MS);
        (launch.delay_ns, launch.waits) = (5 * MS, Vec::from_iter(last));
        last = Some(bench.enqueue(launch));
        if step % 4 == 3 {
            bench.finish_all();
        }
        // Windows end where chunks do.
        bench.flush();
    }
    let trace = bench.script.open();
    assert!(trace.windows(trace.span(), 25).len() > 10);
    let whole = summary_of(&trace).totals.transfers;
    assert_eq!(whole.values().map(|moves| moves.count).sum::<u64>(), 299);
    let streamed = Report::in_windows(&trace, trace.span(), 25, &mut |_| {}).unwrap();
    assert_eq!(streamed.totals.transfers, whole);
}

#[test]
fn streamed_statistics_take_no_wait_for_a_user_event_for_a_transfer() {
    let mut bench = Bench::gpus(2);
    bench.run(|b| b.launch(0, 0, MS));
    bench.finish_all();
    let gate = bench.user_event(100 * MS);
    bench.run(|b| b.launch(1, 0, MS).after(gate));
    for _ in 0..5 {
        bench.now_ns += MS;
        bench.call("clGetDeviceInfo", 0, &Detail::Plain, &[], US);
        bench.flush();
    }
    bench.set_user_event(gate);
    bench.finish_all();
    let trace = bench.script.open();
    let counts = |statistics: Statistics| {
        Vec::from_iter(statistics.transfers.iter().map(|row| (row.count, row.total_ns)))
    };
    let streamed = Statistics::stream(&trace, trace.span(), 1, |_| true).unwrap().unwrap();
    assert_eq!(counts(streamed), counts(Statistics::load(&trace, trace.span()).unwrap()));
}
