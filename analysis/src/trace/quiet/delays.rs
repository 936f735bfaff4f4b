//! How long the driver takes before and after a command, as the timed ones show.

use enum_map::{Enum, EnumMap};
use rustc_hash::FxHashMap;

use super::likeness::Work;
use super::order::{Order, trusted_span};
use crate::base::hardware::{NVIDIA_EVENT_NS, QUEUED_GAP_NS, USUAL_EVENT_NS, USUAL_LATENCY_NS};
use crate::base::sample::{even_hash, percentile};
use crate::base::table::{CommandIndex, QueueIndex};
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Operation, Outcome, Run};

/// So many delays are kept of each kind: those of the commands whose ids hash lowest.
const MAX_SAMPLES: usize = 48;

#[derive(Clone, Copy, Enum)]
pub(super) enum Delay {
    /// From the begin of the enqueue call to the start, on an idle queue.
    AfterCallBegan,
    /// The same from the call's end. Negative where commands start inside their calls.
    AfterCallEnded,
    /// From the end of the command before it to its start.
    AfterCommand,
    /// From its end to the return of a wait for it.
    Waking,
}

/// The median, and half the range that holds most.
#[derive(Clone, Copy, Default)]
pub(super) struct Usual {
    pub ns: i64,
    pub scatter_ns: i64,
}

pub(super) type Delays = EnumMap<Delay, Usual>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sample {
    hash: u64,
    ns: i64,
}

type Samples = EnumMap<Delay, Vec<Sample>>;

/// The work, and the class of its bytes, since staging them takes time.
type Key = (Work, Option<u32>);

fn key_of(run: &Run, operation: &Operation) -> Key {
    (Work::of(run, operation), operation.bytes.and_then(u64::checked_ilog2))
}

#[derive(Default)]
pub(super) struct DelaySamples(FxHashMap<Key, Samples>);

impl DelaySamples {
    /// `run` is one block.
    pub fn of(run: &Run) -> Self {
        let mut all = Self::default();
        if !run.commands.iter().any(|command| command.outcome == Outcome::Timed) {
            return all;
        }
        let order = Order::of(run);
        let mut by_operation = FxHashMap::<_, Samples>::default();
        let mut add = |command: CommandIndex, delay: Delay, ns: i64| {
            let samples = by_operation.entry(run.commands[command].operation).or_default();
            samples[delay].push(Sample { hash: even_hash(run.id(command)), ns });
        };
        // For each command, the timed one that ended last among it and those before it. `None` where that
        // is not known.
        let mut latest = run.commands.map(|_| None::<CommandIndex>);
        let end_ns = |command: CommandIndex| run.commands[command].end_ns;
        for &command in &order.commands {
            let mut before = order.before(run, command).map(|before| latest[before]);
            let first = before.next().flatten();
            let ready = before.fold(first, |last, other| {
                Some(std::cmp::max_by_key(last?, other?, |&command| end_ns(command)))
            });
            if run.class(command) == Class::Ordering {
                latest[command] = ready;
            }
            let Some(ran) = trusted_span(run, command) else { continue };
            latest[command] = Some(command);
            let call = run.call_of(command);
            let issued_ns = if ran.end_ns <= call.end_ns { call.begin_ns } else { call.end_ns };
            match ready.map(end_ns) {
                Some(ready_ns) if ready_ns > issued_ns => {
                    add(command, Delay::AfterCommand, ran.start_ns - ready_ns);
                }
                None if order.before(run, command).next().is_some() => {}
                _ => {
                    add(command, Delay::AfterCallBegan, ran.start_ns - call.begin_ns);
                    add(command, Delay::AfterCallEnded, ran.start_ns - call.end_ns);
                }
            }
            if ran.end_ns <= call.end_ns && !run.operation(command).blocking {
                add(command, Delay::Waking, call.end_ns - ran.end_ns);
            }
        }
        for wait in order.waits.iter().filter(|wait| !wait.span.is_empty()) {
            let Some(last) = latest[order.commands[wait.position]] else { continue };
            if end_ns(last) > run.call_of(last).end_ns || run.operation(last).blocking {
                add(last, Delay::Waking, wait.span.end_ns - end_ns(last).max(wait.span.start_ns));
            }
        }
        for (operation, samples) in by_operation {
            all.add(key_of(run, &run.operations[operation]), samples);
        }
        all
    }

    fn add(&mut self, key: Key, more: Samples) {
        let samples = self.0.entry(key).or_default();
        for (delay, more) in more {
            let samples = &mut samples[delay];
            samples.extend(more);
            if samples.len() > MAX_SAMPLES {
                samples.select_nth_unstable(MAX_SAMPLES);
                samples.truncate(MAX_SAMPLES);
                samples.shrink_to(2 * MAX_SAMPLES);
            }
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (key, samples) in other.0 {
            self.add(key, samples);
        }
        self
    }

    /// Where no timed command shows a delay, it is the usual one of drivers, and as uncertain as it is long.
    pub fn usual(&self, run: &Run, operation: &Operation) -> Delays {
        if operation.class(None) == Class::Ordering {
            return Delays::default();
        }
        let samples = self.0.get(&key_of(run, operation));
        Delays::from_fn(|delay| {
            let default_ns = match delay {
                Delay::AfterCommand => QUEUED_GAP_NS,
                _ => USUAL_LATENCY_NS / 2,
            };
            let measured = samples.and_then(|samples| usual(&samples[delay]));
            measured.unwrap_or(Usual { ns: default_ns, scatter_ns: default_ns })
        })
    }
}

fn usual(samples: &[Sample]) -> Option<Usual> {
    let at = |percent| percentile(samples.iter().map(|sample| sample.ns), percent);
    let ns = at(50)?;
    let scatter_ns = if samples.len() < 3 { ns.abs() } else { (at(90)? - at(10)?) / 2 };
    Some(Usual { ns, scatter_ns })
}

impl Catalog {
    /// What timing a command on this queue costs. A program that profiles its queue pays that anyway.
    pub(crate) fn event_cost_ns(&self, queue: QueueIndex) -> i64 {
        match self.queues[queue].device {
            Some(_) if self.queues[queue].profiling => 0,
            Some(device) if self.devices[device].info.vendor.contains("NVIDIA") => NVIDIA_EVENT_NS,
            _ => USUAL_EVENT_NS,
        }
    }
}
