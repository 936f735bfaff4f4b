//! Markers, barriers, and the calls that wait.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use clscope_format::{Command, CommandKind, Detail, EventId};
use opencl_sys::{CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_SUCCESS, cl_int, cl_uint};

use crate::call::ActiveCall;
use crate::driver::{Handle, array};
use crate::enqueue::Enqueue;
use crate::objects::Event;
use crate::session::guarded;
use crate::timing::{Covered, Sweep, collect};

fn only(kind: CommandKind) -> Command {
    Command { kind, ..Command::default() }
}

enqueue_hook!(clEnqueueMarkerWithWaitList(), |call| only(CommandKind::Marker));
enqueue_hook!(clEnqueueBarrierWithWaitList(), |call| only(CommandKind::Barrier));

// The forms of OpenCL 1.1 get no event from us: the marker fails without the program's, and the
// other two have none.
hook!(clEnqueueMarker(queue: Handle, event_out: *mut Handle) -> cl_int, |call, real| {
    let enqueue = Enqueue { adds_event: false, ..Enqueue::new(queue, 0, null(), event_out) };
    call.enqueue(enqueue, |event| real(queue, event), || only(CommandKind::Marker))
});
hook!(clEnqueueBarrier(queue: Handle) -> cl_int, |call, real| {
    let enqueue = Enqueue { adds_event: false, ..Enqueue::new(queue, 0, null(), null_mut()) };
    call.enqueue(enqueue, |_| real(queue), || only(CommandKind::Barrier))
});
hook!(
    clEnqueueWaitForEvents(queue: Handle, count: cl_uint, list: *const Handle) -> cl_int,
    |call, real| {
        let enqueue = Enqueue { adds_event: false, ..Enqueue::new(queue, count, list, null_mut()) };
        call.enqueue(enqueue, |_| real(queue, count, list), || only(CommandKind::Barrier))
    }
);

hook!(clFlush(queue: Handle) -> cl_int, |call, real| {
    let status = call.forward(|| real(queue));
    call.record_if_ok(status, || Some(Detail::Flush(call.queue(queue).life.id)))
});

hook!(clFinish(handle: Handle) -> cl_int, |call, real| {
    let status = call.forward(|| real(handle));
    guarded(|| {
        let is_done = status == CL_SUCCESS;
        let queue = if is_done { Some(call.queue(handle)) } else { call.known_queue(handle) };
        let detail = queue.as_ref().filter(|_| is_done).map(|queue| Detail::Finish(queue.life.id));
        call.record(status, &detail.unwrap_or(Detail::Plain), &[]);
        let (enqueued_by_ns, ended_by_ns) = (call.begin_ns(), Some(call.end_ns()));
        let covered = is_done.then_some(Covered { enqueued_by_ns, event: None, ended_by_ns });
        if let Some(queue) = queue {
            collect(call.thread, &queue, Sweep { covered, ..Sweep::AFTER_WAIT });
        }
    });
    status
});

hook!(clWaitForEvents(count: cl_uint, list: *const Handle) -> cl_int, |call, real| {
    // Before the call: while it blocks, a callback may release these events.
    let events: Vec<_> = array(list, count).iter().map(|&e| call.objects.events.get(e)).collect();
    let status = call.forward(|| real(count, list));
    guarded(|| call.record_wait(status, &events));
    status
});

impl ActiveCall {
    fn record_wait(&self, status: cl_int, events: &[Option<Event>]) {
        if ![CL_SUCCESS, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST].contains(&status) {
            self.record(status, &Detail::Plain, &[]);
            return;
        }
        let id = |event: &Option<Event>| event.as_ref().map_or(EventId::UNKNOWN, |event| event.id);
        self.record(status, &Detail::Wait, &events.iter().map(id).collect::<Vec<_>>());
        // The last event of an in-order queue covers those before it, with the tightest time.
        let mut pending: Vec<_> =
            events.iter().flatten().filter(|event| event.is_pending).collect();
        pending
            .sort_by_key(|event| (event.queue.as_ref().map(Arc::as_ptr), event.enqueue_begin_ns));
        for of_one_queue in pending
            .chunk_by(|a, b| a.queue.as_ref().map(Arc::as_ptr) == b.queue.as_ref().map(Arc::as_ptr))
        {
            let is_in_order =
                of_one_queue[0].queue.as_ref().is_some_and(|queue| queue.is_in_order());
            let skipped =
                if is_in_order && status == CL_SUCCESS { of_one_queue.len() - 1 } else { 0 };
            for event in &of_one_queue[skipped..] {
                event.collect(self.thread, (status == CL_SUCCESS).then(|| self.end_ns()));
            }
        }
    }
}
