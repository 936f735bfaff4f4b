//! What a program asked for, counted by its calls. Nothing here depends on how long anything took, so
//! two runs of a deterministic program give the same counts.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use clscope_format::{CommandKind, Memory};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::model::loops::Steps;
use crate::trace::catalog::{Catalog, Object};
use crate::trace::load::Stages;
use crate::trace::run::{Operation, Role, Run, Site};
use crate::trace::{OpenError, Trace};

const WINDOW_CALLS: u64 = 500_000;

/// What a gate on growth can count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    pub const ALL: [Self; 7] = [
        Self::Launches,
        Self::Transfers,
        Self::Bytes,
        Self::Builds,
        Self::Allocations,
        Self::Waits,
        Self::Findings,
    ];

    pub fn key(self) -> &'static str {
        ["launches", "transfers", "bytes", "builds", "allocations", "waits", "findings"]
            [self as usize]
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
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amount {
    pub count: u64,
    /// Work-items, or bytes.
    pub size: u64,
}

/// In the whole run, and in the steps that are counted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amounts {
    pub whole: Amount,
    pub in_steps: Amount,
}

#[derive(Default)]
pub(super) struct Census {
    pub whole: Counts,
    /// For each of [`Steps::sample`].
    pub steps: Vec<Counts>,
    /// By printable name.
    pub kernels: BTreeMap<String, Amounts>,
    pub buffers: BTreeMap<String, Amounts>,
    /// Hashes of the different kinds of command, with their sizes.
    pub shapes: FxHashSet<u64>,
    /// `--sample` or a budget left some commands untimed.
    pub has_skipped: bool,
}

impl Census {
    pub fn of(trace: &Trace, span: Span, steps: Option<&Steps>) -> Result<Self, OpenError> {
        let spans = steps.iter().flat_map(|own| &own.sample).map(|step| step.calls);
        let spans = Vec::from_iter(spans);
        let mut census = Self { steps: vec![Counts::default(); spans.len()], ..Self::default() };
        for window in trace.windows(span, WINDOW_CALLS) {
            census.add(&trace.load_run(window, Stages::Without)?, &spans);
        }
        Ok(census)
    }

    fn add(&mut self, run: &Run, steps: &[Span]) {
        let is_own = own_threads(run);
        let counts = run.sites.map(|site| is_own[site.thread].then(|| counts_of(run, site)));
        let mut calls = run.sites.map(|_| [0, 0]);
        for call in run.calls.iter().filter(|call| run.owns(call.begin_ns)) {
            let Some(own) = counts[call.site].filter(|own| *own != Counts::default()) else {
                continue;
            };
            let step = steps.partition_point(|step| step.start_ns <= call.begin_ns).checked_sub(1);
            let step = step.filter(|&at| steps[at].contains(call.begin_ns));
            for sums in [&mut self.whole].into_iter().chain(step.map(|at| &mut self.steps[at])) {
                sums.iter_mut().zip(own).for_each(|(sum, more)| *sum = sum.saturating_add(more));
            }
            calls[call.site][0] += 1;
            calls[call.site][1] += u64::from(step.is_some());
        }
        for (site, &calls) in run.sites.iter().zip(calls.iter()).filter(|(_, calls)| calls[0] > 0) {
            if let Role::Enqueue(operation) = site.role {
                self.add_commands(&run.catalog, &run.operations[operation], calls);
            }
        }
    }

    fn add_commands(&mut self, catalog: &Catalog, operation: &Operation, counts: [u64; 2]) {
        self.has_skipped |= operation.skipped_by_sampling;
        let sizes =
            operation.launch.map(|own| (&catalog.kernels[own.kernel].name, own.global, own.local));
        let is_pinned = operation.host.map(|host| host.pinned);
        let shape = (operation.kind, operation.blocking, operation.bytes, sizes, is_pinned);
        self.shapes.insert(FxBuildHasher.hash_one(shape));
        let (amounts, size) = match (operation.launch, operation.accesses.first()) {
            (Some(launch), _) => {
                let name = units::shortened(&catalog.kernels[launch.kernel].name, 80);
                (self.kernels.entry(name).or_default(), launch.work_items())
            }
            (_, Some(access)) if is_transfer(operation.kind) => {
                let name = buffer_name(catalog, access.root);
                (self.buffers.entry(name).or_default(), operation.bytes.unwrap_or(0))
            }
            _ => return,
        };
        for (own, count) in [&mut amounts.whole, &mut amounts.in_steps].into_iter().zip(counts) {
            (own.count, own.size) =
                (own.count + count, own.size.saturating_add(size.saturating_mul(count)));
        }
    }

    /// The mean over the steps, and how far the ends of the loop can have moved it.
    pub fn per_step(&self, metric: Metric) -> Option<(f64, f64)> {
        let counts = self.steps.iter().filter_map(|step| step.get(metric as usize).copied());
        let (spread, steps) =
            (counts.clone().max()? - counts.clone().min()?, self.steps.len() as f64);
        Some((counts.map(|own| own as f64).sum::<f64>() / steps, 2.0 * spread as f64 / steps))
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
    use CommandKind::*;
    matches!(kind, Read | Write | Copy | Map | Migrate | MigrateToHost)
}

/// The threads of a platform that schedules commands, such as SOCL, do other things in each run.
fn own_threads(run: &Run) -> Table<ThreadIndex, bool> {
    let mut is_own = run.catalog.threads.map(|_| true);
    if run.catalog.queues.iter().any(|queue| queue.forwards) {
        for site in run.sites.iter() {
            is_own[site.thread] &=
                !matches!(site.role, Role::Enqueue(own) if !run.operations[own].forwarded);
        }
    }
    is_own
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
            set(Metric::Transfers, is_transfer(kind).into());
            set(Metric::Bytes, bytes.filter(|_| is_transfer(kind)).unwrap_or(0));
            set(Metric::Waits, blocking.into());
        }
        Role::Create(Object::Memory(index)) if run.catalog.memories[index].root == index => {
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
