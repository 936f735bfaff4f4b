//! Making, filling and running the command buffers of `cl_khr_command_buffer`.

use clscope_format::{Command, CommandKind, Launch, ObjectId};
use opencl_sys::{cl_int, cl_uint};

use super::launch::work_sizes;
use super::lifetime::lifetime_hooks;
use super::{Opaque, Sizes};
use crate::call::ActiveCall;
use crate::driver::{Handle, array};
use crate::enqueue::Enqueue;

create_hook!(
    clCreateCommandBufferKHR(count: cl_uint, queues: *const Handle, properties: Opaque),
    |call, buffer| {
        let queue = array(queues, count).first().copied().unwrap_or_default();
        call.add_command_buffer(buffer, queue)
    }
);

lifetime_hooks!(
    clRetainCommandBufferKHR,
    clReleaseCommandBufferKHR,
    command_buffers,
    |call, handle, _| call.objects.command_buffers.remove(handle)
);

hook!(clFinalizeCommandBufferKHR(buffer: Handle) -> cl_int, |call, real| {
    call.record_if_ok(call.forward(|| real(buffer)), || {
        call.thread.fact(call.objects.command_buffers.get(buffer)?.finalize());
        None
    })
});

hook!(
    clEnqueueCommandBufferKHR(
        count: cl_uint, queues: *const Handle, handle: Handle, wait_count: cl_uint,
        wait_list: *const Handle, event_out: *mut Handle
    ) -> cl_int,
    |call, real| {
        let real = |event| real(count, queues, handle, wait_count, wait_list, event);
        let buffer = call.objects.command_buffers.get(handle);
        let named = array(queues, count).first().copied();
        let Some(queue) = named.or(buffer.as_ref().map(|buffer| buffer.queue)) else {
            return call.plain(|| real(event_out));
        };
        call.enqueue(Enqueue::new(queue, wait_count, wait_list, event_out), real, || Command {
            kind: CommandKind::CommandBuffer,
            accesses: buffer.as_ref().map(|buffer| buffer.accesses()).unwrap_or_default(),
            command_buffer: buffer.as_ref().map(|buffer| buffer.life.id),
            ..Command::default()
        })
    }
);

hook!(
    clCommandNDRangeKernelKHR(
        buffer: Handle, queue: Handle, properties: Opaque, kernel: Handle, dimensions: cl_uint,
        offset: Sizes, global: Sizes, local: Sizes, wait_count: cl_uint, wait_list: Opaque,
        point_out: Opaque, mutable_out: Opaque
    ) -> cl_int,
    |call, real| {
        let status = call.forward(|| real(
            buffer, queue, properties, kernel, dimensions, offset, global, local, wait_count,
            wait_list, point_out, mutable_out,
        ));
        call.record_into(buffer, queue, status, || {
            let kernel = call.kernel(kernel);
            let sizes = work_sizes(dimensions, offset, global, local);
            let launch = Launch { kernel: kernel.life.id, ..sizes };
            kernel.state.lock().command(ObjectId::default(), launch)
        })
    }
);

impl ActiveCall {
    /// Records a call that adds a command to `buffer`. A null `queue` means the buffer's own.
    pub(super) fn record_into(
        &self,
        buffer: Handle,
        queue: Handle,
        status: cl_int,
        describe: impl FnOnce() -> Command,
    ) -> cl_int {
        self.record_if_ok(status, || {
            let buffer = self.objects.command_buffers.get(buffer)?;
            let queue = self.queue(queue.non_null().unwrap_or(buffer.queue)).life.id;
            buffer.push(Command { queue, ..describe() });
            None
        })
    }
}
