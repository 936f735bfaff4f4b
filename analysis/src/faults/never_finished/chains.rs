//! What each unfinished command waits for, down to the root of the chain.
//!
//! Most unfinished commands merely stand behind another in their queue, and share its *link*. A new
//! link begins where a command waits for a user event, for another queue, or for nothing at all. So
//! a million commands behind one kernel take one link.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::marks::Marks;
use crate::base::table::{CallIndex, CommandIndex, KernelIndex, QueueIndex, UserEventIndex};
use crate::faults::ending::sees_the_end;
use crate::model::analysis::Analysis;
use crate::totals::overall::Overall;
use crate::trace::run::{Outcome, Role, Run};

/// Further commands that wait for nothing share a link with an earlier one.
const MAX_LINKS: usize = 10_000;
/// A longer chain is told by its first steps and its root.
const MAX_TOLD_LINKS: usize = 6;

/// An unfinished command, and the link that it belongs to.
pub(super) struct Member {
    id: u64,
    pub phrase: String,
    pub link: usize,
}

impl Member {
    fn new(run: &Run, command: CommandIndex, link: usize) -> Self {
        Self { id: run.id(command), phrase: run.phrase(command), link }
    }
}

pub(super) struct Link {
    pub first: Member,
    pub queue: QueueIndex,
    pub kernel: Option<KernelIndex>,
    enqueued_ns: i64,
    /// When all that its first command waited for had ended.
    pub ready_ns: i64,
    /// That command has no event, so it may have ended unseen.
    pub is_unwatched: bool,
    waits_for: Option<Member>,
    /// The last link of its chain.
    pub root: usize,
    /// The unset user event that the root waits for.
    pub held_by: Option<UserEventIndex>,
}

#[derive(Default)]
pub(in crate::faults) struct Chains {
    pub(super) links: Vec<Link>,
    /// The user events that something unfinished waits for, and those that were set.
    awaited: Marks,
    set: Marks,
    /// What [`Self::never_set`] gave after the first look.
    pub unset: Marks,
    /// By id, for the loaded commands.
    link_of: FxHashMap<u64, usize>,
    /// The link that keeps each queue from draining.
    blockers: BTreeMap<QueueIndex, usize>,
    /// The unfinished commands that calls were stuck on, by id.
    stuck_on: FxHashMap<u64, Option<Member>>,
    /// When each queue was last flushed, once there is an unfinished command.
    flushed_ns: BTreeMap<QueueIndex, i64>,
}

fn user_events(run: &Run, call: CallIndex) -> impl Iterator<Item = UserEventIndex> {
    run.events(call).iter().filter_map(|event| event.user_event())
}

impl Chains {
    /// Calls `each` with every unfinished command, and whether an unset user event holds it.
    pub fn add(&mut self, analysis: &Analysis, mut each: impl FnMut(CommandIndex, bool)) {
        let run = &*analysis.run;
        for wait in run.catalog.stuck_calls.iter().filter_map(|call| run.catalog.wait_of(call)) {
            if let Some(event) = wait.user_event {
                self.awaited.add(event);
            }
            if let Some(id) = wait.command {
                self.stuck_on.entry(id).or_default();
            }
        }
        if !run.catalog.user_events.is_empty() {
            let sets = |&call: &CallIndex| matches!(run.site(call).role, Role::SetUserEvent { .. });
            for event in run.calls.indexes().filter(sets).flat_map(|call| user_events(run, call)) {
                self.set.add(event);
            }
        }
        self.link_of.retain(|&id, _| run.command_with_id(id).is_some());
        let is_unfinished =
            |&command: &CommandIndex| run.commands[command].outcome == Outcome::Unfinished;
        if self.links.is_empty() && run.commands.indexes().all(|command| !is_unfinished(&command)) {
            return;
        }
        self.add_flushes(run);
        for command in analysis.commands_in_order().filter(is_unfinished) {
            let link = self.link_for(analysis, command);
            self.link_of.insert(run.id(command), link);
            let is_held = self.is_held(link);
            let blocker = self.blockers.entry(run.operation(command).queue).or_insert(link);
            if is_held && self.links[*blocker].held_by.is_none() {
                *blocker = link;
            }
            if let Some(member) = self.stuck_on.get_mut(&run.id(command)) {
                *member = Some(Member::new(run, command, link));
            }
            each(command, is_held);
        }
    }

    fn add_flushes(&mut self, run: &Run) {
        for (index, call) in run.calls.entries() {
            let mut flush = |queue| {
                let flushed_ns = self.flushed_ns.entry(queue).or_default();
                *flushed_ns = call.end_ns.max(*flushed_ns);
            };
            match run.sites[call.site].role {
                Role::Flush(queue) | Role::Finish(queue) => flush(queue),
                Role::Enqueue(operation) if run.blocks(index) => {
                    flush(run.operations[operation].queue);
                }
                Role::Wait => {
                    for command in run.awaited_commands(index) {
                        flush(run.operation(command).queue);
                    }
                }
                _ => {}
            }
        }
    }

    fn link_for(&mut self, analysis: &Analysis, command: CommandIndex) -> usize {
        let run = &*analysis.run;
        let operation = run.operation(command);
        let call = run.commands[command].call;
        for event in user_events(run, call) {
            self.awaited.add(event);
        }
        let unset_event = user_events(run, call).find(|&event| self.unset.has(event));
        let is_in_same_queue = |earlier| run.operation(earlier).queue == operation.queue;
        let unfinished = (analysis.graph.ordered_before(command))
            .filter_map(|earlier| Some((earlier, *self.link_of.get(&run.id(earlier))?)));
        // What a user event holds will never end, whatever else does.
        let blocker = unfinished
            .filter(|&(_, link)| unset_event.is_none() || self.is_held(link))
            .min_by_key(|&(earlier, link)| {
                (!self.is_held(link), !is_in_same_queue(earlier), run.id(earlier))
            });
        let is_full = self.links.len() >= MAX_LINKS;
        if let Some((earlier, link)) = blocker {
            if is_full || is_in_same_queue(earlier) {
                return link;
            }
        } else if is_full
            && unset_event.is_none()
            && let Some(free) = self.links.iter().position(|link| link.held_by.is_none())
        {
            return free;
        }
        let index = self.links.len();
        let enqueued_ns = run.calls[call].end_ns;
        let before = blocker.map(|(_, link)| &self.links[link]);
        self.links.push(Link {
            first: Member::new(run, command, index),
            queue: operation.queue,
            kernel: operation.launch.map(|launch| launch.kernel),
            enqueued_ns,
            ready_ns: analysis.graph.end_ns(command).max(enqueued_ns),
            is_unwatched: operation.skipped_by_sampling,
            waits_for: blocker.map(|(earlier, link)| Member::new(run, earlier, link)),
            root: before.map_or(index, |before| before.root),
            held_by: before.map_or(unset_event, |before| before.held_by),
        });
        index
    }

    /// The user events that were awaited and never set.
    pub fn never_set(&self, overall: &Overall) -> Marks {
        // An event that lived outside the range may have been set there.
        let is_unset = |&event: &UserEventIndex| {
            !self.set.has(event)
                && sees_the_end(overall)
                && overall.catalog.user_events.lifetime(event).created_ns >= overall.range.start_ns
        };
        self.awaited.iter().filter(is_unset).collect()
    }

    pub fn is_held(&self, link: usize) -> bool {
        self.links[link].held_by.is_some()
    }

    pub fn has_set_events(&self) -> bool {
        !self.set.is_empty()
    }

    pub(super) fn was_flushed(&self, link: &Link) -> bool {
        self.flushed_ns.get(&link.queue).is_some_and(|&at_ns| at_ns >= link.enqueued_ns)
    }

    pub(super) fn blocker_of(&self, queue: QueueIndex) -> Option<&Member> {
        self.blockers.get(&queue).map(|&link| &self.links[link].first)
    }

    pub(super) fn stuck_on(&self, command: u64) -> Option<&Member> {
        self.stuck_on.get(&command)?.as_ref()
    }

    /// `kernel b (command 3) on queue 1, which waits for kernel a (command 2) on queue 0`.
    pub(super) fn told_from(&self, start: &Member) -> String {
        let mut steps = Vec::new();
        let mut next = Some(start);
        while let Some(member) = next {
            let link = &self.links[member.link];
            let mut step = format!("{} on queue {}", member.phrase, link.queue.0);
            if member.id != link.first.id {
                step += &format!(", which is behind {}", link.first.phrase);
            }
            steps.push(step);
            next = link.waits_for.as_ref();
        }
        if steps.len() > MAX_TOLD_LINKS {
            let skipped = steps.drain(MAX_TOLD_LINKS - 1..steps.len() - 1).count();
            steps[MAX_TOLD_LINKS - 1]
                .insert_str(0, &format!("a chain of {skipped} more, down to "));
        }
        steps.join(", which waits for ")
    }
}
