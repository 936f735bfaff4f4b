//! Idle time whose reason lies in a later window.
//!
//! A device can be idle for any number of windows, and only its next command tells why. If that
//! command became ready in a later window, it was held back all the time, and the reason needs no
//! more than sums of what each thread did. If it was ready earlier, it was loaded then too, and was
//! the first in line. Both answers are kept until the command starts.

use rustc_hash::FxHashMap;

use super::{IdleReasons, IdleSplit, works_later};
use crate::base::span::Span;
use crate::base::table::{CommandIndex, DeviceIndex, ThreadIndex};
use crate::model::analysis::Analysis;
use crate::model::host_activity::{Cursor, HeldTime};
use crate::model::start_cause::StartCause;

/// The idle time of one device that has no reason yet.
#[derive(Default)]
pub(crate) struct OpenGaps {
    idle_ns: i64,
    /// For how much of that each thread was held up.
    held_times: FxHashMap<ThreadIndex, HeldTime>,
    /// The reasons, if the command that is first in line is indeed the next to start.
    expected: IdleSplit,
    /// The pass ended before the device's next command started, so its reasons are a guess.
    pub depends_on_whole_trace: bool,
}

impl OpenGaps {
    /// Takes the window's `gaps` that are still open at its end. Returns the reasons that this
    /// window has settled.
    pub fn add(
        &mut self,
        analysis: &Analysis,
        reasons: &IdleReasons,
        device: DeviceIndex,
        gaps: &[Span],
    ) -> IdleSplit {
        let run = &*analysis.run;
        let mut settled = IdleSplit::default();
        let first = reasons.work.starting_from(run, device, run.span.start_ns).first();
        if let Some(&next) = first.filter(|&&next| run.commands[next].start_ns < run.span.end_ns) {
            settled = std::mem::take(self).reasons_if(analysis, next);
        }
        let in_line = reasons.work.starting_from(run, device, run.span.end_ns).first();
        if let Some(&next) = in_line {
            self.expected = self.reasons_if(analysis, next);
            let mut cursor = Cursor::default();
            for &gap in gaps {
                reasons.add_gap(run, &analysis.graph, gap, next, &mut cursor, &mut self.expected);
            }
        }
        self.idle_ns += gaps.iter().map(|gap| gap.duration_ns()).sum::<i64>();
        if !analysis.window.is_last {
            self.add_host_times(analysis, reasons, device, gaps);
        } else if self.idle_ns > 0 {
            self.depends_on_whole_trace = in_line.is_some() || works_later(run, device);
            settled += match in_line {
                Some(_) => self.expected,
                None => IdleSplit::without_next_command(run, device, self.idle_ns),
            };
        }
        settled
    }

    /// The reasons for the gaps of earlier windows, if `next` is the command that ends them.
    fn reasons_if(&self, Analysis { run, graph, .. }: &Analysis, next: CommandIndex) -> IdleSplit {
        let mut split = IdleSplit::default();
        if self.idle_ns == 0 {
            return split;
        }
        match graph.binding_edge(next) {
            Some((edge, ready_ns)) if ready_ns >= run.span.start_ns => {
                let cause = StartCause::behind(run, graph, Some(edge));
                split.add_waiting(run, next, cause, self.idle_ns, |thread| {
                    self.held_times.get(&thread).copied().unwrap_or_default()
                });
                split
            }
            _ => self.expected,
        }
    }

    fn add_host_times(
        &mut self,
        Analysis { run, .. }: &Analysis,
        reasons: &IdleReasons,
        device: DeviceIndex,
        gaps: &[Span],
    ) {
        let device = &run.catalog.devices[device];
        if gaps.is_empty() || device.clock.is_none() {
            return;
        }
        for (thread, host) in reasons.threads.entries() {
            if run.catalog.threads[thread].process != device.process {
                continue;
            }
            let mut cursor = Cursor::default();
            for &gap in gaps {
                let held = host.held_time(run, gap, &mut cursor);
                if held != HeldTime::default() {
                    *self.held_times.entry(thread).or_default() += held;
                }
            }
        }
    }
}
