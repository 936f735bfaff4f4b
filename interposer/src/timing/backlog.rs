//! The commands of one queue that have not been seen to end.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use clscope_format::{Completion, EventId, Stamps};
use opencl_sys::{CL_COMPLETE, cl_int};

use super::sampling::Streak;
use super::{Sweep, stamps};
use crate::driver::Handle;
use crate::lock::Lock;
use crate::objects::Queue;
use crate::session::now_ns;
use crate::thread::Thread;

pub struct Pending {
    pub id: EventId,
    /// Null for the barriers of OpenCL 1.1, which have none.
    pub event: Handle,
    /// The program has the event too, so it is in the table of events.
    pub is_shared: bool,
    /// When the enqueue call returned.
    pub enqueued_ns: u64,
    pub streak: Option<Arc<Streak>>,
}

#[derive(Default)]
struct Inbox {
    commands: Vec<Pending>,
    /// Whether the collector knows of this queue.
    is_listed: bool,
}

/// An enqueue takes only the first lock, so it never waits for a reader that is in the driver.
#[derive(Default)]
pub struct Backlog {
    inbox: Lock<Inbox>,
    /// Held until the completions are in the journal: whoever gets it next may rely on them.
    reading: Lock<VecDeque<Pending>>,
    upstream: Lock<Vec<Weak<Queue>>>,
    has_upstream: AtomicBool,
}

impl Backlog {
    /// Returns how many commands have come since the last sweep, and whether the queue was listed.
    pub fn push(&self, pending: Pending) -> (usize, bool) {
        let mut inbox = self.inbox.lock();
        inbox.commands.push(pending);
        (inbox.commands.len(), std::mem::replace(&mut inbox.is_listed, true))
    }

    /// Marks the queue as no longer listed, if it has nothing left to read.
    pub fn unlist_if_empty(&self) -> bool {
        let Some(reading) = self.reading.lock_within(Duration::ZERO) else { return false };
        let mut inbox = self.inbox.lock();
        inbox.is_listed = !(reading.is_empty() && inbox.commands.is_empty());
        !inbox.is_listed
    }

    /// Notes that a command here waits for one in `other`.
    pub fn note_upstream(&self, other: &Arc<Queue>) {
        let mut upstream = self.upstream.lock();
        if !upstream.iter().any(|known| known.as_ptr() == Arc::as_ptr(other)) {
            upstream.retain(|known| known.strong_count() > 0);
            upstream.push(Arc::downgrade(other));
            self.has_upstream.store(true, Relaxed);
        }
    }

    pub fn has_upstream(&self) -> bool {
        self.has_upstream.load(Relaxed)
    }

    pub fn upstream(&self) -> Vec<Arc<Queue>> {
        self.upstream.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn sweep(queue: &Queue, thread: &Thread, sweep: Sweep) {
        let reading = match sweep.patience {
            Duration::MAX => Some(queue.backlog.reading.lock()),
            patience => queue.backlog.reading.lock_within(patience),
        };
        let Some(mut commands) = reading else { return };
        commands.extend(queue.backlog.inbox.lock().commands.drain(..));
        let mut reader = Reader { queue, thread, sweep, to_release: thread.spare_handles.take() };
        thread.is_collecting.set(true);
        reader.read(&mut commands);
        thread.is_collecting.set(false);
        // A release can run the program's destructor callbacks, so no lock may be held.
        drop(commands);
        reader.to_release.drain(..).for_each(|event| queue.route.release_event(event));
        thread.spare_handles.set(reader.to_release);
    }
}

struct Reader<'a> {
    queue: &'a Queue,
    thread: &'a Thread,
    sweep: Sweep,
    to_release: Vec<Handle>,
}

impl Reader<'_> {
    fn read(&mut self, commands: &mut VecDeque<Pending>) {
        let lookahead = if self.queue.is_in_order() { 0 } else { self.sweep.lookahead };
        let mut unfinished = Vec::new();
        let mut wanted = self.sweep.covered.and_then(|covered| covered.event);
        while let Some(command) = commands.front() {
            let is_covered = self.is_covered(command);
            if command.enqueued_ns > self.sweep.enqueued_by_ns && !is_covered {
                break;
            }
            wanted.take_if(|wanted| *wanted == command.id);
            if let Some(status) = self.final_status(commands) {
                self.finish(&commands[0], status);
                commands.pop_front();
            } else if is_covered || unfinished.len() < lookahead {
                unfinished.extend(commands.pop_front());
            } else {
                break;
            }
        }
        if let Some(at) = wanted.and_then(|id| commands.iter().position(|c| c.id == id))
            && let Some(status) = stamps::final_status(self.queue.route, commands[at].event)
        {
            self.finish(&commands[at], status);
            commands.remove(at);
        }
        unfinished.into_iter().rev().for_each(|command| commands.push_front(command));
    }

    fn is_covered(&self, command: &Pending) -> bool {
        self.sweep.covered.is_some_and(|covered| covered.includes(command))
    }

    /// The status of the first of `commands`, if it has ended.
    fn final_status(&self, commands: &VecDeque<Pending>) -> Option<cl_int> {
        let first = commands.front()?;
        if first.event != Handle::NULL {
            return stamps::final_status(self.queue.route, first.event);
        }
        // A barrier without an event has ended once any command behind it has.
        let next = commands.iter().find(|command| command.event != Handle::NULL);
        let next_has_ended =
            || next.and_then(|next| stamps::final_status(self.queue.route, next.event));
        (self.is_covered(first) || next_has_ended().is_some()).then_some(CL_COMPLETE)
    }

    fn finish(&mut self, command: &Pending, status: cl_int) {
        let covered = self.sweep.covered.filter(|covered| covered.includes(command));
        let observed_ns = covered.and_then(|covered| covered.ended_by_ns).unwrap_or_else(now_ns);
        let event = command.event.non_null();
        let timed = event.filter(|_| status == CL_COMPLETE);
        let stamps = timed.map_or(Stamps::Refused, |event| stamps::read(self.queue.route, event));
        self.thread.completion(&Completion { event: command.id, status, observed_ns, stamps });
        if let Some(streak) = &command.streak {
            streak.observe(stamps);
        }
        let events = &self.thread.session.objects.events;
        self.to_release.extend(event.filter(|&event| !command.is_shared || events.let_go(event)));
    }
}
