//! Guesses where one host thread waited for another. A trace sees no mutex and no join, but a
//! thread that wakes just after another one finished or got its result, or that slept until a callback
//! came, most likely waited for it.

use std::ops::Range;

use rayon::prelude::*;

use super::steps::{Phase, Step};
use crate::base::span::Span;
use crate::thresholds::{HANDOFF_DELAY_SHARE, MIN_HANDOFF_PAUSE_NS};
use crate::trace::run::{Role, Run};

const MAX_JOINED_THREADS: usize = 64;
/// Steps are searched for pauses in chunks of this many, most of which are too brief to hold one.
const CHUNK_STEPS: usize = 64;

/// Positions in the steps: one that was waited for, and the one that waited.
pub(super) struct Handoff {
    pub from: usize,
    pub to: usize,
}

/// A thread's first step, or one after a pause.
struct Waking {
    start_ns: i64,
    position: usize,
    /// When the pause began. `None` for a first step.
    paused_ns: Option<i64>,
}

pub(super) fn handoffs(run: &Run, steps: &[Step], threads: &[Range<usize>]) -> Vec<Handoff> {
    if threads.len() < 2 {
        return Vec::new();
    }
    let end_ns = |position: usize| steps[position].span(run).end_ns;
    let wakings = wakings(run, steps, threads);
    let mut last_steps: Vec<_> = threads.iter().map(|thread| thread.end - 1).collect();
    last_steps.sort_by_key(|&position| end_ns(position));

    let mut handoffs = Vec::new();
    for (waking, latest) in wakings.iter().zip(latest_before(run, steps, threads, &wakings)) {
        let Waking { start_ns, position: to, paused_ns } = *waking;
        let Some(latest) = latest else { continue };
        let Some(paused_ns) = paused_ns else {
            handoffs.push(Handoff { from: latest, to });
            continue;
        };
        let pause = Span::new(paused_ns, start_ns);
        let is_prompt =
            |delay_ns: i64, wait_ns: i64| (delay_ns as f64) < wait_ns as f64 * HANDOFF_DELAY_SHARE;
        let ended_just_before = |other| is_prompt(start_ns - end_ns(other), pause.duration_ns());
        let finished = &last_steps[..last_steps.partition_point(|&last| end_ns(last) < start_ns)];
        // A thread that was started and ended within the pause was joined, however late.
        let lived_within = |last: usize| {
            let [ended, waking] = [last, to]
                .map(|position| &run.catalog.threads[run.site(steps[position].call(run)).thread]);
            ended.process == waking.process
                && ended.commands > 0
                && ended.active.is_some_and(|life| life.clip(pause) == life)
        };
        if finished.last().is_some_and(|&last| ended_just_before(last) || lived_within(last)) {
            let joined = finished.iter().rev().take_while(|&&last| end_ns(last) > paused_ns);
            handoffs.extend(joined.take(MAX_JOINED_THREADS).map(|&from| Handoff { from, to }));
            continue;
        }
        // The thread that a callback wakes can run before that callback has returned.
        let slept_until_latest = || {
            let sleeps = run.catalog.sleeps(run.site(steps[to].call(run)).thread);
            let asleep_ns = sleeps.map_or(0, |sleeps| sleeps.overlap_ns(pause));
            asleep_ns >= MIN_HANDOFF_PAUSE_NS
                && is_prompt((end_ns(latest) - paused_ns - asleep_ns).abs(), asleep_ns)
        };
        let woke_it = if run.site(steps[latest].call(run)).role == Role::Callback {
            ended_just_before(latest) || slept_until_latest()
        } else {
            ended_just_before(latest) && steps[latest].phase() == Phase::Return
        };
        if woke_it {
            handoffs.push(Handoff { from: latest, to });
        }
    }
    handoffs
}

/// In order of time.
fn wakings(run: &Run, steps: &[Step], threads: &[Range<usize>]) -> Vec<Waking> {
    let span = |position: usize| steps[position].span(run);
    let waking_at = |position: usize, paused_ns: Option<i64>| {
        let step = steps[position];
        let start_ns = span(position).start_ns;
        let wakes = step.phase() != Phase::Return
            && paused_ns.is_none_or(|paused_ns| start_ns - paused_ns >= MIN_HANDOFF_PAUSE_NS)
            && run.site(step.call(run)).role != Role::Callback;
        wakes.then_some(Waking { start_ns, position, paused_ns })
    };
    let of_thread = |thread: &Range<usize>| {
        let mut wakings = Vec::from_iter(waking_at(thread.start, None));
        for before in thread.clone().step_by(CHUNK_STEPS) {
            let last = (before + CHUNK_STEPS).min(thread.end - 1);
            if span(last).start_ns - span(before).start_ns >= MIN_HANDOFF_PAUSE_NS {
                let after_pause = |position| waking_at(position, Some(span(position - 1).end_ns));
                wakings.extend((before + 1..=last).filter_map(after_pause));
            }
        }
        wakings
    };
    let mut wakings: Vec<_> = threads.par_iter().flat_map_iter(of_thread).collect();
    wakings.sort_by_key(|waking| waking.start_ns);
    wakings
}

/// For each waking, the step of any thread that ended last before it.
fn latest_before(
    run: &Run,
    steps: &[Step],
    threads: &[Range<usize>],
    wakings: &[Waking],
) -> impl Iterator<Item = Option<usize>> {
    let end_ns = |step: &Step| step.span(run).end_ns;
    // The end and the position of the latest step between each waking and the one before it.
    let mut since_previous = vec![None; wakings.len()];
    for mut rest in threads.iter().cloned() {
        while let Some(first_ns) = steps[rest.clone()].first().map(end_ns) {
            let next = wakings.partition_point(|waking| waking.start_ns <= first_ns);
            let Some(waking) = wakings.get(next) else { break };
            let earlier =
                steps[rest.clone()].partition_point(|step| end_ns(step) < waking.start_ns);
            let last = rest.start + earlier.saturating_sub(1);
            since_previous[next] = since_previous[next].max(Some((end_ns(&steps[last]), last)));
            rest.start = last + 1;
        }
    }
    since_previous.into_iter().scan(None, |latest, newer| {
        *latest = newer.or(*latest);
        Some(latest.map(|(_, position)| position))
    })
}
