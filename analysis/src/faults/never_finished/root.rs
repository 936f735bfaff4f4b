//! Judges the end of a chain of waits: whether it is a hang, and of which kind.

use super::Unfinished;
use super::chains::{Link, Member};
use crate::base::table::UserEventIndex;
use crate::base::units;
use crate::faults::ending::{Death, sees_the_end, stuck_ns, stuck_phrase};
use crate::faults::{Fault, LIKELY_ERROR, POSSIBLE_NOTE, PROVEN_ERROR, Standing, Tier};
use crate::findings::citation::Citation;
use crate::findings::phrases::{capitalised, list};
use crate::thresholds::{HANG_FACTOR, HANG_NS};
use crate::totals::overall::Overall;
use crate::totals::{KernelTotals, Totals};
use crate::trace::catalog::StuckCall;

pub(super) struct Root {
    tier: Tier,
    /// Goes on from the name of the chain's last command.
    pub ending: String,
    headline: String,
    fix: &'static str,
}

impl Root {
    /// It is not overdue where the program sets such events, and was stopped just before the next.
    pub fn unset_event(event: UserEventIndex, is_overdue: bool) -> Self {
        Self {
            tier: if is_overdue { PROVEN_ERROR } else { POSSIBLE_NOTE },
            ending: format!(", which waits for user event {}, which was never set", event.0),
            headline: format!("a wait for user event {}, which was never set", event.0),
            fix: "Call clSetUserEventStatus once what the event stands for is ready, on every path, \
                  and before the wait or on another thread. Pass an error code where the work is \
                  abandoned.",
        }
    }

    pub fn in_callback(call: &StuckCall) -> Self {
        let function = units::shortened(&call.function, 80);
        Self {
            tier: LIKELY_ERROR,
            ending: ", which the driver cannot get to while its thread is in the callback".into(),
            headline: format!("a hang in {function}, inside a callback"),
            fix: "Make no blocking call inside a callback: hand the work to a thread of the program.",
        }
    }

    pub fn into_fault(self, message: String) -> Fault {
        Fault::new(self.tier, message, self.fix).headed(self.headline).standing(Standing::Ending)
    }
}

/// The unfinished commands that a user event holds, or all the others.
pub(super) struct Situation<'a> {
    pub unfinished: &'a Unfinished,
    /// The calls that are stuck on them.
    pub waiting: Vec<&'a StuckCall>,
    pub cited: &'a Citation,
    pub overall: &'a Overall,
    pub totals: &'a Totals,
}

impl Situation<'_> {
    /// Tells the chain from `start` down.
    pub fn fault(&self, start: &Member) -> Fault {
        let catalog = &*self.overall.catalog;
        let was_ended = sees_the_end(self.overall) && Death::of(catalog).is_some();
        let polling = if was_ended { self.unfinished.polling_thread() } else { None };
        let root = self.root_of(start, !self.waiting.is_empty() || polling.is_some());
        let opening = match (self.waiting.first(), polling) {
            (Some(call), _) if self.unfinished.surely_awaited_by(catalog, call).is_some() => {
                format!("{}, waiting for", stuck_phrase(catalog, call))
            }
            (Some(call), _) => format!("{}. Unfinished is", stuck_phrase(catalog, call)),
            (None, Some(thread)) => {
                format!("{} was polling an event. Unfinished is", catalog.thread_phrase(thread))
            }
            (None, None) => "Unfinished is".into(),
        };
        let chain = self.unfinished.chains.told_from(start) + &root.ending;
        let count = units::counted(self.cited.count, "command");
        let mut message = format!("{} {chain}. {count} never ended.", capitalised(&opening));
        if self.waiting.len() > 1 {
            let others = self.waiting[1..].iter().map(|call| stuck_phrase(catalog, call));
            message += &format!(" Also, {}.", list(others));
        }
        root.into_fault(message).citing(self.cited.clone())
    }

    fn root_of(&self, start: &Member, is_awaited: bool) -> Root {
        let catalog = &*self.overall.catalog;
        let chains = &self.unfinished.chains;
        let root = &chains.links[chains.links[start.link].root];
        let phrase = &root.first.phrase;
        let was_ended = Death::of(catalog).is_some();
        let last_seen_ns = catalog.processes[catalog.queues[root.queue].process].last_seen_ns();
        let ready_for_ns = last_seen_ns.map(|at_ns| (at_ns - root.ready_ns).max(0));
        if let Some(event) = root.held_by {
            let is_brief = was_ended && ready_for_ns.is_some_and(|ns| ns < HANG_NS);
            return Root::unset_event(event, !is_brief || !chains.has_set_events());
        }
        let headline = format!("{phrase} was not seen to end");
        if !sees_the_end(self.overall) || (!was_ended && !is_awaited) {
            let fix = "Call clFinish on each queue before the program ends, if the results matter.";
            let ending = ", for which the program did not wait".into();
            return Root { tier: POSSIBLE_NOTE, ending, headline, fix };
        }
        let mut waits = self.waiting.iter().filter_map(|call| catalog.wait_of(call));
        let is_flushed = chains.was_flushed(root)
            || waits.any(|wait| wait.queue == Some(root.queue) || wait.event_count > 1)
            || (start.link == root.root && !self.waiting.is_empty());
        // Until a wait flushed it, the command may have lain in its queue.
        let waited_ns = self.waiting.iter().filter_map(|call| stuck_ns(catalog, call)).max();
        let lasted_ns = ready_for_ns.map(|ns| ns.min(waited_ns.unwrap_or(ns)));
        let could_be_seen =
            is_awaited || (!root.is_unwatched && (is_flushed || self.unfinished.sets_callbacks));
        if !could_be_seen || lasted_ns.is_some_and(|ns| ns < self.timeout_ns(root)) {
            let ending = ", which was under way when the program was stopped".into();
            let fix = "Nothing, if it was meant to stop there. If it hung, wait longer before stopping it.";
            return Root { tier: POSSIBLE_NOTE, ending, headline, fix };
        }
        let is_in_callback = |call| catalog.wait_of(call).is_some_and(|wait| wait.is_in_callback);
        if let Some(call) = self.waiting.iter().find(|call| is_in_callback(call)) {
            return Root::in_callback(call);
        }
        if !is_flushed && lasted_ns.is_some() {
            let queue = root.queue.0;
            return Root {
                tier: LIKELY_ERROR,
                ending: format!(
                    ", and queue {queue} was never flushed, so the driver need not start it"
                ),
                headline: format!("a hang on queue {queue}, which was never flushed"),
                fix: "Call clFlush on a queue before polling one of its events, waiting for its callback, \
                      or having another queue wait for it. If it still hangs, look for an endless \
                      loop in that command.",
            };
        }
        let after =
            lasted_ns.map(|ns| format!(" after {}", units::duration(ns))).unwrap_or_default();
        let fix = "Unless it is meant to take that long, look in it for a loop that does not end, or a \
                   barrier that not every work-item reaches.";
        if root.is_unwatched && self.cited.count > 1 {
            let ending =
                format!(". That command, or an untimed one behind it, had not ended{after}");
            let headline = format!("a hang in {phrase} or a command behind it");
            return Root { tier: LIKELY_ERROR, ending, headline, fix };
        }
        let ending = format!(", which had nothing left to wait for, and had not ended{after}");
        let headline = format!("a hang in {phrase}, which never ended");
        Root { tier: LIKELY_ERROR, ending, headline, fix }
    }

    /// After how long the root counts as hung.
    fn timeout_ns(&self, root: &Link) -> i64 {
        let longest_ns = |kernel: &KernelTotals| kernel.spread_ns().map_or(0, |[.., most]| most);
        let kernels = &self.totals.kernels;
        let name = root.kernel.map(|kernel| &self.overall.catalog.kernels[kernel].name);
        let usual_ns = name.and_then(|name| kernels.get(name)).map_or(0, longest_ns);
        // Without events, all the unfinished commands may be running in turn.
        let unwatched = if root.is_unwatched { self.cited.count as i64 } else { 0 };
        let backlog_ns =
            unwatched.saturating_mul(kernels.values().map(longest_ns).max().unwrap_or(0));
        HANG_NS.max(HANG_FACTOR.saturating_mul(usual_ns)).saturating_add(backlog_ns)
    }
}
