//! Turns a queue's profiling off while nothing in it is timed.
//!
//! On NVIDIA's driver the flag alone slows down a program that makes events of its own. The only way
//! to change it is `clSetCommandQueueProperty`, which is deprecated and not thread-safe. So we use
//! it on that driver alone, and only while no other thread is inside a call on the queue. Each such
//! call holds an [`InQueueCall`]. Once a second thread has enqueued, the flag stays on.
//!
//! A call first counts itself and then looks for a change; a change first announces itself and then
//! looks for calls. One of the two always sees the other, given a barrier on each side. The queue's
//! first thread, its owner, has none: another thread that wants a change forces one on it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, compiler_fence};
use std::time::{Duration, Instant};

use clscope_format::ThreadId;

use super::backlog::Backlog;
use crate::driver::{Live, Permit, kind};

const ON: u8 = 0;
const OFF: u8 = 1;
const CHANGING: u8 = 2;
const NO_THREAD: u32 = u32::MAX;
/// A change takes microseconds, unless it needs a lock of the driver's that the waiting thread
/// holds, as it may in a callback.
const MAX_WAIT_FOR_CHANGE: Duration = Duration::from_secs(1);

pub struct ProfilingSwitch {
    state: AtomicU8,
    /// The first thread that enqueued.
    owner: AtomicU32,
    stays_on: AtomicBool,
    /// How many calls the owner is inside. Only the owner writes it.
    owner_calls: AtomicU32,
    other_calls: AtomicU32,
}

/// While it exists, no other thread changes the queue's profiling.
#[must_use]
pub struct InQueueCall<'a> {
    switch: &'a ProfilingSwitch,
    thread: ThreadId,
    /// It is counted in `owner_calls`.
    is_owners: bool,
}

impl ProfilingSwitch {
    pub fn on() -> Self {
        let (stays_on, owner_calls, other_calls) = Default::default();
        Self { state: ON.into(), owner: NO_THREAD.into(), stays_on, owner_calls, other_calls }
    }

    /// For a program that has changed the queue's properties itself.
    pub fn leave_on(&self) {
        self.stays_on.store(true, Relaxed);
    }

    /// Comes before each call into the driver that names the queue.
    #[inline(always)]
    pub fn enter(&self, thread: ThreadId) -> InQueueCall<'_> {
        let is_owners = self.owner.load(Relaxed) == thread.0;
        if is_owners {
            self.owner_calls.store(self.owner_calls.load(Relaxed) + 1, Relaxed);
            compiler_fence(SeqCst);
        } else {
            self.other_calls.fetch_add(1, SeqCst);
        }
        if self.state.load(SeqCst) == CHANGING {
            self.wait_for_change();
        }
        InQueueCall { switch: self, thread, is_owners }
    }

    #[cold]
    fn wait_for_change(&self) {
        let since = Instant::now();
        while self.state.load(Acquire) == CHANGING && since.elapsed() < MAX_WAIT_FOR_CHANGE {
            std::thread::yield_now();
        }
    }

    fn has_one_call(&self) -> bool {
        self.owner_calls.load(SeqCst) + self.other_calls.load(SeqCst) == 1
    }
}

impl InQueueCall<'_> {
    /// Sets the flag for the thread's next command, and says whether that can be timed.
    /// `when_shared` runs when a second thread comes.
    #[inline(always)]
    pub fn prepare(
        &self,
        queue: Live<kind::Queue>,
        backlog: &Backlog,
        is_timed: bool,
        when_shared: impl FnOnce(),
    ) -> bool {
        if !self.is_owners {
            self.claim(when_shared);
        }
        // Stamps are read only from a queue that still profiles.
        let wants_on = is_timed || self.switch.stays_on.load(Relaxed) || !backlog.is_empty();
        if self.switch.state.load(Acquire) == if wants_on { ON } else { OFF } {
            return wants_on;
        }
        self.change(queue, backlog, wants_on) && wants_on
    }

    /// Whether [`Self::prepare`] would change nothing for a command that is not timed, and no timed one
    /// keeps the flag on.
    #[inline(always)]
    pub fn is_ready_for_untimed(&self, backlog: &Backlog) -> bool {
        if self.switch.stays_on.load(Relaxed) {
            return self.switch.state.load(Acquire) == ON;
        }
        self.is_owners && self.switch.state.load(Acquire) == OFF && backlog.is_empty()
    }

    #[cold]
    fn claim(&self, when_shared: impl FnOnce()) {
        let ProfilingSwitch { owner, stays_on, .. } = self.switch;
        let earlier = owner.compare_exchange(NO_THREAD, self.thread.0, SeqCst, SeqCst);
        if earlier.is_err_and(|owner| owner != self.thread.0) && !stays_on.swap(true, Relaxed) {
            when_shared();
        }
    }

    /// False where the flag stays as it is. The next command then tries again.
    #[cold]
    fn change(&self, queue: Live<kind::Queue>, backlog: &Backlog, on: bool) -> bool {
        let (switch, (from, to)) = (self.switch, if on { (OFF, ON) } else { (ON, OFF) });
        let Some(permit) = Permit::take() else { return false };
        if !switch.has_one_call()
            || switch.state.compare_exchange(from, CHANGING, SeqCst, SeqCst).is_err()
        {
            return false;
        }
        let is_owner = switch.owner.load(SeqCst) == self.thread.0;
        let is_alone = (is_owner || force_barrier_on_all_threads()) && switch.has_one_call();
        let has_changed = is_alone && permit.set_profiling(backlog.route, queue, on);
        if is_alone && !has_changed {
            switch.leave_on();
        }
        switch.state.store(if has_changed { to } else { from }, Release);
        has_changed
    }
}

impl Drop for InQueueCall<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let ProfilingSwitch { owner_calls, other_calls, .. } = self.switch;
        if self.is_owners {
            owner_calls.store(owner_calls.load(Relaxed) - 1, Release);
        } else {
            other_calls.fetch_sub(1, Release);
        }
    }
}

/// False where the kernel refuses.
fn force_barrier_on_all_threads() -> bool {
    let commands =
        [libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED];
    // SAFETY: the call takes only integers.
    commands
        .into_iter()
        .all(|command| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0)
}
