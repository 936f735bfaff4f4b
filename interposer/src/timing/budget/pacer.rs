//! The process's current stretch, as every call reads it, and the reports that change it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use clscope_format::{Spending, Stretch};
use crossbeam::utils::CachePadded;

use super::cost::{CPUS, DriverCost, TimingCost};
use super::meter::{ClockedWork, Meter};
use super::overhead::RunningOverhead;
use super::schedule::{Schedule, Tally};
use crate::base::clock::now_ns;
use crate::base::lock::Lock;
use crate::journal::Journal;

/// The overhead is written this often at first, and later about this many times in the run so far.
const OVERHEAD_PERIOD_NS: u64 = 2_000_000;
const OVERHEAD_RECORDS: u64 = 2000;
/// It is also written at once when it has grown by this, so that it is charged to the right time.
const OVERHEAD_NEWS_NS: f64 = 500_000.0;

pub struct Pacer {
    /// The cycle, and in the lowest two bits the stretch.
    current: CachePadded<AtomicU32>,
    /// A copy of [`Schedule::rare_ns`].
    rare_ns: AtomicU64,
    /// [`Schedule::deep_allowance_ns`] at the last report, and what has been charged since.
    deep_allowance_ns: AtomicI64,
    deep_charge_ns: AtomicU64,
    state: Lock<State>,
}

struct State {
    schedule: Schedule,
    overhead: RunningOverhead,
    calls: u64,
    begin_ns: u64,
    /// When the overhead was last written, and what it was.
    written_at_ns: u64,
    written_ns: f64,
}

fn packed(schedule: &Schedule) -> u32 {
    schedule.cycle << 2 | schedule.stretch as u32
}

fn take_tally(journal: &Journal, meter: &Meter, now_ns: u64, is_at_wait: bool) -> Tally {
    let work = ClockedWork { evidence_ns: journal.evidence_ns(), upkeep_ns: journal.upkeep_ns() };
    meter.take_tally(now_ns, is_at_wait, work)
}

impl Pacer {
    /// `budget` is the share by which the program may be slowed down.
    pub fn new(budget: f64, has_deep_work: bool, cores: u32) -> Self {
        let begin_ns = now_ns();
        let schedule = Schedule::new(budget, has_deep_work, TimingCost::on(CPUS), begin_ns);
        Self {
            current: AtomicU32::new(packed(&schedule)).into(),
            rare_ns: schedule.rare_ns().into(),
            deep_allowance_ns: (schedule.deep_allowance_ns() as i64).into(),
            deep_charge_ns: AtomicU64::new(0),
            state: Lock::new(State {
                schedule,
                overhead: RunningOverhead::new(cores),
                calls: 0,
                begin_ns,
                written_at_ns: begin_ns,
                written_ns: 0.0,
            }),
        }
    }

    /// The stretch and its cycle.
    #[inline(always)]
    pub fn current(&self) -> (Stretch, u32) {
        let current = self.current.load(Relaxed);
        let stretch = match current & 3 {
            0 => Stretch::Quiet,
            1 => Stretch::Timed,
            _ => Stretch::Deep,
        };
        (stretch, current >> 2)
    }

    pub fn rare_ns(&self) -> u64 {
        self.rare_ns.load(Relaxed)
    }

    pub fn overhead_ns(&self) -> f64 {
        self.state.lock().overhead.total_ns()
    }

    /// Whether the budget has room for deep evidence that takes this long.
    pub fn can_afford(&self, ns: u64) -> bool {
        self.deep_allowance_ns.load(Relaxed) >= (ns + self.deep_charge_ns.load(Relaxed)) as i64
    }

    /// See [`Tally::deep_charge_ns`].
    pub fn charge_deep(&self, ns: u64) {
        self.deep_charge_ns.fetch_add(ns, Relaxed);
    }

    pub fn allow_for(&self, driver: DriverCost) {
        self.state.lock().schedule.timing.allow_for(driver);
    }

    /// Writes the first stretch.
    pub fn announce(&self, journal: &Journal) {
        self.state.lock().write_stretch(journal, now_ns());
    }

    /// Books what a thread has done, and may begin another stretch. `work_ahead_ns` tells how long
    /// the devices will need for the commands that they have. It may call the driver.
    #[cold]
    pub fn report(
        &self,
        (journal, meter): (&Journal, &Meter),
        is_at_wait: bool,
        work_ahead_ns: impl FnOnce() -> f64,
    ) {
        let reported_ns = now_ns();
        let mut tally = take_tally(journal, meter, reported_ns, is_at_wait);
        let mut state = self.state.lock();
        tally.deep_charge_ns = self.deep_charge_ns.swap(0, Relaxed);
        state.book((journal, meter), &tally, reported_ns);
        self.deep_allowance_ns.store(state.schedule.deep_allowance_ns() as i64, Relaxed);
        let Some(next) = state.schedule.next_stretch(&tally, reported_ns) else { return };
        if next == Stretch::Quiet && !is_at_wait {
            let before = packed(&state.schedule);
            drop(state);
            let work_ahead_ns = work_ahead_ns();
            state = self.state.lock();
            if packed(&state.schedule) != before || state.schedule.is_paid_by(work_ahead_ns) {
                return;
            }
        }
        // Under the lock, the times of the changes rise even where threads report out of turn.
        let begin_ns = now_ns();
        state.schedule.begin(next, begin_ns);
        self.current.store(packed(&state.schedule), Relaxed);
        self.rare_ns.store(state.schedule.rare_ns(), Relaxed);
        state.write_stretch(journal, begin_ns);
    }

    /// Books what a thread has done, as it ends.
    pub fn close_account(&self, journal: &Journal, meter: &Meter, at_ns: u64) {
        let tally = take_tally(journal, meter, at_ns, false);
        self.state.lock().book((journal, meter), &tally, at_ns);
    }

    pub fn write_overhead(&self, journal: &Journal, at_ns: u64) {
        self.state.lock().write_overhead(journal, at_ns);
    }
}

impl State {
    fn book(&mut self, (journal, meter): (&Journal, &Meter), tally: &Tally, now_ns: u64) {
        self.calls += tally.calls;
        self.overhead.add(tally, self.schedule.timing.ns(), &meter.overhead_at_report_ns);
        self.schedule.book(tally, now_ns);
        let run_ns = now_ns.saturating_sub(self.begin_ns);
        let period_ns = OVERHEAD_PERIOD_NS.max(run_ns / OVERHEAD_RECORDS);
        let is_news = self.overhead.total_ns() - self.written_ns
            >= OVERHEAD_NEWS_NS.max(period_ns as f64 / 4.0);
        if is_news || tally.has_new_kind || now_ns >= self.written_at_ns + period_ns {
            self.write_overhead(journal, now_ns);
        }
    }

    fn write_overhead(&mut self, journal: &Journal, now_ns: u64) {
        (self.written_at_ns, self.written_ns) = (now_ns, self.overhead.total_ns());
        journal.evidence(now_ns, now_ns, &self.overhead.so_far());
    }

    fn write_stretch(&mut self, journal: &Journal, now_ns: u64) {
        let overhead = self.overhead.so_far();
        let spending = Spending {
            budget_ppm: (self.schedule.budget * 1e6).round() as u32,
            call_ns: (overhead.recording_ns / self.calls.max(1)) as u32,
            timing_ns: self.schedule.timing.ns() as u32,
            deep_ns: overhead.evidence_ns,
        };
        journal.evidence(now_ns, now_ns, &self.schedule.stretch);
        journal.evidence(now_ns, now_ns, &spending);
        self.write_overhead(journal, now_ns);
    }
}
