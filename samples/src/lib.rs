//! OpenCL programs that are slow or wrong for one known reason, each with a fixed twin.
//!
//! A twin does the same computation on the same devices, and differs only in the planted cause. The
//! amount of work follows from what the devices say about themselves and never from a measurement,
//! so it is the same in both.

mod catalogue;
mod cl;
mod error;
mod lineup;
pub mod probe;
mod programs;
pub mod reference;
mod run;
mod worker;

pub use catalogue::{DEFAULT_SAMPLE, SAMPLES, Sample};
pub use error::Error;
pub use run::{Report, Settings};
