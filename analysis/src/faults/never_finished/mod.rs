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
use self::root::{HANG_NS, Root};
use super::cited::Cited;
use super::ending::{Cause, Death, last_new_call, sees_the_end, stuck_ns, stuck_phrase};
use super::wording::capitalised;
use super::*;
use crate::base::table::*;
use crate::base::units;
use crate::trace::catalog::StuckCall;
use crate::trace::run::Role;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "never-finished",
    title: "commands that never finished",
    new: |_| Box::new(Unfinished::default()),
};

#[derive(Default)]
pub(super) struct Unfinished {
    chains: Chains,
    /// By whether an unset user event holds them.
    groups: BTreeMap<bool, Citation>,
    /// For each thread, whether its last call asked for the status of an event.
    is_polling: BTreeMap<ThreadIndex, bool>,
    /// The program may wait for a command outside OpenCL, until a callback tells it of the end.
    sets_callbacks: bool,
}

impl Rule for Unfinished {
    fn observe(&mut self, analysis: &Analysis) {
        self.add(analysis, |_| {});
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion {
        match self.must_look_again(overall) {
            true => Conclusion::LookAgain,
            false => Conclusion::Faults(self.faults(overall, totals)),
        }
    }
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
        for thread in run.catalog.threads.indexes().take_while(|_| !self.groups.is_empty()) {
            if let Some(site) = last_new_call(analysis, thread).map(|call| run.site(call)) {
                let polls = &*site.function == "clGetEventInfo" && site.role == Role::Plain;
                self.is_polling.insert(thread, polls);
            }
        }
    }

    pub fn must_look_again(&mut self, overall: &Overall) -> bool {
        let must = self.chains.must_look_again(overall);
        if must {
            self.groups.clear();
        }
        must
    }

    /// Whether the program was waiting in vain when it ended.
    pub fn is_a_hang(&self, overall: &Overall, totals: &Totals) -> bool {
        let waits = !overall.catalog.stuck_calls.is_empty()
            || self.polling_thread().is_some()
            || self.sets_callbacks;
        waits && self.faults(overall, totals).iter().any(|fault| fault.severity == Severity::Error)
    }

    fn polling_thread(&self) -> Option<ThreadIndex> {
        self.is_polling.iter().find(|(_, polls)| **polls).map(|(&thread, _)| thread)
    }

    fn faults(&self, overall: &Overall, totals: &Totals) -> Vec<Fault> {
        let catalog = &*overall.catalog;
        if let Some(death) = Death::of(catalog).filter(|death| death.cause == Cause::Fault) {
            return self.groups.values().take(1).map(|evidence| cut_off(death, evidence)).collect();
        }
        let stuck = Vec::from_iter(catalog.stuck_calls.iter().filter(|_| sees_the_end(overall)));
        let is_held = |member: &Member| self.chains.links[member.link].held_by.is_some();
        let mut faults = Vec::new();
        for (&held, evidence) in self.groups.iter().rev() {
            let waiting =
                stuck.iter().filter_map(|&call| Some((call, self.awaited_by(catalog, call)?)));
            let waiting = Vec::from_iter(waiting.filter(|&(_, member)| is_held(member) == held));
            let mut firsts = self.chains.links.iter().map(|link| link.first());
            let start = waiting
                .first()
                .map(|own| own.1)
                .or_else(|| firsts.find(|own| is_held(own) == held));
            let Some(start) = start else { continue };
            let waiting = Vec::from_iter(waiting.into_iter().map(|(call, _)| call));
            faults.push(self.fault_of(start, &waiting, evidence, (overall, totals)));
        }
        let others = stuck.into_iter().filter(|call| self.awaited_by(catalog, call).is_none());
        faults.extend(others.filter_map(|call| self.stuck_alone(catalog, call)));
        if !overall.losses.is_empty() {
            for fault in &mut faults {
                (fault.severity, fault.certainty) = (Severity::Note, Certainty::Possible);
                fault.message +=
                    " The trace is incomplete, and the end may be in the missing part.";
            }
        }
        faults
    }

    /// The unfinished command that a call waits for. Where the trace does not say, or names only one
    /// of several events, it is the first that is unfinished in the call's process.
    fn awaited_by(&self, catalog: &Catalog, call: &StuckCall) -> Option<&Member> {
        let any = || {
            let process = catalog.threads[call.thread].process;
            let own = self
                .chains
                .links
                .iter()
                .filter(|link| catalog.queues[link.queue].process == process);
            own.min_by_key(|link| link.held_by.is_none()).map(|link| link.first())
        };
        let Some(wait) = catalog.wait_of(call) else { return any() };
        if wait.user_event.is_some_and(|event| self.chains.is_unset(event)) {
            return None;
        }
        (wait.queue.and_then(|queue| self.chains.blocker_of(queue)))
            .or_else(|| self.chains.stuck_on(wait.command?))
            .or_else(|| any().filter(|_| wait.event_count > 1))
    }

    fn fault_of(
        &self,
        start: &Member,
        waiting: &[&StuckCall],
        evidence: &Citation,
        (overall, totals): (&Overall, &Totals),
    ) -> Fault {
        let catalog = &*overall.catalog;
        let polling =
            self.polling_thread().filter(|_| sees_the_end(overall) && Death::of(catalog).is_some());
        let situation = root::Situation {
            overall,
            totals,
            waiting,
            is_polling: polling.is_some(),
            sets_callbacks: self.sets_callbacks,
            count: evidence.count,
        };
        let Root { tier, ending, headline, fix } = situation.root_of(&self.chains, start);
        let opening = match (waiting.first(), polling) {
            (Some(call), _) if self.is_surely_awaited(catalog, call) => {
                format!("{}, waiting for", capitalised(&stuck_phrase(catalog, call)))
            }
            (Some(call), _) => {
                format!("{}. Unfinished is", capitalised(&stuck_phrase(catalog, call)))
            }
            (_, Some(thread)) => {
                format!(
                    "{} was polling an event. Unfinished is",
                    capitalised(&catalog.thread_phrase(thread))
                )
            }
            _ => "Unfinished is".into(),
        };
        let others = waiting.iter().skip(1).map(|call| stuck_phrase(catalog, call));
        let others = Some(wording::list(others)).filter(|others| !others.is_empty());
        let message = format!(
            "{opening} {}{ending}. {} never ended.{}",
            self.chains.told_from(start),
            units::counted(evidence.count, "command"),
            others.map(|others| format!(" Also, {others}.")).unwrap_or_default(),
        );
        Fault::new(tier, message, fix).headed(headline).citing(evidence.clone())
    }

    fn is_surely_awaited(&self, catalog: &Catalog, call: &StuckCall) -> bool {
        catalog.wait_of(call).is_some_and(|wait| {
            wait.queue.and_then(|queue| self.chains.blocker_of(queue)).is_some()
                || wait.command.and_then(|id| self.chains.stuck_on(id)).is_some()
        })
    }

    /// A call that waits for no recorded command: for a user event, or for the command that it is
    /// enqueuing itself.
    fn stuck_alone(&self, catalog: &Catalog, call: &StuckCall) -> Option<Fault> {
        let (wait, phrase) = (catalog.wait_of(call), capitalised(&stuck_phrase(catalog, call)));
        let is_long = stuck_ns(catalog, call).is_some_and(|ns| ns >= HANG_NS);
        let function = units::shortened(&call.function, 80);
        if let Some(event) =
            wait.and_then(|wait| wait.user_event).filter(|&own| self.chains.is_unset(own))
        {
            let root = root::unset_event(event, is_long || !self.chains.has_set_events());
            // A thread may wait for its next piece of work when the program ends by itself.
            let tier = if Death::of(catalog).is_some() {
                root.tier
            } else {
                (Severity::Note, Certainty::Possible)
            };
            let message = format!("{phrase}{}.", root.ending);
            return Some(Fault::new(tier, message, root.fix).headed(root.headline));
        }
        if is_long && wait.is_some_and(|wait| wait.is_in_callback) {
            let root = root::in_callback(&function);
            return Some(
                Fault::new(root.tier, format!("{phrase}."), root.fix).headed(root.headline),
            );
        }
        let fix = "If the program hung, a debugger shows where the driver is.";
        (is_long || wait.is_none()).then(|| {
            Fault::new(
                (Severity::Note, Certainty::Possible),
                format!("{phrase} when the program ended."),
                fix,
            )
        })
    }
}

/// The rule `crash` says the rest.
fn cut_off(death: Death, evidence: &Citation) -> Fault {
    let (count, signal) = (units::counted(evidence.count, "command"), death.signal());
    let message = format!("{count} had not been seen to end when {signal} ended the program.");
    let fault = Fault::new((Severity::Error, death.certainty()), message, "Mend the crash.");
    fault.citing(evidence.clone()).standing(Standing::Consequence)
}
