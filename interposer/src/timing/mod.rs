//! Reads the timestamps of commands that have ended.
//!
//! Event callbacks would double the cost of a launch on some drivers, and crash others. So each
//! queue keeps a [`Backlog`] of events. It is swept before a call that waited returns to the
//! program, which makes those times survive a crash, and otherwise by the [`Collector`] thread.

mod backlog;
pub mod budget;
mod collector;
mod cursor;
mod events;
mod profiling_switch;
mod reader;
pub mod sampling;
mod sweep;

pub use backlog::{Backlog, Covered, Enqueued, Extras, Knowledge, Pending};
pub use collector::Collector;
pub use cursor::Depth;
pub use events::{Event, Events, Release, Sighting};
pub use profiling_switch::{InQueueCall, ProfilingSwitch};
pub use sweep::Sweeper;
