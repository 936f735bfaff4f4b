//! Making buffers, images and pipes.

use opencl_sys::{CL_MEM_REFERENCE_COUNT, cl_int, cl_uint};

use super::Opaque;
use crate::driver::Handle;
use crate::session::guarded;
use crate::timing::{Sweep, collect_everywhere};

create_hook!(
    clCreateBuffer(context: Handle, flags: u64, size: usize, host: Opaque),
    |call, buffer| {
        call.add_buffer(buffer, context, flags, size, host)
    }
);
create_hook!(
    clCreateBufferWithProperties | clCreateBufferWithPropertiesINTEL
        (context: Handle, properties: Opaque, flags: u64, size: usize, host: Opaque),
    |call, buffer| call.add_buffer(buffer, context, flags, size, host)
);
create_hook!(
    clCreateBufferNV(context: Handle, flags: u64, vendor_flags: u64, size: usize, host: Opaque),
    |call, buffer| call.add_buffer(buffer, context, flags, size, host)
);
create_hook!(
    clCreateSubBuffer(parent: Handle, flags: u64, kind: cl_uint, region: Opaque),
    |call, buffer| call.add_memory(buffer)
);
create_hook!(
    clCreateImage(context: Handle, flags: u64, format: Opaque, shape: Opaque, host: Opaque),
    |call, image| call.add_memory(image)
);
create_hook!(
    clCreateImageWithProperties(
        context: Handle, properties: Opaque, flags: u64, format: Opaque, shape: Opaque, host: Opaque
    ),
    |call, image| call.add_memory(image)
);
create_hook!(
    clCreateImage2D(
        context: Handle, flags: u64, format: Opaque, width: usize, height: usize, row_pitch: usize,
        host: Opaque
    ),
    |call, image| call.add_memory(image)
);
create_hook!(
    clCreateImage3D(
        context: Handle, flags: u64, format: Opaque, width: usize, height: usize, depth: usize,
        row_pitch: usize, slice_pitch: usize, host: Opaque
    ),
    |call, image| call.add_memory(image)
);
create_hook!(
    clCreatePipe(
        context: Handle, flags: u64, packet: cl_uint, packets: cl_uint, properties: Opaque
    ),
    |call, pipe| call.add_memory(pipe)
);

hook!(
    clGetMemObjectInfo(
        memory: Handle, name: cl_uint, size: usize, value: Opaque, size_out: Opaque
    ) -> cl_int,
    |call, real| {
        if name == CL_MEM_REFERENCE_COUNT {
            guarded(|| collect_everywhere(call.thread, Sweep::AFTER_WAIT));
        }
        call.plain(|| real(memory, name, size, value, size_out))
    }
);
