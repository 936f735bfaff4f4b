//! The rules about races and failures: where each fires, and where it must not.

use clscope_analysis::synthetic::{Handle, Step};
use clscope_analysis::{Report, Severity, Span};
use clscope_format::{AccessMode, Build, CommandKind, Detail, Fact, Rect, ThreadId};

use crate::bench::*;

/// A write on one queue, then `between`, and long afterwards a read on another.
fn write_then_read(between: impl FnOnce(&mut Bench, Handle, &mut Step)) -> Report {
    let mut bench = Bench::cpus(2);
    let write = bench.run(|b| b.write(0, 0, MS));
    bench.now_ns += 50 * MS;
    let mut read = bench.read(1, 0, MS).host(1 << 40, true);
    between(&mut bench, write, &mut read);
    bench.enqueue(read);
    bench.summary()
}

#[test]
fn a_race_that_got_lucky_is_still_a_race() {
    let summary = write_then_read(|bench, _, _| {
        let queue = bench.queues[0];
        bench.call("clFlush", 0, &Detail::Flush(queue), &[], US);
    });
    let finding = first_is(&summary, "race", Severity::Error);
    assert_eq!(finding.commands, [0, 1]);
    assert!(finding.message.contains("happened not to overlap"), "{}", finding.message);
}

#[test]
fn every_kind_of_order_prevents_a_race() {
    let orders: [fn(&mut Bench, Handle, &mut Step); 6] = [
        |_, write, read| read.waits.push(write),
        |bench, write, _| bench.wait(&[write]),
        |bench, _, _| bench.finish_all(),
        |bench, write, _| bench.call("clGetEventInfo", 0, &Detail::SawEnd, &[write], US),
        |bench, _, read| {
            read.waits.push(bench.run(|b| Step::new(b.queues[0], CommandKind::Marker, 0)))
        },
        |bench, write, _| {
            bench.thread = ThreadId(1);
            bench.wait(&[write]);
            bench.thread = ThreadId(0);
        },
    ];
    for order in orders {
        assert_absent(&write_then_read(order), "race");
    }
}

#[test]
fn a_callback_that_sets_a_user_event_orders_commands() {
    let mut bench = Bench::cpus(2);
    let write = bench.run(|b| b.write(0, 0, MS));
    let gate = bench.user_event(2 * MS);
    bench.run(|b| b.read(1, 0, MS).after(gate));
    bench.thread = ThreadId(1);
    bench.set_user_event(gate);
    bench.now_ns -= 5 * US;
    bench.call("callback", 0, &Detail::Callback, &[write], 10 * US);
    bench.thread = ThreadId(0);
    assert_absent(&bench.summary(), "race");
}

#[test]
fn sub_buffers_alias_their_parent_and_not_each_other() {
    let summary = |second_offset_bytes| {
        let mut bench = Bench::cpus(2);
        let parent = bench.buffers[0];
        for (device, offset_bytes) in [0, second_offset_bytes].into_iter().enumerate() {
            let part = bench.buffer(MIB, |memory| memory.parent = Some((parent, offset_bytes)));
            bench.run(|b| Step::transfer(b.queues[device], CommandKind::Write, part, MIB, MS));
        }
        bench.summary()
    };
    assert_absent(&summary(MIB), "race");
    let summary = summary(MIB - 8);
    assert!(
        first_is(&summary, "race", Severity::Error)
            .message
            .contains("bytes 1,048,568 to 1,048,576 of buffer 0")
    );
}

#[test]
fn interleaved_rectangles_do_not_race() {
    let mut bench = Bench::cpus(2);
    for device in 0..2 {
        let mut step = bench.write(device, 0, MS);
        let access = &mut step.command.accesses[0];
        (access.offset_bytes, access.length_bytes) = (device as u64 * 64, 64);
        access.rect =
            Some(Rect { rows: 100, row_pitch_bytes: 128, slices: 1, slice_pitch_bytes: 0 });
        bench.enqueue(step);
    }
    assert_absent(&bench.summary(), "race");
}

#[test]
fn readers_never_race_and_unknown_arguments_are_only_a_note() {
    let summary = |mode| {
        let mut bench = Bench::cpus(2);
        for (device, name) in ["left", "right"].into_iter().enumerate() {
            let kernel = bench.kernel(name);
            bench.run(|b| {
                Step::kernel(b.queues[device], kernel, MS).touching(b.buffers[0], mode, 0..16 * MIB)
            });
        }
        bench.summary()
    };
    assert_absent(&summary(AccessMode::Read), "race");
    first_is(&summary(AccessMode::Unknown), "race", Severity::Note);
    assert!(
        first_is(&summary(AccessMode::ReadWrite), "race", Severity::Error)
            .message
            .contains("cannot prove")
    );
}

#[test]
fn a_failed_build_is_an_error_with_its_log() {
    let mut bench = Bench::gpus(1);
    let (begin_ns, log) = (bench.host_ns(), "note\nline 3: error: \x1b[31mno such name\n");
    bench.fact(Fact::Build(Build {
        begin_ns,
        result: -11,
        log: Some(log.into()),
        options: "-cl-no-such-option".into(),
        ..Build::default()
    }));
    bench.call("clBuildProgram", -11, &Detail::Build(Default::default()), &[], MS);
    let summary = bench.summary();
    let message = &first_is(&summary, "api-error", Severity::Error).message;
    assert!(
        message.contains("CL_BUILD_PROGRAM_FAILURE")
            && message.contains("-cl-no-such-option")
            && summary.verdict.contains("-cl-no-such-option")
            && message.ends_with("\\u{1b}[31mno such name"),
        "{message}"
    );
    assert_eq!(summary.totals.errors.values().next().unwrap().detail.as_deref(), Some(log));
}

#[test]
fn a_failed_command_is_an_error_and_a_refused_query_is_not() {
    let mut bench = Bench::gpus(1);
    bench.call("clGetDeviceIDs", -1, &Detail::Plain, &[], US);
    assert_healthy(&bench.summary());
    let mut bench = Bench::gpus(1);
    bench.run(|b| Step { status: -5, ..b.launch(0, 0, MS) });
    assert_eq!(first_is(&bench.summary(), "api-error", Severity::Error).commands, [0]);
}

#[test]
fn commands_behind_an_unset_user_event_never_finish() {
    let mut bench = Bench::gpus(1);
    let gate = bench.user_event(u64::MAX);
    bench.run(|b| b.launch(0, 0, MS).after(gate));
    bench.run(|b| b.launch(0, 0, MS));
    let summary = summary_of(&bench.script.open());
    let finding = first_is(&summary, "never-finished", Severity::Error);
    assert!(finding.message.contains("user event 0, which was never set"), "{}", finding.message);
    assert_eq!((summary.totals.unfinished_commands, &finding.commands[..]), (2, &[0, 1][..]));
    assert!(summary.totals.devices[clscope_analysis::DeviceIndex(0)].is_unknown());
}

#[test]
fn a_user_event_that_is_set_lets_commands_finish() {
    let mut bench = Bench::gpus(1);
    let gate = bench.user_event(5 * MS);
    bench.run(|b| b.launch(0, 0, MS).after(gate));
    bench.set_user_event(gate);
    let summary = bench.summary();
    assert_absent(&summary, "never-finished");
    assert_eq!(
        summary.totals.devices[clscope_analysis::DeviceIndex(0)].idle.user_event_ns,
        5 * MS as i64
    );
}

#[test]
fn a_search_that_would_copy_too_much_stops_and_says_so_beside_many_races() {
    let mut bench = Bench::cpus(1);
    let (device, buffer) = (bench.devices[0], bench.buffers[0]);
    let queue = bench.queue(device, true);
    for number in 0..30 {
        let (kernel, buffer) = (bench.kernel(&format!("k{number}")), bench.buffer(8, |_| {}));
        for _ in 0..2 {
            bench.enqueue(Step::kernel(queue, kernel, US).touching(
                buffer,
                AccessMode::Write,
                0..8,
            ));
        }
    }
    // Each single byte would get its own copy of all the readers of the whole.
    let bytes = (0..6_000).map(|byte| 2 * byte..2 * byte + 1);
    for range in std::iter::repeat_n(0..16 * MIB, 6_000).chain(bytes) {
        bench.run(|b| Step::kernel(queue, b.work, US).touching(buffer, AccessMode::Read, range));
    }
    let findings = bench.summary().findings;
    assert!(findings.iter().any(|finding| finding.message.contains("stopped early")));
}

#[test]
fn a_user_event_that_was_set_before_the_range_is_not_blamed() {
    let mut bench = Bench::gpus(1);
    let gate = bench.user_event(MS);
    bench.set_user_event(gate);
    bench.now_ns = 10 * MS;
    bench.run(|b| b.launch(0, 0, u64::MAX).after(gate));
    let trace = bench.script.open();
    let span = Span::new(5 * MS as i64, trace.duration_ns);
    first_is(&Report::of(&trace, span, &mut |_| {}).unwrap(), "never-finished", Severity::Note);
}

#[test]
fn an_error_points_at_its_earliest_call_on_any_thread() {
    let mut bench = Bench::gpus(1);
    for (thread, at_ns) in [(1, MS), (0, 2 * MS)] {
        (bench.thread, bench.now_ns) = (ThreadId(thread), at_ns);
        bench.call("clSetKernelArg", -49, &Detail::Plain, &[], US);
    }
    let evidence = first_is(&bench.summary(), "api-error", Severity::Error).evidence;
    assert_eq!(evidence.unwrap().start_ns, MS as i64);
}

#[test]
fn order_among_absurdly_many_queues_is_given_up_and_said_to_be() {
    let races_with = |markers_between: usize| {
        let mut bench = Bench::gpus(1);
        let mut chain = Vec::new();
        for _ in 0..9000 {
            let device = bench.devices[0];
            bench.queues[0] = bench.queue(device, false);
            let waits = Vec::from_iter(chain.last().copied());
            let mut last = bench.run(|b| Step { waits, ..b.launch(0, 0, US) });
            for _ in 0..markers_between {
                last = bench.run(|b| Step::new(b.queues[0], CommandKind::Marker, 0));
            }
            chain.push(last);
        }
        bench.run(|b| Step { waits: chain, ..b.launch(0, 0, US) });
        analysis_of(&bench.script.open()).races
    };
    let distant = races_with(2);
    assert!(distant.cut_short && distant.found.is_empty());
    // Order that is one edge deep needs no clock for each queue.
    let direct = races_with(0);
    assert!(!direct.cut_short && direct.found.is_empty());
}

#[test]
fn a_recurring_race_counts_the_times_that_it_struck() {
    let mut bench = Bench::gpus(2);
    for delay_ns in [20 * MS, 0, 20 * MS, 5 * MS] {
        bench.run(|b| b.launch(0, 0, 10 * MS));
        bench.run(|b| Step { delay_ns, ..b.read(1, 0, MS) });
        bench.finish_all();
    }
    let summary = bench.summary();
    let message = &first_is(&summary, "race", Severity::Error).message;
    assert!(message.contains("It happens 4 times. In 2 of those, the later"), "{message}");
}

#[test]
fn a_wait_stays_if_the_next_queue_needs_any_part_that_was_written_before_it() {
    let blames_the_wait = |needed_part: u64| {
        let mut bench = Bench::gpus(1);
        let device = bench.devices[0];
        let (buffer, uploads) = (bench.buffers[0], bench.queue(device, false));
        let part =
            |step: Step, mode, at: u64| step.touching(buffer, mode, at * MIB..(at + 1) * MIB);
        for _ in 0..30 {
            for at in 0..2 {
                let mut write = Step::transfer(uploads, CommandKind::Write, buffer, MIB, MS);
                write.command.accesses.clear();
                bench.enqueue(part(write, AccessMode::Write, at));
            }
            bench.finish_queue(uploads);
            let launch = Step::kernel(bench.queues[0], bench.work, 2 * MS);
            bench.enqueue(part(launch, AccessMode::Read, needed_part));
            bench.finish_all();
        }
        bench.summary().findings.iter().any(|finding| finding.rule == "blocking-call")
    };
    assert_eq!([0, 1, 2].map(blames_the_wait), [false, false, true]);
}
