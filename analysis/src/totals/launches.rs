//! Counts, times and launch sizes of each kernel on each device.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::kernels::{KernelTotals, name_of};
use crate::base::table::*;
use crate::trace::catalog::{Catalog, KernelResources};
use crate::trace::run::Run;

/// Of one kernel on one device. Beyond so many, only the largest are kept.
const MAX_SIZES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct LaunchSize {
    /// One number for each dimension.
    pub global: Vec<u64>,
    /// `None` where the driver chooses.
    pub local: Option<Vec<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct LaunchTotals {
    pub times: KernelTotals,
    sizes: BTreeMap<LaunchSize, u64>,
    /// The first that was made, of those with this name that ran here.
    kernel: Option<KernelIndex>,
}

impl LaunchTotals {
    /// Each size and its count, the most frequent first.
    pub fn sizes(&self) -> Vec<(&LaunchSize, u64)> {
        let mut sizes = Vec::from_iter(self.sizes.iter().map(|(size, &count)| (size, count)));
        sizes.sort_by_key(|&(size, count)| Reverse((count, size)));
        sizes
    }

    pub fn resources(&self, catalog: &Catalog, device: DeviceIndex) -> KernelResources {
        self.kernel.map(|kernel| catalog.kernel_resources(kernel, device)).unwrap_or_default()
    }
}

pub(super) type Launches = BTreeMap<Arc<str>, BTreeMap<DeviceIndex, LaunchTotals>>;

pub(super) fn add(launches: &mut Launches, run: &Run) {
    let (mut slots, mut totals) = (BTreeMap::new(), Vec::new());
    let slot_of = run.operations.map(|operation| {
        let key = (name_of(run, operation)?, operation.device?);
        Some(*slots.entry(key).or_insert_with(|| {
            let earlier = launches.get_mut(key.0).and_then(|devices| devices.remove(&key.1));
            totals.push((key, earlier.unwrap_or_default()));
            totals.len() - 1
        }))
    });
    let mut counts = run.operations.map(|_| 0);
    for (index, command) in run.commands.entries() {
        if let Some(slot) = slot_of[command.operation].filter(|_| run.owns_command(index)) {
            totals[slot].1.times.add(run, index);
            counts[command.operation] += 1;
        }
    }
    for (index, operation) in run.operations.entries().filter(|&(index, _)| counts[index] > 0) {
        let Some((slot, launch)) = slot_of[index].zip(operation.launch) else { continue };
        let (own, used) =
            (&mut totals[slot].1, |sizes: [u64; 3]| sizes[..launch.dimensions.into()].to_vec());
        own.kernel = Some(own.kernel.map_or(launch.kernel, |first| first.min(launch.kernel)));
        *own.sizes
            .entry(LaunchSize { global: used(launch.global), local: launch.local.map(used) })
            .or_default() += counts[index];
        if own.sizes.len() > MAX_SIZES {
            own.sizes.pop_first();
        }
    }
    for ((name, device), own) in totals.into_iter().filter(|(_, own)| own.times.count > 0) {
        launches.entry(name.clone()).or_default().insert(device, own);
    }
}
