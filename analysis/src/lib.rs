//! What a trace means. Every number that a user sees is computed here.
//!
//! [`Trace::open`] reads the [`Catalog`] and fits the clocks; [`Trace::load`] brings a span into
//! memory as a [`Run`]; an [`Analysis`] models that run. [`Report::of`] does all of it for a trace of
//! any length, and gives its totals, its findings and its verdict.
//!
//! The folders are the stages that data passes through; `docs/architecture.md` has their order. This
//! file only lists the names that other crates use.

mod base;
mod compare;
mod faults;
mod findings;
mod model;
mod report;
mod speed;
pub mod synthetic;
mod thresholds;
pub mod timeline;
mod totals;
mod trace;

pub use base::span::Span;
pub use base::table::{
    CallIndex, CommandIndex, DeviceIndex, KernelIndex, MemoryIndex, OperationIndex, ProcessIndex,
    QueueIndex, StackIndex, Table, ThreadIndex,
};
pub use findings::finding::{Certainty, Finding, Severity};
pub use model::analysis::Analysis;
pub use model::critical_path::PathSplit;
pub use model::idle::{IdleGap, IdleSplit};
pub use model::loops::{PhaseKind, RunPhase, StepTime, Steps};
pub use model::replay::Schedule;
pub use model::residency::{InferredTransfer, Place, Residency};
pub use model::start_cause::StartCause;
pub use model::windows::Pass;
pub use report::ignore::Ignore;
pub use report::ranks::{Rank, RankGroup, Ranks, Straggler};
pub use report::{Report, rule_names};
pub use timeline::attachments::attachments;
pub use totals::step_detail::{StepCommand, StepDetail};
pub use totals::time_use::{HostPlace, Part, Scaling, TimeSplit, TimeUse};
pub use totals::{
    DeviceTotals, ErrorTotals, KernelTotals, Margins, STRIP_BINS, StripBin, Totals, TransferTotals,
};
pub use totals::{
    FunctionTotals, HostTotals, LaunchSize, LaunchTotals, RangeTotals, Redundancy, WorkTotals,
};
pub use trace::catalog::{
    CallSite, Catalog, HostFunctions, KernelResources, NamedRange, SourceSite, demangled,
};
pub use trace::clock::{ClockFit, NoTime};
pub use trace::error_name::error_name;
pub use trace::run::{
    Access, Call, Class, Command, Direction, Event, Launch, Operation, Outcome, Role, Run, Site,
    kind_key,
};
pub use trace::{BudgetOutcome, CutError, Follower, OpenError, Trace};

pub use {
    base::span::SpanSet,
    base::table::{
        ContextIndex, PlatformIndex, ProgramIndex, SiteIndex, TableIndex, UserEventIndex,
    },
    model::activity::DeviceActivity,
    model::races::{Race, Races},
    model::residency::BufferLocation,
};

/// Everything in a trace that is not a call or a command: who ran, on what, with which objects.
pub mod catalog {
    pub use crate::trace::catalog::Program;
    pub use crate::trace::catalog::{
        Build, Catalog, Context, Device, FoldedCalls, Kernel, Lifetime, Memory, Object,
        Process, Queue, StuckCall, Thread,
    };
}

/// Where the time moved between two runs.
pub mod diff {
    pub use crate::compare::{
        BufferShift, Cause, Diff, Estimate, Growth, Metric, Profile, Shift, WorkShift,
        signed_duration,
    };
    pub use crate::thresholds::MIN_RUNS;
}

/// What the viewer's panels tabulate for a run or a range of it.
pub mod statistics {
    pub use crate::timeline::statistics::{
        BufferRow, Flow, Histogram, Matrix, Move, Route, Statistics, TimeRow,
    };
}

/// Numbers and names as people read them. The same in every locale.
pub mod units {
    pub use crate::base::units::{
        bytes, bytes_per_second, count, counted, duration, parse_time, percent, printable, rate,
        shortened,
    };
}
