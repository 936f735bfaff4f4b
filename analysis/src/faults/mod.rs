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

use std::cmp::Ordering;

use self::api_error::ApiErrors;
use self::cited::Cited;
use self::crash::Crash;
use self::leak::Leaks;
use self::misuse::Misuse;
use self::never_finished::Unfinished;
use self::race::RaceLog;
pub(crate) use self::race::STOPPED_EARLY as RACE_SEARCH_STOPPED_EARLY;
use crate::base::span::Span;
use crate::base::units;
use crate::findings::citation::Citation;
use crate::findings::finding::{Certainty, Finding, MAX_FINDINGS, Rule, Severity};
use crate::model::analysis::Analysis;
pub(crate) use crate::thresholds::LEAST_TOLD_NS;
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;
use crate::trace::{DAMAGED, Trace};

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

    fn add(&mut self, instance: &Cited) {
        instance.add_to(&mut self.citation);
    }

    /// For a fault that rests on something not being in a trace that lacks a part.
    fn doubt_if_incomplete(&mut self, overall: &Overall) {
        if !overall.losses.is_empty() {
            self.tier = POSSIBLE_NOTE;
            self.message += " The trace is incomplete, and the missing part may put this right.";
        }
    }

    /// The gravest comes first, then the surest, the one that explains most, and the earliest. The
    /// message only breaks ties.
    fn compare(&self, other: &Self) -> Ordering {
        let [one, other] = [self, other].map(|fault| {
            let start_ns = fault.citation.place.map_or(i64::MAX, |place| place.start_ns);
            (fault.tier, fault.standing, start_ns, &fault.message)
        });
        one.cmp(&other)
    }

    fn into_finding(self, catalog: &Catalog, rule: Rule) -> Finding {
        let finding = Finding::new(catalog, rule, self.tier, self.message, self.fix, self.citation);
        Finding { headline: self.headline, ..finding }
    }
}

/// ` It happens 3 times.`; nothing for once.
fn how_often(count: u64) -> String {
    if count > 1 { format!(" It happens {} times.", units::count(count)) } else { String::new() }
}

const API_ERROR: Rule = Rule { name: "api-error", title: "a failed call or command" };
const CRASH: Rule = Rule { name: "crash", title: "a crash" };
pub(crate) const LEAK: Rule = Rule { name: "leak", title: "objects that pile up" };
const MISUSE: Rule = Rule { name: "misuse", title: "a use of OpenCL that is undefined" };
const NEVER_FINISHED: Rule = Rule { name: "never-finished", title: "commands that never finished" };
pub(crate) const RACE: Rule = Rule { name: "race", title: "a race between commands" };

pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    [API_ERROR, CRASH, LEAK, MISUSE, NEVER_FINISHED, RACE].into_iter().map(|rule| rule.name)
}

#[derive(PartialEq)]
enum Stage {
    FirstLook,
    /// Only the first look can tell which error came late, and which user event was never set.
    SecondLook,
    Concluded,
}

/// The search for faults in one range.
pub(crate) struct FaultSearch {
    stage: Stage,
    api_errors: ApiErrors,
    crash: Option<Crash>,
    leaks: Leaks,
    misuse: Misuse,
    races: RaceLog,
    unfinished: Unfinished,
    /// In order of [`Fault::compare`]. Empty until the last pass has ended.
    pub found: Vec<Finding>,
    /// The search for races ran out of its budget.
    pub may_lack_races: bool,
}

impl FaultSearch {
    pub fn new(trace: &Trace, range: Span) -> Self {
        let catalog = &*trace.catalog;
        Self {
            stage: Stage::FirstLook,
            api_errors: ApiErrors::default(),
            crash: Crash::of(catalog),
            leaks: Leaks::new(trace, range),
            misuse: Misuse::new(catalog),
            races: RaceLog::default(),
            unfinished: Unfinished::default(),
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
        if self.stage == Stage::FirstLook {
            self.races.add(analysis);
        }
    }

    /// The part of [`Self::add`] that, in a first window, needs no races.
    pub fn add_to_rules(&mut self, analysis: &Analysis) {
        if self.stage == Stage::Concluded || !analysis.is_in_range() {
            return;
        }
        if self.stage == Stage::FirstLook {
            self.api_errors.add(analysis);
            self.leaks.add(analysis);
            self.misuse.add(analysis);
        } else if let Some(in_flight) = &mut self.api_errors.in_flight {
            in_flight.add(analysis);
        }
        match &mut self.crash {
            Some(crash) => crash.add(analysis, &mut self.unfinished),
            None => self.unfinished.add(analysis, |_| {}),
        }
    }

    /// Ends a pass over the windows. Returns whether some rule needs another.
    pub fn end_pass(&mut self, overall: &Overall, totals: &Totals) -> bool {
        let catalog = &*overall.catalog;
        if self.stage == Stage::FirstLook {
            let unset = self.unfinished.chains.never_set(overall);
            if self.api_errors.must_look_again(catalog) || !unset.is_empty() {
                self.stage = Stage::SecondLook;
                self.crash = Crash::of(catalog);
                self.unfinished = Unfinished::default();
                self.unfinished.chains.unset = unset;
                return true;
            }
        }
        if self.stage != Stage::Concluded {
            self.stage = Stage::Concluded;
            self.may_lack_races = self.races.cut_short;
            self.found = self.conclude(overall, totals);
        }
        false
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Vec<Finding> {
        let crash =
            self.crash.take().and_then(|crash| crash.fault(&self.unfinished, overall, totals));
        let mut foremost = Vec::new();
        for (rule, mut faults) in [
            (RACE, self.races.faults(overall)),
            (API_ERROR, self.api_errors.faults(overall)),
            (CRASH, Vec::from_iter(crash)),
            (LEAK, std::mem::take(&mut self.leaks).faults(overall)),
            (MISUSE, self.misuse.faults(overall)),
            (NEVER_FINISHED, self.unfinished.faults(overall, totals)),
        ] {
            // These rest on what is not in the trace, and a gap anywhere in it makes them up.
            if overall.losses.contains(DAMAGED) && [RACE, MISUSE, NEVER_FINISHED].contains(&rule) {
                faults.retain(|fault| fault.tier != POSSIBLE_NOTE);
            }
            faults.sort_by(Fault::compare);
            foremost.extend(faults.into_iter().take(MAX_FINDINGS).map(|fault| (rule, fault)));
        }
        foremost.sort_by(|(_, one), (_, other)| one.compare(other));
        foremost
            .into_iter()
            .map(|(rule, fault)| fault.into_finding(&overall.catalog, rule))
            .collect()
    }
}
