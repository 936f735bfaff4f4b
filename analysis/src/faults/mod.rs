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

pub(crate) use self::ending::LEAST_TOLD_NS;
use self::race::RaceLog;
pub(crate) use self::race::STOPPED_EARLY as RACE_SEARCH_STOPPED_EARLY;
use crate::findings::citation::Citation;
use crate::findings::finding::{self, Certainty, Finding, MAX_FINDINGS, Severity};
use crate::findings::phrases as wording;
use crate::findings::subjects::Subjects;
use crate::model::analysis::Analysis;
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;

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
    severity: Severity,
    certainty: Certainty,
    message: String,
    fix: String,
    citation: Citation,
    /// The cause in a few words, which complete "Needs a fix first: ...".
    headline: Option<String>,
    standing: Standing,
}

impl Fault {
    fn new(
        (severity, certainty): (Severity, Certainty),
        message: String,
        fix: impl Into<String>,
    ) -> Self {
        let (fix, citation) = (fix.into(), Citation::default());
        Self {
            severity,
            certainty,
            message,
            fix,
            citation,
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

    /// Faults are listed in rising order of this: the gravest, the surest, the one that explains
    /// most, and then the earliest. The message only breaks ties.
    fn rank(&self) -> impl Ord {
        let start_ns = self.citation.place.map_or(i64::MAX, |place| place.start_ns);
        (self.severity, self.certainty, self.standing, start_ns, &self.message)
    }

    fn into_finding(self, rule: finding::Rule) -> Finding {
        let tier = (self.severity, self.certainty);
        let finding = Finding::new(rule, tier, self.message, self.fix, self.citation);
        Finding { headline: self.headline, ..finding }
    }
}

enum Conclusion {
    Faults(Vec<Fault>),
    /// The rule now knows what to look for, and must observe the windows once more.
    LookAgain,
}

impl Conclusion {
    const NOTHING: Self = Self::Faults(Vec::new());
}

/// What a rule has gathered so far.
trait Rule: Send {
    /// Takes the next window of the range.
    fn observe(&mut self, _: &Analysis) {}

    /// After the last window.
    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion;
}

struct RuleEntry {
    name: &'static str,
    title: &'static str,
    new: fn(&Catalog) -> Box<dyn Rule>,
}

const RULES: [RuleEntry; 5] =
    [crash::RULE, misuse::RULE, api_error::RULE, never_finished::RULE, leak::RULE];

pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|rule| rule.name).chain([race::RULE.name])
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
        let start = |entry: &RuleEntry| {
            (finding::Rule { name: entry.name, title: entry.title }, (entry.new)(catalog))
        };
        Self {
            open: RULES.iter().map(start).collect(),
            races: Some(RaceLog::default()),
            concluded: Vec::new(),
            found: Vec::new(),
            may_lack_races: false,
        }
    }

    /// Takes the next window. One outside the range can still hold a race that reaches into it.
    pub fn add(&mut self, analysis: &Analysis) {
        if let Some(races) = &mut self.races {
            races.add(analysis);
        }
        if analysis.is_in_range() {
            self.open.iter_mut().for_each(|(_, rule)| rule.observe(analysis));
        }
    }

    /// Ends a pass over the windows. Returns whether some rule needs another.
    pub fn end_pass(&mut self, overall: &Overall, totals: &Totals) -> bool {
        if let Some(races) = self.races.take() {
            self.may_lack_races = races.cut_short;
            let faults = races.faults(overall).into_iter();
            self.concluded.extend(faults.map(|fault| (race::RULE, fault)));
        }
        self.open.retain_mut(|(name, rule)| match rule.conclude(overall, totals) {
            Conclusion::LookAgain => true,
            Conclusion::Faults(mut faults) => {
                faults.sort_by(|one, other| one.rank().cmp(&other.rank()));
                let faults = faults.into_iter().take(MAX_FINDINGS);
                self.concluded.extend(faults.map(|fault| (*name, fault)));
                false
            }
        });
        if self.open.is_empty() {
            self.concluded.sort_by(|(_, one), (_, other)| one.rank().cmp(&other.rank()));
            let faults = self.concluded.drain(..);
            self.found.extend(faults.map(|(rule, fault)| fault.into_finding(rule)));
        }
        !self.open.is_empty()
    }
}
