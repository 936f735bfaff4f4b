//! The functions that add a command to a command buffer, in both of their signatures.

use clscope_format::{Command, CommandKind};
use opencl_sys::{cl_int, cl_uint};

use super::transfer::{copy, copy_from_image, copy_to_image, fill, pixels, range, rect};
use super::{Opaque, Sizes};
use crate::driver::{Handle, Live};
use crate::objects::Memory;

/// Defines a module with the hooks `early` and `current`, which has one parameter more.
macro_rules! recorded_hook {
    ($name:ident($($parameter:ident: $type:ty),*), |$call:ident $(, $memory:ident)*| $command:expr) => {
        pub mod $name {
            use super::*;

            recorded_hook!(@as early of $name($($parameter: $type),*), |$call $(, $memory)*| $command);
            recorded_hook!(
                @as current of $name(properties: Opaque $(, $parameter: $type)*), |$call $(, $memory)*| $command
            );
        }
    };
    (@as $name:ident of $function:ident($($parameter:ident: $type:ty),*), |$call:ident $(, $memory:ident)*| $command:expr) => {
        hook!(
            @as $name of $function(
                command_buffer: Handle, queue: Handle, $($parameter: $type,)* wait_count: cl_uint,
                wait_list: Opaque, point_out: Opaque, mutable_out: Opaque
            ) -> cl_int,
            |$call, real| {
                let status = $call.forward(|| real(
                    command_buffer, queue, $($parameter,)* wait_count, wait_list, point_out,
                    mutable_out,
                ));
                $call.record_into(command_buffer, queue, status, || {
                    $(let $memory = &$call.object::<Memory>(Live::new($memory));)*
                    $command
                })
            }
        );
    };
}

recorded_hook!(clCommandBarrierWithWaitListKHR(), |call| {
    Command { kind: CommandKind::Barrier, ..Command::default() }
});
recorded_hook!(
    clCommandCopyBufferKHR(source: Handle, target: Handle, from: usize, to: usize, size: usize),
    |call, source, target| copy(range(source, from, size), range(target, to, size))
);
recorded_hook!(
    clCommandCopyBufferRectKHR(
        source: Handle, target: Handle, from: Sizes, to: Sizes, region: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize
    ),
    |call, source, target| copy(
        rect(source, from, region, [from_row, from_slice]),
        rect(target, to, region, [to_row, to_slice]),
    )
);
recorded_hook!(
    clCommandCopyBufferToImageKHR(
        buffer: Handle, image: Handle, from: usize, to: Sizes, region: Sizes
    ),
    |call, buffer, image| copy_to_image(buffer, from, pixels(image, to, region))
);
recorded_hook!(
    clCommandCopyImageKHR(source: Handle, target: Handle, from: Sizes, to: Sizes, region: Sizes),
    |call, source, target| copy(pixels(source, from, region), pixels(target, to, region))
);
recorded_hook!(
    clCommandCopyImageToBufferKHR(
        image: Handle, buffer: Handle, from: Sizes, region: Sizes, to: usize
    ),
    |call, image, buffer| copy_from_image(pixels(image, from, region), buffer, to)
);
recorded_hook!(
    clCommandFillBufferKHR(
        buffer: Handle, pattern: Opaque, pattern_size: usize, offset: usize, size: usize
    ),
    |call, buffer| fill(range(buffer, offset, size))
);
recorded_hook!(
    clCommandFillImageKHR(image: Handle, color: Opaque, origin: Sizes, region: Sizes),
    |call, image| fill(pixels(image, origin, region))
);
recorded_hook!(clCommandSVMMemcpyKHR(target: Opaque, source: Opaque, size: usize), |call| {
    call.copy_pointers(target, source, size)
});
recorded_hook!(
    clCommandSVMMemFillKHR(target: Opaque, pattern: Opaque, pattern_size: usize, size: usize),
    |call| call.fill_pointer(target, size)
);
