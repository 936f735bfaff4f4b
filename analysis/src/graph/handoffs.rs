//! Guesses where one host thread waited for another. A trace sees no mutex and no join, but a
//! thread that wakes just after another one finished or got its result most likely waited for it.

use std::ops::Range;

use super::{Phase, Step};
use crate::{Role, Run};

/// A shorter pause is not taken for a wait.
const MIN_PAUSE_NS: i64 = 200_000;
const MAX_JOINED_THREADS: usize = 64;

/// Pairs of positions in `steps`: the step that waited, and the one that it waited for.
pub(super) fn handoffs(run: &Run, steps: &[Step], threads: &[Range<usize>]) -> Vec<(usize, usize)> {
    if threads.len() < 2 {
        return Vec::new();
    }
    let end_ns = |at: &u32| steps[*at as usize].span(run).end_ns;
    let mut by_end: Vec<u32> = (0..steps.len() as u32).collect();
    by_end.sort_by_key(end_ns);
    let mut last_steps: Vec<u32> = threads.iter().map(|thread| thread.end as u32 - 1).collect();
    last_steps.sort_by_key(end_ns);

    let mut pairs = Vec::new();
    for thread in threads {
        for at in thread.clone() {
            let (step, start_ns) = (steps[at], steps[at].span(run).start_ns);
            let paused_ns = (at > thread.start).then(|| end_ns(&(at as u32 - 1)));
            if paused_ns.is_some_and(|paused_ns| start_ns - paused_ns < MIN_PAUSE_NS)
                || step.phase() == Phase::Return
                || run.site(step.call(run)).role == Role::Callback
            {
                continue;
            }
            let ended_before = |all: &[u32]| all.partition_point(|other| end_ns(other) < start_ns);
            let Some(latest) = by_end[..ended_before(&by_end)].last() else { continue };
            let Some(paused_ns) = paused_ns else {
                pairs.push((at, *latest as usize));
                continue;
            };
            let just_before = |other: &u32| (start_ns - end_ns(other)) * 4 < start_ns - paused_ns;
            let finished = &last_steps[..ended_before(&last_steps)];
            if finished.last().is_some_and(just_before) {
                let joined = finished.iter().rev().take_while(|other| end_ns(other) > paused_ns);
                pairs.extend(joined.take(MAX_JOINED_THREADS).map(|&other| (at, other as usize)));
            } else if just_before(latest) && steps[*latest as usize].phase() == Phase::Return {
                pairs.push((at, *latest as usize));
            }
        }
    }
    pairs
}
