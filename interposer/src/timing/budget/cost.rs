//! What recording costs on this machine and this driver.

use std::collections::VecDeque;
use std::sync::OnceLock;

use crate::base::clock::now_ns;

/// What timing a command costs on one driver.
#[derive(Clone, Copy)]
pub struct DriverCost {
    /// It serves only until the program itself has been measured.
    usual_ns: f64,
    /// A lower measurement is noise, or lasts only while the device is behind.
    least_ns: f64,
}

pub const NVIDIA: DriverCost = DriverCost { usual_ns: 12_000.0, least_ns: 5_000.0 };
/// We have measured none, and take them to be nearly as costly until the program shows otherwise.
pub const OTHER_GPUS: DriverCost = DriverCost { usual_ns: 10_000.0, least_ns: 500.0 };
pub const CPUS: DriverCost = DriverCost { usual_ns: 2_000.0, least_ns: 300.0 };
/// More is believed only if nearly every recent measurement says so: the program's own pace varies too, and
/// by more where its commands are long.
const PLAUSIBLE_TIMING_NS: f64 = 30_000.0;
const RECENT_MEASUREMENTS: usize = 7;

/// What timing one command adds to the run: the median of the recent measurements, so that a burst
/// which the scheduler interrupted does not put off all others.
pub struct TimingCost {
    ns: f64,
    /// The oldest is at first the figure for the driver.
    recent_ns: VecDeque<f64>,
    least_ns: f64,
}

impl TimingCost {
    pub fn on(driver: DriverCost) -> Self {
        Self { ns: driver.usual_ns, recent_ns: [driver.usual_ns].into(), least_ns: driver.least_ns }
    }

    /// The program uses this driver too.
    pub fn allow_for(&mut self, driver: DriverCost) {
        if driver.least_ns > self.least_ns {
            *self = Self::on(driver);
        }
    }

    pub fn ns(&self) -> f64 {
        self.ns
    }

    /// Takes the time that a command took in a burst, and in the quiet steps just before.
    pub fn measure(&mut self, timed_pace_ns: f64, quiet_pace_ns: f64) {
        if self.recent_ns.len() == RECENT_MEASUREMENTS {
            self.recent_ns.pop_front();
        }
        self.recent_ns.push_back(timed_pace_ns - quiet_pace_ns);
        let mut sorted_ns = Vec::from(self.recent_ns.clone());
        sorted_ns.sort_by(f64::total_cmp);
        let limit_ns = PLAUSIBLE_TIMING_NS.max(sorted_ns[1].min(sorted_ns[sorted_ns.len() - 2]));
        self.ns = sorted_ns[sorted_ns.len() / 2].clamp(self.least_ns, limit_ns);
    }
}

/// What a driver pays to stamp a command four times. It does so for each command of a queue that
/// profiles, whether or not that has an event.
pub fn stamping_ns() -> u64 {
    const COMMANDS: u64 = 4;
    static MEASURED: OnceLock<u64> = OnceLock::new();
    let trial = |_| {
        let begin_ns = now_ns();
        (0..4 * COMMANDS).fold(begin_ns, |_, _| now_ns()) - begin_ns
    };
    *MEASURED.get_or_init(|| (0..4).map(trial).min().unwrap_or(0) / COMMANDS)
}
