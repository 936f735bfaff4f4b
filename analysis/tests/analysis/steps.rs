//! The loop is found in programs of the shapes that real ones have.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{LeadKind, Part, PhaseKind, Report, Trace};
use clscope_format::{Annotation, AnnotationKind, Detail, ObjectId, ThreadId};

use crate::bench::*;

fn launch(bench: &mut Bench, kernel: ObjectId, duration_ns: u64) {
    bench.run(|bench| Step::kernel(bench.queues[0], kernel, duration_ns));
}

fn kernels<const N: usize>(bench: &mut Bench) -> [ObjectId; N] {
    std::array::from_fn(|number| bench.kernel(&format!("kernel{number}")))
}

/// Also checks what must hold of any run.
fn report_of(trace: &Trace) -> Report {
    let report = Report::of(trace, trace.span(), &mut |_| {}).unwrap();
    let time_use = &report.time_use;
    let ends_ns = time_use
        .phases
        .iter()
        .try_fold(0, |at_ns, phase| (phase.span.start_ns == at_ns).then_some(phase.span.end_ns));
    assert_eq!(ends_ns, Some(trace.duration_ns), "{:?}", time_use.phases);
    assert_eq!(time_use.concurrency_ns.iter().sum::<i64>(), trace.duration_ns);
    let in_windows = Report::in_windows(trace, trace.span(), 50, &mut |_| {}).unwrap().time_use;
    assert_eq!((&in_windows.steps, in_windows.main), (&time_use.steps, time_use.main));
    report
}

fn trace_of(mut bench: Bench) -> Trace {
    bench.finish_all();
    bench.script.open()
}

/// The number of steps, and of commands in one.
fn shape(bench: Bench) -> Option<(u64, u64)> {
    report_of(&trace_of(bench)).time_use.steps.map(|steps| (steps.count, steps.commands_per_step))
}

#[test]
fn a_wait_in_the_set_up_is_no_step_of_a_short_loop() {
    let mut bench = Bench::gpus(1);
    bench.run(|bench| bench.write(0, 0, MS));
    bench.finish_all();
    for _ in 0..30 {
        bench.run(|bench| bench.launch(0, 0, MS));
        bench.finish_all();
    }
    assert_eq!(shape(bench), Some((30, 1)));
}

#[test]
fn waiting_for_another_thread_to_set_an_event_is_no_latency() {
    let mut bench = Bench::gpus(1);
    for _ in 0..30 {
        let set_ns = bench.now_ns + 9 * MS;
        let gate = bench.user_event(set_ns);
        bench.run(|bench| bench.launch(0, 0, MS).after(gate));
        let enqueued_ns = bench.now_ns;
        bench.thread = ThreadId(1);
        bench.set_user_event(gate);
        (bench.thread, bench.now_ns) = (ThreadId(0), enqueued_ns);
        bench.finish_all();
    }
    let report = report_of(&trace_of(bench));
    assert_eq!(
        (lead(&report).kind, lead(&report).ns.map(|ns| ns / MS as i64)),
        (LeadKind::Host, Some(269))
    );
    assert_eq!(report.time_use.host_places[0].phrase, "before clSetUserEventStatus");
}

#[test]
fn occasional_extras_are_no_steps_of_their_own() {
    let mut bench = Bench::gpus(1);
    let [force, advance, neighbours] = kernels(&mut bench);
    for step in 0..1000 {
        if step % 7 == 0 {
            launch(&mut bench, neighbours, 90 * US);
        }
        launch(&mut bench, force, 200 * US);
        launch(&mut bench, advance, 30 * US);
        if step % 100 == 99 {
            bench.run(|bench| bench.read(0, 0, MS).blocking());
        }
    }
    assert_eq!(shape(bench), Some((1000, 2)));
}

#[test]
fn a_solver_that_converges_is_one_step() {
    let mut bench = Bench::gpus(1);
    let [assemble, iterate, advance] = kernels(&mut bench);
    for step in 0..40 {
        launch(&mut bench, assemble, MS);
        for _ in 0..10 + step * 7 % 13 {
            launch(&mut bench, iterate, 300 * US);
            bench.run(|bench| bench.read(0, 0, 10 * US).blocking());
        }
        launch(&mut bench, advance, MS);
    }
    assert_eq!(shape(bench).map(|(steps, ..)| steps), Some(40));
}

#[test]
fn alternating_buffers_make_no_double_step() {
    let mut bench = Bench::gpus(1);
    for step in 0..100 {
        bench.run(|bench| bench.write(0, step % 2, MS));
        bench.run(|bench| bench.launch(0, step % 2, MS));
        bench.run(|bench| bench.read(0, step % 2, MS).blocking());
    }
    assert_eq!(shape(bench), Some((100, 3)));
}

#[test]
fn threads_side_by_side_share_their_steps() {
    let mut bench = Bench::gpus(2);
    for device in 0..2 {
        (bench.thread, bench.now_ns) = (ThreadId(device as u32), 10 * US);
        for _ in 0..60 {
            bench.run(|bench| bench.launch(device, device, MS));
            bench.run(|bench| bench.read(device, device, 10 * US).blocking());
        }
    }
    let report = report_of(&trace_of(bench));
    let steps = report.time_use.steps.as_ref().unwrap();
    assert_eq!((steps.count, steps.commands_per_step), (60, 4));
    assert!(
        report.time_use.concurrency_ns[2] > 55 * MS as i64,
        "{:?}",
        report.time_use.concurrency_ns
    );
}

#[test]
fn the_longest_of_several_loops_is_the_steady_phase() {
    let mut bench = Bench::gpus(1);
    let [minimise, simulate] = kernels(&mut bench);
    bench.now_ns += 50 * MS;
    for (kernel, count, duration_ns) in [(minimise, 500, 100 * US), (simulate, 80, 2 * MS)] {
        for _ in 0..count {
            launch(&mut bench, kernel, duration_ns);
            bench.finish_all();
        }
    }
    bench.now_ns += 20 * MS;
    bench.call("clReleaseContext", 0, &Detail::Plain, &[], US);
    let time_use = report_of(&bench.script.open()).time_use;
    use PhaseKind::*;
    assert_eq!(
        Vec::from_iter(time_use.phases.iter().map(|phase| phase.kind)),
        [Startup, Other, Steady, Shutdown]
    );
    let steps = time_use.steps.unwrap();
    // A call, the latency and the wake-up add 4 µs.
    assert_eq!((steps.count, steps.median_ns), (80, 2_004_000));
}

#[test]
fn slow_first_steps_are_start_up_and_a_slow_later_one_is_explained() {
    let mut bench = Bench::gpus(1);
    let [solve, output] = kernels(&mut bench);
    for step in 0..50 {
        launch(&mut bench, solve, if step < 2 { 30 * MS } else { MS });
        if step == 31 {
            launch(&mut bench, output, 2 * MS);
        }
        bench.finish_all();
    }
    let trace = trace_of(bench);
    let steps = report_of(&trace).time_use.steps.unwrap();
    assert_eq!((steps.warm_up_count, steps.count, steps.slowest[0].index), (2, 48, 29));
    let [slowest, typical] =
        [steps.slowest[0], steps.typical].map(|step| steps.detail(&trace, step).unwrap());
    assert_eq!(
        Vec::from_iter(slowest.commands.iter().map(|command| &command.label)),
        ["kernel0", "kernel1"]
    );
    assert!(slowest.differences(&typical).contains(&"1 more kernel kernel1 (+2.00 ms)".into()));
}

#[test]
fn nothing_repeats_in_a_row_of_different_kernels() {
    let mut bench = Bench::gpus(1);
    for kernel in kernels::<30>(&mut bench) {
        launch(&mut bench, kernel, MS);
    }
    assert_eq!(shape(bench), None);
}

#[test]
fn a_step_is_split_into_parts_that_add_up() {
    let mut bench = Bench::gpus(1);
    for _ in 0..100 {
        bench.now_ns += 3 * MS;
        bench.run(|bench| bench.launch(0, 0, 5 * MS));
        bench.run(|bench| bench.read(0, 0, 2 * MS).blocking());
    }
    let time_use = report_of(&trace_of(bench)).time_use;
    let parts_ms =
        [Part::Kernels, Part::Transfers, Part::Host].map(|part| time_use.main[part] / MS as i64);
    assert_eq!(parts_ms, [500, 200, 297]);
    assert_eq!(time_use.main.total_ns(), time_use.steps.unwrap().span.duration_ns());
}

#[test]
fn a_repeated_range_of_the_programs_own_is_the_step() {
    let mut bench = Bench::gpus(1);
    let annotate = |bench: &mut Bench, name: &str, begin_ns| {
        let (end_ns, kind) = (bench.host_ns(), AnnotationKind::ThreadRange);
        let range = Annotation { name: name.into(), domain: String::new(), kind };
        bench.writer.evidence(0, ThreadId(0), begin_ns, end_ns, &range).unwrap();
    };
    let start_ns = bench.host_ns();
    for epoch in 0..6 {
        let begin_ns = bench.host_ns();
        for _ in 0..20 {
            let begin_ns = bench.host_ns();
            bench.run(|bench| bench.launch(0, 0, MS));
            bench.finish_all();
            annotate(&mut bench, "batch", begin_ns);
        }
        annotate(&mut bench, &format!("epoch {epoch}"), begin_ns);
    }
    annotate(&mut bench, "main", start_ns);
    let steps = report_of(&trace_of(bench)).time_use.steps.unwrap();
    assert_eq!(
        (steps.name.as_deref(), steps.count, steps.commands_per_step),
        (Some("epoch"), 6, 20)
    );
}

#[test]
fn waits_that_come_in_batches_hide_no_loop() {
    let mut bench = Bench::gpus(1);
    for step in 0..100 {
        bench.run(|bench| bench.write(0, 0, MS).blocking());
        let launch = bench.run(|bench| bench.launch(0, 0, 100 * US));
        (0..if step % 4 == 3 { 5 } else { 0 }).for_each(|_| bench.wait(&[launch]));
    }
    assert_eq!(shape(bench), Some((100, 2)));
}

#[test]
fn a_step_may_do_everything_once_for_each_domain() {
    let mut bench = Bench::gpus(1);
    for _ in 0..60 {
        for domain in 0..2 {
            bench.run(|bench| bench.launch(0, domain, MS));
            bench.run(|bench| bench.read(0, domain, 20 * US));
        }
        bench.finish_all();
        (0..2).for_each(|domain| _ = bench.run(|bench| bench.write(0, domain, 20 * US).blocking()));
    }
    assert_eq!(shape(bench), Some((60, 6)));
}

#[test]
fn a_few_steps_around_another_threads_loop_are_not_the_main_one() {
    let mut bench = Bench::gpus(1);
    let [test, work] = kernels(&mut bench);
    for round in 0..6 {
        bench.thread = ThreadId(0);
        launch(&mut bench, test, 20 * US);
        bench.finish_all();
        bench.thread = ThreadId(1);
        for _ in 0..if round == 4 { 200 } else { 0 } {
            launch(&mut bench, work, 200 * US);
            bench.finish_all();
        }
    }
    assert_eq!(shape(bench).map(|(steps, _)| steps), Some(200));
}

#[test]
fn marks_and_ranges_without_commands_define_no_step() {
    for (kind, has_commands) in [(AnnotationKind::Mark, true), (AnnotationKind::ThreadRange, false)]
    {
        let mut bench = Bench::gpus(1);
        let [kernel] = kernels(&mut bench);
        for _ in 0..30 {
            let (at_ns, thread) = (bench.host_ns(), bench.thread);
            let note = Annotation { name: "note".into(), domain: String::new(), kind };
            bench.writer.evidence(0, thread, at_ns, at_ns + US, &note).unwrap();
            bench.now_ns += MS;
            (0..if has_commands { 3 } else { 0 }).for_each(|_| launch(&mut bench, kernel, MS));
        }
        (0..if has_commands { 0 } else { 90 }).for_each(|_| launch(&mut bench, kernel, MS));
        assert_eq!(shape(bench), Some((90, 1)), "{kind:?}");
    }
}

#[test]
fn an_occasional_wait_cuts_no_step_of_several_domains_in_two() {
    for interval in [4, 10, 100, 300] {
        let mut bench = Bench::gpus(1);
        let [collide, extract, insert] = kernels(&mut bench);
        for step in 1..=1200 {
            (0..2).for_each(|_| launch(&mut bench, collide, 300 * US));
            for domain in 0..2 {
                launch(&mut bench, extract, 30 * US);
                bench.run(|bench| bench.read(0, domain, 20 * US));
            }
            bench.finish_all();
            for domain in 0..2 {
                bench.run(|bench| bench.write(0, domain, 20 * US));
                launch(&mut bench, insert, 30 * US);
            }
            if step % interval == 0 {
                bench.finish_all();
            }
        }
        assert_eq!(shape(bench), Some((1200, 10)), "a wait every {interval} steps");
    }
}

#[test]
fn a_short_inner_loop_is_a_part_of_the_step() {
    type Ending = fn(&mut Bench, ObjectId);
    let endings: [(Ending, u64); 4] = [
        (|bench, _| bench.finish_all(), 0),
        (|bench, _| _ = bench.run(|bench| bench.read(0, 0, 20 * US).blocking()), 1),
        (|bench, advance| launch(bench, advance, MS), 1),
        (
            |bench, advance| {
                launch(bench, advance, MS);
                bench.finish_all();
            },
            1,
        ),
    ];
    for (number, (end_step, extra_commands)) in endings.into_iter().enumerate() {
        // The last of them varies from 3 to 7.
        for sweeps in [Some(3), Some(4), Some(5), Some(6), Some(7), None] {
            let mut bench = Bench::gpus(1);
            let [smooth, advance] = kernels(&mut bench);
            for step in 0..50 {
                let count = sweeps.unwrap_or(3 + step * 3 % 5);
                (0..count).for_each(|_| launch(&mut bench, smooth, MS));
                end_step(&mut bench, advance);
            }
            let expected = Some((50, sweeps.unwrap_or(5) + extra_commands));
            assert_eq!(shape(bench), expected, "ending {number}, {sweeps:?} sweeps");
        }
    }
}

#[test]
fn waits_for_old_events_end_no_step() {
    let mut bench = Bench::gpus(1);
    let mut launches = Vec::new();
    for step in 0..200 {
        launches.push(bench.run(|bench| bench.launch(0, 0, MS)));
        if step % 4 == 3 {
            bench.wait(&launches[step - 3..step - 1]);
        }
    }
    assert_eq!(shape(bench), Some((200, 1)));
}

/// A write, a launch and a read on each of two queues of one device, with `wait` after those of each.
fn on_two_queues(wait: fn(&mut Bench, usize)) -> Option<(u64, u64)> {
    let mut bench = Bench::gpus(1);
    let device = bench.devices[0];
    let second = bench.queue(device, false);
    bench.queues.push(second);
    for queue in (0..2).cycle().take(120) {
        bench.run(|bench| bench.write(queue, queue, 100 * US));
        bench.run(|bench| bench.launch(queue, queue, MS));
        bench.run(|bench| bench.read(queue, queue, 100 * US));
        wait(&mut bench, queue);
    }
    shape(bench)
}

#[test]
fn the_same_commands_for_two_queues_are_one_step_unless_they_are_a_pipeline() {
    fn finish(bench: &mut Bench, queue: usize) {
        let queue = bench.queues[queue];
        bench.finish_queue(queue);
    }
    assert_eq!(on_two_queues(|_, _| ()), Some((60, 6)));
    assert_eq!(on_two_queues(finish), Some((60, 6)));
    assert_eq!(
        on_two_queues(|bench, queue| (0..queue).for_each(|_| bench.finish_all())),
        Some((60, 6))
    );
    assert_eq!(on_two_queues(|bench, queue| finish(bench, 1 - queue)), Some((120, 3)));
}

#[test]
fn a_sweep_and_its_way_back_are_one_loop() {
    let mut bench = Bench::gpus(1);
    let [forth, back] = kernels(&mut bench);
    for (kernel, count) in [(forth, 64), (back, 63)] {
        (0..count).for_each(|_| launch(&mut bench, kernel, 100 * US));
        bench.finish_all();
    }
    assert_eq!(shape(bench), Some((127, 1)));
}

#[test]
fn the_recorders_work_makes_no_step_slow() {
    let mut bench = Bench::gpus(1);
    for step in 0..60 {
        bench.run(|bench| bench.launch(0, 0, if step == 40 { 2 * MS } else { MS }));
        bench.finish_all();
        if step < 2 || step % 7 == 0 {
            bench.own_work(10 * MS);
        }
    }
    let steps = report_of(&trace_of(bench)).time_use.steps.unwrap();
    assert_eq!((steps.count, steps.slowest[0].index), (60, 40));
    assert_eq!(steps.typical.span.duration_ns(), steps.median_ns);
}

#[test]
fn the_wait_before_a_loop_is_no_step() {
    let steps = summary_of(&fixture("explained/pathfinder")).time_use.steps.unwrap();
    assert_eq!(steps.count, 50);
    assert!(steps.sample.iter().all(|step| step.commands == 1));
}
