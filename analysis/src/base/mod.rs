//! Containers, units and default figures that know nothing of traces.
//!
//! Every later stage speaks in these terms, so that a time is always whole nanoseconds, an index
//! fits only one table, and a number is printed the same way everywhere.

pub(crate) mod folded;
pub(crate) mod hardware;
pub(crate) mod marks;
pub(crate) mod numbering;
pub(crate) mod packed_column;
pub(crate) mod range_map;
pub(crate) mod sample;
pub(crate) mod span;
pub(crate) mod sparse;
pub(crate) mod table;
pub(crate) mod units;
