//! Objects pile up step after step.
//!
//! A pile is of objects of one kind that are made between the commands of most of the run, are each used
//! only briefly, and are still held when the last command is enqueued. So what a program sets up once
//! and never releases is none, and neither is a pool whose members stay in use. It is wrong about a
//! program that keeps every step's buffer on purpose and never uses it again.

mod events;
mod holdings;
mod pile;

use std::collections::BTreeMap;

use self::holdings::Holdings;
use self::pile::Pile;
use super::Fault;
use crate::base::span::Span;
use crate::base::table::ProcessIndex;
use crate::base::units;
use crate::model::analysis::Analysis;
use crate::totals::overall::Overall;
use crate::trace::Trace;
use crate::trace::run::Role;

#[derive(Default)]
pub(super) struct Leaks {
    /// Those that made enough objects.
    processes: BTreeMap<ProcessIndex, Holdings>,
}

impl Leaks {
    pub fn new(trace: &Trace, range: Span) -> Self {
        let holdings = |process| Some((process, Holdings::of(trace, process, range)?));
        Self { processes: trace.catalog.processes.indexes().filter_map(holdings).collect() }
    }

    pub fn add(&mut self, analysis: &Analysis) {
        if self.processes.is_empty() {
            return;
        }
        let run = &*analysis.run;
        let mut last_uses_ns = run.operations.map(|_| None);
        for (index, thread) in run.catalog.threads.entries() {
            if let Some(holdings) = self.processes.get_mut(&thread.process) {
                holdings.add_commands(run, index, &mut last_uses_ns);
            }
        }
        for (operation, &at_ns) in run.operations.iter().zip(last_uses_ns.iter()) {
            let process = run.catalog.queues[operation.queue].process;
            if let (Some(at_ns), Some(holdings)) = (at_ns, self.processes.get_mut(&process)) {
                holdings.add_use(run, operation, at_ns);
            }
        }
        for site in run.sites.iter() {
            if let (Role::Create(object), Some(stack)) = (site.role, site.stack)
                && let Some(holdings) =
                    self.processes.get_mut(&run.catalog.threads[site.thread].process)
                && let Some(used) = holdings.uses.get_mut(&object)
            {
                used.stack = Some(stack);
            }
        }
        for holdings in self.processes.values_mut() {
            holdings.add_examples(run);
        }
    }

    pub fn faults(self, overall: &Overall) -> Vec<Fault> {
        let mut faults = Vec::new();
        // The releases may be in the missing part.
        if !overall.losses.is_empty() {
            return faults;
        }
        for (process, mut holdings) in self.processes {
            holdings.finish();
            let piles = Pile::all(&holdings, process, overall);
            faults.extend(piles.iter().map(|pile| pile.fault(&holdings, process, overall)));
            faults.extend(events::fault(&holdings, process, overall));
        }
        faults
    }
}

/// `1`, `2.5`, `0.10`: a count for each step.
fn mean(total: u64, steps: u64) -> String {
    let mean = total as f64 / steps.max(1) as f64;
    let is_nearly_whole = mean >= 0.95 && (mean - mean.round()).abs() < 0.05 * mean;
    if mean >= 10.0 || is_nearly_whole {
        units::count(mean.round() as u64)
    } else if mean >= 1.0 {
        format!("{mean:.1}")
    } else {
        format!("{mean:.2}")
    }
}

/// How many steps of the process's main loop begin within `span`. `None` unless they fill most of it.
fn steps_within(span: Span, process: ProcessIndex, overall: &Overall) -> Option<u64> {
    let steps = overall.structure.steps.as_ref().filter(|steps| steps.process == process)?;
    let inside =
        Vec::from_iter(steps.sample.iter().filter(|step| span.contains(step.calls.start_ns)));
    let filled_ns = inside.first()?.calls.hull(inside.last()?.calls).duration_ns();
    (filled_ns >= span.duration_ns() / 2)
        .then(|| steps.count.saturating_mul(inside.len() as u64) / steps.sample.len() as u64)
}
