//! Evidence of how a recording kept its cost down.

use serde::{Deserialize, Serialize};

/// A span in which a process was recorded in one way. Under a budget, a process's stretches follow
/// each other without a gap. The record is written when one begins, so each lasts until the next,
/// and the last until the process ends. Without a budget there are none, and everything is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stretch {
    /// Calls are recorded. Only rare commands get an event of ours.
    Quiet,
    /// Every command gets an event.
    Timed,
    /// As `Timed`, with the costly evidence too: stacks and fingerprints.
    Deep,
}

/// A process's budget, and what recording had cost it by this time. The latest record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spending {
    /// The slow-down that was allowed, in millionths.
    pub budget_ppm: u32,
    /// What recording one call costs in any stretch. The mean of a draw of the quiet calls so far.
    pub call_ns: u32,
    /// What timing one command adds: measured once a burst has followed a quiet stretch, and until
    /// then a figure for the driver.
    pub timing_ns: u32,
    /// The measured time that deep stretches have taken in all.
    pub deep_ns: u64,
}

/// By how much recording had lengthened a process's run by this time, under a budget. The difference
/// of two records is the cost of the span between them. Threads that ran side by side count once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overhead {
    /// For calls, estimated from a draw of them, and measured for reading events, describing objects,
    /// ranges, files and new threads.
    pub recording_ns: u64,
    /// For stacks and fingerprints; measured.
    pub evidence_ns: u64,
    /// For the events that the program had not asked for, each at [`Spending::timing_ns`].
    pub timing_ns: u64,
}

/// The process was recorded only for a part of its run, counted from its first call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedPart {
    pub delay_ns: u64,
    pub duration_ns: Option<u64>,
}

/// The thread asked for the status of events again and again, and learned nothing new. These calls
/// have no other record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Polls {
    pub count: u64,
}

/// In quiet stretches within the record's span, the thread made this many more calls of a function
/// than the trace holds. All succeeded, and none enqueued, waited, made or ended an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FoldedCalls {
    /// As in [`crate::Call::function`].
    pub function: u16,
    pub count: u64,
    /// Estimated from the calls between them that were recorded.
    pub total_ns: u64,
}

impl FoldedCalls {
    /// To count so many costs about as much as to record one.
    pub const PER_RECORDED_CALL: u64 = 3;
    /// Where the recorded calls are costly ones, which make objects, to count one still takes only this.
    const MAX_COST_NS: u64 = 80;

    /// How many recorded calls, of `call_ns` each, cost as much as `count` of these.
    pub fn as_recorded(count: u64, call_ns: u32) -> u64 {
        let at_most = count.saturating_mul(Self::MAX_COST_NS) / u64::from(call_ns.max(1));
        at_most.min(count / Self::PER_RECORDED_CALL)
    }
}

/// The trace was cut out of a longer one, and is whole only for this record's span. Before and after
/// it, there are just the calls and commands that reach into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptRange;
