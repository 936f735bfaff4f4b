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
    MIN_PATTERN_EXTENT_SHARE, MIN_SOLVER_ITERATIONS, MIN_STEPS, RARE_EXTRA_STEPS,
    UNLIKE_HALVES_SHARE,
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
    let step = patterns.into_iter().skip(innermost).reduce(|inner, outer| {
        let is_outside =
            share(outer.positions.len(), inner.positions.len()) <= MAX_OUTER_REPEAT_SHARE;
        if is_outside && encloses_step(&inner, &outer, moments, traits) { outer } else { inner }
    });
    step.map(|pattern| join_stages(pattern, kinds, moments))
}

/// Libraries give one name to the kernels of different operations, so the stages of a pipeline can
/// look like steps. Where the anchor's programs take strict turns, a whole round is the step.
pub(super) fn join_stages(pattern: Pattern, kinds: &[Kind], moments: &[Moment]) -> Pattern {
    let programs = || pattern.positions.iter().map(|&token| moments[token].program);
    let most = MAX_LIKE_STAGES.min(pattern.positions.len() / MIN_STEPS);
    let repeat_after = |&count: &usize| programs().zip(programs().skip(count)).all(|(a, b)| a == b);
    match (1..=most).find(repeat_after) {
        Some(stages @ 2..) => pattern.in_groups_of(stages, kinds),
        _ => pattern,
    }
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
    are_halves || converges || outweighs || (is_constant && are_tiles(&rounds, moments))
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
