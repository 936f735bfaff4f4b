//! Tells a change from noise.
//!
//! Other work on a machine makes some steps and some whole runs much slower, so the fast and the median
//! step of a run say more than its mean. The test is Welch's on logarithms, without a run that lies far
//! from the rest. A load that comes and goes also makes neighbouring runs alike, which no test allows
//! for, so a change must show in the least disturbed steps of each side too.

use itertools::Itertools;
use serde::Serialize;

use super::likeness::have_as_many_steps;
use super::profile::Profile;
use crate::model::loops::Steps;
use crate::thresholds::{
    BEST_STEP_QUANTILE, MAX_OUTLIER_SHARE, MEDIAN_SUPPORT_SHARE, MIN_RUNS, NOISE_BATCHES,
    NOISE_FACTOR, NOISY_MARGIN_FACTOR, OUTLIER_LOG_RATIO, RUN_TO_RUN_FACTOR,
};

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

    /// The measure where the machine disturbed the runs least.
    fn least_disturbed(self, runs: &[Profile]) -> f64 {
        let of_steps = match self {
            Self::FastStep | Self::MedianStep => {
                best_step_ns(runs.iter().filter_map(Profile::steps))
            }
            Self::MeanStep => best_mean_step_ns(runs),
            Self::Run => None,
        };
        of_steps.unwrap_or_else(|| least(runs.iter().map(|run| self.of(run)))).max(1.0)
    }
}

pub(super) fn best_step_ns<'a>(loops: impl IntoIterator<Item = &'a Steps>) -> Option<f64> {
    let samples = loops.into_iter().map(|steps| &steps.sample);
    // The first and the last step may be parts of one.
    let inner = samples.flat_map(|sample| sample.iter().dropping_back(1).skip(1));
    let times_ns = inner.map(|step| step.span.duration_ns()).sorted_unstable().collect_vec();
    times_ns.get((times_ns.len() as f64 * BEST_STEP_QUANTILE) as usize).map(|&ns| ns as f64)
}

/// Each step that most runs have counts as it was in the run where it was fastest.
fn best_mean_step_ns(runs: &[Profile]) -> Option<f64> {
    let numbered = runs.iter().filter_map(Profile::steps).flat_map(|steps| {
        let sample = steps.sample.iter();
        sample.map(|step| (step.index + steps.warm_up_count, step.span.duration_ns() as f64))
    });
    let common = numbered.into_group_map().into_values().filter(|all| 2 * all.len() > runs.len());
    let fastest_ns = common.map(least).collect_vec();
    (!fastest_ns.is_empty()).then(|| mean(&fastest_ns))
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
    /// Empty for one run against one.
    pub(super) fn all(before: &[Profile], after: &[Profile], by_step: bool) -> Vec<Self> {
        if before.len() + after.len() == 2 {
            return Vec::new();
        }
        let mut measures = Vec::new();
        if by_step {
            measures.extend([Measure::FastStep, Measure::MedianStep, Measure::MeanStep]);
        }
        if !by_step || before.iter().chain(after).all(|run| have_as_many_steps(run, &before[0])) {
            measures.push(Measure::Run);
        }
        let estimate = |measure: Measure| {
            let times_ns =
                [before, after].map(|runs| runs.iter().map(|run| measure.of(run)).collect_vec());
            Self::of(measure, times_ns, [before, after].map(|runs| measure.least_disturbed(runs)))
        };
        measures.into_iter().map(estimate).collect()
    }

    fn of(measure: Measure, times_ns: [Vec<f64>; 2], best_ns: [f64; 2]) -> Self {
        let has_enough = times_ns.iter().all(|side| side.len() >= MIN_RUNS);
        let [before, after] =
            times_ns.map(|side| Sample::of(side.into_iter().map(f64::ln).collect()));
        let change = after.mean - before.mean;
        let variance = before.variance + after.variance;
        let weight = |side: &Sample| side.variance.powi(2) / side.freedom;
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

    /// `the mean step changed by +15.2% (95% interval +12.0% to +18.5%)`.
    pub fn phrase(&self) -> String {
        let change = format!("{} changed by {:+.1}%", self.measure.label(), self.change_percent);
        match self.interval_percent {
            Some([low, high]) => format!("{change} (95% interval {low:+.1}% to {high:+.1}%)"),
            None => change,
        }
    }

    /// The interval's ends as logarithms, the lower first. A negative `sign` mirrors them, so that a
    /// gain looks like a loss.
    fn log_interval(&self, sign: f64) -> Option<(f64, f64)> {
        let [a, b] = self.interval_percent?.map(|percent| sign * logarithm(percent));
        Some((a.min(b), a.max(b)))
    }
}

fn logarithm(percent: f64) -> f64 {
    (percent / 100.0).max(-1.0).ln_1p()
}

/// The first measure that has risen past the limit by more than noise; fallen, with a negative `sign`.
pub(super) fn first_past(all: &[Estimate], sign: f64, limit_percent: f64) -> Option<&Estimate> {
    let limit = logarithm(limit_percent);
    let allows = |measure: Measure, change: f64| {
        let estimate = all.iter().find(|estimate| estimate.measure == measure);
        let interval = estimate.and_then(|estimate| estimate.log_interval(sign));
        interval.is_none_or(|(_, high)| high >= change)
    };
    all.iter().find(|estimate| {
        let Some((low, _)) = estimate.log_interval(sign) else { return false };
        let change = sign * logarithm(estimate.change_percent);
        let best = sign * logarithm(estimate.best_change_percent);
        let is_firm = match estimate.measure {
            // Fast steps also move by themselves where cores are taken away, or steps are evened out.
            Measure::FastStep => {
                allows(Measure::MedianStep, change * MEDIAN_SUPPORT_SHARE)
                    && allows(Measure::MeanStep, limit)
            }
            Measure::MedianStep => allows(Measure::MeanStep, limit),
            // These hold every disturbance, so beside the others they must clear a wider margin.
            Measure::MeanStep | Measure::Run => {
                all.len() == 1 || change - NOISY_MARGIN_FACTOR * (change - low) > limit
            }
        };
        is_firm && change.min(best) > limit && low > limit.min(0.0)
    })
}

pub(super) fn any_change(all: &[Estimate]) -> Option<&Estimate> {
    first_past(all, 1.0, 0.0).or_else(|| first_past(all, -1.0, 0.0))
}

/// The runs of one side.
struct Sample {
    mean: f64,
    /// The variance of that mean.
    variance: f64,
    freedom: f64,
}

impl Sample {
    /// Leaves out a few values, if they are far from the median.
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let median = values[values.len() / 2];
        values.sort_by(|a, b| (a - median).abs().total_cmp(&(b - median).abs()));
        let near = values.partition_point(|value| (value - median).abs() <= OUTLIER_LOG_RATIO);
        let max_outliers = (values.len() as f64 * MAX_OUTLIER_SHARE) as usize;
        values.truncate(near.max(values.len() - max_outliers));
        let centre = mean(&values);
        let count = values.len() as f64;
        let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
        let freedom = (count - 1.0).max(1.0);
        Self { mean: centre, variance: squares / (count * freedom), freedom }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn least(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::INFINITY, f64::min)
}

/// Student's t at 97.5%, by Fisher's expansion. It is within 1% from two degrees of freedom on.
fn t_quantile(freedom: f64) -> f64 {
    const TERMS: [f64; 5] = [1.959_96, 2.372_27, 2.822_50, 2.555_85, 1.589_53];
    TERMS.iter().rev().fold(0.0, |sum, term| sum / freedom.max(1.0) + term)
}

/// Whether the steps of two single runs vary by more than they differ.
pub(super) fn steps_are_within_noise(runs: [&Profile; 2]) -> bool {
    let [Some(before), Some(after)] = runs.map(Profile::steps) else { return false };
    let spans_median_of = |steps: &Steps, other: &Steps| {
        (steps.spread_ns[0]..=steps.spread_ns[1]).contains(&other.median_ns)
    };
    let is_clearly_slower = |steps: &Steps, other: &Steps| {
        let means = batch_means_ns(steps).zip(batch_means_ns(other));
        means.is_some_and(|((least_ns, _), (_, others_most_ns))| least_ns > others_most_ns)
            || steps.median_ns as f64 > other.median_ns as f64 * NOISE_FACTOR
            || steps.spread_ns[0] as f64 > other.median_ns as f64 * RUN_TO_RUN_FACTOR
    };
    (spans_median_of(before, after) || spans_median_of(after, before))
        && !is_clearly_slower(before, after)
        && !is_clearly_slower(after, before)
}

/// The least and the greatest mean over consecutive batches of steps. Under a budget, only the
/// untimed steps count.
pub(super) fn batch_means_ns(steps: &Steps) -> Option<(f64, f64)> {
    let counts_all = steps.measured_count == steps.count;
    let measured = steps.sample.iter().filter(|step| counts_all || !step.is_timed);
    let times_ns = measured.map(|step| step.untraced_ns() as f64).collect_vec();
    times_ns.chunks(times_ns.len().div_ceil(NOISE_BATCHES).max(1)).map(mean).minmax().into_option()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(before: &[f64], after: &[f64]) -> Estimate {
        let best = [before, after].map(|side| least(side.iter().copied()));
        Estimate::of(Measure::Run, [before.to_vec(), after.to_vec()], best)
    }

    fn is_above(estimate: Estimate, limit_percent: f64) -> bool {
        first_past(&[estimate], 1.0, limit_percent).is_some()
    }

    #[test]
    fn quantiles_are_those_of_the_tables() {
        for (freedom, tabled) in [(2.0, 4.303), (4.0, 2.776), (10.0, 2.228), (120.0, 1.980)] {
            assert!((t_quantile(freedom) / tabled - 1.0).abs() < 0.01, "{freedom}");
        }
    }

    #[test]
    fn one_disturbed_run_neither_makes_a_change_nor_hides_one() {
        let calm = [100.0, 101.0, 102.0, 100.5, 101.5];
        let disturbed = [100.0, 101.0, 102.0, 100.5, 300.0];
        assert!(!is_above(estimate(&calm, &disturbed), 5.0));
        let slower = estimate(&disturbed, &calm.map(|ns| ns * 1.15));
        assert!(is_above(slower, 5.0) && !is_above(slower, 20.0), "{slower:?}");
    }

    #[test]
    fn too_few_runs_tell_nothing() {
        let few = estimate(&[100.0, 100.0], &[200.0; 5]);
        assert_eq!((few.interval_percent, is_above(few, 5.0)), (None, false));
    }
}
