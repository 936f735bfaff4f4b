//! The verdict is about the largest cost that the user can change.
//!
//! What is true of the real traces is in `tests/fixtures/explained/README.md`, and is model-labelled.

use std::path::Path;

use clscope_analysis::diff::{Diff, Profile};
use clscope_analysis::synthetic::Step;
use clscope_analysis::{FixKind, LeadKind, PhaseKind, Report, Severity, Span, Trace};
use clscope_format::{AccessMode, Detail, Hole, ThreadId};

use crate::bench::*;

fn explained(name: &str) -> Trace {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/explained");
    Trace::open(&[fixtures.join(format!("{name}.clscope"))]).unwrap()
}

#[derive(Debug, PartialEq)]
enum Answer {
    Fix(FixKind),
    Host(PhaseKind),
    Kernel(String),
    Other(LeadKind),
}

fn answer(report: &Report) -> Answer {
    let lead = lead(report);
    let fix = lead.fix_kind.map(Answer::Fix);
    let answer = fix.or(lead.phase.map(Answer::Host)).or(lead.kernel.clone().map(Answer::Kernel));
    answer.unwrap_or(Answer::Other(lead.kind))
}

#[test]
fn other_peoples_programs_get_their_cause_and_their_steps_however_they_were_recorded() {
    let mut wrong = Vec::new();
    for (names, expected, steps) in [
        (&["conv3d"][..], Answer::Fix(FixKind::PinMemory), 254),
        (&["fdtd2d"], Answer::Host(PhaseKind::Shutdown), 500),
        (&["fluidx3d-1"], Answer::Kernel("stream_collide".into()), 2010),
        (&["fluidx3d-2", "fluidx3d-2-timed"], Answer::Fix(FixKind::PinMemory), 2010),
        (&["gaussian", "gaussian-timed"], Answer::Fix(FixKind::DropWaits), 2047),
        (&["gramschmidt", "gramschmidt-timed"], Answer::Fix(FixKind::MoreWorkItems), 2047),
        (&["nw", "nw-timed"], Answer::Fix(FixKind::PinMemory), 1023),
        (&["pyclesperanto"], Answer::Fix(FixKind::Device), 9),
        (&["streamcluster", "streamcluster-timed"], Answer::Host(PhaseKind::Steady), 1432),
    ] {
        for name in names {
            let report = summary_of(&explained(name));
            if answer(&report) != expected {
                wrong.push(format!("{name}: {}", report.verdict));
            }
            assert_eq!(report.verdict_facts.fault, None, "{name}");
            assert!(report.checked().contains(&"race"), "{name}");
            let found = report.time_use.steps.as_ref().unwrap();
            if found.count + found.warm_up_count != steps {
                wrong.push(format!("{name}: {} and {} steps", found.warm_up_count, found.count));
            }
            let off_median_ns = (found.typical.span.duration_ns() - found.median_ns).abs();
            assert!(off_median_ns <= found.median_ns / 10, "{name}");

            let mut on_speed = report.findings.iter().skip_while(|found| !found.is_about_speed);
            assert!(on_speed.clone().all(|finding| finding.is_about_speed), "{name}");
            if let Some(rule) = lead(&report).rule {
                assert_eq!(on_speed.next().map(|finding| finding.rule), Some(rule), "{name}");
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_fix_that_saves_most_of_the_run_is_a_warning_though_it_lies_outside_the_loop() {
    let mut bench = Bench::cpus(1);
    bench.run(|bench| bench.write(0, 0, 200 * MS).blocking());
    for _ in 0..20 {
        bench.run(|bench| bench.launch(0, 0, MS));
    }
    let report = bench.summary();
    first_is(&report, "copy-on-unified-memory", Severity::Warning);
    assert_eq!(report.verdict_facts.longer_run.map(|later| later.kind), Some(LeadKind::Kernels));
}

#[test]
fn contexts_that_follow_each_other_are_not_the_answer() {
    let report = summary_of(&explained("pyrqa"));
    assert_eq!((lead(&report).kind, report.time_use.shared_device), (LeadKind::Fix, None));
}

#[test]
fn a_kernel_that_takes_longer_on_two_domains_is_slower_by_the_step_too() {
    let [one, two] = ["fluidx3d-1", "fluidx3d-2"].map(|name| {
        let trace = explained(name);
        [Profile::of(&trace, summary_of(&trace)).unwrap()]
    });
    let diff = Diff::of(&one, &two).unwrap();
    let kernel = diff.kernels.iter().find(|kernel| kernel.name == "stream_collide").unwrap();
    assert!(kernel.total.change_ns() > Some(0));
    let mut causes = diff.causes.iter();
    assert!(
        causes
            .all(|cause| cause.kind != "steps" && (cause.kind != "kernel" || cause.change_ns > 0)),
        "{:#?}",
        diff.causes
    );
}

/// The driver starts, the host computes, and then a loop waits after each tiny kernel.
fn waiting_after(host_ns: u64) -> Bench {
    let mut bench = Bench::gpus(1);
    bench.call("clGetDeviceIDs", 0, &Detail::Plain, &[], 500 * MS);
    bench.now_ns += host_ns;
    for _ in 0..2000 {
        bench.run(|bench| Step { delay_ns: 10 * US, ..bench.launch(0, 0, 10 * US) });
        bench.finish_all();
    }
    bench
}

#[test]
fn the_largest_cost_leads_wherever_it_lies_but_never_the_drivers_start() {
    let short = waiting_after(0).summary();
    assert_eq!(answer(&short), Answer::Fix(FixKind::DropWaits));
    assert_eq!(short.verdict_facts.longer_run, None);

    let long = waiting_after(400 * MS).summary();
    assert_eq!(answer(&long), Answer::Host(PhaseKind::Startup));
    assert_eq!(long.verdict_facts.longer_run.unwrap().fix_kind, Some(FixKind::DropWaits));
}

#[test]
fn one_stall_makes_no_saving() {
    let saving_ns = |stall_ns| {
        let mut bench = Bench::gpus(1);
        for step in 0..500 {
            let delay_ns = 10 * US + if step == 300 { stall_ns } else { 0 };
            bench.run(|bench| Step { delay_ns, ..bench.launch(0, 0, 50 * US) });
            bench.now_ns += if step == 200 { 0 } else { 20 * US };
            bench.finish_all();
            bench.now_ns += if step == 200 { stall_ns } else { 20 * US };
        }
        let findings = bench.summary().findings;
        findings.iter().filter_map(|finding| finding.saving_ns).sum::<i64>()
    };
    let (calm_ns, stalled_ns) = (saving_ns(0), saving_ns(20 * MS));
    assert!(calm_ns > 0 && stalled_ns < calm_ns + calm_ns / 20, "{calm_ns}, {stalled_ns}");
}

#[test]
fn no_race_is_said_to_be_found_only_where_the_whole_run_was_checked() {
    let says_so = |report: &Report| {
        assert!(report.checked().contains(&"race") || !report.verdict.contains("no race found"));
        report.verdict.contains("no race found")
    };
    let trace = waiting_after(0).script.open();
    assert!(says_so(&summary_of(&trace)));
    let half = Span::new(trace.duration_ns - 10 * MS as i64, trace.duration_ns);
    let of_half = Report::of(&trace, half, &mut |_| {}).unwrap();
    assert!(!says_so(&of_half) && of_half.checked().is_empty());

    let mut unseen = waiting_after(0);
    let at_ns = unseen.host_ns();
    unseen.writer.evidence(0, ThreadId(0), at_ns, at_ns, &Hole).unwrap();
    let unseen = unseen.summary();
    assert!(!says_so(&unseen) && unseen.checked().contains(&"crash"));

    let mut racing = Bench::gpus(2);
    for device in 0..2 {
        racing.run(|bench| {
            bench.write(device, 0, MS).touching(bench.buffers[0], AccessMode::Write, 0..MIB)
        });
    }
    let racing = racing.summary();
    assert!(!says_so(&racing) && racing.checked().contains(&"race"));
    assert_eq!(racing.verdict_facts.fault, Some("race"));
}
