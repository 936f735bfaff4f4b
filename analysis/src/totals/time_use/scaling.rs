//! Why N devices are not N times as fast as one.
//!
//! N devices offer N times the time that passes, and kernels use a part of that. The rest is lost
//! to the host while all are idle, to transfers, to uneven shares of the work, or to taking turns.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::split::{Part, TimeSplit};
use crate::base::span::{Span, SpanSet};
use crate::base::table::{ContextIndex, DeviceIndex, Table};
use crate::model::activity::DeviceActivity;
use crate::thresholds::WORKING_CONTEXT_SHARE;
use crate::totals::StripBin;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Operation, Run};

/// All figures but the count are in devices, and add up to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// How many devices ran kernels in the main part of the run.
    pub devices: usize,
    /// How many ran one at a time, on average, leaving out what they did twice.
    pub useful: f64,
    pub taking_turns: f64,
    pub imbalance: f64,
    pub transfers: f64,
    /// Inferred by the rule `duplicate-work`.
    pub duplicate_work: f64,
    /// With the latency of launches and waits.
    pub host: f64,
}

impl Scaling {
    /// What is lost, the largest first.
    pub fn losses(&self) -> [(&'static str, f64); 5] {
        let mut losses = [
            ("taking turns", self.taking_turns),
            ("uneven shares", self.imbalance),
            ("transfers", self.transfers),
            ("duplicate work", self.duplicate_work),
            ("the host and latency", self.host),
        ];
        losses.sort_by(|a, b| b.1.total_cmp(&a.1));
        losses
    }

    /// `share` of the time would be saved if no work were done twice.
    pub(crate) fn count_duplicates(&mut self, share: f64) {
        let most = self.useful * (1.0 - 1.0 / self.devices as f64);
        self.duplicate_work = (share * self.devices as f64).min(most);
        self.useful -= self.duplicate_work;
    }

    /// `share` of the time would be saved by even shares. In the sums of a run, shares that are uneven
    /// now one way and now the other look like taking turns.
    pub(crate) fn count_imbalance(&mut self, share: f64) {
        if self.imbalance >= self.taking_turns {
            return;
        }
        let moved = (share * self.devices as f64 - self.imbalance).clamp(0.0, self.taking_turns);
        self.imbalance += moved;
        self.taking_turns -= moved;
    }
}

/// How long two sets overlap.
fn common_ns(one: &SpanSet, other: &SpanSet) -> i64 {
    let outside = other.uncovered(one.spans().iter().copied());
    one.total_ns() - outside.map(Span::duration_ns).sum::<i64>()
}

/// How long some launches ran, and from when until when.
#[derive(Clone, Copy, Default)]
pub(super) struct KernelTime {
    pub total_ns: i64,
    hull: Option<Span>,
}

impl KernelTime {
    pub fn add(&mut self, ns: i64, span: Span) {
        if ns > 0 {
            self.total_ns = self.total_ns.saturating_add(ns);
            self.hull = Some(self.hull.map_or(span, |hull| hull.hull(span)));
        }
    }

    /// Whether most of the shorter of the two lies within the other.
    fn goes_on_beside(&self, other: &Self) -> bool {
        self.hull.zip(other.hull).is_some_and(|(one, other)| {
            one.clip(other).duration_ns() * 2 > one.duration_ns().min(other.duration_ns())
        })
    }
}

pub(super) struct DeviceUse {
    /// Their idle times mean nothing.
    busy: Table<DeviceIndex, StripBin>,
    /// The time in which a device only moved data, while another ran a kernel.
    moving_beside_ns: Table<DeviceIndex, i64>,
    contexts: BTreeMap<(DeviceIndex, ContextIndex), KernelTime>,
}

impl DeviceUse {
    pub fn new(catalog: &Catalog) -> Self {
        let busy = catalog.devices.map(|_| StripBin::default());
        Self { busy, moving_beside_ns: catalog.devices.map(|_| 0), contexts: BTreeMap::new() }
    }

    pub fn add_launches(&mut self, run: &Run, operation: &Operation, time: KernelTime) {
        let key = operation.device.zip(run.catalog.queues[operation.queue].context);
        if let (Some(key), Some(hull)) = (key, time.hull) {
            self.contexts.entry(key).or_default().add(time.total_ns, hull);
        }
    }

    /// Adds what the devices did within `spans`.
    pub fn add(&mut self, spans: &SpanSet, devices: &Table<DeviceIndex, DeviceActivity>) {
        let any_kernel = LazyCell::new(|| {
            let all = devices.iter().flat_map(|activity| activity.kernels.spans());
            spans.without(&spans.without(&all.copied().collect()))
        });
        for (device, activity) in devices.entries() {
            self.busy[device] += StripBin::of(activity, 0, |set| common_ns(set, spans));
            if !activity.exposed.spans().is_empty() {
                self.moving_beside_ns[device] += common_ns(&activity.exposed, &any_kernel);
            }
        }
    }

    /// Each device's times, scaled from the time that was `swept` to `whole_ns`.
    pub fn times(&self, swept: &TimeSplit, whole_ns: i64) -> Table<DeviceIndex, StripBin> {
        let scaled = |ns: i64| {
            (i128::from(ns) * i128::from(whole_ns) / i128::from(swept.total_ns().max(1))) as i64
        };
        self.busy.map(|busy| {
            let kernel_ns = scaled(busy.kernel_ns);
            let exposed_transfer_ns = scaled(busy.exposed_transfer_ns);
            let overlapped_transfer_ns = scaled(busy.overlapped_transfer_ns);
            let other_ns = scaled(busy.other_ns);
            let idle_ns =
                (scaled(swept.untraced_ns()) - kernel_ns - exposed_transfer_ns - other_ns).max(0);
            StripBin { kernel_ns, exposed_transfer_ns, overlapped_transfer_ns, other_ns, idle_ns }
        })
    }

    /// `None` with one device.
    pub fn scaling(&self, split: &TimeSplit) -> Option<Scaling> {
        let kernel_ns = self.busy.map(|busy| busy.kernel_ns);
        let working = kernel_ns.indexes().filter(|&device| kernel_ns[device] > 0).collect_vec();
        let count = working.len() as f64;
        let whole_ns = split.untraced_ns().max(1) as f64;
        let sum = |of: &Table<DeviceIndex, i64>| {
            working.iter().map(|&device| of[device] as f64).sum::<f64>() / whole_ns
        };
        let useful = sum(&kernel_ns);
        let busiest = kernel_ns.iter().max().map_or(0.0, |&ns| ns as f64 / whole_ns);
        let any_kernel = split.share(&[Part::Kernels]);
        let moving = split.share(&[Part::Transfers]);
        let idle_beside = (count * any_kernel - useful - sum(&self.moving_beside_ns)).max(0.0);
        let imbalance = (count * busiest - useful).min(idle_beside);
        (working.len() > 1).then(|| Scaling {
            devices: working.len(),
            useful,
            taking_turns: idle_beside - imbalance,
            imbalance,
            transfers: count * moving + sum(&self.moving_beside_ns),
            duplicate_work: 0.0,
            host: count * (1.0 - any_kernel - moving).max(0.0),
        })
    }

    /// The device that most contexts work on in the same stretch of time, and how many, if several.
    pub fn shared_device(&self) -> Option<(DeviceIndex, usize)> {
        let by_device = self.contexts.iter().chunk_by(|((device, _), _)| *device);
        let counts = by_device.into_iter().map(|(device, contexts)| {
            let least_ns = (self.busy[device].kernel_ns as f64 * WORKING_CONTEXT_SHARE) as i64;
            let times = contexts.map(|(_, time)| time);
            let working = times.filter(|time| time.total_ns > least_ns).collect_vec();
            let busiest = working.iter().max_by_key(|time| time.total_ns);
            let is_beside = |time: &&&KernelTime| busiest.is_some_and(|at| at.goes_on_beside(time));
            (device, working.iter().filter(is_beside).count())
        });
        counts.max_by_key(|&(_, count)| count).filter(|&(_, count)| count > 1)
    }
}
