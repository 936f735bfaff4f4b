//! How busy the devices are: in all, for their headings, and over time, for the overview strip.

use serde::{Deserialize, Serialize};

use super::coarse::CoarseBuilder;
use super::{BarKind, CoarseRow, Raster};
use crate::base::table::{DeviceIndex, Table};
use crate::model::analysis::Analysis;
use crate::totals::Totals;

/// The parts of a device's totals that its heading shows. Field order is the encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shares {
    pub whole_ns: i64,
    pub kernel_ns: i64,
    pub exposed_ns: i64,
    pub idle_ns: i64,
    /// Part of the kernel time is estimated from sampled repeats.
    pub is_estimate: bool,
    /// Without a timed command of its own, a device's shares are unknown.
    pub(super) is_known: bool,
}

impl Shares {
    pub(super) fn of_each_device(totals: &Totals) -> Table<DeviceIndex, Self> {
        let whole_ns = totals.span.duration_ns();
        totals.devices.map(|device| Self {
            whole_ns,
            kernel_ns: device.kernel_ns,
            exposed_ns: device.exposed_transfer_ns,
            idle_ns: device.idle_ns,
            is_estimate: device.estimated,
            is_known: device.timed_commands > 0 && device.idle_ns < whole_ns,
        })
    }

    pub(super) fn fits(&self, length_ns: i64) -> bool {
        let parts = [self.kernel_ns, self.exposed_ns, self.idle_ns].map(i128::from);
        self.whole_ns == length_ns
            && parts.iter().all(|&ns| ns >= 0)
            && parts.iter().sum::<i128>() <= length_ns.into()
    }
}

/// Kernel and exposed time in each bin, summed over the devices.
pub(super) struct ActivityBuilder {
    bins: Raster,
    busy_ns: Vec<[f64; 2]>,
}

impl ActivityBuilder {
    pub(super) fn new(bins: Raster) -> Self {
        Self { bins, busy_ns: vec![[0.0; 2]; bins.pixels as usize] }
    }

    pub(super) fn add(&mut self, analysis: &Analysis) {
        for (busy_ns, bin) in self.busy_ns.iter_mut().zip(0..) {
            let span = self.bins.pixel_span(bin).clip(analysis.run.span);
            if span.is_empty() {
                continue;
            }
            for device in analysis.run.catalog.devices.indexes() {
                let activity = analysis.activity(device);
                busy_ns[0] += activity.kernels.overlap_ns(span) as f64;
                busy_ns[1] += activity.exposed.overlap_ns(span) as f64;
            }
        }
    }

    /// Scaled so that the busiest bin is full.
    pub(super) fn finish(self) -> CoarseRow {
        let peak_ns = self.busy_ns.iter().map(|busy_ns| busy_ns.iter().sum()).fold(1.0, f64::max);
        let mut row = CoarseBuilder::default();
        for (busy_ns, bin) in self.busy_ns.into_iter().zip(0..) {
            for (kind, ns) in [BarKind::Kernel, BarKind::Exposed].into_iter().zip(busy_ns) {
                row.add_share(bin, kind, (ns / peak_ns) as f32);
            }
        }
        row.finish(self.bins)
    }
}
