//! `--fail-above` and `--fail-on-growth`.

use clap::Args;
use clap::builder::PossibleValuesParser;
use clscope_analysis::diff::{Diff, MIN_RUNS, Metric, Profile};

use crate::spelling::AnySpelling;
use crate::summary::ending;

#[derive(Args)]
#[group(id = "gates")]
pub struct Options {
    /// Exit with 1 if AFTER takes more than this many percent longer
    ///
    /// The change must also be more than noise. A later run that crashed always fails.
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
    pub fn judge(&self, diff: &Diff, [before, after]: [&[Profile]; 2], is_pair: bool) -> Outcome {
        let mut outcome = Outcome::default();
        let flag = match (self.fail_above, &self.fail_on_growth[..]) {
            (None, []) => return outcome,
            (Some(_), _) => "--fail-above",
            (None, _) => "--fail-on-growth",
        };
        // A run that was cut short would pass any limit.
        let has_died =
            after.iter().flat_map(Profile::crashes_and_hangs).any(|fault| !fault.ignored);
        let is_usual = |exit| before.iter().flat_map(Profile::bad_exits).any(|was| was == exit);
        let without_fault = after.iter().filter(|run| run.crashes_and_hangs().next().is_none());
        let new_exit = without_fault.flat_map(Profile::bad_exits).find(|&exit| !is_usual(exit));
        if after.iter().any(|run| !run.report.is_complete()) {
            let which = if is_pair { "the second trace" } else { "a later trace" };
            outcome.failures.push(format!("{flag} cannot pass: {which} is incomplete"));
        } else if has_died {
            outcome.failures.push(format!("{flag} cannot pass: the later program crashed or hung"));
        } else if let Some(exit) = new_exit {
            let ending = ending(exit);
            outcome.failures.push(format!("{flag} cannot pass: only the later program {ending}"));
        } else {
            match self.fail_above {
                Some(limit) if is_pair => outcome.on_pair(diff, limit),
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
    fn on_pair(&mut self, diff: &Diff, limit: f64) {
        if let Some(slowdown) = diff.slowdown_of_pair(limit) {
            self.failures.push(format!("{slowdown}, which is above {limit}%"));
        } else if let Some(change) = diff.duration.change_percent()
            && change > limit
        {
            self.doubts.push(format!(
                "--fail-above passed: the run's time changed by {change:+.1}%, but that may be noise; \
                 five runs a side, with --before and --after, would tell"
            ));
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
