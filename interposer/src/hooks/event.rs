//! Events: their lifetime, the queries on them, and user events.

use std::ffi::c_void;

use clscope_format::{Detail, EventId, Fact};
use opencl_sys::*;

use crate::api::Function;
use crate::call::ActiveCall;
use crate::driver::{Answer, Handle};
use crate::objects::{Event, Release};
use crate::session::guarded;

create_hook!(clCreateUserEvent(context: Handle), |call, event| {
    let (context, id) = (call.context(context).life.id, call.objects.next_id());
    call.thread.fact(Fact::UserEvent { id, context, created_ns: call.end_ns() });
    call.objects.events.insert(event, Event::user(EventId::user(id)));
    id
});

hook!(clSetUserEventStatus(event: Handle, value: cl_int) -> cl_int, |call, real| {
    let id = call.objects.events.inspect(event, |event| event.id).unwrap_or(EventId::UNKNOWN);
    let status = call.forward(|| real(event, value));
    match status {
        CL_SUCCESS => call.record(status, &Detail::SetUserEvent { status: value }, &[id]),
        _ => call.record(status, &Detail::Plain, &[]),
    };
    status
});

hook!(clRetainEvent(event: Handle) -> cl_int, |call, real| {
    call.record_if_ok(call.forward(|| real(event)), || {
        call.objects.events.retain(event);
        None
    })
});

hook!(clReleaseEvent(event: Handle) -> cl_int, |call, real| {
    let release = call.objects.events.release(event);
    let status = call.plain(|| match release {
        Release::Forward | Release::ForwardLast(_) => real(event),
        Release::PutOff => CL_SUCCESS,
        Release::Refuse => CL_INVALID_EVENT,
    });
    if let Release::ForwardLast(id) = release
        && let Some(id) = id.as_user()
    {
        call.thread.fact(Fact::Released { id, at_ns: call.end_ns() });
    }
    status
});

hook!(
    clGetEventInfo(
        handle: Handle, name: cl_uint, size: usize, value: *mut c_void, size_out: *mut usize
    ) -> cl_int,
    |call, real| {
        let status = call.forward(|| real(handle, name, size, value, size_out));
        let answer = Answer { size, value, size_out };
        let events = &call.objects.events;
        let mut final_status = None;
        if status == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS {
            final_status = answer.amend(|status: cl_int| status).filter(|&s| s <= CL_COMPLETE);
        } else if status == CL_SUCCESS && name == CL_EVENT_REFERENCE_COUNT {
            let ours = events.inspect(handle, |event| event.is_release_put_off).unwrap_or(false);
            answer.amend(|count: cl_uint| count.saturating_sub(ours.into()));
        }
        if let Some(event) = final_status.and_then(|_| events.get(handle)) {
            call.record(status, &Detail::SawEnd, &[event.id]);
            let ended_by_ns = (final_status == Some(CL_COMPLETE)).then(|| call.end_ns());
            guarded(|| event.collect(call.thread, ended_by_ns));
        } else {
            call.record(status, &Detail::Plain, &[]);
        }
        status
    }
);

hook!(
    clGetEventProfilingInfo(
        handle: Handle, name: cl_uint, size: usize, value: *mut c_void, size_out: *mut usize
    ) -> cl_int,
    |call, real| {
        let event = call.objects.events.get(handle);
        if guarded(|| call.hides_profiling(handle, event.as_ref())) == Some(true) {
            return call.plain(|| CL_PROFILING_INFO_NOT_AVAILABLE);
        }
        let status = call.forward(|| real(handle, name, size, value, size_out));
        // Some drivers answer before the command has ended, so its status has the last word.
        let ended = event.filter(|event| {
            status == CL_SUCCESS && (!event.is_pending || {
                guarded(|| event.collect(call.thread, None));
                call.objects.events.inspect(handle, |event| event.is_pending) != Some(true)
            })
        });
        match ended {
            Some(event) => call.record(status, &Detail::SawEnd, &[event.id]),
            None => call.record(status, &Detail::Plain, &[]),
        };
        status
    }
);

impl ActiveCall {
    fn hides_profiling(&self, handle: Handle, event: Option<&Event>) -> bool {
        if let Some(event) = event {
            return event.queue.as_ref().is_some_and(|queue| queue.hides_profiling());
        }
        // It came from an extension that we do not know, or the program has released it.
        let query =
            handle.non_null().map(|event| self.route.query(Function::clGetEventInfo, event));
        let queue = query.and_then(|query| query.handle(CL_EVENT_COMMAND_QUEUE));
        queue.is_some_and(|queue| self.queue(queue).hides_profiling())
    }
}
