//! Counts, times and launch sizes of each kernel on each device.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kernels::{KernelTotals, name_of};
use crate::base::table::{DeviceIndex, KernelIndex, OperationIndex};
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
    times: KernelTotals,
    operations: Vec<OperationIndex>,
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
            groups.push(Group {
                name,
                device,
                times: KernelTotals::default(),
                operations: Vec::new(),
            });
            groups.len() - 1
        }))
    });
    let mut counts = run.operations.map(|_| 0);
    for (index, command) in run.commands.entries() {
        if let Some(number) = group_numbers[command.operation]
            && run.owns_command(index)
        {
            groups[number].times.add(run, index);
            if counts[command.operation] == 0 {
                groups[number].operations.push(command.operation);
            }
            counts[command.operation] += 1;
        }
    }
    groups.retain(|group| !group.operations.is_empty());
    for Group { name, device, mut times, operations } in groups {
        kernels.entry(name.clone()).or_default().merge(&mut times);
        let Some(device) = device else { continue };
        let totals = launches.entry(name.clone()).or_default().entry(device).or_default();
        totals.times.merge(&mut times);
        // Launches that differ only in their buffers are many operations of one shape.
        let launch_of = |index: OperationIndex| &run.operations[index].launch;
        for alike in operations.chunk_by(|&a, &b| launch_of(a) == launch_of(b)) {
            if let Some(launch) = launch_of(alike[0]) {
                totals.add_size(launch, alike.iter().map(|&index| counts[index]).sum());
            }
        }
    }
}
