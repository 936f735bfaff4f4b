//! The steps of one loop: when each ran, and their sums, in memory that does not grow with them.
//!
//! Where the host waits in most steps, a step lasts from its first call to the next step's. Where it
//! runs ahead, its calls say nothing of the pace, and a step ends with its last command. Steps whose
//! commands were not timed then share evenly the time between the two nearest known ends.

use std::cmp::Reverse;
use std::sync::Arc;

use super::StepTime;
use super::tokens::{Kind, Moment, Timing, Traits};
use crate::base::sample::{even_hash, percentile};
use crate::base::span::{Span, SpanSet};
use crate::thresholds::{
    MIRRORED_STEP_FACTOR, SAME_FREQUENCY_SHARE, WARM_UP_EXCESS_NS, WARM_UP_FACTOR, WARM_UP_STEPS,
};

const MAX_SAMPLED_STEPS: usize = 1 << 15;
pub(super) const MAX_SLOWEST: usize = 5;
/// The wait that closes a loop is among so many tokens after it.
const MAX_TOKENS_TO_CLOSING_WAIT: usize = 4;

/// The steps that were timed, or those that were left quiet.
#[derive(Clone, Default)]
pub(super) struct Group {
    pub count: u64,
    pub commands: u64,
    pub total_ns: i64,
    pub min_ns: Option<i64>,
    pub max_ns: i64,
    /// By falling [`StepTime::untraced_ns`].
    pub slowest: Vec<StepTime>,
}

impl Group {
    #[inline(always)]
    fn add(&mut self, step: &StepTime) {
        let duration_ns = step.span.duration_ns();
        self.count += 1;
        self.commands += u64::from(step.commands);
        self.total_ns += duration_ns;
        self.min_ns = Some(self.min_ns.unwrap_or(i64::MAX).min(duration_ns));
        self.max_ns = self.max_ns.max(duration_ns);
        let last_listed = self.slowest.get(MAX_SLOWEST - 1);
        if last_listed.is_none_or(|listed| step.untraced_ns() > listed.untraced_ns()) {
            self.list_as_slow(*step);
        }
    }

    #[cold]
    fn list_as_slow(&mut self, step: StepTime) {
        self.slowest.push(step);
        self.slowest.sort_by_key(|step| Reverse(step.untraced_ns()));
        self.slowest.truncate(MAX_SLOWEST);
    }
}

#[derive(Clone)]
pub(super) struct Series {
    /// Of the program's range, where that makes the step.
    pub name: Option<Arc<str>>,
    pub has_kernel: bool,
    pub span: Span,
    pub warm_up_count: u64,
    /// How many commands come to one wait, in its first steps.
    pub commands_per_wait: f64,
    pub timed: Group,
    pub quiet: Group,
    /// All steps, or an even sample of very many. In order.
    pub sample: Vec<StepTime>,
    /// A step is sampled if its index hashes to at most this. Halved when the sample is full.
    max_hash: u64,
    is_synchronous: bool,
}

/// Some consecutive steps of a loop.
pub(super) struct Batch<'a> {
    pub kinds: &'a [Kind],
    pub moments: &'a [Moment],
    pub traits: &'a [Traits],
    pub recorder_work: &'a SpanSet,
    /// Where each step begins, and where the last one ends.
    pub boundaries: &'a [usize],
    /// The token at the last boundary begins another step.
    pub goes_on: bool,
}

impl Batch<'_> {
    fn waits(&self, tokens: std::ops::Range<usize>) -> bool {
        self.kinds[tokens].iter().any(|&kind| self.traits[kind as usize].waits)
    }

    /// When the last step ended. The wait that follows a loop belongs to it, where it ran ahead.
    fn end_ns(&self, is_synchronous: bool) -> i64 {
        let [.., start, end] = *self.boundaries else { return 0 };
        let last = self.moments[start..end].iter();
        let is_known = last.clone().all(|moment| moment.timing == Timing::Known);
        let is_closed = is_known || (is_synchronous && self.waits(end - 1..end));
        let mut end_ns = last.map(|moment| moment.end_ns).max().unwrap_or(0);
        let mut after = (end..self.kinds.len()).take(MAX_TOKENS_TO_CLOSING_WAIT);
        if !is_closed && let Some(wait) = after.find(|&token| self.waits(token..token + 1)) {
            end_ns = end_ns.max(self.moments[wait].end_ns);
        }
        end_ns
    }

    /// Hands `take` each step, from `start_ns` on. Their indexes are left at 0.
    #[inline(always)]
    fn each_step(&self, mut start_ns: i64, is_synchronous: bool, mut take: impl FnMut(StepTime)) {
        let mut take = |step: StepTime| {
            take(StepTime { tracing_ns: self.recorder_work.overlap_ns(step.span), ..step });
        };
        let mut unplaced = Vec::<StepTime>::new();
        let count = self.boundaries.len() - 1;
        for (number, pair) in self.boundaries.windows(2).enumerate() {
            let mut commands = 0;
            let mut skipped = 0;
            let mut has_unknown_end = false;
            let mut last_ns = i64::MIN;
            let mut waits = false;
            for token in pair[0]..pair[1] {
                let moment = &self.moments[token];
                let traits = self.traits[self.kinds[token] as usize];
                commands += u32::from(traits.is_command);
                skipped += u32::from(moment.timing == Timing::Skipped);
                has_unknown_end |= moment.timing != Timing::Known;
                last_ns = last_ns.max(moment.end_ns);
                waits |= traits.waits;
            }
            let is_last = number + 1 == count;
            let next_call_ns = if is_last && !self.goes_on {
                self.end_ns(is_synchronous)
            } else {
                self.moments[pair[1]].begin_ns
            };
            let calls = Span::new(self.moments[pair[0]].begin_ns, next_call_ns);
            let step = StepTime {
                index: 0,
                span: calls,
                calls,
                commands,
                is_timed: skipped * 2 < commands.max(1),
                is_even_share: false,
                tracing_ns: 0,
            };
            let end_ns = if is_synchronous {
                next_call_ns
            } else if waits || is_last {
                next_call_ns.max(last_ns)
            } else if has_unknown_end {
                unplaced.push(StepTime { is_even_share: true, ..step });
                continue;
            } else {
                last_ns
            };
            let end_ns = end_ns.max(start_ns);
            let is_even_share = !unplaced.is_empty();
            if is_even_share {
                let each_ns = (end_ns - start_ns) / (unplaced.len() as i64 + 1);
                for earlier in unplaced.drain(..) {
                    take(StepTime { span: Span::new(start_ns, start_ns + each_ns), ..earlier });
                    start_ns += each_ns;
                }
            }
            take(StepTime { span: Span::new(start_ns, end_ns), is_even_share, ..step });
            start_ns = end_ns;
        }
    }
}

/// How many of the first steps were slow, as they are while a driver compiles or caches fill.
fn warm_up_count(steps: &[StepTime]) -> usize {
    // A timed step is not slow for being slower than a quiet one. A median takes three steps.
    let median_ns = |is_timed: bool| {
        let alike = steps.iter().filter(|step| step.is_timed == is_timed);
        alike.clone().nth(2)?;
        percentile(alike.map(StepTime::untraced_ns), 50)
    };
    let usual_ns = median_ns(true).max(median_ns(false)).unwrap_or(i64::MAX);
    let slow_ns =
        usual_ns.saturating_mul(WARM_UP_FACTOR).max(usual_ns.saturating_add(WARM_UP_EXCESS_NS));
    let is_slow = |step: &StepTime| step.untraced_ns() > slow_ns;
    let Some(last_early) = steps.iter().take(WARM_UP_STEPS).rposition(is_slow) else { return 0 };
    let count = last_early + steps[last_early..].iter().take_while(|step| is_slow(step)).count();
    count.min(steps.len() / 2)
}

impl Series {
    pub fn new(batch: &Batch, has_kernel: bool) -> Self {
        let waiting = batch.boundaries.windows(2).filter(|pair| batch.waits(pair[0]..pair[1]));
        let is_synchronous = waiting.count() * 2 >= batch.boundaries.len() - 1;
        let mut steps = Vec::with_capacity(batch.boundaries.len());
        let first_ns = batch.moments[batch.boundaries[0]].begin_ns;
        batch.each_step(first_ns, is_synchronous, |step| steps.push(step));
        let warm_up_count = warm_up_count(&steps);
        let start_ns = steps[warm_up_count].span.start_ns;
        let tokens = &batch.kinds[batch.boundaries[0]..batch.boundaries[steps.len()]];
        let count = |test: fn(&Traits) -> bool| {
            tokens.iter().filter(|&&kind| test(&batch.traits[kind as usize])).count() as f64
        };
        let mut series = Self {
            commands_per_wait: count(|traits| traits.is_command) / count(|traits| traits.waits),
            name: None,
            has_kernel,
            span: Span::new(start_ns, start_ns),
            warm_up_count: warm_up_count as u64,
            timed: Group::default(),
            quiet: Group::default(),
            sample: Vec::new(),
            max_hash: u64::MAX,
            is_synchronous,
        };
        for &step in &steps[warm_up_count..] {
            series.add(step);
        }
        series
    }

    pub fn extend(&mut self, batch: &Batch) {
        batch.each_step(
            self.span.end_ns,
            self.is_synchronous,
            #[inline(always)]
            |step| self.add(step),
        );
    }

    #[inline(always)]
    fn add(&mut self, step: StepTime) {
        let step = StepTime { index: self.count(), ..step };
        self.span.end_ns = step.span.end_ns;
        let group = if step.is_timed { &mut self.timed } else { &mut self.quiet };
        group.add(&step);
        if even_hash(step.index) <= self.max_hash {
            self.sample.push(step);
            if self.sample.len() > MAX_SAMPLED_STEPS {
                self.max_hash /= 2;
                self.sample.retain(|step| even_hash(step.index) <= self.max_hash);
            }
        }
    }

    /// Whether it is the way back of the loop before it, as in a wavefront or a substitution: as many
    /// steps, of as many commands, that take a like time.
    pub fn mirrors(&self, earlier: &Self) -> bool {
        let [one, other] = [self, earlier].map(|series| series.count() + series.warm_up_count);
        let [one_ns, other_ns] = [self, earlier].map(|series| {
            percentile(series.sample.iter().map(StepTime::untraced_ns), 50).unwrap_or(0)
        });
        one.abs_diff(other) as f64 <= (one as f64 * SAME_FREQUENCY_SHARE).max(1.0)
            && self.has_kernel == earlier.has_kernel
            && self.is_synchronous == earlier.is_synchronous
            && self.usual_commands() == earlier.usual_commands()
            && one_ns.max(other_ns) <= one_ns.min(other_ns).saturating_mul(MIRRORED_STEP_FACTOR)
    }

    pub fn usual_commands(&self) -> u32 {
        percentile(self.sample.iter().map(|step| step.commands), 50).unwrap_or(0)
    }

    pub fn count(&self) -> u64 {
        self.timed.count + self.quiet.count
    }

    pub fn commands(&self) -> u64 {
        self.timed.commands + self.quiet.commands
    }
}
