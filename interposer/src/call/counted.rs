//! A call that is only counted, unless it fails: see [`crate::journal::Folds`].
//!
//! It reads no clock and keeps its state in registers, which makes it several times cheaper than an
//! [`ActiveCall`]. A hook tries this way first, and takes the other for whatever is unusual.

use std::ffi::c_void;

use clscope_format::journal::OpenCall;
use opencl_sys::{CL_SUCCESS, cl_int};

use super::active::ActiveCall;
use super::thread::Thread;
use crate::driver::Function;
use crate::driver::scope::{Arrival, Scope};
use crate::journal::Turn;

pub struct CountedCall {
    pub thread: &'static Thread,
    arrival: Arrival,
    /// How many calls this one stands for, if its cost is being measured; otherwise 0.
    weight: u32,
}

impl CountedCall {
    /// `None` where the call is to be recorded.
    #[inline(always)]
    pub fn begin(function: Function, parameters: &[u64]) -> Option<Self> {
        let thread = Thread::existing()?;
        let Turn::Count { weight } = thread.folds.turn(function) else { return None };
        if !thread.is_between_calls() {
            return None;
        }
        if weight != 0 {
            thread.begin_draw();
        }
        Scope::Recorder.set();
        Some(Self { thread, arrival: Arrival::take(function, parameters), weight })
    }

    /// The real function.
    #[inline(always)]
    pub fn target(&self) -> *const c_void {
        self.arrival.route.next(self.arrival.function)
    }

    #[inline(always)]
    pub fn forward(&self, real: impl FnOnce() -> cl_int) -> cl_int {
        let Self { thread, arrival, weight } = *self;
        let (function, begin_ns) = (arrival.function as u64, thread.clock.last_ns());
        thread.journal.set_open_call(OpenCall { function, begin_ns });
        Scope::Driver(arrival).set();
        let status = thread.in_driver(weight != 0, real);
        Scope::Recorder.set();
        thread.journal.set_open_call(OpenCall::default());
        status
    }

    /// For a call that has not been forwarded, and goes the other way.
    #[inline(always)]
    pub fn give_up(self) {
        Arrival::announce(self.arrival.route);
        Scope::Program.set();
    }

    /// Returns the call as one to record, if it has failed.
    #[inline(always)]
    pub fn end(self, status: cl_int) -> Option<Arrival> {
        let Self { thread, arrival, weight } = self;
        if status == CL_SUCCESS {
            thread.folds.count(arrival.function, thread.clock.last_ns());
        }
        if weight != 0 {
            thread.end_draw(weight, None);
        }
        Scope::Program.set();
        (status != CL_SUCCESS).then_some(arrival)
    }
}

impl ActiveCall {
    /// Records a call that took a short way, and has failed. It gets no duration.
    #[cold]
    pub fn of_failure(arrival: Arrival, status: cl_int, describe: impl FnOnce(&Self)) {
        let call = Self::begin(arrival);
        call.clock();
        call.record_plain(status);
        describe(&call);
        call.settle();
    }
}
