//! Writes each counter where its value changes.

use std::io;

use clscope_analysis::Direction;
use clscope_analysis::timeline::TimelineWindow;

use super::Sink;

pub struct Counter {
    /// Counters are numbered on their own, from 0.
    pub index: u32,
    pub name: &'static str,
    pub unit: &'static str,
}

/// A counter that is always zero is left out.
pub struct Counters {
    start_ns: i64,
    /// The value that was written last.
    values: [Option<u64>; 5],
}

impl Counters {
    pub fn starting_at(start_ns: i64) -> Self {
        Self { start_ns, values: Default::default() }
    }

    pub fn write(&mut self, timeline: &TimelineWindow, sink: &mut impl Sink) -> io::Result<()> {
        let window = timeline.analysis.run.span;
        let gauges = timeline.gauges();
        let rates = Direction::ALL.iter().zip(&gauges.bytes_per_second);
        let curves =
            rates.map(|(direction, curve)| (direction.label(), "bytes a second", curve)).chain([
                ("allocated", "bytes", &gauges.allocated_bytes),
                ("queue depth", "commands", &gauges.pending_commands),
            ]);
        for ((index, last), (name, unit, curve)) in (0..).zip(&mut self.values).zip(curves) {
            let counter = Counter { index, name, unit };
            let first = (window.start_ns, curve.value_at(window.start_ns));
            let later =
                curve.steps().filter(|&(ns, _)| ns > window.start_ns && ns <= window.end_ns);
            for (at_ns, value) in [first].into_iter().chain(later) {
                if value == last.unwrap_or(0) {
                    continue;
                }
                if last.replace(value).is_none() {
                    sink.counter(&counter)?;
                    if at_ns > self.start_ns {
                        sink.count(&counter, self.start_ns, 0)?;
                    }
                }
                sink.count(&counter, at_ns, value)?;
            }
        }
        Ok(())
    }
}
