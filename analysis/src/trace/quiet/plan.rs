//! Gives each untimed command its outcome and a first length, and holds what later stages need to know of it.

use rustc_hash::FxHashMap;

use super::Measurements;
use super::delays::{Delay, Delays};
use super::lengths::Line;
use super::likeness::{Size, Work};
use super::order::Order;
use crate::base::table::{CommandIndex, OperationIndex, Table};
use crate::trace::clock::NoTime;
use crate::trace::run::{Outcome, Run};

/// How a command may be moved.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Freedom {
    #[default]
    Fixed,
    InsideCall,
    Free,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub freedom: Freedom,
    /// These two are those of [`Line`].
    pub margin: f32,
    pub scatter: f32,
}

/// What like commands have in common.
#[derive(Clone, Copy, Default)]
pub(super) struct Kind {
    /// The same for all operations of one work.
    pub number: usize,
    pub delays: Delays,
    /// What the recorder's event added to those delays at most.
    pub event_ns: i64,
}

pub(super) struct Plan {
    pub estimates: Table<CommandIndex, Estimate>,
    kinds: Table<OperationIndex, Kind>,
}

impl Plan {
    /// Each estimated command starts with its call, until it is placed.
    pub fn make(run: &mut Run, order: &Order, measurements: &Measurements, from_ns: i64) -> Self {
        let Measurements { lengths, delays, endings } = measurements;
        // Finding peers reads the whole run's cells, and each new buffer makes a new operation.
        let mut known_peers = FxHashMap::default();
        let peers = run.operations.map(|operation| {
            if !operation.is_left_untimed() {
                return None;
            }
            let likeness = (Work::of(run, operation), Size::exact(operation));
            *known_peers.entry(likeness).or_insert_with(|| lengths.peers(run, operation))
        });
        let doubtful_from_ns =
            run.operations.map(|operation| endings.doubtful_from_ns(&run.catalog, operation));
        let mut numbers = FxHashMap::default();
        let mut known_delays = FxHashMap::default();
        let kinds = run.operations.map(|operation| {
            let next = numbers.len();
            let number = *numbers.entry(Work::of(run, operation)).or_insert(next);
            let delays = known_delays
                .entry((number, operation.bytes))
                .or_insert_with(|| delays.usual(run, operation));
            Kind { number, delays: *delays, event_ns: run.catalog.event_cost_ns(operation.queue) }
        });
        let mut lines: Table<OperationIndex, Option<Line>> = run.operations.map(|_| None);
        let mut estimates = run.commands.map(|_| Estimate::default());
        for &index in &order.commands {
            let command = &mut run.commands[index];
            let at_ns = run.calls[command.call].begin_ns;
            let operation = &run.operations[command.operation];
            let is_wanted = operation.is_left_untimed() && command.outcome != Outcome::Timed;
            if !is_wanted || at_ns < from_ns || at_ns > doubtful_from_ns[command.operation] {
                continue;
            }
            let Some(peers) = peers[command.operation] else {
                command.outcome = Outcome::Untimed(NoTime::NotSampled);
                continue;
            };
            let line = &mut lines[command.operation];
            line.take_if(|line| at_ns >= line.valid_until_ns);
            let line = line.get_or_insert_with(|| peers.around(at_ns));
            let length_ns = (line.length_ns(at_ns).round() as i64).clamp(0, run.trace_duration_ns);
            command.start_ns = at_ns;
            command.end_ns = at_ns + length_ns;
            command.outcome = Outcome::Estimated;
            command.class = operation.class(command.span());
            estimates[index] = Estimate {
                freedom: if line.runs_inside_call { Freedom::InsideCall } else { Freedom::Free },
                margin: line.margin as f32,
                scatter: line.scatter as f32,
            };
        }
        Self { estimates, kinds }
    }

    pub fn freedom(&self, command: CommandIndex) -> Freedom {
        self.estimates[command].freedom
    }

    pub fn kind(&self, run: &Run, command: CommandIndex) -> &Kind {
        &self.kinds[run.commands[command].operation]
    }

    /// The time from which the driver's delay before a command on an idle queue counts, and that delay.
    pub fn issue(&self, run: &Run, command: CommandIndex) -> (i64, Delay) {
        let call = run.call_of(command);
        if run.operation(command).blocking || self.freedom(command) == Freedom::InsideCall {
            (call.begin_ns, Delay::AfterCallBegan)
        } else {
            (call.end_ns, Delay::AfterCallEnded)
        }
    }

    /// Gives each operation the mean margin of its commands.
    pub fn note_margins(&self, run: &mut Run) {
        let mut sums_ns = run.operations.map(|_| [0.0; 2]);
        for (command, estimate) in run.commands.iter().zip(self.estimates.iter()) {
            if estimate.freedom != Freedom::Fixed {
                let length_ns = command.known_duration_ns().max(1) as f64;
                let [total_ns, margin_ns] = &mut sums_ns[command.operation];
                *total_ns += length_ns;
                *margin_ns += length_ns * f64::from(estimate.margin);
            }
        }
        for (operation, &[total_ns, margin_ns]) in run.operations.iter_mut().zip(sums_ns.iter()) {
            if total_ns > 0.0 {
                operation.margin = Some((margin_ns / total_ns) as f32);
            }
        }
    }
}
