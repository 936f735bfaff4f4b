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
    CallIndex, CommandIndex, DeviceIndex, MemoryIndex, ProcessIndex, QueueIndex, ThreadIndex,
};
pub use findings::finding::{Certainty, Finding, Severity};
pub use findings::fix_kind::{FixKind, Safety};
pub use model::analysis::Analysis;
pub use model::idle::IdleGap;
pub use model::loops::{PhaseKind, StepTime, Steps};
pub use model::residency::{InferredTransfer, Place};
pub use model::start_cause::StartCause;
pub use model::windows::Pass;
pub use report::ignore::Ignore;
pub use report::ranks::{Rank, Ranks};
pub use report::verdict::{Lead, LeadKind, VerdictFacts};
pub use report::{Report, rule_names};
pub use timeline::attachments::attachments;
pub use totals::step_detail::{StepCommand, StepDetail};
pub use totals::time_use::{Part, Scaling, TimeSplit, TimeUse};
pub use totals::{
    DeviceTotals, ErrorTotals, KernelTotals, LaunchTime, STRIP_BINS, StripBin, Totals,
};
pub use totals::{LaunchSize, LaunchTotals, RangeTotals, Redundancy, WorkTotals};
pub use trace::catalog::{Catalog, HostFunctions, Process, SourceSite, demangled};
pub use trace::clock::NoTime;
pub use trace::error_name::{error_code, error_name, result_label};
pub use trace::run::{Class, Command, Direction, Event, Launch, Outcome, Role, Run, kind_key};
pub use trace::{BudgetOutcome, Follower, OpenError, Trace};

/// Where the time moved between two runs.
pub mod diff {
    pub use crate::compare::{Cause, Diff, Metric, Profile, Shift, WorkShift, signed_duration};
    pub use crate::thresholds::MIN_RUNS;
}

/// What the viewer's panels tabulate for a run or a range of it.
pub mod statistics {
    pub use crate::timeline::statistics::{
        BufferRow, Flow, Matrix, Move, Route, Statistics, TimeRow,
    };
}

/// Numbers and names as people read them. The same in every locale.
pub mod units {
    pub use crate::base::units::{
        bytes, bytes_per_second, count, counted, duration, parse_time, percent, printable, rate,
        shortened,
    };
}
