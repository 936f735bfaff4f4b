//! A job of many ranks folds into one screen, which names the straggler and its cause.

use std::fs;

use clscope_analysis::synthetic::{Script, Step};
use clscope_format::{CommandKind, Fact, Frame, HostSample, Process, StackId, ThreadWatched};
use serde_json::{Value, json};

use crate::support::{Lab, programs, stdout};

/// What one made-up rank does in each of 50 steps of 30 ms.
#[derive(Clone, Copy)]
pub struct Work {
    kernel: &'static str,
    device: &'static str,
    kernel_ns: u64,
    upload_bytes: u64,
    step_ns: u64,
    /// Where `--host` finds it running between its steps.
    sampled_module: Option<&'static str>,
}

pub const USUAL: Work = Work {
    kernel: "add",
    device: "GPU",
    kernel_ns: 10_000_000,
    upload_bytes: 1000,
    step_ns: 30_000_000,
    sampled_module: None,
};

/// Writes `rank-N.clscope` for each number, on hosts of eight ranks, and returns the names.
pub fn generate(
    lab: &Lab,
    numbers: std::ops::Range<u32>,
    work: impl Fn(u32) -> Work,
) -> Vec<String> {
    let names = numbers.map(|number| {
        let mut script = Script::default();
        let work = work(number);
        script.fact(Fact::Process(Process {
            pid: 100 + number % 8,
            host: format!("node{}", number / 8),
            command_line: vec!["lockstep".into()],
            monotonic_ns: script.host_ns(),
            wall_ns: 1_790_000_000_000_000_000,
            ..Process::default()
        }));
        let device = script.device(work.device, |_| ());
        let (queue, kernel) = (script.queue(device, false), script.kernel(work.kernel));
        let (bytes, buffer) = (work.upload_bytes, script.buffer(work.upload_bytes, |_| ()));
        // No two ranks are quite the same.
        let kernel_ns = work.kernel_ns + u64::from(number * 37 % 11) * 20_000;
        let (stack, thread) = (StackId(1), script.thread);
        if let Some(module) = work.sampled_module {
            let frames = vec![Frame { module: module.into(), ..Frame::default() }];
            script.fact(Fact::Stack { id: stack, frames });
            let at_ns = script.host_ns();
            script.writer.evidence(0, thread, at_ns, at_ns, &ThreadWatched).unwrap();
        }
        for step in 1..=50 {
            let upload =
                script.enqueue(Step::transfer(queue, CommandKind::Write, buffer, bytes, bytes));
            script.enqueue(Step::kernel(queue, kernel, kernel_ns).after(upload));
            script.finish_queue(queue);
            if work.sampled_module.is_some() {
                let (at_ns, sample) =
                    (script.host_ns() + 1000, HostSample { stack, weight_ns: 1000 });
                script.writer.evidence(0, thread, at_ns, at_ns, &sample).unwrap();
            }
            script.now_ns = script.now_ns.max(step * work.step_ns);
        }
        let name = format!("rank-{number}.clscope");
        fs::write(lab.path(&name), script.finish()).unwrap();
        name
    });
    names.collect()
}

/// Runs `lockstep.c` on four ranks, with `clscope` and these words before it.
pub fn mpirun(lab: &Lab, recorder: &[&str], arguments: &[&str]) -> Vec<String> {
    let program = programs::compile("lockstep", "lockstep", &["-lOpenCL", "-l:libmpi.so.40"]);
    let mut mpirun = lab.command("mpirun");
    mpirun.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "-n",
        "4",
        env!("CARGO_BIN_EXE_clscope"),
    ]);
    mpirun.args(recorder).args(["-qo", "rank-%q{OMPI_COMM_WORLD_RANK}.clscope"]);
    mpirun.arg(program).args(arguments).assert().success();
    (0..4).map(|number| format!("rank-{number}.clscope")).collect()
}

fn ranks_of(count: u32, work: impl Fn(u32) -> Work) -> Value {
    let lab = Lab::without_driver();
    lab.summary_of(&generate(&lab, 0..count, work))["ranks"].take()
}

#[test]
fn sixty_four_ranks_fit_a_screen() {
    let lab = Lab::without_driver();
    let slow = Work { kernel_ns: 25_000_000, ..USUAL };
    let names = generate(&lab, 0..64, |number| if number == 17 { slow } else { USUAL });
    let text = stdout(lab.clscope(&["summary"]).args(&names));
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    for phrase in ["Rank 17 (node2, pid 101) is the straggler", "add take 2.5 times", "0-16, 18-63"]
    {
        assert!(words.contains(phrase), "{text}");
    }
    assert!(words.contains("probably wait for it") && text.lines().count() <= 50, "{text}");
}

#[test]
fn each_cause_is_named() {
    for (slow, part, phrase) in [
        (Work { kernel_ns: 20_000_000, device: "Old GPU", ..USUAL }, "kernel_ns", "on its Old GPU"),
        (Work { upload_bytes: 9_000_000, ..USUAL }, "exposed_transfer_ns", "times the bytes"),
        (Work { step_ns: 45_000_000, ..USUAL }, "host_ns", "it takes 4"),
    ] {
        let found =
            ranks_of(8, |number| if number == 5 { slow } else { USUAL })["straggler"].take();
        assert!(found["rank"] == 5 && found["part"] == part, "{found}");
        assert!(found["message"].as_str().unwrap().contains(phrase), "{found}");
    }
}

#[test]
fn neither_chance_nor_another_role_makes_a_straggler() {
    let alike = ranks_of(16, |_| USUAL);
    assert!(alike["straggler"].is_null() && alike["groups"] == json!([Vec::from_iter(0..16)]));
    let drawing = Work { kernel: "draw", kernel_ns: 25_000_000, ..USUAL };
    let mixed = ranks_of(4, |number| if number == 0 { drawing } else { USUAL });
    assert!(mixed["straggler"].is_null() && mixed["groups"] == json!([[1, 2, 3], [0]]), "{mixed}");
    assert!(ranks_of(3, |_| USUAL).is_null());
}

#[test]
fn a_real_job_names_the_rank_that_launches_more() {
    let lab = Lab::simulated();
    let mut names = mpirun(&lab, &["record"], &["30", "2", "launches"]);
    // The launcher's numbers count, and not the files' names or their order.
    fs::rename(lab.path(&names[2]), lab.path("9.clscope")).unwrap();
    names[2] = "9.clscope".into();
    names.reverse();
    let found = lab.summary_of(&names)["ranks"]["straggler"].take();
    let message = found["message"].as_str().unwrap();
    assert!(found["rank"] == 2 && message.contains("launches add 3.0 times as often"), "{found}");
}

#[test]
fn processes_that_run_one_after_another_are_no_job() {
    for numbering in ["", "OMPI_COMM_WORLD_RANK=$number"] {
        let lab = Lab::simulated();
        let script = format!(r#"for number in 0 1 2 3 4; do {numbering} "$0" ordinary; done"#);
        lab.recorder().args(["sh", "-c", &script]).arg(programs::linked("work")).assert().success();
        let summary = lab.summary();
        assert_eq!(summary["processes"].as_array().unwrap().len(), 5);
        assert_eq!(summary["ranks"], Value::Null, "{numbering}");
    }
}

#[test]
fn samples_tell_a_slow_host_from_those_that_wait_for_it() {
    let running_in = |slow: &'static str| {
        let module = move |number| if number == 1 { slow } else { "/usr/lib/libmpi.so.40" };
        ranks_of(4, |number| Work { sampled_module: Some(module(number)), ..USUAL })["straggler"]
            .take()
    };
    let found = running_in("/opt/solver");
    assert!(found["rank"] == 1 && found["part"] == "running_ns", "{found}");
    assert!(running_in("/usr/lib/libmpich.so.12").is_null());
}
