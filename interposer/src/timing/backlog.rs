//! The commands of one queue that have not been seen to end.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use clscope_format::EventId;

use super::Sweep;
use super::reader::Reader;
use super::sampling::Streak;
use crate::driver::Handle;
use crate::lock::Lock;
use crate::objects::Queue;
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
    commands: VecDeque<Pending>,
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
    #[inline(always)]
    pub fn push(&self, pending: Pending) -> (usize, bool) {
        let mut inbox = self.inbox.lock();
        inbox.commands.push_back(pending);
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
        let (backlog, route) = (&queue.backlog, queue.route.shortest());
        let reading = match sweep.patience {
            Duration::MAX => Some(backlog.reading.lock()),
            patience => backlog.reading.lock_within(patience),
        };
        let Some(mut commands) = reading else { return };
        {
            let arrived = &mut backlog.inbox.lock().commands;
            if commands.is_empty() {
                std::mem::swap(&mut *commands, arrived);
            } else {
                commands.append(arrived);
            }
        }
        let mut reader = Reader { route, thread, sweep, spent: thread.spare_handles.take() };
        thread.is_collecting.set(true);
        reader.read(&mut commands, if queue.is_in_order() { 0 } else { sweep.lookahead });
        thread.is_collecting.set(false);
        // A release can run the program's destructor callbacks, so no lock may be held.
        drop(commands);
        reader.spent.drain(..).for_each(|event| route.release_event(event));
        thread.spare_handles.set(reader.spent);
    }
}
