//! However a trace is cut into windows or ranges, the answers are the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use clscope_analysis::synthetic::Step;
use clscope_analysis::{Report, Severity, Span, Totals, Trace, rule_names};
use clscope_format::{AccessMode, Detail};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::bench::*;
use crate::looping_programs::programs;

fn in_windows(trace: &Trace, span: Span, window_calls: u64) -> Report {
    Report::in_windows(trace, span, window_calls, &mut |_| {}).unwrap()
}

/// Every total that should add up over ranges, by name.
fn sums(totals: &Totals) -> BTreeMap<String, i64> {
    let path = totals.critical_path;
    let mut sums = BTreeMap::new();
    let mut add = |of: &str, parts: &[(&str, i64)]| {
        sums.extend(
            parts
                .iter()
                .filter(|part| part.1 != 0)
                .map(|(name, sum)| (format!("{of} {name}"), *sum)),
        );
    };
    add("all", &[("calls", totals.calls as i64), ("commands", totals.commands as i64)]);
    add(
        "all",
        &[
            ("unfinished", totals.unfinished_commands as i64),
            ("estimated", totals.estimated_commands as i64),
        ],
    );
    add("host", &[("blocked", totals.host_blocked_ns), ("building", totals.host_building_ns)]);
    add("path", &[("kernel", path.kernel_ns), ("transfer", path.transfer_ns)]);
    add(
        "path",
        &[("host", path.host_ns), ("other", path.other_ns), ("tracing", totals.tracing_cost_ns)],
    );
    for (index, own) in totals.devices.entries() {
        let device = format!("device {}", index.0);
        add(
            &device,
            &[("kernel", own.kernel_ns), ("transfer", own.transfer_ns), ("idle", own.idle_ns)],
        );
        add(&device, &[("exposed", own.exposed_transfer_ns), ("commands", own.commands as i64)]);
        add(&device, &own.idle.parts());
    }
    for (name, own) in &totals.kernels {
        add(name, &[("count", own.count as i64), ("total", own.total_ns().unwrap_or(0))]);
    }
    for (key, own) in &totals.transfers {
        add(
            &format!("{key:?}"),
            &[("count", own.count as i64), ("bytes", own.bytes as i64), ("time", own.timed_ns)],
        );
    }
    totals
        .untimed_commands
        .iter()
        .for_each(|(why, &count)| add(why.key(), &[("count", count as i64)]));
    totals
        .errors
        .iter()
        .for_each(|(key, own)| add(&format!("{key:?}"), &[("count", own.count as i64)]));
    sums
}

#[track_caller]
fn assert_same_sums(own: &BTreeMap<String, i64>, expected: &BTreeMap<String, i64>) {
    let names: BTreeSet<_> = own.keys().chain(expected.keys()).collect();
    let differences = names.into_iter().map(|name| (name, own.get(name), expected.get(name)));
    assert_eq!(Vec::from_iter(differences.filter(|(_, own, expected)| own != expected)), []);
}

#[track_caller]
fn assert_same_summary(pieced: &Report, whole: &Report) {
    assert_same_sums(&sums(&pieced.totals), &sums(&whole.totals));
    let details = |Report { totals, .. }: &Report| {
        let spreads = Vec::from_iter(totals.kernels.values().map(|kernel| kernel.spread_ns()));
        format!("{spreads:?} {:?} {:?}", totals.errors, totals.devices)
    };
    assert_eq!(details(pieced), details(whole));
    // Transfers are not paired across windows, so pieces can miss a misuse.
    let has_misuse = |own: &Report| own.findings.iter().any(|own| own.rule == "misuse");
    assert!(has_misuse(whole) || !has_misuse(pieced));
    let findings = |summary: &Report| {
        let mut findings = summary.findings.clone();
        findings.retain(|finding| finding.rule != "misuse");
        findings.sort_by_key(|finding| (finding.rule, finding.message.clone()));
        let savings_ns = findings.iter_mut().map(|finding| finding.saving_ns.take());
        let savings_ns = Vec::from_iter(savings_ns.chain([summary.combined_saving_ns()]));
        (Vec::from_iter(findings.iter().map(|finding| format!("{finding:?}"))), savings_ns)
    };
    let ((own, own_ns), (expected, expected_ns)) = (findings(pieced), findings(whole));
    assert_eq!(own.iter().zip(&expected).find(|(own, expected)| own != expected), None);
    assert_eq!(own, expected);
    for (own_ns, expected_ns) in own_ns.into_iter().zip(expected_ns) {
        let error_ns = own_ns.unwrap_or(0) - expected_ns.unwrap_or(0);
        assert!(
            error_ns.abs() * 50 <= expected_ns.unwrap_or(0),
            "saves {own_ns:?}, not {expected_ns:?}"
        );
    }
}

#[track_caller]
fn assert_ranges_add_up(trace: &Trace, mut cuts_ns: [i64; 2], window_calls: u64) {
    cuts_ns.sort();
    let mut added = BTreeMap::new();
    for edges_ns in [0, cuts_ns[0], cuts_ns[1], trace.duration_ns].windows(2) {
        let range = Span::new(edges_ns[0], edges_ns[1]);
        for (name, sum) in sums(&in_windows(trace, range, window_calls).totals) {
            *added.entry(name).or_default() += sum;
        }
    }
    let mut whole = sums(&summary_of(trace).totals);
    // Under a budget, the cost of tracing is measured on the steps of each range, and is no sum.
    if trace.budget().is_some() {
        [&mut added, &mut whole].into_iter().for_each(|own| _ = own.remove("path tracing"));
        // And an untimed command at a range's edge can be placed a little differently.
        for (name, sum) in &mut added {
            let is_time = name.starts_with("path")
                || (name.starts_with("device") && !name.ends_with("commands"));
            let close =
                whole.get(name).filter(|own| (*own - *sum).abs() < trace.duration_ns / 1000);
            *sum = close.filter(|_| is_time).copied().unwrap_or(*sum);
        }
    }
    assert_same_sums(&added, &whole);
}

fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn the_window_size_changes_no_total_and_no_finding(program in programs(), window_calls in 10..150u64) {
        let trace = program.play();
        assert_same_summary(&in_windows(&trace, trace.span(), window_calls), &summary_of(&trace));
    }

    #[test]
    fn adjacent_ranges_add_up(program in programs(), cuts in [0.0..1.0, 0.0..1.0], window_calls in 20..400u64) {
        let trace = program.play();
        assert_ranges_add_up(&trace, cuts.map(|cut: f64| (trace.duration_ns as f64 * cut) as i64), window_calls);
    }
}

/// Otherwise the properties above would say nothing about a rule.
#[test]
fn the_random_programs_set_off_every_rule_but_those_of_an_ending_or_a_leak() {
    let (mut runner, mut silent) = (TestRunner::new(seeded(0)), BTreeSet::from_iter(rule_names()));
    for _ in 0..120 {
        let trace = programs().new_tree(&mut runner).unwrap().current().play();
        summary_of(&trace).findings.iter().for_each(|finding| _ = silent.remove(finding.rule));
    }
    assert_eq!(Vec::from_iter(silent), ["crash", "leak", "never-finished"]);
}

#[test]
fn real_traces_give_the_same_answers_in_ranges() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests");
    let mut folders = vec![tests.join("golden"), tests.join("fixtures")];
    let mut traces = 0;
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "clscope") {
                println!("{}", path.display());
                let trace = Trace::open(&[path]).unwrap();
                let working_ns = summary_of(&trace).totals.critical_path.kernel_ns;
                assert_ranges_add_up(
                    &trace,
                    [trace.duration_ns / 2, (trace.duration_ns - working_ns / 2 - 1).max(0)],
                    u64::MAX,
                );
                traces += 1;
            }
        }
    }
    assert!(traces > 20, "{traces}");
}

#[test]
fn a_long_pipeline_gives_the_same_answers_in_windows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.clscope");
    clscope_analysis::synthetic::generate(&path, 64_000).unwrap();
    let trace = Trace::open(&[path]).unwrap();
    let pieced = in_windows(&trace, trace.span(), 10_000);
    assert_same_summary(&pieced, &summary_of(&trace));
    assert_eq!(pieced.totals.commands, 64_000);
    assert_absent(&pieced, "race");
}

/// `start` runs, then enough harmless work for many windows, and then `end`.
fn far_apart<T>(start: impl FnOnce(&mut Bench) -> T, end: impl FnOnce(&mut Bench, T)) -> Report {
    let mut bench = Bench::gpus(3);
    let made = start(&mut bench);
    for _ in 0..300 {
        bench.run(|b| b.launch(2, 3, MS));
        let queue = bench.queues[2];
        bench.finish_queue(queue);
        bench.flush();
    }
    end(&mut bench, made);
    let trace = bench.script.open();
    let pieced = in_windows(&trace, trace.span(), 20);
    assert_same_summary(&pieced, &summary_of(&trace));
    pieced
}

#[test]
fn a_race_in_the_first_window_leads_the_findings() {
    let race = |bench: &mut Bench| {
        (0..2).for_each(|device| _ = bench.run(|b| b.write(device, 0, MS)));
        bench.finish_all();
    };
    assert_eq!(first_is(&far_apart(race, |_, ()| {}), "race", Severity::Error).commands, [0, 1]);
}

#[test]
fn a_race_is_found_however_far_apart_its_commands_are() {
    let summary = far_apart(
        |bench| bench.run(|b| b.write(0, 0, MS)),
        |bench, _| _ = bench.run(|b| b.write(1, 0, MS)),
    );
    assert_eq!(first_is(&summary, "race", Severity::Error).commands, [0, 301]);
}

#[test]
fn order_through_commands_that_are_long_gone_is_no_race() {
    let start = |bench: &mut Bench| {
        bench.run(|b| b.write(0, 0, MS));
        let link = bench.run(|b| b.launch(0, 1, MS));
        bench.run(|b| b.launch(0, 1, MS));
        let awaited = bench.run(|b| b.launch(1, 2, MS).after(link));
        (0..20).for_each(|_| _ = bench.run(|b| b.launch(1, 2, US)));
        awaited
    };
    let summary =
        far_apart(start, |bench, awaited| _ = bench.run(|b| b.write(2, 0, MS).after(awaited)));
    assert_absent(&summary, "race");
}

#[test]
fn a_hang_from_the_first_window_names_its_user_event() {
    let start = |bench: &mut Bench| {
        let never = bench.user_event(u64::MAX);
        bench.run(|b| b.launch(0, 0, MS).after(never));
    };
    let summary = far_apart(start, |bench, ()| _ = bench.run(|b| b.launch(0, 0, MS)));
    let finding = first_is(&summary, "never-finished", Severity::Error);
    assert!(finding.message.contains("user event 0, which was never set"), "{finding:?}");
    assert_eq!(finding.commands, [0, 301]);
}

#[test]
fn a_long_idle_gap_takes_its_reason_from_the_command_that_ends_it() {
    let summary = far_apart(|_| (), |bench, ()| _ = bench.run(|b| b.launch(0, 0, MS)));
    let idle = summary.totals.devices[clscope_analysis::DeviceIndex(0)].idle;
    assert!((300..302).contains(&(idle.host_blocked_ns / MS as i64)), "{idle:?}");
}

#[test]
fn sampled_launches_are_estimated_from_the_whole_trace() {
    let mut bench = Bench::gpus(1);
    let (queue, work, buffer) = (bench.queues[0], bench.work, bench.buffers[0]);
    for launch in 0..9000 {
        // The kernel gets slower, so a window's own mean would be wrong.
        let mut step =
            Step::kernel(queue, work, 3 * US + launch).touching(buffer, AccessMode::Read, 0..MIB);
        step.command.skipped_by_sampling = launch > 16 && launch % 256 >= 4;
        bench.enqueue(step);
        bench.call("clSetKernelArg", 0, &Detail::Plain, &[], US);
        if launch % 100 == 99 {
            bench.finish_all();
            bench.flush();
        }
    }
    let trace = bench.script.open();
    assert_same_summary(&in_windows(&trace, trace.span(), 2000), &summary_of(&trace));
    assert_ranges_add_up(&trace, [trace.duration_ns / 7, trace.duration_ns / 2], 2000);
}
