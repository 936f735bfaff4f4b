//! What a reader must know before trusting a report.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Report;
use crate::base::units;
use crate::faults::{self, RACE_SEARCH_STOPPED_EARLY};
use crate::findings::phrases::capitalised;
use crate::speed::cause;
use crate::trace::catalog::{Catalog, Process};

const HOLES: &str = "Races are not checked across calls of unknown functions, or waits for events \
                     whose origin the trace does not show.";
/// A caveat names so many functions.
const MAX_NAMED_FUNCTIONS: usize = 8;

/// Both are printable.
struct Caveat {
    /// A clause of a few words.
    brief: String,
    sentences: String,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.losses.is_empty()
    }

    /// The extension functions that the program called, and that the recorder does not know.
    pub fn unseen_functions(&self) -> BTreeSet<&str> {
        self.catalog.processes.iter().flat_map(Process::unseen_functions).collect()
    }

    /// Why `rule` may have missed something, as a printable sentence. A check that rests on the
    /// rule must say so when it passes.
    pub fn blind_spot(&self, rule: &str) -> Option<&'static str> {
        match rule {
            _ if !self.is_complete() => Some("The trace is incomplete."),
            "race" if self.totals.forwarded_commands > 0 => {
                Some("Races are not checked in a program whose platform schedules its commands.")
            }
            "race" if self.catalog.processes.iter().any(Process::has_holes) => Some(HOLES),
            "race" if self.may_lack_races => Some(RACE_SEARCH_STOPPED_EARLY),
            "round-trip" if self.findings.iter().any(|finding| finding.needs_fingerprints) => {
                Some("A round trip is possible, and only a trace with --contents can prove it.")
            }
            "misuse" if self.catalog.processes.iter().any(Process::has_holes) => {
                Some("Host memory is not followed across calls of unknown functions.")
            }
            "misuse" if self.totals.has_non_blocking_writes && !self.catalog.has_fingerprints() => {
                Some(
                    "Without --contents, a change to the source of a non-blocking write mostly goes unseen.",
                )
            }
            "hidden-transfer" if self.totals.inference_cut_short => {
                Some("The program splits its buffers into too many pieces to follow.")
            }
            _ if self.is_speed_estimated && cause::RULES.iter().any(|other| other.name == rule) => {
                Some("The run is long, so causes of slowness were sought only in parts of it.")
            }
            _ => None,
        }
    }

    /// The rules about correctness that covered the whole run.
    pub fn checked(&self) -> Vec<&'static str> {
        let is_whole_run = self.totals.span.duration_ns() == self.trace_duration_ns
            && !self.catalog.processes.iter().any(Process::is_partial);
        faults::rule_names()
            .filter(|rule| is_whole_run && self.blind_spot(rule).is_none())
            .collect()
    }

    /// What a reader must know before trusting the numbers, as printable sentences.
    pub fn caveats(&self) -> Vec<String> {
        self.all_caveats().into_iter().map(|caveat| caveat.sentences).collect()
    }

    /// The same in one printable line of at most `max_chars`, the gravest first.
    pub fn caveats_in_brief(&self, max_chars: usize) -> Option<String> {
        let briefs =
            self.all_caveats().into_iter().map(|caveat| caveat.brief).dedup().collect_vec();
        let line = |named: usize| {
            let more = briefs.len() - named;
            let more = if more > 0 { format!("; and {more} more") } else { String::new() };
            capitalised(&briefs[..named].join("; ")) + &more + "."
        };
        let lines = (1..=briefs.len()).rev().map(line);
        lines.find_or_last(|line| line.chars().count() <= max_chars)
    }

    fn all_caveats(&self) -> Vec<Caveat> {
        let totals = &self.totals;
        let mut caveats = Vec::new();
        let mut add =
            |brief: &str, sentences| caveats.push(Caveat { brief: brief.into(), sentences });
        for loss in &self.losses {
            add("the trace is incomplete", format!("Incomplete: {loss}"));
        }
        for limitation in self.catalog.limitations() {
            add("not all could be recorded", limitation.into());
        }
        let unseen = self.unseen_functions();
        if !unseen.is_empty() {
            let named = Vec::from_iter(unseen.iter().copied().take(MAX_NAMED_FUNCTIONS)).join(", ");
            let more = if unseen.len() > MAX_NAMED_FUNCTIONS { " and others" } else { "" };
            add(
                "some calls are unknown to clscope",
                format!(
                    "The program called {named}{more}, which clscope does not know. What those calls did \
                 is missing, and no race is reported across one that could order commands."
                ),
            );
        }
        for (reason, &count) in &totals.untimed_commands {
            let commands = units::counted(count, "command");
            add(
                "some commands have no device time",
                format!(
                    "No device time for {commands}: {}. Their time counts as idle.",
                    reason.reason()
                ),
            );
        }
        if let Some(part) = recorded_part(&self.catalog) {
            add("only a part of the run was recorded", part);
        }
        if self.catalog.processes.iter().any(Process::has_budget) {
            let (estimated, all) = (totals.estimated_commands, totals.commands);
            if estimated > 0 {
                let timed = units::percent(all.saturating_sub(estimated) as i64, all as i64);
                add(
                    &format!("{timed} of the commands were timed, and ~ marks estimates"),
                    estimated_in_bursts(&timed, estimated),
                );
            }
        } else if totals.estimated_commands > 0 {
            let launches = units::counted(totals.estimated_commands, "launch");
            add(
                "launches were sampled, and ~ marks estimates",
                format!(
                    "The times of {launches} are estimated from sampled repeats; ~ marks such totals."
                ),
            );
        } else if totals.is_distorted() {
            let own_work =
                self.catalog.threads.indexes().map(|thread| self.catalog.own_work(thread));
            let own_work_ns =
                own_work.map(|spans| spans.overlap_ns(totals.span)).fold(0, i64::saturating_add);
            let cause = if own_work_ns > totals.tracing_cost_ns / 2 {
                "Taking stacks and fingerprints"
            } else {
                "Timing so many short commands"
            };
            add(
                "tracing slowed this run much; `clscope explain` does less so",
                format!(
                    "{cause} probably added about {} to this run (estimated). \
                 `clscope explain` disturbs it far less.",
                    units::duration(totals.tracing_cost_ns)
                ),
            );
        }
        if totals.inference_cut_short {
            add(
                "hidden transfers are inferred only in part",
                "The program splits its buffers into too many pieces to follow, so hidden \
                 transfers are inferred only for the first part of the run."
                    .into(),
            );
        }
        if totals.forwarded_commands > 0 {
            add(
                "totals count what a scheduler ran",
                format!(
                    "The program gave {} to a platform that schedules them on other devices. Totals \
                 count the commands that ran there.",
                    units::counted(totals.forwarded_commands, "command")
                ),
            );
        }
        if self.aligned_by_wall_clock {
            add(
                "hosts are aligned by their wall clocks",
                "Processes on different hosts are aligned by their wall clocks, so times between \
                 hosts are only as exact as those: about a millisecond with NTP, and unbounded \
                 without."
                    .into(),
            );
        }
        if let Some(excuse) = self.budget.as_ref().and_then(|budget| budget.excuse.clone()) {
            add("tracing went over its budget", excuse);
        }
        caveats
    }
}

fn estimated_in_bursts(timed: &str, estimated: u64) -> String {
    format!(
        "To keep to the budget, {timed} of the commands were timed. The times of the other {} are \
         estimated from them, and ~ marks such totals. Counts and bytes are exact.",
        units::count(estimated)
    )
}

fn recorded_part(catalog: &Catalog) -> Option<String> {
    let part = catalog.processes.iter().find_map(|process| process.pacing.part)?;
    let time = |ns: u64| units::duration(ns.min(i64::MAX as u64) as i64);
    let which = match (part.delay_ns, part.duration_ns) {
        (0, Some(ns)) => format!("the {} after the first OpenCL call", time(ns)),
        (delay_ns, Some(ns)) => {
            format!("{} of it, from {} after the first OpenCL call", time(ns), time(delay_ns))
        }
        (delay_ns, None) => format!("from {} after the first OpenCL call", time(delay_ns)),
    };
    Some(format!(
        "Only a part of the run was recorded: {which}. Times count from that part's start."
    ))
}
