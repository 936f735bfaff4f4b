//! What a reader must know before trusting a report.

use std::collections::BTreeSet;

use super::Report;
use crate::base::units;
use crate::faults::RACE_SEARCH_STOPPED_EARLY;
use crate::speed::cause;
use crate::trace::catalog::{Catalog, Process};

const HOLES: &str = "Races are not checked across calls of unknown functions, or waits for events \
                     whose origin the trace does not show.";
/// A caveat names so many functions.
const MAX_NAMED_FUNCTIONS: usize = 8;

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

    /// What a reader must know before trusting the numbers, as printable sentences.
    pub fn caveats(&self) -> Vec<String> {
        let totals = &self.totals;
        let mut caveats: Vec<_> =
            self.losses.iter().map(|loss| format!("Incomplete: {loss}")).collect();
        caveats.extend(self.catalog.limitations().map(String::from));
        let unseen = self.unseen_functions();
        if !unseen.is_empty() {
            let named = Vec::from_iter(unseen.iter().copied().take(MAX_NAMED_FUNCTIONS)).join(", ");
            let more = if unseen.len() > MAX_NAMED_FUNCTIONS { " and others" } else { "" };
            caveats.push(format!(
                "The program called {named}{more}, which clscope does not know. What those calls did \
                 is missing, and no race is reported across one that could order commands."
            ));
        }
        for (reason, &count) in &totals.untimed_commands {
            let commands = units::counted(count, "command");
            caveats.push(format!(
                "No device time for {commands}: {}. Their time counts as idle.",
                reason.reason()
            ));
        }
        caveats.extend(recorded_part(&self.catalog));
        if self.catalog.processes.iter().any(Process::has_budget) {
            let (estimated, all) = (totals.estimated_commands, totals.commands);
            if estimated > 0 {
                caveats.push(estimated_in_bursts(estimated, all));
            }
        } else if totals.estimated_commands > 0 {
            let launches = units::counted(totals.estimated_commands, "launch");
            caveats.push(format!(
                "The times of {launches} are estimated from sampled repeats; ~ marks such totals."
            ));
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
            caveats.push(format!(
                "{cause} probably added about {} to this run (estimated). \
                 `clscope explain` disturbs it far less.",
                units::duration(totals.tracing_cost_ns)
            ));
        }
        if totals.inference_cut_short {
            caveats.push(
                "The program splits its buffers into too many pieces to follow, so hidden \
                 transfers are inferred only for the first part of the run."
                    .into(),
            );
        }
        if totals.forwarded_commands > 0 {
            caveats.push(format!(
                "The program gave {} to a platform that schedules them on other devices. Totals \
                 count the commands that ran there.",
                units::counted(totals.forwarded_commands, "command")
            ));
        }
        if self.aligned_by_wall_clock {
            caveats.push(
                "Processes on different hosts are aligned by their wall clocks, so times between \
                 hosts are only as exact as those: about a millisecond with NTP, and unbounded \
                 without."
                    .into(),
            );
        }
        caveats.extend(self.budget.as_ref().and_then(|budget| budget.excuse.clone()));
        caveats
    }
}

fn estimated_in_bursts(estimated: u64, commands: u64) -> String {
    format!(
        "To keep to the budget, {} of the commands were timed. The times of the other {} are \
         estimated from them, and ~ marks such totals. Counts and bytes are exact.",
        units::percent(commands.saturating_sub(estimated) as i64, commands as i64),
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
