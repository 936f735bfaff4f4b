//! Finds the loops of one thread, a segment of its tokens at a time.
//!
//! Segments are cut by their number of tokens, so the result does not depend on the windows in
//! which the trace is read. A loop that reaches the end of a segment is carried into the next.

use std::ops::Range;

use super::nesting::{join_stages, step_pattern};
use super::pattern::{Pattern, longest_gap};
use super::series::{Batch, Series};
use super::tokens::{Kind, Moment, Traits, WAIT};
use crate::base::span::SpanSet;
use crate::thresholds::{MIN_STEPS, NAMED_LOOP_SHARE};

/// A step of more than a quarter of this is not found, and its inner loops are taken for steps.
pub(super) const SEGMENT_TOKENS: usize = 1 << 17;
/// How many loops are sought in a segment, and how many of the longest are kept.
const MAX_LOOPS: usize = 16;

#[derive(Default)]
pub(super) struct Stream {
    kinds: Vec<Kind>,
    moments: Vec<Moment>,
    /// When the recorder took stacks and fingerprints on this thread.
    recorder_work: SpanSet,
    pub loops: Vec<Series>,
    /// The pattern of the last loop, while that goes on.
    open: Option<Pattern>,
    /// The measured time of the kernels that belong to no loop.
    pub kernel_outside_ns: f64,
    pub first_launch_ns: Option<i64>,
    pub first_command_ns: Option<i64>,
    /// Of its last command or wait.
    pub last_end_ns: i64,
    /// It holds the tokens of many short threads.
    pub is_pooled: bool,
}

/// A loop in some of a segment's tokens. Its pattern counts from their start.
struct Found {
    pattern: Pattern,
    boundaries: Vec<usize>,
    is_cut: bool,
}

impl Stream {
    pub fn new(recorder_work: SpanSet) -> Self {
        Self { recorder_work, ..Self::default() }
    }

    #[inline(always)]
    pub fn push(&mut self, kind: Kind, mut moment: Moment, traits: &[Traits]) {
        if kind == WAIT {
            // Libraries wait for old events in batches, whose size says nothing about the loop.
            if self.kinds.last() == Some(&WAIT) {
                if let [.., command, wait] = &mut self.moments[..] {
                    wait.drains |= moment.awaits(command);
                }
                self.last_end_ns = self.last_end_ns.max(moment.end_ns);
                return;
            }
            moment.drains = self.moments.last().is_some_and(|command| moment.awaits(command));
        }
        self.kinds.push(kind);
        self.moments.push(moment);
        if self.kinds.len() == SEGMENT_TOKENS {
            self.end_segment(traits, false);
        }
    }

    pub fn end_segment(&mut self, traits: &[Traits], is_last: bool) {
        let first_ns = |test: fn(&Traits) -> bool| {
            let first = self.kinds.iter().position(|&kind| test(&traits[kind as usize]))?;
            Some(self.moments[first].begin_ns)
        };
        self.first_launch_ns = self.first_launch_ns.or_else(|| first_ns(|traits| traits.is_kernel));
        self.first_command_ns =
            self.first_command_ns.or_else(|| first_ns(|traits| traits.is_command));
        let last = self.moments.iter().rev().take(if is_last { usize::MAX } else { 1 });
        self.last_end_ns = last.map(|moment| moment.end_ns).fold(self.last_end_ns, i64::max);
        self.drop_shortest_loops();
        let mut done = 0;
        let mut is_open = false;
        for Found { pattern, mut boundaries, is_cut } in self.search(traits, is_last) {
            self.add_outside(done..boundaries[0]);
            // The last step may be unfinished. With a few before it, it starts the next segment,
            // and makes a loop there however soon that ends.
            let carried = if is_cut { (boundaries.len() / 4).min(MIN_STEPS + 1) } else { 0 };
            boundaries.truncate(boundaries.len() - carried);
            let goes_on = self.open.take().is_some_and(|earlier| pattern.continues(&earlier));
            let Self { kinds, moments, recorder_work, .. } = self;
            let batch = Batch {
                kinds,
                moments,
                traits,
                recorder_work,
                boundaries: &boundaries,
                goes_on: is_cut,
            };
            let follows_directly =
                done > 0 && !is_cut && kinds[done..boundaries[0]].iter().all(|&kind| kind == WAIT);
            match self.loops.last_mut() {
                Some(series) if goes_on => series.extend(&batch),
                earlier => {
                    let new = Series::new(&batch, pattern.has(traits, |traits| traits.is_kernel));
                    match earlier {
                        Some(series) if follows_directly && new.mirrors(series) => {
                            series.extend(&batch);
                        }
                        _ => self.loops.push(new),
                    }
                }
            }
            done = boundaries[boundaries.len() - 1];
            is_open = is_cut;
            self.open = is_cut.then_some(pattern);
        }
        if !is_open {
            self.add_outside(done..self.kinds.len());
            done = self.kinds.len();
            self.open = None;
        }
        self.kinds.drain(..done);
        self.moments.drain(..done);
    }

    /// Takes the program's named steps for those that were found, unless they miss most of the work.
    pub fn prefer(&mut self, named: Series) {
        let longest_ns = self.loops.iter().map(|found| found.span.duration_ns()).max().unwrap_or(0);
        if named.span.duration_ns() as f64 >= longest_ns as f64 * NAMED_LOOP_SHARE {
            self.loops.retain(|found| found.span.clip(named.span).is_empty());
            self.loops.push(named);
            self.kernel_outside_ns = 0.0;
        }
    }

    fn add_outside(&mut self, tokens: Range<usize>) {
        let kernels_ns = self.moments[tokens].iter().map(|moment| f64::from(moment.kernel_ns));
        self.kernel_outside_ns += kernels_ns.sum::<f64>();
    }

    /// The last loop stays the last, since it may go on.
    fn drop_shortest_loops(&mut self) {
        if self.loops.len() >= 2 * MAX_LOOPS {
            let last = self.loops.pop();
            self.loops.sort_by_key(|series| std::cmp::Reverse(series.span.duration_ns()));
            self.loops.truncate(MAX_LOOPS);
            self.loops.extend(last);
        }
    }

    /// The segment's loops in order: the widest, and then those before and after it.
    fn search(&self, traits: &[Traits], is_last: bool) -> Vec<Found> {
        let mut found = Vec::new();
        let all_tokens = 0..self.kinds.len();
        let mut unsearched = vec![all_tokens];
        let mut carried = self.open.as_ref().and_then(|open| {
            let pattern = Pattern::of(open.anchor, &self.kinds, traits)?;
            let pattern = join_stages(pattern, &self.kinds, &self.moments, traits);
            pattern.continues(open).then_some(pattern)
        });
        while found.len() < MAX_LOOPS
            && let Some(tokens) = unsearched.pop()
        {
            let kinds = &self.kinds[tokens.clone()];
            let moments = &self.moments[tokens.clone()];
            let Some(pattern) = carried.take().or_else(|| step_pattern(kinds, moments, traits))
            else {
                continue;
            };
            let after =
                self.kinds.len() - tokens.start - pattern.positions[pattern.positions.len() - 1];
            // What is carried over must leave most of the next segment free.
            let is_cut = !is_last
                && tokens.end == self.kinds.len()
                && after <= longest_gap(pattern.median_gap).min(SEGMENT_TOKENS / 3);
            let mut boundaries = pattern.boundaries(kinds, traits, is_cut);
            for boundary in &mut boundaries {
                *boundary += tokens.start;
            }
            unsearched.push(tokens.start..boundaries[0]);
            if !is_cut {
                unsearched.push(boundaries[boundaries.len() - 1]..tokens.end);
            }
            unsearched.sort_by_key(Range::len);
            found.push(Found { pattern, boundaries, is_cut });
        }
        found.sort_by_key(|found| found.boundaries[0]);
        found
    }
}
