//! Whether one run is slower than one other by more than noise.
//!
//! Two runs have no spread between them to test against, so their steps must show it: each is set
//! against the step of the same number. What happens once, such as the driver's start, has no spread
//! at all, and gets an allowance.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Diff;
use super::significance::{batch_means_ns, best_step_ns};
use crate::model::loops::{StepTime, Steps};
use crate::report::Report;
use crate::thresholds::{
    NOISE_FACTOR, RUN_TO_RUN_FACTOR, RUN_TO_RUN_HOST_SHARE, SLOWER_STEP_SHARE,
};
use crate::totals::time_use::{Part, TimeUse};

impl Diff {
    /// For one run against one: what is slower by more than the limit and noise, as a printable clause.
    pub fn slowdown_of_pair(&self, limit_percent: f64) -> Option<String> {
        let [before, after] = &self.reports;
        let limit = limit_percent / 100.0;
        let percent = self.duration.change_percent()?;
        let of_run = format!("the run's time changed by {percent:+.1}%");
        // A negative limit asks for a gain, and noise is no excuse for the lack of one.
        if limit < 0.0 {
            return (percent > limit_percent).then_some(of_run);
        }
        let steps = before.time_use.steps.as_ref().zip(after.time_use.steps.as_ref());
        let mut noise_ns = 0.0;
        let mut once_ns = before.totals.span.duration_ns();
        if self.by_step
            && let Some((was, is)) = steps
        {
            let host_share = 1.0 - before.time_use.main.share(&[Part::Kernels]);
            let least_factor = 1.0 + limit + RUN_TO_RUN_HOST_SHARE * host_share;
            let change = |measure: &str, was_ns: i64, is_ns: i64| {
                let percent = (is_ns as f64 / was_ns.max(1) as f64 - 1.0) * 100.0;
                Some(format!("the {measure} step changed by {percent:+.1}%"))
            };
            if are_most_steps_slower(was, is, least_factor) {
                return change("median", was.median_ns, is.median_ns);
            }
            if is_mean_slower(was, is, least_factor.max(NOISE_FACTOR)) {
                return change("mean", was.mean_ns, is.mean_ns);
            }
            // The steps' length is judged above. Their number still counts.
            let at_old_pace_ns = was.span.duration_ns() as f64 / was.count as f64 * is.count as f64;
            noise_ns += (is.span.duration_ns() as f64 - at_old_pace_ns).max(0.0);
            once_ns -= was.span.duration_ns();
        }
        noise_ns += allowance_ns(before, once_ns, self.by_step);
        let [before_ns, after_ns] =
            [before, after].map(|report| report.totals.span.duration_ns() as f64);
        (after_ns - noise_ns > before_ns * (1.0 + limit)).then_some(of_run)
    }
}

/// By how much `once_ns` of a run, which do not repeat, may be longer in another run.
fn allowance_ns(report: &Report, once_ns: i64, by_step: bool) -> f64 {
    let TimeUse { start_up, main, .. } = &report.time_use;
    let set_up_ns = start_up[Part::Driver] + start_up[Part::Builds];
    let kernel_ns = start_up[Part::Kernels] + if by_step { 0 } else { main[Part::Kernels] };
    set_up_ns as f64 * (NOISE_FACTOR - 1.0)
        + kernel_ns as f64 * (RUN_TO_RUN_FACTOR - 1.0)
        + (once_ns - set_up_ns - kernel_ns).max(0) as f64 * RUN_TO_RUN_HOST_SHARE
}

/// Load on the machine can slow most steps down, so the least disturbed ones must be slower too.
fn are_most_steps_slower(before: &Steps, after: &Steps, factor: f64) -> bool {
    // Timing slows a step down, so a timed one is compared only with another.
    let key = |steps: &Steps, step: &StepTime| (step.index + steps.warm_up_count, step.is_timed);
    let earlier = before.sample.iter().map(|step| (key(before, step), step.untraced_ns()));
    let earlier = BTreeMap::from_iter(earlier);
    let compared = after.sample.iter().filter_map(|step| {
        Some(step.untraced_ns() as f64 > *earlier.get(&key(after, step))? as f64 * factor)
    });
    let are_slower = compared.collect_vec();
    let slower = are_slower.iter().filter(|&&is_slower| is_slower).count();
    let best_ns = best_step_ns([before]).zip(best_step_ns([after]));
    slower as f64 > are_slower.len() as f64 * SLOWER_STEP_SHARE
        && best_ns.is_none_or(|(was_ns, is_ns)| is_ns > was_ns * factor)
}

/// Whether every part of the later loop is that much slower than any part of the earlier one.
fn is_mean_slower(before: &Steps, after: &Steps, factor: f64) -> bool {
    let means_ns = batch_means_ns(before).zip(batch_means_ns(after));
    means_ns.is_some_and(|((_, most_ns), (least_ns, _))| least_ns > most_ns * factor)
}
