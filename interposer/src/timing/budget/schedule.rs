//! Decides when a stretch ends, and which kind comes next. It reads no clock and writes nothing.
//!
//! A stretch ends at a wait where the program has them. The queues are then drained, so a burst holds
//! the device's time for its own commands, and the paces of two stretches can be compared.

use std::collections::VecDeque;

use clscope_format::Stretch;

use super::cost::TimingCost;

/// The share of the budget that we aim at. The rest is for the accounts' savings, which a short loop
/// spends too, and for what cannot be measured from inside, such as the program's colder caches.
const AIM: f64 = 0.35;
/// Bursts get this share of the budget even where recording the calls takes all of it.
const LEAST_FOR_BURSTS: f64 = 0.16;
/// The part of that which goes to deep evidence, where there is any.
const DEEP_PART: f64 = 0.3;
/// The part of the budget that one rare kind of command may take.
const RARE_KIND_PART: f64 = 0.05;
/// An account holds what this much time pays in, so a long start-up does not pay for a slow loop.
const SAVINGS_NS: f64 = 140e6;
/// Deep evidence may run its account into debt by the budget's share of this time, so that a burst
/// can compare a few large transfers. A loop that lasts earns more, at this part of the budget.
const OVERDRAFT_NS: f64 = 70e6;
const OVERDRAFT_GROWTH: f64 = 0.1;
/// A program with so few commands is timed whole.
const FIRST_BURST_COMMANDS: u64 = 256;
/// The first commands of a burst find the driver's timing code cold.
const LEAST_BURST_COMMANDS: u64 = 32;
const LEAST_DEEP_COMMANDS: u64 = 16;
const STEPS_IN_BURST: u64 = 3;
pub const PERIOD_CLASSES: usize = 12;
/// The longest periods, of one command in this many, need not fit a burst.
const SELDOM_PERIOD: u64 = 16;
/// A cycle should last about this part of the loop so far, within these bounds.
const CYCLES_SO_FAR: f64 = 16.0;
const CYCLE_NS: (f64, f64) = (50e6, 2e9);
/// Stretches change at a wait, when queues are empty. If none comes within so many commands, they
/// change anyway. A burst cannot afford to go on for as long as a quiet stretch.
const MAX_QUIET_DELAY_COMMANDS: u64 = 1024;
const MAX_TIMED_DELAY_COMMANDS: u64 = 64;
/// So many of a quiet stretch's latest reports are kept, to compare the next burst with.
const QUIET_MARKS: usize = 64;

/// Commands that came about equally long after the last of their kind.
#[derive(Clone, Copy, Default)]
pub struct Periods {
    pub count: u64,
    /// In commands.
    pub longest: u64,
}

impl Periods {
    pub fn add(&mut self, more: Self) {
        *self = Self { count: self.count + more.count, longest: self.longest.max(more.longest) };
    }
}

/// What one thread has done since it last reported.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub calls: u64,
    pub commands: u64,
    /// The commands that were timed only for us.
    pub timed: u64,
    /// What the calls cost, with all upkeep.
    pub recording_ns: u64,
    /// What stacks and fingerprints cost.
    pub evidence_ns: u64,
    /// The part of that which more of them would cost again: not first uses, and no interruptions.
    pub deep_charge_ns: u64,
    /// Place `n` has the commands that came `2^n` to `2^(n+1)` after the last of their kind.
    pub periods: [Periods; PERIOD_CLASSES],
    pub has_new_kind: bool,
    pub has_new_loop: bool,
    pub is_at_wait: bool,
    pub commands_since_wait: u64,
}

/// How far the program had come at a report.
#[derive(Clone, Copy, Default)]
struct Mark {
    commands: u64,
    /// The time, less that for stacks and fingerprints.
    ns: i64,
}

impl Mark {
    /// The time that a command took between the two.
    fn pace_ns_since(self, earlier: Self) -> Option<f64> {
        let commands = self.commands - earlier.commands;
        (commands >= LEAST_DEEP_COMMANDS).then(|| (self.ns - earlier.ns) as f64 / commands as f64)
    }
}

/// The current stretch so far.
#[derive(Clone, Copy, Default)]
struct Progress {
    commands: u64,
    has_new_loop: bool,
    /// The number of its commands when it could first have ended.
    ripe_at: Option<u64>,
}

pub struct Schedule {
    pub stretch: Stretch,
    /// Counts the bursts that followed a quiet stretch.
    pub cycle: u32,
    pub timing: TimingCost,
    pub budget: f64,
    has_deep_work: bool,
    reported_ns: u64,
    /// When the last new kind of command came.
    steady_since_ns: u64,
    timing_credit_ns: f64,
    deep_credit_ns: f64,
    /// Pays the debts that the other two have when a new kind of command comes. What start-up cost is
    /// not the loop's to pay.
    start_up_credit_ns: f64,
    evidence_ns: u64,
    progress: Progress,
    commands: u64,
    /// The periods of this cycle, and of the one before.
    periods: [[Periods; PERIOD_CLASSES]; 2],
    /// The end of the last quiet stretch, the newest last.
    quiet_marks: VecDeque<Mark>,
    random: u64,
}

impl Schedule {
    pub fn new(budget: f64, has_deep_work: bool, timing: TimingCost, now_ns: u64) -> Self {
        Self {
            stretch: if has_deep_work { Stretch::Deep } else { Stretch::Timed },
            cycle: 0,
            timing,
            budget,
            has_deep_work,
            reported_ns: now_ns,
            steady_since_ns: now_ns,
            timing_credit_ns: 0.0,
            deep_credit_ns: 0.0,
            start_up_credit_ns: budget * OVERDRAFT_NS,
            evidence_ns: 0,
            progress: Progress::default(),
            commands: 0,
            periods: Default::default(),
            quiet_marks: VecDeque::new(),
            random: 0,
        }
    }

    /// A kind of command that stays away this long can be timed whenever it comes.
    pub fn rare_ns(&self) -> u64 {
        (self.timing.ns() / (self.budget * RARE_KIND_PART)) as u64
    }

    /// How much time deep evidence may still take.
    pub fn deep_allowance_ns(&self) -> f64 {
        let steady_ns = (self.reported_ns - self.steady_since_ns) as f64;
        self.deep_credit_ns + self.budget * (OVERDRAFT_NS + steady_ns * OVERDRAFT_GROWTH)
    }

    pub fn book(&mut self, tally: &Tally, now_ns: u64) {
        self.settle_accounts(tally, now_ns);
        self.commands += tally.commands;
        self.evidence_ns += tally.evidence_ns;
        for (all, more) in self.periods[0].iter_mut().zip(tally.periods) {
            all.add(more);
        }
        self.progress.commands += tally.commands;
        self.progress.has_new_loop |= tally.has_new_loop;
        if self.stretch == Stretch::Quiet
            && (tally.is_at_wait || tally.commands_since_wait >= MAX_QUIET_DELAY_COMMANDS)
        {
            self.mark_quiet(now_ns);
        }
    }

    /// The stretch that should follow at once on the report that was just booked, if any.
    pub fn next_stretch(&mut self, tally: &Tally, now_ns: u64) -> Option<Stretch> {
        let Some(next) = self.wanted(now_ns) else {
            self.progress.ripe_at = None;
            return None;
        };
        let overdue =
            self.progress.commands - *self.progress.ripe_at.get_or_insert(self.progress.commands);
        let max_delay = match self.stretch {
            Stretch::Quiet => MAX_QUIET_DELAY_COMMANDS,
            Stretch::Deep if self.deep_allowance_ns() < 0.0 => 0,
            Stretch::Timed | Stretch::Deep => MAX_TIMED_DELAY_COMMANDS,
        };
        let hopes_for_wait =
            overdue < max_delay && tally.commands_since_wait < MAX_QUIET_DELAY_COMMANDS;
        (tally.is_at_wait || !hopes_for_wait).then_some(next)
    }

    /// Whether the time that the devices still need for their commands will pay for the burst so
    /// far. The host of a program that seldom waits runs far ahead of long kernels.
    pub fn is_paid_by(&self, work_ahead_ns: f64) -> bool {
        self.timing_credit_ns + work_ahead_ns * self.timing_share() >= 0.0
    }

    pub fn begin(&mut self, next: Stretch, now_ns: u64) {
        if self.stretch == Stretch::Quiet {
            (self.cycle, self.periods) = (self.cycle + 1, [Default::default(), self.periods[0]]);
            self.mark_quiet(now_ns);
        } else if next == Stretch::Quiet {
            self.measure_burst(now_ns);
            if self.cycle == 0 {
                // The loop is to have bursts all along, whatever the first one cost.
                self.timing_credit_ns = self.timing_credit_ns.max(0.0);
            }
            self.quiet_marks = [self.mark(now_ns)].into();
        }
        self.progress = Progress::default();
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(now_ns | 1);
        self.stretch = next;
    }

    fn mark(&self, now_ns: u64) -> Mark {
        Mark { commands: self.commands, ns: now_ns as i64 - self.evidence_ns as i64 }
    }

    fn mark_quiet(&mut self, now_ns: u64) {
        if self.quiet_marks.len() == QUIET_MARKS {
            self.quiet_marks.pop_front();
        }
        self.quiet_marks.push_back(self.mark(now_ns));
    }

    /// Compares the burst that ends now with twice as many commands just before it, since the
    /// program's own pace may drift.
    fn measure_burst(&mut self, now_ns: u64) -> Option<()> {
        let (start, end) = (*self.quiet_marks.back()?, self.mark(now_ns));
        let commands = end.commands - start.commands;
        let is_far_enough = |mark: &&Mark| start.commands - mark.commands >= 2 * commands;
        let earlier = self.quiet_marks.iter().rfind(is_far_enough).or(self.quiet_marks.front())?;
        let believed_ns = self.timing.ns();
        self.timing.measure(end.pace_ns_since(start)?, start.pace_ns_since(*earlier)?);
        // If timing costs more than was believed, the burst was charged too little.
        self.timing_credit_ns -= (self.timing.ns() - believed_ns).max(0.0) * commands as f64;
        Some(())
    }

    fn timing_share(&self) -> f64 {
        self.budget * AIM * if self.has_deep_work { 1.0 - DEEP_PART } else { 1.0 }
    }

    fn savings_ns(&self) -> f64 {
        SAVINGS_NS * self.budget * AIM
    }

    fn settle_accounts(&mut self, tally: &Tally, now_ns: u64) {
        let passed_ns = now_ns.saturating_sub(self.reported_ns) as f64;
        self.reported_ns = self.reported_ns.max(now_ns);
        let left_ns = passed_ns * self.budget * AIM - tally.recording_ns as f64;
        let income_ns = left_ns.max(passed_ns * self.budget * LEAST_FOR_BURSTS);
        let deep_income_ns = if self.has_deep_work { income_ns * DEEP_PART } else { 0.0 };
        let mut spent_ns = tally.timed as f64 * self.timing.ns();
        if self.stretch == Stretch::Quiet {
            // Rare commands must leave something for bursts.
            spent_ns = spent_ns.min(income_ns / 3.0);
        }
        self.deep_credit_ns += deep_income_ns - tally.deep_charge_ns as f64;
        // What deep evidence does not need goes to timing, and what that does not need to start-up.
        let spare_ns = (self.deep_credit_ns - self.savings_ns() * DEEP_PART).max(0.0);
        self.deep_credit_ns -= spare_ns;
        self.timing_credit_ns += income_ns - deep_income_ns + spare_ns - spent_ns;
        let spare_ns = (self.timing_credit_ns - self.savings_ns()).max(0.0);
        self.timing_credit_ns -= spare_ns;
        self.start_up_credit_ns =
            (self.start_up_credit_ns + spare_ns).min(self.budget * OVERDRAFT_NS);
        if tally.has_new_kind {
            self.steady_since_ns = self.reported_ns;
            for credit_ns in [&mut self.deep_credit_ns, &mut self.timing_credit_ns] {
                let paid_ns = (-*credit_ns).clamp(0.0, self.start_up_credit_ns);
                *credit_ns += paid_ns;
                self.start_up_credit_ns -= paid_ns;
            }
        }
    }

    fn wanted(&self, now_ns: u64) -> Option<Stretch> {
        let Progress { commands, has_new_loop, .. } = self.progress;
        let (steps, affordable) = self.burst_commands(now_ns);
        let goes_deep = self.has_deep_work && self.deep_credit_ns >= 0.0;
        let is_whole = commands >= steps.max(affordable / 4).max(LEAST_BURST_COMMANDS);
        let is_spent = self.timing_credit_ns < 0.0 && self.commands >= FIRST_BURST_COMMANDS;
        match self.stretch {
            Stretch::Quiet => {
                // The threshold varies, so that bursts cannot fall into step with a loop.
                let jitter = (self.random >> 40) as f64 / f64::from(1 << 24);
                let burst_ns = steps.max(LEAST_BURST_COMMANDS) as f64 * self.timing.ns();
                let saved_ns = self.savings_ns().min(burst_ns) * jitter;
                let needed_ns = if has_new_loop { -self.savings_ns() } else { saved_ns };
                let next = if goes_deep { Stretch::Deep } else { Stretch::Timed };
                (self.timing_credit_ns >= needed_ns && commands >= steps).then_some(next)
            }
            _ if is_whole && is_spent => Some(Stretch::Quiet),
            Stretch::Deep if !goes_deep => {
                let has_steps = commands >= steps.max(LEAST_DEEP_COMMANDS);
                (has_steps || self.deep_allowance_ns() < 0.0).then_some(Stretch::Timed)
            }
            Stretch::Timed if goes_deep && !is_spent => {
                let is_saved_up = self.deep_credit_ns >= self.savings_ns() * DEEP_PART;
                (is_saved_up && commands >= steps).then_some(Stretch::Deep)
            }
            _ => None,
        }
    }

    /// The commands in a few steps, and those that one cycle pays for. A step is taken to be as long
    /// as the period of nearly all commands, or the longest period that a cycle pays for.
    fn burst_commands(&self, now_ns: u64) -> (u64, u64) {
        let loop_ns = now_ns.saturating_sub(self.steady_since_ns) as f64;
        let cycle_ns = (loop_ns / CYCLES_SO_FAR).clamp(CYCLE_NS.0, CYCLE_NS.1);
        let affordable = (cycle_ns * self.timing_share() / self.timing.ns()) as u64;
        let [mut classes, earlier] = self.periods;
        for (periods, more) in classes.iter_mut().zip(earlier) {
            periods.add(more);
        }
        let mut longer: u64 = classes.iter().map(|periods| periods.count).sum();
        let (seldom, mut commands) = (longer / SELDOM_PERIOD, 0);
        for Periods { count, longest } in classes {
            // A burst may begin or end inside a step.
            let in_steps = STEPS_IN_BURST * longest + longest / 2;
            if count > 0 && (longer > seldom || in_steps <= affordable) {
                commands = in_steps;
            }
            longer -= count;
        }
        (commands, affordable)
    }
}
