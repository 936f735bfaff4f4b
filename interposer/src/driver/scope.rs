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
    /// Says by which route the call has come that is about to jump to its hook.
    #[inline(always)]
    pub fn announce(route: &'static Route) {
        THREAD.with(|thread| thread.route.set(Some(route)));
    }

    /// The call that has just reached a hook. Without an announcement it has come straight from an
    /// exported symbol.
    #[inline(always)]
    pub fn take(function: Function, parameters: &[u64]) -> Self {
        let route = THREAD.with(|thread| thread.route.take()).or_else(Route::of_direct_calls);
        Self {
            // A hook is reached by no other way.
            route: route.unwrap_or_else(|| std::process::abort()),
            function,
            first_argument: parameters.first().map_or(0, |&first| first as u32),
        }
    }

    /// False for a call of our own, and for one that is being recorded already.
    #[inline(always)]
    pub fn is_recorded(self) -> bool {
        match Scope::current() {
            _ if is_abandoned() => false,
            Scope::Program => true,
            Scope::Recorder => false,
            Scope::Driver(outer) => !self.repeats(outer),
        }
    }

    /// Whether this is `outer` again, at another way in further down.
    #[inline(never)]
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
    #[inline(always)]
    pub fn current() -> Self {
        THREAD.with(|thread| thread.scope.get())
    }

    #[inline(always)]
    pub fn set(self) {
        THREAD.with(|thread| thread.scope.set(self));
    }

    /// Sets the scope until the result is dropped.
    #[inline(always)]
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
    route: Cell<Option<&'static Route>>,
    is_in_callback: Cell<bool>,
}

thread_local! {
    // It has no destructor, so it still works in exit handlers.
    static THREAD: ThreadScope = const {
        ThreadScope {
            scope: Cell::new(Scope::Program),
            route: Cell::new(None),
            is_in_callback: Cell::new(false),
        }
    };
}
