//! The usual launch of a quiet stretch: one that the thread has made before, and that is not timed.
//!
//! It is recorded exactly as [`super::launch`] would, with less to look up and to decide. Whatever is
//! unusual about a launch sends it there before anything has changed.

use std::ffi::c_void;
use std::sync::Arc;

use clscope_format::journal::{LaunchCall, OpenCall};
use clscope_format::{CommandKind, EventId, Launch, StackId, Stretch};
use opencl_sys::{CL_SUCCESS, cl_int};

use super::enqueue::Enqueue;
use crate::base::guard::guarded;
use crate::call::{Thread, position};
use crate::driver::scope::{Arrival, Scope};
use crate::driver::{Function, Handle};
use crate::objects::{Routine, RoutineKey};
use crate::timing::Event;
use crate::timing::budget::{Meter, size_class};

const FUNCTION: Function = Function::clEnqueueNDRangeKernel;
const MAX_WAIT_LIST: usize = 8;

/// A launch that has been forwarded.
pub struct Forwarded {
    pub status: cl_int,
    pub arrival: Arrival,
}

/// `None` where the launch has not been forwarded. `real` gets the real function, and the place for the
/// event.
#[inline(always)]
pub fn launch(
    enqueue: &Enqueue,
    kernel: Handle,
    sizes: impl FnOnce() -> Launch,
    real: impl FnOnce(*const c_void, *mut Handle) -> cl_int,
) -> Option<Forwarded> {
    let thread = Thread::existing()?;
    let (stretch, cycle) = thread.pacer?.current();
    if stretch != Stretch::Quiet || !thread.is_between_calls() {
        return None;
    }
    Scope::Recorder.set();
    let forwarded = launch_if_routine(thread, cycle, enqueue, (kernel, sizes()), real);
    Scope::Program.set();
    forwarded
}

#[inline(always)]
fn launch_if_routine(
    thread: &'static Thread,
    cycle: u32,
    enqueue: &Enqueue,
    (kernel, sizes): (Handle, Launch),
    real: impl FnOnce(*const c_void, *mut Handle) -> cl_int,
) -> Option<Forwarded> {
    let is_drawn = thread.meter.draws_call();
    if is_drawn {
        thread.begin_draw();
    }
    let key =
        RoutineKey { queue: enqueue.queue(), kernel, size_class: size_class(work_items(&sizes)) };
    let routines = thread.caches.routines.0.try_borrow().ok()?;
    let routine @ Routine { queue, kernel, kind } = routines.get(&key)?;
    let in_queue = queue.enter(thread.journal.thread);
    let is_usual = !kernel.life.is_stale()
        && !kernel.sharing.is_shared()
        && !kernel.arguments.has_long_values()
        && !queue.life.is_stale()
        && queue.life.is_held()
        && in_queue.as_ref().is_none_or(|call| call.is_ready_for_untimed(&queue.backlog))
        && !(enqueue.has_programs_event() && queue.backlog.shows_profiling());
    let mut awaited = [EventId::UNKNOWN; MAX_WAIT_LIST];
    let awaited = awaited.get_mut(..enqueue.wait_list().len())?;
    for (id, &handle) in awaited.iter_mut().zip(enqueue.wait_list()) {
        *id = thread.process.events.inspect(handle, |event| event.id)?;
    }
    if !is_usual || !thread.meter.skips(*kind, cycle) {
        return None;
    }
    thread.meter.add_known(queue.stamping_ns);

    let arrival = Arrival::take(FUNCTION, &[key.queue.0 as u64]);
    let watch = thread.watch_host(true);
    let begin_ns =
        if watch.is_some() && !is_drawn { thread.clock.last_ns() } else { thread.clock.now_ns() };
    thread.journal.set_open_call(OpenCall { function: FUNCTION as u64, begin_ns });
    let mut end_ns = 0;
    let (status, event) = enqueue.with_programs_event(thread, |place| {
        Scope::Driver(arrival).set();
        let status = real(arrival.route.next(FUNCTION), place);
        end_ns = thread.clock.now_ns();
        Scope::Recorder.set();
        status
    });
    thread.journal.set_open_call(OpenCall::default());
    if status == CL_SUCCESS {
        let call = LaunchCall {
            function: FUNCTION as u16,
            stack: StackId::default(),
            begin_ns,
            end_ns,
            queue: queue.life.id,
            launch: Launch { kernel: kernel.life.id, ..sizes },
            skipped_by_sampling: true,
            events: awaited,
        };
        guarded(
            #[inline(always)]
            || record(thread, routine, &call, event),
        );
    }
    drop(in_queue);
    drop(routines);
    if let Some(host) = watch {
        host.leave(end_ns);
    }
    if is_drawn {
        thread.end_draw(Meter::DRAW_EVERY, Some(end_ns - begin_ns));
    }
    thread.report_if_due();
    Some(Forwarded { status, arrival })
}

pub fn work_items(sizes: &Launch) -> u64 {
    sizes.global.into_iter().fold(1, u64::wrapping_mul)
}

/// `event` is the program's, or null.
#[inline(always)]
fn record(thread: &Thread, routine: &Routine, call: &LaunchCall, event: Handle) -> Option<()> {
    let (Routine { queue, kernel, .. }, process) = (routine, thread.process);
    let id = thread.journal.launch(call, &kernel.arguments.disclosed(thread.journal.session))?;
    if let Some(contents) = process.contents.as_ref().filter(|contents| contents.is_following()) {
        contents.add_command(&position(id, queue, call.events, CommandKind::Kernel, call.end_ns));
    }
    if event != Handle::NULL {
        process
            .events
            .insert(event, Event::of_untimed(id, Arc::clone(&queue.backlog), call.begin_ns));
    }
    thread.stand_in_if_due(call.end_ns);
    Some(())
}
