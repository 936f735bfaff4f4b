//! No fault is invented. Each program has a guilty twin, in which the fault is still found.

use clscope_analysis::synthetic::Script;
use clscope_format::Detail;
use serde_json::{Value, json};

use super::extensions::with_extensions;
use crate::support::{Lab, programs, stderr};

/// The findings of one rule, from a new recording. Those that are listed under a cause count too.
fn findings(lab: &Lab, (program, scenario): (&str, &str), rule: &str) -> Vec<Value> {
    lab.run(program, scenario).success();
    let summary = lab.summary();
    let listed = summary["findings"].as_array().unwrap();
    let symptoms = listed.iter().flat_map(|finding| finding["symptoms"].as_array().unwrap());
    listed.iter().chain(symptoms).filter(|finding| finding["rule"] == rule).cloned().collect()
}

#[track_caller]
fn assert_only_the_guilty(lab: fn() -> Lab, scenario: &str, rule: &str) {
    let found = findings(&lab(), ("innocent", scenario), rule);
    assert!(found.is_empty(), "{scenario}: {found:?}");
    let found = findings(&lab().with("TEST_GUILTY", "1"), ("innocent", scenario), rule);
    assert!(!found.is_empty(), "{scenario}");
}

/// Runs `explain`, and returns the severities of one rule's findings.
fn severities(lab: &Lab, program: &str, scenario: &str, rule: &str) -> Vec<Value> {
    let mut explain = lab.clscope(&["explain", "--quiet", "-o", Lab::TRACE]);
    let run = explain.arg(programs::linked(program)).arg(scenario).assert();
    // The harness exits so where a call does not do what the scenario needs.
    assert_ne!(run.get_output().status.code(), Some(99), "{scenario}: {}", stderr(&run));
    let summary = lab.summary();
    let all = summary["findings"].as_array().unwrap().iter();
    all.filter(|finding| finding["rule"] == rule).map(|found| found["severity"].clone()).collect()
}

#[test]
fn a_failure_that_the_program_handles_is_a_note() {
    for (scenario, when_handled, when_guilty) in [
        ("stale_binary", &["note", "note"][..], &["error", "error", "error"][..]),
        ("probing_build", &["note"], &["error", "note"]),
        ("optional_kernel", &["note"], &["error", "error"]),
        ("smaller_buffer", &["note"], &["error", "error"]),
        ("optional_buffer", &["note"], &["error"]),
        ("other_properties", &["note"], &["error", "error"]),
        ("optional_svm", &["note"], &["error"]),
        ("tuner", &["note"], &["error"]),
        ("other_kernel", &["note"], &["error"]),
        ("retry_in_each_step", &["note"], &["error", "note"]),
        ("staged_upload", &["note"], &["error"]),
    ] {
        let lab = Lab::pocl();
        assert_eq!(severities(&lab, "handled", scenario, "api-error"), when_handled, "{scenario}");
        lab.clscope(&["summary", "--fail-on", "api-error", Lab::TRACE]).assert().success();
        let lab = lab.with("TEST_GUILTY", "1");
        assert_eq!(severities(&lab, "handled", scenario, "api-error"), when_guilty, "{scenario}");
        lab.clscope(&["summary", "--fail-on", "api-error", Lab::TRACE]).assert().code(1);
    }
}

#[test]
fn the_build_that_a_program_dies_of_leads_and_not_the_one_that_it_handled() {
    let lab = Lab::pocl().with("TEST_GUILTY", "1");
    lab.run("handled", "probing_build").code(1);
    let verdict = lab.summary()["verdict"].to_string();
    assert!(verdict.contains("misspelt_builtin"), "{verdict}");
}

#[test]
fn work_that_the_program_cancels_is_a_note() {
    let found = severities(&Lab::simulated(), "handled", "cancelled_work", "api-error");
    assert_eq!(found, ["note", "note"]);
}

#[test]
fn a_failed_svm_allocation_has_no_error_code() {
    let recorded = Lab::pocl();
    recorded.run("handled", "optional_svm").success();
    // Early recorders wrote -4 for it.
    let mut script = Script::default();
    script.call("clSVMAlloc", -4, &Detail::Plain, &[], 1000);
    for lab in [&recorded, &Lab::holding(script)] {
        let summary = lab.summary();
        let expected =
            json!({"call": "clSVMAlloc", "code": null, "name": "NULL", "count": 1, "detail": null});
        assert_eq!(summary["errors"], json!([expected]));
        assert!(!summary.to_string().contains("ALLOCATION_FAILURE"), "{summary}");
    }
}

#[test]
fn host_memory_that_a_command_or_a_destructor_hands_back_is_not_misused() {
    for (scenario, when_guilty) in [
        ("native_kernel", "error"),
        ("kernel_on_host_pointer", "error"),
        ("kernel_on_host_usm", "error"),
        ("copy_on_host", "error"),
        ("source_after_destructor", "error"),
        ("source_after_later_destructor", "error"),
        ("result_after_destructor", "warning"),
        ("result_for_native_kernel", "warning"),
    ] {
        let lab = with_extensions();
        assert_eq!(severities(&lab, "host_memory", scenario, "misuse"), [""; 0], "{scenario}");
        let lab = lab.with("TEST_GUILTY", "1");
        assert_eq!(
            severities(&lab, "host_memory", scenario, "misuse"),
            [when_guilty],
            "{scenario}"
        );
    }
}

#[test]
fn order_that_the_trace_cannot_show_is_no_race() {
    let scenarios = [
        ("semaphore", true),
        ("svm_halves", true),
        ("device_pointers", true),
        ("unknown_wait", true),
        ("unknown_event", false),
        ("unknown_command", false),
        ("unknown_argument", false),
        ("outside_signal", false),
        ("remapped", false),
    ];
    for (scenario, has_twin) in scenarios {
        let races = findings(&with_extensions(), ("extensions", scenario), "race");
        assert!(races.is_empty(), "{scenario}: {races:?}");
        if has_twin {
            let races = findings(
                &with_extensions().with("TEST_RACE", "1"),
                ("extensions", scenario),
                "race",
            );
            assert!(races.iter().any(|race| race["severity"] == "error"), "{scenario}: {races:?}");
        }
    }
}

#[test]
fn the_summary_names_unseen_functions_and_a_gate_admits_the_hole() {
    let lab = with_extensions();
    lab.run("extensions", "unknown_wait").success();
    assert_eq!(lab.summary()["unseen_functions"], json!(["clDrainTEST", "clGetScaledTEST"]));
    let gate = lab.clscope(&["summary", "--fail-on", "race", Lab::TRACE]).assert().success();
    assert!(
        String::from_utf8_lossy(&gate.get_output().stdout).contains("clDrainTEST, clGetScaledTEST")
    );
    assert!(stderr(&gate).contains("not checked across"), "{}", stderr(&gate));
}

#[test]
fn tiles_make_no_round_trip() {
    assert_only_the_guilty(Lab::pocl, "tiles", "round-trip");
    assert_only_the_guilty(Lab::pocl, "image_tiles", "round-trip");
}

#[test]
fn execution_units_share_a_work_group() {
    let arc = || Lab::simulating("gpu,units=512,cluster=16");
    assert_only_the_guilty(arc, "large_groups", "underfilled-launch");
}

#[test]
fn builds_with_other_headers_or_constants_are_no_repeats() {
    let builds = ("extensions", "builds");
    assert_eq!(findings(&with_extensions(), builds, "repeated-build"), [Value::Null; 0]);
    let found = findings(&with_extensions().with("TEST_SAME", "1"), builds, "repeated-build");
    assert!(found[0]["message"].as_str().unwrap().contains("6 repeated builds"), "{found:?}");
}

#[test]
fn refused_queries_get_one_quiet_line() {
    assert_only_the_guilty(Lab::simulated, "probes", "api-error");
    let lab = Lab::simulated();
    lab.run("innocent", "probes").success();
    let (summary, text) = (lab.summary(), lab.printed(&["summary", "--all", Lab::TRACE]));
    assert!(
        summary["errors"] == json!([]) && summary["refused_queries"][1]["count"] == 3,
        "{summary}"
    );
    assert!(text.contains("4 calls asked for") && !text.contains("Errors"), "{text}");
}

#[test]
fn advice_on_pointers_does_not_speak_of_buffers() {
    let lab = Lab::pocl().with("POCL_DEVICES", "pthread");
    let found = findings(&lab, ("innocent", "copies_pointers"), "copy-on-unified-memory");
    let fix = found[0]["fix"].as_str().unwrap();
    assert!(fix.contains("clEnqueueSVMMap") && !fix.contains("clEnqueueMapBuffer"), "{fix}");
}
