//! Errors that surface late. A GPU's driver learns that a kernel has faulted only afterwards, and tells
//! whichever call comes next, and often all later ones. The cause is then among the commands that were
//! in flight, and not in the call.

use std::collections::BTreeMap;

use clscope_format::CommandKind;

use crate::base::span::Span;
use crate::base::table::{CommandIndex, ProcessIndex, QueueIndex};
use crate::faults::cited::Cited;
use crate::faults::suspects::{Suspects, suspect};
use crate::model::analysis::Analysis;
use crate::trace::catalog::Catalog;
use crate::trace::clock::NoTime;
use crate::trace::run::{Outcome, Role, Run};

/// What drivers answer after a fault: `CL_OUT_OF_RESOURCES`, the error for a failed command in a wait
/// list, `CL_INVALID_COMMAND_QUEUE`, NVIDIA's own code, and the faults of `cl_img_*`.
pub(super) fn may_be_late(code: i32) -> bool {
    matches!(code, -5 | -14 | -36 | -9999 | -1130..=-1127)
}

/// The commands before a failed call that are not known to have ended well.
pub(in crate::faults) struct InFlight {
    process: ProcessIndex,
    /// The failed call.
    noticed: Span,
    queues: BTreeMap<QueueIndex, Vec<Cited>>,
    /// When each queue's last successful `clFinish` before that call began.
    finished_ns: BTreeMap<QueueIndex, i64>,
}

impl InFlight {
    pub fn before(process: ProcessIndex, noticed: Span) -> Self {
        Self { process, noticed, queues: BTreeMap::new(), finished_ns: BTreeMap::new() }
    }

    pub fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        for command in analysis.commands_in_order() {
            let index = run.operation(command).queue;
            let queue = &run.catalog.queues[index];
            if queue.process != self.process {
                continue;
            }
            if self.has_ended_well(run, command) {
                if !queue.out_of_order {
                    self.queues.remove(&index);
                }
            } else if run.call_of(command).begin_ns < self.noticed.end_ns {
                self.queues.entry(index).or_default().extend(suspect(run, command));
            }
        }
        for call in run.calls.iter().filter(|call| call.end_ns <= self.noticed.start_ns) {
            if let Role::Finish(queue) = run.sites[call.site].role {
                let finished_ns = self.finished_ns.entry(queue).or_default();
                *finished_ns = call.begin_ns.max(*finished_ns);
            }
        }
        for (queue, &finished_ns) in &self.finished_ns {
            let suspects = self.queues.entry(*queue).or_default();
            suspects.retain(|suspect| suspect.call.end_ns > finished_ns);
        }
    }

    fn has_ended_well(&self, run: &Run, index: CommandIndex) -> bool {
        let command = &run.commands[index];
        let operation = run.operation(index);
        let is_earlier = run.call_of(index).end_ns <= self.noticed.start_ns;
        // A blocking write may return before it has ended.
        let was_awaited = operation.blocking && operation.kind != CommandKind::Write;
        let was_seen_to_succeed = command.status() == Some(0)
            && command.outcome != Outcome::Untimed(NoTime::Refused)
            && !operation.skipped_by_sampling;
        command.outcome == Outcome::Timed || is_earlier && (was_awaited || was_seen_to_succeed)
    }

    pub(super) fn suspects<'a>(&self, catalog: &'a Catalog) -> Suspects<'a> {
        Suspects::new(catalog, self.queues.values().flatten().copied().collect())
    }
}
