//! How the program ended, and where its threads were then.

use clscope_format::Exit;

use crate::base::table::{CallIndex, ProcessIndex, TableIndex, ThreadIndex};
use crate::base::units;
use crate::findings::finding::Certainty;
use crate::model::analysis::Analysis;
use crate::thresholds::LEAST_TOLD_NS;
use crate::totals::overall::Overall;
use crate::trace::catalog::{Catalog, StuckCall};

/// Linux's, from 1 on. Only Linux records.
const SIGNAL_NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];
const SIGTERM: i32 = 15;
/// A shell reports a program that a signal ended with this plus the signal.
const SHELL_BASE: i32 = 128;
/// What `timeout` exits with once it has stopped its program.
const TIMED_OUT: i32 = 124;

/// From the gravest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// The program's own code, or a driver's, raised the signal.
    Fault,
    /// Something else ended it, with a signal that nobody sends to a program that is doing well.
    Killed,
    /// Somebody asked it to end, as with Ctrl-C.
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Death {
    pub cause: Cause,
    /// It is inferred from this exit status of a shell or the like, which ran the program.
    pub status: Option<i32>,
    signal: i32,
    /// `None` for the program that `record` started.
    pub child: Option<ProcessIndex>,
}

impl Death {
    /// The gravest, where there are several programs. `None` where all ended by themselves.
    pub fn of(catalog: &Catalog) -> Option<Self> {
        let children = catalog.processes.entries().filter_map(|(index, process)| {
            let death = Self::from_exit(Exit::Signal(process.fatal_signal()?))?;
            // Programs ask their workers to end as a matter of course.
            (death.cause != Cause::Stopped).then_some(Self { child: Some(index), ..death })
        });
        catalog.exits.iter().filter_map(|&exit| Self::from_exit(exit)).chain(children).min()
    }

    fn from_exit(exit: Exit) -> Option<Self> {
        let (signal, status) = match exit {
            Exit::Signal(signal) => (signal, None),
            Exit::Status(TIMED_OUT) => (SIGTERM, Some(TIMED_OUT)),
            Exit::Status(status) => (status.saturating_sub(SHELL_BASE), Some(status)),
        };
        let cause = match signal_name(signal) {
            Some("ILL" | "ABRT" | "BUS" | "FPE" | "SEGV") => Cause::Fault,
            Some("INT" | "TERM") => Cause::Stopped,
            Some("KILL" | "ALRM") => Cause::Killed,
            // Programs exit with such numbers for reasons of their own.
            _ if status.is_some() => return None,
            Some("TRAP" | "SYS") => Cause::Fault,
            Some("HUP" | "PIPE") => Cause::Stopped,
            _ => Cause::Killed,
        };
        Some(Self { cause, status, signal, child: None })
    }

    /// A program can also exit by itself with the status that a shell gives to a signal.
    pub fn certainty(self) -> Certainty {
        if self.status.is_some() { Certainty::Likely } else { Certainty::Proven }
    }

    /// Whether the thread is one of those that it may have ended.
    pub fn concerns(self, catalog: &Catalog, thread: ThreadIndex) -> bool {
        self.child.is_none_or(|child| catalog.threads[thread].process == child)
    }

    /// `the program`, or `process 4711 (solver)`.
    pub fn victim(self, catalog: &Catalog) -> String {
        self.child.map_or("the program".into(), |child| {
            format!(
                "process {} ({})",
                catalog.processes[child].info.pid,
                catalog.process_label(child)
            )
        })
    }

    /// `SIGSEGV`.
    pub fn signal(self) -> String {
        signal_name(self.signal)
            .map_or(format!("signal {}", self.signal), |name| format!("SIG{name}"))
    }
}

/// Whether every program exited with 0, or was asked to end.
pub(super) fn has_ended_well(catalog: &Catalog) -> bool {
    catalog.exits.iter().all(|&exit| {
        exit == Exit::Status(0)
            || Death::from_exit(exit).is_some_and(|death| death.cause == Cause::Stopped)
    })
}

fn signal_name(signal: i32) -> Option<&'static str> {
    SIGNAL_NAMES.get(usize::try_from(signal).ok()?.checked_sub(1)?).copied()
}

/// Whether the range holds the end of the trace.
pub(super) fn sees_the_end(overall: &Overall) -> bool {
    overall.range.end_ns >= overall.trace_duration_ns
}

/// The thread's last call among those that returned in this window.
pub(super) fn last_new_call(analysis: &Analysis, thread: ThreadIndex) -> Option<CallIndex> {
    let run = &*analysis.run;
    let positions = run.calls_of(thread);
    let calls = &(*run.calls)[positions.clone()];
    let last = if run.span.end_ns == analysis.window.range.end_ns {
        calls.iter().rposition(|call| call.begin_ns <= run.span.end_ns)?
    } else {
        calls.partition_point(|call| call.end_ns < run.span.end_ns).checked_sub(1)?
    };
    (calls[last].end_ns >= run.span.start_ns).then(|| CallIndex::new(positions.start + last))
}

/// How long the call had lasted when its process ended; `None` where the trace does not say.
pub(super) fn stuck_ns(catalog: &Catalog, call: &StuckCall) -> Option<i64> {
    Some((catalog.process_of(call.thread).last_seen_ns()? - call.begin_ns).max(0))
}

/// `thread 0 (solver) was in clFinish for 2.00 s`.
pub(super) fn stuck_phrase(catalog: &Catalog, call: &StuckCall) -> String {
    let lasted = stuck_ns(catalog, call).filter(|&ns| ns >= LEAST_TOLD_NS);
    let is_in_callback = catalog.wait_of(call).is_some_and(|wait| wait.is_in_callback);
    format!(
        "{} was in {}{}{}",
        catalog.thread_phrase(call.thread),
        units::shortened(&call.function, 80),
        lasted.map(|ns| format!(" for {}", units::duration(ns))).unwrap_or_default(),
        if is_in_callback { ", inside a callback" } else { "" },
    )
}
