//! What follows from the record: order, races, where buffers live, why devices were idle, the
//! critical path, and how the run would go with something changed.
//!
//! The model states facts and inferences, and judges nothing. It gives the same answers whether a
//! trace is in memory at once or comes window by window.

pub(crate) mod activity;
pub(crate) mod analysis;
mod by_start;
pub(crate) mod contents;
pub(crate) mod critical_path;
pub(crate) mod device_speed;
pub(crate) mod driver_work;
pub(crate) mod effect;
pub(crate) mod graph;
pub(crate) mod hardware;
pub(crate) mod host_activity;
pub(crate) mod host_memory;
pub(crate) mod host_states;
pub(crate) mod idle;
pub(crate) mod kernel;
pub(crate) mod late_facts;
pub(crate) mod latency;
pub(crate) mod library;
pub(crate) mod loops;
pub(crate) mod ordering;
pub(crate) mod own_cost;
pub(crate) mod races;
pub(crate) mod repeats;
pub(crate) mod replay;
pub(crate) mod residency;
pub(crate) mod start_cause;
pub(crate) mod uploads;
pub(crate) mod waits;
pub(crate) mod window;
pub(crate) mod windows;
