//! `--host`: what a thread does between its calls. Each program does one thing for 200 ms.

use clscope_format::Limitation;
use serde_json::Value;

use crate::support::{Lab, programs, python};

fn host(flags: &[&str], scenario: &str) -> Value {
    let lab = Lab::pocl();
    lab.recorder().args(flags).arg(programs::linked("host")).arg(scenario).assert().success();
    lab.summary()["host"].take()
}

/// A busy machine makes each state longer, and never shorter.
#[track_caller]
fn assert_mostly(host: &Value, state: &str) {
    let ms = |key: &str| host[key].as_i64().unwrap() / 1_000_000;
    let others =
        ["running_ns", "sleeping_ns", "polling_ns"].into_iter().filter(|&own| own != state);
    assert!(ms(state) >= 150 && others.map(ms).sum::<i64>() < ms(state) / 2, "{host:#}");
}

#[test]
fn tells_sleeping_from_polling() {
    assert_mostly(&host(&["--host"], "sleeps"), "sleeping_ns");
    let polls = host(&["--host"], "polls");
    // A long wait for a processor ends a run of polls and counts as running, so that has no bound.
    let ms = |key: &str| polls[key].as_i64().unwrap() / 1_000_000;
    assert!(ms("polling_ns") >= 150 && ms("sleeping_ns") < ms("polling_ns") / 2, "{polls:#}");
}

#[test]
fn names_the_function_that_runs() {
    let host = host(&["--host"], "computes");
    assert_mostly(&host, "running_ns");
    let first = &host["functions"][0];
    assert!(
        first["function"] == "prepare_batch" && first["share"].as_f64() > Some(0.8),
        "{host:#}"
    );
}

#[test]
fn polling_needs_no_flag_and_the_rest_is_then_unknown() {
    let host = host(&[], "polls");
    assert!(host["polling_ns"].as_i64() >= Some(150_000_000), "{host:#}");
    assert!(host["running_ns"].is_null() && host["sleeping_ns"].is_null());
}

#[test]
fn sampling_interrupts_no_system_call() {
    assert!(host(&["--host"], "system_calls")["samples"].as_u64() > Some(5));
}

#[test]
fn a_sampled_thread_gets_no_signal_and_lends_no_stack() {
    for (scenario, function) in [
        ("blocks_signals", "prepare_batch"),
        ("late_handlers", "prepare_batch"),
        ("coroutine", "count_far"),
    ] {
        // PoCL's compiler may start a child, whose end is a signal.
        let lab = Lab::simulated();
        lab.recorder().arg("--host").arg(programs::linked("host")).arg(scenario).assert().success();
        let host = lab.summary()["host"].take();
        assert_eq!(host["functions"][0]["function"], function, "{scenario}: {host:#}");
    }
}

#[track_caller]
fn assert_unsampled_and_said(lab: &Lab) {
    let summary = lab.summary();
    let [limitation] = &lab.evidence::<Limitation>()[..] else { panic!("{summary:#}") };
    let caveats = summary["caveats"].as_array().unwrap();
    assert!(caveats.contains(&limitation.evidence.sentence.as_str().into()), "{caveats:?}");
    assert_eq!(summary["host"]["samples"], 0);
    assert_mostly(&summary["host"], "running_ns");
}

#[test]
fn without_perf_events_the_summary_says_so_and_keeps_the_rest() {
    let lab = Lab::pocl();
    let mut recorder = lab.recorder_without_perf_events();
    recorder.arg("--host").arg(programs::linked("host")).arg("computes").assert().success();
    assert_unsampled_and_said(&lab);
}

#[test]
fn a_journal_that_is_packed_afterwards_says_that_it_has_no_samples() {
    let lab = Lab::pocl();
    let script = r#"set -a; eval "$("$0" env --host journal)"; "$1" computes"#;
    let mut shell = lab.command("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_clscope")]).arg(programs::linked("host"));
    shell.assert().success();
    lab.clscope(&["pack", "journal", "-o", Lab::TRACE]).assert().success();
    assert_unsampled_and_said(&lab);
}

#[test]
fn long_work_before_the_first_call_leads_the_verdict() {
    let script = "
import time
while time.process_time() < 2:
    pass
import pyopencl as cl
context = cl.create_some_context(interactive=False)
cl.enqueue_copy(cl.CommandQueue(context), cl.Buffer(context, 0, 4), bytes(4))";
    let lab = Lab::pocl();
    lab.recorder().arg(python()).args(["-c", script]).assert().success();
    let summary = lab.summary();
    assert!(summary["lead_in_ns"].as_i64() > Some(1_900_000_000), "{summary:#}");
    assert_eq!(summary["verdict_facts"]["lead"]["kind"], "lead_in");
}
