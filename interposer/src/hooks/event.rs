//! Events: their lifetime, the queries on them, and user events.

use std::ffi::c_void;

use clscope_format::{Detail, EventId, Fact};
use opencl_sys::*;

use crate::base::guard::guarded;
use crate::call::{ActiveCall, Thread};
use crate::driver::{Answer, Handle, Live, kind};
use crate::timing::{Depth, Event, Knowledge, Release, Sighting};

create_hook!(clCreateUserEvent(context: Handle), |call, event| {
    let (context, id) = (call.context(Live::new(context)).life.id, call.objects.next_id());
    call.fact(Fact::UserEvent { id, context, created_ns: call.end_ns() });
    call.events().insert(event, Event::user(EventId::user(id)));
    call.thread.count_event(event, 1);
    id
});

hook!(clSetUserEventStatus(event: Handle, value: cl_int) -> cl_int, |call, real| {
    let id = call.events().inspect(event, |event| event.id).unwrap_or(EventId::UNKNOWN);
    let status = call.forward(|| real(event, value));
    match status {
        CL_SUCCESS => call.record(status, &Detail::SetUserEvent { status: value }, &[id]),
        _ => call.record(status, &Detail::Plain, &[]),
    };
    status
});

impl Thread {
    /// `forward` passes on the program's `clRetainEvent`.
    #[inline(always)]
    fn retain_event(&self, event: Handle, forward: impl FnOnce() -> cl_int) -> cl_int {
        let status = forward();
        if status == CL_SUCCESS {
            self.process.events.retain(event);
            self.count_event(event, 1);
        }
        status
    }

    /// `forward` runs the driver's call if it gets `None`, and else only returns the status that it gets.
    #[inline(always)]
    fn release_event(
        &self,
        event: Handle,
        forward: impl FnOnce(Option<cl_int>) -> cl_int,
    ) -> cl_int {
        let release = self.process.events.release(event);
        let status = forward(match release {
            Release::Forward | Release::ForwardLast(_) => None,
            Release::PutOff => Some(CL_SUCCESS),
            Release::Refuse => Some(CL_INVALID_EVENT),
        });
        self.count_event(event, -i64::from(status == CL_SUCCESS));
        if let Release::ForwardLast(id) = release
            && let Some(id) = id.as_user()
            && !self.journal.session.has_closed()
        {
            self.journal.fact(Fact::Released { id, at_ns: self.clock.aside_ns() });
        }
        status
    }
}

hook!(
    clRetainEvent(event: Handle) -> cl_int,
    |call, real| {
        let status = call.thread.retain_event(event, || call.forward(|| real(event)));
        call.record_plain(status);
        status
    },
    counted Some(call.thread.retain_event(event, || call.forward(|| real(event))))
);

hook!(
    clReleaseEvent(event: Handle) -> cl_int,
    |call, real| {
        let forward = |answer: Option<_>| call.plain(|| answer.unwrap_or_else(|| real(event)));
        call.thread.release_event(event, forward)
    },
    counted {
        let forward = |answer: Option<_>| answer.unwrap_or_else(|| call.forward(|| real(event)));
        Some(call.thread.release_event(event, forward))
    }
);

hook!(
    clGetEventInfo(
        handle: Handle, name: cl_uint, size: usize, value: *mut c_void, size_out: *mut usize
    ) -> cl_int,
    |call, real| {
        let answer = Answer { size, value, size_out };
        let real = || real(handle, name, size, value, size_out);
        if name == CL_EVENT_COMMAND_EXECUTION_STATUS {
            return call.poll(handle, real, || answer.amend(|status: cl_int| status));
        }
        let status = call.forward(real);
        if status == CL_SUCCESS && name == CL_EVENT_REFERENCE_COUNT {
            let ours = call.events().inspect(handle, |event| event.is_release_put_off);
            answer.amend(|count: cl_uint| count.saturating_sub(ours.unwrap_or(false).into()));
        }
        call.record_plain(status);
        status
    }
);

impl ActiveCall {
    /// Forwards and records a query for an event's status, which `answer` then reads.
    #[inline(always)]
    fn poll(
        &self,
        handle: Handle,
        real: impl FnOnce() -> cl_int,
        answer: impl FnOnce() -> Option<cl_int>,
    ) -> cl_int {
        let (polls, journal) = (&self.thread.polls, &self.thread.journal);
        let (streak, is_in_run) = (polls.streak(), polls.is_under_way() && self.is_recorded());
        let status = if is_in_run { self.forward_unclocked(real) } else { self.forward(real) };
        let final_status =
            (status == CL_SUCCESS).then(answer).flatten().filter(|&s| s <= CL_COMPLETE);
        let ended =
            final_status.and_then(|last| Some((last, self.event(handle, Event::sighting)?)));
        let is_news = ended.as_ref().is_some_and(|(_, event)| polls.is_news(event.id));
        let is_idle = status == CL_SUCCESS && !is_news;
        if is_in_run {
            if is_idle && polls.fold(journal) {
                return status;
            }
            self.clock();
            polls.end_at(journal, self.end_ns());
        }
        self.record_poll(status, ended);
        if is_idle && self.is_recorded() {
            polls.lead_in(streak, self.begin_ns(), self.end_ns());
        }
        status
    }

    #[inline(never)]
    fn record_poll(&self, status: cl_int, ended: Option<(cl_int, Sighting)>) {
        let Some((final_status, event)) = ended else {
            self.record_plain(status);
            return;
        };
        self.record(status, &Detail::SawEnd, &[event.id]);
        if let Some(command) = event.unread {
            let covered = command.seen_to_end(final_status, self.end_ns());
            guarded(|| self.thread.sweep(&command.backlog, covered, Depth::AfterWait));
        }
    }
}

hook!(
    clGetEventProfilingInfo(
        handle: Handle, name: cl_uint, size: usize, value: *mut c_void, size_out: *mut usize
    ) -> cl_int,
    |call, real| {
        let hides = |event: &Event| event.backlog().is_some_and(|queue| queue.hides_profiling());
        let (event, is_hidden) = call.event(handle, |event| (event.sighting(), hides(event))).unzip();
        let hides_profiling = || match is_hidden {
            Some(is_hidden) => is_hidden,
            // It came from a function that we do not hook. The driver checks the handle for this
            // query as it would for the program's.
            None => {
                let query = call.route.query(Live::<kind::Event>::new(handle));
                query.value(CL_EVENT_COMMAND_QUEUE).is_some_and(|queue| call.hides_profiling(queue))
            }
        };
        if guarded(hides_profiling) == Some(true) {
            return call.plain(|| CL_PROFILING_INFO_NOT_AVAILABLE);
        }
        let status = call.forward(|| real(handle, name, size, value, size_out));
        // Some drivers answer before the command has ended, so the answer proves nothing.
        let ended = event.filter(|event| {
            if event.is_untimed {
                return status == CL_SUCCESS && name == CL_PROFILING_COMMAND_END;
            }
            status == CL_SUCCESS && event.unread.as_ref().is_none_or(|command| {
                let covered = command.alone(Knowledge::Nothing);
                guarded(|| call.thread.sweep(&command.backlog, covered, Depth::AfterWait));
                !command.is_pending()
            })
        });
        match ended {
            Some(event) => {
                call.thread.last_profiled.set(Some(event.id));
                call.record(status, &Detail::SawEnd, &[event.id])
            }
            None => call.record(status, &Detail::Plain, &[]),
        };
        status
    },
    counted {
        // Only the first answer about an event can tell the thread that it has ended.
        let id = call.thread.process.events.inspect(handle, |event| event.id)?;
        if call.thread.last_profiled.get() != Some(id) {
            return None;
        }
        Some(call.forward(|| real(handle, name, size, value, size_out)))
    }
);
