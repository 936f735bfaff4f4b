//! The events that the program holds.
//!
//! We take no reference of our own to them, so their counts read as they would untraced. If the
//! program lets go before we have read the times, its last release is put off until we have.

use std::sync::Arc;

use clscope_format::EventId;

use super::Queue;
use super::table::Shards;
use crate::driver::Handle;
use crate::thread::Thread;
use crate::timing::{Covered, Sweep, collect};

#[derive(Clone)]
pub struct Event {
    pub id: EventId,
    /// `None` for a user event.
    pub queue: Option<Arc<Queue>>,
    pub enqueue_begin_ns: u64,
    /// It is in its queue's backlog.
    pub is_pending: bool,
    /// We owe the driver a release.
    pub is_release_put_off: bool,
    references: u32,
}

impl Event {
    pub fn user(id: EventId) -> Self {
        let (is_pending, is_release_put_off) = (false, false);
        Self { id, queue: None, enqueue_begin_ns: 0, is_pending, is_release_put_off, references: 1 }
    }

    pub fn of_command(id: EventId, queue: &Arc<Queue>, enqueue_begin_ns: u64) -> Self {
        Self {
            queue: Some(Arc::clone(queue)),
            enqueue_begin_ns,
            is_pending: true,
            ..Self::user(id)
        }
    }

    /// Reads the times of its queue's commands, now that the program has learned of its end. With
    /// `ended_by_ns`, it ended without error by then.
    pub fn collect(&self, thread: &Thread, ended_by_ns: Option<u64>) {
        let Some(queue) = self.queue.as_ref().filter(|_| self.is_pending) else { return };
        let covered =
            ended_by_ns.map(|ns| Covered::by_event(queue, self.id, self.enqueue_begin_ns, ns));
        // A failed command may have overtaken those before it, so it covers only itself.
        let alone = || Covered { enqueued_by_ns: 0, event: Some(self.id), ended_by_ns: None };
        collect(
            thread,
            queue,
            Sweep { covered: Some(covered.unwrap_or_else(alone)), ..Sweep::AFTER_WAIT },
        );
    }
}

/// What to do about the program's `clReleaseEvent`.
pub enum Release {
    Forward,
    /// Forward it; the program no longer holds this event.
    ForwardLast(EventId),
    PutOff,
    /// The program holds no reference, and the one that is left is ours.
    Refuse,
}

#[derive(Default)]
pub struct Events(Shards<Event>);

impl Events {
    pub fn insert(&self, handle: Handle, event: Event) {
        self.0.of(handle).lock().insert(handle, event);
    }

    pub fn inspect<T>(&self, handle: Handle, look: impl FnOnce(&Event) -> T) -> Option<T> {
        self.0.of(handle).lock().get(&handle).map(look)
    }

    pub fn get(&self, handle: Handle) -> Option<Event> {
        self.inspect(handle, Event::clone)
    }

    pub fn retain(&self, handle: Handle) {
        self.0.of(handle).lock().entry(handle).and_modify(|event| event.references += 1);
    }

    pub fn release(&self, handle: Handle) -> Release {
        let mut shard = self.0.of(handle).lock();
        let Some(event) = shard.get_mut(&handle) else { return Release::Forward };
        let Some(references) = event.references.checked_sub(1) else { return Release::Refuse };
        event.references = references;
        if references > 0 || event.is_release_put_off {
            Release::Forward
        } else if event.is_pending {
            event.is_release_put_off = true;
            Release::PutOff
        } else {
            let id = event.id;
            shard.remove(&handle);
            Release::ForwardLast(id)
        }
    }

    /// Notes that the times have been read. True if the caller must now release the event.
    pub fn let_go(&self, handle: Handle) -> bool {
        let mut shard = self.0.of(handle).lock();
        let Some(event) = shard.get_mut(&handle) else { return false };
        event.is_pending = false;
        let owes_release = std::mem::take(&mut event.is_release_put_off);
        if event.references == 0 {
            shard.remove(&handle);
        }
        owes_release
    }
}
