//! Whether a count grew.
//!
//! Runs of one length are compared by their totals, which are exact. Runs of different lengths are
//! compared by the step, allowing for the part of a pattern at which each loop happened to end.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::census::Metric;
use super::profile::Profile;
use crate::base::units;
use crate::findings::finding::{Finding, Severity};

/// One count in both runs.
#[derive(Clone, Debug, Serialize)]
pub struct Growth {
    #[serde(skip)]
    pub metric: Metric,
    pub before: u64,
    pub after: u64,
    /// `None` where steps are not compared.
    pub before_per_step: Option<f64>,
    pub after_per_step: Option<f64>,
    /// Every later run has more than every earlier one.
    pub grew: bool,
    /// For findings, the rules that are new.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rules: Vec<&'static str>,
}

impl Growth {
    /// The figures are those of the `shown` runs.
    pub(super) fn of(
        metric: Metric,
        earlier: &[Profile],
        later: &[Profile],
        shown: [&Profile; 2],
        by_step: bool,
    ) -> Self {
        let pairs = || iproduct!(earlier, later);
        let mut rules = Vec::new();
        let ([before, after], grew) = if metric == Metric::Findings {
            rules.extend(warnings(shown[1]).map(|warning| warning.rule).sorted().dedup());
            rules.retain(|rule| pairs().all(|(was, is)| is_new(rule, was, is, by_step)));
            (shown.map(|run| warnings(run).count() as u64), !rules.is_empty())
        } else {
            let grew = pairs().all(|(was, is)| has_grown(metric, was, is, by_step));
            (shown.map(|run| run.census.whole[metric as usize]), grew)
        };
        let [before_per_step, after_per_step] =
            shown.map(|run| if by_step { Some(run.census.per_step(metric)?.mean) } else { None });
        Self { metric, before, after, before_per_step, after_per_step, grew, rules }
    }

    /// `transfers grew from 2 to 3 a step`.
    pub fn phrase(&self) -> String {
        if self.metric == Metric::Findings {
            return format!("there are new findings of {}", self.rules.join(", "));
        }
        let name = self.metric.key();
        if let Some((before, after)) = self.before_per_step.zip(self.after_per_step) {
            let [was, is] = [before, after].map(|count| self.metric.amount(count));
            if after > before && was != is {
                return format!("{name} grew from {was} to {is} a step");
            }
        }
        format!("{name} grew from {} to {}", units::count(self.before), units::count(self.after))
    }
}

/// The errors and warnings that the user has not set aside, symptoms included.
fn warnings(run: &Profile) -> impl Iterator<Item = &Finding> {
    let heeded = run.report.heeded().flat_map(Finding::with_symptoms);
    heeded.filter(|finding| finding.severity != Severity::Note)
}

fn has_grown(metric: Metric, before: &Profile, after: &Profile, by_step: bool) -> bool {
    // Where a loop is found to begin depends on timing, so equal counts settle it.
    let is_as_long = before.steps_with_warm_up() == after.steps_with_warm_up()
        || before.census.whole == after.census.whole;
    match before.census.per_step(metric).zip(after.census.per_step(metric)) {
        Some((was, is)) if by_step && !is_as_long && was.mean + is.mean > 0.0 => {
            is.mean - was.mean > was.slack + is.slack
        }
        _ => after.census.whole[metric as usize] > before.census.whole[metric as usize],
    }
}

/// Whether a warning on speed is given depends on timing. So it counts only where the program's calls
/// changed too, and where the earlier run had much less of it.
fn is_new(rule: &str, before: &Profile, after: &Profile, by_step: bool) -> bool {
    let of_rule = |run| warnings(run).filter(move |warning| warning.rule == rule);
    let faults = |run| of_rule(run).filter(|warning| !warning.is_about_speed).count();
    let differs = |&metric: &Metric| {
        has_grown(metric, before, after, by_step) || has_grown(metric, after, before, by_step)
    };
    let calls_changed = || {
        before.census.shapes != after.census.shapes
            || before.working_devices() != after.working_devices()
            || Metric::ALL[..Metric::Findings as usize].iter().any(differs)
    };
    faults(after) > faults(before)
        || (of_rule(after).any(|warning| warning.is_about_speed)
            && of_rule(before).next().is_none()
            && after.has_more_of(rule, before)
            && calls_changed())
}
