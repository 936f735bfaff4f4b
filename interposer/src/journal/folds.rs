//! Only counts the calls that say nothing of time or order, under a budget and outside deep stretches.
//!
//! A real program makes five to forty such calls for each command: it sets arguments, asks for
//! properties, and copies handles. Each takes the driver less time than it would take us to record
//! it. So one in a few is recorded, and gives the time of those that are counted.

use std::cell::Cell;
use std::ops::Range;

use clscope_format::FoldedCalls;

use super::writer::Journal;
use crate::driver::Function::{self, *};

const FOLDED: [Function; 23] = [
    clSetKernelArg,
    clGetPlatformInfo,
    clGetDeviceInfo,
    clGetContextInfo,
    clGetCommandQueueInfo,
    clGetMemObjectInfo,
    clGetKernelInfo,
    clGetKernelWorkGroupInfo,
    clRetainDevice,
    clReleaseDevice,
    clRetainContext,
    clReleaseContext,
    clRetainCommandQueue,
    clReleaseCommandQueue,
    clRetainProgram,
    clReleaseProgram,
    clRetainKernel,
    clReleaseKernel,
    clRetainMemObject,
    clReleaseMemObject,
    clRetainEvent,
    clReleaseEvent,
    clGetEventProfilingInfo,
];
/// Each function's place in [`FOLDED`], and past its end for the others.
const PLACES: [u8; Function::COUNT] = {
    let (mut places, mut at) = ([u8::MAX; Function::COUNT], 0);
    while at < FOLDED.len() {
        places[FOLDED[at] as usize] = at as u8;
        at += 1;
    }
    places
};
/// So many calls of a function are counted after one that was recorded: at first few, and more once
/// its usual time is known. Each is one less than a prime, which keeps time with few loops.
const FIRST_RUN_CALLS: u32 = 30;
const RUN_CALLS: u32 = 126;
const FIRST_RUNS: u32 = 32;
/// It is not next to a recorded call, after which the caches are unlike those of the others.
const DRAWN_TURN: u32 = 15;
/// A slower function is worth its records.
const MAX_USUAL_NS: u32 = 2_000;
/// The counts are written this often, so a process that is killed loses little.
const PIECE_NS: u64 = 20_000_000;

#[derive(Default)]
struct OfFunction {
    /// How many more may be counted before one is recorded, and how many that was at first.
    left: Cell<u32>,
    run_calls: Cell<u32>,
    usual_ns: Cell<u32>,
    runs: Cell<u32>,
    count: Cell<u64>,
}

/// What becomes of a function's next call.
pub enum Turn {
    Record,
    /// One call in each run has its cost measured, and `weight` is then the length of the run.
    Count {
        weight: u32,
    },
}

#[derive(Default)]
pub struct Folds {
    functions: [OfFunction; FOLDED.len()],
    /// When the piece began; 0 while nothing is counted.
    from_ns: Cell<u64>,
    is_closed: Cell<bool>,
}

impl Folds {
    #[inline(always)]
    fn of(&self, function: Function) -> Option<&OfFunction> {
        self.functions.get(usize::from(PLACES[function as usize]))
    }

    #[inline(always)]
    pub fn turn(&self, function: Function) -> Turn {
        let Some(calls) = self.of(function) else { return Turn::Record };
        match calls.left.get() {
            0 => Turn::Record,
            DRAWN_TURN => Turn::Count { weight: calls.run_calls.get() },
            _ => Turn::Count { weight: 0 },
        }
    }

    #[inline(always)]
    pub fn count(&self, function: Function, about_ns: u64) {
        let Some(own) = self.of(function) else { return };
        own.left.set(own.left.get().saturating_sub(1));
        own.count.set(own.count.get() + 1);
        if self.from_ns.get() == 0 {
            // The trace ends with its last recorded call, and the piece must start within it.
            self.from_ns.set(about_ns - 1);
        }
    }

    /// Takes any call that was recorded. `may_count` says whether the next ones may go without.
    #[inline(always)]
    pub fn learn(
        &self,
        journal: &Journal,
        function: Function,
        span_ns: Range<u64>,
        may_count: bool,
    ) {
        if self.from_ns.get() != 0 && span_ns.start >= self.from_ns.get() + PIECE_NS {
            self.write(journal, span_ns.start);
        }
        let Some(calls) = self.of(function) else { return };
        let ns = (span_ns.end - span_ns.start).min(2 * MAX_USUAL_NS as u64) as u32;
        calls.usual_ns.set(calls.usual_ns.get() - calls.usual_ns.get() / 8 + ns / 8);
        if !may_count || calls.usual_ns.get() > MAX_USUAL_NS || self.is_closed.get() {
            calls.left.set(0);
        } else if calls.left.get() == 0 {
            calls.runs.set(calls.runs.get().saturating_add(1));
            let is_known = calls.runs.get() > FIRST_RUNS;
            calls.run_calls.set(if is_known { RUN_CALLS } else { FIRST_RUN_CALLS });
            calls.left.set(calls.run_calls.get());
        }
    }

    /// The process ends, so any later call is recorded.
    pub fn close(&self, journal: &Journal, until_ns: u64) {
        self.end_runs(journal, until_ns);
        self.is_closed.set(true);
    }

    /// Writes the counts so far, and has each function's next call recorded.
    pub fn end_runs(&self, journal: &Journal, until_ns: u64) {
        self.write(journal, until_ns);
        self.functions.iter().for_each(|own| own.left.set(0));
    }

    #[cold]
    fn write(&self, journal: &Journal, until_ns: u64) {
        let from_ns = self.from_ns.take();
        for (own, function) in self.functions.iter().zip(FOLDED) {
            let count = own.count.take();
            if count > 0 {
                let total_ns = count * u64::from(own.usual_ns.get());
                let calls = FoldedCalls { function: function as u16, count, total_ns };
                journal.evidence(from_ns, until_ns.max(from_ns), &calls);
            }
        }
    }
}
