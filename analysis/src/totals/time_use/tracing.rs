//! The one figure for what tracing cost, and its place among the parts of the run.
//!
//! The recorder's work on stacks and fingerprints is measured. What it takes to record calls and to time
//! commands is estimated, and is then taken out of the parts in which that time must lie.

use clscope_format::FoldedCalls;
use itertools::Itertools;

use super::split::{Part, TimeSplit};
use crate::model::loops::{StepTime, Steps, Structure};
use crate::model::own_cost::OwnCost;
use crate::thresholds::{
    COMPARED_STEPS, MIN_QUIET_STEPS, MIN_SPARE_HOST_SHARE, NEGLIGIBLE_TRACING_SHARE,
};
use crate::totals::Totals;
use crate::trace::catalog::{Catalog, TracingCost};

/// One phase of the run, with the commands by which it shares in the cost.
pub(super) struct Payer<'a> {
    pub split: &'a mut TimeSplit,
    /// `None` where the recorder kept no account.
    pub accounted: Option<TracingCost>,
    pub commands: f64,
    pub timed_commands: f64,
}

/// Moves the cost into each payer's [`Part::Tracing`], which already holds the recorder's measured work.
/// What a phase has no time for was hidden behind its devices, and is no cost.
pub(super) fn book(
    catalog: &Catalog,
    structure: &Structure,
    totals: &Totals,
    payers: &mut [Payer],
) -> OwnCost {
    let timing = Timing::of(catalog, structure, totals);
    let all_calls_ns = recording_calls_ns(catalog, totals);
    let unblocked = 1.0 - totals.host_blocked_ns as f64 / totals.span.duration_ns().max(1) as f64;
    let commands = payers.iter().map(|payer| payer.commands).sum::<f64>().max(1.0);
    let timed_commands = payers.iter().map(|payer| payer.timed_commands).sum::<f64>().max(1.0);
    let mut cost = OwnCost {
        calls_per_command_ns: (all_calls_ns / totals.commands.max(1) as f64) as i64,
        measured_event_ns: timing.measured_event_ns,
        ..OwnCost::default()
    };
    for payer in payers {
        let split = &mut *payer.split;
        cost.spent.own_work_ns += split[Part::Tracing];
        let mut timing_ns = timing.total_ns * payer.timed_commands / timed_commands;
        // Calls cost nothing while the host is waiting anyway.
        let mut calls_ns = all_calls_ns * unblocked * payer.commands / commands;
        if let Some(accounted) = payer.accounted {
            timing_ns = accounted.timing_ns as f64;
            calls_ns = accounted.calls_ns as f64 * exposed_share(split, totals.host_blocked_ns);
        }
        cost.spent.timing_ns += split.shift(Part::Latency, Part::Tracing, timing_ns as i64);
        let host =
            if split[Part::Running] > split[Part::Host] { Part::Running } else { Part::Host };
        let between_calls_ns = split.shift(host, Part::Tracing, calls_ns as i64);
        // The rest lies inside the driver's calls, or while a command was on its way.
        let rest_ns =
            if payer.accounted.is_some() { calls_ns as i64 - between_calls_ns } else { 0 };
        cost.spent.calls_ns +=
            between_calls_ns + split.shift(Part::Latency, Part::Tracing, rest_ns);
    }
    let base_ns = structure.looping.unwrap_or(totals.span).duration_ns();
    cost.is_negligible = cost.spent.total_ns() as f64 <= base_ns as f64 * NEGLIGIBLE_TRACING_SHARE;
    cost
}

/// The share of the host's work that its devices do not hide. They hide it only where they are kept
/// busy and the host has time to spare, which shows in its waits.
fn exposed_share(split: &TimeSplit, blocked_ns: i64) -> f64 {
    let idle = 1.0 - split.share(&[Part::Kernels, Part::Transfers, Part::Fills]);
    let blocked = (blocked_ns as f64 / split.total_ns().max(1) as f64).min(1.0);
    if blocked < MIN_SPARE_HOST_SHARE {
        return 1.0;
    }
    (idle / (1.0 - blocked).max(f64::EPSILON)).clamp(0.0, 1.0)
}

/// Quiet steps pay for this too, so no comparison of steps shows it.
fn recording_calls_ns(catalog: &Catalog, totals: &Totals) -> f64 {
    if let Some(accounted) = catalog.accounted_cost(&[totals.span]) {
        return accounted.calls_ns as f64;
    }
    let spendings = catalog.processes.iter().filter_map(|process| process.pacing.spending);
    let call_ns = spendings.map(|spending| spending.call_ns).max().unwrap_or(0);
    let folded = catalog.folded_call_count(totals.span);
    let unpaid_calls = folded - FoldedCalls::as_recorded(folded, call_ns);
    totals.calls.saturating_sub(unpaid_calls) as f64 * f64::from(call_ns)
}

/// What the recorder's events cost.
struct Timing {
    total_ns: f64,
    /// For one command, where timed steps could be compared with quiet ones.
    measured_event_ns: Option<i64>,
}

impl Timing {
    /// The driver's known cost of an event holds as far as the steps do not contradict it.
    fn of(catalog: &Catalog, structure: &Structure, totals: &Totals) -> Self {
        let known_ns = totals.event_cost_ns as f64;
        let steps = structure.steps.as_ref();
        let steps = steps.filter(|steps| catalog.processes[steps.process].has_budget());
        let Some((steps, excess)) = steps.and_then(|steps| Some((steps, excess(catalog, steps)?)))
        else {
            return Self { total_ns: known_ns, measured_event_ns: None };
        };
        let timed_steps = steps.sample.iter().filter(|step| step.is_timed);
        let sampled_commands: f64 = timed_steps.map(|step| f64::from(step.commands)).sum();
        let in_steps = sampled_commands * steps.count as f64 / steps.sample.len() as f64;
        let with_times: u64 = totals.devices.iter().map(|device| device.timed_commands).sum();
        let timed = (with_times.saturating_sub(totals.estimated_commands) as f64).max(in_steps);
        let known_event_ns = known_ns / timed.max(1.0);
        let margin_ns = 2.0 * excess.variance.sqrt();
        let event_ns =
            known_event_ns.clamp(excess.mean_ns - margin_ns, excess.mean_ns + margin_ns).max(0.0);
        Self {
            total_ns: event_ns * in_steps + known_event_ns * (timed - in_steps),
            measured_event_ns: Some(event_ns as i64),
        }
    }
}

/// A mean time for one command, and the variance of that mean.
#[derive(Clone, Copy)]
struct Mean {
    mean_ns: f64,
    variance: f64,
}

/// How much longer a command takes in a timed step than in a quiet one. Only the steps on either side of a
/// switch are compared, since a loop's work can grow or shrink.
fn excess(catalog: &Catalog, steps: &Steps) -> Option<Mean> {
    let threads = catalog.processes[steps.process].threads.values();
    let command_ns = |step: &StepTime| {
        let own_work = threads.clone().map(|&thread| catalog.own_work(thread));
        let own_work_ns = own_work.map(|spans| spans.overlap_ns(step.span)).max().unwrap_or(0);
        (step.span.duration_ns() - own_work_ns) as f64 / f64::from(step.commands.max(1))
    };
    let alike = steps.sample.chunk_by(|one, next| one.is_timed == next.is_timed);
    let switches = alike.tuple_windows().filter_map(|(before, after): (&[_], &[_])| {
        let before = &before[before.len().saturating_sub(COMPARED_STEPS)..];
        let after = &after[..after.len().min(COMPARED_STEPS)];
        let (timed, quiet) = if before[0].is_timed { (before, after) } else { (after, before) };
        if (quiet.len() as u64) < MIN_QUIET_STEPS {
            return None;
        }
        let [timed_ns, quiet_ns] =
            [timed, quiet].map(|steps| steps.iter().map(command_ns).collect_vec());
        Some(difference(&timed_ns, &quiet_ns))
    });
    let switches = switches.collect_vec();
    let count = switches.len() as f64;
    (!switches.is_empty()).then(|| Mean {
        mean_ns: switches.iter().map(|switch| switch.mean_ns).sum::<f64>() / count,
        variance: switches.iter().map(|switch| switch.variance).sum::<f64>() / (count * count),
    })
}

/// Of the means of two samples, which have more than two values together.
fn difference(one_ns: &[f64], other_ns: &[f64]) -> Mean {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let squares = |values: &[f64]| {
        let mean = mean(values);
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    let [one, other] = [one_ns.len() as f64, other_ns.len() as f64];
    let pooled = (squares(one_ns) + squares(other_ns)) / (one + other - 2.0);
    Mean { mean_ns: mean(one_ns) - mean(other_ns), variance: pooled * (1.0 / one + 1.0 / other) }
}
