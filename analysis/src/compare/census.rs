//! What a program asked for, counted by its calls. Nothing here depends on how long anything took, so
//! two runs of a deterministic program give the same counts.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use clscope_format::{CommandKind, Memory};
use rustc_hash::{FxBuildHasher, FxHashSet};
use strum::{IntoStaticStr, VariantArray};

use crate::base::span::Span;
use crate::base::table::{MemoryIndex, Table, ThreadIndex};
use crate::base::units;
use crate::model::loops::Steps;
use crate::trace::catalog::{Catalog, Object};
use crate::trace::load::Stages;
use crate::trace::run::{Operation, Role, Run, Site};
use crate::trace::{OpenError, Trace};

const WINDOW_CALLS: u64 = 500_000;

/// What a gate on growth can count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Metric {
    Launches,
    Transfers,
    Bytes,
    Builds,
    Allocations,
    Waits,
    Findings,
}

impl Metric {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn key(self) -> &'static str {
        self.into()
    }

    /// `1,200`, `2.50`, `64.0 MiB`.
    pub fn amount(self, value: f64) -> String {
        match self {
            Self::Bytes => units::bytes(value.round() as u64),
            _ if value >= 100.0 || value.fract() == 0.0 => units::count(value.round() as u64),
            _ => format!("{value:.2}"),
        }
    }
}

/// One for each metric but the last, which does not count calls.
pub(super) type Counts = [u64; Metric::Findings as usize];

/// The launches of one kernel, or the transfers of one buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Amount<T> {
    pub count: T,
    /// Work-items, or bytes.
    pub size: T,
}

/// In the whole run, and in the steps that are counted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally<T> {
    pub whole: T,
    pub in_steps: T,
}

type AmountsByName = BTreeMap<String, Tally<Amount<u64>>>;

/// A count for a step.
pub(super) struct PerStep {
    pub mean: f64,
    /// How far the ends of the loop can have moved the mean.
    pub slack: f64,
}

#[derive(Default)]
pub(super) struct Census {
    pub whole: Counts,
    /// For each of [`Steps::sample`].
    steps: Vec<Counts>,
    /// By printable name.
    pub kernels: AmountsByName,
    pub buffers: AmountsByName,
    /// Hashes of the different kinds of command, with their sizes.
    pub shapes: FxHashSet<u64>,
    /// `--sample` or a budget left some commands untimed.
    pub has_skipped: bool,
}

impl Census {
    pub fn of(trace: &Trace, span: Span, steps: Option<&Steps>) -> Result<Self, OpenError> {
        let sample = steps.iter().flat_map(|steps| &steps.sample);
        let spans = Vec::from_iter(sample.map(|step| step.calls));
        let mut census = Self { steps: vec![Counts::default(); spans.len()], ..Self::default() };
        for window in trace.windows(span, WINDOW_CALLS) {
            census.add(&trace.load_run(window, Stages::Without)?, &spans);
        }
        Ok(census)
    }

    fn add(&mut self, run: &Run, steps: &[Span]) {
        let is_counted = program_threads(run);
        let counts = run.sites.map(|site| counts_of(run, site));
        let mut calls = run.sites.map(|_| Tally::<u64>::default());
        for call in run.calls.iter().filter(|call| run.owns(call.begin_ns)) {
            let counts = counts[call.site];
            if counts == Counts::default() || !is_counted[run.sites[call.site].thread] {
                continue;
            }
            add_counts(&mut self.whole, counts);
            calls[call.site].whole += 1;
            let step = steps.partition_point(|step| step.start_ns <= call.begin_ns).checked_sub(1);
            if let Some(step) = step.filter(|&at| steps[at].contains(call.begin_ns)) {
                add_counts(&mut self.steps[step], counts);
                calls[call.site].in_steps += 1;
            }
        }
        for (site, &calls) in calls.entries().filter(|(_, calls)| calls.whole > 0) {
            if let Role::Enqueue(operation) = run.sites[site].role {
                self.add_commands(&run.catalog, &run.operations[operation], calls);
            }
        }
    }

    fn add_commands(&mut self, catalog: &Catalog, operation: &Operation, calls: Tally<u64>) {
        self.has_skipped |= operation.skipped_by_sampling;
        let sizes = operation
            .launch
            .map(|launch| (&catalog.kernels[launch.kernel].name, launch.global, launch.local));
        let is_pinned = operation.host.map(|host| host.pinned);
        let shape = (operation.kind, operation.blocking, operation.bytes, sizes, is_pinned);
        self.shapes.insert(FxBuildHasher.hash_one(shape));
        let (amounts, size) = match (operation.launch, operation.accesses.first()) {
            (Some(launch), _) => {
                let name = catalog.kernels[launch.kernel].name.to_string();
                (self.kernels.entry(name).or_default(), launch.work_items())
            }
            (_, Some(access)) if is_transfer(operation.kind) => {
                let name = buffer_name(catalog, access.root);
                (self.buffers.entry(name).or_default(), operation.bytes.unwrap_or(0))
            }
            _ => return,
        };
        let add = |amount: &mut Amount<u64>, count: u64| {
            amount.count += count;
            amount.size = amount.size.saturating_add(size.saturating_mul(count));
        };
        add(&mut amounts.whole, calls.whole);
        add(&mut amounts.in_steps, calls.in_steps);
    }

    pub fn per_step(&self, metric: Metric) -> Option<PerStep> {
        let counts = self.steps.iter().filter_map(|step| step.get(metric as usize).copied());
        let spread = counts.clone().max()? - counts.clone().min()?;
        let steps = self.steps.len() as f64;
        let mean = counts.map(|count| count as f64).sum::<f64>() / steps;
        Some(PerStep { mean, slack: 2.0 * spread as f64 / steps })
    }

    /// For a step, or for the run; as are the next two.
    pub fn count(&self, metric: Metric, by_step: bool) -> f64 {
        match self.per_step(metric) {
            Some(per_step) if by_step => per_step.mean,
            _ => self.whole[metric as usize] as f64,
        }
    }

    pub fn launches_of(&self, kernel: &str, by_step: bool) -> Amount<f64> {
        self.amount(&self.kernels, kernel, by_step)
    }

    pub fn transfers_of(&self, buffer: &str, by_step: bool) -> Amount<f64> {
        self.amount(&self.buffers, buffer, by_step)
    }

    fn amount(&self, amounts: &AmountsByName, name: &str, by_step: bool) -> Amount<f64> {
        let Tally { whole, in_steps } = amounts.get(name).copied().unwrap_or_default();
        let (sum, units) = if by_step { (in_steps, self.steps.len().max(1)) } else { (whole, 1) };
        Amount { count: sum.count as f64 / units as f64, size: sum.size as f64 / units as f64 }
    }
}

fn add_counts(sums: &mut Counts, counts: Counts) {
    for (sum, count) in sums.iter_mut().zip(counts) {
        *sum = sum.saturating_add(count);
    }
}

/// What a buffer is in any run: the kernel parameter that it is bound to, or else its size.
fn buffer_name(catalog: &Catalog, memory: MemoryIndex) -> String {
    match catalog.memory_name(memory) {
        Some(name) => units::shortened(name, 40),
        None => format!("unnamed, of {}", units::bytes(catalog.memories[memory].size_bytes)),
    }
}

/// Whether a mapping really copies depends on the driver, so each counts.
fn is_transfer(kind: CommandKind) -> bool {
    use CommandKind::{Copy, Map, Migrate, MigrateToHost, Read, Write};
    matches!(kind, Read | Write | Copy | Map | Migrate | MigrateToHost)
}

/// False for the threads of a platform that schedules commands, such as SOCL, which do other things
/// in each run.
fn program_threads(run: &Run) -> Table<ThreadIndex, bool> {
    let mut is_programs = run.catalog.threads.map(|_| true);
    if run.catalog.queues.iter().any(|queue| queue.forwards) {
        for site in run.sites.iter() {
            if let Role::Enqueue(operation) = site.role {
                is_programs[site.thread] &= run.operations[operation].forwarded;
            }
        }
    }
    is_programs
}

/// A query of an event's status counts for nothing, however often a loop repeats it.
fn counts_of(run: &Run, site: &Site) -> Counts {
    let mut counts = Counts::default();
    let mut set = |metric: Metric, count: u64| counts[metric as usize] = count;
    match site.role {
        Role::Enqueue(operation) => {
            use CommandKind::{CommandBuffer, Kernel, NativeKernel};
            let Operation { kind, blocking, bytes, .. } = run.operations[operation];
            set(Metric::Launches, matches!(kind, Kernel | NativeKernel | CommandBuffer).into());
            if is_transfer(kind) {
                set(Metric::Transfers, 1);
                set(Metric::Bytes, bytes.unwrap_or(0));
            }
            set(Metric::Waits, blocking.into());
        }
        Role::Create(Object::Memory(index)) if run.catalog.owns_storage(index) => {
            let memory = &run.catalog.memories[index];
            set(Metric::Allocations, 1);
            if memory.flags & Memory::COPY_HOST_PTR != 0 {
                set(Metric::Transfers, 1);
                set(Metric::Bytes, memory.size_bytes);
            }
        }
        Role::Build(_) => set(Metric::Builds, 1),
        Role::Finish(_) | Role::Wait => set(Metric::Waits, 1),
        _ => {}
    }
    counts
}
