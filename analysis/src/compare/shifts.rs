//! Where the time moved between two runs.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::findings::finding::{Finding, Severity};
use crate::report::Report;
use crate::trace::run::Direction;

/// A time in both runs. `None` where a run lacks the thing, or has no time for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Shift {
    pub before_ns: Option<i64>,
    pub after_ns: Option<i64>,
}

impl Shift {
    fn set(&mut self, side: usize, ns: Option<i64>) {
        *if side == 0 { &mut self.before_ns } else { &mut self.after_ns } = ns;
    }

    /// Positive where it takes longer now.
    pub fn change_ns(&self) -> Option<i64> {
        Some(self.after_ns? - self.before_ns?)
    }

    pub fn change_percent(&self) -> Option<f64> {
        Some(self.change_ns()? as f64 * 100.0 / self.before_ns.filter(|&ns| ns > 0)? as f64)
    }

    fn size_ns(&self) -> i64 {
        (self.after_ns.unwrap_or(0) - self.before_ns.unwrap_or(0)).abs()
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct DeviceShift {
    pub name: String,
    pub before_id: Option<u32>,
    pub after_id: Option<u32>,
    pub kernel: Shift,
    pub transfer: Shift,
    pub exposed_transfer: Shift,
    pub idle: Shift,
}

/// A kernel, or a direction of transfer.
#[derive(Clone, Debug, Default, Serialize)]
pub struct WorkShift {
    pub name: String,
    /// Inferred transfers, or kernel totals estimated by sampling.
    pub estimated: bool,
    pub before_count: u64,
    pub after_count: u64,
    #[serde(flatten)]
    pub total: Shift,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct PathShift {
    pub kernel: Shift,
    pub transfer: Shift,
    pub host: Shift,
    pub other: Shift,
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub duration: Shift,
    /// Matched by name, and among equal names by order, with those that worked first.
    pub devices: Vec<DeviceShift>,
    /// The largest change first.
    pub kernels: Vec<WorkShift>,
    pub transfers: BTreeMap<(Direction, bool), WorkShift>,
    pub critical_path: PathShift,
    /// Matched by rule. A warning that has become a note is gone.
    pub findings_gone: Vec<Finding>,
    pub findings_new: Vec<Finding>,
    /// As they are afterwards.
    pub findings_kept: Vec<Finding>,
}

impl Diff {
    pub fn of(before: &Report, after: &Report) -> Self {
        let mut diff = Self::default();
        let (mut devices, mut kernels) = (BTreeMap::new(), BTreeMap::<&str, WorkShift>::new());
        for (side, summary) in [before, after].into_iter().enumerate() {
            let (totals, path) = (&summary.totals, summary.totals.critical_path);
            diff.duration.set(side, Some(totals.span.duration_ns()));
            diff.critical_path.kernel.set(side, Some(path.kernel_ns));
            diff.critical_path.transfer.set(side, Some(path.transfer_ns));
            diff.critical_path.host.set(side, Some(path.host_ns));
            diff.critical_path.other.set(side, Some(path.other_ns));
            add_devices(&mut devices, side, summary);
            for (name, kernel) in &totals.kernels {
                let shift = kernels.entry(name).or_default();
                shift.set(side, name, kernel.count, kernel.total_ns(), kernel.estimated_count > 0);
            }
            for (&(direction, inferred), transfers) in &totals.transfers {
                let shift = diff.transfers.entry((direction, inferred)).or_default();
                let estimated = inferred || totals.may_estimate_transfers(&summary.catalog);
                shift.set(side, direction.key(), transfers.count, transfers.total_ns(), estimated);
            }
        }
        diff.devices = devices.into_values().collect();
        diff.devices.sort_by_key(|device| device.after_id.or(device.before_id));
        diff.kernels = kernels.into_values().collect();
        diff.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total.size_ns()));

        let [before, after] = [before, after].map(|summary| &summary.findings);
        let stands_in = |finding: &Finding, others: &[Finding]| {
            let is_as_grave = |other: &Finding| {
                finding.severity == Severity::Note || other.severity != Severity::Note
            };
            others.iter().any(|other| other.rule == finding.rule && is_as_grave(other))
        };
        diff.findings_gone =
            before.iter().filter(|finding| !stands_in(finding, after)).cloned().collect();
        (diff.findings_kept, diff.findings_new) =
            after.iter().cloned().partition(|finding| stands_in(finding, before));
        diff.findings_kept
            .retain(|kept| diff.findings_gone.iter().all(|gone| gone.rule != kept.rule));
        diff
    }
}

impl WorkShift {
    fn set(&mut self, side: usize, name: &str, count: u64, total_ns: Option<i64>, estimated: bool) {
        self.name = name.into();
        self.estimated |= estimated;
        *if side == 0 { &mut self.before_count } else { &mut self.after_count } = count;
        self.total.set(side, total_ns);
    }
}

fn add_devices<'a>(
    devices: &mut BTreeMap<(&'a str, u32), DeviceShift>,
    side: usize,
    summary: &'a Report,
) {
    let mut seen = BTreeMap::<&str, u32>::new();
    let mut all = Vec::from_iter(summary.catalog.devices.entries());
    // Which of two like devices a program picks says nothing.
    all.sort_by_key(|(index, _)| summary.totals.devices[*index].commands == 0);
    for (index, device) in all {
        let (name, totals) = (device.info.name.as_str(), &summary.totals.devices[index]);
        let rank = seen.entry(name).and_modify(|rank| *rank += 1).or_default();
        let shift = devices.entry((name, *rank)).or_default();
        shift.name = name.into();
        *if side == 0 { &mut shift.before_id } else { &mut shift.after_id } = Some(index.0);
        shift.kernel.set(side, totals.known(totals.kernel_ns));
        shift.transfer.set(side, totals.known(totals.transfer_ns));
        shift.exposed_transfer.set(side, totals.known(totals.exposed_transfer_ns));
        shift.idle.set(side, totals.known(totals.idle_ns));
    }
}
