//! A part of a device that does one thing at a time.

use std::collections::BTreeMap;
use std::sync::Mutex;

/// The ends of the booked intervals, each with its start.
#[derive(Default)]
pub struct Engine(Mutex<BTreeMap<u64, u64>>);

impl Engine {
    /// Books the first free interval from `ready_ns` on, and returns its start. Bookings that
    /// ended before `now_ns` are forgotten.
    pub fn book(&self, now_ns: u64, ready_ns: u64, duration_ns: u64) -> u64 {
        let mut booked = self.0.lock().unwrap();
        while let Some(past) = booked.first_entry().filter(|first| *first.key() < now_ns) {
            past.remove();
        }
        let mut start_ns = ready_ns;
        for (&busy_until_ns, &busy_from_ns) in booked.range(ready_ns + 1..) {
            if start_ns + duration_ns <= busy_from_ns {
                break;
            }
            start_ns = busy_until_ns;
        }
        booked.entry(start_ns + duration_ns).or_insert(start_ns);
        start_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_booking_takes_the_first_gap_that_it_fits() {
        let engine = Engine::default();
        assert_eq!(engine.book(0, 0, 10), 0);
        assert_eq!(engine.book(0, 20, 10), 20);
        assert_eq!(engine.book(0, 0, 11), 30);
        assert_eq!(engine.book(0, 5, 10), 10);
    }
}
