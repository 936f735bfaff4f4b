//! Maps and unmaps.

use std::cell::Cell;

use clscope_format::{
    Access, AccessMode, Command, CommandKind, HostMemory, MappedBothWays, ObjectId,
};
use opencl_sys::*;

use super::enqueue::Enqueue;
use super::transfer::{bytes, moving, pixels, range};
use super::{Opaque, Sizes};
use crate::call::{ActiveCall, with_status};
use crate::driver::Handle;
use crate::objects::{Mapping, Memory};

impl ActiveCall {
    /// Forwards and records a map that returns its pointer. `access` runs if it succeeded.
    ///
    /// # Safety
    /// `real` passes `memory` to the driver, and `status_out` is null or valid.
    unsafe fn enqueue_map(
        &self,
        enqueue: Enqueue,
        (memory, flags): (Handle, u64),
        status_out: *mut cl_int,
        real: impl Fn(*mut Handle, *mut cl_int) -> Opaque,
        access: impl FnOnce(&Memory) -> Access,
    ) -> Opaque {
        let (memory, pointer) = (self.uses::<Memory>(memory), Cell::new(0));
        // SAFETY: by this function's contract.
        unsafe {
            let real = |event| {
                let (mapped, status) = with_status(status_out, |status| real(event, status));
                pointer.set(mapped);
                status
            };
            let describe = || self.map(flags, pointer.get(), Some(access(memory.accepted(self))));
            let status = self.enqueue(enqueue, real, describe);
            // It may be that of the first of two attempts.
            if status != CL_SUCCESS && !status_out.is_null() {
                *status_out = status;
            }
        }
        pointer.get()
    }

    fn map(&self, flags: u64, pointer: Opaque, access: Option<Access>) -> Command {
        let mode = match flags {
            CL_MAP_READ => AccessMode::Read,
            CL_MAP_WRITE_INVALIDATE_REGION => AccessMode::Write,
            _ => AccessMode::ReadWrite,
        };
        let access = access.map(|access| Access { mode, ..access });
        if let Some(access) = access {
            if flags == CL_MAP_READ | CL_MAP_WRITE {
                self.describe_by(&MappedBothWays { memory: access.memory });
            }
            self.objects
                .regions
                .map(pointer as u64, Mapping { access, host_bytes: bytes(&access) });
        }
        mapped(CommandKind::Map, pointer, access)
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
        Enqueue::new(queue, wait_count, wait_list, event_out).blocking(blocking).sized(size),
        (buffer, flags),
        status_out,
        |event, status| {
            real(queue, buffer, blocking, flags, offset, size, wait_count, wait_list, event, status)
        },
        |buffer| range(buffer, offset, size),
    )
);

hook!(
    clEnqueueMapImage(
        queue: Handle, image: Handle, blocking: cl_bool, flags: u64, origin: Sizes, region: Sizes,
        row_pitch_out: Sizes, slice_pitch_out: Sizes, wait_count: cl_uint,
        wait_list: *const Handle, event_out: *mut Handle, status_out: *mut cl_int
    ) -> Opaque,
    |call, real| call.enqueue_map(
        Enqueue::new(queue, wait_count, wait_list, event_out).blocking(blocking),
        (image, flags),
        status_out,
        |event, status| real(
            queue, image, blocking, flags, origin, region, row_pitch_out, slice_pitch_out,
            wait_count, wait_list, event, status,
        ),
        |image| {
            let pitches = [row_pitch_out, slice_pitch_out].map(|out| out.as_ref().copied().unwrap_or(0));
            call.host_box(0, (std::ptr::null(), region), image.shape.element_bytes, pitches);
            pixels(image, origin, region)
        },
    )
);

enqueue_hook!(
    clEnqueueUnmapMemObject(memory: Handle, pointer: Opaque) => first before_unmap(pointer),
    |call, memory| call.unmap(pointer, Some(memory.life.id))
);
enqueue_hook!(
    clEnqueueSVMMap | clEnqueueSVMMapARM
        (blocking: cl_bool, flags: u64, pointer: Opaque, size: usize) blocks if blocking sized size,
    |call| call.map(flags, pointer, call.pointed(pointer, size))
);
enqueue_hook!(
    clEnqueueSVMUnmap | clEnqueueSVMUnmapARM(pointer: Opaque) => first before_unmap(pointer),
    |call| call.unmap(pointer, call.pointed(pointer, 0).map(|access| access.memory))
);
