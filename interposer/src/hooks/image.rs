//! Commands on images.

use opencl_sys::{cl_bool, cl_int, cl_uint};

use super::transfer::{copy, fill};
use super::{Opaque, Sizes};
use crate::driver::Handle;

enqueue_hook!(
    clEnqueueReadImage(
        image: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row_pitch: usize,
        slice_pitch: usize, host: Opaque
    ),
    |call| call.read(blocking, call.pixels(image, origin, region), host)
);
enqueue_hook!(
    clEnqueueWriteImage(
        image: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row_pitch: usize,
        slice_pitch: usize, host: Opaque
    ),
    |call| call.write(blocking, call.pixels(image, origin, region), host)
);
enqueue_hook!(
    clEnqueueCopyImage(source: Handle, target: Handle, from: Sizes, to: Sizes, region: Sizes),
    |call| copy(call.pixels(source, from, region), call.pixels(target, to, region))
);
enqueue_hook!(
    clEnqueueCopyImageToBuffer(
        image: Handle, buffer: Handle, from: Sizes, region: Sizes, to: usize
    ),
    |call| call.copy_from_image(call.pixels(image, from, region), buffer, to)
);
enqueue_hook!(
    clEnqueueCopyBufferToImage(
        buffer: Handle, image: Handle, from: usize, to: Sizes, region: Sizes
    ),
    |call| call.copy_to_image(buffer, from, call.pixels(image, to, region))
);
enqueue_hook!(
    clEnqueueFillImage(image: Handle, color: Opaque, origin: Sizes, region: Sizes),
    |call| fill(call.pixels(image, origin, region))
);
