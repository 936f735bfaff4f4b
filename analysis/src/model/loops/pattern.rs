//! Finds the units that repeat in a row of tokens.
//!
//! Each step of a loop holds some token, or pair of tokens, exactly once: its *anchor*. So each
//! frequent one is tried as an anchor, and is kept if the *gaps* between its occurrences are alike.
//! What nearly every gap holds is the *core*; the rest are occasional extras. Nested loops give
//! several patterns, and `nesting` picks the one that an author would call the step.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::tokens::{Kind, Moment, Traits};
use crate::base::sample::{even_share, percentile};
use crate::thresholds::{
    MAX_EXTRA_TOKEN_SHARE, MAX_FOREIGN_TOKEN_SHARE, MIN_COUNT_WITH_SPARES, MIN_STEPS,
    MIN_STEPS_WITHOUT_KERNEL, SAME_FREQUENCY_SHARE, SAME_LOOP_FACTOR, SAME_LOOP_SHARE,
    SAME_ORDER_SHARE, SPARE_OCCURRENCES, WHOLE_STEP_SHARE,
};

const MAX_ANCHORS: usize = 20;
const MAX_SAMPLED_GAPS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Anchor {
    pub kind: Kind,
    /// The kind that must come just before it. Such a pair marks where an inner loop is left.
    pub after: Option<Kind>,
}

/// How often a kind comes in a gap, leaving out the lowest and the highest fifth of the gaps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Presence {
    pub least: usize,
    pub most: usize,
}

pub(super) struct Pattern {
    pub anchor: Anchor,
    /// Where the anchor occurs, in its longest unbroken run.
    pub positions: Vec<usize>,
    pub median_gap: usize,
    pub core: FxHashMap<Kind, Presence>,
    /// Nearly all of its tokens are in the core.
    pub has_fixed_shape: bool,
}

pub(super) fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

struct Candidate {
    anchor: Anchor,
    count: usize,
    first_position: usize,
}

/// The anchors worth trying: one for each frequency, the most frequent first. A pair begins with a
/// kind that passes `opens_pair`.
pub(super) fn anchors(
    kinds: &[Kind],
    traits: &[Traits],
    opens_pair: fn(&Traits) -> bool,
) -> Vec<Anchor> {
    let mut seen = FxHashMap::default();
    let mut position = 0;
    let mut previous = None;
    for same in kinds.chunk_by(|a, b| a == b) {
        let kind = same[0];
        let mut add = |anchor: Anchor, count: usize| {
            let new = Candidate { anchor, count: 0, first_position: position };
            seen.entry(anchor).or_insert(new).count += count;
        };
        add(Anchor { kind, after: None }, same.len());
        if previous.is_some() {
            add(Anchor { kind, after: previous }, 1);
        }
        position += same.len();
        previous = opens_pair(&traits[kind as usize]).then_some(kind);
    }
    let frequent = seen.into_values().filter(|candidate| candidate.count >= MIN_STEPS);
    let frequent = frequent.sorted_by_key(|candidate| Reverse(candidate.count)).collect_vec();
    let mut rest = &frequent[..];
    let mut anchors = Vec::new();
    while let Some(&Candidate { count, .. }) = rest.first()
        && anchors.len() < MAX_ANCHORS
    {
        // A warm-up or a last result adds a few occurrences to some kinds of the same loop.
        let spare = if count < MIN_COUNT_WITH_SPARES { 0 } else { SPARE_OCCURRENCES };
        let (alike, rarer) = rest.split_at(rest.partition_point(|other| {
            let fewer = count - other.count;
            fewer <= spare || share(fewer, count) <= SAME_FREQUENCY_SHARE
        }));
        // A wait or a transfer that also comes now and then inside a step would cut those in two.
        let usual_count = alike[alike.len() / 2].count;
        let usual = alike.iter().filter(|&&Candidate { anchor, count, .. }| {
            let is_kernel = anchor.after.is_none() && traits[anchor.kind as usize].is_kernel;
            is_kernel || count.abs_diff(usual_count) <= spare
        });
        let best = usual.min_by_key(|&&Candidate { anchor, count, first_position }| {
            (anchor.after.is_some(), !traits[anchor.kind as usize].is_kernel, count, first_position)
        });
        anchors.extend(best.map(|candidate| candidate.anchor));
        rest = rarer;
    }
    anchors
}

fn median_gap(positions: &[usize]) -> Option<usize> {
    percentile(sampled_gaps(positions).map(|gap| gap.len()), 50)
}

/// All gaps, or an even sample of many.
pub(super) fn sampled_gaps(positions: &[usize]) -> impl Iterator<Item = Range<usize>> + Clone {
    let gaps = positions.len().saturating_sub(1);
    (0..gaps.min(MAX_SAMPLED_GAPS)).map(move |number| {
        let spread = even_share(number) * gaps as f64;
        let gap = if gaps <= MAX_SAMPLED_GAPS { number } else { spread as usize };
        positions[gap]..positions[gap + 1]
    })
}

/// A longer gap ends a loop.
pub(super) fn longest_gap(median_gap: usize) -> usize {
    8 * median_gap + 64
}

/// The longest run of occurrences, without those at its ends that stand apart.
fn longest_run(positions: &[usize]) -> Option<&[usize]> {
    let usual = median_gap(positions)?;
    let runs = positions.chunk_by(|a, b| b - a <= longest_gap(usual));
    let runs = runs.filter(|run| run.len() >= MIN_STEPS);
    let mut run = runs.min_by_key(|run| Reverse(run[run.len() - 1] - run[0]))?;
    let stand_apart = |a: usize, b: usize| b - a > 3 * usual + 4;
    while let [first, second, ..] = *run
        && stand_apart(first, second)
    {
        run = &run[1..];
    }
    while let [.., before, last] = *run
        && stand_apart(before, last)
    {
        run = &run[..run.len() - 1];
    }
    (run.len() >= MIN_STEPS).then_some(run)
}

fn core_of(kinds: &[Kind], positions: &[usize]) -> FxHashMap<Kind, Presence> {
    let mut counts = FxHashMap::<Kind, Vec<usize>>::default();
    let mut gaps = 0_usize;
    let mut in_gap = FxHashMap::<Kind, usize>::default();
    for gap in sampled_gaps(positions) {
        for same in kinds[gap].chunk_by(|a, b| a == b) {
            *in_gap.entry(same[0]).or_default() += same.len();
        }
        for (kind, count) in in_gap.drain() {
            counts.entry(kind).or_default().push(count);
        }
        gaps += 1;
    }
    let fifth = (gaps + 2) / 5;
    let presence = |(kind, mut counts): (Kind, Vec<usize>)| {
        let least_rank = fifth.checked_sub(gaps - counts.len())?;
        counts.sort_unstable();
        Some((kind, Presence { least: counts[least_rank], most: counts[counts.len() - 1 - fifth] }))
    };
    counts.into_iter().filter_map(presence).collect()
}

impl Pattern {
    /// `None` unless the anchor's gaps are alike.
    pub fn of(anchor: Anchor, kinds: &[Kind], traits: &[Traits]) -> Option<Self> {
        let follows = |&token: &usize| {
            anchor.after.is_none_or(|before| token > 0 && kinds[token - 1] == before)
        };
        let all = kinds.iter().positions(|&kind| kind == anchor.kind).filter(follows).collect_vec();
        let run = longest_run(&all)?;
        let core = core_of(kinds, run);
        // Two loops in a row may share a wait or a read. Their kernels tell them apart.
        let is_core_kernel =
            |kind: &Kind| traits[*kind as usize].is_kernel && core.contains_key(kind);
        let has_core_kernel = |gap: &[usize]| kinds[gap[0]..gap[1]].iter().any(is_core_kernel);
        let first = run.windows(2).position(has_core_kernel).unwrap_or(0);
        let last = run.windows(2).rposition(has_core_kernel).map_or(run.len() - 1, |gap| gap + 1);
        let positions = run[first..=last].to_vec();
        if positions.len() < MIN_STEPS {
            return None;
        }
        let median_gap = median_gap(&positions)?;
        let mut pattern = Self { anchor, positions, median_gap, core, has_fixed_shape: false };
        let in_core = pattern.core_length() * (pattern.positions.len() - 1);
        pattern.has_fixed_shape =
            in_core as f64 > pattern.extent() as f64 * (1.0 - MAX_EXTRA_TOKEN_SHARE);
        let does_work = pattern.has(traits, |traits| traits.is_kernel)
            || (pattern.has(traits, |traits| traits.is_command)
                && pattern.positions.len() >= MIN_STEPS_WITHOUT_KERNEL);
        (does_work && (pattern.has_fixed_shape || pattern.has_fixed_order(kinds)))
            .then_some(pattern)
    }

    /// The same loop's steps `among`, with `count` of them taken for one.
    pub fn in_groups_of(self, count: usize, among: Range<usize>, kinds: &[Kind]) -> Self {
        let positions = self.positions[among].iter().copied().step_by(count).collect_vec();
        let median_gap = median_gap(&positions).unwrap_or(self.median_gap);
        Self { core: core_of(kinds, &positions), positions, median_gap, ..self }
    }

    /// Whether most gaps meet the kinds of the core in one order, and few others. Chance does not.
    fn has_fixed_order(&self, kinds: &[Kind]) -> bool {
        let gaps = sampled_gaps(&self.positions).map(|gap| &kinds[gap]);
        let is_core = |kind: &&Kind| self.core.contains_key(kind);
        let tokens = gaps.clone().flatten().count();
        let core_tokens = gaps.clone().flatten().filter(is_core).count();
        let orders = gaps.map(|gap| gap.iter().filter(is_core).unique().collect_vec()).counts();
        let commonest = orders.values().copied().max().unwrap_or(0);
        self.core.len() > 1
            && core_tokens as f64 > tokens as f64 * (1.0 - MAX_FOREIGN_TOKEN_SHARE)
            && share(commonest, orders.values().sum()) >= SAME_ORDER_SHARE
    }

    /// The share of its gaps that are only pieces of a step, since they lack much of the core.
    pub fn piece_share(&self, kinds: &[Kind]) -> f64 {
        let is_piece = |gap: &Range<usize>| {
            let held = kinds[gap.clone()].iter().filter(|kind| self.core.contains_key(kind));
            share(held.unique().count(), self.core.len()) < WHOLE_STEP_SHARE
        };
        let gaps = sampled_gaps(&self.positions);
        share(gaps.clone().filter(is_piece).count(), gaps.count())
    }

    /// Whether the host waits for its latest command in most gaps.
    pub fn drains(&self, moments: &[Moment]) -> bool {
        let gaps = sampled_gaps(&self.positions);
        let draining = gaps.clone().filter(|gap| moments[gap.clone()].iter().any(|one| one.drains));
        2 * draining.count() > gaps.count()
    }

    pub fn has(&self, traits: &[Traits], test: impl Fn(&Traits) -> bool) -> bool {
        self.core.keys().any(|&kind| test(&traits[kind as usize]))
    }

    pub fn core_length(&self) -> usize {
        self.core.values().map(|presence| presence.least).sum()
    }

    /// How many tokens lie between its first anchor and its last.
    pub fn extent(&self) -> usize {
        self.positions[self.positions.len() - 1] - self.positions[0]
    }

    /// Whether the two are the same loop, seen in different tokens.
    pub fn continues(&self, earlier: &Self) -> bool {
        let shorter = self.median_gap.min(earlier.median_gap);
        let longer = self.median_gap.max(earlier.median_gap);
        let shared = self.core.keys().filter(|kind| earlier.core.contains_key(kind)).count();
        share(shared, self.core.len().max(earlier.core.len())) >= SAME_LOOP_SHARE
            && longer <= shorter * SAME_LOOP_FACTOR
            && self.positions[0] <= longest_gap(earlier.median_gap)
    }

    /// Where each step begins, and where the last one ends. An anchor can lie anywhere in its step,
    /// and only the ends of the loop show where. `is_cut` says that the far end is not in `kinds`.
    pub fn boundaries(&self, kinds: &[Kind], traits: &[Traits], is_cut: bool) -> Vec<usize> {
        let first = self.positions[0];
        let last = self.positions[self.positions.len() - 1];
        let mut left = self.core.clone();
        let varies = |kind: &Kind| {
            self.core.get(kind).is_some_and(|presence| presence.least != presence.most)
        };
        let mut belongs = |kind: &&Kind| match left.get_mut(kind) {
            Some(_) if varies(kind) => true,
            Some(Presence { least: count @ 1.., .. }) => {
                *count -= 1;
                true
            }
            _ => false,
        };
        let reach = longest_gap(self.median_gap);
        let after = &kinds[last..if is_cut { last + 1 } else { kinds.len() }];
        let tail = after.iter().take(reach).take_while(&mut belongs).count().max(1);
        let before = kinds[..first].iter().rev().take(reach).take_while(belongs).count();
        // A step does not begin by waiting for the set-up.
        let closes = |kind: &&Kind| {
            let Traits { is_command, reads_back, .. } = traits[**kind as usize];
            !is_command || reads_back
        };
        let head = before - kinds[first - before..first].iter().take_while(closes).count();
        let counts_from_tail =
            !is_cut && tail < self.core_length() && !after[..tail].iter().any(varies);
        let starts = self.positions.windows(2).map(|pair| {
            if counts_from_tail {
                (pair[0] + tail).min(pair[1])
            } else {
                pair[1].saturating_sub(head).max(pair[0] + 1)
            }
        });
        let mut boundaries =
            [first - head].into_iter().chain(starts).chain([last + tail]).collect_vec();
        // Where a wait is the anchor, the first one may be for the set-up.
        if !kinds[boundaries[0]..boundaries[1]].iter().any(|&kind| traits[kind as usize].is_command)
        {
            boundaries.remove(0);
        }
        boundaries
    }
}
