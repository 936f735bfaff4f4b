//! The figures of two runs side by side, for each device, kernel, buffer and finding.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::profile::Profile;
use crate::base::table::DeviceIndex;
use crate::findings::finding::{Finding, Severity};
use crate::report::Report;
use crate::thresholds::SAME_COUNT_SHARE;
use crate::totals::DeviceTotals;
use crate::trace::run::Direction;

/// A time in both runs. `None` where a run lacks the thing, or has no time for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shift {
    pub before_ns: Option<i64>,
    pub after_ns: Option<i64>,
}

impl Shift {
    pub(super) fn of<T>(sides: [T; 2], time_ns: impl Fn(T) -> Option<i64>) -> Self {
        let [before_ns, after_ns] = sides.map(time_ns);
        Self { before_ns, after_ns }
    }

    /// Positive where it takes longer now.
    pub fn change_ns(&self) -> Option<i64> {
        Some(self.after_ns? - self.before_ns?)
    }

    pub fn change_percent(&self) -> Option<f64> {
        Some(self.change_ns()? as f64 * 100.0 / self.before_ns.filter(|&ns| ns > 0)? as f64)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct PathShift {
    pub kernel: Shift,
    pub transfer: Shift,
    pub host: Shift,
    pub other: Shift,
}

pub(super) fn critical_path(reports: [&Report; 2]) -> PathShift {
    let paths = reports.map(|report| report.totals.critical_path);
    PathShift {
        kernel: Shift::of(paths, |path| Some(path.kernel_ns)),
        transfer: Shift::of(paths, |path| Some(path.transfer_ns)),
        host: Shift::of(paths, |path| Some(path.host_ns)),
        other: Shift::of(paths, |path| Some(path.other_ns)),
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct DeviceShift {
    pub name: String,
    pub before_id: Option<u32>,
    pub after_id: Option<u32>,
    pub kernel: Shift,
    pub transfer: Shift,
    pub exposed_transfer: Shift,
    pub idle: Shift,
}

/// Devices are matched by name, and among equal names by order, with those that worked first: which
/// of two like devices a program picks says nothing.
pub(super) fn devices(reports: [&Report; 2]) -> Vec<DeviceShift> {
    let mut matched = BTreeMap::<(&str, usize), [Option<DeviceIndex>; 2]>::new();
    for (side, Report { catalog, totals, .. }) in reports.into_iter().enumerate() {
        let sorted =
            catalog.devices.indexes().sorted_by_key(|&at| totals.devices[at].commands == 0);
        for (name, alike) in sorted.into_group_map_by(|&at| &catalog.devices[at].info.name) {
            for (rank, device) in alike.into_iter().enumerate() {
                matched.entry((name, rank)).or_default()[side] = Some(device);
            }
        }
    }
    let shifts = matched.into_iter().map(|((name, _), indexes)| {
        let sides = [0, 1].map(|side| Some(&reports[side].totals.devices[indexes[side]?]));
        let shift = |time_ns: fn(&DeviceTotals) -> i64| {
            Shift::of(sides, |totals| totals?.known(time_ns(totals?)))
        };
        DeviceShift {
            name: name.into(),
            before_id: indexes[0].map(|index| index.0),
            after_id: indexes[1].map(|index| index.0),
            kernel: shift(|totals| totals.kernel_ns),
            transfer: shift(|totals| totals.transfer_ns),
            exposed_transfer: shift(|totals| totals.exposed_transfer_ns),
            idle: shift(|totals| totals.idle_ns),
        }
    });
    shifts.sorted_by_key(|device| device.after_id.or(device.before_id)).collect()
}

/// A kernel, or a direction of transfer.
#[derive(Clone, Debug, Serialize)]
pub struct WorkShift {
    pub name: String,
    /// Inferred transfers, or totals estimated by sampling.
    pub estimated: bool,
    pub before_count: u64,
    pub after_count: u64,
    #[serde(flatten)]
    pub total: Shift,
}

pub(super) fn kernels(reports: [&Report; 2]) -> Vec<WorkShift> {
    let names = reports.iter().flat_map(|report| report.totals.kernels.keys()).sorted().dedup();
    let shifts = names.map(|name| {
        let sides = reports.map(|report| report.totals.kernels.get(name));
        WorkShift {
            name: name.to_string(),
            estimated: sides.iter().flatten().any(|kernel| kernel.estimated_count > 0),
            before_count: sides[0].map_or(0, |kernel| kernel.count),
            after_count: sides[1].map_or(0, |kernel| kernel.count),
            total: Shift::of(sides, |kernel| kernel?.total_ns()),
        }
    });
    let size_ns = |total: Shift| total.after_ns.unwrap_or(0).abs_diff(total.before_ns.unwrap_or(0));
    shifts.sorted_by_key(|kernel| Reverse(size_ns(kernel.total))).collect()
}

pub(super) fn transfers(reports: [&Report; 2]) -> BTreeMap<(Direction, bool), WorkShift> {
    let keys = reports.iter().flat_map(|report| report.totals.transfers.keys());
    let shifts = keys.map(|key @ &(direction, is_inferred)| {
        let sides = reports.map(|report| report.totals.transfers.get(key));
        let is_sampled = reports.iter().any(|Report { totals, catalog, .. }| {
            totals.transfers.contains_key(key) && totals.may_estimate_transfers(catalog)
        });
        let shift = WorkShift {
            name: direction.key().into(),
            estimated: is_inferred || is_sampled,
            before_count: sides[0].map_or(0, |transfers| transfers.count),
            after_count: sides[1].map_or(0, |transfers| transfers.count),
            total: Shift::of(sides, |transfers| transfers?.total_ns()),
        };
        (*key, shift)
    });
    shifts.collect()
}

/// The transfers of the buffers that are bound to one kernel parameter, or else are of one size.
/// The figures are for a step, where steps are compared.
#[derive(Clone, Debug, Serialize)]
pub struct BufferShift {
    /// Printable.
    pub name: String,
    pub before_count: f64,
    pub after_count: f64,
    pub before_bytes: f64,
    pub after_bytes: f64,
}

impl BufferShift {
    pub fn has_changed(&self) -> bool {
        counts_differ(self.before_bytes, self.after_bytes)
            || counts_differ(self.before_count, self.after_count)
    }

    fn size(&self) -> f64 {
        (self.after_bytes - self.before_bytes).abs() + (self.after_count - self.before_count).abs()
    }
}

pub(super) fn counts_differ(before: f64, after: f64) -> bool {
    (after - before).abs() > before * SAME_COUNT_SHARE
}

pub(super) fn buffers(runs: [&Profile; 2], by_step: bool) -> Vec<BufferShift> {
    let names = runs.iter().flat_map(|run| run.census.buffers.keys()).sorted().dedup();
    let shifts = names.map(|name| {
        let [before, after] = runs.map(|run| run.census.transfers_of(name, by_step));
        BufferShift {
            name: name.clone(),
            before_count: before.count,
            after_count: after.count,
            before_bytes: before.size,
            after_bytes: after.size,
        }
    });
    let moved = shifts.filter(|buffer| buffer.before_count + buffer.after_count > 0.0);
    moved.sorted_by(|a, b| b.size().total_cmp(&a.size())).collect()
}

/// Findings are matched by rule. A warning that has become a note is gone, and one that has become
/// a symptom is not.
#[derive(Clone, Debug, Serialize)]
pub struct FindingShifts {
    pub gone: Vec<Finding>,
    pub new: Vec<Finding>,
    /// As they are afterwards.
    pub kept: Vec<Finding>,
}

pub(super) fn findings(reports: [&Report; 2]) -> FindingShifts {
    let [before, after] = reports.map(|report| &report.findings);
    let is_among = |finding: &Finding, others: &[Finding]| {
        let others = others.iter().flat_map(Finding::with_symptoms);
        let mut alike = others.filter(|other| other.rule == finding.rule);
        alike.any(|other| finding.severity == Severity::Note || other.severity != Severity::Note)
    };
    let gone = before.iter().filter(|finding| !is_among(finding, after)).cloned().collect_vec();
    let (mut kept, new): (Vec<_>, _) =
        after.iter().cloned().partition(|finding| is_among(finding, before));
    kept.retain(|finding| gone.iter().all(|other| other.rule != finding.rule));
    FindingShifts { gone, new, kept }
}
