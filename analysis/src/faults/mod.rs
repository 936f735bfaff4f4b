//! What is wrong with a program, whatever its speed. One file or folder a rule.
//!
//! Each rule opens with what it flags, and says when it can be wrong. A rule sees all of the range,
//! one window at a time, and must conclude the same however that is cut. It therefore keeps ids and
//! copies from one window to the next, and never an index of a run.

mod api_error;
mod cited;
mod crash;
mod ending;
mod leak;
mod misuse;
mod never_finished;
mod race;
mod suspects;

use self::race::RaceLog;
pub(crate) use self::race::STOPPED_EARLY as RACE_SEARCH_STOPPED_EARLY;
use crate::findings::citation::Citation;
use crate::findings::finding::{self, Certainty, Finding, MAX_FINDINGS, Severity};
use crate::model::analysis::Analysis;
pub(crate) use crate::thresholds::LEAST_TOLD_NS;
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;

type Tier = (Severity, Certainty);
const PROVEN_ERROR: Tier = (Severity::Error, Certainty::Proven);
const LIKELY_ERROR: Tier = (Severity::Error, Certainty::Likely);
const LIKELY_WARNING: Tier = (Severity::Warning, Certainty::Likely);
const PROVEN_NOTE: Tier = (Severity::Note, Certainty::Proven);
const POSSIBLE_NOTE: Tier = (Severity::Note, Certainty::Possible);

/// How a fault stands to the others of its run. The one that explains most comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// A crash or a hang: it is why the run ended as it did.
    Ending,
    Independent,
    /// Another fault has caused it.
    Consequence,
}

/// What one rule says of the range.
struct Fault {
    tier: Tier,
    message: String,
    fix: String,
    citation: Citation,
    /// The cause in a few words, which complete "Needs a fix first: ...".
    headline: Option<String>,
    standing: Standing,
}

impl Fault {
    fn new(tier: Tier, message: String, fix: impl Into<String>) -> Self {
        Self {
            tier,
            message,
            fix: fix.into(),
            citation: Citation::default(),
            headline: None,
            standing: Standing::Independent,
        }
    }

    fn headed(self, headline: String) -> Self {
        Self { headline: Some(headline), ..self }
    }

    fn citing(self, citation: Citation) -> Self {
        Self { citation, ..self }
    }

    fn standing(self, standing: Standing) -> Self {
        Self { standing, ..self }
    }

    /// For a fault that rests on something not being in a trace that lacks a part.
    fn doubt_if_incomplete(&mut self, overall: &Overall) {
        if !overall.losses.is_empty() {
            self.tier = POSSIBLE_NOTE;
            self.message += " The trace is incomplete, and the missing part may put this right.";
        }
    }

    /// Faults are listed in rising order of this: the gravest, the surest, the one that explains
    /// most, and then the earliest. The message only breaks ties.
    fn rank(&self) -> impl Ord {
        let start_ns = self.citation.place.map_or(i64::MAX, |place| place.start_ns);
        (self.tier, self.standing, start_ns, &self.message)
    }

    fn into_finding(self, catalog: &Catalog, rule: finding::Rule) -> Finding {
        let finding = Finding::new(catalog, rule, self.tier, self.message, self.fix, self.citation);
        Finding { headline: self.headline, ..finding }
    }
}

enum Conclusion {
    Faults(Vec<Fault>),
    /// The rule now knows what to look for, and must observe the windows once more.
    LookAgain,
}

/// What a rule has gathered so far.
trait Rule: Send {
    /// Takes the next window of the range.
    fn observe(&mut self, analysis: &Analysis);

    /// After the last window.
    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion;
}

struct RuleEntry {
    rule: finding::Rule,
    new: fn(&Catalog) -> Box<dyn Rule>,
}

const RULES: [RuleEntry; 5] =
    [api_error::RULE, crash::RULE, leak::RULE, misuse::RULE, never_finished::RULE];

pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|entry| entry.rule.name).chain([race::RULE.name])
}

/// The search for faults in one range.
pub(crate) struct FaultSearch {
    /// The rules that have yet to conclude.
    open: Vec<(finding::Rule, Box<dyn Rule>)>,
    /// `None` after the first pass.
    races: Option<RaceLog>,
    concluded: Vec<(finding::Rule, Fault)>,
    /// In order of [`Fault::rank`]. Empty until the last pass has ended.
    pub found: Vec<Finding>,
    /// The search for races ran out of its budget.
    pub may_lack_races: bool,
}

impl FaultSearch {
    pub fn new(catalog: &Catalog) -> Self {
        Self {
            open: RULES.iter().map(|entry| (entry.rule, (entry.new)(catalog))).collect(),
            races: Some(RaceLog::default()),
            concluded: Vec::new(),
            found: Vec::new(),
            may_lack_races: false,
        }
    }

    /// Takes the next window. One outside the range can still hold a race that reaches into it.
    pub fn add(&mut self, analysis: &Analysis) {
        self.add_races(analysis);
        self.add_to_rules(analysis);
    }

    pub fn add_races(&mut self, analysis: &Analysis) {
        if let Some(races) = &mut self.races {
            races.add(analysis);
        }
    }

    /// The part of [`Self::add`] that, in a first window, needs no races.
    pub fn add_to_rules(&mut self, analysis: &Analysis) {
        if analysis.is_in_range() {
            for (_, observed) in &mut self.open {
                observed.observe(analysis);
            }
        }
    }

    /// Ends a pass over the windows. Returns whether some rule needs another.
    pub fn end_pass(&mut self, overall: &Overall, totals: &Totals) -> bool {
        if let Some(races) = self.races.take() {
            self.may_lack_races = races.cut_short;
            self.keep_foremost(race::RULE, races.faults(overall));
        }
        for (rule, mut observed) in std::mem::take(&mut self.open) {
            match observed.conclude(overall, totals) {
                Conclusion::LookAgain => self.open.push((rule, observed)),
                Conclusion::Faults(faults) => self.keep_foremost(rule, faults),
            }
        }
        if self.open.is_empty() {
            self.concluded.sort_by(|(_, one), (_, other)| one.rank().cmp(&other.rank()));
            let faults = self.concluded.drain(..);
            self.found
                .extend(faults.map(|(rule, fault)| fault.into_finding(&overall.catalog, rule)));
        }
        !self.open.is_empty()
    }

    fn keep_foremost(&mut self, rule: finding::Rule, mut faults: Vec<Fault>) {
        faults.sort_by(|one, other| one.rank().cmp(&other.rank()));
        self.concluded.extend(faults.into_iter().take(MAX_FINDINGS).map(|fault| (rule, fault)));
    }
}
