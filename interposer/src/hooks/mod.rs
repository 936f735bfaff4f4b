//! One hook for each function in [`crate::api`], by topic.

#![allow(non_snake_case, clippy::too_many_arguments)]

/// Defines the hook for one or more functions with the same signature. In the body, the first name
/// is the [`crate::call::ActiveCall`] and the second is the real function.
macro_rules! hook {
    (
        $name:ident $(| $alias:ident)* ($($parameter:ident: $type:ty),*) $(-> $result:ty)?,
        |$call:ident, $real:ident| $body:expr
    ) => {
        pub unsafe extern "C-unwind" fn $name($($parameter: $type),*) $(-> $result)? {
            let $call = $crate::call::ActiveCall::begin();
            // SAFETY: the target has this signature. The body passes on the program's arguments,
            // and reads through its pointers only what OpenCL has the driver read.
            unsafe {
                let $real: unsafe extern "C-unwind" fn($($type),*) $(-> $result)? =
                    std::mem::transmute($call.target());
                $body
            }
        }
        $(pub use $name as $alias;)*
    };
}

/// Defines the hook for a function that takes a queue, these parameters, a wait list and an event.
/// The body describes the command, and runs once the driver has accepted it.
macro_rules! enqueue_hook {
    ($($name:ident)|+ ($($parameter:ident: $type:ty),*), |$call:ident| $command:expr) => {
        hook!(
            $($name)|+ (
                queue: Handle, $($parameter: $type,)* wait_count: cl_uint,
                wait_list: *const Handle, event_out: *mut Handle
            ) -> cl_int,
            |$call, real| $call.enqueue(
                $crate::enqueue::Enqueue::new(queue, wait_count, wait_list, event_out),
                |event| real(queue, $($parameter,)* wait_count, wait_list, event),
                || $command,
            )
        );
    };
}

/// Defines the hook for a function that takes these parameters and a place for its status, and
/// makes one object. The body enters the new handle in its table.
macro_rules! create_hook {
    (
        $($name:ident)|+ ($($parameter:ident: $type:ty),*),
        |$call:ident, $handle:ident| $enter:expr
    ) => {
        hook!($($name)|+ ($($parameter: $type,)* status_out: *mut cl_int) -> Handle, |$call, real| {
            $call.create(status_out, |status| real($($parameter,)* status), |$handle| $enter)
        });
    };
}

pub mod buffer;
pub mod callback;
pub mod command_buffer;
pub mod context;
pub mod device;
pub mod event;
pub mod extension;
pub mod image;
pub mod kernel;
pub mod launch;
pub mod lifetime;
pub mod mapping;
pub mod memory;
pub mod order;
pub mod plain;
pub mod pointer;
pub mod program;
pub mod queue;
pub mod recorded_command;
pub mod sharing;
mod transfer;

/// A pointer that we pass on, and never read through.
type Opaque = usize;
/// The program's array of up to three sizes.
type Sizes = *const usize;
