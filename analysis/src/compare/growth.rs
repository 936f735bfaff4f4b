//! Whether a count grew.
//!
//! Runs of one length are compared by their totals, which are exact. Runs of different lengths are
//! compared by the step, allowing for the part of a pattern at which each loop happened to end.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Profile;
use super::census::Metric;
use crate::findings::finding::Severity;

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
    pub rules: Vec<&'static str>,
}

impl Growth {
    /// `shown` are the runs whose figures it holds.
    pub(super) fn of(
        metric: Metric,
        sides: [&[Profile]; 2],
        shown: [&Profile; 2],
        by_step: bool,
    ) -> Self {
        let pairs = || {
            sides[0]
                .iter()
                .flat_map(move |before| sides[1].iter().map(move |after| (before, after)))
        };
        let [before_per_step, after_per_step] =
            shown.map(|own| Some(own.census.per_step(metric).filter(|_| by_step)?.0));
        let (mut rules, mut counts) = (Vec::new(), shown.map(|own| warnings(own).count() as u64));
        let grew = if metric == Metric::Findings {
            rules.extend(BTreeSet::from_iter(warnings(shown[1]).map(|own| own.0)));
            rules
                .retain(|rule| pairs().all(|(before, after)| is_new(rule, before, after, by_step)));
            !rules.is_empty()
        } else {
            counts = shown.map(|own| own.census.whole[metric as usize]);
            pairs().all(|(before, after)| has_grown(metric, before, after, by_step))
        };
        Self {
            metric,
            before: counts[0],
            after: counts[1],
            before_per_step,
            after_per_step,
            grew,
            rules,
        }
    }

    /// `transfers grew from 2 to 3 a step`.
    pub fn phrase(&self) -> String {
        let (metric, name) = (self.metric, self.metric.key());
        let differ = |&(before, after): &(f64, f64)| {
            after > before && metric.amount(before) != metric.amount(after)
        };
        match self.before_per_step.zip(self.after_per_step).filter(differ) {
            _ if metric == Metric::Findings => {
                format!("there are new findings of {}", self.rules.join(", "))
            }
            Some((before, after)) => format!(
                "{name} grew from {} to {} a step",
                metric.amount(before),
                metric.amount(after)
            ),
            None => {
                let [before, after] = [self.before, self.after].map(crate::base::units::count);
                format!("{name} grew from {before} to {after}")
            }
        }
    }
}

/// Each rule, and whether it is about speed.
fn warnings(run: &Profile) -> impl Iterator<Item = (&'static str, bool)> {
    let heeded =
        run.report.findings.iter().filter(|own| own.severity != Severity::Note && !own.ignored);
    heeded.map(|own| (own.rule, own.is_about_speed))
}

fn has_grown(metric: Metric, before: &Profile, after: &Profile, by_step: bool) -> bool {
    let [was, is] = [before, after].map(|own| own.census.whole[metric as usize]);
    let [first, second] =
        [before, after].map(|own| own.steps().map(|own| own.count + own.warm_up_count));
    // Where a loop is found to begin depends on timing, so equal counts settle it.
    let is_as_long = first == second || before.census.whole == after.census.whole;
    match before.census.per_step(metric).zip(after.census.per_step(metric)) {
        Some(((one, one_slack), (other, other_slack)))
            if by_step && !is_as_long && one + other > 0.0 =>
        {
            other - one > one_slack + other_slack
        }
        _ => is > was,
    }
}

/// Whether a warning on speed is given depends on timing. So it counts only where the program's calls
/// changed too, and where the earlier run had less than half of it.
fn is_new(rule: &str, before: &Profile, after: &Profile, by_step: bool) -> bool {
    let faults = |run| warnings(run).filter(|own| *own == (rule, false)).count();
    let differs = |&metric: &Metric| {
        has_grown(metric, before, after, by_step) || has_grown(metric, after, before, by_step)
    };
    let has_changed = || {
        before.census.shapes != after.census.shapes
            || before.working_devices() != after.working_devices()
            || Metric::ALL[..Metric::Findings as usize].iter().any(differs)
    };
    faults(after) > faults(before)
        || (warnings(after).any(|own| own == (rule, true))
            && warnings(before).all(|own| own.0 != rule)
            && after.has_more_of(rule, before)
            && has_changed())
}
