//! Device timestamps, however odd, on the host's clock.

use std::io::Cursor;

use clscope_analysis::synthetic::Step;
use clscope_analysis::{CommandIndex, DeviceIndex, Follower, NoTime, Outcome, Trace};
use clscope_format::{ChunkKind, Reader, Stamps, ThreadId};

use crate::bench::*;

/// The worst alignment error, and the bound that was reported, over a launch every 10 ms for a
/// minute.
fn error_and_bound_ns(device_clock: impl FnMut(u64) -> u64 + 'static) -> (u64, u64) {
    let mut bench = Bench::gpus(1);
    bench.device_clock = Box::new(device_clock);
    let truths = (0..6000).map(|step| {
        bench.now_ns += 9 * MS;
        let launch = bench.run(|b| Step { slow_call_ns: step % 7 * US, ..b.launch(0, 0, MS) });
        bench.finish_all();
        launch
    });
    let truths: Vec<_> = truths.collect();
    let trace = bench.script.open();
    let run = trace.load(trace.span()).unwrap();
    let errors = run.commands.iter().zip(truths).map(|(command, truth)| {
        let span = command.measured_span().expect("every launch has a time");
        assert!(span.start_ns >= run.calls[command.call].begin_ns);
        span.start_ns.abs_diff(truth.start_ns as i64).max(span.end_ns.abs_diff(truth.end_ns as i64))
    });
    (errors.max().unwrap(), trace.catalog.devices[DeviceIndex(0)].clock.unwrap().error_ns as u64)
}

#[test]
fn drift_and_a_wall_clock_epoch_are_fitted() {
    for ppm in [0.0, 50.0, -50.0, 500.0] {
        let clock =
            move |ns: u64| 1_800_000_000_000_000_000 + (ns as f64 * (1.0 + ppm * 1e-6)) as u64;
        let (error_ns, bound_ns) = error_and_bound_ns(clock);
        assert!(
            error_ns <= bound_ns + 2 && bound_ns < 2 * US,
            "{ppm} ppm: {error_ns} ns, bound {bound_ns} ns"
        );
    }
}

#[test]
fn ticks_are_scaled_to_nanoseconds() {
    let (error_ns, _) = error_and_bound_ns(|ns| 5_000 + ns * 12 / 1000);
    assert!(error_ns < 2 * US, "{error_ns} ns");
}

#[test]
fn a_wandering_clock_widens_the_bound() {
    let (error_ns, bound_ns) =
        error_and_bound_ns(|ns| 77_000 + ns + ns.saturating_sub(30_000 * MS) / 50_000);
    assert!(
        error_ns > 100 * US && error_ns <= bound_ns + 2 * US,
        "{error_ns} ns, bound {bound_ns} ns"
    );
}

#[test]
fn odd_stamps_never_become_durations() {
    let odd = [
        (Stamps::Read([0; 4]), NoTime::Zero),
        (Stamps::Read([500, 600, 900, 800]), NoTime::Reversed),
        (Stamps::Read([0, 1, 2, 3]), NoTime::Constant),
        (Stamps::Read([500, 600, 700, 800]), NoTime::Impossible),
        (Stamps::Read([500, 600, 700, u64::MAX]), NoTime::Impossible),
        (Stamps::Untouched, NoTime::Untouched),
        (Stamps::Refused, NoTime::Refused),
    ];
    for (stamps, reason) in odd {
        let mut bench = Bench::gpus(1);
        for step in 0..9 {
            bench.run(|b| Step { stamps: (step == 4).then_some(stamps), ..b.launch(0, 0, MS) });
        }
        let totals = bench.summary().totals;
        assert_eq!(Vec::from_iter(totals.untimed_commands), [(reason, 1)]);
        assert_eq!(totals.kernels["work"].total_ns(), Some(8 * MS as i64));
    }
}

#[test]
fn the_stamps_of_an_earlier_command_neither_count_nor_bend_the_clock() {
    let mut bench = Bench::gpus(1);
    bench.device_clock = Box::new(|ns| ns + 777);
    let first = bench.run(|b| b.launch(0, 0, MS));
    bench.now_ns += 50 * US;
    let stamps = Stamps::Read([1_500, 1_600, first.start_ns, first.end_ns].map(|ns| ns + 777));
    bench.run(|b| Step { stamps: Some(stamps), ..b.write(0, 0, MS) });
    bench.run(|b| b.launch(0, 0, MS));
    let trace = bench.script.open();
    let run = trace.load(trace.span()).unwrap();
    assert_eq!(
        run.commands[CommandIndex(0)].measured_span().unwrap().start_ns,
        first.start_ns as i64
    );
    assert_eq!(run.commands[CommandIndex(1)].outcome, Outcome::Untimed(NoTime::Repeated));
}

#[test]
fn a_device_whose_stamps_never_change_is_unknown_and_not_idle() {
    let mut bench = Bench::gpus(1);
    for _ in 0..3 {
        bench.run(|b| Step {
            stamps: Some(Stamps::Read([1000, 2000, 3000, 4000])),
            ..b.launch(0, 0, MS)
        });
    }
    let totals = bench.summary().totals;
    assert_eq!(Vec::from_iter(totals.untimed_commands), [(NoTime::Constant, 3)]);
    assert!(totals.devices[DeviceIndex(0)].is_unknown());
    assert_eq!(totals.kernels["work"].total_ns(), None);
}

#[test]
fn skipped_launches_are_estimated_from_their_repeats_and_not_the_warm_up() {
    let mut bench = Bench::gpus(1);
    for step in 0..1000 {
        let mut launch = bench.launch(0, 0, if step == 0 { 9 * MS } else { 10 * US });
        launch.command.skipped_by_sampling = step % 64 != 0;
        bench.enqueue(launch);
    }
    bench.finish_all();
    let trace = bench.script.open();
    let totals = summary_of(&trace).totals;
    assert_eq!((totals.estimated_commands, totals.unfinished_commands), (984, 0));
    assert_eq!(totals.kernels["work"].total_ns(), Some((9 * MS + 999 * 10 * US) as i64));
    let run = trace.load(trace.span()).unwrap();
    assert!(
        run.commands.iter().all(|c| (c.outcome == Outcome::Timed) == c.measured_span().is_some())
    );
}

#[test]
fn the_launch_that_opens_a_timed_burst_stands_for_no_other() {
    let mut bench = Bench::gpus(1);
    for step in 0..1000 {
        let mut launch = bench.launch(0, 0, if step % 100 == 96 { 30 * US } else { 10 * US });
        launch.command.skipped_by_sampling = step % 100 < 96;
        bench.enqueue(launch);
    }
    let total_ns = bench.summary().totals.kernels["work"].total_ns();
    assert_eq!(total_ns, Some((10 * 30 * US + 990 * 10 * US) as i64));
}

#[test]
fn a_follower_fits_the_same_clock_without_reading_old_commands_again() {
    let mut bench = Bench::gpus(1);
    bench.device_clock = Box::new(|ns| 777 + ns + ns / 10_000);
    // The first thread's block never grows, and the second one's does.
    for thread in [0, 1, 1] {
        bench.thread = ThreadId(thread);
        for _ in 0..20 {
            bench.run(|b| b.launch(0, 0, MS));
            bench.finish_all();
        }
        bench.flush();
    }
    let mut bytes = bench.script.finish();
    let reader = |bytes: &[u8]| Reader::new(Cursor::new(bytes.to_vec())).unwrap();
    let chunks = reader(&bytes).chunks().to_vec();
    let flushes = chunks.iter().filter(|chunk| chunk.kind == ChunkKind::COMPLETIONS);
    let ends = Vec::from_iter(flushes.map(|chunk| chunk.end_offset() as usize));
    let facts = |trace: Trace| (trace.catalog.devices[DeviceIndex(0)].clock.unwrap(), trace.losses);
    let afresh = |bytes: &[u8]| facts(Trace::from_bytes(bytes.to_vec()).unwrap());
    let mut follower = Follower::default();
    let mut follow = |bytes: &[u8]| facts(follower.open("live".as_ref(), reader(bytes)).unwrap());

    assert_eq!(follow(&bytes[..ends[1]]), afresh(&bytes[..ends[1]]));
    let grown = afresh(&bytes[..ends[2]]);
    bytes[ends[0] - 1] ^= 1;
    assert_ne!(afresh(&bytes[..ends[2]]), grown, "reading it again would meet the damage");
    assert_eq!(follow(&bytes[..ends[2]]), grown);
}
