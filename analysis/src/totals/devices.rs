//! How each device's time divides.

use rayon::prelude::*;

use crate::activity::DeviceActivity;
use crate::idle::{IdleReasons, IdleSplit};
use crate::table::*;
use crate::{Analysis, Class, Outcome, Span, SpanSet};

/// The columns of a text timeline.
pub const STRIP_BINS: usize = 72;

/// What a device did in one of [`STRIP_BINS`] equal parts of the span.
#[derive(Clone, Copy, Debug, Default)]
pub struct StripBin {
    pub kernel_ns: i64,
    pub exposed_transfer_ns: i64,
    pub overlapped_transfer_ns: i64,
    pub other_ns: i64,
    pub idle_ns: i64,
}

/// `kernel_ns`, `exposed_transfer_ns`, `other_ns` and `idle_ns` add up to the span.
#[derive(Clone, Debug, Default)]
pub struct DeviceTotals {
    pub commands: u64,
    /// Commands that occupy the device, with and without a time.
    pub timed_commands: u64,
    pub untimed_commands: u64,
    /// Part of `kernel_ns` is estimated from sampled repeats.
    pub estimated: bool,
    pub kernel_ns: i64,
    pub transfer_ns: i64,
    pub exposed_transfer_ns: i64,
    /// Fills and mappings.
    pub other_ns: i64,
    pub idle_ns: i64,
    pub idle: IdleSplit,
    pub strip: Vec<StripBin>,
}

impl DeviceTotals {
    pub fn overlapped_transfer_ns(&self) -> i64 {
        self.transfer_ns - self.exposed_transfer_ns
    }

    /// It was given work, and none has a time: its shares are unknown, not zero.
    pub fn is_unknown(&self) -> bool {
        self.timed_commands == 0 && self.untimed_commands > 0
    }

    /// One of its times, unless they are unknown.
    pub fn known(&self, time_ns: i64) -> Option<i64> {
        (!self.is_unknown()).then_some(time_ns)
    }

    pub(super) fn count(&mut self, class: Class, outcome: Outcome) {
        self.commands += 1;
        self.estimated |= outcome == Outcome::Estimated;
        match outcome {
            _ if class == Class::Ordering => {}
            Outcome::Timed | Outcome::Estimated => self.timed_commands += 1,
            Outcome::Untimed(_) | Outcome::Unfinished => self.untimed_commands += 1,
        }
    }

    fn add_to_strip(&mut self, whole: Span, loaded: Span, activity: &DeviceActivity) {
        self.strip.resize(STRIP_BINS, StripBin::default());
        let edge_ns = |bin: usize| {
            whole.start_ns
                + (i128::from(whole.duration_ns()) * bin as i128 / STRIP_BINS as i128) as i64
        };
        for (index, bin) in self.strip.iter_mut().enumerate() {
            let span = Span::new(edge_ns(index), edge_ns(index + 1)).clip(loaded);
            let sets = [&activity.kernels, &activity.exposed, &activity.transfers, &activity.other];
            let [kernel_ns, exposed_ns, transfer_ns, other_ns] =
                sets.map(|set: &SpanSet| set.overlap_ns(span));
            bin.kernel_ns += kernel_ns;
            bin.exposed_transfer_ns += exposed_ns;
            bin.overlapped_transfer_ns += transfer_ns - exposed_ns;
            bin.other_ns += other_ns;
            bin.idle_ns += span.duration_ns() - kernel_ns - exposed_ns - other_ns;
        }
    }
}

pub(super) fn add(
    devices: &mut Table<DeviceIndex, DeviceTotals>,
    whole: Span,
    analysis: &Analysis,
) {
    let run = &*analysis.run;
    let reasons = IdleReasons::of(run);
    devices.par_iter_mut().enumerate().for_each(|(position, totals)| {
        let device = DeviceIndex::new(position);
        // Not kept: with a gap after each command, it is as large as the graph.
        let activity = &DeviceActivity::of(
            run,
            device,
            reasons.commands(device),
            &analysis.residency.transfers,
        );
        let [kernel_ns, exposed_ns, other_ns] =
            [&activity.kernels, &activity.exposed, &activity.other].map(SpanSet::total_ns);
        totals.kernel_ns += kernel_ns;
        totals.transfer_ns += activity.transfers.total_ns();
        totals.exposed_transfer_ns += exposed_ns;
        totals.other_ns += other_ns;
        totals.idle_ns += run.span.duration_ns() - kernel_ns - exposed_ns - other_ns;
        totals.idle += reasons.split(run, &analysis.graph, device, activity);
        totals.add_to_strip(whole, run.span, activity);
    });
}
