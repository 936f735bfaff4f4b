//! The program's callbacks. They are its code, on whichever thread and in whichever call.
//!
//! Each is wrapped, so that we know when a thread is inside one. The driver may hold any of its
//! locks then, so we only take note of what the callback tells, and make no call of our own.

use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{Call, Destroyed, Detail, ObjectId, StackId, codec};
use opencl_sys::{CL_COMPLETE, CL_SUCCESS, cl_int};

use super::Opaque;
use crate::base::exit::is_abandoned;
use crate::base::guard::{guarded, keep_for_good};
use crate::call::Thread;
use crate::contents::News;
use crate::driver::scope::{InCallback, Scope};
use crate::driver::{EVENT_CALLBACK, Function, Handle, Permit, Route};
use crate::timing::Event;

type OnEvent = unsafe extern "C-unwind" fn(Handle, cl_int, Opaque);
pub type OnObject = unsafe extern "C-unwind" fn(Handle, Opaque);

/// Runs a callback of the program's.
pub fn as_callback(callback: impl FnOnce()) {
    let _scopes = (InCallback::enter(), Scope::Program.enter());
    callback();
}

/// Gives the driver a box in place of the program's own data, for a callback that it makes once.
pub fn register<T>(wrapped: T, real: impl FnOnce(Opaque) -> cl_int) -> cl_int {
    let wrapped = Box::into_raw(Box::new(wrapped));
    let status = real(wrapped as Opaque);
    if status != CL_SUCCESS {
        // SAFETY: the driver refused the box, so it is still ours.
        drop(unsafe { Box::from_raw(wrapped) });
    }
    status
}

/// Wraps a rare callback that the driver may make any number of times, and so leaks a few words.
pub fn wrap_for_good(callback: Option<OnObject>, data: Opaque) -> (Option<OnObject>, Opaque) {
    unsafe extern "C-unwind" fn on_object(object: Handle, wrapped: Opaque) {
        // SAFETY: this is the pair leaked below, and the call that the program asked for.
        as_callback(|| unsafe {
            let (callback, data) = *(wrapped as *const (OnObject, Opaque));
            callback(object, data);
        });
    }
    match callback {
        Some(own) => (Some(on_object), std::ptr::from_ref(keep_for_good((own, data))) as Opaque),
        None => (None, data),
    }
}

struct EventCallback {
    callback: OnEvent,
    data: Opaque,
    route: &'static Route,
    event: Option<Event>,
    awaits_end: bool,
}

impl EventCallback {
    fn count_as_due(self) -> Self {
        if let Some(backlog) = self.event.as_ref().and_then(Event::backlog) {
            backlog.callbacks_due.fetch_add(1, Relaxed);
        }
        self
    }

    fn run(&self, handle: Handle, status: cl_int) {
        let thread = Thread::current();
        let begin_ns = thread.clock.now_ns();
        let ended = self.event.as_ref().filter(|_| self.awaits_end);
        if let Some(command) = ended.and_then(|event| event.command.as_ref()) {
            command.backlog.tell(command.seen_to_end(status, begin_ns));
        }
        if let Some(id) = ended.map(|event| [event.id]) {
            thread.tell_contents(if status == CL_COMPLETE {
                News::Ended(&id)
            } else {
                News::MayHaveEnded(&id)
            });
        }
        let outer = thread.calling_back.replace(self.event.clone().map(|event| (handle, event)));
        // SAFETY: this is the call that the program asked the driver for.
        as_callback(|| unsafe { (self.callback)(handle, status, self.data) });
        thread.calling_back.replace(outer);
        if let Some(event) = ended.filter(|_| !thread.journal.session.has_closed()) {
            let (function, stack, end_ns) =
                (EVENT_CALLBACK, StackId::default(), thread.clock.now_ns());
            let (detail, events) = (&codec::encode(&Detail::Callback), &[event.id]);
            let call = Call {
                function,
                result: 0,
                stack,
                begin_ns,
                end_ns,
                detail,
                arguments: &[],
                events,
            };
            guarded(|| thread.journal.call(&call));
        }
    }
}

impl Drop for EventCallback {
    fn drop(&mut self) {
        if let Some(backlog) = self.event.as_ref().and_then(Event::backlog) {
            backlog.callbacks_due.fetch_sub(1, Relaxed);
        }
    }
}

unsafe extern "C-unwind" fn on_event(handle: Handle, status: cl_int, wrapped: Opaque) {
    // SAFETY: `register` made this box, and the driver passes it back once.
    let wrapped = unsafe { Box::from_raw(wrapped as *mut EventCallback) };
    if is_abandoned() {
        // SAFETY: this is the call that the program asked the driver for.
        return unsafe { (wrapped.callback)(handle, status, wrapped.data) };
    }
    // A query of ours has set it off, where the program may hold a lock that the callback takes.
    // So another thread runs it, as the driver's own would have.
    let interrupted = Thread::existing().filter(|_| matches!(Scope::current(), Scope::Recorder));
    let Some(process) = interrupted.map(|t| t.process).filter(|p| p.events.hold(handle)) else {
        return wrapped.run(handle, status);
    };
    let errand = Box::new(move || {
        wrapped.run(handle, status);
        Permit::take().inspect(|permit| process.events.let_go(permit, wrapped.route, handle));
    });
    if let Err(errand) = process.collector.delegate(errand) {
        // The process is ending, so the event may stay.
        as_callback(errand);
    }
}

hook!(
    clSetEventCallback(
        handle: Handle, when: cl_int, callback: Option<OnEvent>, data: Opaque
    ) -> cl_int,
    |call, real| {
        let Some(callback) = callback else { return call.plain(|| real(handle, when, None, data)) };
        let (route, event, awaits_end) = (call.route, call.event(handle, Event::clone), when == CL_COMPLETE);
        call.thread.process.collector.start_now();
        let wrapped = EventCallback { callback, data, route, event, awaits_end }.count_as_due();
        register(wrapped, |data| call.plain(|| real(handle, when, Some(on_event), data)))
    }
);

struct Destructor {
    callback: OnObject,
    data: Opaque,
    /// The memory object or the context, where the trace has it.
    object: Option<ObjectId>,
}

/// The callback tells the program that all commands on the object have ended, as a wait would.
fn note_destruction(object: ObjectId) {
    let thread = Thread::current();
    if !thread.journal.session.has_closed() {
        thread.tell_contents(News::Destroyed(object));
        let now_ns = thread.clock.now_ns();
        thread.journal.evidence(now_ns, now_ns, &Destroyed { object });
    }
}

unsafe extern "C-unwind" fn on_destroy(handle: Handle, wrapped: Opaque) {
    // SAFETY: `register` made this box, and the driver passes it back once.
    let destructor = unsafe { *Box::from_raw(wrapped as *mut Destructor) };
    if let Some(object) = destructor.object {
        guarded(|| note_destruction(object));
    }
    // SAFETY: this is the call that the program asked the driver for.
    as_callback(|| unsafe { (destructor.callback)(handle, destructor.data) });
}

hook!(
    clSetMemObjectDestructorCallback | clSetProgramReleaseCallback | clSetContextDestructorCallback(
        handle: Handle, callback: Option<OnObject>, data: Opaque
    ) -> cl_int,
    |call, real| {
        let Some(callback) = callback else { return call.plain(|| real(handle, None, data)) };
        let object = match call.function() {
            Function::clSetMemObjectDestructorCallback => {
                call.objects.memory.get(handle).map(|memory| memory.life.id)
            }
            Function::clSetContextDestructorCallback => {
                call.objects.contexts.get(handle).map(|context| context.life.id)
            }
            _ => None,
        };
        let destructor = Destructor { callback, data, object };
        register(destructor, |data| call.plain(|| real(handle, Some(on_destroy), data)))
    }
);
