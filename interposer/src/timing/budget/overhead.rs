//! Adds up what recording has cost a process's threads, as time by the clock.
//!
//! Threads that run side by side pay side by side, and threads that follow each other pay in turn. So
//! a thread's cost counts from what the total was at its last report, or when it started.

use std::cell::Cell;

use clscope_format::Overhead;

use super::schedule::Tally;

pub struct RunningOverhead {
    /// In the order of [`Overhead`]'s fields.
    parts_ns: [f64; 3],
    cores: f64,
}

impl RunningOverhead {
    pub fn new(cores: u32) -> Self {
        Self { parts_ns: [0.0; 3], cores: cores.max(1).into() }
    }

    pub fn total_ns(&self) -> f64 {
        self.parts_ns.iter().sum()
    }

    /// `at_report_ns` is the total at the thread's last report, and `timing_ns` the cost of timing
    /// one command.
    pub fn add(&mut self, tally: &Tally, timing_ns: f64, at_report_ns: &Cell<f64>) {
        let more_ns =
            [tally.recording_ns as f64, tally.evidence_ns as f64, tally.timed as f64 * timing_ns];
        let cost_ns: f64 = more_ns.iter().sum();
        if cost_ns > 0.0 {
            // No more threads run side by side than there are cores.
            let added_ns =
                (at_report_ns.get() + cost_ns - self.total_ns()).max(cost_ns / self.cores);
            for (part_ns, ns) in self.parts_ns.iter_mut().zip(more_ns) {
                *part_ns += ns * added_ns / cost_ns;
            }
        }
        at_report_ns.set(self.total_ns());
    }

    pub fn so_far(&self) -> Overhead {
        let [recording_ns, evidence_ns, timing_ns] = self.parts_ns.map(|ns| ns as u64);
        Overhead { recording_ns, evidence_ns, timing_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four threads report a cost of 10 ns, 100 times each, in the order that `thread_of` gives.
    fn total_ns(cores: u32, thread_of: impl Fn(usize) -> usize) -> f64 {
        let (mut overhead, mut threads) = (RunningOverhead::new(cores), [const { None }; 4]);
        for report in 0..400 {
            let seen = threads[thread_of(report)].get_or_insert(Cell::new(overhead.total_ns()));
            overhead.add(&Tally { recording_ns: 10, ..Tally::default() }, 0.0, seen);
        }
        overhead.total_ns()
    }

    #[test]
    fn threads_pay_in_turn_or_side_by_side_as_they_run() {
        assert_eq!(total_ns(16, |report| report / 100), 4000.0);
        assert!((1000.0..1300.0).contains(&total_ns(16, |report| report % 4)));
        assert!((2000.0..2100.0).contains(&total_ns(2, |report| report % 4)));
    }
}
