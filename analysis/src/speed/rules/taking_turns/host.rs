//! The host waits for a kernel whose result it does not fetch, and only then does its own work.

use std::collections::BTreeMap;

use clscope_format::{CommandKind, Memory};

use super::*;
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::trace::run::{Class, Operation, Role, Site};

/// Less time between a wait and the next command is no work of the host's.
const MIN_WORK_NS: i64 = 100_000;
const MIN_TURNS: u64 = 4;

/// What a thread has enqueued since it last waited.
#[derive(Clone, Default)]
struct Round {
    last_kernel_id: Option<u64>,
    /// The host may look at a result: it fetched one, or shares memory with the kernels.
    has_result: bool,
    has_pending_write: bool,
    /// The waits that closed it, until the next command.
    waits: Vec<(u64, Span, Site)>,
    /// The time in other calls since the last of those.
    calls_ns: i64,
}

#[derive(Default)]
pub(super) struct Turns {
    rounds: BTreeMap<ThreadIndex, Round>,
    waits: IdSet,
    kernels: IdSet,
    waiting_ns: i64,
    working_ns: i64,
    /// Some of that work may have been sleep.
    is_unproven: bool,
    protects_write: bool,
    /// The longest wait, of those that have a source line if any has.
    longest: Option<((bool, i64), Site)>,
}

fn gives_result(catalog: &Catalog, operation: &Operation) -> bool {
    let is_shared = |memory: MemoryIndex| {
        let memory = &catalog.memories[memory];
        memory.is_pointer() || memory.flags & Memory::USE_HOST_PTR != 0
    };
    matches!(
        operation.kind,
        CommandKind::Read | CommandKind::Map | CommandKind::NativeKernel | CommandKind::Other
    ) || operation.accesses.iter().any(|access| is_shared(access.root))
}

impl Turns {
    pub fn observe(&mut self, context: &Context) {
        let run = context.run;
        let results = run.operations.map(|operation| gives_result(context.catalog, operation));
        for thread in
            run.catalog.threads.indexes().filter(|&own| run.catalog.threads[own].commands > 0)
        {
            let mut round = self.rounds.remove(&thread).unwrap_or_default();
            for call in context.new_calls(thread).map(CallIndex::new) {
                let (span, site) = (run.calls[call].span(), run.site(call));
                match site.role {
                    Role::Enqueue(index) => {
                        let operation = &run.operations[index];
                        if !round.waits.is_empty() {
                            self.close(context, thread, std::mem::take(&mut round), span.start_ns);
                        }
                        round.has_result |= results[index];
                        round.has_pending_write |=
                            operation.kind == CommandKind::Write && !operation.blocking;
                        if operation.class(None) == Class::Kernel {
                            round.last_kernel_id = run.command_of(call).map(|own| run.id(own));
                        }
                        if operation.blocking {
                            round = Round::default();
                        }
                    }
                    Role::Finish(_) | Role::Wait => {
                        // The host's work can also end with a wait, which then finds nothing to wait for.
                        let pause_ns = round.waits.last().map_or(0, |own| {
                            let pause = Span::new(own.1.end_ns, span.start_ns.max(own.1.end_ns));
                            pause.duration_ns() - run.catalog.own_work(thread).overlap_ns(pause)
                        });
                        if pause_ns >= MIN_WORK_NS && span.duration_ns() < SHORT_NS {
                            self.close(context, thread, std::mem::take(&mut round), span.start_ns);
                        }
                        round.waits.truncate(run.catalog.queues.len());
                        round.waits.push((run.call_ids.id(call), span, site.clone()));
                        round.calls_ns = 0;
                    }
                    _ => round.calls_ns = round.calls_ns.saturating_add(span.duration_ns()),
                }
            }
            self.rounds.insert(thread, round);
        }
    }

    /// The thread enqueues or waits again at `until_ns`.
    fn close(&mut self, context: &Context, thread: ThreadIndex, round: Round, until_ns: i64) {
        let longest = round.waits.iter().max_by_key(|(_, span, _)| span.duration_ns());
        let (Some(kernel_id), Some((_, wait, site)), Some((_, last, _))) =
            (round.last_kernel_id, longest, round.waits.last())
        else {
            return;
        };
        let pause = Span::new(last.end_ns, until_ns.max(last.end_ns));
        let sleeping_ns = context.catalog.sleeps(thread).map(|own| own.overlap_ns(pause));
        let tracing_ns = context.catalog.own_work(thread).overlap_ns(pause);
        let work_ns = (pause.duration_ns() - sleeping_ns.unwrap_or(0) - tracing_ns)
            .saturating_sub(round.calls_ns);
        if round.has_result
            || wait.duration_ns() < SHORT_NS
            || work_ns < MIN_WORK_NS.max(pause.duration_ns() / 2)
            || !context.looping.contains(wait.start_ns)
        {
            return;
        }
        self.waits.extend(round.waits.iter().map(|own| own.0));
        self.kernels.insert(kernel_id);
        self.waiting_ns = self.waiting_ns.saturating_add(wait.duration_ns());
        self.working_ns = self.working_ns.saturating_add(work_ns);
        self.is_unproven |= sleeping_ns.is_none();
        self.protects_write |= round.has_pending_write;
        let rank = (site.stack.is_some(), wait.duration_ns());
        if self.longest.as_ref().is_none_or(|own| rank > own.0) {
            self.longest = Some((rank, site.clone()));
        }
    }

    pub fn candidate(self, catalog: &Catalog) -> Option<Candidate> {
        let (_, site) = self.longest.filter(|_| self.kernels.len() >= MIN_TURNS)?;
        let message = format!(
            "{} times the host waits for its kernels in {} ({} in all), fetches nothing, and only then \
             {} for {}, with the device idle.{}",
            units::count(self.kernels.len()),
            site.phrase(catalog),
            units::duration(self.waiting_ns),
            if self.is_unproven { "is outside OpenCL" } else { "computes" },
            units::duration(self.working_ns),
            if self.is_unproven {
                " If it sleeps there on purpose, there is nothing to gain; `clscope explain` tells."
            } else {
                ""
            },
        );
        let fix = format!(
            "If that work does not depend on the kernels having ended, call clFlush in place of the wait, \
             do the work, and wait after it.{}",
            match self.protects_write {
                true =>
                    " The wait also protects the source of a non-blocking write: wait for that write's event before you change its memory, or use two arrays in turn.",
                false => "",
            }
        );
        let certainty = if self.is_unproven { Certainty::Possible } else { Certainty::Likely };
        let (waits, kernels) = (self.waits, self.kernels);
        Some(Candidate::citing(
            move |_| {
                Some(Description::new(Weight::BySaving, message.clone(), &fix)?.with(certainty))
            },
            move |context| {
                let deferred: Marks = context.run.call_ids.indexes::<CallIndex>(&waits).collect();
                Selection::changing(context.commands_in(&kernels), move |call, _| Cut {
                    defers_wait: deferred.has(call),
                    ..Cut::default()
                })
            },
        ))
    }
}
