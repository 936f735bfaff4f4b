//! The host's clock, and each device's view of it.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

/// A sleep overshoots by about this much, so the last stretch of a wait spins.
const SPIN_NS: u64 = 100_000;

pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn sleep_until(deadline_ns: u64) {
    if let Some(sleep_ns) = deadline_ns.checked_sub(now_ns() + SPIN_NS) {
        std::thread::sleep(Duration::from_nanos(sleep_ns));
    }
    while now_ns() < deadline_ns {
        std::hint::spin_loop();
    }
}

/// When the driver started, on the monotonic clock and on the wall clock.
pub static START_NS: LazyLock<(u64, u64)> = LazyLock::new(|| {
    (now_ns(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
});

/// What a device's clock counts from.
#[derive(Clone, Copy, Default)]
pub enum Epoch {
    #[default]
    Boot,
    Wall,
    Process,
}

#[derive(Clone, Copy, Default)]
pub struct DeviceClock {
    pub epoch: Epoch,
    pub skew_ns: i64,
    pub drift_ppm: f64,
}

impl DeviceClock {
    pub fn read_at(&self, host_ns: u64) -> u64 {
        let (start_ns, wall_ns) = *START_NS;
        let origin_ns = match self.epoch {
            Epoch::Boot => start_ns,
            Epoch::Wall => wall_ns,
            Epoch::Process => 0,
        };
        let elapsed_ns = host_ns - start_ns;
        let drift_ns = (elapsed_ns as f64 * self.drift_ppm / 1e6) as i64;
        (origin_ns + elapsed_ns).saturating_add_signed(self.skew_ns + drift_ns)
    }
}
