//! Puts device timestamps on the host's clock.
//!
//! A command is queued during its enqueue call, and ends before the host sees it end. Each command
//! thus bounds the line from device time to host time from below and from above, and only the
//! convex hulls of those bounds matter. One line serves a whole device, so the device's own order
//! and spacing survive.

mod bases;
mod fit;
mod hull;
mod stamps;

pub(crate) use bases::Bases;
pub use fit::ClockFit;
pub(crate) use fit::{Evidence, Witness};
pub use stamps::NoTime;
pub(crate) use stamps::RawTimes;
