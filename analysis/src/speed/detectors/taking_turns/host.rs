//! The host waits for a kernel whose result it does not fetch, and only then does its own work.

use clscope_format::CommandKind;

use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CallIndex, TableIndex, ThreadIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::{Cause, HostTurns};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;
use crate::thresholds::{MIN_HOST_WORK_NS, MIN_TURNS, SHORT_KERNEL_NS};
use crate::trace::run::{Class, Role};

#[derive(Default)]
struct Turns {
    facts: HostTurns,
    /// The last kernel of each turn.
    kernels: Marks,
    /// Some of the host's work may have been sleep.
    is_unproven: bool,
}

pub(super) fn propose(model: &Model) -> Option<Fix> {
    let run = model.run;
    let mut turns = Turns::default();
    for thread in model.catalog.threads.indexes() {
        // The waits since the thread's last command, and the time in other calls since the last wait.
        let mut waits = Vec::<CallIndex>::new();
        let mut calls_ns = 0i64;
        for call in run.calls_of(thread).map(CallIndex::new) {
            let span = run.calls[call].span();
            let pause = waits.last().map(|&wait| run.calls[wait].end_ns);
            let pause = pause.map(|from_ns| Span::new(from_ns, span.start_ns.max(from_ns)));
            let is_wait = matches!(run.site(call).role, Role::Finish(_) | Role::Wait);
            if let Some(pause) = pause {
                let tracing_ns = model.catalog.own_work(thread).overlap_ns(pause);
                // The host's work can also end with a wait, which then finds nothing to wait for.
                let is_idle_wait = is_wait
                    && pause.duration_ns() - tracing_ns >= MIN_HOST_WORK_NS
                    && span.duration_ns() < SHORT_KERNEL_NS;
                if is_idle_wait || matches!(run.site(call).role, Role::Enqueue(_)) {
                    turns.add(model, thread, &waits, pause, calls_ns.saturating_add(tracing_ns));
                    waits.clear();
                }
            }
            if is_wait {
                waits.push(call);
                calls_ns = 0;
            } else {
                calls_ns = calls_ns.saturating_add(span.duration_ns());
            }
        }
    }
    if turns.kernels.count() < MIN_TURNS {
        return None;
    }
    let certainty = if turns.is_unproven { Certainty::Possible } else { Certainty::Likely };
    let fix = Fix::new(FixKind::WorkBeforeWaiting, Cause::HostTurns(turns.facts), turns.kernels);
    Some(Fix { certainty, ..fix.only_if(Condition::HostWorkIndependent) })
}

impl Turns {
    /// Takes the `pause` after some waits, of which `other_ns` went to calls and to tracing.
    fn add(
        &mut self,
        model: &Model,
        thread: ThreadIndex,
        waits: &[CallIndex],
        pause: Span,
        other_ns: i64,
    ) {
        let run = model.run;
        let sleeping_ns = model.catalog.sleeps(thread).map(|sleeps| sleeps.overlap_ns(pause));
        let work_ns = (pause.duration_ns() - sleeping_ns.unwrap_or(0)).saturating_sub(other_ns);
        let spans = waits.iter().map(|&wait| run.calls[wait].span());
        let Some(longest) = spans.max_by_key(|span| span.duration_ns()) else { return };
        if longest.duration_ns() < SHORT_KERNEL_NS
            || work_ns < MIN_HOST_WORK_NS.max(pause.duration_ns() / 2)
            || !model.shared.looping.contains(longest.start_ns)
        {
            return;
        }
        let known = waits.iter().filter_map(|&call| model.waits.of_call(call));
        let covered = Vec::from_iter(known.flat_map(|wait| model.waits.covered(wait)).copied());
        let is_write = |command| run.operation(command).kind == CommandKind::Write;
        let has_result =
            covered.iter().any(|&command| model.reaches_host_memory(command) && !is_write(command));
        let kernels = covered.iter().filter(|&&command| run.class(command) == Class::Kernel);
        if !has_result && let Some(&kernel) = kernels.max() {
            self.kernels.add(kernel);
            self.is_unproven |= sleeping_ns.is_none();
            self.facts.waits.extend(waits);
            self.facts.waiting_ns = self.facts.waiting_ns.saturating_add(longest.duration_ns());
            self.facts.working_ns = self.facts.working_ns.saturating_add(work_ns);
            self.facts.protect_write |= covered.iter().any(|&command| is_write(command));
        }
    }
}
