//! Tells a change from noise.
//!
//! Other work on a machine makes some steps and some whole runs much slower, so the fast and the median
//! step of a run say more than its mean. The test is Welch's on logarithms, without a run that lies far
//! from the rest. A load that comes and goes also makes neighbouring runs alike, which no test allows
//! for, so a change must show in the least disturbed steps of each side too.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::Profile;
use super::likeness::have_as_many_steps;
use crate::model::loops::Steps;

/// With fewer on either side, there is no spread to go by.
pub const MIN_RUNS: usize = 3;
/// A run is far from the median of its side beyond this logarithm of their ratio, about 22%.
const FAR_LOG: f64 = 0.2;
/// The least disturbed step of a side is slower than one in this many, which leaves odd ones out.
const BEST_STEP_RANK: usize = 100;
/// The steps of one run are cut into so many consecutive parts, to see how steady their mean is.
const BATCHES: usize = 6;
/// Undisturbed steps differ by up to this from one run to the next.
const RUN_TO_RUN_FACTOR: f64 = 1.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The time that a tenth of the steps stay under.
    FastStep,
    MedianStep,
    MeanStep,
    Run,
}

impl Measure {
    pub fn label(self) -> &'static str {
        ["a fast step", "the median step", "the mean step", "the run"][self as usize]
    }

    fn of(self, run: &Profile) -> f64 {
        let ns = match (self, run.steps()) {
            (Self::FastStep, Some(steps)) => steps.spread_ns[0],
            (Self::MedianStep, Some(steps)) => steps.median_ns,
            (Self::MeanStep, Some(steps)) => steps.mean_ns,
            _ => run.duration_ns(),
        };
        ns.max(1) as f64
    }

    /// For the mean step, each step counts as it was in the run where it was fastest.
    fn least_disturbed(self, runs: &[Profile]) -> f64 {
        let least = runs.iter().map(|run| self.of(run)).fold(f64::INFINITY, f64::min);
        if matches!(self, Self::FastStep | Self::MedianStep) {
            // The first and the last step may be parts of one.
            let inner = runs
                .iter()
                .filter_map(Profile::steps)
                .filter_map(|own| own.sample.get(1..own.sample.len().checked_sub(1)?));
            let times_ns =
                inner.flatten().map(|step| step.span.duration_ns()).sorted_unstable().collect_vec();
            return times_ns
                .get(times_ns.len() / BEST_STEP_RANK)
                .map_or(least, |&ns| ns.max(1) as f64);
        }
        let mut by_index = BTreeMap::<u64, Vec<f64>>::new();
        for steps in runs.iter().filter_map(Profile::steps).filter(|_| self == Self::MeanStep) {
            for step in &steps.sample {
                by_index
                    .entry(step.index + steps.warm_up_count)
                    .or_default()
                    .push(step.span.duration_ns() as f64);
            }
        }
        by_index.retain(|_, times_ns| 2 * times_ns.len() > runs.len());
        let fastest = by_index
            .values()
            .map(|times_ns| times_ns.iter().copied().fold(f64::INFINITY, f64::min));
        if by_index.is_empty() { least } else { mean(&fastest.collect_vec()).max(1.0) }
    }
}

/// How one measure changed over several runs a side.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub measure: Measure,
    pub before_ns: i64,
    pub after_ns: i64,
    pub change_percent: f64,
    /// The 95% interval. `None` with too few runs.
    pub interval_percent: Option<[f64; 2]>,
    /// Between the least disturbed steps, or runs, of each side.
    pub best_change_percent: f64,
}

impl Estimate {
    pub(super) fn all(before: &[Profile], after: &[Profile], by_step: bool) -> Vec<Self> {
        let is_as_long =
            !by_step || before.iter().chain(after).all(|run| have_as_many_steps(run, &before[0]));
        let measures = [
            (Measure::FastStep, by_step),
            (Measure::MedianStep, by_step),
            (Measure::MeanStep, by_step),
            (Measure::Run, is_as_long),
        ];
        let estimate = |measure: Measure| {
            let times_ns =
                [before, after].map(|runs| runs.iter().map(|run| measure.of(run)).collect_vec());
            Self::of(measure, times_ns, [before, after].map(|runs| measure.least_disturbed(runs)))
        };
        measures.into_iter().filter(|own| own.1).map(|own| estimate(own.0)).collect()
    }

    fn of(measure: Measure, times_ns: [Vec<f64>; 2], best_ns: [f64; 2]) -> Self {
        let has_enough = times_ns.iter().all(|own| own.len() >= MIN_RUNS);
        let [before, after] =
            times_ns.map(|own| Sample::of(own.into_iter().map(f64::ln).collect()));
        let (change, variance) = (after.mean - before.mean, before.variance + after.variance);
        let weight = |own: &Sample| own.variance.powi(2) / own.freedom;
        let freedom = variance.powi(2) / (weight(&before) + weight(&after));
        let margin = if variance > 0.0 { t_quantile(freedom) * variance.sqrt() } else { 0.0 };
        let percent = |log: f64| log.exp_m1() * 100.0;
        Self {
            measure,
            before_ns: before.mean.exp().round() as i64,
            after_ns: after.mean.exp().round() as i64,
            change_percent: percent(change),
            interval_percent: has_enough.then(|| [change - margin, change + margin].map(percent)),
            best_change_percent: (best_ns[1] / best_ns[0] - 1.0) * 100.0,
        }
    }

    /// The logarithms of its change, of that at best, and of the ends of its interval. Where `sign` is
    /// negative they are mirrored, so that a gain looks like a loss.
    fn logarithms(&self, sign: f64) -> Option<[f64; 4]> {
        let [low, high] = self.interval_percent?;
        let [change, best, low, high] = [self.change_percent, self.best_change_percent, low, high]
            .map(|own| sign * logarithm(own));
        Some([change, best, low.min(high), low.max(high)])
    }
}

fn logarithm(percent: f64) -> f64 {
    (percent / 100.0).max(-1.0).ln_1p()
}

/// The first measure that has risen past the limit by more than noise; fallen, with a negative `sign`.
pub(super) fn first_past(all: &[Estimate], sign: f64, limit_percent: f64) -> Option<&Estimate> {
    let limit = logarithm(limit_percent);
    let allows = |measure: Measure, change: f64| {
        let own = all.iter().find(|own| own.measure == measure);
        own.and_then(|own| own.logarithms(sign)).is_none_or(|[.., high]| high >= change)
    };
    all.iter().find(|own| {
        let Some([change, best, low, _]) = own.logarithms(sign) else { return false };
        let is_firm = match own.measure {
            // Fast steps also move by themselves where cores are taken away, or steps are evened out.
            Measure::FastStep => {
                allows(Measure::MedianStep, change * 0.9) && allows(Measure::MeanStep, limit)
            }
            Measure::MedianStep => allows(Measure::MeanStep, limit),
            // Every disturbance is in these, so beside the others they must clear twice their margin.
            Measure::MeanStep | Measure::Run => all.len() == 1 || 2.0 * low - change > limit,
        };
        is_firm && change.min(best) > limit && low > limit.min(0.0)
    })
}

pub(super) fn any_change(all: &[Estimate]) -> Option<&Estimate> {
    first_past(all, 1.0, 0.0).or_else(|| first_past(all, -1.0, 0.0))
}

struct Sample {
    mean: f64,
    /// Of that mean.
    variance: f64,
    freedom: f64,
}

impl Sample {
    /// Up to a fifth of the values are left out, if they are far from the median.
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let median = values[values.len() / 2];
        values.sort_by(|a, b| (a - median).abs().total_cmp(&(b - median).abs()));
        let near = values.partition_point(|own| (own - median).abs() <= FAR_LOG);
        values.truncate(near.max(values.len() - values.len() / 5));
        let (centre, count) = (mean(&values), values.len() as f64);
        let squares: f64 = values.iter().map(|own| (own - centre).powi(2)).sum();
        let freedom = (count - 1.0).max(1.0);
        Self { mean: centre, variance: squares / (count * freedom), freedom }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// Student's t at 97.5%, by Fisher's expansion. It is within 1% from two degrees of freedom on.
fn t_quantile(freedom: f64) -> f64 {
    const TERMS: [f64; 5] = [1.959_96, 2.372_27, 2.822_50, 2.555_85, 1.589_53];
    TERMS.iter().rev().fold(0.0, |sum, term| sum / freedom.max(1.0) + term)
}

/// Whether the steps of two single runs vary by more than they differ.
pub(super) fn steps_are_within_noise(before: &Steps, after: &Steps) -> bool {
    let holds = |own: &Steps, other: &Steps| {
        (own.spread_ns[0]..=own.spread_ns[1]).contains(&other.median_ns)
    };
    let bounds = |steps: &Steps| {
        let is_measured = |is_timed: bool| steps.measured_count == steps.count || !is_timed;
        let measured = steps.sample.iter().filter(|step| is_measured(step.is_timed));
        let times_ns = measured.map(|step| step.span.duration_ns() as f64).collect_vec();
        times_ns.chunks(times_ns.len().div_ceil(BATCHES).max(1)).map(mean).minmax().into_option()
    };
    let are_apart = bounds(before)
        .zip(bounds(after))
        .is_some_and(|(one, other)| one.1 < other.0 || other.1 < one.0);
    let are_far = before.median_ns.max(after.median_ns) / 2 > before.median_ns.min(after.median_ns);
    let is_all_slower = |own: &Steps, other: &Steps| {
        own.spread_ns[0] as f64 > other.median_ns as f64 * RUN_TO_RUN_FACTOR
    };
    !are_apart
        && !are_far
        && !is_all_slower(before, after)
        && !is_all_slower(after, before)
        && (holds(before, after) || holds(after, before))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(before: &[f64], after: &[f64]) -> Estimate {
        let best = [before, after].map(|own| own.iter().copied().fold(f64::INFINITY, f64::min));
        Estimate::of(Measure::Run, [before.to_vec(), after.to_vec()], best)
    }

    fn is_above(own: Estimate, limit_percent: f64) -> bool {
        first_past(&[own], 1.0, limit_percent).is_some()
    }

    #[test]
    fn quantiles_are_those_of_the_tables() {
        for (freedom, tabled) in [(2.0, 4.303), (4.0, 2.776), (10.0, 2.228), (120.0, 1.980)] {
            assert!((t_quantile(freedom) / tabled - 1.0).abs() < 0.01, "{freedom}");
        }
    }

    #[test]
    fn one_disturbed_run_neither_makes_a_change_nor_hides_one() {
        let (calm, disturbed) =
            ([100.0, 101.0, 102.0, 100.5, 101.5], [100.0, 101.0, 102.0, 100.5, 300.0]);
        assert!(!is_above(estimate(&calm, &disturbed), 5.0));
        let slower = estimate(&disturbed, &calm.map(|own| own * 1.15));
        assert!(is_above(slower, 5.0) && !is_above(slower, 20.0), "{slower:?}");
    }

    #[test]
    fn too_few_runs_tell_nothing() {
        let few = estimate(&[100.0, 100.0], &[200.0; 5]);
        assert_eq!((few.interval_percent, is_above(few, 5.0)), (None, false));
    }
}
