//! Windows stay small, and objects stay themselves, however long a program runs.

use clscope_analysis::synthetic::{Handle, Step};
use clscope_analysis::{MemoryIndex, Pass, Report, Trace};
use clscope_format::{AccessMode, CommandKind, Fact};

use crate::bench::{Bench, US};

const WINDOW_CALLS: u64 = 1000;

/// Launches on four out-of-order queues, of which the host awaits none until the end. Where they are
/// `ordered`, each follows the last users of two of 50 buffers.
fn unawaited_launches(count: usize, ordered: bool) -> Trace {
    let mut bench = Bench::gpus(1);
    let device = bench.devices[0];
    let queues = [(); 4].map(|()| bench.queue(device, true));
    let mut last_users: [Option<Handle>; 50] = [None; 50];
    let mut state = 1_u64;
    let mut draw = |choices: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % choices
    };
    for number in 1..=count {
        let buffers = [draw(25), 25 + draw(25)];
        let mut step = Step::kernel(queues[draw(4)], bench.work, US);
        if ordered {
            step = buffers.iter().filter_map(|&buffer| last_users[buffer]).fold(step, Step::after);
        }
        let launch = bench.enqueue(step);
        for buffer in buffers {
            last_users[buffer] = Some(launch);
        }
        bench.now_ns = launch.end_ns + US;
        if (number as u64).is_multiple_of(WINDOW_CALLS) {
            bench.flush();
        }
    }
    for queue in queues {
        bench.finish_queue(queue);
    }
    bench.script.open()
}

/// How many commands each window of a pass holds.
fn held_commands(trace: &Trace) -> Vec<usize> {
    let mut pass = Pass::new(trace, trace.span(), WINDOW_CALLS);
    pass.windows().map(|window| window.unwrap().run.commands.len()).collect()
}

#[test]
fn a_random_graph_goes_through_windows_of_bounded_size() {
    let held = held_commands(&unawaited_launches(20_000, true));
    assert!(held.iter().all(|&commands| commands < 2 * WINDOW_CALLS as usize), "{held:?}");
}

#[test]
fn the_commands_of_released_queues_are_not_handed_on() {
    let mut bench = Bench::gpus(1);
    let device = bench.devices[0];
    for number in 1..=5 * WINDOW_CALLS {
        let queue = bench.queue(device, false);
        let launch = Step::kernel(queue, bench.work, US).blocking();
        bench.enqueue(launch);
        let at_ns = bench.host_ns();
        bench.fact(Fact::Released { id: queue, at_ns });
        if number.is_multiple_of(WINDOW_CALLS) {
            bench.flush();
        }
    }
    let held = held_commands(&bench.script.open());
    assert!(held.iter().all(|&commands| commands < WINDOW_CALLS as usize + 100), "{held:?}");
}

#[test]
fn commands_that_all_stay_open_cost_work_in_proportion() {
    const LAUNCHES: usize = 100_000;
    let held = held_commands(&unawaited_launches(LAUNCHES, false));
    // To hand all of them on through each of the 100 windows would take 50 times their number.
    assert!(held.iter().sum::<usize>() < 6 * LAUNCHES, "{held:?}");
}

#[test]
fn each_of_many_like_buffers_keeps_its_lifetime_and_its_faults() {
    const BUFFERS: usize = 20_000;
    const RACING: usize = 19_000;
    let mut bench = Bench::gpus(2);
    let mut lifetimes = Vec::new();
    for number in 0..BUFFERS {
        let created_ns = bench.now_ns as i64;
        let id = bench.buffer(64, |_| ());
        // Nothing orders one buffer's fill after that of the buffer before it.
        for device in number..=number + usize::from(number == RACING) {
            let queue = bench.queues[device % 2];
            bench.enqueue(Step::new(queue, CommandKind::Fill, US).touching(
                id,
                AccessMode::Write,
                0..64,
            ));
            bench.now_ns += 4 * US;
        }
        let at_ns = bench.host_ns();
        bench.fact(Fact::Released { id, at_ns });
        lifetimes.push((created_ns, Some(bench.now_ns as i64)));
        if number % 500 == 499 {
            for queue in bench.queues.clone() {
                bench.finish_queue(queue);
            }
            bench.flush();
        }
    }
    let first = bench.buffers.len();
    let trace = bench.script.open();
    let memories = &trace.catalog.memories;
    let stored = memories.indexes().skip(first).map(|memory| memories.lifetime(memory));
    assert!(stored.map(|lifetime| (lifetime.created_ns, lifetime.released_ns)).eq(lifetimes));

    let report = Report::in_windows(&trace, trace.span(), WINDOW_CALLS, &mut |_| ()).unwrap();
    let is_fault = |rule| ["race", "leak", "misuse"].contains(&rule);
    let faults = Vec::from_iter(report.findings.iter().filter(|finding| is_fault(finding.rule)));
    let [race] = faults[..] else { panic!("{faults:?}") };
    let buffer = trace.catalog.memory_label(MemoryIndex((first + RACING) as u32));
    assert!(race.rule == "race" && race.message.contains(&buffer), "{race:?}");
}
