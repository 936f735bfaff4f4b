//! The events that the program holds.
//!
//! We take no reference of our own to them, so their counts read as they would untraced. If the
//! program lets go while we still need one, its last release is put off until we are done.

use std::sync::Arc;

use clscope_format::EventId;

use super::backlog::{Backlog, Enqueued};
use crate::driver::{Function, Handle, HandleMap, Permit, Route};

#[derive(Clone)]
pub struct Event {
    pub id: EventId,
    /// `None` for a user event.
    pub command: Option<Enqueued>,
    /// We owe the driver a release.
    pub is_release_put_off: bool,
    /// How many times we need it: in a backlog, and for each callback that we have postponed.
    holds: u32,
    references: u32,
}

impl Event {
    pub fn user(id: EventId) -> Self {
        Self { id, command: None, is_release_put_off: false, holds: 0, references: 1 }
    }

    /// It starts with its backlog's hold.
    pub fn of_command(id: EventId, command: Enqueued) -> Self {
        Self { command: Some(command), holds: 1, ..Self::user(id) }
    }

    /// For a command that is not timed, and whose event we therefore do not need.
    pub fn of_untimed(id: EventId, backlog: Arc<Backlog>, begin_ns: u64) -> Self {
        Self { command: Some(Enqueued { backlog, begin_ns, enqueued_ns: 0 }), ..Self::user(id) }
    }

    pub fn is_untimed(&self) -> bool {
        self.command.as_ref().is_some_and(|command| command.enqueued_ns == 0)
    }

    /// Its command, unless its times, and those of the commands before it, have surely been read.
    pub fn unread(&self) -> Option<&Enqueued> {
        let follows_unread = |command: &Enqueued| self.is_untimed() && !command.backlog.is_empty();
        self.command.as_ref().filter(|command| self.holds > 0 || follows_unread(command))
    }

    pub fn sighting(&self) -> Sighting {
        Sighting { id: self.id, is_untimed: self.is_untimed(), unread: self.unread().cloned() }
    }

    pub fn backlog(&self) -> Option<&Arc<Backlog>> {
        self.command.as_ref().map(|command| &command.backlog)
    }
}

/// What a call needs of an event if it may tell the program of its end.
pub struct Sighting {
    pub id: EventId,
    pub is_untimed: bool,
    pub unread: Option<Enqueued>,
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
pub struct Events(HandleMap<Event>);

impl Events {
    pub fn insert(&self, handle: Handle, event: Event) {
        self.0.shard(handle).lock().insert(handle, event);
    }

    #[inline(always)]
    pub fn inspect<T>(&self, handle: Handle, look: impl FnOnce(&Event) -> T) -> Option<T> {
        self.0.shard(handle).lock().get(&handle).map(look)
    }

    /// A few events that the program holds, from those that lie near `handle` in memory.
    pub fn some_held_near(&self, handle: Handle) -> Vec<EventId> {
        let shard = self.0.shard(handle).lock();
        let some = shard.values().take(256).filter(|event| event.references > 0);
        some.take(8).map(|event| event.id).collect()
    }

    #[inline(always)]
    pub fn retain(&self, handle: Handle) {
        self.0.shard(handle).lock().entry(handle).and_modify(|event| event.references += 1);
    }

    #[inline(always)]
    pub fn release(&self, handle: Handle) -> Release {
        let mut shard = self.0.shard(handle).lock();
        let Some(event) = shard.get_mut(&handle) else { return Release::Forward };
        let Some(references) = event.references.checked_sub(1) else { return Release::Refuse };
        event.references = references;
        if references > 0 || event.is_release_put_off {
            Release::Forward
        } else if event.holds > 0 {
            event.is_release_put_off = true;
            Release::PutOff
        } else {
            let id = event.id;
            shard.remove(&handle);
            Release::ForwardLast(id)
        }
    }

    /// Keeps the event alive until [`Self::let_go`]. False if it is not ours to keep.
    pub fn hold(&self, handle: Handle) -> bool {
        self.0.shard(handle).lock().get_mut(&handle).map(|event| event.holds += 1).is_some()
    }

    /// Ends one hold, and makes the release that was put off for it.
    pub fn let_go(&self, permit: &Permit, route: &Route, handle: Handle) {
        let mut shard = self.0.shard(handle).lock();
        let Some(event) = shard.get_mut(&handle).filter(|event| event.holds > 0) else { return };
        event.holds -= 1;
        if event.holds > 0 {
            return;
        }
        let owes_release = std::mem::take(&mut event.is_release_put_off);
        if event.references == 0 {
            shard.remove(&handle);
        }
        drop(shard);
        if owes_release {
            // SAFETY: this is the reference that the program gave up.
            unsafe { permit.release(route, Function::clReleaseEvent, handle) };
        }
    }
}
