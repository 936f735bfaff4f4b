//! When commands run, and where data lives. All times are nanoseconds of `CLOCK_MONOTONIC`.

pub mod callbacks;
pub mod clock;
pub mod engine;
pub mod residency;
pub mod schedule;
pub mod truth;
pub mod work;
