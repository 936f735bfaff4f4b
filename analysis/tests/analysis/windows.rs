//! However a trace is cut into windows or ranges, the answers are the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use clscope_analysis::synthetic::{Handle, Step};
use clscope_analysis::{Report, Severity, Span, Totals, Trace, rule_names};
use clscope_format::{AccessMode, Detail, Stamps};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::bench::{Bench, MIB, MS, US, assert_absent, first_is, summary_of};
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
        &[("host", path.host_ns), ("other", path.other_ns), ("events", totals.event_cost_ns)],
    );
    for (index, device) in totals.devices.entries() {
        let label = format!("device {}", index.0);
        add(
            &label,
            &[
                ("kernel", device.kernel_ns),
                ("transfer", device.transfer_ns),
                ("idle", device.idle_ns),
            ],
        );
        add(
            &label,
            &[("exposed", device.exposed_transfer_ns), ("commands", device.commands as i64)],
        );
        add(&label, &device.idle.parts());
    }
    for (name, kernel) in &totals.kernels {
        add(name, &[("count", kernel.count as i64), ("total", kernel.total_ns().unwrap_or(0))]);
    }
    for (key, moved) in &totals.transfers {
        add(
            &format!("{key:?}"),
            &[
                ("count", moved.count as i64),
                ("bytes", moved.bytes as i64),
                ("time", moved.timed_ns),
                ("staging", moved.staging_ns),
            ],
        );
    }
    for (why, &count) in &totals.untimed_commands {
        add(why.key(), &[("count", count as i64)]);
    }
    for (key, error) in &totals.errors {
        add(&format!("{key:?}"), &[("count", error.count as i64)]);
    }
    sums
}

#[track_caller]
fn assert_same_sums(actual: &BTreeMap<String, i64>, expected: &BTreeMap<String, i64>) {
    let names: BTreeSet<_> = actual.keys().chain(expected.keys()).collect();
    let differences = names.into_iter().map(|name| (name, actual.get(name), expected.get(name)));
    assert_eq!(Vec::from_iter(differences.filter(|(_, actual, expected)| actual != expected)), []);
}

#[track_caller]
fn assert_same_summary(pieced: &Report, whole: &Report) {
    assert_same_sums(&sums(&pieced.totals), &sums(&whole.totals));
    let details = |Report { totals, .. }: &Report| {
        let spreads = Vec::from_iter(totals.kernels.values().map(|kernel| kernel.spread_ns()));
        format!("{spreads:?} {:?} {:?}", totals.errors, totals.devices)
    };
    assert_eq!(details(pieced), details(whole));
    let findings =
        |report: &Report| Vec::from_iter(report.findings.iter().map(|found| format!("{found:?}")));
    let (actual, expected) = (findings(pieced), findings(whole));
    assert_eq!(actual.iter().zip(&expected).find(|(actual, expected)| actual != expected), None);
    assert_eq!(actual, expected);
    assert_eq!(pieced.combined_saving_ns(), whole.combined_saving_ns());
    assert_eq!(pieced.time_use.run, whole.time_use.run);
    assert_eq!(pieced.verdict, whole.verdict);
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
    let whole = sums(&summary_of(trace).totals);
    // Under a budget, an untimed command at a range's edge can be estimated a little differently.
    if trace.budget().is_some() {
        for (name, sum) in &mut added {
            let is_time = name.starts_with("path")
                || ["total", "time", "staging"].iter().any(|end| name.ends_with(end))
                || (name.starts_with("device") && !name.ends_with("commands"));
            let expected = whole.get(name).copied().unwrap_or(*sum);
            if is_time && (expected - *sum).abs() < trace.duration_ns / 1000 {
                *sum = expected;
            }
        }
    }
    assert_same_sums(&added, &whole);
}

pub fn seeded(cases: u32) -> ProptestConfig {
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
    let mut runner = TestRunner::new(seeded(0));
    let mut silent = BTreeSet::from_iter(rule_names());
    let mut misuses = BTreeSet::new();
    for _ in 0..120 {
        let trace = programs().new_tree(&mut runner).unwrap().current().play();
        for finding in summary_of(&trace).findings {
            silent.remove(finding.rule);
            if finding.rule == "misuse" {
                misuses.insert(finding.headline);
            }
        }
    }
    assert_eq!(Vec::from_iter(silent), ["crash", "leak", "never-finished"]);
    // A changed source, transfers in no order, replaced reads, a read that is left, and a map.
    let of_host_memory =
        misuses.iter().flatten().filter(|headline| !headline.starts_with("kernel"));
    assert_eq!(of_host_memory.count(), 5, "{misuses:?}");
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

/// Each step uploads, computes and downloads on three queues, two steps deep. One kernel may lack its
/// wait for the upload.
fn pipeline(careless_step: Option<u64>) -> Trace {
    let mut bench = Bench::gpus(3);
    let mut downloads = [None; 2];
    for step in 0..4000 {
        let slot = step as usize % 2;
        let upload = bench
            .run(|b| Step { waits: downloads[slot].into_iter().collect(), ..b.write(0, slot, MS) });
        let awaited = if careless_step == Some(step) { downloads[slot] } else { Some(upload) };
        let launch =
            bench.run(|b| Step { waits: awaited.into_iter().collect(), ..b.launch(1, slot, MS) });
        downloads[slot] = Some(bench.run(|b| b.read(2, slot, MS).after(upload).after(launch)));
        if step % 50 == 0 {
            bench.flush();
        }
        // The host keeps about level with the devices, and waits for nothing.
        bench.now_ns = upload.start_ns;
    }
    bench.finish_all();
    bench.script.open()
}

#[test]
fn a_long_pipeline_gives_the_same_answers_in_windows() {
    for (careless_step, racing) in [(None, &[][..]), (Some(2500), &[7500, 7501])] {
        let trace = pipeline(careless_step);
        let pieced = in_windows(&trace, trace.span(), 500);
        assert_same_summary(&pieced, &summary_of(&trace));
        let errors = pieced.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let cited = Vec::from_iter(errors.flat_map(|finding| finding.commands.clone()));
        assert_eq!(cited, racing);
    }
}

#[test]
fn many_devices_give_the_same_answers_in_windows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.clscope");
    clscope_analysis::synthetic::generate(&path, 32_000).unwrap();
    let trace = Trace::open(&[path]).unwrap();
    assert_same_summary(&in_windows(&trace, trace.span(), 5_000), &summary_of(&trace));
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
        for device in 0..2 {
            bench.run(|b| b.write(device, 0, MS));
        }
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
        for _ in 0..20 {
            bench.run(|b| b.launch(1, 2, US));
        }
        awaited
    };
    let summary =
        far_apart(start, |bench, awaited| _ = bench.run(|b| b.write(2, 0, MS).after(awaited)));
    assert_absent(&summary, "race");
}

const HOST_ARRAY: u64 = 1 << 40;

/// A read that is not the last of its kind in its queue, nor the last use of its buffer, so that no
/// window has a reason to keep it. Returns a later command of another queue that follows it.
fn read_that_is_left_behind(bench: &mut Bench) -> Handle {
    bench.run(|b| b.read(0, 0, MS).host(HOST_ARRAY, true));
    let link = bench.run(|b| b.launch(0, 0, MS));
    bench.run(|b| b.read(0, 0, MS));
    bench.run(|b| b.launch(0, 0, MS));
    let follower = bench.run(|b| b.launch(1, 1, MS).after(link));
    bench.run(|b| b.launch(1, 1, MS));
    follower
}

fn misused_commands(report: &Report) -> Vec<u64> {
    let misuses = report.findings.iter().filter(|finding| finding.rule == "misuse");
    misuses.flat_map(|finding| finding.commands.clone()).collect()
}

#[test]
fn transfers_of_the_same_host_memory_are_paired_however_far_apart_they_are() {
    // The second queue follows the read, and the third does not.
    for (device, misused) in [(1, &[][..]), (2, &[306])] {
        let report = far_apart(read_that_is_left_behind, |bench, _| {
            bench.run(|b| b.write(device, 2, MS).host(HOST_ARRAY, true));
            bench.finish_all();
        });
        assert_eq!(misused_commands(&report), misused);
    }
}

#[test]
fn a_read_is_awaited_through_commands_that_are_long_gone_or_never() {
    assert_eq!(misused_commands(&far_apart(read_that_is_left_behind, |_, _| {})), [0, 2]);
    let report = far_apart(read_that_is_left_behind, |bench, follower| bench.wait(&[follower]));
    assert_eq!(misused_commands(&report), [0; 0]);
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

/// The host runs far ahead, so a range begins long after its commands were enqueued.
#[test]
fn a_pending_command_without_a_time_holds_others_back_in_any_range() {
    let mut bench = Bench::gpus(2);
    for _ in 0..100 {
        bench.run(|b| b.launch(0, 0, MS));
        let untimed =
            bench.run(|b| Step { stamps: Some(Stamps::Read([0; 4])), ..b.launch(0, 0, US) });
        bench.run(|b| b.launch(1, 1, US).after(untimed));
        bench.flush();
    }
    for _ in 0..100 {
        bench.now_ns += MS;
        bench.call("clGetDeviceInfo", 0, &Detail::Plain, &[], US);
        bench.flush();
    }
    bench.finish_all();
    let trace = bench.script.open();
    assert_ranges_add_up(&trace, [40 * MS as i64, 70 * MS as i64], 10);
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
