//! The meter and the schedule together, on made-up loops whose true costs are known.

use clscope_format::Stretch;

use super::cost::{OTHER_GPUS, TimingCost};
use super::meter::{ClockedWork, CommandKind, Meter};
use super::schedule::Schedule;

const BUDGET: f64 = 0.05;
const CALL_NS: u64 = 80;

#[derive(Clone, Copy)]
struct Program {
    commands_in_step: u64,
    command_ns: u64,
    timing_ns: u64,
    deep_ns: u64,
}

/// Returns the slow-down, and the stretch of each step.
fn run(program: Program) -> (f64, Vec<Stretch>) {
    run_after(0, 4_000_000_000, program)
}

/// The loop takes `loop_ns` untraced, and follows a start-up without commands.
fn run_after(start_up_ns: u64, loop_ns: u64, program: Program) -> (f64, Vec<Stretch>) {
    let mut schedule = Schedule::new(BUDGET, program.deep_ns > 0, TimingCost::on(OTHER_GPUS), 0);
    let (meter, mut now_ns, mut steps) = (Meter::default(), start_up_ns, Vec::new());
    let (step_ns, mut work) =
        (program.commands_in_step * program.command_ns, ClockedWork::default());
    for _ in 0..loop_ns / step_ns {
        steps.push(schedule.stretch);
        for at in 0..program.commands_in_step {
            let stretch = (schedule.cycle, schedule.stretch != Stretch::Quiet);
            let choice =
                meter.choose(CommandKind::new(1, at, 1), stretch, false, || schedule.rare_ns());
            let deep_ns = if schedule.stretch == Stretch::Deep { program.deep_ns } else { 0 };
            now_ns += program.command_ns + CALL_NS + deep_ns;
            now_ns += if choice.is_timed { program.timing_ns } else { 0 };
            work.evidence_ns += deep_ns;
            work.upkeep_ns += CALL_NS;
            if at + 1 == program.commands_in_step {
                meter.note_wait();
            }
            if let Some(is_at_wait) = meter.due_report(now_ns) {
                let mut tally = meter.take_tally(now_ns, is_at_wait, work);
                tally.deep_charge_ns = tally.evidence_ns;
                schedule.book(&tally, now_ns);
                if let Some(next) = schedule.next_stretch(&tally, now_ns) {
                    schedule.begin(next, now_ns);
                }
            }
        }
    }
    ((now_ns - start_up_ns) as f64 / (steps.len() as u64 * step_ns) as f64 - 1.0, steps)
}

fn bursts(steps: &[Stretch]) -> Vec<usize> {
    let is_quiet = |stretch: &Stretch| *stretch == Stretch::Quiet;
    let runs = steps.chunk_by(|a, b| is_quiet(a) == is_quiet(b));
    runs.filter(|run| !is_quiet(&run[0])).map(<[_]>::len).collect()
}

const DYNAMICS: Program =
    Program { commands_in_step: 28, command_ns: 10_000, timing_ns: 16_000, deep_ns: 0 };

#[test]
fn the_budget_is_kept_and_used_whatever_timing_costs() {
    for timing_ns in [1_000, 4_000, 16_000, 50_000] {
        let (slow_down, steps) = run(Program { timing_ns, ..DYNAMICS });
        assert!((BUDGET / 4.0..BUDGET / 2.0).contains(&slow_down), "{slow_down} at {timing_ns} ns");
        let bursts = bursts(&steps);
        let whole = &bursts[..bursts.len() - 1];
        assert!(whole.len() >= 5 && whole.iter().all(|&steps| steps >= 3), "{bursts:?}");
    }
}

#[test]
fn a_burst_holds_steps_that_are_longer_than_it_can_afford() {
    let (_, steps) = run(Program { commands_in_step: 700, ..DYNAMICS });
    let bursts = bursts(&steps);
    assert!(bursts.len() >= 2 && bursts[1] >= 3, "{bursts:?}");
}

#[test]
fn a_short_loop_after_a_long_start_keeps_the_budget_and_has_bursts_to_its_end() {
    for deep_ns in [0, 3_000, 30_000] {
        let program = Program { commands_in_step: 7, command_ns: 20_000, deep_ns, ..DYNAMICS };
        let (slow_down, steps) = run_after(10_000_000_000, 300_000_000, program);
        assert!(slow_down < BUDGET, "{slow_down} with {deep_ns} ns for a stack");
        assert!(!bursts(&steps[steps.len() * 2 / 3..]).is_empty(), "{:?}", bursts(&steps));
    }
}

#[test]
fn a_loop_whose_calls_take_the_budget_has_bursts_in_each_half_second() {
    let program = Program { commands_in_step: 33, command_ns: 2_000, deep_ns: 5_000, ..DYNAMICS };
    let (_, steps) = run_after(10_000_000_000, 2_000_000_000, program);
    for half_second in steps.chunks_exact(steps.len() / 4) {
        assert!(!bursts(half_second).is_empty(), "{:?}", bursts(&steps));
    }
}

#[test]
fn long_commands_are_all_timed() {
    let (_, steps) = run(Program { command_ns: 1_000_000, commands_in_step: 3, ..DYNAMICS });
    assert!(steps.iter().all(|&stretch| stretch == Stretch::Timed));
}

#[test]
fn costly_deep_evidence_comes_seldom_and_timing_goes_on() {
    let program = Program { command_ns: 1_000_000, commands_in_step: 3, ..DYNAMICS };
    let (slow_down, steps) = run(Program { deep_ns: 500_000, ..program });
    let deep_late = steps[steps.len() / 2..].iter().filter(|&&each| each == Stretch::Deep).count();
    assert!(slow_down < BUDGET && deep_late >= 3, "{slow_down}, {deep_late}");
    assert!(!steps.contains(&Stretch::Quiet));
}

#[test]
fn bursts_go_on_where_the_calls_alone_exceed_the_budget() {
    let (slow_down, steps) = run(Program { command_ns: 800, timing_ns: 500, ..DYNAMICS });
    let for_bursts = slow_down - CALL_NS as f64 / 800.0;
    assert!(for_bursts < BUDGET / 4.0 && bursts(&steps).len() >= 5, "{for_bursts}");
}
