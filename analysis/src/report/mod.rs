//! Everything that is said about a range of a trace, in one value that every output reads.

mod advice;
mod caveats;
pub(crate) mod ignore;
mod laws;
mod passes;
pub(crate) mod ranks;
pub(crate) mod verdict;
mod words;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::passes::Modelled;
use self::ranks::Ranks;
use self::verdict::VerdictFacts;
use crate::findings::finding::{Finding, Severity};
use crate::totals::Totals;
use crate::totals::time_use::TimeUse;
use crate::trace::BudgetOutcome;
use crate::trace::catalog::Catalog;
use crate::{faults, speed};

pub struct Report {
    pub catalog: Arc<Catalog>,
    pub totals: Totals,
    pub time_use: TimeUse,
    /// A few printable sentences, the answer first.
    pub verdict: String,
    pub verdict_facts: VerdictFacts,
    /// Faults by gravity, and then fixes by what they save of the run, the doubtful ones last.
    pub findings: Vec<Finding>,
    /// What is missing, as printable sentences. Empty for a complete trace.
    pub losses: BTreeSet<String>,
    pub trace_duration_ns: i64,
    pub aligned_by_wall_clock: bool,
    /// Its slow-down is the one that `time_use` has.
    pub budget: Option<BudgetOutcome>,
    /// `None` unless the trace holds the processes of a parallel job.
    pub ranks: Option<Ranks>,
    /// The search for races ran out of its budget.
    may_lack_races: bool,
    /// Only some stretches of the range were modelled for speed.
    is_speed_estimated: bool,
}

pub fn rule_names() -> impl Iterator<Item = &'static str> {
    faults::rule_names().chain(speed::cause::RULES.map(|rule| rule.name))
}

impl Report {
    /// The findings that the user has not set aside.
    pub fn heeded(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.ignored)
    }

    /// Predicted for the fixes of all warnings together. Each saving is what it adds to the others.
    pub fn combined_saving_ns(&self) -> Option<i64> {
        let grave = self.findings.iter().filter(|finding| finding.severity < Severity::Note);
        let sum_ns = grave.filter_map(|finding| finding.saving_ns).reduce(i64::saturating_add)?;
        Some(sum_ns.min(self.time_use.run.untraced_ns()))
    }
}
