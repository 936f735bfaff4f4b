//! What makes a run slow, what to do about it, and what that should save.

mod advice;
mod candidate;
pub(crate) mod context;
pub(crate) mod evidence;
mod in_memory;
mod rules;
mod steady;
mod trial;

pub(crate) use self::in_memory::{diagnose, predict};
pub(crate) use self::rules::{ROUND_TRIP_UNPROVEN, proving_command, reconcile};
use crate::findings::finding::{MAX_FINDINGS, Severity};
use crate::findings::phrases as wording;

/// Where nothing repeats, a warning saves at least one part in this many of the run.
const WARNING_SHARE: i64 = 50;
/// Devices that run kernels for this share of a step are simply busy.
pub(crate) const BUSY_SHARE: f64 = 0.75;

pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    rules::RULES.iter().map(|rule| rule.name)
}
