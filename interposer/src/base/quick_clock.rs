//! One thread's faster way to the same times as [`now_ns`].
//!
//! Two readings of the clock are half of what recording a short call costs, mostly because the
//! kernel's code drains the processor's pipeline. So for 50 µs after a real reading, we count on from
//! it with the time-stamp counter. The counter's rate comes from the readings themselves, and one that
//! jumps only forces another real reading. A time is early by some tens of nanoseconds at most.

use std::cell::Cell;

use super::clock::now_ns;

const REACH_NS: u64 = 50_000;
/// The rate is taken from readings that lie this far apart, and believed only if two in a row agree
/// within a thousandth.
const RATE_NS: u64 = 1_000_000;
/// A reading that took longer was interrupted, and ties no tick to a time.
const MAX_READING_TICKS: u64 = 500;
const RATE_BITS: u32 = 24;

#[derive(Default)]
pub struct QuickClock {
    /// A tick, and a time that had come by then.
    anchor: Cell<(u64, u64)>,
    /// How far from the anchor the counter may be used; 0 while its rate is unknown.
    reach_ticks: Cell<u64>,
    /// Nanoseconds a tick, with [`RATE_BITS`] after the point.
    rate: Cell<u64>,
    rate_anchor: Cell<(u64, u64)>,
    last_ns: Cell<u64>,
}

#[inline(always)]
fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    // A counter that stands still gets no rate, so every reading is a real one.
    #[cfg(not(target_arch = "x86_64"))]
    0
}

impl QuickClock {
    #[inline(always)]
    pub fn now_ns(&self) -> u64 {
        let (tick, (anchor_tick, anchor_ns)) = (ticks(), self.anchor.get());
        let passed = tick.wrapping_sub(anchor_tick);
        let ns = match passed < self.reach_ticks.get() {
            true => anchor_ns + ((passed * self.rate.get()) >> RATE_BITS),
            false => self.read(tick),
        };
        let ns = ns.max(self.last_ns.get());
        self.last_ns.set(ns);
        ns
    }

    /// The same, for places that seldom need it.
    #[inline(never)]
    pub fn aside_ns(&self) -> u64 {
        self.now_ns()
    }

    /// The last time that it gave.
    #[inline(always)]
    pub fn last_ns(&self) -> u64 {
        self.last_ns.get()
    }

    #[inline(never)]
    fn read(&self, before: u64) -> u64 {
        let (ns, tick) = (now_ns(), ticks());
        if tick.wrapping_sub(before) > MAX_READING_TICKS {
            return ns;
        }
        self.anchor.set((tick, ns));
        let (earlier_tick, earlier_ns) = self.rate_anchor.get();
        if ns - earlier_ns >= RATE_NS {
            self.rate_anchor.set((tick, ns));
            // Readings that lie many minutes apart give no rate.
            let scaled_ns = (ns - earlier_ns).checked_mul(1 << RATE_BITS).unwrap_or(0);
            let rate = scaled_ns.checked_div(tick.wrapping_sub(earlier_tick)).unwrap_or(0);
            let is_steady = self.rate.replace(rate).abs_diff(rate) < rate / 1000;
            self.reach_ticks.set(if is_steady { (REACH_NS << RATE_BITS) / rate } else { 0 });
        }
        ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_never_goes_back_and_stays_with_the_real_clock() {
        let (clock, begin_ns, mut last_ns) = (QuickClock::default(), now_ns(), 0);
        let mut has_counted = !cfg!(target_arch = "x86_64");
        while last_ns < begin_ns + 30 * RATE_NS {
            let (before_ns, ns, after_ns) = (now_ns(), clock.now_ns(), now_ns());
            assert!(last_ns <= ns && before_ns < ns + 1000 && ns < after_ns + 100);
            has_counted |= clock.reach_ticks.get() > 0;
            last_ns = ns;
        }
        assert!(has_counted);
    }
}
