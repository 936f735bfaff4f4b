//! Command queues.

use std::sync::Arc;

use clscope_format::ThreadId;

use super::table::{Life, object};
use crate::timing::{Backlog, InQueueCall, ProfilingSwitch};

#[repr(align(128))]
pub struct Queue {
    pub life: Life,
    pub backlog: Arc<Backlog>,
    /// Where the profiling that we added may be turned off for a while.
    pub switch: Option<ProfilingSwitch>,
    /// What the profiling that we added costs each command, timed or not, in a driver that reads the
    /// host's clock for its stamps.
    pub stamping_ns: u64,
    /// The program's own array of properties, where we passed the driver another.
    pub replaced_array: Option<Vec<u64>>,
    pub fact: clscope_format::Queue,
}
object!(Queue);

impl Queue {
    /// To be held around each call into the driver that names this queue. `None` where its profiling
    /// is never switched.
    #[inline(always)]
    pub fn enter(&self, thread: ThreadId) -> Option<InQueueCall<'_>> {
        self.switch.as_ref().map(|switch| switch.enter(thread))
    }
}
