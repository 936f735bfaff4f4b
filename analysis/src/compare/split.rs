//! Splits one run's time into items that mean the same in any run: each kernel, what several devices
//! lose, and what the devices wait for.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::profile::Profile;
use crate::totals::time_use::Part;

/// An item of a run's time, or of the change between two runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Kernel(String),
    /// The kernels that have no name, or that took each other's place.
    OtherKernels,
    Devices,
    TakingTurns,
    Imbalance,
    Part(Part),
    StartUp(Part),
    KernelsOutside,
    Steps,
    Outside,
    Tracing,
    Smaller,
    SmallerAround,
}

/// Nanoseconds.
pub(super) type Times = BTreeMap<Item, f64>;

pub(super) fn add(times: &mut Times, item: Item, ns: f64) {
    *times.entry(item).or_default() += ns;
}

#[derive(Default)]
pub(super) struct Split {
    /// The loop; or, where steps are not compared, all the work. It leaves out what tracing added.
    pub main: Times,
    pub around: Times,
}

impl Split {
    /// Without `tells_host_states`, a host that runs is not told from one that sleeps.
    pub fn of(run: &Profile, by_step: bool, tells_host_states: bool) -> Self {
        let time_use = &run.report.time_use;
        let mut split = Self::default();
        let comparable = |(part, ns): (Part, i64)| match part {
            Part::Kernels => None,
            Part::Running | Part::Sleeping if !tells_host_states => Some((Part::Host, ns as f64)),
            _ => Some((part, ns as f64)),
        };
        for (part, ns) in time_use.main.ranked().into_iter().filter_map(comparable) {
            add(&mut split.main, Item::Part(part), ns);
        }
        split.add_kernels(run);
        for (part, ns) in time_use.start_up.ranked().into_iter().filter_map(comparable) {
            // Where the loops differ, one run's start-up can hold what the other does in its loop.
            let is_work =
                matches!(part, Part::Transfers | Part::Fills | Part::Latency | Part::Objects);
            if is_work && !by_step {
                add(&mut split.main, Item::Part(part), ns);
            } else {
                add(&mut split.around, Item::StartUp(part), ns);
            }
        }
        let kernels_ns = time_use.concurrency_ns.iter().skip(1).sum::<i64>();
        let room_ns = run.duration_ns() - time_use.main.total_ns() - time_use.start_up.total_ns();
        let outside_ns = (kernels_ns - time_use.main[Part::Kernels])
            .min(room_ns + time_use.start_up[Part::Kernels])
            .max(0) as f64;
        if by_step {
            add(&mut split.around, Item::KernelsOutside, outside_ns);
        } else {
            split.add_kernels_outside(run, outside_ns);
        }
        add(&mut split.around, Item::Tracing, time_use.run[Part::Tracing] as f64);
        let known_ns: f64 = split.main.values().chain(split.around.values()).sum();
        add(&mut split.around, Item::Outside, run.duration_ns() as f64 - known_ns);
        split
    }

    /// The time in which any device runs a kernel is each device's fair share, and what they lose.
    fn add_kernels(&mut self, run: &Profile) {
        let time_use = &run.report.time_use;
        let busy_ns = time_use.main[Part::Kernels] as f64;
        let mut fair_ns = busy_ns;
        if let Some(scaling) = time_use.scaling {
            let whole_ns = time_use.main.untraced_ns() as f64;
            let ns = |devices: f64| devices * whole_ns / scaling.devices as f64;
            let lost_ns = ns(scaling.taking_turns + scaling.imbalance);
            fair_ns = ns(scaling.useful + scaling.duplicate_work);
            add(&mut self.main, Item::TakingTurns, ns(scaling.taking_turns));
            add(&mut self.main, Item::Imbalance, ns(scaling.imbalance));
            add(&mut self.main, Item::Part(Part::Transfers), busy_ns - fair_ns - lost_ns);
        }
        self.share_among_kernels(fair_ns, time_use.kernels.iter().cloned());
    }

    fn add_kernels_outside(&mut self, run: &Profile, ns: f64) {
        let time_use = &run.report.time_use;
        let main_ns: f64 = time_use.devices.iter().map(|device| device.kernel_ns as f64).sum();
        let shares = BTreeMap::from_iter(time_use.kernels.iter().cloned());
        let weights = run.report.totals.kernels.iter().map(|(name, kernel)| {
            let name = name.to_string();
            let inside_ns = shares.get(&name).unwrap_or(&0.0) * main_ns;
            (name, kernel.total_ns().unwrap_or(0) as f64 - inside_ns)
        });
        self.share_among_kernels(ns, weights);
    }

    fn share_among_kernels(&mut self, ns: f64, weights: impl Iterator<Item = (String, f64)>) {
        let weights = weights.filter(|&(_, weight)| weight > 0.0).collect_vec();
        let sum: f64 = weights.iter().map(|(_, weight)| weight).sum();
        if weights.is_empty() {
            add(&mut self.main, Item::OtherKernels, ns);
        }
        for (name, weight) in weights {
            add(&mut self.main, Item::Kernel(name), ns * weight / sum);
        }
    }

    /// Whether `item` is a kernel that this run does not have.
    pub fn lacks_kernel(&self, item: &Item) -> bool {
        matches!(item, Item::Kernel(_) | Item::OtherKernels) && !self.main.contains_key(item)
    }
}
