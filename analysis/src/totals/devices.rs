//! How each device's time divides.

use derive_more::AddAssign;
use rayon::prelude::*;

use super::Totals;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{DeviceIndex, Table};
use crate::model::activity::DeviceActivity;
use crate::model::analysis::Analysis;
use crate::model::idle::open_gaps::OpenGaps;
use crate::model::idle::{IdleReasons, IdleSplit};
use crate::trace::run::{Class, CommandGroup, Outcome};

/// The columns of a text timeline.
pub const STRIP_BINS: usize = 72;
/// Short tasks let a core that has finished other work join in.
const MAX_TASK_SLICES: usize = 8;

/// What a device did in one of [`STRIP_BINS`] equal parts of the span.
#[derive(Clone, Copy, Debug, Default, AddAssign)]
pub struct StripBin {
    pub kernel_ns: i64,
    pub exposed_transfer_ns: i64,
    pub overlapped_transfer_ns: i64,
    pub other_ns: i64,
    pub idle_ns: i64,
}

impl StripBin {
    /// For a time of `whole_ns`, of which `overlap_ns` tells how much a set covers.
    pub(super) fn of(
        activity: &DeviceActivity,
        whole_ns: i64,
        overlap_ns: impl Fn(&SpanSet) -> i64,
    ) -> Self {
        let sets = [&activity.kernels, &activity.exposed, &activity.transfers, &activity.other];
        let [kernel_ns, exposed_ns, transfer_ns, other_ns] = sets.map(overlap_ns);
        Self {
            kernel_ns,
            exposed_transfer_ns: exposed_ns,
            overlapped_transfer_ns: transfer_ns - exposed_ns,
            other_ns,
            idle_ns: whole_ns - kernel_ns - exposed_ns - other_ns,
        }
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

    pub(super) fn count(&mut self, group: &CommandGroup) {
        self.commands += group.count;
        self.estimated |= group.key.outcome == Outcome::Estimated;
        if group.key.class == Class::Ordering {
            return;
        }
        match group.times {
            Some(_) => self.timed_commands += group.count,
            None => self.untimed_commands += group.count,
        }
    }

    /// The bins tile the span, so the times are their sums.
    fn add_slice(&mut self, slice: &DeviceSlice) {
        self.idle += slice.idle;
        self.strip.resize(STRIP_BINS, StripBin::default());
        for (bin, more) in self.strip[slice.first_bin..].iter_mut().zip(&slice.bins) {
            *bin += *more;
            self.kernel_ns += more.kernel_ns;
            self.transfer_ns += more.exposed_transfer_ns + more.overlapped_transfer_ns;
            self.exposed_transfer_ns += more.exposed_transfer_ns;
            self.other_ns += more.other_ns;
            self.idle_ns += more.idle_ns;
        }
    }
}

/// What one slice of time adds to one device's totals.
struct DeviceSlice {
    first_bin: usize,
    /// Those that the slice overlaps.
    bins: Vec<StripBin>,
    idle: IdleSplit,
    /// The gaps whose reasons a later window will show.
    open_gaps: Vec<Span>,
}

struct Slice {
    devices: Table<DeviceIndex, DeviceSlice>,
    concurrency_ns: Vec<i64>,
}

impl Slice {
    fn of(analysis: &Analysis, reasons: &IdleReasons, bins: &[Span], number: usize) -> Self {
        let Analysis { run, graph, .. } = analysis;
        let span = reasons.work.slices[number];
        let first_bin = bins.partition_point(|bin| bin.end_ns <= span.start_ns);
        let overlapped = bins[first_bin..].iter().take_while(|bin| bin.start_ns < span.end_ns);
        let mut devices = Table::default();
        let mut kernels = Vec::new();
        for device in run.catalog.devices.indexes() {
            let activity = reasons.work.activity(run, device, number..number + 1);
            let (idle, open_gaps) = reasons.split(run, graph, device, number, &activity);
            let bins = overlapped.clone().map(|bin| bin.clip(span));
            let bins = bins
                .map(|bin| StripBin::of(&activity, bin.duration_ns(), |set| set.overlap_ns(bin)));
            devices.push(DeviceSlice { first_bin, bins: bins.collect(), idle, open_gaps });
            if !activity.kernels.spans().is_empty() {
                kernels.push(activity.kernels);
            }
        }
        Self { devices, concurrency_ns: concurrency_ns(&kernels, span) }
    }
}

/// Element n is the time within `span` that exactly n of the sets cover.
fn concurrency_ns(sets: &[SpanSet], span: Span) -> Vec<i64> {
    if let [only] = sets {
        return vec![span.duration_ns() - only.total_ns(), only.total_ns()];
    }
    let mut changes = Vec::<(i64, isize)>::new();
    for member in sets.iter().flat_map(SpanSet::spans) {
        changes.extend([(member.start_ns, 1), (member.end_ns, -1)]);
    }
    // The stable sort merges the sets' sorted runs.
    changes.sort_by_key(|&(time_ns, _)| time_ns);
    let mut concurrency_ns = vec![0; sets.len() + 1];
    let mut at_ns = span.start_ns;
    let mut covering = 0;
    for (time_ns, change) in changes {
        concurrency_ns[covering] += time_ns - at_ns;
        at_ns = time_ns;
        covering = covering.wrapping_add_signed(change);
    }
    concurrency_ns[0] += span.end_ns - at_ns;
    concurrency_ns
}

fn strip_bins(range: Span) -> [Span; STRIP_BINS] {
    let edge_ns = |bin: usize| {
        range.start_ns + (i128::from(range.duration_ns()) * bin as i128 / STRIP_BINS as i128) as i64
    };
    std::array::from_fn(|bin| Span::new(edge_ns(bin), edge_ns(bin + 1)))
}

pub(super) fn add(
    totals: &mut Totals,
    open_gaps: &mut Table<DeviceIndex, OpenGaps>,
    analysis: &Analysis,
    reasons: &IdleReasons,
) {
    let mut new_gaps = totals.devices.map(|_| Vec::new());
    if analysis.is_in_range() {
        let bins = strip_bins(analysis.window.range);
        let numbers = (0..reasons.work.slices.len()).into_par_iter().with_max_len(MAX_TASK_SLICES);
        let slices = numbers.map(|number| Slice::of(analysis, reasons, &bins, number));
        for slice in slices.collect::<Vec<_>>() {
            for (device, part) in slice.devices.entries() {
                totals.devices[device].add_slice(part);
                new_gaps[device].extend_from_slice(&part.open_gaps);
            }
            totals.concurrency_ns.resize(totals.devices.len() + 1, 0);
            for (total_ns, more_ns) in totals.concurrency_ns.iter_mut().zip(slice.concurrency_ns) {
                *total_ns += more_ns;
            }
        }
    }
    for (device, gaps) in new_gaps.entries() {
        totals.devices[device].idle += open_gaps[device].add(analysis, reasons, device, gaps);
    }
}
