//! The fixes that are made in a library's terms: pyopencl's pools, and StarPU's scheduler.

use super::program::{Driver, Program, Safety, assert_offers, assert_withholds};
use crate::support::{Lab, checkout, programs, python, stdout};

pub const CHANGE_SCHEDULER: &str = "change-scheduler";

#[test]
fn pyopencl_needs_a_pool_for_each_queue() {
    let command_line = [python().into(), programs::source("fixes/memory_pool.py").into()];
    let program = Program { command_line, driver: Driver::Pocl, flags: &["--stacks"] };
    let finding = program.assert_is_mended_by("pool-buffers", Safety::Safe);
    let advice = finding["fix"].as_str().unwrap();
    assert!(advice.contains("MemoryPool") && advice.contains("each queue"), "{advice}");
    assert_ne!(program.checksum("fixed one_pool"), program.checksum("fixed"));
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

    let lab = Lab::pocl_and("libsocl-1.3.so.0").with("TEST_PLATFORM", "SOCL");
    let lab =
        lab.with("STARPU_OPENCL_ON_CPUS", "1").with("STARPU_SILENT", "1").with("STARPU_HOME", ".");
    let checksum = |scheduler: &str| -> u64 {
        let mut program = lab.command(programs::linked("fixes/scheduler"));
        program.arg("two_tasks").env("STARPU_SCHED", scheduler);
        stdout(&mut program).trim().parse().unwrap()
    };
    assert_eq!(checksum("random"), checksum("dmda"));
}
