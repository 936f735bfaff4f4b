//! The ways in, and the rule that a call is recorded once however many of them it passes.
//!
//! | the program                        | arrives through                    |
//! | ---------------------------------- | ---------------------------------- |
//! | is linked to a loader              | an exported symbol ([`linked`])    |
//! | opens a loader with `dlopen`       | our `dlsym` ([`dlsym`])            |
//! | does neither, or has no preload    | the loader's layers ([`layer`])    |
//! | asks for an extension function     | `hooks::extension`                 |

mod dlsym;
mod layer;
mod linked;
pub mod module;
mod route;
mod stubs;

use std::cell::Cell;
use std::ffi::c_void;

use opencl_sys::{CL_INVALID_OPERATION, cl_int};
pub use route::{Route, Source};
pub(crate) use stubs::{export, stub, trampoline};

use crate::api::Function;
use crate::settings::Settings;
use stubs::STUBS_PER_ROUTE;

/// A call on its way to a hook.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub route: &'static Route,
    pub function: Function,
    /// The low half of the first argument: the rest may be junk.
    first_argument: u32,
}

impl Arrival {
    /// The call that [`dispatch`] has just sent to a hook.
    pub fn current() -> Self {
        // A hook is reached through `dispatch` alone, which has set this.
        THREAD.with(|thread| thread.arrival.get()).unwrap_or_else(|| std::process::abort())
    }

    /// Whether this is `outer` again, at another way in further down.
    fn repeats(self, outer: Self) -> bool {
        let is_same =
            self.function == outer.function && self.first_argument == outer.first_argument;
        let is_below = self.route.is_layer() && !outer.route.is_layer();
        // The loader has passed a handle on as it was, so nothing in between wraps handles.
        if is_same && is_below && self.function == Function::clCreateKernel {
            outer.route.note_leads_to(self.route);
        }
        is_same || is_below
    }
}

/// Whose code a thread is running.
#[derive(Clone, Copy)]
pub enum Scope {
    Program,
    /// Ours. The OpenCL calls that it makes are not recorded.
    Recorder,
    /// The driver's, for this call.
    Driver(Arrival),
}

impl Scope {
    pub fn current() -> Self {
        THREAD.with(|thread| thread.scope.get())
    }

    pub fn set(self) {
        THREAD.with(|thread| thread.scope.set(self));
    }

    /// Sets the scope until the result is dropped.
    pub fn enter(self) -> OuterScope {
        OuterScope(THREAD.with(|thread| thread.scope.replace(self)))
    }
}

#[must_use]
pub struct OuterScope(Scope);

impl Drop for OuterScope {
    fn drop(&mut self) {
        self.0.set();
    }
}

struct ThreadEntry {
    scope: Cell<Scope>,
    arrival: Cell<Option<Arrival>>,
}

thread_local! {
    // It has no destructor, so it still works in exit handlers.
    static THREAD: ThreadEntry =
        const { ThreadEntry { scope: Cell::new(Scope::Program), arrival: Cell::new(None) } };
}

/// Says where the call that came through stub `number` goes: to its hook, or straight on.
extern "C" fn dispatch(first: usize, second: usize, number: usize, caller: usize) -> *const c_void {
    let Some(function) = Function::from_index(number % STUBS_PER_ROUTE) else {
        return dlsym::dispatch(first as _, second as _, caller);
    };
    let route = Route::numbered(number / STUBS_PER_ROUTE).or_else(|| linked::route_of(caller));
    let Some(route) = route.filter(|route| !route.target(function).is_null()) else {
        return unavailable as _;
    };
    let arrival = Arrival { route, function, first_argument: first as u32 };
    THREAD.with(|thread| match thread.scope.get() {
        Scope::Recorder => route.target(function),
        Scope::Driver(outer) if arrival.repeats(outer) => route.target(function),
        _ if Settings::get().is_none() => route.target(function),
        _ => {
            thread.arrival.set(Some(arrival));
            function.hook(route.command_buffer_abi)
        }
    })
}

/// Reached only through a weak reference to a function that no loaded library has.
extern "C" fn unavailable() -> cl_int {
    CL_INVALID_OPERATION
}
