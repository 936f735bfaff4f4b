//! Commands on buffers.

use clscope_format::AccessMode;
use opencl_sys::{cl_bool, cl_int, cl_uint};

use super::transfer::{copy, fill, migration};
use super::{Opaque, Sizes};
use crate::driver::{Handle, array};

enqueue_hook!(
    clEnqueueReadBuffer(
        buffer: Handle, blocking: cl_bool, offset: usize, size: usize, host: Opaque
    ),
    |call| call.read(blocking, call.range(buffer, offset, size), host)
);
enqueue_hook!(
    clEnqueueWriteBuffer(
        buffer: Handle, blocking: cl_bool, offset: usize, size: usize, host: Opaque
    ),
    |call| call.write(blocking, call.range(buffer, offset, size), host)
);
enqueue_hook!(
    clEnqueueCopyBuffer(source: Handle, target: Handle, from: usize, to: usize, size: usize),
    |call| copy(call.range(source, from, size), call.range(target, to, size))
);
enqueue_hook!(
    clEnqueueFillBuffer(
        buffer: Handle, pattern: Opaque, pattern_size: usize, offset: usize, size: usize
    ),
    |call| fill(call.range(buffer, offset, size))
);
enqueue_hook!(
    clEnqueueReadBufferRect(
        buffer: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
        row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize,
        host: Opaque
    ),
    |call| call.read(blocking, call.rect(buffer, origin, region, [row_pitch, slice_pitch]), host)
);
enqueue_hook!(
    clEnqueueWriteBufferRect(
        buffer: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
        row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize,
        host: Opaque
    ),
    |call| call.write(blocking, call.rect(buffer, origin, region, [row_pitch, slice_pitch]), host)
);
enqueue_hook!(
    clEnqueueCopyBufferRect(
        source: Handle, target: Handle, from: Sizes, to: Sizes, region: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize
    ),
    |call| copy(
        call.rect(source, from, region, [from_row, from_slice]),
        call.rect(target, to, region, [to_row, to_slice]),
    )
);
enqueue_hook!(
    clEnqueueMigrateMemObjects | clEnqueueMigrateMemObjectEXT(
        count: cl_uint, list: *const Handle, flags: u64
    ),
    |call| {
        let whole = |&memory| call.memory(memory).whole(AccessMode::Read);
        migration(flags, array(list, count).iter().map(whole))
    }
);
