//! One thread's counts, and its choice of the commands to time in a quiet stretch.
//!
//! A burst stands for the commands that it holds. So a quiet stretch times what a burst may miss:
//! the first few of each kind in each cycle of a burst and a quiet stretch, and any kind that comes
//! seldom. How far apart the commands of a kind lie also tells how long the program's steps are.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::schedule::{PERIOD_CLASSES, Periods, Tally};

/// So many of each kind are timed in each cycle.
const FIRST_OF_KIND: u32 = 3;
/// A command is rare if this many others came since the last of its kind. Rare ones are timed as far
/// as the budget pays for them, with this many saved up.
const RARE_GAP: u64 = 64;
const SAVED_RARE_COMMANDS: u64 = 64;
/// With a shorter gap, a kind must also come seldom enough for the budget to pay for it.
const SURELY_RARE_GAP: u64 = 192;
/// A kind that no burst has held asks for one once it has come this often: a new loop has begun.
const NEW_LOOP_COMMANDS: u32 = 16;
/// Three longer rows of launches would cost more than a burst may.
const MAX_WAIT_PERIOD: u64 = 40;
/// Further kinds count as one.
const MAX_KINDS: usize = 4096;
/// The pacer hears from a thread after this many commands (fewer in a burst), or this many calls, or at a wait once
/// this much time has passed.
const REPORT_COMMANDS: u64 = 128;
const REPORT_BURST_COMMANDS: u64 = 16;
const REPORT_CALLS: u64 = 2048;
const REPORT_NS: u64 = 100_000;
/// A call that took us longer was interrupted. Our slow work is clocked each time, and not drawn.
const MAX_DRAWN_NS: i64 = 8_000;

/// Commands of one kind do the same work on about the same amount of data.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CommandKind(u64);

impl CommandKind {
    /// `work` tells kernels and functions apart, and `size` is in work-items or bytes.
    #[inline(always)]
    pub fn new(device: u32, work: u64, size: u64) -> Self {
        Self(FxBuildHasher.hash_one((work, device, size_class(size))))
    }
}

/// Sizes within a factor of two have one class.
#[inline(always)]
pub fn size_class(size: u64) -> u32 {
    size.leading_zeros()
}

/// A kind's place in one thread's meter.
#[derive(Clone, Copy)]
pub struct KindIndex(usize);

#[derive(Default)]
struct History {
    /// The place of the last one among the thread's commands, from 1.
    last: u64,
    /// The time of the last report before it.
    last_ns: u64,
    cycle: u32,
    in_cycle: u32,
    was_in_burst: bool,
}

/// What the meter says of one command.
pub struct Choice {
    pub is_timed: bool,
    /// No command of its kind came before it.
    pub is_first: bool,
    pub kind: KindIndex,
}

#[derive(Default)]
struct Commands {
    kinds: FxHashMap<CommandKind, KindIndex>,
    histories: Vec<History>,
    count: u64,
    /// By this time, the budget will have paid for the rare commands that were timed.
    rare_paid_ns: u64,
    at_last_wait: u64,
    tally: Tally,
}

#[derive(Default)]
pub struct Meter {
    commands: RefCell<Commands>,
    /// Since the last report: the calls, and the estimate of their cost.
    calls: Cell<u64>,
    calls_ns: Cell<i64>,
    since_drawn: Cell<u32>,
    reported_ns: Cell<u64>,
    reported_work: Cell<ClockedWork>,
    /// The process's overhead at this thread's last report.
    pub overhead_at_report_ns: Cell<f64>,
    has_waited: Cell<bool>,
    is_due: Cell<bool>,
}

/// The time that a thread has spent so far on work of ours that is clocked each time.
#[derive(Clone, Copy, Default)]
pub struct ClockedWork {
    /// Stacks and fingerprints.
    pub evidence_ns: u64,
    /// Reading events, describing objects, making files and starting threads.
    pub upkeep_ns: u64,
}

impl Meter {
    /// Of so many recorded calls, one has its cost measured. A prime keeps time with few loops.
    pub const DRAW_EVERY: u32 = 61;

    /// `is_free` says that the program has the driver time this command anyway. `rare_ns` tells how
    /// long a kind must have been away to be rare.
    #[inline(always)]
    pub fn choose(
        &self,
        kind: CommandKind,
        (cycle, is_burst): (u32, bool),
        is_free: bool,
        rare_ns: impl Fn() -> u64,
    ) -> Choice {
        let commands = &mut *self.commands.borrow_mut();
        let kind = commands.kinds.get(&kind).copied().unwrap_or_else(|| commands.add_kind(kind));
        let Commands { histories, count, rare_paid_ns, tally, .. } = commands;
        let history = &mut histories[kind.0];
        *count += 1;
        let (is_first, gap) = (history.last == 0, *count - history.last);
        let in_cycle = if history.cycle == cycle { history.in_cycle.saturating_add(1) } else { 1 };
        let was_in_burst = history.was_in_burst || is_burst;
        let (now_ns, last_ns) = (self.reported_ns.get(), history.last_ns);
        *history = History { last: *count, last_ns: now_ns, cycle, in_cycle, was_in_burst };

        let mut is_timed = is_free || is_burst || in_cycle <= FIRST_OF_KIND;
        if !is_timed && gap >= RARE_GAP {
            // All rare kinds together may take twice what one may.
            let price_ns = rare_ns() / 2;
            is_timed = (gap >= SURELY_RARE_GAP || now_ns - last_ns >= rare_ns())
                && *rare_paid_ns < now_ns + SAVED_RARE_COMMANDS * price_ns;
            if is_timed {
                *rare_paid_ns = now_ns.max(*rare_paid_ns) + price_ns;
            }
        }
        tally.commands += 1;
        tally.timed += u64::from(is_timed && !is_free);
        if !is_first {
            let period = gap.min((1 << PERIOD_CLASSES) - 1);
            tally.periods[period.ilog2() as usize].add(Periods { count: 1, longest: period });
        }
        tally.has_new_kind |= is_first;
        tally.has_new_loop |= !is_timed && !was_in_burst && in_cycle >= NEW_LOOP_COMMANDS;
        let most = if is_burst { REPORT_BURST_COMMANDS } else { REPORT_COMMANDS };
        if is_first || tally.commands >= most {
            self.is_due.set(true);
        }
        Choice { is_timed, is_first, kind }
    }

    /// Counts a command of a quiet stretch, if it is plain that [`Self::choose`] would not time it.
    /// The length of steps is learned from the others.
    #[inline(always)]
    pub fn skips(&self, kind: KindIndex, cycle: u32) -> bool {
        let Commands { histories, count, tally, .. } = &mut *self.commands.borrow_mut();
        let history = &mut histories[kind.0];
        let is_usual = history.cycle == cycle
            && history.in_cycle >= FIRST_OF_KIND
            && history.was_in_burst
            && *count + 1 - history.last < RARE_GAP;
        if is_usual {
            *count += 1;
            (history.last, history.last_ns) = (*count, self.reported_ns.get());
            tally.commands += 1;
            if tally.commands >= REPORT_COMMANDS {
                self.is_due.set(true);
            }
        }
        is_usual
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.is_due.get()
    }

    /// Says that the current call has waited for commands.
    #[inline(always)]
    pub fn note_wait(&self) {
        self.has_waited.set(true);
    }

    /// Counts a recorded call, and says whether to measure what it costs.
    #[inline(always)]
    pub fn draws_call(&self) -> bool {
        let is_due = self.since_drawn.get() + 1 == Self::DRAW_EVERY;
        self.since_drawn.set(if is_due { 0 } else { self.since_drawn.get() + 1 });
        is_due
    }

    /// The cost of a drawn call stands for `weight` calls. Noise may make it negative.
    pub fn add_drawn(&self, weight: u32, ns: i64) {
        if ns.abs() <= MAX_DRAWN_NS {
            self.calls_ns.set(self.calls_ns.get() + ns * i64::from(weight));
        }
        self.calls.set(self.calls.get() + u64::from(weight));
        if self.calls.get() >= REPORT_CALLS {
            self.is_due.set(true);
        }
    }

    /// Adds a cost that lies inside the driver's time.
    #[inline(always)]
    pub fn add_known(&self, ns: u64) {
        self.calls_ns.set(self.calls_ns.get() + ns as i64);
    }

    /// After a recorded call that ended at this time. Where it is time to report, says whether the
    /// call was a wait.
    #[inline(always)]
    pub fn due_report(&self, end_ns: u64) -> Option<bool> {
        let is_at_wait = self.has_waited.take();
        if is_at_wait {
            self.commands.borrow_mut().note_wait();
        }
        let is_late = is_at_wait && end_ns >= self.reported_ns.get() + REPORT_NS;
        (is_late || self.is_due.get()).then_some(is_at_wait)
    }

    pub fn take_tally(&self, now_ns: u64, is_at_wait: bool, work: ClockedWork) -> Tally {
        let commands = &mut *self.commands.borrow_mut();
        self.reported_ns.set(now_ns.max(self.reported_ns.get()));
        self.is_due.set(false);
        let before = self.reported_work.replace(work);
        let calls_ns = self.calls_ns.replace(self.calls_ns.get().min(0)).max(0) as u64;
        Tally {
            calls: self.calls.take(),
            recording_ns: calls_ns + work.upkeep_ns.saturating_sub(before.upkeep_ns),
            evidence_ns: work.evidence_ns - before.evidence_ns,
            is_at_wait,
            commands_since_wait: commands.count - commands.at_last_wait,
            ..std::mem::take(&mut commands.tally)
        }
    }
}

impl Commands {
    /// A step may repeat one kernel, and show its length only by its wait.
    #[inline(always)]
    fn note_wait(&mut self) {
        let period = self.count - std::mem::replace(&mut self.at_last_wait, self.count);
        if (1..=MAX_WAIT_PERIOD).contains(&period) {
            let periods = Periods { count: period, longest: period };
            self.tally.periods[period.ilog2() as usize].add(periods);
        }
    }

    #[cold]
    fn add_kind(&mut self, kind: CommandKind) -> KindIndex {
        if self.histories.len() < MAX_KINDS {
            self.kinds.insert(kind, KindIndex(self.histories.len()));
            self.histories.push(History::default());
        }
        KindIndex(self.histories.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The places of the commands that a quiet stretch times, where command `i` is of `kind(i)`.
    /// Each takes a microsecond.
    fn timed(count: u64, rare_ns: u64, kind: impl Fn(u64) -> u64) -> Vec<u64> {
        let meter = Meter::default();
        let is_timed = |&at: &u64| {
            meter.take_tally(at * 1000, false, ClockedWork::default());
            meter.choose(CommandKind::new(1, kind(at), 8), (1, false), false, || rare_ns).is_timed
        };
        (0..count).filter(is_timed).collect()
    }

    #[test]
    fn the_first_of_each_kind_and_all_rare_ones_are_timed() {
        let timed = timed(100_000, 50_000, |at| if at % 100 == 99 { 7 } else { at % 2 });
        let rare = (0..1000).map(|step| step * 100 + 99);
        assert_eq!(timed, Vec::from_iter((0..6).chain(rare)));
    }

    #[test]
    fn a_kind_that_comes_too_often_for_the_budget_is_not_rare() {
        let timed = timed(100_000, 1_000_000, |at| {
            u64::from(at % 100 == 99) + 2 * u64::from(at % 5000 == 50)
        });
        assert_eq!(timed.len(), 3 + 3 + 20);
    }

    #[test]
    fn a_long_step_of_different_kinds_is_not_all_rare() {
        let count = timed(640_000, 128_000, |at| at % 500).len();
        assert!((10_000..12_500).contains(&count), "{count}");
    }
}
