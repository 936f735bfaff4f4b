//! One finding, as every output shows it.

use std::cmp::Reverse;

use serde::Serialize;

use super::citation::Citation;
use super::fix_kind::{FixId, FixKind, Safety};
use super::phrases::percent;
use super::subjects::Subjects;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::base::units;
use crate::trace::catalog::{CallSite, Catalog};

/// A rule gives at most this many findings. More would bury those of the others.
pub(crate) const MAX_FINDINGS: usize = 20;

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    /// What `--fail-on` and `--ignore` call it.
    pub name: &'static str,
    /// Completes "held back by ...".
    pub title: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn key(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// How sure a finding is, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    /// The trace shows every instance.
    Proven,
    /// The finding rests on an assumption that holds for most programs.
    Likely,
    /// The trace lacks the fact that would decide it.
    Possible,
}

impl Certainty {
    pub fn key(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Likely => "likely",
            Self::Possible => "possible",
        }
    }
}

/// All its text is printable. The fields that are not skipped are its keys in JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// Completes "held back by ...".
    pub title: &'static str,
    pub message: String,
    pub fix: String,
    /// The ids of the first thousand commands concerned.
    pub commands: Vec<u64>,
    pub command_count: u64,
    /// Predicted, by replaying the run: what the fix adds to those that were ranked before it.
    pub saving_ns: Option<i64>,
    pub certainty: Certainty,
    /// The range around `saving_ns`.
    pub saving_low_ns: Option<i64>,
    pub saving_high_ns: Option<i64>,
    /// The time of the run that the fix can shorten, which no saving exceeds.
    pub cause_ns: Option<i64>,
    /// Where its calls were made, the costliest first. Empty without stacks.
    pub sites: Vec<CallSite>,
    /// The share of the loop's time that the fix saves; of the run's, where nothing repeats.
    pub saving_share: Option<f64>,
    /// A fault's cause in a few words, which say more than `title`.
    pub headline: Option<String>,
    /// The user has set it aside, so it trips no gate.
    pub ignored: bool,
    /// These two are `None` for a finding without a fix to replay.
    pub fix_kind: Option<FixKind>,
    pub safety: Option<Safety>,
    /// For a conditional fix, a clause that follows "only if".
    pub condition: Option<String>,
    /// What the fix would save if it were the only change.
    pub saving_alone_ns: Option<i64>,
    /// The fixes that `saving_ns` comes on top of. Empty where they make no difference to it.
    pub after: Vec<FixKind>,
    /// The savings and `command_count` are scaled up from parts of a long run.
    pub estimated: bool,
    /// The faults that follow from this cause, and that its fix mends.
    pub symptoms: Vec<Finding>,
    /// Where to look: the first few commands concerned.
    #[serde(skip)]
    pub evidence: Option<Span>,
    /// False for a fault, which puts the program's results in doubt.
    #[serde(skip)]
    pub is_about_speed: bool,
    /// Its fix rests on a guess, so it does not lead, whatever it would save.
    #[serde(skip)]
    pub(crate) is_doubtful: bool,
    /// It is about a host that only fills mapped buffers.
    #[serde(skip)]
    pub(crate) is_filling: bool,
    /// Only a recording with fingerprints can prove or clear it.
    #[serde(skip)]
    pub(crate) needs_fingerprints: bool,
    #[serde(skip)]
    pub(crate) fix_id: Option<FixId>,
    /// The time behind `saving_share`, where much of the saving lies outside the loop.
    #[serde(skip)]
    pub(crate) part_in_loops_ns: Option<i64>,
    #[serde(skip)]
    pub(crate) subjects: Subjects,
    /// The ids of all the commands that a fix changes. Empty for a fault.
    #[serde(skip)]
    pub(crate) changed_commands: IdSet,
}

impl Finding {
    /// A finding with no saving.
    pub(crate) fn new(
        catalog: &Catalog,
        rule: Rule,
        (severity, certainty): (Severity, Certainty),
        message: String,
        fix: String,
        citation: Citation,
    ) -> Self {
        Self {
            rule: rule.name,
            severity,
            title: rule.title,
            message,
            fix,
            commands: citation.commands,
            command_count: citation.count,
            saving_ns: None,
            certainty,
            saving_low_ns: None,
            saving_high_ns: None,
            cause_ns: None,
            sites: citation.sites.ranked(catalog),
            saving_share: None,
            headline: None,
            ignored: false,
            fix_kind: None,
            safety: None,
            condition: None,
            saving_alone_ns: None,
            after: Vec::new(),
            estimated: false,
            symptoms: Vec::new(),
            is_doubtful: false,
            is_filling: false,
            needs_fingerprints: false,
            fix_id: None,
            evidence: citation.place,
            is_about_speed: false,
            part_in_loops_ns: None,
            subjects: citation.subjects,
            changed_commands: IdSet::new(),
        }
    }

    /// `45% of the loop`, to follow the whole saving of a run that has a loop.
    pub fn saving_in_loop(&self) -> Option<String> {
        let share = percent(self.saving_share?);
        Some(match self.part_in_loops_ns {
            Some(ns) => format!("including {}, or {share}, of the loop", units::duration(ns)),
            None => format!("{share} of the loop"),
        })
    }

    /// It, and those of its symptoms that are not set aside. A gate on a rule heeds each of them.
    pub fn with_symptoms(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.symptoms.iter().filter(|symptom| !symptom.ignored))
    }

    /// Whether it is or explains a fault that is sure enough to come ahead of any advice on speed.
    pub(crate) fn is_firm_fault(&self) -> bool {
        self.with_symptoms().any(|finding| {
            !finding.is_about_speed
                && finding.certainty <= Certainty::Likely
                && finding.severity <= self.severity
        })
    }

    /// Findings are listed in rising order of this. One without a saving comes ahead of the fixes
    /// only where its rule leads the verdict, and a mere note on a fault comes last.
    pub(crate) fn place_in_list(&self, leading_rule: Option<&str>) -> impl Ord + use<> {
        let gravity = if self.is_about_speed && !self.is_firm_fault() {
            None
        } else {
            Some(Reverse((self.severity, !self.is_firm_fault())))
        };
        let unknown_ns = if leading_rule == Some(self.rule) { i64::MAX } else { 0 };
        let is_aside = self.severity == Severity::Note && !self.is_about_speed;
        (
            is_aside,
            Reverse(gravity),
            self.is_doubtful,
            Reverse(self.saving_ns.unwrap_or(unknown_ns)),
        )
    }
}
