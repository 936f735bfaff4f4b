//! One command: when it ran, and how it ended.

use super::operation::Class;
use crate::base::span::Span;
use crate::base::table::{CallIndex, OperationIndex};
use crate::trace::clock::NoTime;

pub(crate) const UNKNOWN_NS: i64 = i64::MIN;

#[derive(Clone, Copy, Debug)]
pub struct Command {
    pub(crate) start_ns: i64,
    pub(crate) end_ns: i64,
    pub call: CallIndex,
    pub operation: OperationIndex,
    pub(crate) arguments: u32,
    pub(crate) status: i16,
    pub outcome: Outcome,
    pub(crate) class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// The device measured it.
    Timed,
    /// Sampling or a budget skipped it; its length is the mean of its timed repeats, and its place a guess.
    Estimated,
    /// It ended, and has no device time.
    Untimed(NoTime),
    /// It was never seen to end.
    Unfinished,
}

impl Command {
    /// When it ran: measured, or for [`Outcome::Estimated`], estimated.
    pub fn span(&self) -> Option<Span> {
        matches!(self.outcome, Outcome::Timed | Outcome::Estimated)
            .then(|| Span::new(self.start_ns, self.end_ns))
    }

    pub fn measured_span(&self) -> Option<Span> {
        (self.outcome == Outcome::Timed).then(|| Span::new(self.start_ns, self.end_ns))
    }

    /// 0 where it has no device time. For sums that report those commands apart.
    pub(crate) fn known_duration_ns(&self) -> i64 {
        self.span().map_or(0, Span::duration_ns)
    }

    /// 0 (`CL_COMPLETE`) or an error code; `None` where it was never seen to end.
    pub fn status(&self) -> Option<i32> {
        (self.outcome != Outcome::Unfinished).then_some(self.status.into())
    }
}
