//! Programs that are wrong get their cause as the verdict, and their mended twins get no fault.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Lab, assert_one_message, programs, stderr};

const FAULTS: [&str; 6] = ["api-error", "crash", "leak", "misuse", "never-finished", "race"];

/// Records a scenario of `wrong.c` with this command, and returns its summary.
fn recorded(lab: &Lab, command: &str, scenario: &str, is_fixed: bool) -> Value {
    let mut clscope = lab.clscope(&[command, "--quiet", "-o", Lab::TRACE]);
    clscope
        .arg(programs::linked("wrong"))
        .arg(scenario)
        .envs(is_fixed.then_some(("TEST_FIXED", "1")));
    let run = clscope.assert();
    // The harness exits so where a call fails that should not.
    assert_ne!(run.get_output().status.code(), Some(99), "{scenario}: {}", stderr(&run));
    lab.summary()
}

fn faults(summary: &Value) -> Vec<&Value> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings.filter(|finding| FAULTS.iter().any(|rule| finding["rule"] == *rule)).collect()
}

#[track_caller]
fn assert_holds(text: &Value, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.as_str().unwrap().contains(part)), "{parts:?} in {text}");
}

/// The scenario's first finding is of this rule, leads the verdict with these words, and trips the
/// gate; its twin has no fault. Returns that finding.
#[track_caller]
fn explained(lab: &Lab, command: &str, scenario: &str, rule: &str, words: &[&str]) -> Value {
    let twin = recorded(lab, command, scenario, true);
    assert_eq!(faults(&twin), [&Value::Null; 0], "the twin of {scenario}");
    let summary = recorded(lab, command, scenario, false);
    assert_eq!(summary["findings"][0]["rule"], rule, "{scenario}: {}", summary["findings"]);
    assert_holds(&summary["verdict"], words);
    lab.clscope(&["summary", "--fail-on", rule, Lab::TRACE]).assert().code(1);
    summary["findings"][0].clone()
}

#[test]
fn a_refused_call_gets_its_reason() {
    let lab = Lab::pocl();
    for (scenario, reason) in [
        ("indivisible_size", "local size 48 does not divide global size 1,000"),
        ("indivisible_image", "local size 13 x 3 does not divide global size 345 x 912"),
        ("oversized_group", "local size 144 x 56 makes groups of 8,064 work-items, and device 0"),
        ("required_size", "kernel tiled requires local size 16, and was given 32"),
        ("unset_argument", "argument 1 (`out`) of kernel add was never set"),
        ("argument_size", "is of type int, which has 4 bytes, and was given 8 bytes"),
        (
            "empty_local_memory",
            "(`tile`) of kernel staged is local memory, and was given a size of 0",
        ),
        ("past_the_end", "bytes 4,000 to 8,096 of a 4,096-byte buffer"),
        ("huge_buffer", "and the device allocates at most"),
        ("misaligned_part", "origin 100 is no multiple of"),
        ("other_context", "(buffer 2, 1.00 KiB) to context 1"),
        ("empty_wait_list", "the wait list is not null, though its count is 0"),
        ("size_of_the_data", "takes a handle of 8 bytes, and was given 16 bytes"),
        ("value_for_address", "needs a value, and was given a null pointer"),
        ("odd_pattern", "a pattern of 12 bytes is not a power of two"),
        ("copy_onto_itself", "overlaps the target, bytes 4 to 1,028"),
    ] {
        let finding = explained(&lab, "record", scenario, "api-error", &[reason]);
        assert_eq!(finding["certainty"], "proven");
    }
}

#[test]
fn a_group_that_is_too_large_for_its_kernel_is_no_fault_on_the_device() {
    let words = ["512 work-items, and kernel heavy takes at most 256"];
    let finding = explained(&Lab::simulated(), "record", "too_many_registers", "api-error", &words);
    assert_eq!(finding["certainty"], "proven");
}

#[test]
fn a_refused_launch_is_a_note_if_the_same_work_is_then_accepted() {
    for (is_same_work, severity) in [(true, "note"), (false, "error")] {
        let summary = recorded(&Lab::pocl(), "record", "probed_group", is_same_work);
        let [refusal] = faults(&summary)[..] else { panic!("{}", summary["findings"]) };
        assert_eq!(refusal["severity"], severity);
    }
}

#[test]
fn times_that_were_refused_name_the_missing_flag() {
    let lab = Lab::pocl();
    assert!(faults(&recorded(&lab, "record", "unprofiled_queue", true)).is_empty());
    let summary = recorded(&lab, "record", "unprofiled_queue", false);
    assert_holds(&faults(&summary)[0]["message"], &["no queue was made with CL_QUEUE_PROFILING"]);
}

#[test]
fn a_read_that_a_pipeline_leaves_behind_is_no_misuse() {
    let summary = recorded(&Lab::pocl(), "record", "result_one_step_late", false);
    assert!(faults(&summary).iter().all(|fault| fault["severity"] == "note"), "{summary}");
}

#[test]
fn a_failed_allocation_gets_the_live_bytes() {
    let words = ["held 3.42 GiB in 7 memory objects and asked for 700 MiB more", "has 4.00 GiB"];
    explained(&Lab::simulated(), "record", "full_device", "api-error", &words);
}

#[test]
fn a_crash_names_all_that_may_have_been_running() {
    for command in ["record", "explain"] {
        let lab = Lab::pocl();
        let crash = explained(&lab, command, "kernel_fault", "crash", &["died of SIGSEGV"]);
        // The program can die inside the very call that enqueues the kernel.
        let message = crash["message"].as_str().unwrap();
        assert!(
            message.contains("kernel scatter") || message.contains("was in clEnqueueNDRange"),
            "{message}"
        );
        let abort =
            explained(&lab, command, "abort_between_commands", "crash", &["died of SIGABRT"]);
        assert_holds(&abort["message"], &["the last was clFinish", "No command was running"]);
        lab.clscope(&["summary", "--fail-on", "any", Lab::TRACE]).assert().code(1);
    }
}

#[test]
fn a_child_that_dies_of_a_signal_is_a_crash_though_its_parent_ends_well() {
    let lab = Lab::pocl();
    let recorded = |is_fixed: bool| {
        let mut record = lab.recorder();
        record.args(["sh", "-c", r#""$0" abort_between_commands; true"#]);
        record.arg(programs::linked("wrong")).envs(is_fixed.then_some(("TEST_FIXED", "1")));
        record.assert().success();
        lab.summary()
    };
    assert_eq!(faults(&recorded(true)), [&Value::Null; 0]);
    let summary = recorded(false);
    let crash = &summary["findings"][0];
    assert_eq!(
        [&crash["rule"], &crash["severity"], &crash["certainty"]],
        ["crash", "error", "proven"]
    );
    assert_holds(&crash["headline"], &[&summary["processes"][0]["pid"].to_string(), "SIGABRT"]);
}

#[test]
fn faults_are_listed_by_gravity_then_by_what_they_explain_then_by_time() {
    let lab = Lab::pocl();
    let listed = |is_reversed| {
        let summary = recorded(&lab, "record", "several_faults", is_reversed);
        Vec::from_iter(faults(&summary).iter().map(|fault| fault["rule"].clone()))
    };
    assert_eq!(listed(false), ["crash", "api-error", "misuse", "api-error"]);
    assert_eq!(listed(true), ["crash", "misuse", "api-error", "api-error"]);
}

#[test]
fn a_released_argument_is_named_whether_or_not_the_launch_returns() {
    let summary = recorded(&Lab::pocl(), "record", "freed_argument", false);
    let findings = summary["findings"].to_string();
    let wordings = ["the program released", "the program had released"];
    assert!(wordings.iter().any(|words| findings.contains(words)), "{findings}");
}

#[test]
fn a_late_error_is_laid_at_the_commands_in_flight() {
    for command in ["record", "explain"] {
        let words = ["a fault on the device", "kernel scatter", "kernel grind"];
        let finding = explained(&Lab::simulated(), command, "kernel_fault", "api-error", &words);
        assert_holds(&finding["message"], &["clEnqueueReadBuffer", "(-5)", "only noticed it"]);
    }
}

#[test]
fn a_hang_is_followed_down_to_a_user_event() {
    let words = ["user event 0, which was never set"];
    let finding = explained(&Lab::pocl(), "record", "unset_event", "never-finished", &words);
    let chain = ["was in clFinish", "grind", "on queue 1, which waits for", "bump", "on queue 0"];
    assert_holds(&finding["message"], &chain);
}

#[test]
fn a_hang_is_followed_down_to_a_kernel() {
    explained(&Lab::pocl(), "record", "endless_kernel", "never-finished", &["spin", "never ended"]);
}

#[test]
fn a_kernel_that_is_stopped_at_once_is_no_hang() {
    let summary = recorded(&Lab::pocl(), "record", "stopped_early", false);
    let is_hang = |fault: &&Value| fault["rule"] == "never-finished" && fault["severity"] != "note";
    assert!(!faults(&summary).iter().any(is_hang), "{summary}");
}

#[test]
fn a_hang_is_followed_down_to_a_missing_flush() {
    for scenario in ["unflushed_poll", "unflushed_callback"] {
        explained(
            &Lab::rusticl(),
            "record",
            scenario,
            "never-finished",
            &["queue 0, which was never flushed"],
        );
    }
}

#[test]
fn record_tells_of_a_long_call_and_a_signal_then_gives_the_chain() {
    let lab = Lab::pocl().with("TEST_NO_ALARM", "1");
    let mut record = lab.process(env!("CARGO_BIN_EXE_clscope"));
    record.args(["record", "-o", Lab::TRACE]).arg(programs::linked("wrong")).arg("unset_event");
    let mut record = record.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(record.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("has been inside clFinish for")));
    lab.command("kill").arg(record.id().to_string()).assert().success();
    assert!(lines.any(|line| line.contains("user event 0, which was never set")));
    lines.for_each(drop);
    assert!(!record.wait().unwrap().success());
    assert!(faults(&lab.summary()).iter().all(|fault| fault["rule"] == "never-finished"));
    assert!(lab.printed(&["summary", Lab::TRACE]).contains("\nIt then stood for "));
}

#[test]
fn objects_that_pile_up_are_a_leak() {
    let lab = Lab::pocl();
    let buffers =
        explained(&lab, "explain", "leaked_buffers", "leak", &["buffers, 1.00 MiB a step"]);
    assert_holds(&buffers["message"], &["301 buffers (301 MiB)", "made at ", "are full after"]);
    for (scenario, words) in [
        ("leaked_events", "a leak of events, 1 a step"),
        ("leaked_kernels", "a leak of kernels, 1 a step"),
        ("leaked_contexts", "a leak of contexts, 1 a step"),
    ] {
        explained(&lab, "record", scenario, "leak", &[words]);
    }
}

#[test]
fn what_the_driver_lets_through_is_misuse() {
    let lab = Lab::pocl();
    for (scenario, words) in [
        ("reused_source", "host memory changes while a non-blocking write still reads it"),
        ("early_results", "non-blocking reads that nothing waits for"),
        ("wrong_event", "a non-blocking read that nothing waits for"),
        ("flush_for_finish", "a non-blocking read that nothing waits for"),
        ("unordered_relay", "a read and a write of the same host memory, in no order"),
        ("still_mapped", "while it is mapped"),
        ("early_mapping", "a non-blocking map that nothing waits for"),
        ("swapped_flags", "which is CL_MEM_READ_ONLY"),
        ("atomics_on_read_only", "which is CL_MEM_READ_ONLY"),
        ("released_argument", "which was released"),
    ] {
        explained(&lab, "record", scenario, "misuse", &[words]);
    }
    let changed = explained(&lab, "explain", "changed_source", "misuse", &["host memory changes"]);
    assert_eq!(changed["certainty"], "proven");
}

#[test]
fn a_gate_says_that_it_needs_fingerprints() {
    let lab = Lab::pocl();
    recorded(&lab, "record", "changed_source", false);
    let gate = lab.clscope(&["summary", "--fail-on", "misuse", Lab::TRACE]).assert();
    assert_one_message(&gate.success(), "--contents");
}

#[test]
fn a_shared_kernel_is_mended_by_one_for_each_thread() {
    let lab = Lab::pocl();
    let finding = explained(&lab, "record", "shared_kernel", "misuse", &["threads overwrite"]);
    assert_holds(&finding["fix"], &["a kernel of its own"]);
    assert_eq!(finding["command_count"], 100);
    assert_eq!(faults(&lab.summary()).len(), 1);
}

#[test]
fn threads_that_overwrite_only_a_number_are_noticed_too() {
    let lab = Lab::pocl();
    lab.run("wrong", "shared_value").success();
    let findings = lab.summary()["findings"].to_string();
    assert!(findings.contains("threads overwrite"), "{findings}");
}

#[test]
fn races_come_in_tiers() {
    let lab = Lab::pocl();
    let proven = explained(&lab, "record", "unordered_upload", "race", &["a race between"]);
    assert_eq!(proven["certainty"], "proven");
    let summary = recorded(&lab, "record", "atomic_sums", false);
    let [atomics] = faults(&summary)[..] else { panic!("{}", summary["findings"]) };
    assert_eq!((&atomics["severity"], &atomics["certainty"]), (&"note".into(), &"possible".into()));
    assert_holds(&atomics["fix"], &["portability"]);
    assert!(!summary["verdict"].as_str().unwrap().contains(" race"), "{summary}");
}

#[test]
fn programs_that_only_look_wrong_have_no_fault() {
    let lab = Lab::pocl();
    for scenario in [
        "kernel_under_lock",
        "kernel_handed_over",
        "large_set_up",
        "in_place",
        "bandwidth_test",
        "late_buffers",
        "window_of_frames",
        "events_of_a_warm_up",
    ] {
        for command in ["record", "explain"] {
            let summary = recorded(&lab, command, scenario, false);
            assert_eq!(faults(&summary), [&Value::Null; 0], "{command} {scenario}");
        }
    }
}

#[test]
fn a_finding_is_set_aside_by_the_line_that_it_prints() {
    let lab = Lab::pocl();
    recorded(&lab, "explain", "unordered_upload", false);
    let gate = |flags: &[&str]| {
        lab.clscope(&["summary", "--fail-on", "race", Lab::TRACE]).args(flags).assert()
    };
    assert!(lab.printed(&["summary", Lab::TRACE]).contains("To set it aside: --ignore race:add\n"));
    for entry in ["race", "race:add", "RACE:A*", "race:in", "race:wrong.c"] {
        gate(&["--ignore", entry]).success().stderr("");
    }
    let summary = lab.summary_of(&["--ignore", "race", Lab::TRACE]);
    assert_eq!(faults(&summary)[0]["ignored"], true);
    assert!(!summary["verdict"].as_str().unwrap().contains(" race"), "{summary}");
    assert!(
        stderr(&gate(&["--ignore", "race:other"]).code(1))
            .contains("race:other matches no finding")
    );
    assert!(stderr(&gate(&["--ignore", "rase"]).code(2)).contains(r#"the nearest is "race""#));

    let text = "\u{feff}# Accepted\r\n\r\n Race : add  # known\r\nleak\r\n";
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &wide] {
        fs::write(lab.path("accepted"), bytes).unwrap();
        assert_one_message(
            &gate(&["--ignore-file", "accepted"]).success(),
            "line 4: leak matches no finding",
        );
    }
    fs::write(lab.path("accepted"), "race\nround-trap\n").unwrap();
    assert_one_message(&gate(&["--ignore-file", "accepted"]).code(2), "line 2: there is no rule");
    assert_one_message(&gate(&["--ignore-file", "missing"]).code(2), "cannot read the ignore file");
}
