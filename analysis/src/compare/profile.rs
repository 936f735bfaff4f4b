//! One run, with all that a diff needs of its trace.

use std::sync::Arc;

use clscope_format::Exit;

use super::census::Census;
use crate::findings::finding::{Finding, Severity};
use crate::model::loops::Steps;
use crate::report::Report;
use crate::thresholds::GROWN_SAVING_FACTOR;
use crate::trace::{OpenError, Trace};

pub struct Profile {
    pub report: Arc<Report>,
    pub(super) census: Census,
}

impl Profile {
    /// `report` is of this trace.
    pub fn of(trace: &Trace, report: Report) -> Result<Self, OpenError> {
        let census = Census::of(trace, report.totals.span, report.time_use.steps.as_ref())?;
        Ok(Self { report: Arc::new(report), census })
    }

    /// The errors that say that the program did not run to its end.
    pub fn crashes_and_hangs(&self) -> impl Iterator<Item = &Finding> {
        let errors = self.report.findings.iter().filter(|found| found.severity == Severity::Error);
        errors.filter(|error| matches!(error.rule, "crash" | "never-finished"))
    }

    /// How its programs ended, where that was not with status 0.
    pub fn bad_exits(&self) -> impl Iterator<Item = Exit> {
        self.report.catalog.exits.iter().copied().filter(|&exit| exit != Exit::Status(0))
    }

    pub(super) fn steps(&self) -> Option<&Steps> {
        self.report.time_use.steps.as_ref()
    }

    pub(super) fn steps_with_warm_up(&self) -> Option<u64> {
        self.steps().map(|steps| steps.count + steps.warm_up_count)
    }

    pub(super) fn duration_ns(&self) -> i64 {
        self.report.totals.span.duration_ns()
    }

    pub(super) fn working_devices(&self) -> usize {
        self.report.time_use.scaling.map_or(1, |scaling| scaling.devices)
    }

    /// Whether a rule's fixes would save a much larger share of this run than of the other.
    pub(super) fn has_more_of(&self, rule: &str, other: &Self) -> bool {
        let share = |run: &Self| {
            let findings = run.report.findings.iter().filter(|finding| finding.rule == rule);
            // A finding on speed with no saving is about most of the time.
            findings.map(|finding| finding.saving_share.unwrap_or(1.0)).sum::<f64>()
        };
        share(self) > GROWN_SAVING_FACTOR * share(other)
    }
}
