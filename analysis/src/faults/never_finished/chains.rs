//! What each unfinished command waits for, down to the root of the chain.
//!
//! Most unfinished commands merely stand behind another in their queue, and share its *link*. A new
//! link begins where a command waits for a user event, for another queue, or for nothing at all. So
//! a million commands behind one kernel take one link.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::super::*;
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::trace::run::{Outcome, Role, Run};

/// Further commands that wait for nothing share a link with an earlier one.
const MAX_LINKS: usize = 10_000;
/// A longer chain is told by its first steps and its root.
const MAX_TOLD_LINKS: usize = 6;

/// An unfinished command, and the link that it belongs to.
#[derive(Clone)]
pub(super) struct Member {
    id: u64,
    phrase: String,
    pub link: usize,
}

pub(super) struct Link {
    first: Member,
    pub queue: QueueIndex,
    pub kernel: Option<KernelIndex>,
    pub enqueued_ns: i64,
    /// When all that its first command waited for had ended.
    pub ready_ns: i64,
    /// That command has no event, so it may have ended unseen.
    pub is_unwatched: bool,
    waits_for: Option<Member>,
    /// The last link of its chain, and the unset user event that this waits for.
    pub root: usize,
    pub held_by: Option<UserEventIndex>,
}

#[derive(Default)]
pub(super) struct Chains {
    pub links: Vec<Link>,
    /// The user events that something unfinished waits for, and those that were set.
    awaited: Marks,
    set: Marks,
    /// Those that were awaited and never set, which only a first look can tell.
    unset: Marks,
    /// By id, for the loaded commands.
    link_of: FxHashMap<u64, usize>,
    /// The link that keeps each queue from draining.
    blockers: BTreeMap<QueueIndex, usize>,
    /// The unfinished commands that calls were stuck on, by id.
    stuck_on: FxHashMap<u64, Option<Member>>,
    /// When each queue was last flushed, once there is an unfinished command.
    flushed_ns: BTreeMap<QueueIndex, i64>,
}

impl Chains {
    /// Calls `each` with every unfinished command, and whether an unset user event holds it.
    pub fn add(&mut self, analysis: &Analysis, mut each: impl FnMut(CommandIndex, bool)) {
        let run = &*analysis.run;
        if run.span.start_ns == analysis.window.range.start_ns {
            for wait in run.catalog.stuck_calls.iter().filter_map(|call| run.catalog.wait_of(call))
            {
                wait.user_event.into_iter().for_each(|event| self.awaited.add(event));
                self.stuck_on.extend(wait.command.map(|id| (id, None)));
            }
        }
        for call in run.calls.indexes().take_while(|_| !run.catalog.user_events.is_empty()) {
            if matches!(run.site(call).role, Role::SetUserEvent { .. }) {
                user_events(run, call).for_each(|event| self.set.add(event));
            }
        }
        self.link_of.retain(|&id, _| run.command_with_id(id).is_some());
        let is_unfinished =
            |command: CommandIndex| run.commands[command].outcome == Outcome::Unfinished;
        if self.links.is_empty() && !run.commands.indexes().any(is_unfinished) {
            return;
        }
        self.add_flushes(run);
        for command in analysis.commands_in_order().filter(|&command| is_unfinished(command)) {
            let (link, queue) = (self.link_for(analysis, command), run.operation(command).queue);
            self.link_of.insert(run.id(command), link);
            let blocker = self.blockers.entry(queue).or_insert(link);
            if self.links[*blocker].held_by.is_none() && self.links[link].held_by.is_some() {
                *blocker = link;
            }
            if let Some(member) = self.stuck_on.get_mut(&run.id(command)) {
                *member = Some(Member::new(run, command, link));
            }
            each(command, self.links[link].held_by.is_some());
        }
    }

    fn add_flushes(&mut self, run: &Run) {
        for (index, call) in run.calls.entries() {
            let own = match run.sites[call.site].role {
                Role::Flush(queue) | Role::Finish(queue) => Some(queue),
                Role::Enqueue(operation) if run.blocks(index) => {
                    Some(run.operations[operation].queue)
                }
                _ => None,
            };
            let awaited =
                run.awaited_commands(index).filter(|_| run.site(index).role == Role::Wait);
            for queue in own.into_iter().chain(awaited.map(|command| run.operation(command).queue))
            {
                let flushed_ns = self.flushed_ns.entry(queue).or_default();
                *flushed_ns = call.end_ns.max(*flushed_ns);
            }
        }
    }

    fn link_for(&mut self, analysis: &Analysis, command: CommandIndex) -> usize {
        let (run, operation) = (&*analysis.run, analysis.run.operation(command));
        let call = run.commands[command].call;
        user_events(run, call).for_each(|event| self.awaited.add(event));
        let own_event = user_events(run, call).find(|&event| self.unset.has(event));
        let earlier = analysis.graph.ordered_before(command);
        let earlier = earlier.filter_map(|own| Some((own, *self.link_of.get(&run.id(own))?)));
        // What a user event holds will never end, whatever else does.
        let blocker = earlier.min_by_key(|&(own, link)| {
            (
                self.links[link].held_by.is_none(),
                run.operation(own).queue != operation.queue,
                run.id(own),
            )
        });
        let blocker =
            blocker.filter(|&(_, link)| own_event.is_none() || self.links[link].held_by.is_some());
        let is_full = self.links.len() >= MAX_LINKS;
        match blocker {
            Some((own, link)) if is_full || run.operation(own).queue == operation.queue => {
                return link;
            }
            None if is_full && own_event.is_none() => {
                if let Some(free) = self.links.iter().position(|link| link.held_by.is_none()) {
                    return free;
                }
            }
            _ => {}
        }
        let (index, enqueued_ns) = (self.links.len(), run.calls[call].end_ns);
        let before = blocker.map(|(_, link)| &self.links[link]);
        self.links.push(Link {
            first: Member::new(run, command, index),
            queue: operation.queue,
            kernel: operation.launch.map(|launch| launch.kernel),
            enqueued_ns,
            ready_ns: analysis.graph.end_ns(command).max(enqueued_ns),
            is_unwatched: operation.skipped_by_sampling,
            waits_for: blocker.map(|(own, link)| Member::new(run, own, link)),
            root: before.map_or(index, |before| before.root),
            held_by: before.map_or(own_event, |before| before.held_by),
        });
        index
    }

    /// After a first look, starts again with the events that turned out never to be set.
    pub fn must_look_again(&mut self, overall: &Overall) -> bool {
        // An event that lived outside the range may have been set there.
        let is_unset = |&event: &UserEventIndex| {
            !self.set.has(event)
                && ending::sees_the_end(overall)
                && overall.catalog.user_events[event].created_ns >= overall.range.start_ns
        };
        let unset: Marks = self.awaited.iter().filter(is_unset).collect();
        let must = self.unset.is_empty() && !unset.is_empty();
        if must {
            *self = Self { unset, ..Self::default() };
        }
        must
    }

    pub fn is_unset(&self, event: UserEventIndex) -> bool {
        self.unset.has(event)
    }

    pub fn has_set_events(&self) -> bool {
        !self.set.is_empty()
    }

    pub fn was_flushed(&self, link: &Link) -> bool {
        self.flushed_ns.get(&link.queue).is_some_and(|&at_ns| at_ns >= link.enqueued_ns)
    }

    pub fn blocker_of(&self, queue: QueueIndex) -> Option<&Member> {
        self.blockers.get(&queue).map(|&link| self.links[link].first())
    }

    pub fn stuck_on(&self, command: u64) -> Option<&Member> {
        self.stuck_on.get(&command)?.as_ref()
    }

    /// `kernel b (command 3) on queue 1, which waits for kernel a (command 2) on queue 0`.
    pub fn told_from(&self, start: &Member) -> String {
        let members =
            std::iter::successors(Some(start), |own| self.links[own.link].waits_for.as_ref());
        let mut steps = Vec::from_iter(members.map(|member| {
            let link = &self.links[member.link];
            match member.id == link.first.id {
                true => format!("{} on queue {}", member.phrase, link.queue.0),
                false => {
                    let (own, first) = (&member.phrase, &link.first.phrase);
                    format!("{own} on queue {}, which is behind {first}", link.queue.0)
                }
            }
        }));
        if steps.len() > MAX_TOLD_LINKS {
            let skipped = steps.drain(MAX_TOLD_LINKS - 1..steps.len() - 1).count();
            steps[MAX_TOLD_LINKS - 1]
                .insert_str(0, &format!("a chain of {skipped} more, down to "));
        }
        steps.join(", which waits for ")
    }
}

impl Link {
    pub fn first(&self) -> &Member {
        &self.first
    }
}

impl Member {
    fn new(run: &Run, command: CommandIndex, link: usize) -> Self {
        Self { id: run.id(command), phrase: run.phrase(command), link }
    }

    pub fn phrase(&self) -> &str {
        &self.phrase
    }
}

fn user_events(run: &Run, call: CallIndex) -> impl Iterator<Item = UserEventIndex> {
    run.events(call).iter().filter_map(|event| event.user_event())
}
