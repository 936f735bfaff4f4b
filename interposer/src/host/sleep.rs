//! Measures how long a thread slept between two calls.
//!
//! To read a thread's processor clock is a system call, too slow for every OpenCL call. So it is
//! read only at the first begin or end of a call after a period has passed. All that lies between
//! two readings is then shorter than the period, apart from the last call or pause, and time that
//! the thread was off its processor belongs to that. It is sleep only if the thread gave the
//! processor up by itself, which the system counts too.
//!
//! Even those readings would cost a busy loop a hundredth of its time. So the period is short only
//! for a thread that has lately made a long pause, and has lately given up its processor.

use std::sync::OnceLock;

use crate::base::clock::{clock_ns, now_ns};
use crate::base::quick_clock::QuickClock;
use crate::journal::Journal;

const MIN_PERIOD_NS: u64 = 50_000;
/// The period is at least this many times the cost of a reading.
const PERIOD_OVER_COST: u64 = 200;
/// So many short periods make a long one.
const LONG_PERIOD: u64 = 20;
/// The shortest sleep that Linux grants takes about 55 µs.
const LONG_PAUSE_NS: u64 = 40_000;
const LATELY_NS: u64 = 200_000_000;
/// Where the two clocks agree this well, the thread was never off its processor.
const AGREEMENT_NS: u64 = 2_000;
const COARSE: &str = "This system counts a thread's processor time in coarse ticks, so the split of \
    the host's time into running and sleeping is approximate.";

pub struct SleepMeter {
    period_ns: u64,
    read_at_ns: u64,
    next_reading_ns: u64,
    /// Until when a long pause, and a voluntary switch, count as having happened lately.
    has_paused_until_ns: u64,
    has_switched_until_ns: u64,
    processor_ns: u64,
    voluntary_switches: i64,
    /// When the current call or pause began.
    since_ns: u64,
    /// Since the last reading. The thread may have slept for all of it.
    in_calls_ns: u64,
}

impl SleepMeter {
    pub fn start(journal: &Journal) -> Self {
        static PERIOD_NS: OnceLock<u64> = OnceLock::new();
        let period_ns = *PERIOD_NS.get_or_init(|| {
            let readings = [(); 4].map(|()| (processor_ns(), now_ns()));
            if readings.windows(2).all(|pair| pair[0].0 == pair[1].0) {
                journal.limitation(COARSE);
            }
            let cost_ns = readings.windows(2).map(|pair| pair[1].1 - pair[0].1).min().unwrap_or(0);
            (cost_ns * PERIOD_OVER_COST).max(MIN_PERIOD_NS)
        });
        let (processor_ns, read_at_ns) = (processor_ns(), now_ns());
        Self {
            period_ns,
            read_at_ns,
            next_reading_ns: read_at_ns + period_ns,
            has_paused_until_ns: read_at_ns + LATELY_NS,
            has_switched_until_ns: read_at_ns + LATELY_NS,
            processor_ns,
            voluntary_switches: voluntary_switches(),
            since_ns: read_at_ns,
            in_calls_ns: 0,
        }
    }

    /// When the pause that ends now began, and for how much of it the thread slept.
    #[inline(always)]
    pub fn enter_call(&mut self, at_ns: u64, clock: &QuickClock) -> (u64, u64) {
        let at_ns = at_ns.max(self.since_ns);
        let begin_ns = std::mem::replace(&mut self.since_ns, at_ns);
        if at_ns - begin_ns >= LONG_PAUSE_NS {
            if at_ns > self.has_paused_until_ns {
                self.next_reading_ns = at_ns;
            }
            self.has_paused_until_ns = at_ns + LATELY_NS;
        }
        if at_ns < self.next_reading_ns {
            return (begin_ns, 0);
        }
        let in_calls_ns = self.in_calls_ns;
        let (asleep_ns, switches) = self.read();
        // The call may begin at the clock's last reading, and this one is no part of it.
        clock.aside_ns();
        // A thread that slept once, and for no longer than its last pause, did so in that.
        let is_one_sleep =
            switches == 1 && (self.period_ns * LONG_PERIOD..=at_ns - begin_ns).contains(&asleep_ns);
        let asleep_ns =
            if is_one_sleep { asleep_ns } else { asleep_ns.saturating_sub(in_calls_ns) };
        (begin_ns, asleep_ns.min(at_ns - begin_ns))
    }

    #[inline(always)]
    pub fn leave_call(&mut self, at_ns: u64) {
        let at_ns = at_ns.max(self.since_ns);
        self.in_calls_ns += at_ns - std::mem::replace(&mut self.since_ns, at_ns);
        if at_ns >= self.next_reading_ns {
            self.read();
        }
    }

    /// How long the thread has slept since the last reading, and how often.
    #[inline(never)]
    fn read(&mut self) -> (u64, i64) {
        let at_ns = now_ns();
        let passed_ns = at_ns.saturating_sub(self.read_at_ns);
        let before_ns = std::mem::replace(&mut self.processor_ns, processor_ns());
        let ran_ns = self.processor_ns.saturating_sub(before_ns);
        (self.read_at_ns, self.in_calls_ns) = (at_ns, 0);
        let mut switches = 0;
        if passed_ns.abs_diff(ran_ns) >= AGREEMENT_NS {
            let before = std::mem::replace(&mut self.voluntary_switches, voluntary_switches());
            switches = self.voluntary_switches - before;
        }
        if switches != 0 {
            self.has_switched_until_ns = at_ns + LATELY_NS;
        }
        let may_sleep = at_ns <= self.has_paused_until_ns.min(self.has_switched_until_ns);
        self.next_reading_ns = at_ns + self.period_ns * if may_sleep { 1 } else { LONG_PERIOD };
        (if switches == 0 { 0 } else { passed_ns.saturating_sub(ran_ns) }, switches)
    }
}

fn processor_ns() -> u64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn voluntary_switches() -> i64 {
    // SAFETY: all zeros are a `rusage`, and it is a valid place for the answer.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw
    }
}
