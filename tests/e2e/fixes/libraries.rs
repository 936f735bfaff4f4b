//! The fixes that are made in a library's terms: pyopencl's pools, destructors, and StarPU's tasks.

use serde_json::Value;

use super::program::{Driver, Program, Safety, Trap, assert_offers, assert_withholds};
use crate::support::{Lab, checkout, findings, programs, python, stdout};

const CHANGE_SCHEDULER: &str = "change-scheduler";
const KEEP_ALIVE: &str = "keep-alive";
const FOR_TASKS: [&str; 3] = ["buffer-per-task", "mark-read-only", "free-queue"];
pub const KINDS: [&str; 5] =
    [CHANGE_SCHEDULER, KEEP_ALIVE, FOR_TASKS[0], FOR_TASKS[1], FOR_TASKS[2]];

#[test]
fn pyopencl_needs_a_pool_for_each_queue() {
    let command_line = [python().into(), programs::source("fixes/memory_pool.py").into()];
    let program = Program { command_line, driver: Driver::Pocl, flags: &["--stacks"] };
    let finding = program.assert_is_mended_by("pool-buffers", Safety::Safe);
    let advice = finding["fix"].as_str().unwrap();
    assert!(advice.contains("MemoryPool") && advice.contains("each queue"), "{advice}");
    assert_ne!(program.checksum("fixed one_pool"), program.checksum("fixed"));
}

#[test]
fn a_wait_in_a_destructor_is_mended_by_keeping_its_object() {
    let lab = Lab::without_driver();
    let executable = lab.path("keep_alive");
    // `fix.h` is C, which converts `void *` freely.
    let mut compiler = lab.command("c++");
    compiler.args(["-std=gnu++20", "-g", "-O1", "-fpermissive", "-w", "-o"]).arg(&executable);
    compiler.arg(programs::source("fixes/keep_alive.cpp")).arg("-lOpenCL").assert().success();
    let command_line = [executable.into(), "keep_alive".into()];
    let program = Program { command_line, driver: Driver::Simulated("gpu"), flags: &["--stacks"] };
    let finding = program.assert_is_mended_by(KEEP_ALIVE, Safety::Conditional);
    assert_eq!(finding["sites"][0]["function"], "Guard::~Guard");
    program.assert_is_not_harmed_by(KEEP_ALIVE, Trap::Guarded("counts"));
}

fn on_socl() -> Lab {
    let lab = Lab::pocl_and("libsocl-1.3.so.0").with("TEST_PLATFORM", "SOCL");
    lab.with("STARPU_OPENCL_ON_CPUS", "1").with("STARPU_SILENT", "1").with("STARPU_HOME", ".")
}

/// The checksum of `four_parts`, and its findings about tasks that no scheduler can spread.
fn held_tasks(variant: &str) -> (u64, Vec<Value>) {
    let lab = on_socl().with("TEST_VARIANT", variant);
    let mut recorder = lab.recorder();
    recorder.arg("--stacks").arg(programs::linked("fixes/scheduler")).arg("four_parts");
    let checksum = stdout(&mut recorder).trim().parse().unwrap();
    let summary = lab.summary();
    let found = FOR_TASKS.iter().flat_map(|kind| findings::with(&summary, "fix_kind", kind));
    let found = Vec::from_iter(found.cloned());
    if !found.is_empty() || variant.contains("chained") {
        assert_withholds(&summary, CHANGE_SCHEDULER, variant);
    }
    (checksum, found)
}

#[test]
fn what_keeps_tasks_in_turn_under_socl_is_named_with_the_line_that_made_it() {
    let (checksum, found) = held_tasks("fixed");
    assert_eq!(found, [""; 0]);
    let source = std::fs::read_to_string(programs::source("fixes/scheduler.c")).unwrap();
    for (variant, kind, code) in [
        ("one_buffer", "buffer-per-task", "new_buffer("),
        ("table", "mark-read-only", "cl_mem table"),
        ("in_order", "free-queue", "clCreateCommandQueue"),
        ("tied_queue", "free-queue", "clCreateCommandQueue"),
        ("tied_context", "free-queue", "clCreateContext"),
    ] {
        let (slow_checksum, found) = held_tasks(variant);
        let [finding] = &found[..] else { panic!("{variant}: {found:#?}") };
        assert_eq!((slow_checksum, &finding["fix_kind"]), (checksum, &kind.into()), "{variant}");
        let mut lines =
            finding["sites"].as_array().unwrap().iter().map(|site| {
                source.lines().nth(site["line"].as_u64().unwrap() as usize - 1).unwrap()
            });
        assert!(lines.any(|line| line.contains(code)), "{variant}: {finding:#}");
    }
}

#[test]
fn tasks_that_need_each_other_are_not_to_be_parted_unless_on_a_condition() {
    let (checksum, found) = held_tasks("one_buffer neighbours");
    assert_ne!(checksum, held_tasks("one_buffer neighbours fixed").0);
    assert_eq!(found[0]["safety"], "conditional");
    assert_eq!(held_tasks("one_buffer neighbours chained").1, [""; 0]);
}

/// Where a scheduler puts a task depends on timing, so the findings come from recorded runs. There is no
/// trap: StarPU keeps the dependencies of tasks under any scheduler.
#[test]
fn another_scheduler_is_offered_and_keeps_the_result() {
    let summary = |name: &str| {
        let trace = checkout().join(format!("tests/fixtures/corpus/{name}.clscope"));
        Lab::without_driver().summary_of(&[trace])
    };
    for name in ["socl-scheduler", "starpu-scheduler"] {
        assert_offers(&summary(name), CHANGE_SCHEDULER, Safety::Safe);
        assert_withholds(&summary(&format!("{name}-fixed")), CHANGE_SCHEDULER, "fixed");
    }

    let lab = on_socl();
    let checksum = |scheduler: &str| -> u64 {
        let mut program = lab.command(programs::linked("fixes/scheduler"));
        program.arg("two_tasks").env("STARPU_SCHED", scheduler);
        stdout(&mut program).trim().parse().unwrap()
    };
    assert_eq!(checksum("random"), checksum("dmda"));
}
