//! One file a rule. Each opens with what it flags, and says when it can be wrong.
//!
//! A rule sees the range one window at a time, and must conclude the same however that is cut. It
//! therefore keeps ids and copies from one window to the next, and never an index of a run.

mod blocking_call;
mod copy_on_unified_memory;
mod duplicate_work;
mod exposed_transfer;
mod frequent_wait;
mod hidden_transfer;
mod host_bound;
mod idle_device;
mod imbalance;
mod launch_bound;
mod pageable_transfer;
mod repeated_build;
mod round_trip;
mod slow_wait;
mod small_transfers;
mod taking_turns;
mod underfilled_launch;

pub(crate) use self::round_trip::{UNPROVEN as ROUND_TRIP_UNPROVEN, proving_command};
use super::candidate::{Candidate, Claim, Conclusion, Description, Fault, Selection, Weight};
use super::context::{Context, LaunchGroup, Transfer};
use super::evidence::Evidence;
use super::{MAX_FINDINGS, Severity, wording};
use crate::findings::citation::Citation;
use crate::findings::finding::{self, Certainty, Finding};
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::totals::time_use::{Part, TimeUse};
use crate::trace::catalog::Catalog;

/// What a rule has gathered so far.
pub(super) trait Rule {
    /// Takes the next window of the range.
    fn observe(&mut self, _: &Context) {}

    /// After the last window.
    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion;
}

pub(super) struct RuleEntry {
    pub name: &'static str,
    /// Completes "held back by ...".
    pub title: &'static str,
    pub new: fn(&Catalog) -> Box<dyn Rule>,
}

impl RuleEntry {
    pub fn finding(&self, fault: Fault) -> Finding {
        let rule = finding::Rule { name: self.name, title: self.title };
        let tier = (fault.severity, fault.certainty);
        Finding::new(rule, tier, fault.message, fault.fix, fault.citation)
    }

    pub fn findings(&self, faults: Vec<Fault>) -> impl Iterator<Item = Finding> {
        faults.into_iter().take(MAX_FINDINGS).map(|fault| self.finding(fault))
    }
}

/// Settles what depends on the findings of several rules.
pub(crate) fn reconcile(found: &mut Vec<Finding>, time_use: &mut TimeUse) {
    host_bound::give_way(found, time_use);
    let saved_share = |rule: &RuleEntry| {
        let own = found.iter().filter(|own| own.rule == rule.name);
        own.filter_map(|own| own.saving_share).sum()
    };
    if let Some(scaling) = &mut time_use.scaling {
        scaling.count_duplicates(saved_share(&duplicate_work::RULE));
        scaling.count_imbalance(saved_share(&imbalance::RULE));
    }
}

/// The more specific cause comes first: a rule leaves alone the commands that an earlier one
/// claimed.
pub(super) const RULES: &[RuleEntry] = &[
    hidden_transfer::RULE,
    round_trip::RULE,
    frequent_wait::RULE,
    small_transfers::RULE,
    copy_on_unified_memory::RULE,
    pageable_transfer::RULE,
    duplicate_work::RULE,
    blocking_call::RULE,
    taking_turns::RULE,
    slow_wait::RULE,
    exposed_transfer::RULE,
    launch_bound::RULE,
    underfilled_launch::RULE,
    imbalance::RULE,
    idle_device::RULE,
    repeated_build::RULE,
    host_bound::RULE,
];
