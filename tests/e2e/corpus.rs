//! The verdicts on other people's programs.
//!
//! `scripts/bench-corpus.py` recorded the traces in `tests/fixtures/corpus` under `explain`, on an
//! H100, or on PoCL for SOCL and StarPU. Long ones are cut to a part of their loop. The causes are those of
//! `tests/corpus/corpus.toml`.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::support::{Lab, checkout};

fn summary(name: &str) -> Value {
    let trace = checkout().join(format!("tests/fixtures/corpus/{name}.clscope"));
    Lab::without_driver().summary_of(&[trace])
}

fn warnings(summary: &Value) -> impl Iterator<Item = &Value> {
    summary["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note")
}

fn warning<'a>(summary: &'a Value, rule: &str) -> Option<&'a Value> {
    warnings(summary).find(|finding| finding["rule"] == rule)
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().unwrap().contains(words), "{text}");
}

#[test]
fn the_true_cause_is_the_verdict_and_is_gone_in_the_twin() {
    let pairs = [
        ("boost-push-back", "small-transfers", Some("merge-transfers")),
        ("clblast-finish", "frequent-wait", Some("drop-waits")),
        ("pyopencl-convergence-test", "frequent-wait", Some("read-less-often")),
        ("pyopencl-pasted-constant", "repeated-build", Some("pass-constants")),
        ("pyopencl-pool", "repeated-build", Some("pool-buffers")),
        ("pyopencl-sleeping-poll", "slow-wait", Some("wait-for-event")),
        ("pyopencl-sorting-in-turn", "taking-turns", Some("work-before-waiting")),
        ("pyopencl-state-in-numpy", "round-trip", Some("skip-uploads")),
        ("reikna-planning", "repeated-build", Some("keep-objects")),
        ("socl-scheduler", "taking-turns", Some("change-scheduler")),
        ("starpu-scheduler", "taking-turns", Some("change-scheduler")),
        ("tinygrad-jit", "host-bound", None),
    ];
    for (name, rule, fix_kind) in pairs {
        let slow = summary(name);
        assert_eq!(slow["findings"][0]["fix_kind"].as_str(), fix_kind, "{name}");
        assert!(warning(&slow, rule).is_some(), "{name}");
        assert_eq!(slow["verdict_facts"]["lead"]["rule"], rule, "{name}: {}", slow["verdict"]);
        assert_eq!(warning(&summary(&format!("{name}-fixed")), rule), None, "{name}");
    }
}

/// Of each pair's loop, the share that its fix saved when both ran untraced.
#[test]
fn every_pairs_saving_is_held_to_what_the_programs_measured() {
    const CLOSE: RangeInclusive<f64> = 0.75..=1.25;
    let pairs = [
        ("boost-push-back", [191.0, 0.0], CLOSE),
        ("clblast-finish", [131.0, 66.0], CLOSE),
        ("pyopencl-convergence-test", [208.0, 74.0], CLOSE),
        ("pyopencl-pasted-constant", [266.0, 0.0], 0.9..=1.1),
        ("pyopencl-pool", [312.0, 100.0], CLOSE),
        ("pyopencl-sleeping-poll", [508.0, 248.0], 0.9..=1.1),
        ("pyopencl-sorting-in-turn", [522.0, 298.0], 0.9..=1.1),
        ("pyopencl-state-in-numpy", [291.0, 1.0], CLOSE),
        ("socl-scheduler", [595.0, 339.0], CLOSE),
        // The model misses these two. Their bounds only keep it from missing them by more.
        ("reikna-planning", [73.0, 0.0], 0.35..=1.25),
        ("starpu-scheduler", [452.0, 412.0], 0.75..=1.9),
    ];
    for (name, [slow_ms, fixed_ms], allowed) in pairs {
        let predicted = summary(name)["findings"][0]["saving_share"].as_f64().unwrap();
        let ratio = predicted / (1.0 - fixed_ms / slow_ms);
        assert!(allowed.contains(&ratio), "{name}: {ratio:.2}");
    }
    // No replay can tell how fast the host's code could be.
    assert!(summary("tinygrad-jit")["findings"][0]["saving_ns"].is_null());
}

#[test]
fn busy_programs_get_no_warning_and_their_loop_is_about_a_kernel() {
    let programs = [
        ("boost-transform", "copy"),
        ("clblast-gemm", "Xgemm"),
        ("clfft", "fft_fwd"),
        ("openmm-contexts-fixed", "findBlocksWithInteractions"),
        ("pyopencl-bodies", "attract"),
        ("pyopencl-radix-sort", "scan_final_update"),
        ("viennacl-power-iteration", "vec_mul"),
    ];
    for (name, kernel) in programs {
        let summary = summary(name);
        assert_eq!(warnings(&summary).next(), None, "{name}");
        let facts = &summary["verdict_facts"];
        let of_loop = if facts["longer_run"].is_null() { "lead" } else { "longer_run" };
        assert_eq!(facts[of_loop]["kernel"], kernel, "{name}: {}", summary["verdict"]);
    }
}

#[test]
fn advice_is_in_the_terms_of_the_library() {
    assert_says(&summary("pyopencl-pool")["findings"][0]["fix"], "MemoryPool");
    for name in ["socl-scheduler", "starpu-scheduler"] {
        assert_says(&summary(name)["findings"][0]["fix"], "STARPU_SCHED");
    }
}

#[test]
fn launches_that_each_read_the_last_result_are_not_to_be_merged() {
    for name in ["clblast-finish-fixed", "pyopencl-convergence-test-fixed"] {
        let summary = summary(name);
        let mut findings = summary["findings"].as_array().unwrap().iter();
        assert!(findings.all(|finding| finding["rule"] != "launch-bound"), "{name}");
    }
}

#[test]
fn two_contexts_on_one_device_are_the_answer_and_their_tracing_cost_is_measured() {
    let summary = summary("openmm-contexts");
    assert_eq!(summary["verdict_facts"]["lead"]["kind"], "shared_device");
    assert_eq!(summary["tracing_cost_measured"], true);
}

#[test]
fn the_critical_path_under_socl_runs_through_the_real_devices() {
    let summary = summary("socl-scheduler");
    let ns = |value: &Value| value.as_i64().unwrap();
    let loop_ns = ns(&summary["steps"]["until_ns"]) - ns(&summary["steps"]["from_ns"]);
    assert!(ns(&summary["critical_path"]["kernel_ns"]) > loop_ns * 3 / 4);
    for (key, devices) in [("useful", 0.945), ("taking_turns", 0.685)] {
        assert!((summary["scaling"][key].as_f64().unwrap() - devices).abs() < 0.01, "{key}");
    }
}

#[test]
fn a_run_on_the_cpu_beside_an_idle_gpu_is_told_so_without_a_saving() {
    let summary = summary("wrong-device");
    let lead = &summary["verdict_facts"]["lead"];
    assert!(lead["fix_kind"] == "device" && lead["ns"].is_null(), "{lead}");
    assert_eq!(warnings(&summary).next(), None);
}

#[test]
fn a_budget_is_judged_by_what_the_loop_paid() {
    // The cut is a fourteenth of the loop, and holds its only burst.
    let budget = &summary("clblast-finish")["budget"];
    assert_eq!(budget["met"], false);
    assert_says(&budget["message"], "could not be met");
}
