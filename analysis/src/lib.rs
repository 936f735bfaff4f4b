//! What a trace means. Every number that a user sees is computed here.
//!
//! [`Trace::open`] reads the [`Catalog`] and fits the clocks; [`Trace::load`] brings a span into
//! memory as a [`Run`].

pub mod catalog;
mod clock;
mod error_name;
mod run;
mod span;
pub mod synthetic;
mod table;
mod trace;
pub mod units;

pub use catalog::Catalog;
pub use clock::{ClockFit, NoTime};
pub use error_name::error_name;
pub use run::*;
pub use span::{Span, SpanSet};
pub use table::*;
pub use trace::{MAX_LOADED_CALLS, OpenError, Trace, attachments};
