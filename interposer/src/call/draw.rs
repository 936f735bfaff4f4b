//! Measures what a call costs us, for the few calls that are drawn to stand for all.

use std::cell::Cell;

use super::thread::Thread;

/// What it costs to reach a hook and to leave it, which no clock inside it can see.
const ENTRY_NS: u64 = 3;
/// A call that takes us longer has waited for memory, and has pushed the program's code and data out of the
/// caches. On pyopencl's solver the program then pays about half as much again.
const MAX_WARM_NS: i64 = 120;
/// A reading of the clock that took longer was interrupted.
const MAX_READING_NS: u64 = 200;

/// The drawn call that a thread is in.
#[derive(Default)]
pub struct Draw {
    arrived_ns: Cell<u64>,
    /// [`crate::journal::Journal::spent_ns`] then.
    spent_ns: Cell<u64>,
    /// For a call that is not clocked otherwise.
    in_driver_ns: Cell<u64>,
}

impl Thread {
    #[inline(never)]
    pub fn begin_draw(&self) {
        self.draw.spent_ns.set(self.journal.spent_ns());
        self.draw.in_driver_ns.set(0);
        self.draw.arrived_ns.set(self.clock.aside_ns());
    }

    /// Runs the driver's part of a call that is not clocked, unless it `is_drawn`.
    #[inline(always)]
    pub(super) fn in_driver<T>(&self, is_drawn: bool, real: impl FnOnce() -> T) -> T {
        let entered_ns = if is_drawn { self.clock.aside_ns() } else { 0 };
        let result = real();
        if is_drawn {
            self.draw.in_driver_ns.set(self.clock.aside_ns() - entered_ns);
        }
        result
    }

    /// The call stands for `weight` calls. `clocked_ns` is the driver's time, if the call is recorded
    /// with that.
    #[inline(never)]
    pub fn end_draw(&self, weight: u32, clocked_ns: Option<u64>) {
        let left_ns = self.clock.aside_ns();
        let reading_ns = (self.clock.aside_ns() - left_ns).min(MAX_READING_NS);
        // Of each pair of readings, one reading's time lies between them. So the pair around the whole
        // call adds what the pair around the driver's time takes away, and only a call that needs
        // neither has two readings too many.
        let drivers_ns = clocked_ns.unwrap_or(self.draw.in_driver_ns.get() + 2 * reading_ns);
        let counted_ns = self.journal.spent_ns().saturating_sub(self.draw.spent_ns.get());
        let whole_ns = left_ns - self.draw.arrived_ns.get() + ENTRY_NS;
        let own_ns = whole_ns as i64 - (drivers_ns + counted_ns) as i64;
        self.meter.add_drawn(weight, own_ns + (own_ns - MAX_WARM_NS).max(0) / 2);
    }
}
