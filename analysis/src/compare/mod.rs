//! Why one run of a program takes longer than another, and whether that is more than noise.
//!
//! [`shifts`] lists what moved. This decides whether the runs and their steps compare
//! (`likeness`), splits the change into `causes`, tests it over several runs a side (`significance`),
//! and compares the counts of a `census`, which have no noise (`growth`).

mod causes;
mod census;
mod growth;
mod likeness;
pub(crate) mod shifts;
mod significance;
mod verdict;

use itertools::Itertools;
use serde::Serialize;

pub use self::causes::Cause;
use self::causes::Causes;
pub use self::census::Metric;
use self::census::{Amounts, Census};
pub use self::growth::Growth;
pub use self::significance::{Estimate, MIN_RUNS, Measure};
pub use self::verdict::signed_duration;
use crate::model::loops::Steps;
use crate::report::Report;
use crate::trace::{OpenError, Trace};

/// The causes in the loop come first where it has changed by the first of these shares, or by the
/// second if that may be noise.
const LEADING_SHARES: [f64; 2] = [0.05, 0.25];

/// One run, with all that a comparison needs of its trace.
pub struct Profile {
    report: Report,
    census: Census,
}

impl Profile {
    /// `report` is of this trace.
    pub fn of(trace: &Trace, report: Report) -> Result<Self, OpenError> {
        let census = Census::of(trace, report.totals.span, report.time_use.steps.as_ref())?;
        Ok(Self { report, census })
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    fn steps(&self) -> Option<&Steps> {
        self.report.time_use.steps.as_ref()
    }

    fn duration_ns(&self) -> i64 {
        self.report.totals.span.duration_ns()
    }

    fn working_devices(&self) -> usize {
        self.report.time_use.scaling.map_or(1, |own| own.devices)
    }

    fn count(&self, metric: Metric, by_step: bool) -> f64 {
        let each = self.census.per_step(metric).filter(|_| by_step);
        each.map_or(self.census.whole[metric as usize] as f64, |own| own.0)
    }

    /// The count and the size, for a step or for the run.
    fn amount(&self, amounts: Option<&Amounts>, by_step: bool) -> [f64; 2] {
        let Amounts { whole, in_steps } = amounts.copied().unwrap_or_default();
        let (own, steps) =
            if by_step { (in_steps, self.census.steps.len().max(1)) } else { (whole, 1) };
        [own.count, own.size].map(|sum| sum as f64 / steps as f64)
    }

    /// Whether a rule's fixes would save over twice the share here that they would in the other run.
    fn has_more_of(&self, rule: &str, other: &Self) -> bool {
        let share = |run: &Self| {
            let own = run.report.findings.iter().filter(|own| own.rule == rule);
            // A finding on speed with no saving is about most of the time.
            own.map(|own| own.saving_share.unwrap_or(1.0)).sum::<f64>()
        };
        share(self) > 2.0 * share(other)
    }
}

/// The transfers of the buffers that are bound to one kernel parameter, or else are of one size.
#[derive(Clone, Debug, Serialize)]
pub struct BufferShift {
    /// Printable.
    pub name: String,
    /// These four are for a step, where steps are compared.
    pub before_count: f64,
    pub after_count: f64,
    pub before_bytes: f64,
    pub after_bytes: f64,
}

pub struct Comparison<'a> {
    /// The fastest run of each side, which all but `estimates` and `significant` describe.
    pub shown: [&'a Profile; 2],
    /// A few printable sentences.
    pub verdict: String,
    /// Why the runs are not comparable, as printable clauses.
    pub mismatches: Vec<String>,
    /// All runs have steps, and those hold like work.
    pub by_step: bool,
    /// What a step takes, or else all the work after the start-up, without the cost of tracing.
    pub unit_ns: [i64; 2],
    /// They add up to the change in the run's duration.
    pub causes: Vec<Cause>,
    /// Empty for one run against one.
    pub estimates: Vec<Estimate>,
    /// `None` with too few runs.
    pub significant: Option<bool>,
    /// There are too few runs for a test, and their steps vary by more than they differ.
    pub is_noise: bool,
    /// One for each [`Metric`].
    pub growth: Vec<Growth>,
    /// The largest change first.
    pub buffers: Vec<BufferShift>,
}

impl<'a> Comparison<'a> {
    /// `None` where a side is empty.
    pub fn of(before: &'a [Profile], after: &'a [Profile]) -> Option<Self> {
        let (first, all) = (before.first()?, || before.iter().chain(after));
        let by_step = all().all(|run| likeness::have_like_steps(first, run));
        let time_ns = |run: &&Profile| {
            run.steps().filter(|_| by_step).map_or(run.duration_ns(), |own| own.mean_ns)
        };
        let shown = [before.iter().min_by_key(time_ns)?, after.iter().min_by_key(time_ns)?];
        let is_pair = all().count() == 2;
        let estimates = if is_pair { Vec::new() } else { Estimate::all(before, after, by_step) };
        let significant = estimates
            .first()
            .and_then(|own| own.interval_percent)
            .map(|_| significance::any_change(&estimates).is_some());
        let steps =
            shown[0].steps().zip(shown[1].steps()).filter(|_| by_step && significant.is_none());
        let is_noise =
            steps.is_some_and(|(one, other)| significance::steps_are_within_noise(one, other));
        let Causes { main, around, unit_ns } = Causes::of(shown, by_step);
        let size_ns =
            |causes: &[Cause]| causes.iter().map(|own| own.change_ns as f64).sum::<f64>().abs();
        let main_leads = shown[0].working_devices() != shown[1].working_devices()
            || size_ns(&main) >= size_ns(&around)
            || (unit_ns[1] - unit_ns[0]).abs()
                >= LEADING_SHARES[usize::from(is_noise)] * unit_ns[0];
        let mut comparison = Self {
            shown,
            verdict: String::new(),
            mismatches: all()
                .skip(1)
                .flat_map(|run| likeness::mismatches(first, run))
                .unique()
                .take(4)
                .collect(),
            by_step,
            unit_ns: unit_ns.map(|ns| ns.round() as i64),
            causes: if main_leads { [main, around] } else { [around, main] }.concat(),
            estimates,
            significant,
            is_noise,
            growth: Metric::ALL.map(|own| Growth::of(own, [before, after], shown, by_step)).into(),
            buffers: buffers(shown, by_step),
        };
        comparison.verdict = comparison.sentences(main_leads);
        Some(comparison)
    }

    /// The first measure that has changed by more than the limit, and by more than noise.
    pub fn regression(&self, limit_percent: f64) -> Option<&Estimate> {
        significance::first_past(&self.estimates, 1.0, limit_percent)
    }
}

fn buffers(runs: [&Profile; 2], by_step: bool) -> Vec<BufferShift> {
    let names = runs.into_iter().flat_map(|own| own.census.buffers.keys()).sorted().dedup();
    let shifts = names.map(|name| {
        let [[before_count, before_bytes], [after_count, after_bytes]] =
            runs.map(|own| own.amount(own.census.buffers.get(name), by_step));
        BufferShift { name: name.clone(), before_count, after_count, before_bytes, after_bytes }
    });
    let size = |own: &BufferShift| {
        (own.after_bytes - own.before_bytes).abs() + (own.after_count - own.before_count).abs()
    };
    let moved = shifts.filter(|own| own.before_count + own.after_count > 0.0);
    moved.sorted_by(|a, b| size(b).total_cmp(&size(a))).collect()
}
