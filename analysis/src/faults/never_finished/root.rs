//! Judges the end of a chain of waits: whether it is a hang, and of which kind.

use super::super::ending::{Death, sees_the_end, stuck_ns};
use super::super::*;
use super::chains::{Chains, Link, Member};
use crate::base::table::*;
use crate::base::units;
use crate::totals::KernelTotals;
use crate::trace::catalog::StuckCall;

/// A shorter wait is one that a signal happened to interrupt.
pub(super) const HANG_NS: i64 = 1_000_000_000;
/// A kernel hangs only once it has run for this many times its longest launch.
const PATIENCE: i64 = 10;

const HANG: (Severity, Certainty) = (Severity::Error, Certainty::Likely);
const HARMLESS: (Severity, Certainty) = (Severity::Note, Certainty::Possible);

pub(super) struct Root {
    pub tier: (Severity, Certainty),
    /// Goes on from the name of the chain's last command.
    pub ending: String,
    pub headline: String,
    pub fix: &'static str,
}

pub(super) struct Situation<'a> {
    pub overall: &'a Overall,
    pub totals: &'a Totals,
    /// The calls that are stuck on this chain, or its like.
    pub waiting: &'a [&'a StuckCall],
    pub is_polling: bool,
    pub sets_callbacks: bool,
    /// Of the unfinished commands.
    pub count: u64,
}

/// It is not `overdue` where the program sets such events, and was stopped just before the next.
pub(super) fn unset_event(event: UserEventIndex, is_overdue: bool) -> Root {
    Root {
        tier: if is_overdue { (Severity::Error, Certainty::Proven) } else { HARMLESS },
        ending: format!(", which waits for user event {}, which was never set", event.0),
        headline: format!("a wait for user event {}, which was never set", event.0),
        fix: "Call clSetUserEventStatus before the wait or on another thread, and on every path: with \
              an error code where the work is abandoned.",
    }
}

pub(super) fn in_callback(function: &str) -> Root {
    Root {
        tier: HANG,
        ending: ", which the driver cannot get to while its thread is in the callback".into(),
        headline: format!("a hang in {function}, inside a callback"),
        fix: "Make no blocking call inside a callback: hand the work to a thread of the program.",
    }
}

impl Situation<'_> {
    pub fn root_of(&self, chains: &Chains, start: &Member) -> Root {
        let (catalog, root) =
            (&*self.overall.catalog, &chains.links[chains.links[start.link].root]);
        let (death, phrase) = (Death::of(catalog), root.first().phrase());
        let last_seen_ns = catalog.processes[catalog.queues[root.queue].process].last_seen_ns();
        let ready_for_ns = last_seen_ns.map(|at_ns| (at_ns - root.ready_ns).max(0));
        if let Some(event) = root.held_by {
            let is_brief = death.is_some() && ready_for_ns.is_some_and(|ns| ns < HANG_NS);
            return unset_event(event, !is_brief || !chains.has_set_events());
        }
        let is_awaited = !self.waiting.is_empty() || self.is_polling;
        let headline = format!("{phrase} was not seen to end");
        if !sees_the_end(self.overall) || (death.is_none() && !is_awaited) {
            let fix = "Call clFinish on each queue before the program ends, if the results matter.";
            let ending = ", for which the program did not wait".into();
            return Root { tier: HARMLESS, ending, headline, fix };
        }
        let waits = || self.waiting.iter().filter_map(|call| catalog.wait_of(call));
        let is_flushed = chains.was_flushed(root)
            || waits().any(|wait| wait.queue == Some(root.queue) || wait.event_count > 1)
            || (start.link == root.root && !self.waiting.is_empty());
        // Until a wait flushed it, the command may have lain in its queue.
        let waited_ns = self.waiting.iter().filter_map(|call| stuck_ns(catalog, call)).max();
        let lasted_ns = ready_for_ns.map(|ns| waited_ns.map_or(ns, |waited_ns| ns.min(waited_ns)));
        let could_be_seen =
            is_awaited || (!root.is_unwatched && (is_flushed || self.sets_callbacks));
        if !could_be_seen || lasted_ns.is_some_and(|ns| ns < self.patience_ns(root)) {
            let ending = ", which was under way when the program was stopped".into();
            let fix = "Nothing, if it was meant to stop there. If it hung, wait longer before stopping it.";
            return Root { tier: HARMLESS, ending, headline, fix };
        }
        let in_a_callback =
            |call: &&StuckCall| catalog.wait_of(call).is_some_and(|own| own.is_in_callback);
        if let Some(call) = self.waiting.iter().copied().find(in_a_callback) {
            return in_callback(&units::shortened(&call.function, 80));
        }
        if !is_flushed && lasted_ns.is_some() {
            return Root {
                tier: HANG,
                ending: format!(
                    ", and queue {} was never flushed, so the driver need not start it",
                    root.queue.0
                ),
                headline: format!("a hang on queue {}, which was never flushed", root.queue.0),
                fix: "Call clFlush on a queue before polling one of its events, waiting for its callback, \
                      or having another queue wait for it. If it still hangs, look for an endless \
                      loop in that command.",
            };
        }
        let after =
            lasted_ns.map(|ns| format!(" after {}", units::duration(ns))).unwrap_or_default();
        let (ending, headline) = match root.is_unwatched && self.count > 1 {
            true => (
                format!(". That command, or an untimed one behind it, had not ended{after}"),
                format!("a hang in {phrase} or a command behind it"),
            ),
            false => (
                format!(", which had nothing left to wait for, and had not ended{after}"),
                format!("a hang in {phrase}, which never ended"),
            ),
        };
        let fix = "Unless it is meant to take that long, look in it for a loop that does not end, or a \
                   barrier that not every work-item reaches.";
        Root { tier: HANG, ending, headline, fix }
    }

    fn patience_ns(&self, root: &Link) -> i64 {
        let longest_ns = |kernel: &KernelTotals| kernel.spread_ns().map_or(0, |ns| ns[2]);
        let (kernels, catalog) = (&self.totals.kernels, &self.overall.catalog);
        let own = root.kernel.and_then(|kernel| kernels.get(&catalog.kernels[kernel].name));
        // Without events, all the unfinished commands may be running in turn.
        let unwatched = if root.is_unwatched { self.count as i64 } else { 0 };
        let backlog_ns =
            unwatched.saturating_mul(kernels.values().map(longest_ns).max().unwrap_or(0));
        HANG_NS.max(PATIENCE.saturating_mul(own.map_or(0, longest_ns))).saturating_add(backlog_ns)
    }
}
