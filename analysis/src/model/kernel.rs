//! Which kernel objects are the same kernel, and how a launch of one fits its device.
//!
//! A kernel is its program, its build options and its name. Generated code gives many different
//! kernels one name, and programs make many objects of one kernel.

use clscope_format::{Argument, DeviceKind};
use rustc_hash::FxHashMap;

use crate::base::folded::Folded;
use crate::base::hardware::{
    CPU_GROUP_NS, CPU_VECTOR_ITEMS, SETS_AT_ONCE_PER_UNIT, SETS_TO_FILL_UNIT,
};
use crate::base::table::{CommandIndex, KernelIndex, ProgramIndex};
use crate::thresholds::FULL_ENOUGH_SHARE;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Operation, Run};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source<'a> {
    /// Programs that were built from the same text, headers and options.
    Built { content_hash: u64, inputs: u64, options: &'a str },
    /// A program that cannot be compared with others.
    Unknown(Option<ProgramIndex>),
}

/// For each kernel object, the first one that is the same kernel.
pub(crate) fn first_of_each_kernel(catalog: &Catalog) -> Folded<KernelIndex, KernelIndex> {
    let mut sources = FxHashMap::default();
    for build in catalog.builds.iter().filter(|build| build.result == 0) {
        let inputs = catalog.processes[build.process].build_inputs(build.begin_ns);
        let (Some(program), Some(inputs)) = (build.program, inputs) else { continue };
        let content_hash = catalog.programs[program].content_hash;
        if content_hash != 0 {
            sources
                .insert(program, Source::Built { content_hash, inputs, options: &build.options });
        }
    }
    let mut firsts = FxHashMap::default();
    catalog.kernels.map_distinct(|index, kernel| {
        let built = kernel.program.and_then(|program| sources.get(&program).copied());
        let source = built.unwrap_or(Source::Unknown(kernel.program));
        *firsts.entry((source, &kernel.name)).or_insert(index)
    })
}

/// Whether a launch's result can change with the size of its work-groups. `None` where the trace
/// does not tell.
pub(crate) fn depends_on_group(run: &Run, command: CommandIndex) -> Option<bool> {
    /// Drivers report a few bytes of local memory for kernels that declare none.
    const MIN_LOCAL_BYTES: u64 = 16;
    let operation = run.operation(command);
    let kernel = operation.launch?.kernel;
    let declared_bytes = run.catalog.kernel_resources(kernel, operation.device?).local_bytes;
    let mut arguments = run.arguments(command).iter();
    let has_local_memory = declared_bytes >= Some(MIN_LOCAL_BYTES)
        || arguments.any(|argument| matches!(argument, Argument::Local { .. }));
    run.catalog.depends_on_group(kernel).or(has_local_memory.then_some(true))
}

/// How a launch sits on its device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occupancy {
    pub compute_units: u64,
    /// How many compute units share one work-group: 1, except on Intel's GPUs.
    pub cluster_units: u64,
    pub work_items: u64,
    /// Where the driver chooses their size, the most that it can make.
    pub groups: u64,
    pub group_size: Option<u64>,
    /// How many work-items a GPU runs in step.
    pub lanes: u64,
    pub is_on_cpu: bool,
}

impl Occupancy {
    pub fn of(catalog: &Catalog, operation: &Operation) -> Option<Self> {
        let (launch, index) = (operation.launch?, operation.device?);
        let device = &catalog.devices[index];
        let host_cpus = catalog.processes[device.process].info.host_cpus;
        let mut compute_units = device.info.compute_units;
        let mut lanes = catalog.kernel_resources(launch.kernel, index).preferred_group_multiple;
        if device.info.kind == DeviceKind::Cpu {
            lanes = None;
            if host_cpus > 0 {
                compute_units = compute_units.min(host_cpus);
            }
        }
        let group_size = launch
            .local
            .map(|sizes| sizes.iter().fold(1u64, |items, &size| items.saturating_mul(size.max(1))));
        Some(Self {
            compute_units: compute_units.max(1).into(),
            cluster_units: catalog.units_per_cluster(index).into(),
            work_items: launch.work_items(),
            groups: launch.work_groups().unwrap_or(launch.work_items()).max(1),
            group_size,
            lanes: lanes.unwrap_or(1).max(1).into(),
            is_on_cpu: device.info.kind == DeviceKind::Cpu,
        })
    }

    /// The share of the compute units that the launch can use.
    pub fn unit_share(&self) -> f64 {
        // Each set of work-items that run in step can go to another unit of the cluster.
        let units_per_group = self
            .group_size
            .map_or(1, |size| size.div_ceil(self.lanes).clamp(1, self.cluster_units));
        (self.groups as f64 * units_per_group as f64 / self.compute_units as f64).min(1.0)
    }

    /// The share of each unit's lanes that it can use.
    pub fn lane_share(&self) -> f64 {
        self.group_size.map_or(1.0, |size| {
            size as f64 / (size.div_ceil(self.lanes) as f64 * self.lanes as f64)
        })
    }

    pub fn used_share(&self) -> f64 {
        self.unit_share() * self.lane_share()
    }

    /// Whether its work-groups reach enough compute units, and fit their lanes.
    pub fn is_spread(&self) -> bool {
        self.used_share() > FULL_ENOUGH_SHARE
    }

    /// The work-items that keep a GPU busy. Where a work-group spreads over several compute units,
    /// those are single execution units.
    pub fn filling_items(&self) -> u64 {
        let sets = if self.lanes > 1 && self.cluster_units == 1 { SETS_TO_FILL_UNIT } else { 1 };
        self.compute_units.saturating_mul(self.lanes).saturating_mul(sets)
    }

    /// Whether another launch like it could run beside it, with little loss to either.
    pub fn leaves_room(&self) -> bool {
        self.work_items <= self.filling_items()
    }

    /// The share of a GPU that so few work-items can keep busy, however they are grouped. It is 1 once
    /// they reach most of its lanes.
    pub fn item_share(&self) -> f64 {
        let share = self.work_items as f64 / self.filling_items() as f64;
        let lane_share = share * SETS_TO_FILL_UNIT as f64 / SETS_AT_ONCE_PER_UNIT as f64;
        if lane_share > FULL_ENOUGH_SHARE || self.is_on_cpu { 1.0 } else { share }
    }

    /// The share of a launch's time that a CPU loses to work-groups too small for its vectors.
    pub fn overhead_share(&self, duration_ns: i64) -> f64 {
        let Some(size @ ..CPU_VECTOR_ITEMS) = self.group_size else { return 0.0 };
        if !self.is_on_cpu {
            return 0.0;
        }
        let groups_ns = self.groups as f64 * CPU_GROUP_NS / self.compute_units as f64;
        (groups_ns / duration_ns.max(1) as f64).min(1.0)
            * (1.0 - size as f64 / CPU_VECTOR_ITEMS as f64)
    }

    /// Whether it has enough work-items to fill the device in groups of another size.
    pub fn has_enough_items(&self) -> bool {
        self.work_items >= self.compute_units.saturating_mul(self.lanes)
    }
}
