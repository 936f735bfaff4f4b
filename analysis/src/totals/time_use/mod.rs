//! The ledger: every nanosecond of the run belongs to one part. It is the first question of a
//! diagnosis, before any rule is asked why, and no saving or cost may contradict it.
//!
//! Each phase is divided into parts that add up, and the run is their sum. A loop of very many commands
//! is divided by an even sample of its time, so this costs the same for any length.

mod host;
mod scaling;
mod split;
mod sweep;
mod tracing;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use self::host::HostPlace;
pub use self::scaling::Scaling;
pub use self::split::{Part, TimeSplit};
use self::sweep::{Nearby, Sweep};
use self::tracing::Payer;
use super::{StripBin, Totals};
use crate::base::sample::even_share;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{DeviceIndex, Table};
use crate::model::analysis::Analysis;
use crate::model::loops::{PhaseKind, RunPhase, Steps, Structure};
use crate::model::own_cost::OwnCost;
use crate::thresholds::MAX_UNTIMED_SHARE;
use crate::trace::SlowDown;
use crate::trace::catalog::{Catalog, TracingCost};

/// About so many commands of a loop are looked at, in so many stretches.
const MAX_SWEPT_COMMANDS: u64 = 200_000;
const STRETCHES: i64 = 199;

#[derive(Clone, Debug, Default)]
pub struct TimeUse {
    /// `None` where nothing repeats.
    pub steps: Option<Steps>,
    /// They tile the range.
    pub phases: Vec<RunPhase>,
    /// The whole range: the sum of `start_up`, `main`, `other` and `shutdown`.
    pub run: TimeSplit,
    /// The steady phases; or, where nothing repeats, all between start-up and shutdown.
    pub main: TimeSplit,
    /// `main` rests on commands whose times are estimated, or on a sample of the steps.
    pub main_is_estimated: bool,
    /// What each device did in that time, without what tracing added to it.
    pub devices: Table<DeviceIndex, StripBin>,
    pub start_up: TimeSplit,
    /// The other loops, and the pauses of the main one. Empty where nothing repeats.
    pub other: TimeSplit,
    pub shutdown: TimeSplit,
    /// The kernels of the main part by name, with their share of all its kernel time. The
    /// largest first.
    pub kernels: Vec<(String, f64)>,
    /// Where the host spent its time outside OpenCL, in the main part, each other phase and the whole range.
    pub host_places: Vec<HostPlace>,
    pub start_up_places: Vec<HostPlace>,
    pub other_places: Vec<HostPlace>,
    pub shutdown_places: Vec<HostPlace>,
    pub run_places: Vec<HostPlace>,
    /// `None` unless several devices ran kernels.
    pub scaling: Option<Scaling>,
    /// A device on which several contexts work in each step, and how many.
    pub shared_device: Option<(DeviceIndex, usize)>,
    /// Element n is the time in which exactly n devices ran a kernel, in the whole range.
    pub concurrency_ns: Vec<i64>,
    pub tracing_cost_is_measured: bool,
}

impl TimeUse {
    /// From the first loop to the last, without what tracing added. `None` where nothing repeats.
    pub fn untraced_loop_ns(&self) -> Option<i64> {
        self.steps.as_ref().map(|_| self.main.untraced_ns() + self.other.untraced_ns())
    }

    pub(crate) fn loop_slow_down(&self) -> Option<SlowDown> {
        let looping = self.steps.as_ref().map(|_| self.main + self.other)?;
        Some(SlowDown { traced_ns: looping.total_ns(), added_ns: looping[Part::Tracing] })
    }
}

/// What is gathered window by window.
pub(crate) struct RunningTimeUse {
    start_up: Phase,
    main: Phase,
    other: Phase,
    shutdown: Phase,
}

/// Some spans of the range, and the sweep of all of them or of a sample.
struct Phase {
    total_ns: i64,
    accounted: Option<TracingCost>,
    sweep: Sweep,
}

impl Phase {
    fn new(catalog: &Catalog, spans: SpanSet, commands: u64) -> Self {
        let total_ns = spans.total_ns();
        let accounted = catalog.accounted_cost(spans.spans());
        Self {
            total_ns,
            accounted,
            sweep: Sweep::new(catalog, sample(&spans, commands).unwrap_or(spans)),
        }
    }

    fn is_sampled(&self) -> bool {
        self.sweep.spans.total_ns() < self.total_ns
    }

    fn payer<'a>(&self, split: &'a mut TimeSplit) -> Payer<'a> {
        let factor = self.total_ns as f64 / self.sweep.spans.total_ns().max(1) as f64;
        Payer {
            split,
            accounted: self.accounted,
            commands: self.sweep.commands as f64 * factor,
            timed_commands: self.sweep.timed_commands as f64 * factor,
        }
    }
}

/// An even sample of `spans` that holds about [`MAX_SWEPT_COMMANDS`] of its `commands`.
fn sample(spans: &SpanSet, commands: u64) -> Option<SpanSet> {
    if commands <= MAX_SWEPT_COMMANDS {
        return None;
    }
    let hull = spans.hull()?;
    let period_ns = hull.duration_ns() / STRETCHES;
    let length_ns = period_ns as f64 * MAX_SWEPT_COMMANDS as f64 / commands as f64;
    let stretches = (0..STRETCHES).map(|number| {
        // Each lies elsewhere in its period, so that the sample does not beat with a loop.
        let offset = even_share(number as usize) * (period_ns as f64 - length_ns);
        let start_ns = hull.start_ns + number * period_ns + offset as i64;
        Span::new(start_ns, start_ns + length_ns as i64)
    });
    let left_out = spans.without(&stretches.collect());
    Some(spans.without(&left_out)).filter(|sampled| sampled.total_ns() > 0)
}

impl RunningTimeUse {
    /// `commands` are those of the whole range, where their number is known beforehand.
    pub fn new(catalog: &Catalog, structure: &Structure, commands: Option<u64>) -> Self {
        let spans_of = |kind| {
            let phases = structure.phases.iter().filter(|phase| phase.kind == kind);
            SpanSet::from_iter(phases.map(|phase| phase.span))
        };
        let other = spans_of(PhaseKind::Other).without(&structure.main);
        let other_commands = commands.unwrap_or(0).saturating_sub(structure.loop_commands);
        Self {
            start_up: Phase::new(catalog, spans_of(PhaseKind::Startup), 0),
            main: Phase::new(catalog, structure.main.clone(), structure.loop_commands),
            other: Phase::new(catalog, other, other_commands),
            shutdown: Phase::new(catalog, spans_of(PhaseKind::Shutdown), 0),
        }
    }

    fn phases(&self) -> [&Phase; 4] {
        [&self.start_up, &self.main, &self.other, &self.shutdown]
    }

    /// Takes the next window of the range.
    pub fn add(&mut self, analysis: &Analysis) {
        let spans = self.phases().map(|phase| phase.sweep.spans.spans()).concat();
        let nearby = Nearby::of(&analysis.run, &SpanSet::union_of(spans));
        for phase in [&mut self.start_up, &mut self.main, &mut self.other, &mut self.shutdown] {
            phase.sweep.add(analysis, &nearby);
        }
    }

    pub fn finish(
        &self,
        catalog: &Catalog,
        structure: &Structure,
        totals: &Totals,
    ) -> (TimeUse, OwnCost) {
        let phases = self.phases();
        let concurrency_ns = concurrency_ns(totals);
        let mut splits = self.splits(concurrency_ns.iter().skip(1).sum());
        let payers = phases.iter().zip(&mut splits).map(|(phase, split)| phase.payer(split));
        let cost = tracing::book(catalog, structure, totals, &mut payers.collect_vec());
        let untimed = totals.untimed_commands.values().sum::<u64>() + totals.unfinished_commands;
        if untimed as f64 > totals.commands as f64 * MAX_UNTIMED_SHARE {
            for split in &mut splits {
                split.shift(Part::Latency, Part::Unknown, i64::MAX);
            }
        }
        let [start_up, main, other, shutdown] = splits;
        let places = phases.map(|phase| phase.sweep.host.places(catalog));
        let run_places = host::combined(places.iter().zip(&splits));
        let [start_up_places, host_places, other_places, shutdown_places] = places;
        let sweep = &self.main.sweep;
        let swept = main.scaled_to(sweep.spans.total_ns());
        let time_use = TimeUse {
            steps: structure.steps.clone(),
            phases: structure.phases.clone(),
            run: start_up + main + other + shutdown,
            main,
            main_is_estimated: self.main.is_sampled() || totals.estimated_commands > 0,
            devices: sweep.devices.times(&swept, main.total_ns()),
            start_up,
            other,
            shutdown,
            kernels: self.kernel_shares(catalog),
            host_places,
            start_up_places,
            other_places,
            shutdown_places,
            run_places,
            scaling: sweep.devices.scaling(&swept),
            shared_device: structure.steps.as_ref().and(sweep.devices.shared_device()),
            concurrency_ns,
            tracing_cost_is_measured: cost.measured_event_ns.is_some(),
        };
        (time_use, cost)
    }

    /// Those of [`Self::phases`]. The time in which kernels ran is known exactly, and the sampled phases
    /// share what the others leave of it.
    fn splits(&self, kernel_ns: i64) -> [TimeSplit; 4] {
        let phases = self.phases();
        let mut splits = phases.map(|phase| phase.sweep.split.scaled_to(phase.total_ns));
        let mut missing_ns =
            kernel_ns - splits.iter().map(|split| split[Part::Kernels]).sum::<i64>();
        for (_, split) in phases.iter().zip(&mut splits).filter(|(phase, _)| phase.is_sampled()) {
            let sampled_ns = split[Part::Kernels];
            *split =
                split.with(Part::Kernels, (sampled_ns + missing_ns).clamp(0, split.total_ns()));
            missing_ns -= split[Part::Kernels] - sampled_ns;
        }
        splits
    }

    fn kernel_shares(&self, catalog: &Catalog) -> Vec<(String, f64)> {
        let mut by_name = BTreeMap::<_, i128>::new();
        for (&kernel, &ns) in self.main.sweep.kernels_ns.iter().filter(|(_, ns)| **ns > 0) {
            *by_name.entry(&catalog.kernels[kernel].name).or_default() += i128::from(ns);
        }
        let all_ns = by_name.values().sum::<i128>() as f64;
        let ranked = by_name.into_iter().sorted_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        ranked.map(|(name, ns)| (name.to_string(), ns as f64 / all_ns)).collect()
    }
}

/// Up to as many devices as were used.
fn concurrency_ns(totals: &Totals) -> Vec<i64> {
    let used = totals.devices.iter().filter(|device| device.commands > 0 || device.kernel_ns > 0);
    let mut concurrency_ns = totals.concurrency_ns.clone();
    concurrency_ns.resize(used.count() + 1, 0);
    concurrency_ns
}
