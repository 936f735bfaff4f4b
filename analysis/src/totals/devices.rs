//! How each device's time divides.

use rayon::prelude::*;

use crate::base::span::Span;
use crate::base::table::*;
use crate::model::activity::DeviceActivity;
use crate::model::analysis::Analysis;
use crate::model::idle::open_gaps::OpenGaps;
use crate::model::idle::{IdleReasons, IdleSplit};
use crate::trace::run::{Class, Outcome};

/// The columns of a text timeline.
pub const STRIP_BINS: usize = 72;
/// So many commands, their calls and their spans fit a core's cache.
const SLICE_COMMANDS: usize = 4096;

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
        match outcome {
            _ if class == Class::Ordering => {}
            Outcome::Timed | Outcome::Estimated => self.timed_commands += 1,
            Outcome::Untimed(_) | Outcome::Unfinished => self.untimed_commands += 1,
        }
    }

    /// The bins tile the span, so the times are their sums.
    fn add_slice(&mut self, strip: &[StripBin], idle: IdleSplit) {
        self.idle += idle;
        self.strip.resize(STRIP_BINS, StripBin::default());
        for (bin, more) in self.strip.iter_mut().zip(strip) {
            bin.add(more);
            self.kernel_ns += more.kernel_ns;
            self.transfer_ns += more.exposed_transfer_ns + more.overlapped_transfer_ns;
            self.exposed_transfer_ns += more.exposed_transfer_ns;
            self.other_ns += more.other_ns;
            self.idle_ns += more.idle_ns;
        }
    }
}

/// What one slice adds to each bin of `whole`.
fn strip_of(whole: Span, slice: Span, activity: &DeviceActivity) -> Vec<StripBin> {
    let edge_ns = |bin: usize| {
        whole.start_ns + (i128::from(whole.duration_ns()) * bin as i128 / STRIP_BINS as i128) as i64
    };
    let spans = (0..STRIP_BINS).map(|bin| Span::new(edge_ns(bin), edge_ns(bin + 1)).clip(slice));
    spans.map(|span| StripBin::of(activity, span)).collect()
}

pub(super) fn add(
    devices: &mut Table<DeviceIndex, DeviceTotals>,
    open_gaps: &mut Table<DeviceIndex, OpenGaps>,
    analysis: &Analysis,
    reasons: &IdleReasons,
) {
    let both = devices.par_iter_mut().zip(open_gaps.par_iter_mut());
    both.enumerate().for_each(|(position, (totals, open_gaps))| {
        let (run, device) = (&*analysis.run, DeviceIndex::new(position));
        let (work, mut gaps) = (&reasons.devices[device], Vec::new());
        if analysis.is_in_range() {
            let parts = work.slices(run, SLICE_COMMANDS).into_par_iter().map(|slice| {
                let activity = work.activity(run, &slice);
                let idle = reasons.split(run, &analysis.graph, device, &activity, slice.span);
                (strip_of(analysis.window.range, slice.span, &activity), idle)
            });
            for (strip, (idle, open)) in parts.collect::<Vec<_>>() {
                totals.add_slice(&strip, idle);
                gaps.extend(open);
            }
        }
        totals.idle += open_gaps.add(analysis, reasons, device, &gaps);
    });
}
