//! The sums of a summary: counts, times by device, kernel and direction, and errors.
//!
//! Each call and command counts at one instant, and each stretch of time is clipped to the range.
//! The totals of adjacent ranges therefore add up to those of their union, and a trace of any
//! length can be summed window by window.

mod devices;
mod durations;
mod errors;
mod functions;
mod host;
mod kernels;
mod launches;
mod margins;
pub(crate) mod overall;
mod ranges;
mod redundancy;
pub(crate) mod step_detail;
pub(crate) mod time_use;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::CommandKind;

pub use devices::{DeviceTotals, STRIP_BINS, StripBin};
pub use errors::ErrorTotals;
pub(crate) use errors::{failures, is_routine_refusal};
pub use functions::FunctionTotals;
pub use host::HostTotals;
pub use kernels::{KernelTotals, LaunchTime};
pub use launches::{LaunchSize, LaunchTotals};
pub use ranges::{RangeTotals, WorkTotals};
pub use redundancy::Redundancy;
pub(crate) use redundancy::each_fingerprinted;

use crate::base::span::Span;
use crate::base::table::{DeviceIndex, Table};
use crate::model::analysis::Analysis;
use crate::model::critical_path::{CriticalPath, PathSplit};
use crate::model::driver_work::staging_ns;
use crate::model::host_activity::HostActivity;
use crate::model::idle::IdleReasons;
use crate::model::idle::open_gaps::OpenGaps;
use crate::trace::catalog::Catalog;
use crate::trace::clock::NoTime;
use crate::trace::run::{Class, CommandGroup, Direction, Outcome, Run};

/// An error or a finding lists the ids of this many of its commands, from the first on.
pub(crate) const MAX_LISTED_COMMANDS: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransferTotals {
    pub count: u64,
    pub bytes: u64,
    /// Those with a time, and their bytes and summed time.
    pub timed_count: u64,
    pub timed_bytes: u64,
    pub timed_ns: i64,
    /// The time around those in which the driver copied pageable memory. It is inferred.
    pub staging_ns: i64,
}

impl TransferTotals {
    fn add(&mut self, count: u64, bytes_each: u64, total_ns: Option<i64>) {
        let bytes = bytes_each.saturating_mul(count);
        self.count += count;
        self.bytes = self.bytes.saturating_add(bytes);
        if let Some(total_ns) = total_ns {
            self.timed_count += count;
            self.timed_bytes = self.timed_bytes.saturating_add(bytes);
            self.timed_ns = self.timed_ns.saturating_add(total_ns);
        }
    }

    /// Takes one timed transfer out again.
    fn remove(&mut self, bytes: u64, ns: i64) {
        self.count -= 1;
        self.timed_count -= 1;
        self.bytes = self.bytes.saturating_sub(bytes);
        self.timed_bytes = self.timed_bytes.saturating_sub(bytes);
        self.timed_ns -= ns;
    }

    /// On the device, and in staging.
    pub(crate) fn cost_ns(&self) -> i64 {
        self.timed_ns.saturating_add(self.staging_ns)
    }

    pub fn total_ns(&self) -> Option<i64> {
        (self.timed_count > 0).then_some(self.timed_ns)
    }

    pub fn bytes_per_second(&self) -> Option<f64> {
        crate::base::units::bytes_per_second(self.timed_bytes, self.timed_ns)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub span: Span,
    pub calls: u64,
    /// Without those that a platform only forwarded.
    pub commands: u64,
    pub forwarded_commands: u64,
    pub unfinished_commands: u64,
    /// Launches whose time is estimated from sampled repeats.
    pub estimated_commands: u64,
    /// Commands that ended with no device time. Markers and barriers need none, and are left out.
    pub untimed_commands: BTreeMap<NoTime, u64>,
    pub devices: Table<DeviceIndex, DeviceTotals>,
    /// By name.
    pub kernels: BTreeMap<Arc<str>, KernelTotals>,
    /// By direction, and whether they are inferred.
    pub transfers: BTreeMap<(Direction, bool), TransferTotals>,
    /// Too many pieces of buffers had to be followed, so some inferred transfers are missing.
    pub inference_cut_short: bool,
    /// By function and error code.
    pub errors: BTreeMap<(Arc<str>, i32), ErrorTotals>,
    /// While any thread was in a blocking call, or building a program.
    pub host_blocked_ns: i64,
    pub host_building_ns: i64,
    pub critical_path: PathSplit,
    /// What events are known to cost the driver, summed along the critical path.
    pub event_cost_ns: i64,
    /// All that tracing added, as the ledger has it. Only a report knows it.
    pub tracing_cost_ns: i64,
    margins: margins::Margins,
    /// `None` without `--host`.
    pub host: Option<HostTotals>,
    /// Element n is the time in which exactly n devices ran a kernel.
    concurrency_ns: Vec<i64>,
    functions: BTreeMap<Arc<str>, FunctionTotals>,
    ranges: BTreeMap<Arc<str>, RangeTotals>,
    launches: launches::Launches,
    /// `None` without fingerprints.
    redundancy: Option<redundancy::RunningRedundancy>,
    pub(crate) has_non_blocking_writes: bool,
}

impl Analysis {
    /// A pass over the whole run: keep the result.
    pub fn totals(&self) -> Totals {
        let mut sum = RunningTotals::new(&self.run.catalog, self.window.range);
        sum.add(self);
        sum.totals
    }
}

/// The totals of a pass that is under way. They are complete after its last window.
pub(crate) struct RunningTotals {
    pub totals: Totals,
    open_gaps: Table<DeviceIndex, OpenGaps>,
    path: CriticalPath,
}

impl RunningTotals {
    pub fn new(catalog: &Catalog, span: Span) -> Self {
        let devices = catalog.devices.map(|_| DeviceTotals::default());
        Self {
            totals: Totals { span, devices, ..Totals::default() },
            open_gaps: catalog.devices.map(|_| OpenGaps::default()),
            path: CriticalPath::default(),
        }
    }

    /// A window after the range adds no time, but settles reasons and the path.
    pub fn add(&mut self, analysis: &Analysis) {
        if analysis.is_in_range() {
            self.add_counts(&analysis.run);
        }
        self.add_modelled(analysis);
    }

    /// The part of [`Self::add`] that need not wait for the model.
    pub fn add_counts(&mut self, run: &Run) {
        let totals = &mut self.totals;
        totals.add_commands(run);
        rayon::join(
            || launches::add(&mut totals.kernels, &mut totals.launches, run),
            || {
                totals.calls =
                    totals.calls.saturating_add(functions::add(&mut totals.functions, run));
                ranges::add(&mut totals.ranges, run);
            },
        );
        errors::add(&mut totals.errors, run);
        totals.margins.add(run);
        host::add(&mut totals.host, run);
        totals.has_non_blocking_writes |= (run.operations.iter())
            .any(|operation| operation.kind == CommandKind::Write && !operation.blocking);
    }

    /// The part of [`Self::add`] that needs the model.
    pub fn add_modelled(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        let totals = &mut self.totals;
        if run.span.start_ns < totals.span.start_ns {
            return;
        }
        // The walk along the path is the longest piece that cannot be shared out, so it starts first.
        rayon::join(
            || self.path.add(analysis),
            || {
                let reasons = analysis.new_idle_reasons();
                devices::add(totals, &mut self.open_gaps, analysis, &reasons);
                if analysis.is_in_range() {
                    totals.add_inferences(analysis, &reasons);
                }
            },
        );
        totals.critical_path = self.path.sums.split;
        totals.event_cost_ns = self.path.sums.tracing_ns;
    }

    /// Whether the pass ended too early to be sure of the idle reasons or the critical path.
    pub fn depends_on_whole_trace(&self) -> bool {
        self.path.depends_on_whole_trace
            || self.open_gaps.iter().any(|gaps| gaps.depends_on_whole_trace)
    }
}

impl Totals {
    /// All of [`Self::errors`] but the [`Self::refused_queries`].
    pub fn real_errors(&self) -> impl Iterator<Item = errors::Error<'_>> {
        self.errors.iter().filter(|((function, code), _)| !is_routine_refusal(function, *code))
    }

    /// The queries that a driver refuses as a matter of course.
    pub fn refused_queries(&self) -> impl Iterator<Item = errors::Error<'_>> {
        self.errors.iter().filter(|((function, code), _)| is_routine_refusal(function, *code))
    }

    fn add_inferences(&mut self, analysis: &Analysis, reasons: &IdleReasons) {
        let run = &*analysis.run;
        self.inference_cut_short |= analysis.residency.cut_short;
        for transfer in &analysis.residency.transfers {
            if !run.owns(transfer.span.start_ns) {
                continue;
            }
            let totals = self.transfers.entry((transfer.direction(), true)).or_default();
            totals.add(1, transfer.bytes, Some(transfer.span.duration_ns()));
        }
        self.add_stagings(analysis);
        self.redirect_migrations(analysis);
        let held = HostActivity::of_any(run, &reasons.threads);
        self.host_blocked_ns += held.blocked_ns;
        self.host_building_ns += held.building_ns;
        if run.catalog.has_fingerprints() {
            self.redundancy.get_or_insert_default().add(analysis);
        }
    }

    /// It is clipped to the range, as busy times are.
    fn add_stagings(&mut self, analysis: &Analysis) {
        for direction in Direction::ALL {
            let stagings =
                analysis.stagings.iter().filter(|staging| staging.direction == direction);
            if let ns @ 1.. = staging_ns(stagings, analysis.run.span) {
                self.transfers.entry((direction, false)).or_default().staging_ns += ns;
            }
        }
    }

    /// A migration is first counted as coming from the host.
    fn redirect_migrations(&mut self, analysis: &Analysis) {
        const FROM_HOST: (Direction, bool) = (Direction::HostToDevice, false);
        let run = &*analysis.run;
        let migrations = analysis.residency.migrations.iter().map(|migration| migration.command);
        for command in migrations.filter(|&command| run.owns_command(command)) {
            let bytes = run.operation(command).bytes.unwrap_or(0);
            let ns = run.commands[command].known_duration_ns();
            self.transfers.entry(FROM_HOST).or_default().remove(bytes, ns);
            let between = self.transfers.entry((Direction::DeviceToDevice, false)).or_default();
            between.add(1, bytes, Some(ns));
            self.margins.redirect(run.margin_ns(command));
        }
        self.transfers.retain(|_, transfers| *transfers != TransferTotals::default());
    }

    fn add_commands(&mut self, run: &Run) {
        for group @ &CommandGroup { key, count, .. } in run.command_groups() {
            let operation = &run.operations[key.operation];
            if operation.forwarded {
                self.forwarded_commands += count;
                continue;
            }
            self.commands += count;
            match key.outcome {
                Outcome::Unfinished => self.unfinished_commands += count,
                Outcome::Estimated => self.estimated_commands += count,
                Outcome::Untimed(reason) if key.class != Class::Ordering => {
                    *self.untimed_commands.entry(reason).or_default() += count;
                }
                Outcome::Untimed(_) | Outcome::Timed => {}
            }
            if let Some(device) = operation.device {
                self.devices[device].count(group);
            }
            if let Class::Transfer(direction) = key.class
                && !key.has_failed
            {
                let total_ns = group.times.map(|times| times.total_ns);
                let totals = self.transfers.entry((direction, false)).or_default();
                totals.add(count, operation.bytes.unwrap_or(0), total_ns);
            }
        }
    }

    /// Whether a budget may have left transfers to estimates. [`Self::transfer_margin_ns`] tells which.
    pub(crate) fn may_estimate_transfers(&self, catalog: &Catalog) -> bool {
        let launches: u64 = self.kernels.values().map(|kernel| kernel.estimated_count).sum();
        self.estimated_commands > launches
            && catalog.processes.iter().any(|process| process.has_budget())
    }

    /// The kernels, by falling total time.
    pub fn kernels_by_time(&self) -> Vec<(&str, &KernelTotals)> {
        by_falling(&self.kernels, |totals| (totals.total_ns(), totals.count))
    }

    /// The OpenCL functions, by falling total time.
    pub fn functions_by_time(&self) -> Vec<(&str, &FunctionTotals)> {
        by_falling(&self.functions, |totals| totals.total_ns)
    }

    /// The names of the NVTX ranges, by falling total time.
    pub fn ranges_by_time(&self) -> Vec<(&str, &RangeTotals)> {
        by_falling(&self.ranges, |totals| totals.total_ns)
    }

    /// The launches of one of [`Self::kernels`] on each device that ran any.
    pub fn launches_of(&self, name: &str) -> impl Iterator<Item = (DeviceIndex, &LaunchTotals)> {
        self.launches.get(name).into_iter().flatten().map(|(&device, totals)| (device, totals))
    }

    /// `None` in a trace without fingerprints.
    pub fn redundancy(&self, direction: Direction) -> Option<Redundancy> {
        Some(self.redundancy.as_ref()?.by_direction[direction as usize])
    }

    /// Whether timing its commands probably made the run over 10% longer.
    pub(crate) fn is_distorted(&self) -> bool {
        self.tracing_cost_ns.saturating_mul(11) > self.span.duration_ns()
    }
}

fn by_falling<T, Key: Ord>(all: &BTreeMap<Arc<str>, T>, key: fn(&T) -> Key) -> Vec<(&str, &T)> {
    let mut all = Vec::from_iter(all.iter().map(|(name, totals)| (&**name, totals)));
    all.sort_by_key(|(_, totals)| Reverse(key(totals)));
    all
}
