//! Maps and unmaps.

use std::cell::Cell;

use clscope_format::{Access, AccessMode, Command, CommandKind, HostMemory, ObjectId};
use opencl_sys::*;

use super::transfer::{bytes, moving};
use super::{Opaque, Sizes};
use crate::call::{ActiveCall, with_status};
use crate::driver::Handle;
use crate::enqueue::Enqueue;
use crate::objects::Mapping;

impl ActiveCall {
    /// Forwards and records a map that returns its pointer. `access` runs if it succeeded.
    ///
    /// # Safety
    /// `status_out` is null or valid.
    unsafe fn enqueue_map(
        &self,
        enqueue: Enqueue,
        (blocking, flags): (cl_bool, u64),
        status_out: *mut cl_int,
        real: impl FnOnce(*mut Handle, *mut cl_int) -> Opaque,
        access: impl FnOnce() -> Access,
    ) -> Opaque {
        let pointer = Cell::new(0);
        let real = |event| {
            // SAFETY: by this function's contract.
            let (mapped, status) = unsafe { with_status(status_out, |status| real(event, status)) };
            pointer.set(mapped);
            status
        };
        self.enqueue(enqueue, real, || self.map(blocking, flags, pointer.get(), Some(access())));
        pointer.get()
    }

    fn map(
        &self,
        blocking: cl_bool,
        flags: u64,
        pointer: Opaque,
        access: Option<Access>,
    ) -> Command {
        let mode = match flags {
            CL_MAP_READ => AccessMode::Read,
            CL_MAP_WRITE_INVALIDATE_REGION => AccessMode::Write,
            _ => AccessMode::ReadWrite,
        };
        let access = access.map(|access| Access { mode, ..access });
        if let Some(access) = access {
            self.objects
                .regions
                .map(pointer as u64, Mapping { access, host_bytes: bytes(&access) });
        }
        Command { blocking: blocking != CL_FALSE, ..mapped(CommandKind::Map, pointer, access) }
    }

    fn unmap(&self, pointer: Opaque, memory: Option<ObjectId>) -> Command {
        let mapping = memory.and_then(|memory| self.objects.regions.unmap(pointer as u64, memory));
        mapped(CommandKind::Unmap, pointer, mapping.map(|mapping| mapping.access))
    }
}

fn mapped(kind: CommandKind, pointer: Opaque, access: Option<Access>) -> Command {
    let host = Some(HostMemory { address: pointer as u64, pinned: true });
    Command { kind, host, ..access.map(|access| moving(kind, access)).unwrap_or_default() }
}

hook!(
    clEnqueueMapBuffer(
        queue: Handle, buffer: Handle, blocking: cl_bool, flags: u64, offset: usize, size: usize,
        wait_count: cl_uint, wait_list: *const Handle, event_out: *mut Handle,
        status_out: *mut cl_int
    ) -> Opaque,
    |call, real| call.enqueue_map(
        Enqueue::new(queue, wait_count, wait_list, event_out),
        (blocking, flags),
        status_out,
        |event, status| {
            real(queue, buffer, blocking, flags, offset, size, wait_count, wait_list, event, status)
        },
        || call.range(buffer, offset, size),
    )
);

hook!(
    clEnqueueMapImage(
        queue: Handle, image: Handle, blocking: cl_bool, flags: u64, origin: Sizes, region: Sizes,
        row_pitch_out: Opaque, slice_pitch_out: Opaque, wait_count: cl_uint,
        wait_list: *const Handle, event_out: *mut Handle, status_out: *mut cl_int
    ) -> Opaque,
    |call, real| call.enqueue_map(
        Enqueue::new(queue, wait_count, wait_list, event_out),
        (blocking, flags),
        status_out,
        |event, status| real(
            queue, image, blocking, flags, origin, region, row_pitch_out, slice_pitch_out,
            wait_count, wait_list, event, status,
        ),
        || call.pixels(image, origin, region),
    )
);

enqueue_hook!(clEnqueueUnmapMemObject(memory: Handle, pointer: Opaque), |call| {
    call.unmap(pointer, Some(call.memory(memory).life.id))
});
enqueue_hook!(clEnqueueSVMMap(blocking: cl_bool, flags: u64, pointer: Opaque, size: usize), |call| {
    call.map(blocking, flags, pointer, call.pointed(pointer, size))
});
enqueue_hook!(clEnqueueSVMUnmap(pointer: Opaque), |call| {
    call.unmap(pointer, call.pointed(pointer, 0).map(|access| access.memory))
});
