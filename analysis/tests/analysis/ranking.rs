//! Fixes are ranked by what each adds to those before it.

use clscope_analysis::synthetic::Step;
use clscope_analysis::timeline::Excerpt;
use clscope_analysis::{FixKind, Report, Safety, Severity};
use clscope_format::{AccessMode, Detail, Fingerprinted};

use crate::bench::*;

fn kinds(report: &Report) -> Vec<(FixKind, Severity)> {
    report
        .findings
        .iter()
        .filter_map(|finding| Some((finding.fix_kind?, finding.severity)))
        .collect()
}

fn narrow_and_waiting(kernel_ns: u64) -> Bench {
    let mut bench = Bench::gpus(1);
    for _ in 0..300 {
        bench.run(|b| b.launch(0, 0, kernel_ns).range(0, 4096, Some(128)));
        bench.finish_all();
        bench.now_ns += 15 * US;
    }
    bench
}

#[test]
fn two_causes_on_one_command_both_show_and_the_larger_comes_first() {
    let [group, waits] =
        [FixKind::GroupSize, FixKind::DropWaits].map(|kind| (kind, Severity::Warning));
    assert_eq!(kinds(&narrow_and_waiting(80 * US).summary()), [group, waits]);
    assert_eq!(kinds(&narrow_and_waiting(20 * US).summary())[0], waits);
}

#[test]
fn the_savings_add_up_to_that_of_all_the_fixes_together() {
    let mut bench = Bench::gpus(2);
    for device in (0..2).cycle().take(20) {
        let launch = Step::kernel(bench.queues[device], bench.work, 10 * MS);
        bench.run(|b| launch.touching(b.buffers[0], AccessMode::Read, 0..MIB));
        let queue = bench.queues[device];
        bench.finish_queue(queue);
    }
    let report = bench.summary();
    let in_ms = |ns: Option<i64>| (ns.unwrap() as f64 / MS as f64).round() as i64;
    let [first, second] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    assert_eq!(
        [first.saving_ns, second.saving_ns, second.saving_alone_ns].map(in_ms),
        [100, 50, 100]
    );
    assert_eq!((&first.after[..], &second.after[..]), (&[][..], &[first.fix_kind.unwrap()][..]));
    assert_eq!(in_ms(report.combined_saving_ns()), 150);
}

#[test]
fn a_conditional_fix_leaves_a_safe_one_for_the_same_cost_as_a_note() {
    let mut bench = Bench::gpus(1);
    let (queue, work, table) = (bench.queues[0], bench.work, bench.buffers[0]);
    for _ in 0..200 {
        let write = bench.run(|b| b.write(0, 0, 5 * MS).host(1 << 40, false).blocking());
        bench.fingerprint(Fingerprinted::Sent(write.event), 7);
        bench.enqueue(Step::kernel(queue, work, MS).touching(table, AccessMode::Read, 0..16 * MIB));
    }
    let report = bench.summary();
    let expected =
        [(FixKind::SkipUploads, Severity::Warning), (FixKind::PinMemory, Severity::Note)];
    assert_eq!(kinds(&report), expected);
    let pinning = &report.findings[1];
    assert_eq!(pinning.safety, Some(Safety::Safe));
    assert!(pinning.saving_alone_ns > pinning.saving_ns.map(|ns| ns * 100), "{pinning:#?}");
}

#[test]
fn a_long_run_is_estimated_from_stretches_as_a_short_one_is_replayed() {
    let report = |steps: u64| {
        let mut bench = Bench::gpus(1);
        for _ in 0..steps {
            for _ in 0..30 {
                bench.call("clSetKernelArg", 0, &Detail::Plain, &[], 100);
            }
            bench.run(|b| b.launch(0, 0, 10 * US));
            bench.finish_all();
        }
        bench.summary()
    };
    let (short, long) = (report(2500), report(25_000));
    let [short, long] =
        [&short, &long].map(|report| first_is(report, "frequent-wait", Severity::Warning));
    assert_eq!((short.estimated, short.safety), (false, Some(Safety::Safe)));
    assert_eq!((long.estimated, long.safety), (true, Some(Safety::Conditional)));
    let ratio = long.saving_ns.unwrap() as f64 / short.saving_ns.unwrap() as f64;
    assert!((9.8..10.2).contains(&ratio), "{ratio}");
    assert!((24_500..25_500).contains(&long.command_count), "{}", long.command_count);
}

#[test]
fn the_viewer_reads_the_same_report_as_the_summary() {
    let trace = narrow_and_waiting(20 * US).script.open();
    let half = clscope_analysis::Span::new(trace.duration_ns / 2, trace.duration_ns);
    for span in [trace.span(), half] {
        let shown = Excerpt::load(&trace, span).unwrap().report;
        let printed = Report::of(&trace, span, &mut |_| {}).unwrap();
        assert!(printed.totals.tracing_cost_ns > 0 && !printed.findings.is_empty());
        assert_eq!(shown.totals.tracing_cost_ns, printed.totals.tracing_cost_ns);
        assert_eq!(format!("{:?}", shown.findings), format!("{:?}", printed.findings));
        assert_eq!(shown.verdict, printed.verdict);
    }
}
