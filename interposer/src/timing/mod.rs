//! Reads the timestamps of commands that have ended.
//!
//! Event callbacks would double the cost of a launch on some drivers, and crash others. So each
//! queue keeps a backlog of events. It is read before a call that waited returns to the program,
//! which makes those times survive a crash, and otherwise by the [`collector`] thread.

mod backlog;
pub mod collector;
mod reader;
pub mod sampling;

use std::sync::Arc;
use std::time::Duration;

pub use backlog::{Backlog, Pending};
use clscope_format::EventId;

use crate::objects::Queue;
use crate::thread::Thread;

/// An enqueueing thread helps the collector each time that this many commands have piled up.
const HELP_EVERY: usize = 8192;

/// The commands that a call has waited for.
#[derive(Clone, Copy)]
pub struct Covered {
    /// All whose enqueue had returned by then.
    pub enqueued_by_ns: u64,
    pub event: Option<EventId>,
    /// When the call returned; `None` if it leaves open whether they had ended by then.
    pub ended_by_ns: Option<u64>,
}

impl Covered {
    /// A wait for `event`, whose enqueue began at `enqueue_begin_ns`.
    pub fn by_event(
        queue: &Queue,
        event: EventId,
        enqueue_begin_ns: u64,
        ended_by_ns: u64,
    ) -> Self {
        let enqueued_by_ns = if queue.is_in_order() { enqueue_begin_ns } else { 0 };
        Self { enqueued_by_ns, event: Some(event), ended_by_ns: Some(ended_by_ns) }
    }

    fn includes(&self, pending: &Pending) -> bool {
        pending.enqueued_ns < self.enqueued_by_ns || self.event == Some(pending.id)
    }
}

/// How to go through a backlog.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub covered: Option<Covered>,
    /// Leaves commands alone that were enqueued later.
    pub enqueued_by_ns: u64,
    /// How many unfinished commands of an out-of-order queue to look past.
    pub lookahead: usize,
    /// Also sweeps the queues that this one has waited for.
    pub upstream: bool,
    /// How long to wait for another thread that is reading the backlog.
    pub patience: Duration,
}

impl Sweep {
    /// Takes what has ended, at little cost.
    pub const QUICK: Self = Self {
        covered: None,
        enqueued_by_ns: u64::MAX,
        lookahead: 4,
        upstream: false,
        patience: Duration::ZERO,
    };
    /// Takes all that the program may know to have ended.
    pub const AFTER_WAIT: Self =
        Self { lookahead: 64, upstream: true, patience: Duration::MAX, ..Self::QUICK };
}

#[inline(always)]
pub fn watch(thread: &'static Thread, queue: &Arc<Queue>, pending: Pending) {
    let (waiting, was_listed) = queue.backlog.push(pending);
    if !was_listed {
        thread.session.collector.list(thread.session, queue);
    }
    if waiting.is_multiple_of(HELP_EVERY) {
        collect(thread, queue, Sweep::QUICK);
    }
}

/// Records the commands of `queue` that have ended, and lets go of their events.
pub fn collect(thread: &Thread, queue: &Arc<Queue>, mut sweep: Sweep) {
    // The driver may run a callback inside one of our queries.
    if thread.is_collecting.get() {
        return;
    }
    if thread.in_callback.get() {
        // The driver may hold locks now that the backlog's reader needs.
        sweep.patience = sweep.patience.min(Duration::from_millis(10));
    }
    Backlog::sweep(queue, thread, sweep);
    if !sweep.upstream || !queue.backlog.has_upstream() {
        return;
    }
    let mut queues = vec![Arc::clone(queue)];
    let mut visited = 0;
    while let Some(upstream) = queues.get(visited).map(|queue| queue.backlog.upstream()) {
        for other in upstream {
            if !queues.iter().any(|known| Arc::ptr_eq(known, &other)) {
                Backlog::sweep(&other, thread, Sweep { covered: None, ..sweep });
                queues.push(other);
            }
        }
        visited += 1;
    }
}

/// Lets go of every event that has ended, since an event may keep other objects alive.
pub fn collect_everywhere(thread: &Thread, sweep: Sweep) {
    for queue in thread.session.collector.queues() {
        collect(thread, &queue, Sweep { upstream: false, ..sweep });
    }
}
