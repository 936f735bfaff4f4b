//! Markers, barriers, and the calls that wait.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use clscope_format::{Command, CommandKind, Detail, EventId};
use opencl_sys::{CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_SUCCESS, cl_int, cl_uint};

use super::enqueue::Enqueue;
use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::driver::{Handle, array};
use crate::objects::Queue;
use crate::timing::{Covered, Depth, Event, Knowledge, Sighting};

fn only(kind: CommandKind) -> Command {
    Command { kind, ..Command::default() }
}

enqueue_hook!(clEnqueueMarkerWithWaitList(), |call| only(CommandKind::Marker));
enqueue_hook!(clEnqueueBarrierWithWaitList(), |call| only(CommandKind::Barrier));

// The forms of OpenCL 1.1 get no event from us: the marker fails without the program's, and the
// other two have none.
hook!(clEnqueueMarker(queue: Handle, event_out: *mut Handle) -> cl_int, |call, real| {
    let enqueue = Enqueue::new(queue, 0, null(), event_out).adding_event(false);
    call.enqueue(enqueue, |event| real(queue, event), || only(CommandKind::Marker))
});
hook!(clEnqueueBarrier(queue: Handle) -> cl_int, |call, real| {
    let enqueue = Enqueue::new(queue, 0, null(), null_mut()).adding_event(false);
    call.enqueue(enqueue, |_| real(queue), || only(CommandKind::Barrier))
});
hook!(
    clEnqueueWaitForEvents(queue: Handle, count: cl_uint, list: *const Handle) -> cl_int,
    |call, real| {
        let enqueue = Enqueue::new(queue, count, list, null_mut()).adding_event(false);
        call.enqueue(enqueue, |_| real(queue, count, list), || only(CommandKind::Barrier))
    }
);

hook!(clFlush(handle: Handle) -> cl_int, |call, real| {
    let queue = call.uses::<Queue>(handle);
    let _in_queue = queue.enter(&call);
    let status = call.forward(|| real(handle));
    call.record_if_ok(status, || Some(Detail::Flush(queue.accepted(&call).life.id)))
});

hook!(clFinish(handle: Handle) -> cl_int, |call, real| {
    let queue = call.uses::<Queue>(handle);
    let _in_queue = queue.enter(&call);
    let id = queue.known().map(|queue| queue.life.id);
    let status = call.awaiting(id, std::iter::empty(), || call.forward(|| real(handle)));
    guarded(|| {
        let (detail, knowledge) = match status {
            CL_SUCCESS => {
                (Detail::Finish(queue.accepted(&call).life.id), Knowledge::EndedBy(call.end_ns()))
            }
            _ => (Detail::Plain, Knowledge::Flushed),
        };
        call.record(status, &detail, &[]);
        if let Some(queue) = queue.known() {
            let covered = Covered::before(call.begin_ns(), knowledge);
            call.thread.sweep(&queue.backlog, covered, Depth::AfterWait);
        }
    });
    status
});

hook!(clWaitForEvents(count: cl_uint, list: *const Handle) -> cl_int, |call, real| {
    // Before the call: while it blocks, a callback may release these events.
    let events: Vec<_> = array(list, count).iter().map(|&each| call.event(each, Event::sighting)).collect();
    let status = call.awaiting(None, events.iter().map(id), || call.forward(|| real(count, list)));
    guarded(|| call.record_wait(status, &events));
    status
});

fn id(event: &Option<Sighting>) -> EventId {
    event.as_ref().map_or(EventId::UNKNOWN, |event| event.id)
}

impl ActiveCall {
    fn record_wait(&self, status: cl_int, events: &[Option<Sighting>]) {
        if ![CL_SUCCESS, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST].contains(&status) {
            self.record_plain(status);
            return;
        }
        self.record(status, &Detail::Wait, &events.iter().map(id).collect::<Vec<_>>());
        // The last event of an in-order queue covers those before it, with the tightest time.
        let mut unread: Vec<_> =
            events.iter().flatten().filter_map(|event| event.unread.as_ref()).collect();
        unread.sort_by_key(|command| (Arc::as_ptr(&command.backlog), command.begin_ns));
        for of_one_queue in unread.chunk_by(|a, b| Arc::ptr_eq(&a.backlog, &b.backlog)) {
            let has_one_last = status == CL_SUCCESS && of_one_queue[0].backlog.is_in_order();
            for command in &of_one_queue[if has_one_last { of_one_queue.len() - 1 } else { 0 }..] {
                let covered = command.seen_to_end(status, self.end_ns());
                self.thread.sweep(&command.backlog, covered, Depth::AfterWait);
            }
        }
    }
}
