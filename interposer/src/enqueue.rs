//! What all enqueue calls share: the wait list, the event that we ask for, and the hand-over to
//! [`crate::timing`].

use std::sync::Arc;

use clscope_format::{Command, CommandKind, Detail, EventId};
use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use crate::call::ActiveCall;
use crate::driver::{Handle, array};
use crate::objects::{Event, Queue};
use crate::session::guarded;
use crate::timing::sampling::Streak;
use crate::timing::{self, Covered, Pending, Sweep};

/// The parameters that every enqueue function has.
pub struct Enqueue<'a> {
    pub queue: Handle,
    pub wait_list: &'a [Handle],
    /// Where the program wants the event; null if it does not.
    pub event_out: *mut Handle,
    /// Whether to ask for an event where the program does not.
    pub adds_event: bool,
}

/// A wait list's events, and the other queues that they come from.
struct Awaited {
    events: Vec<EventId>,
    upstream: Vec<Arc<Queue>>,
}

/// A command that is in the journal.
pub struct Recorded {
    pub id: EventId,
    /// The call returned only once the command had ended.
    pub has_ended: bool,
    pub is_blocking: bool,
    pub skipped_by_sampling: bool,
    pub streak: Option<Arc<Streak>>,
}

impl Enqueue<'_> {
    /// # Safety
    /// The pointers are null or valid, as OpenCL asks of the caller of an enqueue function.
    pub unsafe fn new(
        queue: Handle,
        wait_count: cl_uint,
        wait_list: *const Handle,
        event_out: *mut Handle,
    ) -> Self {
        // SAFETY: by this function's contract.
        let wait_list = unsafe { array(wait_list, wait_count) };
        Self { queue, wait_list, event_out, adds_event: true }
    }
}

impl ActiveCall {
    /// Forwards and records an enqueue. `describe` runs only once the driver has accepted the
    /// command, and with it the pointers and handles among its parameters.
    pub fn enqueue(
        &self,
        enqueue: Enqueue,
        real: impl FnOnce(*mut Handle) -> cl_int,
        describe: impl FnOnce() -> Command,
    ) -> cl_int {
        self.enqueue_with(enqueue, real, |queue, waits| {
            let command = Command { queue: queue.life.id, ..describe() };
            let is_blocking = command.blocking;
            // A blocking write may return as soon as the driver has copied the data.
            let has_ended =
                is_blocking && matches!(command.kind, CommandKind::Read | CommandKind::Map);
            let id = self.record(CL_SUCCESS, &Detail::Enqueue(command), waits)?;
            Some(Recorded { id, has_ended, is_blocking, skipped_by_sampling: false, streak: None })
        })
    }

    #[inline]
    pub fn enqueue_with(
        &self,
        enqueue: Enqueue,
        real: impl FnOnce(*mut Handle) -> cl_int,
        record: impl FnOnce(&Arc<Queue>, &[EventId]) -> Option<Recorded>,
    ) -> cl_int {
        // Before the call: while it blocks, a callback may release these events.
        let awaited = (!enqueue.wait_list.is_empty()).then(|| self.awaited(&enqueue));
        let is_shared = !enqueue.event_out.is_null();
        let mut own_event = Handle::NULL;
        let adds_event = !is_shared && enqueue.adds_event && !self.thread.session.is_stopped();
        let event_out = if adds_event { &mut own_event } else { enqueue.event_out };
        let status = self.forward(|| real(event_out));
        if status == CL_SUCCESS {
            // SAFETY: the driver has just written the event there.
            let event = if is_shared { unsafe { *event_out } } else { own_event };
            guarded(|| {
                let queue = self.queue(enqueue.queue);
                let waits = awaited.as_ref().map_or(&[][..], |Awaited { events, upstream }| {
                    upstream.iter().for_each(|other| queue.backlog.note_upstream(other));
                    events
                });
                self.follow(&queue, event, is_shared, record(&queue, waits));
            });
        } else {
            self.record(status, &Detail::Plain, &[]);
        }
        if let Some(awaited) = awaited {
            self.thread.spare_events.set(awaited.events);
        }
        status
    }

    #[inline(never)]
    fn awaited(&self, enqueue: &Enqueue) -> Awaited {
        let (mut events, mut upstream) = (self.thread.spare_events.take(), Vec::new());
        events.clear();
        events.extend(enqueue.wait_list.iter().map(|&handle| {
            let id = self.objects.events.inspect(handle, |event| {
                upstream.extend(
                    event.queue.as_ref().filter(|queue| queue.handle != enqueue.queue).cloned(),
                );
                event.id
            });
            id.unwrap_or(EventId::UNKNOWN)
        }));
        Awaited { events, upstream }
    }

    /// Arranges for the command's timestamps to be read.
    #[inline(always)]
    fn follow(
        &self,
        queue: &Arc<Queue>,
        event: Handle,
        is_shared: bool,
        command: Option<Recorded>,
    ) {
        let Some(command) = command else {
            if !is_shared && event != Handle::NULL {
                queue.route.release_event(event);
            }
            return;
        };
        if command.skipped_by_sampling {
            return;
        }
        let Recorded { id, streak, .. } = command;
        if is_shared {
            self.objects.events.insert(event, Event::of_command(id, queue, self.begin_ns()));
        }
        let pending = Pending { id, event, is_shared, enqueued_ns: self.end_ns(), streak };
        timing::watch(self.thread, queue, pending);
        if command.is_blocking {
            let covered = Covered::by_event(queue, id, self.begin_ns(), self.end_ns());
            let sweep =
                Sweep { covered: command.has_ended.then_some(covered), ..Sweep::AFTER_WAIT };
            timing::collect(self.thread, queue, sweep);
        }
    }
}
