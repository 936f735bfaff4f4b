//! The functions that add a command to a command buffer, in both of their signatures.

use clscope_format::{Command, CommandKind};
use opencl_sys::{CL_FALSE, cl_int, cl_uint};

use super::transfer::{copy, fill};
use super::{Opaque, Sizes};
use crate::driver::Handle;

/// Defines a module with the hooks `early` and `current`, which has one parameter more.
macro_rules! recorded_hook {
    ($name:ident($($parameter:ident: $type:ty),*), |$call:ident| $command:expr) => {
        pub mod $name {
            use super::*;

            recorded_hook!(@as early($($parameter: $type),*), |$call| $command);
            recorded_hook!(
                @as current(properties: Opaque $(, $parameter: $type)*), |$call| $command
            );
        }
    };
    (@as $name:ident($($parameter:ident: $type:ty),*), |$call:ident| $command:expr) => {
        hook!(
            $name(
                command_buffer: Handle, queue: Handle, $($parameter: $type,)* wait_count: cl_uint,
                wait_list: Opaque, point_out: Opaque, mutable_out: Opaque
            ) -> cl_int,
            |$call, real| {
                let status = $call.forward(|| real(
                    command_buffer, queue, $($parameter,)* wait_count, wait_list, point_out,
                    mutable_out,
                ));
                $call.record_into(command_buffer, queue, status, || $command)
            }
        );
    };
}

recorded_hook!(clCommandBarrierWithWaitListKHR(), |call| {
    Command { kind: CommandKind::Barrier, ..Command::default() }
});
recorded_hook!(
    clCommandCopyBufferKHR(source: Handle, target: Handle, from: usize, to: usize, size: usize),
    |call| copy(call.range(source, from, size), call.range(target, to, size))
);
recorded_hook!(
    clCommandCopyBufferRectKHR(
        source: Handle, target: Handle, from: Sizes, to: Sizes, region: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize
    ),
    |call| copy(
        call.rect(source, from, region, [from_row, from_slice]),
        call.rect(target, to, region, [to_row, to_slice]),
    )
);
recorded_hook!(
    clCommandCopyBufferToImageKHR(
        buffer: Handle, image: Handle, from: usize, to: Sizes, region: Sizes
    ),
    |call| call.copy_to_image(buffer, from, call.pixels(image, to, region))
);
recorded_hook!(
    clCommandCopyImageKHR(source: Handle, target: Handle, from: Sizes, to: Sizes, region: Sizes),
    |call| copy(call.pixels(source, from, region), call.pixels(target, to, region))
);
recorded_hook!(
    clCommandCopyImageToBufferKHR(
        image: Handle, buffer: Handle, from: Sizes, region: Sizes, to: usize
    ),
    |call| call.copy_from_image(call.pixels(image, from, region), buffer, to)
);
recorded_hook!(
    clCommandFillBufferKHR(
        buffer: Handle, pattern: Opaque, pattern_size: usize, offset: usize, size: usize
    ),
    |call| fill(call.range(buffer, offset, size))
);
recorded_hook!(
    clCommandFillImageKHR(image: Handle, color: Opaque, origin: Sizes, region: Sizes),
    |call| fill(call.pixels(image, origin, region))
);
recorded_hook!(clCommandSVMMemcpyKHR(target: Opaque, source: Opaque, size: usize), |call| {
    call.copy_pointers(CL_FALSE, target, source, size)
});
recorded_hook!(
    clCommandSVMMemFillKHR(target: Opaque, pattern: Opaque, pattern_size: usize, size: usize),
    |call| call.fill_pointer(target, size)
);
