//! What `--budget`, `--delay` and `--duration` mean for one call.

use clscope_format::{FoldedCalls, Stretch};

use super::active::ActiveCall;
use super::thread::Thread;
use crate::base::clock::now_ns;
use crate::base::guard::guarded;
use crate::driver::{Function, Live, kind};
use crate::objects::Queue;
use crate::timing::budget::CommandKind;
use crate::timing::{Covered, Depth, InQueueCall};

const SHARED: &str = "Several threads used one queue, so its profiling stayed on between bursts. On \
    NVIDIA's driver that can cost several microseconds a command, which the budget does not count.";

/// How one call is recorded. It is fixed when the call arrives.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// `None` outside the recorded part of the run.
    stretch: Option<Stretch>,
    cycle: u32,
    /// When it arrived, if the budget is to know what it cost, and otherwise 0.
    arrived_ns: u64,
}

impl Pace {
    const FULL: Self = Self { stretch: Some(Stretch::Deep), cycle: 0, arrived_ns: 0 };

    pub fn is_recorded(&self) -> bool {
        self.stretch.is_some()
    }

    /// Also says whether the call is only to be counted.
    #[inline(always)]
    pub fn now(thread: &Thread, function: Function) -> (Self, bool) {
        if !thread.is_paced {
            return (Self::FULL, false);
        }
        if thread.journal.session.window.as_ref().is_some_and(|window| !window.admits_call()) {
            return (Self { stretch: None, ..Self::FULL }, false);
        }
        let Some(pacer) = &thread.process.pacer else { return (Self::FULL, false) };
        let (stretch, cycle) = pacer.current();
        let is_folded = stretch == Stretch::Quiet
            && thread.folds.would_count(function)
            && thread.polls.streak() == 0;
        let is_measured = match stretch {
            Stretch::Deep => true,
            Stretch::Quiet => !is_folded && thread.meter.draws_call(),
            _ => false,
        };
        let arrived_ns = if is_measured { thread.clock.now_ns() } else { 0 };
        (Self { stretch: Some(stretch), cycle, arrived_ns }, is_folded)
    }
}

impl ActiveCall {
    /// Whether this call may take costly evidence, such as stacks and fingerprints. Without a budget
    /// every recorded call may.
    #[inline(always)]
    pub fn is_deep(&self) -> bool {
        self.pace.stretch == Some(Stretch::Deep)
    }

    /// False outside the part of the run that `--delay` and `--duration` name.
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        !self.thread.is_paced || self.pace.stretch.is_some() && !self.session().has_closed()
    }

    /// Decides whether the command that this call is about to enqueue gets timed, and readies its
    /// queue. `work` tells kernels apart, and `size` is in work-items or bytes.
    #[inline(always)]
    pub fn times_command(
        &self,
        queue: Option<(Live<kind::Queue>, &Queue)>,
        in_queue: Option<&InQueueCall>,
        (work, size): (u64, u64),
    ) -> bool {
        let is_timed = match (self.pace.stretch, &self.thread.process.pacer) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(stretch), Some(pacer)) => {
                let device = queue.and_then(|(_, queue)| queue.fact.device).unwrap_or_default();
                let kind = CommandKind::new(device.0, work ^ self.function() as u64, size);
                let is_burst = stretch != Stretch::Quiet;
                let choice =
                    self.thread.meter.choose(kind, (self.pace.cycle, is_burst), || pacer.rare_ns());
                self.is_first_of_kind.set(choice.is_first);
                choice.is_timed
            }
        };
        let Some(((live, queue), in_queue)) = queue.zip(in_queue) else {
            return is_timed;
        };
        let journal = &self.thread.journal;
        let when_shared =
            || self.thread.process.pacer.iter().for_each(|_| journal.limitation(SHARED));
        in_queue.prepare(live, &queue.backlog, is_timed, when_shared) && is_timed
    }

    fn settle(&self) {
        let (thread, end_ns) = (self.thread, self.end_ns());
        let Some(pacer) = &thread.process.pacer else { return };
        if end_ns == 0 || self.pace.stretch.is_none() {
            return;
        }
        if self.pace.arrived_ns != 0 {
            let in_driver_ns = end_ns - self.begin_ns();
            let own_ns =
                (thread.clock.now_ns() - self.pace.arrived_ns).saturating_sub(in_driver_ns);
            if self.is_deep() {
                thread.meter.add_deep(own_ns)
            } else {
                thread.meter.add_drawn(own_ns)
            }
        }
        let folded = thread.folds.learn(&thread.journal, self.function(), self.begin_ns(), end_ns);
        let calls = 1 + u64::from(folded) / FoldedCalls::PER_RECORDED_CALL;
        if let Some(tally) = thread.meter.count_calls(calls, end_ns) {
            guarded(|| pacer.report(&thread.journal, (&tally, end_ns), || self.work_ahead_ns()));
        }
    }

    fn work_ahead_ns(&self) -> f64 {
        let backlogs = self.thread.process.collector.backlogs();
        let each_ns = backlogs.iter().map(|backlog| {
            self.thread.sweep(backlog, Covered::NOTHING, Depth::Quick);
            backlog.work_ahead_ns(now_ns())
        });
        each_ns.fold(0.0, f64::max)
    }
}

impl Drop for ActiveCall {
    #[inline(always)]
    fn drop(&mut self) {
        if self.thread.is_paced && !self.is_folded.get() {
            self.settle();
        }
        if self.is_watched.get() {
            self.thread.host.iter().for_each(|host| host.leave(self.end_ns()));
        }
    }
}
