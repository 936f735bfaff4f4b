//! Counts, times and launch sizes of each kernel on each device.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::kernels::{KernelTotals, KernelTotalsBuilder, name_of};
use crate::base::table::{DeviceIndex, KernelIndex};
use crate::trace::catalog::{Catalog, KernelResources};
use crate::trace::run::{Launch, Run};

/// Of more launch sizes than this, for one kernel on one device, only the largest are kept.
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
    fn add_size(&mut self, launch: &Launch, count: u64) {
        self.kernel = Some(self.kernel.map_or(launch.kernel, |first| first.min(launch.kernel)));
        let used = |sizes: [u64; 3]| sizes[..launch.dimensions.into()].to_vec();
        let size = LaunchSize { global: used(launch.global), local: launch.local.map(used) };
        *self.sizes.entry(size).or_default() += count;
        if self.sizes.len() > MAX_SIZES {
            self.sizes.pop_first();
        }
    }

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

/// The launches of one kernel name on one device, in one window.
struct Group<'a> {
    name: &'a Arc<str>,
    device: Option<DeviceIndex>,
    times: KernelTotalsBuilder,
}

/// Adds the run's launches to the totals by name, and to those by name and device.
pub(super) fn add(
    kernels: &mut BTreeMap<Arc<str>, KernelTotals>,
    launches: &mut Launches,
    run: &Run,
) {
    let mut numbers = FxHashMap::default();
    let mut groups = Vec::new();
    let group_numbers = run.operations.map(|operation| {
        let name = name_of(run, operation)?;
        let device = operation.device;
        Some(*numbers.entry((name, device)).or_insert_with(|| {
            groups.push(Group { name, device, times: KernelTotalsBuilder::default() });
            groups.len() - 1
        }))
    });
    let mut counts = run.operations.map(|_| 0);
    for (index, command) in run.commands.entries() {
        if let Some(number) = group_numbers[command.operation]
            && run.owns_command(index)
        {
            groups[number].times.add(run, index);
            counts[command.operation] += 1;
        }
    }
    let mut operations = vec![Vec::new(); groups.len()];
    for (index, &number) in group_numbers.entries() {
        if let Some(number) = number
            && counts[index] > 0
        {
            operations[number].push(index);
        }
    }
    for (Group { name, device, times }, operations) in groups.into_iter().zip(operations) {
        if operations.is_empty() {
            continue;
        }
        let times = times.finish();
        kernels.entry(name.clone()).or_default().merge(&times);
        let Some(device) = device else { continue };
        let totals = launches.entry(name.clone()).or_default().entry(device).or_default();
        totals.times.merge(&times);
        let shapes = operations
            .into_iter()
            .filter_map(|index| Some((run.operations[index].launch.as_ref()?, counts[index])));
        // Launches that differ only in their buffers are many operations of one shape.
        let merged = shapes.coalesce(|(launch, count), (next, more)| {
            if launch == next {
                Ok((launch, count + more))
            } else {
                Err(((launch, count), (next, more)))
            }
        });
        for (launch, count) in merged {
            totals.add_size(launch, count);
        }
    }
}
