//! How each device's time divides.

use rayon::prelude::*;

use crate::base::span::Span;
use crate::base::table::{DeviceIndex, Table};
use crate::model::activity::{DeviceActivity, DeviceWork, Slice};
use crate::model::analysis::Analysis;
use crate::model::idle::open_gaps::OpenGaps;
use crate::model::idle::{IdleReasons, IdleSplit};
use crate::trace::run::{Class, Outcome};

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

impl StripBin {
    fn of(activity: &DeviceActivity, span: Span) -> Self {
        let sets = [&activity.kernels, &activity.exposed, &activity.transfers, &activity.other];
        let [kernel_ns, exposed_ns, transfer_ns, other_ns] = sets.map(|set| set.overlap_ns(span));
        Self {
            kernel_ns,
            exposed_transfer_ns: exposed_ns,
            overlapped_transfer_ns: transfer_ns - exposed_ns,
            other_ns,
            idle_ns: span.duration_ns() - kernel_ns - exposed_ns - other_ns,
        }
    }

    fn add(&mut self, more: &Self) {
        self.kernel_ns += more.kernel_ns;
        self.exposed_transfer_ns += more.exposed_transfer_ns;
        self.overlapped_transfer_ns += more.overlapped_transfer_ns;
        self.other_ns += more.other_ns;
        self.idle_ns += more.idle_ns;
    }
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
        if class == Class::Ordering {
            return;
        }
        match outcome {
            Outcome::Timed | Outcome::Estimated => self.timed_commands += 1,
            Outcome::Untimed(_) | Outcome::Unfinished => self.untimed_commands += 1,
        }
    }

    /// The bins tile the span, so the times are their sums.
    fn add_slice(&mut self, slice: &SliceTotals) {
        self.idle += slice.idle;
        self.strip.resize(STRIP_BINS, StripBin::default());
        for (bin, more) in self.strip[slice.first_bin..].iter_mut().zip(&slice.bins) {
            bin.add(more);
            self.kernel_ns += more.kernel_ns;
            self.transfer_ns += more.exposed_transfer_ns + more.overlapped_transfer_ns;
            self.exposed_transfer_ns += more.exposed_transfer_ns;
            self.other_ns += more.other_ns;
            self.idle_ns += more.idle_ns;
        }
    }
}

/// What one slice adds to its device's totals.
struct SliceTotals {
    device: DeviceIndex,
    first_bin: usize,
    /// Those that the slice overlaps.
    bins: Vec<StripBin>,
    idle: IdleSplit,
    /// The gaps whose reasons a later window will show.
    open_gaps: Vec<Span>,
}

fn slice_totals(analysis: &Analysis, reasons: &IdleReasons) -> Vec<SliceTotals> {
    let Analysis { run, graph, window, .. } = analysis;
    let edge_ns = |bin: usize| {
        let offset_ns = i128::from(window.range.duration_ns()) * bin as i128 / STRIP_BINS as i128;
        window.range.start_ns + offset_ns as i64
    };
    let bins: [Span; STRIP_BINS] =
        std::array::from_fn(|bin| Span::new(edge_ns(bin), edge_ns(bin + 1)));
    let slices = DeviceWork::slices(run, &reasons.devices).into_par_iter().map(|slice| {
        let Slice { device, span, .. } = slice;
        let activity = reasons.devices[device].activity(run, &slice);
        let (idle, open_gaps) = reasons.split(run, graph, device, &activity, span);
        let first_bin = bins.partition_point(|bin| bin.end_ns <= span.start_ns);
        let overlapped = bins[first_bin..].iter().take_while(|bin| bin.start_ns < span.end_ns);
        let bins = overlapped.map(|bin| StripBin::of(&activity, bin.clip(span))).collect();
        SliceTotals { device, first_bin, bins, idle, open_gaps }
    });
    slices.collect()
}

pub(super) fn add(
    devices: &mut Table<DeviceIndex, DeviceTotals>,
    open_gaps: &mut Table<DeviceIndex, OpenGaps>,
    analysis: &Analysis,
    reasons: &IdleReasons,
) {
    let mut new_gaps = devices.map(|_| Vec::new());
    if analysis.is_in_range() {
        for slice in slice_totals(analysis, reasons) {
            devices[slice.device].add_slice(&slice);
            new_gaps[slice.device].extend(slice.open_gaps);
        }
    }
    for (device, gaps) in new_gaps.entries() {
        devices[device].idle += open_gaps[device].add(analysis, reasons, device, gaps);
    }
}
