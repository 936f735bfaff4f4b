//! The programs of `tests/cases` get their known answers, under both ways of recording.

use std::ffi::OsString;
use std::fs;

use serde_json::Value;

use crate::support::{Lab, checkout, findings, programs, python};

const WAYS_OF_RECORDING: [&str; 2] = ["explain", "record"];

/// Runs a case on one device of PoCL, under each way of recording.
fn live(case: &str) -> [Value; 2] {
    let command_line: Vec<OsString> = match case.strip_suffix(".c") {
        Some(name) => {
            let flags = ["-O2", "-Wno-unused", "-lOpenCL", "-lm"];
            vec![programs::compile(&format!("../cases/{name}"), name, &flags).into()]
        }
        None => vec![python().into(), checkout().join("tests/cases").join(case).into()],
    };
    WAYS_OF_RECORDING.map(|way| {
        let lab = Lab::pocl().with("POCL_DEVICES", "pthread");
        lab.clscope(&[way, "--quiet", "-o", Lab::TRACE]).args(&command_line).assert().success();
        lab.summary()
    })
}

/// The traces `NAME` and `NAME-timed` of a folder in `tests`, by `explain` and by `record`.
fn recorded(folder: &str, name: &str) -> [Value; 2] {
    ["", "-timed"].map(|way| {
        let trace = checkout().join(format!("tests/{folder}/{name}{way}.clscope"));
        Lab::without_driver().summary_of(&[trace])
    })
}

/// Of a case on an NVIDIA H100.
fn on_gpu(case: &str) -> [Value; 2] {
    recorded("cases/traces", &format!("h100-{case}"))
}

fn values_of<'a>(summary: &'a Value, key: &str) -> Vec<&'a str> {
    findings::all(summary).iter().filter_map(|finding| finding[key].as_str()).collect()
}

#[track_caller]
fn only<'a>(summary: &'a Value, key: &str, value: &str) -> &'a Value {
    let [finding] = findings::with(summary, key, value)[..] else {
        panic!("not one {value} in {:#}", summary["findings"]);
    };
    finding
}

#[track_caller]
fn assert_lacks(summary: &Value, key: &str, value: &str) {
    assert!(!values_of(summary, key).contains(&value), "{value} in {:#}", summary["findings"]);
}

#[test]
fn two_causes_on_the_same_launches_both_show_and_the_larger_leads() {
    for summary in recorded("cases/traces", "pocl-narrow_and_waiting") {
        assert_eq!(values_of(&summary, "rule"), ["underfilled-launch", "frequent-wait"]);
        let saving_ns = |rule| only(&summary, "rule", rule)["saving_ns"].as_i64().unwrap();
        assert!(saving_ns("underfilled-launch") > saving_ns("frequent-wait"));
    }
}

#[test]
fn waits_that_order_an_out_of_order_queue_are_not_simply_dropped() {
    for summary in [live("slow/out_of_order_waits.c"), on_gpu("out_of_order_waits")].concat() {
        assert_eq!(only(&summary, "fix_kind", "in-order-queue")["rule"], "frequent-wait");
        assert_lacks(&summary, "fix_kind", "drop-waits");
    }
}

#[test]
fn two_queues_are_told_to_have_a_pool_each() {
    let [explained, timed] = live("slow/two_queue_arrays.py");
    let advice = |summary| only(summary, "fix_kind", "pool-buffers")["fix"].as_str().unwrap();
    for advice in [advice(&explained), advice(&timed)] {
        assert!(advice.contains("each queue"), "{advice}");
    }
    assert!(advice(&explained).contains("MemoryPool"), "{}", advice(&explained));
}

#[test]
fn races_are_the_symptoms_of_two_devices_that_each_run_the_whole_range() {
    let on_halves_of_cpu = recorded("cases/traces", "pocl-whole_range_each");
    for summary in [on_halves_of_cpu, on_gpu("whole_range_each")].concat() {
        let cause = only(&summary, "rule", "duplicate-work");
        assert_eq!((cause, &cause["fix_kind"]), (&summary["findings"][0], &"split-range".into()));
        let symptoms = cause["symptoms"].as_array().unwrap();
        assert!(symptoms.iter().any(|symptom| symptom["rule"] == "race"), "{cause:#}");
        assert_lacks(&summary, "rule", "race");
    }
}

/// The text of the line of a case that a finding cites first.
#[track_caller]
fn cited_line(finding: &Value, file: &str) -> String {
    let site = &finding["sites"][0];
    assert!(site["file"].as_str().unwrap().ends_with(file), "{finding:#}");
    let source = fs::read_to_string(checkout().join("tests/cases/slow").join(file)).unwrap();
    source.lines().nth(site["line"].as_u64().unwrap() as usize - 1).unwrap().to_owned()
}

/// A case with one cause, as it was recorded.
struct Answer {
    /// `h100` or `pocl`.
    device: &'static str,
    file: &'static str,
    rule: &'static str,
    fix_kind: &'static str,
    /// A part of the line to change.
    code: &'static str,
    /// Untraced milliseconds of the loop, slow and fixed.
    measured_ms: [f64; 2],
}

impl Answer {
    /// It is the first fix and the only one to warn of, its range holds the share of the loop that the
    /// twin saved, and the twin gets no warning.
    fn check(&self) {
        let name = format!("{}-{}", self.device, self.file.split('.').next().unwrap());
        let summaries = recorded("cases/traces", &name);
        for summary in &summaries {
            let [finding] = findings::with(summary, "severity", "warning")[..] else {
                panic!("{name}: {:#}", summary["findings"]);
            };
            assert_eq!([&finding["rule"], &finding["fix_kind"]], [self.rule, self.fix_kind]);
            let number = |key: &str| finding[key].as_f64().unwrap();
            let share_of = |key| number("saving_share") * number(key) / number("saving_ns");
            let measured_share = 1.0 - self.measured_ms[1] / self.measured_ms[0];
            // A range stops at the whole loop, as far as that is known.
            let range = share_of("saving_low_ns")..share_of("saving_high_ns") + 0.05;
            assert!(range.contains(&measured_share), "{name}: {measured_share} {range:?}");
        }
        let line = cited_line(only(&summaries[0], "fix_kind", self.fix_kind), self.file);
        assert!(line.contains(self.code), "{line}");
        let twin = checkout().join(format!("tests/cases/traces/{name}-fixed.clscope"));
        let twin = Lab::without_driver().summary_of(&[twin]);
        assert_lacks(&twin, "fix_kind", self.fix_kind);
        assert_lacks(&twin, "severity", "warning");
    }
}

macro_rules! answers {
    ($($test:ident: $device:literal, $file:literal, $rule:literal, $kind:literal, $code:literal, $ms:expr;)*) => {
        $(#[test]
        fn $test() {
            let (device, file, rule, fix_kind) = ($device, $file, $rule, $kind);
            Answer { device, file, rule, fix_kind, code: $code, measured_ms: $ms }.check();
        })*
    };
}

answers! {
    dropped_event: "h100", "dropped_event.py", "taking-turns", "keep-alive", "enqueue_copy", [831.0, 455.0];
    host_solver: "h100", "host_solver.c", "host-bound", "update-in-kernel", "hx[i] +=", [429.0, 2.0];
    local_one: "h100", "local_one.c", "underfilled-launch", "group-size", "&one", [606.0, 4.0];
    // The download's 87 ms, as measured where the host's memset was steady, in this run's loop.
    map_for_write: "h100", "map_for_write.c", "round-trip", "map-to-overwrite", "CL_MAP_WRITE", [710.0, 623.0];
    opt_disabled: "h100", "opt_disabled.c", "build-options", "build-options", "-cl-opt-disable", [1020.0, 20.0];
    // The twin takes 277 ms, since its kernel itself runs faster, which no replay knows. These are its
    // launches at the length that they have here.
    scalar_readback: "h100", "scalar_readback.c", "frequent-wait", "read-less-often", "ReadBuffer", [631.0, 350.0];
    socl_one_buffer: "pocl", "socl_one_buffer.c", "taking-turns", "buffer-per-task", "new_buffer", [758.0, 380.0];
    unsplit_stage: "h100", "unsplit_stage.c", "imbalance", "balance-work", "blur[half]", [966.0, 678.0];
}

#[test]
fn work_groups_of_one_are_found_on_a_cpu_too() {
    for summary in recorded("cases/traces", "pocl-local_one") {
        assert_eq!(summary["findings"][0]["fix_kind"], "group-size", "{:#}", summary["findings"]);
    }
}

#[test]
fn a_context_on_one_of_two_devices_loses_half_under_socl() {
    let trace = checkout().join("tests/cases/traces/pocl-socl_one_device-timed.clscope");
    let summary = Lab::without_driver().summary_of(&[trace]);
    let finding = only(&summary, "fix_kind", "free-queue");
    assert_eq!(finding["severity"], "warning");
    assert!((0.35..=0.55).contains(&finding["saving_share"].as_f64().unwrap()), "{finding:#}");
}

#[test]
fn waits_for_all_queues_between_stages_starve_none() {
    for summary in on_gpu("unsplit_stage") {
        assert_eq!(values_of(&summary, "rule"), ["imbalance"]);
    }
}

#[test]
fn an_update_on_the_host_is_not_to_be_overlapped() {
    for summary in on_gpu("host_solver") {
        assert_lacks(&summary, "fix_kind", "overlap-transfers");
    }
}

#[test]
fn halos_at_rest_are_still_a_copy_through_the_host() {
    for summary in on_gpu("halo_at_rest") {
        assert_eq!(only(&summary, "rule", "round-trip")["fix_kind"], "copy-on-device");
    }
}

fn explained(name: &str) -> Value {
    let trace = checkout().join(format!("tests/fixtures/explained/{name}.clscope"));
    Lab::without_driver().summary_of(&[trace])
}

#[test]
fn pyrqa_launches_too_few_items_and_its_contexts_do_not_take_turns() {
    let summary = explained("pyrqa");
    assert_eq!(summary["findings"][0]["fix_kind"], "more-work-items", "{:#}", summary["findings"]);
    // The library also builds with `-cl-opt-disable` unless it is told not to.
    assert_eq!(only(&summary, "rule", "build-options")["severity"], "warning");
    assert!(!summary["verdict"].as_str().unwrap().contains("contexts"), "{}", summary["verdict"]);
}

#[test]
fn pyclesperanto_is_to_pick_the_gpu_and_not_to_share_with_the_cpu() {
    let summary = explained("pyclesperanto");
    let first = &summary["findings"][0];
    assert_eq!([&first["rule"], &first["fix_kind"]], ["wrong-device", "device"]);
    assert!(first["sites"][0]["file"].as_str().unwrap().ends_with("libraries.py"), "{first:#}");
    assert_lacks(&summary, "rule", "idle-device");
}

#[test]
fn the_lines_of_the_loop_are_cited_though_set_up_has_more_stacks() {
    let summary = explained("fluidx3d-2");
    let sites = only(&summary, "fix_kind", "pin-memory")["sites"].as_array().unwrap();
    for site in &sites[..2] {
        assert!(site["function"].as_str().unwrap().contains("enqueue_transfer"), "{sites:#?}");
    }
}

/// No fault is more than a note, no advice is proven, and none is safe that could change a result.
/// Nor is there a finding whose rule or kind of fix is one of `false_findings`.
#[track_caller]
fn assert_is_healthy(summaries: [Value; 2], false_findings: &[&str]) {
    const HARMLESS_FIXES: [&str; 3] = ["pin-memory", "group-size", "keep-objects"];
    for (way, summary) in WAYS_OF_RECORDING.into_iter().zip(summaries) {
        for finding in findings::all(&summary) {
            let is_one_of = |names: &[&str]| {
                names.iter().any(|name| finding["rule"] == *name || finding["fix_kind"] == *name)
            };
            // Without fingerprints, a round trip is only a question that `explain` would answer.
            let is_question = way == "record"
                && finding["rule"] == "round-trip"
                && finding["severity"] == "note"
                && finding["certainty"] == "possible";
            assert!(is_question || !is_one_of(false_findings), "{finding:#}");
            if finding["headline"].is_string() {
                assert_eq!(finding["severity"], "note", "{finding:#}");
            } else if !is_one_of(&HARMLESS_FIXES) {
                assert!(
                    finding["safety"] != "safe" && finding["certainty"] != "proven",
                    "{finding:#}"
                );
            }
            assert_ne!(finding["severity"], "error", "{finding:#}");
        }
    }
}

macro_rules! healthy {
    ($($case:ident: $false_findings:expr;)*) => {
        $(#[test]
        fn $case() {
            assert_is_healthy(live(concat!("healthy/", stringify!($case), ".c")), &$false_findings);
            assert_is_healthy(on_gpu(stringify!($case)), &$false_findings);
        })*
    };
}

healthy! {
    atomic_accumulate: ["duplicate-work"];
    halo_at_rest: ["skip-uploads", "restore-on-device"];
    halo_exchange: ["round-trip", "duplicate-work"];
    // It does build one source twice.
    handled_failures: ["pass-constants"];
    host_edits: ["round-trip"];
    rare_edit: ["misuse"];
    same_names: ["repeated-build"];
    tiles: ["round-trip", "misuse"];
}

/// NVIDIA's driver has no native kernels.
#[test]
fn filled_by_command() {
    assert_is_healthy(live("healthy/filled_by_command.c"), &["misuse"]);
}

#[test]
fn fluidx3d_leads_with_pinning_and_keeps_its_halos() {
    /// Only the loop was measured, and on a faster host than that of the traces.
    const MEASURED_SHARE: f64 = 1084.0 / 2856.0;
    let [explained, timed] = recorded("fixtures/explained", "fluidx3d-2");
    for summary in [&explained, &timed] {
        assert_eq!(summary["findings"][0]["fix_kind"], "pin-memory", "{:#}", summary["findings"]);
        assert_lacks(summary, "fix_kind", "skip-uploads");
    }
    let predicted_share = timed["findings"][0]["saving_share"].as_f64().unwrap();
    assert!((predicted_share / MEASURED_SHARE - 1.0).abs() <= 0.25, "{predicted_share}");
}

/// halo_at_rest.c, on a host whose driver copies at the link's rate and stages for five times as long.
#[test]
fn staging_alone_is_a_reason_to_pin() {
    let trace = checkout().join("tests/cases/traces/h100-staged_halos.clscope");
    let summary = Lab::without_driver().summary_of(&[trace]);
    let transfers = summary["transfers"].as_array().unwrap().iter();
    let staging_ns: i64 = transfers.filter_map(|row| row["staging_ns"].as_i64()).sum();
    let saving_ns = only(&summary, "fix_kind", "pin-memory")["saving_alone_ns"].as_i64().unwrap();
    assert!(
        (staging_ns / 2..=staging_ns * 5 / 4).contains(&saving_ns),
        "{saving_ns} of {staging_ns}"
    );
}

#[test]
fn a_saving_in_the_loop_is_not_bounded_by_the_drivers_start() {
    for summary in on_gpu("scalar_readback") {
        let ns = |key: &str| summary["run_parts"][key].as_i64().unwrap();
        let run_ns = summary["verdict_facts"]["run_ns"].as_i64().unwrap();
        let most_ns = only(&summary, "rule", "frequent-wait")["saving_high_ns"].as_i64().unwrap();
        assert!(most_ns <= run_ns - ns("kernel_ns") - ns("driver_ns"), "{summary:#}");
    }
}

/// Two queues run one kernel on the halves of a buffer, whose starts are an argument.
#[test]
fn launches_whose_offsets_are_arguments_get_no_error() {
    let trace = checkout().join("tests/cases/traces/h100-halves_by_argument.clscope");
    let summary = Lab::without_driver().summary_of(&[trace]);
    assert_lacks(&summary, "severity", "error");
    assert_eq!(summary["verdict_facts"]["lead"]["kind"], "host");
}
