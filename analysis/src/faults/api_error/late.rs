//! Errors that surface late. A GPU's driver learns that a kernel has faulted only afterwards, and tells
//! whichever call comes next, and often all later ones. The cause is then among the commands that were
//! in flight, and not in the call.

use std::collections::{BTreeMap, VecDeque};

use clscope_format::CommandKind;

use super::super::suspects::{Suspect, Suspects};
use super::super::*;
use crate::base::span::Span;
use crate::base::table::*;
use crate::trace::clock::NoTime;
use crate::trace::run::{Outcome, Role};

/// What drivers answer after a fault: `CL_OUT_OF_RESOURCES`, the error for a failed command in a wait
/// list, `CL_INVALID_COMMAND_QUEUE`, NVIDIA's own code, and the faults of `cl_img_*`.
pub(super) fn may_be_late(code: i32) -> bool {
    matches!(code, -5 | -14 | -36 | -9999 | -1130..=-1127)
}

/// The commands before a failed call that are not known to have ended well.
pub(super) struct InFlight {
    pub process: ProcessIndex,
    pub noticed: Span,
    queues: BTreeMap<QueueIndex, VecDeque<Suspect>>,
    /// When the last successful `clFinish` before it began.
    finished_ns: BTreeMap<QueueIndex, i64>,
}

impl InFlight {
    pub fn before(process: ProcessIndex, noticed: Span) -> Self {
        Self { process, noticed, queues: BTreeMap::new(), finished_ns: BTreeMap::new() }
    }

    pub fn add(&mut self, analysis: &Analysis) {
        let (run, process) = (&*analysis.run, self.process);
        let is_own = |command| run.catalog.queues[run.operation(command).queue].process == process;
        for index in analysis.commands_in_order().filter(|&command| is_own(command)) {
            let (command, operation, call) =
                (&run.commands[index], run.operation(index), run.call_of(index));
            let is_earlier = call.end_ns <= self.noticed.start_ns;
            let has_ended_well = match command.outcome {
                Outcome::Timed => true,
                _ if is_earlier && operation.blocking && operation.kind != CommandKind::Write => {
                    true
                }
                Outcome::Untimed(NoTime::Refused) => false,
                _ => is_earlier && !operation.skipped_by_sampling && command.status() == Some(0),
            };
            let queue = self.queues.entry(operation.queue).or_default();
            if has_ended_well && !run.catalog.queues[operation.queue].out_of_order {
                queue.clear();
            } else if !has_ended_well && call.begin_ns < self.noticed.end_ns {
                queue.extend(Suspect::of(run, index));
            }
        }
        for call in run.calls.iter().filter(|call| call.end_ns <= self.noticed.start_ns) {
            if let Role::Finish(queue) = run.sites[call.site].role {
                let finished_ns = self.finished_ns.entry(queue).or_default();
                *finished_ns = call.begin_ns.max(*finished_ns);
            }
        }
        for (queue, &finished_ns) in &self.finished_ns {
            self.queues.entry(*queue).or_default().retain(|own| own.call.end_ns > finished_ns);
        }
    }

    pub fn suspects<'a>(&self, catalog: &'a Catalog) -> Suspects<'a> {
        Suspects::new(catalog, self.queues.values().flatten().copied())
    }
}
