//! Where the time of a step goes: the first question of a diagnosis, before any rule is asked why.
//!
//! The steady phase, and the start-up, are divided into parts that add up. A loop of very many
//! commands is divided by an even sample of its time, so this costs the same for any length.

mod host;
mod scaling;
mod split;
mod sweep;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use self::host::HostPlace;
pub use self::scaling::Scaling;
pub use self::split::{Part, TimeSplit};
use self::sweep::{Nearby, Sweep};
use super::{StripBin, Totals};
use crate::base::sample::even_share;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{DeviceIndex, Table};
use crate::base::units;
use crate::model::analysis::Analysis;
use crate::model::loops::{RunPhase, Steps, Structure};
use crate::model::own_cost::OwnCost;
use crate::thresholds::MAX_UNTIMED_SHARE;
use crate::trace::catalog::Catalog;

/// About so many commands of a loop are looked at, in so many stretches.
const MAX_SWEPT_COMMANDS: u64 = 200_000;
const STRETCHES: i64 = 199;

#[derive(Clone, Debug, Default)]
pub struct TimeUse {
    /// `None` where nothing repeats.
    pub steps: Option<Steps>,
    /// They tile the range.
    pub phases: Vec<RunPhase>,
    /// The steady phases; or, where nothing repeats, all between start-up and shutdown.
    pub main: TimeSplit,
    /// `main` rests on commands whose times are estimated, or on a sample of the steps.
    pub main_is_estimated: bool,
    /// What each device did in that time, without what tracing added to it.
    pub devices: Table<DeviceIndex, StripBin>,
    pub start_up: TimeSplit,
    /// The kernels of the main part by printable name, with their share of all its kernel time. The
    /// largest first.
    pub kernels: Vec<(String, f64)>,
    /// Where the host spent its time outside OpenCL, in the main part, and in the start-up.
    pub host_places: Vec<HostPlace>,
    pub start_up_places: Vec<HostPlace>,
    /// `None` unless several devices ran kernels.
    pub scaling: Option<Scaling>,
    /// A device on which several contexts work in each step, and how many.
    pub shared_device: Option<(DeviceIndex, usize)>,
    /// Element n is the time in which exactly n devices ran a kernel, in the whole range.
    pub concurrency_ns: Vec<i64>,
    pub tracing_cost_is_measured: bool,
}

/// What is gathered window by window.
pub(crate) struct RunningTimeUse {
    main: Sweep,
    is_sampled: bool,
    start_up: Sweep,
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
    pub fn new(catalog: &Catalog, structure: &Structure) -> Self {
        let sampled = sample(&structure.main, structure.loop_commands);
        let start_up = SpanSet::from_iter(structure.start_up());
        Self {
            is_sampled: sampled.is_some(),
            main: Sweep::new(catalog, sampled.unwrap_or_else(|| structure.main.clone())),
            start_up: Sweep::new(catalog, start_up),
        }
    }

    /// Takes the next window of the range.
    pub fn add(&mut self, analysis: &Analysis) {
        let spans = [self.main.spans.spans(), self.start_up.spans.spans()].concat();
        let nearby = Nearby::of(&analysis.run, &SpanSet::union_of(spans));
        self.main.add(analysis, &nearby);
        self.start_up.add(analysis, &nearby);
    }

    /// For how long stacks and fingerprints kept every device waiting: in the main part, and in the
    /// start-up.
    pub fn recorder_work_ns(&self, structure: &Structure) -> [i64; 2] {
        let main = self.main.split.scaled_to(structure.main.total_ns());
        [main, self.start_up.split].map(|split| split[Part::Tracing])
    }

    pub fn finish(
        &self,
        catalog: &Catalog,
        structure: &Structure,
        totals: &Totals,
        cost: &OwnCost,
    ) -> TimeUse {
        let main_ns = structure.main.total_ns();
        let mut swept = self.main.split;
        let swept_share = swept.total_ns() as f64 / main_ns.max(1) as f64;
        let main_share = match structure.steps {
            Some(_) => (structure.loop_commands as f64 / totals.commands.max(1) as f64).min(1.0),
            None => 1.0,
        };
        let host_part =
            if swept[Part::Running] > swept[Part::Host] { Part::Running } else { Part::Host };
        let timing_ns = (cost.total_ns - cost.own_work_ns - cost.calls_ns).max(0);
        for (part, cost_ns) in [(Part::Latency, timing_ns), (host_part, cost.calls_ns)] {
            swept.shift(part, Part::Tracing, (cost_ns as f64 * swept_share * main_share) as i64);
        }
        let untimed = totals.untimed_commands.values().sum::<u64>() + totals.unfinished_commands;
        if untimed as f64 > totals.commands as f64 * MAX_UNTIMED_SHARE {
            swept.shift(Part::Latency, Part::Unknown, i64::MAX);
        }
        TimeUse {
            steps: structure.steps.clone(),
            phases: structure.phases.clone(),
            main: swept.scaled_to(main_ns),
            main_is_estimated: self.is_sampled || totals.estimated_commands > 0,
            devices: self.main.devices.times(&swept, main_ns),
            start_up: self.start_up.split,
            kernels: self.kernel_shares(catalog),
            host_places: self.main.host.places(catalog),
            start_up_places: self.start_up.host.places(catalog),
            scaling: self.main.devices.scaling(&swept),
            // A few contexts, one after the other, are not several at once.
            shared_device: self.main.devices.shared_device().filter(|&(_, contexts)| {
                structure.steps.as_ref().is_some_and(|steps| steps.count > 2 * contexts as u64)
            }),
            concurrency_ns: concurrency_ns(totals),
            tracing_cost_is_measured: cost.measured_event_ns.is_some(),
        }
    }

    fn kernel_shares(&self, catalog: &Catalog) -> Vec<(String, f64)> {
        let mut by_name = BTreeMap::<_, i128>::new();
        for (&kernel, &ns) in self.main.kernels_ns.iter().filter(|(_, ns)| **ns > 0) {
            *by_name.entry(&catalog.kernels[kernel].name).or_default() += i128::from(ns);
        }
        let all_ns = by_name.values().sum::<i128>() as f64;
        let ranked = by_name.into_iter().sorted_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        ranked.map(|(name, ns)| (units::shortened(name, 80), ns as f64 / all_ns)).collect()
    }
}

/// Up to as many devices as were used.
fn concurrency_ns(totals: &Totals) -> Vec<i64> {
    let used = totals.devices.iter().filter(|device| device.commands > 0 || device.kernel_ns > 0);
    let mut concurrency_ns = totals.concurrency_ns.clone();
    concurrency_ns.resize(used.count() + 1, 0);
    concurrency_ns
}
