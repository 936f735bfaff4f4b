//! Says where each call goes: to its hook, or straight on.

use std::ffi::c_void;

use opencl_sys::{CL_INVALID_OPERATION, cl_int};

use super::direct::DIRECT;
use super::{dlsym, linked};
use crate::base::guard::guarded;
use crate::base::settings::Settings;
use crate::driver::scope::{Arrival, Scope};
use crate::driver::{CommandBufferAbi, Function, Route, STUBS_PER_ROUTE, Unseen, with_functions};
use crate::hooks;

macro_rules! define_hook_of {
    (
        core { $($core_module:ident::$core:ident,)* }
        extensions { $($extension_module:ident::$extension:ident,)* }
        recorded_commands { $($recorded:ident,)* }
    ) => {
        fn hook_of(function: Function, abi: CommandBufferAbi) -> *const c_void {
            match (function, abi) {
                $((Function::$core, _) => hooks::$core_module::$core as _,)*
                $((Function::$extension, _) => hooks::$extension_module::$extension as _,)*
                $((Function::$recorded, CommandBufferAbi::Early) => {
                    hooks::recorded_command::$recorded::early as _
                })*
                $((Function::$recorded, _) => hooks::recorded_command::$recorded::current as _,)*
            }
        }
    };
}
with_functions!(define_hook_of);

/// For the call with these two arguments that came through stub `number`.
pub extern "C" fn dispatch(
    first: usize,
    second: usize,
    number: usize,
    caller: usize,
) -> *const c_void {
    let Some(function) = Function::from_index(number % STUBS_PER_ROUTE) else {
        return dlsym::dispatch(first as _, second as _, caller);
    };
    let route = match number / STUBS_PER_ROUTE {
        0 => linked::route_of(caller),
        number => Route::numbered(number),
    };
    let Some(route) = route.filter(|route| !route.target(function).is_null()) else {
        return unavailable as _;
    };
    if Settings::get().is_none() {
        return route.target(function);
    }
    let hook = hook_of(function, route.command_buffer_abi);
    if number < STUBS_PER_ROUTE {
        DIRECT.offer(function, hook, route, caller);
    }
    Arrival::announce(route);
    hook
}

/// The same for an extension function that we have no hook for.
pub extern "C" fn dispatch_unseen(first: usize, second: usize, number: usize) -> *const c_void {
    let (function, _outer) = (Unseen::of_stub(number), Scope::Recorder.enter());
    guarded(|| hooks::unseen::note_call(function, first, second));
    function.target as _
}

/// Reached only through a weak reference to a function that no loaded library has.
extern "C" fn unavailable() -> cl_int {
    CL_INVALID_OPERATION
}
