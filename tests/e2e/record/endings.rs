//! Nothing is lost, however the program or the recorder ends.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use clscope_format::{Exit, Fact};

use crate::support::{Lab, assert_one_message, programs, wait_until};

#[track_caller]
fn assert_ten_of_thirteen(lab: &Lab, scenario: &str) {
    assert_eq!(lab.contents().counts(), (13, 10), "{scenario}");
    let summary = lab.summary();
    assert!(summary["unfinished_commands"] == 3 && summary["complete"] == true, "{summary}");
}

#[test]
fn every_ending_keeps_all_enqueues_and_the_awaited_times() {
    let endings = [
        ("returns", 0),
        ("exits_at_once", 3),
        ("execs", 0),
        ("aborts", 128 + libc::SIGABRT),
        ("faults", 128 + libc::SIGSEGV),
        ("is_killed", 128 + libc::SIGKILL),
        ("waits_indirectly", 128 + libc::SIGKILL),
    ];
    for (scenario, status) in endings {
        let lab = Lab::pocl();
        lab.run("endings", scenario).code(status);
        assert_ten_of_thirteen(&lab, scenario);
    }
}

#[test]
fn work_in_exit_handlers_and_work_never_waited_for_is_timed() {
    for scenario in ["works_at_exit", "never_waits"] {
        let lab = Lab::simulated();
        lab.run("endings", scenario);
        assert_eq!(lab.contents().counts(), (10, 10), "{scenario}");
    }
}

/// Returns the recorder and the program's pid, once the program has announced it.
fn start(lab: &Lab, scenario: &str) -> (Child, i32) {
    let mut recorder = lab.process(env!("CARGO_BIN_EXE_clscope"));
    recorder.args(["record", "--quiet", "-o", Lab::TRACE]).arg(programs::linked("endings"));
    let mut recorder =
        recorder.arg(scenario).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let pid = next_announcement(&mut recorder);
    (recorder, pid)
}

fn next_announcement(recorder: &mut Child) -> i32 {
    let lines = BufReader::new(recorder.stdout.as_mut().unwrap()).lines();
    lines.map(Result::unwrap).next().unwrap().parse().unwrap()
}

#[test]
fn signals_are_forwarded_and_the_stuck_call_is_named() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1] {
        let lab = Lab::simulated();
        let (mut recorder, pid) = start(&lab, "hangs");
        let is_asleep =
            || fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("State:\tS");
        wait_until("the program is in clFinish", is_asleep);
        // SAFETY: it takes two numbers, and the pid is that of our own child.
        unsafe { libc::kill(recorder.id() as i32, signal) };
        assert_eq!(recorder.wait().unwrap().code(), Some(128 + signal));
        assert_ten_of_thirteen(&lab, "hangs");
        let trace = lab.contents();
        assert_eq!(facts!(trace, Exit), [&Exit::Signal(signal)]);
        let stuck = trace.all(|fact| match fact {
            Fact::StuckCall { function, .. } => {
                Some(&facts!(trace, Functions)[0][usize::from(*function)])
            }
            _ => None,
        });
        assert_eq!(stuck, ["clFinish"]);
    }
}

#[test]
fn what_a_killed_recorder_left_opens_and_can_be_completed() {
    let lab = Lab::simulated();
    let (mut recorder, _) = start(&lab, "on_request");
    let mut input = recorder.stdin.take().unwrap();
    wait_until("ten commands are packed", || lab.contents().counts() == (10, 10));
    let early = lab.clscope(&["pack", Lab::TRACE]).assert();
    assert_one_message(&early.code(2), "still being recorded");
    recorder.kill().unwrap();
    let pid = {
        input.write_all(b"\n").unwrap();
        next_announcement(&mut recorder)
    };
    recorder.wait().unwrap();
    let cut = lab.summary();
    assert!(cut["commands"] == 10 && cut["complete"] == false, "{cut}");

    assert_one_message(&lab.clscope(&["pack", Lab::TRACE]).assert().code(2), "still runs");

    drop(input);
    let status = || fs::read_to_string(format!("/proc/{pid}/status"));
    let has_ended =
        |status: String| status.contains("State:\tZ") && status.contains("Threads:\t1\n");
    wait_until("the program has ended", || status().map_or(true, has_ended));
    lab.clscope(&["pack", Lab::TRACE]).assert().success();
    assert_eq!((lab.contents().counts(), &lab.summary()["complete"]), ((20, 20), &true.into()));
    assert_eq!(fs::read_dir(lab.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_full_disk_stops_the_recording_and_not_the_program() {
    // A limit on the size of files stands in for the disk: for the program, and then for both.
    let scripts = [
        r#"exec "$0" record -qo t.clscope sh -c 'ulimit -f 64; exec "$@"' sh "$@""#,
        r#"exec "$0" record -qo t.clscope sh -c 'prlimit -p $PPID -f32768; ulimit -f 64; exec "$@"' sh "$@""#,
    ];
    for script in scripts {
        let lab = Lab::simulating("cpu");
        let mut shell = lab.command("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_clscope")]).arg(programs::linked("work"));
        assert_one_message(&shell.arg("mixed_lengths").assert().success(), "will be incomplete");
        let summary = lab.summary();
        assert!(
            summary["complete"] == false
                && (1..5000).contains(&summary["commands"].as_u64().unwrap())
        );
    }
}

#[test]
fn a_signal_after_the_programs_end_stops_our_work_and_keeps_the_trace() {
    let lab = Lab::simulated();
    // The signal comes as `record` asks whether it has a terminal to show its progress on.
    let mut strace = lab.command("strace");
    strace.args(["-o", "/dev/null", "-e", "trace=ioctl", "-e", "inject=ioctl:signal=INT"]);
    strace.args([env!("CARGO_BIN_EXE_clscope"), "explain", "-o", Lab::TRACE]);
    let run = strace.arg(programs::linked("work")).arg("ordinary").assert();
    assert_one_message(&run.code(128 + libc::SIGINT), "the trace is kept");
    assert_eq!((lab.contents().commands.len(), &lab.summary()["complete"]), (14, &true.into()));
    assert_eq!(fs::read_dir(lab.path("tmp")).unwrap().count(), 0);
}
