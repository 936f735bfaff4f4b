//! The lines that open a summary.
//!
//! An error comes alone. Otherwise the verdict is about the largest cost of the whole run that the user
//! can change: `lead` picks it, and `words` says what to do, and then why.

mod action;
mod lead;
mod words;

use serde::Serialize;

use self::lead::{Candidates, Scope};
pub use self::lead::{Lead, LeadKind};
use super::Report;
use crate::faults::{LEAK, RACE};
use crate::findings::finding::{Finding, Severity};

/// What the verdict says, for scripts. These are its keys in JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct VerdictFacts {
    /// The rule of the fault that opens it.
    pub fault: Option<&'static str>,
    /// The answer about speed. `None` after an error, and where no device time is known.
    pub lead: Option<Lead>,
    /// What would lead with many more steps, where that is something else.
    pub longer_run: Option<Lead>,
    /// The run without what tracing added, of which the verdict's shares are.
    pub run_ns: i64,
}

impl Report {
    /// How long the program ran before the trace's clock starts. `None` where that is unknown, or the
    /// report is of a part.
    pub fn lead_in_ns(&self) -> Option<i64> {
        let is_whole = self.totals.span.duration_ns() >= self.trace_duration_ns;
        i64::try_from(self.catalog.lead_in().filter(|_| is_whole)?.duration_ns).ok()
    }

    /// Gives the verdict anew, and puts the findings in its order, after a change to them or the ranks.
    pub(super) fn update_verdict(&mut self) {
        self.findings.sort_by_key(|finding| finding.place_in_list(None));
        let (sentences, facts) = self.judge();
        let leading_rule = facts.lead.as_ref().and_then(|lead| lead.rule);
        self.findings.sort_by_key(|finding| finding.place_in_list(leading_rule));
        self.verdict = sentences.join(" ");
        self.verdict_facts = facts;
    }

    fn judge(&self) -> (Vec<String>, VerdictFacts) {
        let mut facts =
            VerdictFacts { run_ns: self.time_use.run.untraced_ns(), ..VerdictFacts::default() };
        let grave = self.heeded().filter(|finding| finding.severity != Severity::Note);
        // A leak leaves the results right, and most runs short enough.
        let (leaks, faults): (Vec<&Finding>, Vec<&Finding>) = grave
            .filter(|finding| finding.is_firm_fault())
            .partition(|finding| finding.rule == LEAK.name);
        let mut sentences = Vec::from_iter(faults.first().map(|fault| self.about_fault(fault)));
        facts.fault = faults.first().map(|fault| fault.rule);

        let straggler = self.ranks.as_ref().and_then(|ranks| ranks.straggler.as_ref());
        if let Some(straggler) = straggler {
            // The ledger would blame the host for the time in which ranks wait.
            sentences.push(straggler.sentence.clone());
            facts.lead = Some(Lead::of_kind(LeadKind::Straggler));
        } else if faults.first().is_none_or(|fault| fault.severity != Severity::Error) {
            sentences.extend(self.answer_on_speed(&mut facts));
        }
        if let Some(leak) = leaks.first() {
            let cause = leak.headline.as_deref().unwrap_or(leak.title);
            sentences.push(format!("Also worth a look: {cause}."));
        }
        if faults.is_empty() && self.totals.commands > 0 {
            sentences.push(self.what_was_checked());
        }
        (sentences, facts)
    }

    fn answer_on_speed(&self, facts: &mut VerdictFacts) -> Vec<String> {
        if self.totals.commands == 0 {
            return vec!["No command was enqueued, so no device did any work.".into()];
        }
        let of_run = Candidates::new(self, Scope::Run);
        let has_no_times = self.totals.devices.iter().all(|device| device.timed_commands == 0);
        let choice = of_run.choice().filter(|choice| choice.is_fix() || !has_no_times);
        let Some(choice) = choice else {
            return vec!["No command has a device time, so where the time went is unknown.".into()];
        };
        let lead = choice.lead(self);
        let of_loop = Candidates::new(self, Scope::Loop);
        let later = of_loop.choice().filter(|later| {
            self.time_use.steps.is_some() && !choice.recurs() && !later.is_same_as(&choice)
        });
        facts.longer_run = later.map(|later| later.lead(self));
        facts.lead = Some(lead);
        self.about_speed(choice, &of_run, later)
    }

    /// Someone who suspects the driver needs to hear that the program has no race.
    fn what_was_checked(&self) -> String {
        let all = self.findings.iter().flat_map(|finding| finding.symptoms.iter().chain([finding]));
        let races = Vec::from_iter(all.filter(|finding| finding.rule == RACE.name));
        let of_races = if races.iter().any(|race| !race.ignored) {
            "A note doubts the order of some commands"
        } else if !races.is_empty() {
            return "What the kernels compute was not checked.".into();
        } else if self.checked().contains(&RACE.name) {
            "Between commands, no race found"
        } else {
            "The order of commands could not be checked throughout"
        };
        format!("{of_races}; what the kernels compute was not checked.")
    }
}
