//! Lets the module that launches the kernels reach the hooks without [`super::dispatch`].
//!
//! Which loader a call is meant for depends on its caller. Nearly all calls come from one module, so
//! each exported symbol compares its return address with that module's, and jumps.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::linked;
use crate::driver::{Function, Route, STUBS_PER_ROUTE};

/// The machine code of [`super::stubs`] reads this.
#[repr(C)]
pub struct Direct {
    /// The module's addresses. They are set once, the length last.
    pub first_address: AtomicUsize,
    pub length: AtomicUsize,
    /// By function; null until the module has called it once the long way.
    pub hooks: [AtomicPtr<c_void>; STUBS_PER_ROUTE],
}

pub static DIRECT: Direct = Direct {
    first_address: AtomicUsize::new(0),
    length: AtomicUsize::new(0),
    hooks: [const { AtomicPtr::new(std::ptr::null_mut()) }; STUBS_PER_ROUTE],
};

impl Direct {
    /// Takes a call of an exported symbol that has come the long way.
    #[inline(always)]
    pub fn offer(
        &self,
        function: Function,
        hook: *const c_void,
        route: &'static Route,
        caller: usize,
    ) {
        let length = self.length.load(Acquire);
        if caller.wrapping_sub(self.first_address.load(Relaxed)) < length {
            self.hooks[function as usize].store(hook.cast_mut(), Release);
        } else if length == 0 && function == Function::clEnqueueNDRangeKernel {
            self.choose(route, linked::callers_like(caller, route));
        }
    }

    #[cold]
    fn choose(&self, route: &'static Route, callers: Range<usize>) {
        if route.claim_direct_calls() {
            self.first_address.store(callers.start, Relaxed);
            self.length.store(callers.len(), Release);
        }
    }
}
