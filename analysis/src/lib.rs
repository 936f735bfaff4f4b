//! What a trace means. Every number that a user sees is computed here.
//!
//! [`Trace::open`] reads the [`Catalog`] and fits the clocks; [`Trace::load`] brings a span into
//! memory as a [`Run`]; an [`Analysis`] models that run, and yields its [`Totals`] and its
//! [`Diagnosis`]. [`Summary`] does all of it, for a trace of any length.

mod activity;
mod analysis;
pub mod catalog;
mod clock;
mod critical_path;
pub mod diff;
mod error_name;
mod findings;
mod graph;
mod host_activity;
mod idle;
mod marks;
mod ordering;
mod races;
mod range_map;
mod residency;
mod run;
mod span;
mod start_cause;
pub mod statistics;
mod summary;
pub mod synthetic;
mod table;
pub mod timeline;
mod totals;
mod trace;
pub mod units;

pub use activity::DeviceActivity;
pub use analysis::Analysis;
pub use catalog::Catalog;
pub use clock::{ClockFit, NoTime};
pub use critical_path::PathSplit;
pub use error_name::error_name;
pub use findings::{Diagnosis, Finding, Severity, rule_names};
pub use idle::{IdleGap, IdleSplit};
pub use races::{Race, Races};
pub use residency::{InferredTransfer, Place, Residency, Stay};
pub use run::*;
pub use span::{Span, SpanSet};
pub use start_cause::StartCause;
pub use summary::Summary;
pub use table::*;
pub use totals::*;
pub use trace::{Follower, OpenError, Trace, attachments};
