//! The commands of one queue that have not been seen to end.
//!
//! Several threads may read one backlog at once, and none waits for another that is in the driver.
//! A reader copies some events out, asks the driver with the lock released, and then records those
//! that no other reader has recorded meanwhile. What keeps its copies valid is that no event is
//! released while there is a reader: the last one to leave releases them all.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use clscope_format::EventId;
use opencl_sys::*;

use super::sampling::Streak;
use crate::base::lock::Lock;
use crate::driver::{Handle, Route};

const MAX_UNKNOWN_COMMANDS: usize = 2048;

pub struct Pending {
    /// [`EventId::UNKNOWN`] where the trace is to have no completion for it.
    pub id: EventId,
    /// Null where the driver gave none.
    pub event: Handle,
    /// The program has the event too, so it is in the table of events.
    pub is_shared: bool,
    /// When the enqueue call returned. It rises through a backlog, and so names the command there.
    pub enqueued_ns: u64,
    pub extras: Option<Box<Extras>>,
}

impl Pending {
    #[inline(always)]
    pub(super) fn told(&self) -> Option<Knowledge> {
        self.extras.as_ref()?.told
    }
}

/// What most commands lack.
#[derive(Default)]
pub struct Extras {
    pub streak: Option<Arc<Streak>>,
    /// The commands that it waits for, other than through the order of its queue.
    pub upstream: Vec<Enqueued>,
    /// What a callback has told, which must wait for a thread that may call the driver.
    pub told: Option<Knowledge>,
}

/// Where a command is, or was, in a backlog.
#[derive(Clone)]
pub struct Enqueued {
    pub backlog: Arc<Backlog>,
    /// When its enqueue call began.
    pub begin_ns: u64,
    /// 0 for a command that is not timed, and so is in no backlog.
    pub enqueued_ns: u64,
}

/// What is known of a command's progress. It decides what the driver may be asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    Nothing,
    /// It has ended, or the program has waited for it. To ask for its status then starts nothing.
    Flushed,
    /// It had ended by this host time.
    EndedBy(u64),
}

/// The commands of one backlog that a call has told the program about.
#[derive(Clone, Copy)]
pub struct Covered {
    /// All whose enqueue had returned before then.
    pub before_ns: u64,
    /// One more, by its `enqueued_ns`; 0 for none.
    pub and_ns: u64,
    pub knowledge: Knowledge,
}

impl Covered {
    pub const NOTHING: Self = Self::before(0, Knowledge::Nothing);

    pub const fn before(before_ns: u64, knowledge: Knowledge) -> Self {
        Self { before_ns, and_ns: 0, knowledge }
    }

    #[inline(always)]
    pub(super) fn includes(&self, enqueued_ns: u64) -> bool {
        enqueued_ns < self.before_ns || enqueued_ns == self.and_ns
    }
}

impl Enqueued {
    pub fn alone(&self, knowledge: Knowledge) -> Covered {
        Covered { before_ns: 0, and_ns: self.enqueued_ns, knowledge }
    }

    /// The command, and those that its queue puts before it.
    pub fn and_earlier(&self, knowledge: Knowledge) -> Covered {
        let before_ns = if self.backlog.is_in_order() { self.begin_ns } else { 0 };
        Covered { before_ns, ..self.alone(knowledge) }
    }

    /// What follows from the program's being told this final status at this time.
    pub fn seen_to_end(&self, status: cl_int, at_ns: u64) -> Covered {
        match status {
            CL_COMPLETE => self.and_earlier(Knowledge::EndedBy(at_ns)),
            // A command that failed may have overtaken those before it.
            _ => self.alone(Knowledge::Flushed),
        }
    }

    pub fn is_pending(&self) -> bool {
        self.backlog.state.lock().position(self.enqueued_ns).is_some()
    }
}

/// An event that we are done with.
pub(super) struct Spent {
    pub event: Handle,
    pub is_shared: bool,
}

#[derive(Default)]
pub(super) struct State {
    pub commands: VecDeque<Pending>,
    pub newest_ns: u64,
    /// Callbacks have told that the commands enqueued before this time have ended.
    pub told_before_ns: u64,
    /// Counts the commands that have left, so that a reader can tell that none has.
    pub removed: u64,
    /// About how long its latest commands ran; 0 until one has been read.
    pub usual_ns: u64,
    pub readers: u32,
    pub spent: Vec<Spent>,
    /// Whether the collector knows of this backlog.
    is_listed: bool,
}

impl State {
    pub fn position(&self, enqueued_ns: u64) -> Option<usize> {
        if self.commands.front()?.enqueued_ns == enqueued_ns {
            return Some(0);
        }
        self.commands.binary_search_by_key(&enqueued_ns, |command| command.enqueued_ns).ok()
    }
}

#[repr(align(128))]
pub struct Backlog {
    pub(super) route: &'static Route,
    pub(super) state: Lock<State>,
    /// Whether the state has neither commands nor events to release. It changes under the lock.
    pub(super) is_empty: AtomicBool,
    /// Those of the queue, as the program believes them to be.
    properties: AtomicU64,
    /// Whether the driver's queue profiles.
    profiles: bool,
    pub(super) is_on_cpu: bool,
    /// How many of the program's callbacks on these commands have yet to return.
    pub callbacks_due: AtomicU32,
}

/// What [`Backlog::push`] found.
pub struct Pushed {
    pub enqueued_ns: u64,
    pub length: usize,
    pub was_listed: bool,
}

impl Backlog {
    pub fn new(
        route: &'static Route,
        properties: u64,
        is_profiling_added: bool,
        is_on_cpu: bool,
    ) -> Self {
        Self {
            is_on_cpu,
            route,
            state: Lock::default(),
            is_empty: AtomicBool::new(true),
            properties: AtomicU64::new(properties),
            profiles: is_profiling_added || properties & CL_QUEUE_PROFILING_ENABLE != 0,
            callbacks_due: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.is_empty.load(Acquire)
    }

    /// About how long its unread commands will take. Until one has ended, they are given the benefit of
    /// the doubt, and past [`MAX_UNKNOWN_COMMANDS`] each is taken to last as long as the oldest has so far.
    pub fn work_ahead_ns(&self, now_ns: u64) -> f64 {
        let state = self.state.lock();
        let Some(oldest) = state.commands.front() else { return 0.0 };
        let each_ns = match state.removed {
            0 if state.commands.len() < MAX_UNKNOWN_COMMANDS => return f64::INFINITY,
            0 => now_ns.saturating_sub(oldest.enqueued_ns),
            _ => state.usual_ns,
        };
        each_ns as f64 * state.commands.len() as f64
    }

    pub fn is_in_order(&self) -> bool {
        self.properties.load(Relaxed) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    /// Whether the program itself has asked for profiling.
    #[inline(always)]
    pub fn shows_profiling(&self) -> bool {
        self.properties.load(Relaxed) & CL_QUEUE_PROFILING_ENABLE != 0
    }

    pub fn hides_profiling(&self) -> bool {
        self.profiles && !self.shows_profiling()
    }

    /// Follows `clSetCommandQueueProperty`, and returns the new properties.
    pub fn switch(&self, bits: u64, on: bool) -> u64 {
        let before = self.properties.load(Relaxed);
        let properties = if on { before | bits } else { before & !bits };
        self.properties.store(properties, Relaxed);
        properties
    }

    /// `announce` gets the command's final `enqueued_ns`, before any reader can see the command.
    ///
    /// # Safety
    /// The event is null or of this backlog's queue. The caller hands over its reference, or for a
    /// shared event a hold in the table of events.
    #[inline(always)]
    pub unsafe fn push(&self, command: Pending, announce: impl FnOnce(u64)) -> Pushed {
        let mut state = self.state.lock();
        let enqueued_ns = command.enqueued_ns.max(state.newest_ns + 1);
        state.newest_ns = enqueued_ns;
        self.is_empty.store(false, Relaxed);
        announce(enqueued_ns);
        state.commands.push_back(Pending { enqueued_ns, ..command });
        let was_listed = std::mem::replace(&mut state.is_listed, true);
        Pushed { enqueued_ns, length: state.commands.len(), was_listed }
    }

    /// Keeps what was learned inside a callback for the next reader.
    pub fn tell(&self, covered: Covered) {
        if covered.knowledge == Knowledge::Nothing {
            return;
        }
        let mut state = self.state.lock();
        state.told_before_ns = state.told_before_ns.max(covered.before_ns);
        if let Some(at) = state.position(covered.and_ns) {
            state.commands[at].extras.get_or_insert_default().told.get_or_insert(covered.knowledge);
        }
    }

    /// Marks the backlog as no longer listed, if it has nothing left to read.
    pub(super) fn unlist_if_empty(&self) -> bool {
        let mut state = self.state.lock();
        state.is_listed = !state.commands.is_empty();
        !state.is_listed
    }
}
