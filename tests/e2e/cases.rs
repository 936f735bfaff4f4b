//! The programs of `tests/cases` get their known answers, under both ways of recording.

use std::ffi::OsString;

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
