//! What comes after a pending command, also once the windows have left it behind.
//!
//! A window keeps the order among the commands that it holds. So a command that the next one will not
//! hold leaves *stand-ins*: the first commands after it that the next one will. It has ended when any
//! of them has, and it precedes what any of them is or precedes.

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pending::Pending;
use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, Table, TableIndex, UserEventIndex};
use crate::model::analysis::Analysis;
use crate::trace::run::Run;

/// So many of the latest user events are looked at.
const MAX_USER_EVENTS: usize = 256;
/// What one step of a search counts against a window's budget.
const SEARCH_STEP_WORK: u64 = 8;

#[derive(Default)]
pub(super) struct Order {
    /// Ids, by the id of a command that is no longer held.
    stand_ins: FxHashMap<u64, Vec<u64>>,
    /// Once this is spent, order is assumed.
    work_left: u64,
}

/// Whether a user event may keep the command from starting until the host is done with the memory.
pub(super) fn may_be_held_back(run: &Run, command: CommandIndex) -> bool {
    let begin_ns = run.call_of(command).begin_ns;
    let events = &run.catalog.user_events;
    // Events are in order of time only within a process.
    if run.catalog.processes.len() > 1 {
        return !events.is_empty();
    }
    let made = events.count_made_by(begin_ns);
    let mut recent = (made.saturating_sub(MAX_USER_EVENTS)..made).rev().map(UserEventIndex::new);
    recent.any(|event| events.lifetime(event).released_ns.is_none_or(|at_ns| at_ns > begin_ns))
}

impl Order {
    /// The command itself, where the window holds it.
    fn stand_ins(&self, run: &Run, id: u64) -> Vec<CommandIndex> {
        let ids = self.stand_ins.get(&id).map_or(std::slice::from_ref(&id), Vec::as_slice);
        ids.iter().filter_map(|&id| run.command_with_id(id)).collect()
    }

    /// Tells the commands of earlier windows when this one learns of their ends.
    pub fn begin_window<'a>(
        &mut self,
        analysis: &Analysis,
        known_ns: &Table<CommandIndex, i64>,
        pending: impl Iterator<Item = &'a mut Pending>,
    ) {
        let run = &*analysis.run;
        self.work_left = run.work_budget();
        for command in pending {
            // Where order was lost between the windows, a wait for the command could go unseen.
            if analysis.races.cut_short {
                command.known_ns = run.span.start_ns;
            }
            for stand_in in self.stand_ins(run, command.cited.id) {
                command.known_ns = command.known_ns.min(known_ns[stand_in]);
            }
        }
    }

    /// Finds the stand-ins for the next window.
    pub fn end_window<'a>(
        &mut self,
        analysis: &Analysis,
        known_ns: &Table<CommandIndex, i64>,
        pending: impl Iterator<Item = &'a mut Pending>,
    ) {
        if analysis.window.is_last {
            return;
        }
        let run = &*analysis.run;
        let mut pending = Vec::from_iter(pending);
        let held =
            Vec::from_iter(pending.iter().map(|command| self.stand_ins(run, command.cited.id)));
        let followers =
            first_kept_followers(analysis, known_ns, held.iter().flatten().copied().collect());
        self.stand_ins.clear();
        for (command, held) in pending.iter_mut().zip(held) {
            let Some(followers) = &followers else {
                command.known_ns = run.span.end_ns;
                continue;
            };
            let kept = held.iter().filter_map(|held| followers.get(held)).flatten();
            let ids = kept.map(|&kept| run.id(kept)).sorted_unstable().dedup();
            self.stand_ins.insert(command.cited.id, ids.collect());
        }
    }

    /// Whether queues and wait lists put `earlier` before the command, or the trace cannot tell.
    pub fn may_precede(
        &mut self,
        analysis: &Analysis,
        earlier: &Pending,
        command: CommandIndex,
    ) -> bool {
        let run = &*analysis.run;
        let is_in_order = !run.catalog.queues[earlier.queue].out_of_order;
        let is_behind_in_queue = |command| {
            is_in_order
                && run.operation(command).queue == earlier.queue
                && run.call_of(command).begin_ns >= earlier.cited.call.start_ns
        };
        let is_joined =
            |command| is_behind_in_queue(command) || run.id(command) == earlier.cited.id;
        if is_joined(command)
            || analysis.graph.ordered_before(command).any(is_joined)
            || may_be_held_back(run, command)
        {
            return true;
        }
        let stand_ins = FxHashSet::from_iter(self.stand_ins(run, earlier.cited.id));
        let mut seen = FxHashSet::default();
        let mut unvisited = VecDeque::from([command]);
        while let Some(next) = unvisited.pop_front() {
            self.work_left = self.work_left.saturating_sub(SEARCH_STEP_WORK);
            if is_behind_in_queue(next) || stand_ins.contains(&next) || self.work_left == 0 {
                return true;
            }
            for before in analysis.graph.ordered_before(next) {
                if run.call_of(before).end_ns >= earlier.cited.call.start_ns && seen.insert(before)
                {
                    unvisited.push_back(before);
                }
            }
        }
        false
    }
}

/// For each of the `wanted` commands, itself if the next window holds it, and else the first commands
/// after it that the next window holds. `None` where that takes too long.
fn first_kept_followers(
    analysis: &Analysis,
    known_ns: &Table<CommandIndex, i64>,
    wanted: Marks,
) -> Option<FxHashMap<CommandIndex, Vec<CommandIndex>>> {
    let run = &*analysis.run;
    let handed_on = Marks::from_iter(analysis.window.handed_on.iter().copied());
    let is_kept = |command| handed_on.has(command) || analysis.window.future.has(command);
    let queue_at = |position: usize| run.operation(analysis.sequence[position]).queue;
    let mut work_left = run.work_budget();
    // Positions in the sequence, for the commands that the walk has yet to reach.
    let mut gathered = FxHashMap::<CommandIndex, Vec<usize>>::default();
    let mut followers = FxHashMap::default();
    for (position, &command) in analysis.sequence.iter().enumerate().rev() {
        if known_ns[command] < run.span.end_ns {
            continue;
        }
        let mut positions = if is_kept(command) {
            vec![position]
        } else {
            gathered.remove(&command).unwrap_or_default()
        };
        // An in-order queue puts the rest of its commands after the first.
        positions.sort_unstable_by_key(|&position| (queue_at(position), position));
        positions.dedup_by(|&mut later, &mut first| {
            let queue = queue_at(first);
            later == first || queue == queue_at(later) && !run.catalog.queues[queue].out_of_order
        });
        for before in analysis.graph.ordered_before(command).filter(|&before| !is_kept(before)) {
            work_left = work_left.checked_sub(positions.len() as u64)?;
            gathered.entry(before).or_default().extend(&positions);
        }
        if wanted.has(command) {
            followers.insert(command, positions.iter().map(|&at| analysis.sequence[at]).collect());
        }
    }
    Some(followers)
}
