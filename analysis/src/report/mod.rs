//! Everything that is said about a range of a trace, in one value that every output reads.

mod caveats;
pub(crate) mod ignore;
mod passes;
pub(crate) mod ranks;
mod verdict;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::passes::Modelled;
use self::ranks::Ranks;
use crate::findings::finding::Finding;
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
    /// Errors, then warnings, then notes; in each, faults and then fixes by falling saving.
    pub findings: Vec<Finding>,
    /// Predicted for the fixes of all warnings together.
    pub combined_saving_ns: Option<i64>,
    /// What is missing, as printable sentences. Empty for a complete trace.
    pub losses: BTreeSet<String>,
    pub trace_duration_ns: i64,
    pub aligned_by_wall_clock: bool,
    /// For the whole run, or for the loop where that paid more.
    pub budget: Option<BudgetOutcome>,
    /// `None` unless the trace holds the processes of a parallel job.
    pub ranks: Option<Ranks>,
    /// The search for races ran out of its budget.
    may_lack_races: bool,
}

pub fn rule_names() -> impl Iterator<Item = &'static str> {
    faults::rule_names().chain(speed::rule_names())
}

impl Report {
    /// The findings that the user has not set aside.
    pub fn heeded(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.ignored)
    }

    /// Gives the verdict anew, after a change to the findings or the ranks.
    fn update_verdict(&mut self) {
        let (catalog, totals, time_use) = (&*self.catalog, &self.totals, &self.time_use);
        self.verdict = verdict::Facts { catalog, totals, time_use }.verdict(self.heeded());
        self.name_straggler();
    }
}
