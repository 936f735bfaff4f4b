//! One hook for each function in [`crate::driver::Function`], by topic.

#![allow(non_snake_case, clippy::too_many_arguments)]

/// Defines the hook for one or more functions with the same signature. In the body, the first name
/// is the [`crate::call::ActiveCall`] and the second is the real function.
///
/// A function whose calls may be only counted has a second body, for a [`crate::call::CountedCall`].
/// It gives the call's status, or `None` without having forwarded it.
macro_rules! hook {
    (
        @as $name:ident of $function:ident ($($parameter:ident: $type:ty),*) -> cl_int,
        |$call:ident, $real:ident| $body:expr, counted $counted:expr
    ) => {
        pub unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> cl_int {
            hook!(
                @as recorded of $function ($($parameter: $type),*) -> cl_int, |$call, $real| $body
            );
            let function = $crate::driver::Function::$function;
            let parameters = || [$($crate::describe::word($parameter)),*];
            // SAFETY: as in `recorded`.
            unsafe {
                let Some($call) = $crate::call::CountedCall::begin(function, &parameters()) else {
                    return recorded($($parameter),*);
                };
                let $real: unsafe extern "C-unwind" fn($($type),*) -> cl_int =
                    std::mem::transmute($call.target());
                let Some(status) = $crate::hooks::run(#[inline(always)] || $counted) else {
                    $call.give_up();
                    return recorded($($parameter),*);
                };
                if let Some(arrival) = $call.end(status) {
                    let parameters = parameters();
                    let describe = |call: &$crate::call::ActiveCall| call.describe_refusal(&parameters);
                    $crate::call::ActiveCall::of_failure(arrival, status, describe);
                }
                status
            }
        }
    };
    (
        @as $name:ident of $function:ident
        ($($parameter:ident: $type:ty),*) $(-> $result:ty)?, |$call:ident, $real:ident| $body:expr
    ) => {
        #[inline(never)]
        pub unsafe extern "C-unwind" fn $name($($parameter: $type),*) $(-> $result)? {
            let parameters = || [$($crate::describe::word($parameter)),*];
            let arrival = $crate::driver::scope::Arrival::take(
                $crate::driver::Function::$function,
                &parameters(),
            );
            // SAFETY: the target has this signature. The body passes on the program's arguments,
            // and reads through its pointers only what OpenCL has the driver read. It takes a handle
            // for `Live` once the driver has accepted or made it: the program keeps such an object
            // until the call returns, unless the call may block or call back, where we pin it.
            unsafe {
                let $real: unsafe extern "C-unwind" fn($($type),*) $(-> $result)? =
                    std::mem::transmute(arrival.route.next(arrival.function));
                if !arrival.is_recorded() {
                    return $real($($parameter),*);
                }
                let $call = $crate::call::ActiveCall::begin(arrival);
                let result = $crate::hooks::run(#[inline(always)] || {
                    let result = $body;
                    if $call.status.get() != opencl_sys::CL_SUCCESS {
                        $call.describe_refusal(&parameters());
                    }
                    result
                });
                $call.settle();
                result
            }
        }
    };
    ($name:ident | $($rest:tt)*) => {
        hook!(@first $name | $($rest)*);
        hook!($($rest)*);
    };
    (@first $name:ident | $other:ident $($rest:tt)*) => { hook!(@first $name $($rest)*); };
    ($(@first)? $name:ident ($($parameters:tt)*) $($rest:tt)*) => {
        hook!(@as $name of $name ($($parameters)*) $($rest)*);
    };
}

/// Defines the hook for a function that takes a queue, these parameters, a wait list and an event.
/// The body describes the command, and runs once the driver has accepted it. The parameters that
/// are named after the call have become a `Memory` by then, or with `[count]` a list of them.
/// `sized` names the parameter that holds its bytes. `first` names a method of the call to run before it.
macro_rules! enqueue_hook {
    (
        $($name:ident)|+ ($($parameter:ident: $type:ty),*) $(blocks if $blocking:ident)? $(sized $size:ident)?
        $(=> first $first:ident($($given:ident),*))?,
        |$call:ident $(, $memory:ident $([$count:ident])?)*| $command:expr
    ) => {
        hook!(
            $($name)|+ (
                queue: Handle, $($parameter: $type,)* wait_count: cl_uint,
                wait_list: *const Handle, event_out: *mut Handle
            ) -> cl_int,
            |$call, real| {
                $($call.$first($($given),*);)?
                let enqueue = $crate::hooks::enqueue::Enqueue::new(queue, wait_count, wait_list, event_out);
                let real = |event| real(queue, $($parameter,)* wait_count, wait_list, event);
                $(let $memory = memory_parameter!(before $call, $memory $(, $count)?);)*
                $call.enqueue(enqueue$(.blocking($blocking))?$(.sized($size))?, real, || {
                    $(let $memory = memory_parameter!(accepted $call, $memory $(, $count)?);)*
                    $command
                })
            }
        );
    };
}

/// The two steps from a handle, or a list of them, to what we know of it.
macro_rules! memory_parameter {
    (before $call:ident, $handle:ident) => {
        $call.uses::<$crate::objects::Memory>($handle)
    };
    (accepted $call:ident, $used:ident) => {
        $used.accepted(&$call)
    };
    (before $call:ident, $list:ident, $count:ident) => {{
        let handles = $crate::driver::array($list, $count).iter().filter_map(|h| h.non_null());
        Vec::from_iter(handles.map(|handle| memory_parameter!(before $call, handle)))
    }};
    (accepted $call:ident, $list:ident, $count:ident) => {
        $list.iter().map(|used| memory_parameter!(accepted $call, used))
    };
}

/// Defines the hook for a function that takes these parameters and a place for its status, and
/// makes one object. The body enters it in its table.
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
mod enqueue;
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
mod quiet_launch;
pub mod recorded_command;
pub mod semaphore;
pub mod sharing;
mod transfer;
pub mod unseen;

/// Runs a hook's body, which may `return`.
#[inline(always)]
fn run<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// A pointer that we pass on, and never read through.
type Opaque = usize;
/// The program's array of up to three sizes.
type Sizes = *const usize;
