//! Figures about the hardware, measured from the trace.
//!
//! Each falls back on its default in `base::hardware` where the trace does not show it. All are
//! sums or samples that do not depend on how the trace is cut into windows.

use std::sync::Arc;

use clscope_format::CommandKind;

use super::analysis::Analysis;
use super::latency::{Latencies, Latency};
use crate::base::hardware::*;
use crate::base::table::*;
use crate::base::units;
use crate::thresholds::LARGE_BYTES;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Direction, Operation, Outcome};

/// Where a rate comes from, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Measured,
    Rating,
    Default,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub bytes_per_second: f64,
    pub source: Source,
}

impl Rate {
    pub fn time_ns(self, bytes: u64) -> i64 {
        (bytes as f64 * 1e9 / self.bytes_per_second) as i64
    }
}

#[derive(Clone, Copy, Default)]
struct Traffic {
    bytes: u64,
    ns: i64,
}

impl Traffic {
    fn add(&mut self, more: Self) {
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.ns = self.ns.saturating_add(more.ns);
    }

    fn rate(self) -> Option<Rate> {
        let bytes_per_second = units::bytes_per_second(self.bytes, self.ns)?;
        Some(Rate { bytes_per_second, source: Source::Measured })
    }
}

#[derive(Clone, Default)]
struct Measurements {
    /// Large reads and writes: up and down, and each from pageable and from pinned memory.
    traffic: [[Traffic; 2]; 2],
    shortest_kernel_ns: Option<i64>,
}

/// What a range of a trace shows of its devices.
pub(crate) struct Hardware {
    catalog: Arc<Catalog>,
    devices: Table<DeviceIndex, Measurements>,
    latencies: Latencies,
}

/// For a read or write that is large enough to show a rate, whether its host memory is pinned.
pub(crate) fn large_transfer_is_pinned(operation: &Operation) -> Option<bool> {
    let is_large = matches!(operation.kind, CommandKind::Read | CommandKind::Write)
        && operation.bytes? >= LARGE_BYTES;
    is_large.then_some(operation.host?.pinned)
}

fn way(direction: Direction) -> usize {
    usize::from(direction != Direction::HostToDevice)
}

impl Hardware {
    pub fn new(catalog: &Arc<Catalog>) -> Self {
        let devices = catalog.devices.map(|_| Measurements::default());
        Self { catalog: catalog.clone(), devices, latencies: Latencies::new(catalog) }
    }

    pub fn add(&mut self, Analysis { run, graph, window, .. }: &Analysis) {
        self.latencies.add(run, graph, window);
        for group in run.command_groups().iter().filter(|group| group.key.outcome == Outcome::Timed)
        {
            let operation = &run.operations[group.key.operation];
            let (Some(times), Some(device)) = (group.times, operation.device) else { continue };
            let measured = &mut self.devices[device];
            match group.key.class {
                Class::Kernel => {
                    let shortest_ns = measured.shortest_kernel_ns.get_or_insert(i64::MAX);
                    *shortest_ns = times.shortest_ns.min(*shortest_ns);
                }
                Class::Transfer(direction) if !operation.forwarded => {
                    if let Some(pinned) = large_transfer_is_pinned(operation) {
                        let bytes = operation.bytes.unwrap_or(0).saturating_mul(group.count);
                        let traffic = Traffic { bytes, ns: times.total_ns };
                        measured.traffic[way(direction)][usize::from(pinned)].add(traffic);
                    }
                }
                _ => {}
            }
        }
    }

    /// A trace in which every call stages data would pass that off as usual, so the default caps it.
    pub fn latencies(&self) -> Table<DeviceIndex, Latency> {
        self.latencies.usual().map(|usual| Latency {
            call_ns: usual.call_ns.min(USUAL_LATENCY_NS),
            start_ns: usual.start_ns.min(USUAL_LATENCY_NS),
        })
    }

    /// No kernel is shorter than an empty one.
    pub fn empty_kernel_ns(&self, device: DeviceIndex) -> i64 {
        self.devices[device].shortest_kernel_ns.unwrap_or(i64::MAX).min(EMPTY_KERNEL_NS)
    }

    /// What large transfers from pageable memory reached, if there were any.
    pub fn pageable_rate(&self, device: DeviceIndex, direction: Direction) -> Option<Rate> {
        self.devices[device].traffic[way(direction)][0].rate()
    }

    /// What large transfers reach at best: from pinned memory, where the device has its measured.
    pub fn link_rate(&self, device: DeviceIndex, direction: Direction) -> Rate {
        let Some(owner) = self.catalog.own_memory(device) else { return self.host_copy_rate() };
        let pinned = |way: usize| self.devices[device].traffic[way][1].rate();
        let rated = self.catalog.devices[owner].info.link_bytes_per_second.filter(|&rate| rate > 0);
        let rated = rated.map(|rating| Rate {
            bytes_per_second: rating as f64 * LINK_EFFICIENCY,
            source: Source::Rating,
        });
        pinned(way(direction)).or(pinned(1 - way(direction))).or(rated).unwrap_or_else(|| {
            let pageable = self.pageable_rate(device, direction);
            let gained = pageable.map(|rate| rate.bytes_per_second * PINNING_GAIN);
            let bytes_per_second = gained.unwrap_or(HOST_COPY_BYTES_PER_NS * 1e9);
            Rate { bytes_per_second, source: Source::Default }
        })
    }

    /// A copy within the host's memory, which is what a device that shares it does for a transfer.
    pub fn host_copy_rate(&self) -> Rate {
        let mut all = Traffic::default();
        let sharing =
            self.devices.indexes().filter(|&device| self.catalog.own_memory(device).is_none());
        for &traffic in sharing.flat_map(|device| self.devices[device].traffic.as_flattened()) {
            all.add(traffic);
        }
        let bytes_per_second = HOST_COPY_BYTES_PER_NS * 1e9;
        all.rate().unwrap_or(Rate { bytes_per_second, source: Source::Default })
    }
}
