//! Whose code a thread is running.
//!
//! A call may pass several of our ways in, a driver may call another driver, and either may call
//! the program back. The scope tells these apart, so that each of the program's calls is recorded
//! once, ours are not recorded, and we make none inside a callback.

use std::cell::Cell;

use super::function::Function;
use super::route::Route;
use crate::base::exit::is_abandoned;

/// A call on its way to a hook.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub route: &'static Route,
    pub function: Function,
    /// The low half of the first argument: the rest may be junk.
    pub first_argument: u32,
}

impl Arrival {
    /// The call that [`Self::admit`] has just let through to a hook.
    pub fn current() -> Self {
        // A hook is reached by no other way.
        THREAD.with(|thread| thread.arrival.get()).unwrap_or_else(|| std::process::abort())
    }

    /// Whether the call is one to record, and so goes to its hook.
    #[inline(always)]
    pub fn admit(self) -> bool {
        THREAD.with(|thread| match thread.scope.get() {
            Scope::Recorder => false,
            _ if is_abandoned() => false,
            Scope::Driver(outer) if self.repeats(outer) => false,
            _ => {
                thread.arrival.set(Some(self));
                true
            }
        })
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

/// While one exists, the thread is inside a callback from the driver.
#[must_use]
pub struct InCallback {
    was_in_one: bool,
}

impl InCallback {
    pub fn enter() -> Self {
        Self { was_in_one: THREAD.with(|thread| thread.is_in_callback.replace(true)) }
    }

    #[inline(always)]
    pub fn now() -> bool {
        THREAD.with(|thread| thread.is_in_callback.get())
    }
}

impl Drop for InCallback {
    fn drop(&mut self) {
        THREAD.with(|thread| thread.is_in_callback.set(self.was_in_one));
    }
}

struct ThreadScope {
    scope: Cell<Scope>,
    arrival: Cell<Option<Arrival>>,
    is_in_callback: Cell<bool>,
}

thread_local! {
    // It has no destructor, so it still works in exit handlers.
    static THREAD: ThreadScope = const {
        ThreadScope {
            scope: Cell::new(Scope::Program),
            arrival: Cell::new(None),
            is_in_callback: Cell::new(false),
        }
    };
}
