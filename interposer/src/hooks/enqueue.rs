//! What all enqueue calls share: the wait list, the event that we ask for, and the hand-over to
//! [`crate::timing`].

use std::sync::Arc;

use clscope_format::{Command, CommandKind, Detail, EventId};
use opencl_sys::*;

use crate::base::guard::guarded;
use crate::call::{ActiveCall, Thread};
use crate::driver::{Handle, Live, array};
use crate::objects::{Local, Queue};
use crate::timing::sampling::Streak;
use crate::timing::{Covered, Depth, Enqueued, Event, Extras, Knowledge, Pending};

/// An enqueueing thread helps the collector each time that this many commands have piled up.
const HELP_EVERY: usize = 8192;
/// One untimed command in this many looks whether the timed ones before it have ended.
const LOOK_EVERY: u64 = 17;
/// No driver has an object here, so finding it afterwards means that the driver wrote no event.
const UNTOUCHED: Handle = Handle(usize::MAX);

/// The parameters that every enqueue function has.
pub struct Enqueue<'a> {
    queue: Handle,
    wait_list: &'a [Handle],
    /// Where the program wants the event; null if it does not.
    event_out: *mut Handle,
    /// Whether to ask for an event where the program does not.
    adds_event: bool,
    /// The command is to have no device time, even if the program has an event for it.
    is_skipped: bool,
    is_blocking: bool,
    /// A hash of the kernel's name, and the work-items or bytes, as far as they are known.
    work: (u64, u64),
}

/// A wait list's events, and the commands among them whose times are yet to be read.
struct Awaited {
    events: Vec<EventId>,
    upstream: Vec<Enqueued>,
}

/// A command that the driver has accepted.
#[derive(Default)]
pub struct Recorded {
    /// `None` once the recording has stopped.
    pub id: Option<EventId>,
    /// The call returned only once the command had ended.
    pub has_ended: bool,
    pub streak: Option<Arc<Streak>>,
}

impl Enqueue<'_> {
    /// # Safety
    /// These are the program's arguments, which the driver will get too. The pointers are null or
    /// valid, as OpenCL asks of the caller of an enqueue function.
    #[inline(always)]
    pub unsafe fn new(
        queue: Handle,
        wait_count: cl_uint,
        wait_list: *const Handle,
        event_out: *mut Handle,
    ) -> Self {
        // SAFETY: by this function's contract.
        let wait_list = unsafe { array(wait_list, wait_count) };
        Self {
            queue,
            wait_list,
            event_out,
            adds_event: true,
            is_skipped: false,
            is_blocking: false,
            work: (0, 0),
        }
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { is_blocking: blocking != CL_FALSE, ..self }
    }

    #[inline(always)]
    pub fn adding_event(self, adds_event: bool) -> Self {
        Self { adds_event, ..self }
    }

    #[inline(always)]
    pub fn skipped(self, is_skipped: bool) -> Self {
        Self { is_skipped, ..self }
    }

    pub fn sized(self, bytes: usize) -> Self {
        self.doing((0, bytes as u64))
    }

    #[inline(always)]
    pub fn doing(self, work: (u64, u64)) -> Self {
        Self { work, ..self }
    }

    /// Whether it has no wait list, and the program wants no event.
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        self.wait_list.is_empty() && !self.has_programs_event()
    }

    pub fn queue(&self) -> Handle {
        self.queue
    }

    pub fn wait_list(&self) -> &[Handle] {
        self.wait_list
    }

    pub fn has_programs_event(&self) -> bool {
        !self.event_out.is_null()
    }

    /// Gives `real` a place for the event if the program wants one, and returns that event. It is null
    /// where there is none: a driver may succeed without writing one.
    #[inline(always)]
    pub fn with_programs_event(
        &self,
        thread: &Thread,
        real: impl FnOnce(*mut Handle) -> cl_int,
    ) -> (cl_int, Handle) {
        let mut event = UNTOUCHED;
        let status =
            real(if self.has_programs_event() { &raw mut event } else { std::ptr::null_mut() });
        if event == UNTOUCHED {
            return (status, Handle::NULL);
        }
        // SAFETY: `Enqueue::new` vouches for this place.
        unsafe { *self.event_out = event };
        thread.count_event(event, (status == CL_SUCCESS).into());
        (status, event)
    }
}

impl ActiveCall {
    /// Forwards and records an enqueue. `describe` runs only once the driver has accepted the
    /// command, and with it the pointers and handles among its parameters.
    pub fn enqueue(
        &self,
        enqueue: Enqueue,
        real: impl Fn(*mut Handle) -> cl_int,
        describe: impl FnOnce() -> Command,
    ) -> cl_int {
        let blocking = enqueue.is_blocking;
        self.enqueue_with(enqueue, real, |queue, waits, skipped_by_sampling| {
            let command =
                Command { queue: queue.life.id, blocking, skipped_by_sampling, ..describe() };
            self.watch_write(&command);
            // A blocking write may return as soon as the driver has copied the data.
            let has_ended =
                blocking && matches!(command.kind, CommandKind::Read | CommandKind::Map);
            let detail = Detail::Enqueue(command);
            let id = self.record_any(CL_SUCCESS, &detail, waits);
            if let Detail::Enqueue(command) = &detail {
                self.note_command(id, queue, waits, command);
            }
            Recorded { id, has_ended, ..Recorded::default() }
        })
    }

    /// `record` gets the queue, the wait list, and whether the command goes untimed.
    #[inline(always)]
    pub fn enqueue_with(
        &self,
        mut enqueue: Enqueue,
        real: impl Fn(*mut Handle) -> cl_int,
        record: impl FnOnce(&Queue, &[EventId], bool) -> Recorded,
    ) -> cl_int {
        // Before the call: while it blocks, the program may release the queue and these events.
        let queue = self.uses::<Queue>(enqueue.queue);
        let in_queue = queue.enter(self);
        if self.thread.is_paced {
            // A queue that the program has released stays in its table.
            let held = queue.known().filter(|queue| queue.life.is_held());
            // SAFETY: the program holds a reference, and may not release it while this call uses it.
            let live = held.map(|queue| (unsafe { Live::new(enqueue.queue) }, &***queue));
            let (work, has_event) = (enqueue.work, enqueue.has_programs_event());
            enqueue.is_skipped |= !self.times_command(live, in_queue.as_ref(), work, has_event);
            if enqueue.is_blocking {
                self.thread.meter.note_wait();
            }
        }
        let mut awaited =
            (!enqueue.wait_list.is_empty()).then(|| self.awaited(&enqueue, queue.known()));
        let (status, event) = if enqueue.is_blocking {
            let events = awaited.as_ref().map_or(&[][..], |all| &all.events).iter().copied();
            let queue = queue.known().map(|queue| queue.life.id);
            self.awaiting(queue, events, || self.forward_for_event(&enqueue, real))
        } else {
            self.forward_for_event(&enqueue, real)
        };
        if status == CL_SUCCESS {
            guarded(
                #[inline(always)]
                || {
                    // SAFETY: `Enqueue::new` vouches that the driver got this queue.
                    let queue = unsafe { queue.accepted(self) };
                    let waits = awaited.as_ref().map_or(&[][..], |all| &all.events);
                    let recorded = record(queue, waits, enqueue.is_skipped);
                    if enqueue.is_skipped && self.thread.is_paced {
                        self.follow_untimed(&enqueue, queue, event, recorded);
                    } else {
                        let upstream = awaited.as_mut().map(|awaited| &mut awaited.upstream);
                        self.follow(&enqueue, queue, (event, upstream), recorded);
                    }
                    self.thread.stand_in_if_due(self.end_ns());
                },
            );
        } else {
            self.record_refusal(status, enqueue.is_blocking, queue.known());
        }
        if let Some(awaited) = awaited {
            self.thread.spare_events.set(awaited.events);
        }
        status
    }

    /// The event is the program's, ours, or null.
    #[inline(always)]
    fn forward_for_event(
        &self,
        enqueue: &Enqueue,
        real: impl Fn(*mut Handle) -> cl_int,
    ) -> (cl_int, Handle) {
        let adds_event = enqueue.adds_event && !enqueue.is_skipped && !self.session().is_stopped();
        let mut added = Handle::NULL;
        let (status, programs) = enqueue.with_programs_event(self.thread, |place| {
            self.forward(|| {
                real(if place.is_null() && adds_event { &raw mut added } else { place })
            })
        });
        if enqueue.has_programs_event() {
            return (status, programs);
        } else if status != CL_SUCCESS && adds_event && added == Handle::NULL {
            return (self.retry_without_event(status, &|| real(std::ptr::null_mut())), added);
        }
        (status, added)
    }

    /// Our event may be why the enqueue failed: a queue may be unable to make events
    /// (`cl_intel_command_queue_families`), and a driver may run out of them.
    #[cold]
    fn retry_without_event(&self, status: cl_int, real: &dyn Fn() -> cl_int) -> cl_int {
        let is_refused = [CL_INVALID_OPERATION, CL_INVALID_EVENT].contains(&status);
        if !is_refused && ![CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY].contains(&status) {
            return status;
        }
        let was_retrying = self.thread.is_retrying.replace(true);
        let second = self.forward(real);
        self.thread.is_retrying.set(was_retrying);
        // A device that has faulted says so once, and then gives other errors.
        if is_refused || second == CL_SUCCESS { second } else { status }
    }

    #[cold]
    fn record_refusal(&self, status: cl_int, is_blocking: bool, queue: Option<&Local<Queue>>) {
        self.record_plain(status);
        // These are how a blocking call tells that a command before it has failed.
        let has_waited = is_blocking
            && [
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                CL_OUT_OF_RESOURCES,
                CL_INVALID_COMMAND_QUEUE,
            ]
            .contains(&status);
        if let Some(queue) = queue.filter(|_| has_waited) {
            let covered = Covered::before(self.begin_ns(), Knowledge::Flushed);
            guarded(|| self.thread.sweep(&queue.backlog, covered, Depth::AfterWait));
        }
    }

    #[inline(always)]
    fn awaited(&self, enqueue: &Enqueue, queue: Option<&Local<Queue>>) -> Awaited {
        let (mut events, mut upstream) = (self.thread.spare_events.take(), Vec::new());
        let in_order = queue.map(|queue| &queue.backlog).filter(|own| own.is_in_order());
        let is_implied =
            |other: &Enqueued| in_order.is_some_and(|own| Arc::ptr_eq(own, &other.backlog));
        let is_followed = !(enqueue.is_skipped && self.thread.is_paced);
        events.clear();
        for &handle in enqueue.wait_list {
            let id = self.event(handle, |event| {
                if is_followed {
                    upstream.extend(event.unread().filter(|command| !is_implied(command)).cloned());
                }
                event.id
            });
            events.push(id.unwrap_or(EventId::UNKNOWN));
        }
        Awaited { events, upstream }
    }

    /// The event is the program's, if there is one. Later calls that name it must know its command.
    #[inline(always)]
    fn follow_untimed(&self, enqueue: &Enqueue, queue: &Queue, event: Handle, recorded: Recorded) {
        let (backlog, begin_ns) = (&queue.backlog, self.begin_ns());
        if let Some((id, event)) = recorded.id.zip(event.non_null()) {
            self.events().insert(event, Event::of_untimed(id, Arc::clone(backlog), begin_ns));
        }
        if enqueue.is_blocking && recorded.has_ended && backlog.is_in_order() {
            let covered = Covered::before(begin_ns, Knowledge::EndedBy(self.end_ns()));
            self.thread.sweep(backlog, covered, Depth::AfterWait);
        } else if queue.switch.is_some()
            && !backlog.is_empty()
            && (enqueue.is_blocking || recorded.id.is_some_and(|id| id.0 % LOOK_EVERY == 0))
        {
            // Profiling stays on, and slows every command down, until the timed ones have been read.
            self.thread.sweep(backlog, Covered::NOTHING, Depth::Quick);
        }
    }

    /// Arranges for the command's timestamps to be read.
    #[inline(always)]
    fn follow(
        &self,
        enqueue: &Enqueue,
        Queue { backlog, .. }: &Queue,
        (event, upstream): (Handle, Option<&mut Vec<Enqueued>>),
        Recorded { id, has_ended, streak }: Recorded,
    ) {
        let id = id.filter(|_| !enqueue.is_skipped);
        let upstream = upstream.filter(|upstream| !upstream.is_empty());
        let is_programs = enqueue.has_programs_event() && event != Handle::NULL;
        // Without an id, there may still be an event of ours to release, or other commands to read.
        if id.is_none() && (is_programs || event == Handle::NULL && upstream.is_none()) {
            return;
        }
        let place = |enqueued_ns| Enqueued {
            backlog: Arc::clone(backlog),
            begin_ns: self.begin_ns(),
            enqueued_ns,
        };
        let announce = |enqueued_ns| {
            if let Some(id) = id.filter(|_| is_programs) {
                self.events().insert(event, Event::of_command(id, place(enqueued_ns)));
            }
        };
        let enqueued_ns = self.end_ns();
        let extras = (streak.is_some() || upstream.is_some()).then(|| {
            let upstream = upstream.map(std::mem::take).unwrap_or_default();
            Box::new(Extras { streak, upstream, told: None })
        });
        let id = id.unwrap_or(EventId::UNKNOWN);
        let pending = Pending { id, event, is_shared: is_programs, enqueued_ns, extras };
        // SAFETY: the driver has just made the event. It is ours, or `announce` takes a hold.
        let pushed = unsafe { backlog.push(pending, announce) };
        if !pushed.was_listed {
            self.thread.process.collector.list(backlog);
        }
        if enqueue.is_blocking {
            // Where there is no event, no later query could tell more.
            let has_ended = has_ended || event == Handle::NULL;
            let knowledge =
                if has_ended { Knowledge::EndedBy(enqueued_ns) } else { Knowledge::Flushed };
            let covered = place(pushed.enqueued_ns).and_earlier(knowledge);
            self.thread.sweep(backlog, covered, Depth::AfterWait);
        } else if pushed.length.is_multiple_of(HELP_EVERY) {
            self.thread.sweep(backlog, Covered::NOTHING, Depth::Quick);
        }
    }
}
