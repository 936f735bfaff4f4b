//! `cl_khr_semaphore`. A wait on a semaphore is recorded as a wait for the command that signals it.

use clscope_format::{Command, Detail, EventId};
use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use super::Opaque;
use super::enqueue::{Enqueue, Recorded};
use crate::driver::{Function, Handle, array};

hook!(
    clCreateSemaphoreWithPropertiesKHR(
        context: Handle, properties: Opaque, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let real = |status| real(context, properties, status);
        let (semaphore, status) = call.forward_with_status(status_out, real);
        call.objects.semaphores.reset(semaphore);
        call.record_plain(status);
        semaphore
    }
);

hook!(
    clEnqueueWaitSemaphoresKHR | clEnqueueSignalSemaphoresKHR(
        queue: Handle, count: cl_uint, list: *const Handle, payloads: Opaque, wait_count: cl_uint,
        wait_list: *const Handle, event_out: *mut Handle
    ) -> cl_int,
    |call, real| call.enqueue_with(
        Enqueue::new(queue, wait_count, wait_list, event_out),
        |event| real(queue, count, list, payloads, wait_count, wait_list, event),
        |queue, waits, skipped_by_sampling| {
            let (semaphores, list) = (&call.objects.semaphores, array(list, count));
            let signals = call.function() == Function::clEnqueueSignalSemaphoresKHR;
            let mut waits = waits.to_vec();
            waits.extend(list.iter().filter(|_| !signals).map(|&each| semaphores.wait(each)));
            let command = Command { queue: queue.life.id, skipped_by_sampling, ..Command::default() };
            let id = call.record(CL_SUCCESS, &Detail::Enqueue(command), &waits);
            for &each in list.iter().filter(|_| signals) {
                semaphores.signal(each, id.unwrap_or(EventId::UNKNOWN));
            }
            Recorded { id, ..Recorded::default() }
        },
    )
);
