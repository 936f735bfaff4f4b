//! Making, filling and running the command buffers of `cl_khr_command_buffer`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::journal::launch_command;
use clscope_format::{self as format, Command, CommandKind, Fact, Hole, Launch, ObjectId};
use opencl_sys::{cl_int, cl_uint};

use super::enqueue::Enqueue;
use super::launch::work_sizes;
use super::lifetime::lifetime_hooks;
use super::{Opaque, Sizes};
use crate::call::ActiveCall;
use crate::driver::{Handle, Live, array};
use crate::objects::{CommandBuffer, Kernel, Queue};

create_hook!(
    clCreateCommandBufferKHR(count: cl_uint, queues: *const Handle, properties: Opaque),
    |call, buffer| call.add_command_buffer(buffer, array(queues, count)).life.id
);

create_hook!(
    clRemapCommandBufferKHR(
        original: Handle, automatic: cl_uint, count: cl_uint, queues: *const Handle,
        handle_count: cl_uint, handles: Opaque, handles_out: Opaque
    ),
    |call, handle| {
        let buffer = call.add_command_buffer(handle, array(queues, count));
        if let Some(original) = call.objects.command_buffers.get(original) {
            let queue = call.object::<Queue>(Live::new(buffer.queue)).life.id;
            original.commands().into_iter().for_each(|each| buffer.push(Command { queue, ..each }));
            buffer.has_hole.fetch_or(original.has_hole.load(Relaxed), Relaxed);
            call.fact(buffer.finalize());
        }
        buffer.life.id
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
        call.fact(call.objects.command_buffers.get(buffer)?.finalize());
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
            let status = call.plain(|| real(event_out));
            call.evidence(&Hole);
            return status;
        };
        call.enqueue(Enqueue::new(queue, wait_count, wait_list, event_out), real, || {
            if buffer.as_ref().is_none_or(|buffer| buffer.has_hole.load(Relaxed)) {
                call.evidence(&Hole);
            }
            Command {
                kind: CommandKind::CommandBuffer,
                accesses: buffer.as_ref().map(|buffer| buffer.accesses()).unwrap_or_default(),
                command_buffer: buffer.as_ref().map(|buffer| buffer.life.id),
                ..Command::default()
            }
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
            let kernel = call.object::<Kernel>(Live::new(kernel));
            let sizes = work_sizes(dimensions, offset, global, local);
            let launch = Launch { kernel: kernel.life.id, ..sizes };
            let bindings = kernel.arguments.disclosed(call.session()).bindings();
            launch_command(ObjectId::default(), launch, &bindings)
        })
    }
);

impl ActiveCall {
    fn add_command_buffer(&self, handle: Handle, queues: &[Handle]) -> Arc<CommandBuffer> {
        let (id, created_ns) = (self.objects.next_id(), self.end_ns());
        let fact = format::CommandBuffer { id, commands: Vec::new(), created_ns };
        self.fact(Fact::CommandBuffer(fact.clone()));
        self.objects.command_buffers.insert(handle, CommandBuffer::new(queues, fact))
    }

    /// Records a call that adds a command to `buffer`. A null `queue` means the buffer's own.
    ///
    /// # Safety
    /// The driver has answered a call with these two handles with `status`.
    pub(super) unsafe fn record_into(
        &self,
        buffer: Handle,
        queue: Handle,
        status: cl_int,
        describe: impl FnOnce() -> Command,
    ) -> cl_int {
        self.record_if_ok(status, || {
            let buffer = self.objects.command_buffers.get(buffer)?;
            // SAFETY: by this function's contract; a command buffer keeps its queues alive.
            let queue = unsafe { Live::new(queue.non_null().unwrap_or(buffer.queue)) };
            let queue = self.object::<Queue>(queue).life.id;
            buffer.push(Command { queue, ..describe() });
            None
        })
    }
}
