//! Commands never ended, or a thread never came back from a wait.
//!
//! It follows the wait down to its root: a user event that was never set, a queue that was never
//! flushed, or a command that did not end. It takes the last for a hang once that has run for a second,
//! and ten times as long as it ever did before. So it is wrong about a first launch that is merely
//! long, and calls a hang that is interrupted sooner only a note.

mod chains;
mod root;

use std::collections::BTreeMap;

use self::chains::{Chains, Member};
use self::root::{Root, Situation};
use super::cited::Cited;
use super::ending::{Cause, Death, last_new_call, sees_the_end, stuck_ns, stuck_phrase};
use super::{Fault, POSSIBLE_NOTE, Standing};
use crate::base::table::{CommandIndex, ThreadIndex};
use crate::base::units;
use crate::findings::citation::Citation;
use crate::findings::finding::Severity;
use crate::findings::phrases::capitalised;
use crate::model::analysis::Analysis;
use crate::thresholds::HANG_NS;
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::{Catalog, StuckCall};
use crate::trace::run::Role;

#[derive(Default)]
pub(super) struct Unfinished {
    pub chains: Chains,
    /// The unfinished commands, by whether an unset user event holds them.
    groups: BTreeMap<bool, Citation>,
    /// For each thread, whether its last call asked for the status of an event.
    is_polling: BTreeMap<ThreadIndex, bool>,
    /// The program may wait for a command outside OpenCL, until a callback tells it of the end.
    sets_callbacks: bool,
}

impl Unfinished {
    /// Calls `could_run` with each unfinished command that no user event held back.
    pub fn add(&mut self, analysis: &Analysis, mut could_run: impl FnMut(CommandIndex)) {
        let run = &*analysis.run;
        self.sets_callbacks |= run.sites.iter().any(|site| &*site.function == "clSetEventCallback");
        self.chains.add(analysis, |command, is_held| {
            if !run.operation(command).forwarded {
                Cited::new(run, command).add_to(self.groups.entry(is_held).or_default());
            }
            if !is_held {
                could_run(command);
            }
        });
        if self.groups.is_empty() {
            return;
        }
        for thread in run.catalog.threads.indexes() {
            if let Some(site) = last_new_call(analysis, thread).map(|call| run.site(call)) {
                let polls = &*site.function == "clGetEventInfo" && site.role == Role::Plain;
                self.is_polling.insert(thread, polls);
            }
        }
    }

    /// Whether the program was waiting in vain when it ended.
    pub fn is_a_hang(&self, overall: &Overall, totals: &Totals) -> bool {
        let waits = !overall.catalog.stuck_calls.is_empty()
            || self.polling_thread().is_some()
            || self.sets_callbacks;
        waits && self.faults(overall, totals).iter().any(|fault| fault.tier.0 == Severity::Error)
    }

    fn polling_thread(&self) -> Option<ThreadIndex> {
        self.is_polling.iter().find(|(_, polls)| **polls).map(|(&thread, _)| thread)
    }

    pub fn faults(&self, overall: &Overall, totals: &Totals) -> Vec<Fault> {
        let catalog = &*overall.catalog;
        if let Some(death) = Death::of(catalog).filter(|death| death.cause == Cause::Fault) {
            return self.groups.values().take(1).map(|cited| cut_off(death, cited)).collect();
        }
        let stuck = if sees_the_end(overall) { &catalog.stuck_calls[..] } else { &[] };
        let mut faults = Vec::new();
        for (&is_held, cited) in &self.groups {
            let is_of_group = |member: &&Member| self.chains.is_held(member.link) == is_held;
            let awaited = |call| self.awaited_by(catalog, call).filter(is_of_group);
            let waiting = Vec::from_iter(stuck.iter().filter(|call| awaited(call).is_some()));
            let mut firsts = self.chains.links.iter().map(|link| &link.first);
            if let Some(start) = stuck.iter().find_map(awaited).or_else(|| firsts.find(is_of_group))
            {
                let situation = Situation { unfinished: self, waiting, cited, overall, totals };
                faults.push(situation.fault(start));
            }
        }
        let others = stuck.iter().filter(|call| self.awaited_by(catalog, call).is_none());
        faults.extend(others.filter_map(|call| self.stuck_alone(catalog, call)));
        for fault in &mut faults {
            fault.doubt_if_incomplete(overall);
        }
        faults
    }

    /// The unfinished command that the trace says that a call waits for.
    fn surely_awaited_by(&self, catalog: &Catalog, call: &StuckCall) -> Option<&Member> {
        let wait = catalog.wait_of(call)?;
        let blocker = wait.queue.and_then(|queue| self.chains.blocker_of(queue));
        blocker.or_else(|| self.chains.stuck_on(wait.command?))
    }

    /// The same; or where the trace does not say, or names only one of several events, the first that
    /// is unfinished in the call's process.
    fn awaited_by(&self, catalog: &Catalog, call: &StuckCall) -> Option<&Member> {
        let wait = catalog.wait_of(call);
        if wait.and_then(|wait| wait.user_event).is_some_and(|event| self.chains.unset.has(event)) {
            return None;
        }
        let awaited = self.surely_awaited_by(catalog, call);
        if awaited.is_some() || wait.is_some_and(|wait| wait.event_count <= 1) {
            return awaited;
        }
        let process = catalog.threads[call.thread].process;
        let links = self.chains.links.iter();
        let links = links.filter(|link| catalog.queues[link.queue].process == process);
        links.min_by_key(|link| link.held_by.is_none()).map(|link| &link.first)
    }

    /// A call that waits for no recorded command: for a user event, or for the command that it is
    /// enqueuing itself.
    fn stuck_alone(&self, catalog: &Catalog, call: &StuckCall) -> Option<Fault> {
        let wait = catalog.wait_of(call);
        let phrase = capitalised(&stuck_phrase(catalog, call));
        let is_long = stuck_ns(catalog, call).is_some_and(|ns| ns >= HANG_NS);
        if let Some(event) = wait.and_then(|wait| wait.user_event)
            && self.chains.unset.has(event)
        {
            // A thread may wait for its next piece of work when the program ends by itself.
            let is_overdue =
                Death::of(catalog).is_some() && (is_long || !self.chains.has_set_events());
            let root = Root::unset_event(event, is_overdue);
            let message = format!("{phrase}{}.", root.ending);
            return Some(root.into_fault(message));
        }
        if is_long && wait.is_some_and(|wait| wait.is_in_callback) {
            return Some(Root::in_callback(call).into_fault(format!("{phrase}.")));
        }
        let fix = "If the program hung, a debugger shows where the driver is.";
        let message = format!("{phrase} when the program ended.");
        (is_long || wait.is_none()).then(|| Fault::new(POSSIBLE_NOTE, message, fix))
    }
}

/// The rule `crash` says the rest.
fn cut_off(death: Death, cited: &Citation) -> Fault {
    let count = units::counted(cited.count, "command");
    let message =
        format!("{count} had not been seen to end when {} ended the program.", death.signal());
    Fault::new((Severity::Error, death.certainty()), message, "Mend the crash.")
        .citing(cited.clone())
        .standing(Standing::Consequence)
}
