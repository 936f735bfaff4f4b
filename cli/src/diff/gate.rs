//! `--fail-above` and `--fail-on-growth`.

use clap::Args;
use clap::builder::PossibleValuesParser;
use clscope_analysis::diff::{Diff, MIN_RUNS, Metric, Profile};

use crate::spelling::AnySpelling;

#[derive(Args)]
#[group(id = "gates")]
pub struct Options {
    /// Exit with 1 if AFTER takes more than this many percent longer
    ///
    /// With --before and --after, the change must also be significant.
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_hyphen_values = true)]
    fail_above: Option<f64>,
    /// Exit with 1 if this count, or any, has grown; by the step where there are steps
    #[arg(long, value_name = "METRIC", value_delimiter = ',', value_parser = metrics())]
    fail_on_growth: Vec<String>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite())
        .ok_or("give a number of percent, such as 5 or 2.5")
}

fn metrics() -> AnySpelling<PossibleValuesParser> {
    let keys = Metric::ALL.iter().copied().map(Metric::key);
    AnySpelling(PossibleValuesParser::new(keys.chain(["any"])))
}

/// What the gates have to say, as printable clauses.
#[derive(Default)]
pub struct Outcome {
    pub failures: Vec<String>,
    pub doubts: Vec<String>,
}

impl Options {
    /// `is_pair` says that the runs were given as two files, and not with `--before` and `--after`.
    pub fn judge(&self, diff: &Diff, after: &[Profile], is_pair: bool) -> Outcome {
        let mut outcome = Outcome::default();
        let flag = match (self.fail_above, &self.fail_on_growth[..]) {
            (None, []) => return outcome,
            (Some(_), _) => "--fail-above",
            (None, _) => "--fail-on-growth",
        };
        // A run that was cut short would pass any limit.
        let has_died =
            after.iter().flat_map(Profile::crashes_and_hangs).any(|fault| !fault.ignored);
        if after.iter().any(|run| !run.report.is_complete()) {
            let which = if is_pair { "the second trace" } else { "a later trace" };
            outcome.failures.push(format!("{flag} cannot pass: {which} is incomplete"));
        } else if has_died && (!is_pair || !self.fail_on_growth.is_empty()) {
            outcome.failures.push(format!("{flag} cannot pass: the later program crashed or hung"));
        } else {
            match self.fail_above {
                Some(limit) if is_pair => outcome.on_duration(diff, limit),
                Some(limit) => outcome.on_estimates(diff, limit),
                None => {}
            }
            outcome.on_growth(diff, &self.fail_on_growth);
            for why in &diff.mismatches {
                let doubt = format!("{flag} is in doubt, as the runs are not comparable: {why}");
                outcome.doubts.push(doubt);
            }
        }
        outcome
    }
}

impl Outcome {
    fn on_duration(&mut self, diff: &Diff, limit: f64) {
        let Some(change) = diff.duration.change_percent().filter(|&change| change > limit) else {
            return;
        };
        self.failures
            .push(format!("the run's time changed by {change:+.1}%, which is above {limit}%"));
        if diff.is_noise {
            self.doubts.push(
                "that may be noise: the steps vary by more than they differ between the runs. Give \
                 five runs a side, with --before and --after"
                    .into(),
            );
        }
    }

    fn on_estimates(&mut self, diff: &Diff, limit: f64) {
        if let Some(estimate) = diff.regression(limit) {
            self.failures.push(format!("{}, which is above {limit}%", estimate.phrase()));
        } else if diff.significant.is_none() {
            self.doubts.push(format!(
                "--fail-above passed, but has too few runs to tell: give at least {MIN_RUNS} a side"
            ));
        } else if let Some(estimate) =
            diff.estimates.iter().find(|estimate| estimate.change_percent > limit)
        {
            self.doubts.push(format!(
                "--fail-above passed: {}, but that may be noise; more runs would tell",
                estimate.phrase()
            ));
        }
    }

    fn on_growth(&mut self, diff: &Diff, gates: &[String]) {
        let is_gated =
            |metric: Metric| gates.iter().any(|gate| gate == "any" || gate == metric.key());
        for growth in diff.growth.iter().filter(|growth| is_gated(growth.metric)) {
            if growth.grew {
                self.failures.push(format!("--fail-on-growth tripped: {}", growth.phrase()));
            } else if growth.metric == Metric::Findings && growth.after > growth.before {
                let doubt = "passed over a new warning, since timing alone may have raised it";
                self.doubts.push(format!("--fail-on-growth {doubt}"));
            }
        }
    }
}
