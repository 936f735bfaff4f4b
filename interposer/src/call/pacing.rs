//! What `--budget`, `--delay` and `--duration` mean for one call.

use std::ops::Range;

use clscope_format::Stretch;

use super::active::ActiveCall;
use super::thread::Thread;
use crate::base::clock::now_ns;
use crate::base::guard::guarded;
use crate::driver::{Function, Live, kind};
use crate::journal::Window;
use crate::objects::Queue;
use crate::timing::budget::{CommandKind, Meter, Pacer};
use crate::timing::{Covered, Depth, InQueueCall};

const SHARED: &str = "Several threads used one queue, so its profiling stayed on between bursts. On \
    NVIDIA's driver that can cost several microseconds a command, which the budget does not count.";

/// How one call is recorded. It is fixed when the call arrives.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// `None` outside the recorded part of the run.
    stretch: Option<Stretch>,
    cycle: u32,
    /// Its cost is being measured.
    pub is_drawn: bool,
}

impl Pace {
    const FULL: Self = Self { stretch: Some(Stretch::Deep), cycle: 0, is_drawn: false };

    pub fn is_recorded(&self) -> bool {
        self.stretch.is_some()
    }

    #[inline(always)]
    pub fn now(thread: &Thread) -> Self {
        if !thread.is_paced {
            return Self::FULL;
        }
        if thread.window.is_some_and(|window| !window.admits_call()) {
            return Self { stretch: None, ..Self::FULL };
        }
        let Some(pacer) = thread.pacer else { return Self::FULL };
        let (stretch, cycle) = pacer.current();
        let is_drawn = thread.meter.draws_call();
        if is_drawn {
            thread.begin_draw();
        }
        Self { stretch: Some(stretch), cycle, is_drawn }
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
        !self.thread.is_paced
            || self.pace.stretch.is_some() && !self.thread.window.is_some_and(Window::is_closed)
    }

    /// Decides whether the command that this call is about to enqueue gets timed, and readies its
    /// queue. `work` tells kernels apart, and `size` is in work-items or bytes.
    #[inline(always)]
    pub fn times_command(
        &self,
        queue: Option<(Live<kind::Queue>, &Queue)>,
        in_queue: Option<&InQueueCall>,
        (work, size): (u64, u64),
        has_programs_event: bool,
    ) -> bool {
        let is_timed = match (self.pace.stretch, self.thread.pacer) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(stretch), Some(pacer)) => {
                let device = queue.and_then(|(_, queue)| queue.fact.device).unwrap_or_default();
                let kind = CommandKind::new(device.0, work ^ self.function() as u64, size);
                let is_burst = stretch != Stretch::Quiet;
                let is_free = has_programs_event
                    && queue.is_some_and(|(_, queue)| queue.backlog.shows_profiling());
                let (meter, cycle) = (&self.thread.meter, self.pace.cycle);
                let choice = meter.choose(kind, (cycle, is_burst), is_free, || pacer.rare_ns());
                meter.add_known(queue.map_or(0, |(_, queue)| queue.stamping_ns));
                self.is_first_of_kind.set(choice.is_first);
                self.kind.set(Some(choice.kind));
                choice.is_timed
            }
        };
        let Some(((live, queue), in_queue)) = queue.zip(in_queue) else {
            return is_timed;
        };
        let journal = &self.thread.journal;
        let when_shared = || self.thread.pacer.iter().for_each(|_| journal.limitation(SHARED));
        in_queue.prepare(live, &queue.backlog, is_timed, when_shared) && is_timed
    }

    /// The last thing that a hook does.
    #[inline(always)]
    pub fn settle(&self) {
        let thread = self.thread;
        if let Some(pacer) = thread.pacer
            && self.pace.stretch.is_some()
        {
            thread.settle(pacer, self.function(), self.begin_ns()..self.end_ns(), self.pace);
        }
    }
}

impl Thread {
    /// `span_ns` is the driver's time, and ends at 0 for a call that was not clocked.
    #[inline]
    fn settle(&self, pacer: &Pacer, function: Function, span_ns: Range<u64>, pace: Pace) {
        let Range { start: begin_ns, end: end_ns } = span_ns;
        let mut due = None;
        if end_ns != 0 {
            let may_count = pace.stretch != Some(Stretch::Deep) && self.window.is_none();
            self.folds.learn(&self.journal, function, span_ns, may_count);
            due = self.meter.due_report(end_ns);
        }
        if pace.is_drawn {
            self.end_draw(Meter::DRAW_EVERY, (end_ns > begin_ns).then(|| end_ns - begin_ns));
        }
        if let Some(is_at_wait) = due {
            self.report(pacer, is_at_wait);
        }
    }

    /// After a call that has not waited.
    #[inline(always)]
    pub fn report_if_due(&self) {
        if self.meter.is_due()
            && let Some(pacer) = self.pacer
        {
            self.report(pacer, false);
        }
    }

    #[cold]
    fn report(&self, pacer: &Pacer, is_at_wait: bool) {
        let (begin_ns, spent_ns) = (self.clock.now_ns(), self.journal.spent_ns());
        guarded(|| pacer.report((&self.journal, &self.meter), is_at_wait, || self.work_ahead_ns()));
        if pacer.current().0 == Stretch::Deep {
            self.folds.end_runs(&self.journal, begin_ns);
        }
        self.count_upkeep(begin_ns, spent_ns);
    }

    fn work_ahead_ns(&self) -> f64 {
        let backlogs = self.process.collector.backlogs();
        let each_ns = backlogs.iter().map(|backlog| {
            self.sweep(backlog, Covered::NOTHING, Depth::Quick);
            backlog.work_ahead_ns(now_ns())
        });
        each_ns.fold(0.0, f64::max)
    }
}

impl Drop for ActiveCall {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_watched
            && let Some(host) = &self.thread.host
        {
            host.leave(self.end_ns());
        }
    }
}
