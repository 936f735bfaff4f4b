//! Measures how long a thread slept between two calls.
//!
//! To read a thread's processor clock is a system call, too slow for every OpenCL call. So it is
//! read only at the first begin or end of a call after a period has passed. All that lies between
//! two readings is then shorter than the period, apart from the last call or pause, and time that
//! the thread was off its processor belongs to that. It is sleep only if the thread gave the
//! processor up by itself, which the system counts too.

use std::sync::OnceLock;

use crate::base::clock::now_ns;
use crate::journal::Journal;

const MIN_PERIOD_NS: u64 = 50_000;
/// The period is at least this many times the cost of a reading.
const PERIOD_OVER_COST: u64 = 200;
/// Where the two clocks agree this well, the thread was never off its processor.
const AGREEMENT_NS: u64 = 2_000;
const COARSE: &str = "This system counts a thread's processor time in coarse ticks, so the split of \
    the host's time into running and sleeping is approximate.";

pub struct SleepMeter {
    period_ns: u64,
    read_at_ns: u64,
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
            processor_ns,
            voluntary_switches: voluntary_switches(),
            since_ns: read_at_ns,
            in_calls_ns: 0,
        }
    }

    /// When the pause that ends now began, and for how much of it the thread slept.
    pub fn enter_call(&mut self, at_ns: u64) -> (u64, u64) {
        let at_ns = at_ns.max(self.since_ns);
        let (begin_ns, in_calls_ns) =
            (std::mem::replace(&mut self.since_ns, at_ns), self.in_calls_ns);
        (begin_ns, self.read_if_due(at_ns).saturating_sub(in_calls_ns).min(at_ns - begin_ns))
    }

    pub fn leave_call(&mut self, at_ns: u64) {
        let at_ns = at_ns.max(self.since_ns);
        self.in_calls_ns += at_ns - std::mem::replace(&mut self.since_ns, at_ns);
        self.read_if_due(at_ns);
    }

    /// How long the thread has slept since the last reading.
    fn read_if_due(&mut self, at_ns: u64) -> u64 {
        if at_ns.saturating_sub(self.read_at_ns) < self.period_ns {
            return 0;
        }
        let at_ns = now_ns();
        let passed_ns = at_ns - self.read_at_ns;
        let before_ns = std::mem::replace(&mut self.processor_ns, processor_ns());
        let ran_ns = self.processor_ns.saturating_sub(before_ns);
        (self.read_at_ns, self.in_calls_ns) = (at_ns, 0);
        if passed_ns.abs_diff(ran_ns) < AGREEMENT_NS {
            return 0;
        }
        let before = std::mem::replace(&mut self.voluntary_switches, voluntary_switches());
        if before == self.voluntary_switches { 0 } else { passed_ns.saturating_sub(ran_ns) }
    }
}

fn processor_ns() -> u64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// 0 for the clock of a thread that has ended.
pub(super) fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn voluntary_switches() -> i64 {
    // SAFETY: all zeros are a `rusage`, and it is a valid place for the answer.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw
    }
}
