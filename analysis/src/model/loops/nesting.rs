//! Picks the step among patterns that lie inside each other.
//!
//! "Ten of these, then one of those" can be ten steps and an occasional extra, or one step with an
//! inner loop. The calls alone cannot always tell. The innermost pattern of fixed shape is taken for
//! the step, unless an outer one shows one of the signs in [`encloses_step`].

use itertools::Itertools;

use super::pattern::{Pattern, anchors, sampled_gaps, share};
use super::tokens::{Kind, Moment, Traits};
use crate::thresholds::{
    CONSTANT_COUNT_SHARE, CONSTANT_COUNT_TOLERANCE, MAX_LIKE_STAGES, MAX_OUTER_REPEAT_SHARE,
    MAX_SHORT_INNER_LAUNCHES, MIN_COUNT_WITH_SPARES, MIN_PATTERN_EXTENT_SHARE,
    MIN_SOLVER_ITERATIONS, MIN_STEPS, RARE_EXTRA_STEPS, SPARE_OCCURRENCES, UNLIKE_HALVES_SHARE,
};

/// So many of an inner loop's rounds are compared, to tell whether they are parts of one job.
const COMPARED_ROUNDS: usize = 16;

/// The step of the loop that covers most of the tokens.
pub(super) fn step_pattern(
    kinds: &[Kind],
    moments: &[Moment],
    traits: &[Traits],
) -> Option<Pattern> {
    let has_kernel = |pattern: &Pattern| pattern.has(traits, |traits| traits.is_kernel);
    let patterns_after = |opens_pair| {
        let anchors = anchors(kinds, traits, opens_pair).into_iter();
        anchors.filter_map(|anchor| Pattern::of(anchor, kinds, traits)).collect_vec()
    };
    let mut patterns = patterns_after(|traits| traits.is_kernel);
    // A step that does everything once for each domain holds no kind, and no such pair, just once.
    if !patterns.iter().any(has_kernel) {
        patterns.extend(patterns_after(|_| true).into_iter().filter(has_kernel));
    }
    if patterns.iter().any(has_kernel) {
        patterns.retain(has_kernel);
    }
    let widest = patterns.iter().map(Pattern::extent).max()?;
    patterns.retain(|pattern| share(pattern.extent(), widest) >= MIN_PATTERN_EXTENT_SHARE);
    patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.positions.len()));
    let innermost = patterns.iter().position(|pattern| pattern.has_fixed_shape).unwrap_or(0);
    patterns.drain(..innermost);
    let step = patterns.into_iter().reduce(|inner, outer| {
        let repeat_share = share(outer.positions.len(), inner.positions.len());
        let is_better = if repeat_share <= MAX_OUTER_REPEAT_SHARE {
            encloses_step(&inner, &outer, moments, traits)
        } else {
            // An anchor that comes a second time in some steps cuts those into pieces.
            let surplus_share = 1.0 - repeat_share;
            inner.piece_share(kinds) - outer.piece_share(kinds) > surplus_share / 2.0
        };
        if is_better { outer } else { inner }
    });
    step.map(|pattern| join_stages(pattern, kinds, moments, traits))
}

/// Libraries give one name to the kernels of different operations, and programs give the same commands
/// to the queue of each domain, so the parts of a step can look like steps. Where the anchor's programs
/// or queues take strict turns, a whole round is the step. But a program that keeps waiting for older
/// work uses its queues in turn only to keep several steps in flight.
pub(super) fn join_stages(
    pattern: Pattern,
    kinds: &[Kind],
    moments: &[Moment],
    traits: &[Traits],
) -> Pattern {
    let is_pipeline = pattern.has(traits, |traits| traits.waits) && !pattern.drains(moments);
    let stage = |step: usize| {
        let anchor = &moments[pattern.positions[step]];
        (anchor.program, if is_pipeline { None } else { anchor.queue })
    };
    // A warm-up or a last result may be out of turn.
    let steps = pattern.positions.len();
    let spare = if steps < MIN_COUNT_WITH_SPARES { 0 } else { SPARE_OCCURRENCES };
    let mut in_turn = spare..steps - spare;
    let repeat_after = |&count: &usize| {
        (in_turn.start..in_turn.end - count).all(|step| stage(step) == stage(step + count))
    };
    let most = MAX_LIKE_STAGES.min(steps / MIN_STEPS);
    let Some(stages @ 2..) = (1..=most).find(repeat_after) else { return pattern };
    while in_turn.start > 0 && stage(in_turn.start - 1) == stage(in_turn.start - 1 + stages) {
        in_turn.start -= 1;
    }
    while in_turn.end < steps && stage(in_turn.end) == stage(in_turn.end - stages) {
        in_turn.end += 1;
    }
    pattern.in_groups_of(stages, in_turn, kinds)
}

/// Whether `outer` is the step, and `inner` only a part of it.
fn encloses_step(inner: &Pattern, outer: &Pattern, moments: &[Moment], traits: &[Traits]) -> bool {
    let rounds_in = |gap: std::ops::Range<usize>| {
        let rank = |token: usize| inner.positions.partition_point(|&anchor| anchor < token);
        &inner.positions[rank(gap.start)..rank(gap.end)]
    };
    let rounds = sampled_gaps(&outer.positions).map(rounds_in).collect_vec();
    // The first gap and the last often belong to a warm-up or a final result.
    let inside = if rounds.len() > 4 { &rounds[1..rounds.len() - 1] } else { &rounds[..] };
    let counts = inside.iter().map(|rounds| rounds.len()).sorted().collect_vec();
    let usual = counts[counts.len() / 2];
    let is_usual = |count: &&usize| share(count.abs_diff(usual), usual) <= CONSTANT_COUNT_TOLERANCE;
    let is_constant =
        share(counts.iter().filter(is_usual).count(), counts.len()) >= CONSTANT_COUNT_SHARE;

    let commands = |pattern: &Pattern| {
        pattern.core.keys().copied().filter(|&kind| traits[kind as usize].is_command).collect_vec()
    };
    let extras = commands(outer).into_iter().filter(|kind| !inner.core.contains_key(kind));
    let extras = extras.map(|kind| traits[kind as usize]).collect_vec();
    let inner_kinds = commands(inner).len();
    let uploads = extras.iter().any(|traits| traits.uploads);

    // Two halves that differ, as the two dot products of conjugate gradients make them.
    let length = |pattern: &Pattern| -> usize {
        commands(pattern).iter().map(|kind| pattern.core[kind].least).sum()
    };
    let unshared = length(outer).saturating_sub(usual * length(inner));
    let are_halves =
        is_constant && usual == 2 && share(unshared, inner.core_length()) >= UNLIKE_HALVES_SHARE;
    // A solver that looks at its result to decide when to stop, and is then given new work.
    let converges = !is_constant
        && inner.has(traits, |traits| traits.reads_back)
        && (uploads || extras.iter().any(|traits| traits.is_kernel))
        && (usual >= MIN_SOLVER_ITERATIONS || extras.len() > 1);
    // More is done around the inner loop than in it. New input counts twice.
    let is_rare = is_constant && usual >= RARE_EXTRA_STEPS && !(uploads && inner_kinds <= 2);
    let outweighs = !is_rare && extras.len() + usize::from(uploads) > inner_kinds;
    // A few launches in a row, as the sweeps of a smoother, and then a wait or other work.
    let inner_launches: usize = (inner.core.iter())
        .filter(|(kind, _)| traits[**kind as usize].is_kernel)
        .map(|(_, presence)| presence.least)
        .sum();
    let is_short = counts[counts.len() / 5] > 1
        && usual * inner_launches <= MAX_SHORT_INNER_LAUNCHES
        && !inner.has(traits, |traits| traits.uploads)
        && (uploads
            || extras.iter().any(|traits| traits.is_kernel)
            || (outer.drains(moments) && !inner.drains(moments)));
    are_halves || converges || outweighs || is_short || (is_constant && are_tiles(&rounds, moments))
}

/// Whether the inner rounds differ from each other, and in the same way each time: tiles, planes or
/// the passes of a sort.
fn are_tiles(rounds: &[&[usize]], moments: &[Moment]) -> bool {
    let variants = |rounds: &[usize]| {
        rounds.iter().take(COMPARED_ROUNDS).map(|&token| moments[token].variant).collect_vec()
    };
    let [.., one, other] = rounds else { return false };
    let one = variants(one);
    one.len() > 2 && one == variants(other) && one.iter().all_unique()
}
