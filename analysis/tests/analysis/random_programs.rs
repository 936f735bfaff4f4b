//! Properties that hold for every program.

use std::collections::BTreeSet;
use std::ops::Range;

use clscope_analysis::Trace;
use clscope_analysis::synthetic::{Handle, Script, Step};
use clscope_format::{AccessMode, CommandKind, ThreadId};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::bench::*;

/// Queues 0 and 1 are in order, and 2 and 3 are not.
const QUEUES: usize = 4;

#[derive(Clone, Debug)]
enum Action {
    Enqueue(Enqueue),
    Finish(usize),
    Wait(Index),
    Compute(u64),
    SwitchThread(u32),
}

#[derive(Clone, Debug)]
struct Enqueue {
    queue: usize,
    kind: CommandKind,
    blocking: bool,
    duration_ns: u64,
    waits: Vec<Index>,
    /// A buffer, a range, and whether it is written.
    touches: Vec<(usize, Range<u64>, bool)>,
}

fn programs() -> impl Strategy<Value = Vec<Action>> {
    use CommandKind::*;
    let touch = (0..4usize, 0..4u64, 1..5u64, prop::bool::weighted(0.3));
    let touch =
        touch.prop_map(|(buffer, start, length, writes)| (buffer, start..start + length, writes));
    let kind = select(&[Kernel, Kernel, Kernel, Write, Read, Marker, Barrier][..]);
    let parts = (
        0..QUEUES,
        kind,
        prop::bool::weighted(0.1),
        1..MS,
        prop::collection::vec(any::<Index>(), 0..4),
        prop::collection::vec(touch, 0..3),
    );
    let enqueue = parts.prop_map(|(queue, kind, blocking, duration_ns, waits, mut touches)| {
        touches.retain(|_| !matches!(kind, Marker | Barrier));
        // A kernel that starts inside a buffer was given a pointer, and its reach is unknown.
        if kind == Kernel {
            for (_, range, _) in &mut touches {
                range.start = 0;
            }
        }
        Action::Enqueue(Enqueue { queue, kind, blocking, duration_ns, waits, touches })
    });
    let action = prop_oneof![
        12 => enqueue,
        1 => (0..QUEUES).prop_map(Action::Finish),
        1 => any::<Index>().prop_map(Action::Wait),
        1 => (0..MS).prop_map(Action::Compute),
        1 => (0..3u32).prop_map(Action::SwitchThread),
    ];
    prop::collection::vec(action, 1..40)
}

/// The program's commands, each with everything that the specification puts before it.
type Truth = Vec<(Enqueue, Handle, BTreeSet<usize>)>;

fn play(actions: &[Action]) -> (Trace, Truth) {
    let mut script = Script::default();
    let devices = [(); 2].map(|()| script.device("GPU", |_| {}));
    let queues: Vec<_> =
        (0..QUEUES).map(|queue| script.queue(devices[queue % 2], queue >= 2)).collect();
    let buffers = [(); 4].map(|()| script.buffer(8, |_| {}));
    let (mut truth, mut host_knows) = (Truth::new(), BTreeSet::new());
    for action in actions {
        let with_past = |command: usize| truth[command].2.iter().copied().chain([command]);
        let in_queue = |queue: usize| {
            Vec::from_iter((0..truth.len()).filter(|&at| truth[at].0.queue == queue))
        };
        match action {
            Action::Compute(ns) => script.now_ns += ns,
            Action::SwitchThread(thread) => script.thread = ThreadId(*thread),
            Action::Finish(queue) => {
                script.finish_queue(queues[*queue]);
                host_knows.extend(in_queue(*queue).into_iter().flat_map(with_past));
            }
            Action::Wait(_) if truth.is_empty() => {}
            Action::Wait(which) => {
                script.wait(&[which.get(&truth).1]);
                host_knows.extend(with_past(which.index(truth.len())));
            }
            Action::Enqueue(enqueue) => {
                let waits = Vec::from_iter(
                    enqueue
                        .waits
                        .iter()
                        .filter(|_| !truth.is_empty())
                        .map(|w| w.index(truth.len())),
                );
                let waits_for_all = waits.is_empty()
                    && matches!(enqueue.kind, CommandKind::Marker | CommandKind::Barrier);
                let by_queue = in_queue(enqueue.queue).into_iter().filter(|&earlier| {
                    enqueue.queue < 2
                        || waits_for_all
                        || truth[earlier].0.kind == CommandKind::Barrier
                });
                let mut past: BTreeSet<_> =
                    by_queue.chain(waits.iter().copied()).flat_map(with_past).collect();
                past.extend(&host_knows);
                let mut step = Step::new(queues[enqueue.queue], enqueue.kind, enqueue.duration_ns);
                for (buffer, range, writes) in enqueue.touches.clone() {
                    step = step.touching(
                        buffers[buffer],
                        if writes { AccessMode::Write } else { AccessMode::Read },
                        range,
                    );
                }
                step.command.blocking = enqueue.blocking;
                step.waits = waits.iter().map(|&earlier| truth[earlier].1).collect();
                if enqueue.blocking {
                    host_knows.extend(past.iter().copied().chain([truth.len()]));
                }
                truth.push((enqueue.clone(), script.enqueue(step), past));
            }
        }
    }
    (script.open(), truth)
}

/// Every racing pair, with its buffer.
fn brute_force_races(truth: &Truth) -> BTreeSet<(usize, usize, usize)> {
    let mut races = BTreeSet::new();
    for (second, (later, _, past)) in truth.iter().enumerate() {
        for first in (0..second).filter(|first| !past.contains(first)) {
            for (a, b) in truth[first]
                .0
                .touches
                .iter()
                .flat_map(|a| later.touches.iter().map(move |b| (a, b)))
            {
                if a.0 == b.0 && (a.2 || b.2) && a.1.start < b.1.end && b.1.start < a.1.end {
                    races.insert((a.0, first, second));
                }
            }
        }
    }
    races
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn races_agree_with_brute_force(actions in programs()) {
        let (trace, truth) = play(&actions);
        let (expected, analysis) = (brute_force_races(&truth), analysis_of(&trace));
        let mut by_time = Vec::from_iter(analysis.run.commands.indexes());
        by_time.sort_by_key(|&command| analysis.run.call_of(command).begin_ns);
        let position = |command| by_time.iter().position(|&other| other == command).unwrap();
        let found = analysis.races.found.iter().map(|race| (race.memory.0 as usize, position(race.first.0), position(race.second.0)));
        let found = BTreeSet::from_iter(found);
        prop_assert!(found.is_subset(&expected), "{found:?} against {expected:?}");
        let buffers = |races: &BTreeSet<(usize, usize, usize)>| BTreeSet::from_iter(races.iter().map(|race| race.0));
        prop_assert_eq!(buffers(&found), buffers(&expected));
    }

    #[test]
    fn every_split_adds_up(actions in programs()) {
        let (trace, _) = play(&actions);
        let analysis = analysis_of(&trace);
        let (totals, run) = (analysis.totals(), &analysis.run);
        let path = totals.critical_path;
        let parts_ns = [path.kernel_ns, path.transfer_ns, path.host_ns, path.other_ns];
        prop_assert!(parts_ns.iter().all(|&ns| ns >= 0));
        prop_assert_eq!(parts_ns.iter().sum::<i64>(), trace.duration_ns);
        for device in totals.devices.iter() {
            prop_assert_eq!(device.kernel_ns + device.exposed_transfer_ns + device.other_ns + device.idle_ns, trace.duration_ns);
            prop_assert_eq!(device.idle.parts().iter().map(|part| part.1).sum::<i64>(), device.idle_ns);
        }
        for command in run.commands.indexes() {
            let Some(slack_ns) = analysis.slack_ns(command) else { continue };
            prop_assert!(slack_ns >= 0 && (slack_ns == 0 || !analysis.is_critical(command)));
        }
        prop_assert_eq!(analysis.replayed_duration_ns(), trace.duration_ns);
        for finding in summary_of(&trace).findings {
            prop_assert!(finding.saving_ns.is_none_or(|ns| (0..=trace.duration_ns).contains(&ns)));
        }
    }
}
