//! One pass over a backlog: copy events out, ask the driver, and record those that have ended.
//!
//! A query may wait for a callback of the event (rusticl 22), or run it (Intel's GPUs), and
//! that callback may want a lock that the program holds around its call to us. So while callbacks
//! are due, the program's threads read only what they have waited for.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};

use clscope_format::{Completion, EventId, Stamps};
use opencl_sys::*;

use super::backlog::{Backlog, Covered, Enqueued, Knowledge, Pending, Spent, State};
use super::cursor::{BATCH, Cursor, Depth};
use super::events::Events;
use super::reader::{Outcome, Probe, Reader};
use crate::base::lock::Locked;
use crate::driver::{Function, Handle, Permit, Route};
use crate::journal::Journal;

#[derive(Default)]
struct Lists {
    oldest: Vec<(Handle, [u64; 4])>,
    probes: Vec<Probe>,
    /// Unfinished commands that have ended if a later one has.
    passed: Vec<Probe>,
    /// By `enqueued_ns`.
    ended: Vec<(u64, Outcome)>,
    spent: Vec<Spent>,
    /// Commands that have ended by these times, since one that waited for them has.
    upstream: Vec<(Enqueued, u64)>,
}

/// One thread's means of reading backlogs.
pub struct Sweeper {
    events: &'static Events,
    spare_lists: Cell<Option<Box<Lists>>>,
}

impl Sweeper {
    pub fn new(events: &'static Events) -> Self {
        Self { events, spare_lists: Cell::default() }
    }

    /// Records the commands that have ended, also those in other queues that they waited for, and
    /// lets go of their events.
    pub fn sweep(&self, journal: &Journal, backlog: &Backlog, covered: Covered, depth: Depth) {
        let Some(permit) = Permit::take() else { return backlog.tell(covered) };
        let mut lists = self.spare_lists.take().unwrap_or_default();
        let mut pass = Pass { permit, journal, events: self.events, lists: &mut lists };
        pass.sweep(backlog, covered, depth);
        while let Some((awaited, ended_by_ns)) = pass.lists.upstream.pop() {
            let covered = awaited.and_earlier(Knowledge::EndedBy(ended_by_ns));
            pass.sweep(&awaited.backlog, covered, Depth::None);
        }
        self.spare_lists.set(Some(lists));
    }
}

struct Pass<'a> {
    permit: Permit,
    journal: &'a Journal,
    events: &'a Events,
    lists: &'a mut Lists,
}

impl Pass<'_> {
    #[inline(always)]
    fn sweep(&mut self, backlog: &Backlog, covered: Covered, depth: Depth) {
        let route = backlog.route.shortest();
        let mut state = backlog.state.lock();
        state.readers += 1;
        if let Knowledge::EndedBy(ended_by_ns) = covered.knowledge
            && !self.journal.is_collectors()
        {
            state = self.read_oldest(backlog, state, &covered, ended_by_ns);
        }
        if !state.commands.is_empty() {
            state = self.read_each(backlog, state, covered, depth);
        }
        state.readers -= 1;
        if state.readers == 0 {
            std::mem::swap(&mut state.spent, &mut self.lists.spent);
            backlog.is_empty.store(state.commands.is_empty(), Release);
        }
        drop(state);
        for &Spent { event, is_shared } in &self.lists.spent {
            if is_shared {
                self.events.let_go(&self.permit, route, event);
            } else {
                // SAFETY: the backlog had this reference, and no reader has a copy.
                unsafe { self.permit.release(route, Function::clReleaseEvent, event) };
            }
        }
        self.lists.spent.clear();
    }

    /// The usual case, in short loops: a wait has covered the oldest commands, all went well, and
    /// no other reader gets to them first. Anything else is left to [`Self::read_each`].
    #[inline(always)]
    fn read_oldest<'a>(
        &mut self,
        backlog: &'a Backlog,
        mut state: Locked<'a, State>,
        covered: &Covered,
        observed_ns: u64,
    ) -> Locked<'a, State> {
        loop {
            let (Lists { oldest, .. }, removed) = (&mut *self.lists, state.removed);
            oldest.clear();
            for command in state.commands.iter().take(BATCH) {
                if !covered.includes(command.enqueued_ns) || command.told().is_some() {
                    break;
                }
                oldest.push((command.event, [0; 4]));
            }
            if oldest.is_empty() {
                return state;
            }
            drop(state);
            // SAFETY: this pass is among the backlog's readers.
            let reader = unsafe { Reader::new(&self.permit, backlog.route.shortest()) };
            let is_unread =
                |(event, stamps): &mut (Handle, _)| !reader.fill_real_stamps(*event, stamps);
            let count = oldest.iter_mut().position(is_unread).unwrap_or(oldest.len());
            state = backlog.state.lock();
            if state.removed != removed {
                return state;
            }
            for at in 0..count {
                let stamps = Stamps::Read(self.lists.oldest[at].1);
                let Some(command) = state.commands.pop_front() else { break };
                self.record(&mut state, command, (CL_COMPLETE, observed_ns, stamps));
            }
            if count < BATCH {
                return state;
            }
        }
    }

    #[inline(never)]
    fn read_each<'a>(
        &mut self,
        backlog: &'a Backlog,
        mut state: Locked<'a, State>,
        covered: Covered,
        depth: Depth,
    ) -> Locked<'a, State> {
        let (route, is_in_order) = (backlog.route.shortest(), backlog.is_in_order());
        let may_probe = self.journal.is_collectors() || backlog.callbacks_due.load(Relaxed) == 0;
        let depth = if may_probe { depth } else { Depth::None };
        let mut cursor = Cursor::new(&state, is_in_order, covered, depth);
        while cursor.copy_next(&state, &mut self.lists.probes) {
            drop(state);
            self.probe(route, is_in_order, &mut cursor);
            if self.journal.is_collectors() {
                self.journal.make_room_unseen(self.lists.ended.len());
            }
            state = backlog.state.lock();
            for at in 0..self.lists.ended.len() {
                let (enqueued_ns, outcome) = self.lists.ended[at];
                if let Some(command) =
                    state.position(enqueued_ns).and_then(|at| state.commands.remove(at))
                {
                    self.record(&mut state, command, outcome);
                }
            }
            self.lists.ended.clear();
        }
        self.lists.passed.clear();
        state
    }

    fn probe(&mut self, route: &Route, is_in_order: bool, cursor: &mut Cursor) {
        let (Lists { probes, passed, ended, .. }, permit) = (&mut *self.lists, &self.permit);
        // SAFETY: this pass is among the backlog's readers.
        let reader = unsafe { Reader::new(permit, route) };
        for &probe in &*probes {
            if let Some(outcome @ (status, observed_ns, _)) = reader.outcome(probe) {
                if status == CL_COMPLETE {
                    let settle = |probe| reader.outcome_of_passed(probe, observed_ns);
                    ended
                        .extend(passed.drain(..).filter_map(|p| Some((p.enqueued_ns, settle(p)?))));
                }
                ended.push((probe.enqueued_ns, outcome));
                continue;
            }
            // A command without an event is a barrier, or does nothing, or has only its like behind.
            if is_in_order || probe.event == Handle::NULL {
                passed.push(probe);
            }
            if cursor.gives_up_at(probe) {
                break;
            }
        }
    }

    /// The journal has the completions before the lock is free, so a reader that finds a command
    /// gone may let the program go on.
    #[inline(always)]
    fn record(
        &mut self,
        state: &mut State,
        command: Pending,
        (status, observed_ns, stamps): Outcome,
    ) {
        let Pending { id, event, is_shared, extras, .. } = command;
        state.removed += 1;
        if let Stamps::Read([_, _, start, end]) = stamps {
            let ns = end.saturating_sub(start);
            let before_ns = if state.removed == 1 { ns } else { state.usual_ns };
            state.usual_ns = before_ns - before_ns / 8 + ns / 8;
        }
        if id != EventId::UNKNOWN {
            self.journal.completion(&Completion { event: id, status, observed_ns, stamps });
        }
        if event != Handle::NULL {
            state.spent.push(Spent { event, is_shared });
        }
        if let Some(extras) = extras {
            extras.streak.inspect(|streak| streak.observe(stamps));
            let upstream = extras.upstream.into_iter().filter(|_| status == CL_COMPLETE);
            self.lists.upstream.extend(upstream.map(|awaited| (awaited, observed_ns)));
        }
    }
}
