//! Splits the change between two runs into causes that add up to it.
//!
//! Each run's time is first split into parts that mean the same in both: each kernel, what several
//! devices lose, and what the devices wait for. A cause is the change of one part. Where the number of
//! devices differs, one cause is the gain that they should bring, and the others are measured from there.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::Profile;
use super::census::Metric;
use super::likeness::have_as_many_steps;
use crate::base::units;
use crate::findings::finding::{Finding, Severity};
use crate::totals::time_use::{Part, TimeSplit};

/// The causes that are smaller than this share of the largest in their group become one.
const NAMED_SHARE: f64 = 0.02;
const MAX_CAUSES: usize = 12;
/// Work is split in another way where the loss to uneven shares changes by this much of a device.
const NEW_SPLIT_DEVICES: f64 = 0.25;
/// Counts that differ by less than this share are the same.
const SAME_COUNT_SHARE: f64 = 0.02;

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// The part that changed, and the finding that explains it. All text is printable.
    pub cause: String,
    #[serde(skip)]
    pub part: String,
    pub kind: &'static str,
    /// The count that changed with it.
    pub detail: Option<String>,
    /// The finding that came or went with it.
    pub rule: Option<&'static str>,
    #[serde(skip)]
    pub rule_title: Option<&'static str>,
    /// Of the whole run.
    pub change_ns: i64,
    /// `None` outside the loop, and where steps are not compared.
    pub step_change_ns: Option<i64>,
    /// As a share of the earlier step, or of the earlier work. `None` for what lies around that.
    pub share: Option<f64>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// Without a name, all that have none, or that only one run has.
    Kernel(Option<String>),
    Devices,
    TakingTurns,
    Imbalance,
    /// By its place in [`Part::ALL`].
    Part(usize),
    StartUp(usize),
    KernelsOutside,
    Steps,
    Outside,
    Tracing,
    Smaller,
    SmallerAround,
}

type Times = BTreeMap<Key, f64>;

fn add(times: &mut Times, key: Key, ns: f64) {
    *times.entry(key).or_default() += ns;
}

/// One run's time in nanoseconds, without what tracing added.
#[derive(Default)]
struct Split {
    /// The loop; or, where steps are not compared, all the work.
    main: Times,
    around: Times,
}

impl Split {
    fn of(run: &Profile, by_step: bool, tells_host_states: bool) -> Self {
        let (time_use, mut split) = (&run.report.time_use, Self::default());
        let place = |part| match part {
            Part::Running | Part::Sleeping if !tells_host_states => Part::Host as usize,
            _ => part as usize,
        };
        let own_parts =
            |times: &TimeSplit| times.ranked().into_iter().filter(|own| own.0 != Part::Kernels);
        own_parts(&time_use.main)
            .for_each(|(part, ns)| add(&mut split.main, Key::Part(place(part)), ns as f64));
        split.add_kernels(run);
        for (part, ns) in own_parts(&time_use.start_up) {
            // Where the loops differ, one run's start-up can hold what the other does in its loop.
            match !by_step
                && matches!(part, Part::Transfers | Part::Fills | Part::Latency | Part::Objects)
            {
                true => add(&mut split.main, Key::Part(place(part)), ns as f64),
                false => add(&mut split.around, Key::StartUp(place(part)), ns as f64),
            }
        }
        let kernels_ns = time_use.concurrency_ns.iter().skip(1).sum::<i64>();
        let room_ns = run.duration_ns() - time_use.main.total_ns() - time_use.start_up.total_ns();
        let outside_ns = (kernels_ns - time_use.main[Part::Kernels])
            .min(room_ns + time_use.start_up[Part::Kernels]);
        match by_step {
            true => add(&mut split.around, Key::KernelsOutside, outside_ns.max(0) as f64),
            false => split.add_kernels_outside(run, outside_ns.max(0) as f64),
        }
        let tracing_ns = time_use.main[Part::Tracing] + time_use.start_up[Part::Tracing];
        add(&mut split.around, Key::Tracing, tracing_ns as f64);
        let rest_ns = run.duration_ns() as f64
            - split.main.values().chain(split.around.values()).sum::<f64>();
        add(&mut split.around, Key::Outside, rest_ns);
        split
    }

    /// The time in which any device runs a kernel is each device's fair share, and what they lose.
    fn add_kernels(&mut self, run: &Profile) {
        let time_use = &run.report.time_use;
        let (mut fair_ns, whole_ns) =
            (time_use.main[Part::Kernels] as f64, time_use.main.untraced_ns() as f64);
        if let Some(scaling) = time_use.scaling {
            let ns = |devices: f64| devices * whole_ns / scaling.devices as f64;
            let (any_ns, lost_ns) = (fair_ns, ns(scaling.taking_turns + scaling.imbalance));
            fair_ns = ns(scaling.useful + scaling.duplicate_work);
            add(&mut self.main, Key::TakingTurns, ns(scaling.taking_turns));
            add(&mut self.main, Key::Imbalance, ns(scaling.imbalance));
            add(&mut self.main, Key::Part(Part::Transfers as usize), any_ns - fair_ns - lost_ns);
        }
        self.share_out(fair_ns, time_use.kernels.iter().cloned());
    }

    fn add_kernels_outside(&mut self, run: &Profile, ns: f64) {
        let (time_use, totals) = (&run.report.time_use, &run.report.totals);
        let main_ns: f64 = time_use.devices.iter().map(|own| own.kernel_ns as f64).sum();
        let shares = BTreeMap::from_iter(time_use.kernels.iter().cloned());
        let left = totals.kernels.iter().map(|(name, kernel)| {
            let name = units::shortened(name, 80);
            let inside_ns = shares.get(&name).unwrap_or(&0.0) * main_ns;
            (name, (kernel.total_ns().unwrap_or(0) as f64 - inside_ns).max(0.0))
        });
        self.share_out(ns, left);
    }

    fn share_out(&mut self, ns: f64, weights: impl Iterator<Item = (String, f64)>) {
        let weights = weights.filter(|own| own.1 > 0.0).collect_vec();
        let sum: f64 = weights.iter().map(|own| own.1).sum();
        if weights.is_empty() {
            add(&mut self.main, Key::Kernel(None), ns);
        }
        weights.into_iter().for_each(|(name, weight)| {
            add(&mut self.main, Key::Kernel(Some(name)), ns * weight / sum)
        });
    }
}

/// The causes of the change in the main part, and of that around it, each with the largest first.
pub(super) struct Causes {
    pub main: Vec<Cause>,
    pub around: Vec<Cause>,
    /// The time of a step, or of the work.
    pub unit_ns: [f64; 2],
}

struct Pair<'a> {
    runs: [&'a Profile; 2],
    by_step: bool,
}

impl Causes {
    pub fn of(runs: [&Profile; 2], by_step: bool) -> Self {
        let tells_host_states = runs.iter().all(|own| own.report.totals.host.is_some());
        let [before, after] = runs.map(|own| Split::of(own, by_step, tells_host_states));
        let units = runs.map(|own| {
            own.steps().filter(|_| by_step).map_or(1, |steps| steps.count.max(1)) as f64
        });
        let unit_ns = [
            before.main.values().sum::<f64>() / units[0],
            after.main.values().sum::<f64>() / units[1],
        ];
        let ideal = runs[0].working_devices() as f64 / runs[1].working_devices() as f64;
        let pair = Pair { runs, by_step };
        // Kernels that took each other's place are one cause.
        let lacks =
            |own: &Split, key: &Key| matches!(key, Key::Kernel(_)) && !own.main.contains_key(key);
        let has_own = |own: &Split, other: &Split| own.main.keys().any(|key| lacks(other, key));
        let are_replaced = has_own(&before, &after) && has_own(&after, &before);
        let (mut main, mut around) = (Times::new(), after.around.clone());
        for (own, other, factor) in
            [(&before, &after, -ideal / units[0]), (&after, &before, 1.0 / units[1])]
        {
            for (key, ns) in &own.main {
                let key = match key {
                    _ if are_replaced && lacks(other, key) => Key::Kernel(None),
                    Key::Kernel(Some(name)) if pair.is_shared_out_anew(name) => Key::Imbalance,
                    _ => key.clone(),
                };
                add(&mut main, key, ns * factor);
            }
        }
        add(&mut main, Key::Devices, unit_ns[0] * (ideal - 1.0));
        before.around.into_iter().for_each(|(key, ns)| add(&mut around, key, -ns));
        add(&mut around, Key::Steps, unit_ns[0] * (units[1] - units[0]));

        let least_ns = main.values().sum::<f64>().abs() * units[1] * NAMED_SHARE;
        let main = ranked(main, 0.0, Key::Smaller).into_iter().map(|(key, ns)| Cause {
            step_change_ns: by_step.then_some(ns.round() as i64),
            share: Some(ns / unit_ns[0].max(1.0)),
            ..pair.cause(key, ns * units[1])
        });
        let around = ranked(around, least_ns, Key::SmallerAround)
            .into_iter()
            .map(|(key, ns)| pair.cause(key, ns));
        let mut causes = Self { main: main.collect(), around: around.collect(), unit_ns };
        causes.make_up(runs[1].duration_ns() - runs[0].duration_ns());
        causes
    }

    /// The largest cause takes what rounding leaves.
    fn make_up(&mut self, change_ns: i64) {
        let all = self.main.iter().chain(&self.around);
        let left_ns = all.fold(change_ns, |left_ns, own| left_ns.saturating_sub(own.change_ns));
        let largest = self
            .main
            .iter_mut()
            .chain(&mut self.around)
            .max_by_key(|own| own.change_ns.unsigned_abs());
        largest.into_iter().for_each(|own| own.change_ns = own.change_ns.saturating_add(left_ns));
    }
}

/// Those that go the way of their sum come first.
fn ranked(times: Times, least_ns: f64, smaller: Key) -> Vec<(Key, f64)> {
    let sign = times.values().sum::<f64>().signum();
    let mut all = times.into_iter().sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).collect_vec();
    let least_ns = all.first().map_or(0.0, |own| own.1.abs() * NAMED_SHARE).max(least_ns).max(0.5);
    let named = all.partition_point(|own| own.1.abs() >= least_ns).min(MAX_CAUSES);
    let smaller_ns: f64 = all.drain(named..).map(|own| own.1).sum();
    all.sort_by_key(|own| own.1 * sign < 0.0);
    all.extend((smaller_ns.abs() >= 0.5).then_some((smaller, smaller_ns)));
    all
}

impl Pair<'_> {
    /// The same work takes another time where a faster device gets more of it.
    fn is_shared_out_anew(&self, kernel: &str) -> bool {
        let [before, after] = self.runs;
        let [was, is] =
            self.runs.map(|own| own.amount(own.census.kernels.get(kernel), self.by_step)[1]);
        let lost = |own: &Profile| own.report.time_use.scaling.map_or(0.0, |own| own.imbalance);
        before.working_devices() == after.working_devices()
            && (is - was).abs() <= was * SAME_COUNT_SHARE
            && (lost(after) - lost(before)).abs() > NEW_SPLIT_DEVICES
    }

    fn cause(&self, key: Key, ns: f64) -> Cause {
        let (kind, part) = self.names(&key);
        let finding = self.finding(&key, ns > 0.0);
        Cause {
            cause: finding.map_or(part.clone(), |own| format!("{part} ({})", own.title)),
            part,
            kind,
            detail: self.detail(&key, ns > 0.0),
            rule: finding.map(|own| own.rule),
            rule_title: finding.map(|own| own.title),
            change_ns: ns.round() as i64,
            step_change_ns: None,
            share: None,
        }
    }

    fn names(&self, key: &Key) -> (&'static str, String) {
        let [before, after] = self.runs;
        match *key {
            Key::Kernel(Some(ref name)) => {
                let run = if after.census.kernels.contains_key(name) { after } else { before };
                ("kernel", format!("kernel {}", run.report.catalog.kernel_name_label(name)))
            }
            Key::Kernel(None) => ("kernel", "other kernels".into()),
            Key::Devices => {
                let now = units::counted(after.working_devices() as u64, "device");
                ("devices", format!("{now} in place of {}", before.working_devices()))
            }
            Key::TakingTurns => ("taking_turns", "devices taking turns".into()),
            Key::Imbalance => ("imbalance", "uneven shares of the work".into()),
            Key::Part(at) => {
                (Part::ALL[at].key().trim_end_matches("_ns"), Part::ALL[at].label().into())
            }
            Key::StartUp(at) => ("startup", format!("start-up: {}", Part::ALL[at].label())),
            Key::KernelsOutside => ("outside", "kernels outside the loop".into()),
            Key::Steps if have_as_many_steps(before, after) => {
                ("other", "steps that count as warm-up".into())
            }
            Key::SmallerAround => ("other", "smaller causes before and after".into()),
            Key::Steps => {
                let [was, is] =
                    self.runs.map(|own| units::count(own.steps().map_or(0, |own| own.count)));
                ("steps", format!("{is} steps in place of {was}"))
            }
            Key::Outside => ("outside", "other phases and the shutdown".into()),
            Key::Tracing => ("tracing", "tracing".into()),
            Key::Smaller => ("other", "smaller causes".into()),
        }
    }

    /// The warning of the slower run that bears on this part, and has shrunk most in the faster.
    fn finding(&self, key: &Key, has_grown: bool) -> Option<&Finding> {
        const ON_TRANSFERS: &str = "hidden-transfer round-trip small-transfers copy-on-unified-memory \
                                    pageable-transfer exposed-transfer frequent-wait repeated-build";
        const ON_CALLS: &str =
            "frequent-wait launch-bound small-transfers blocking-call round-trip repeated-build";
        let rules: &[&str] = match *key {
            Key::Kernel(_) => &["underfilled-launch duplicate-work launch-bound repeated-build"],
            Key::Devices => &["idle-device"],
            Key::TakingTurns => &["taking-turns blocking-call round-trip"],
            Key::Imbalance => &["imbalance idle-device taking-turns"],
            Key::Part(at) | Key::StartUp(at) => match Part::ALL[at] {
                Part::Builds | Part::Driver | Part::Objects => &["repeated-build"],
                _ if matches!(key, Key::StartUp(_)) => &[],
                Part::Transfers | Part::Fills => &[ON_TRANSFERS],
                Part::Latency | Part::Unknown => &[ON_CALLS],
                Part::Sleeping | Part::Polling => &["slow-wait taking-turns"],
                _ => &[ON_CALLS, "slow-wait taking-turns host-bound"],
            },
            _ => &[],
        };
        let rules = BTreeSet::from_iter(rules.iter().flat_map(|own| own.split(' ')));
        let [faster, slower] = if has_grown { self.runs } else { [self.runs[1], self.runs[0]] };
        let warnings =
            slower.report.findings.iter().filter(|own| own.severity == Severity::Warning);
        let shrunk =
            warnings.filter(|own| rules.contains(own.rule) && slower.has_more_of(own.rule, faster));
        shrunk.max_by_key(|own| own.saving_ns)
    }

    /// A count that went the way of the time.
    fn detail(&self, key: &Key, has_grown: bool) -> Option<String> {
        use Metric::*;
        let each = if self.by_step { " a step" } else { "" };
        let changed = |[was, is]: [f64; 2]| {
            (is > was) == has_grown && (is - was).abs() > was * SAME_COUNT_SHARE
        };
        let told = |metric: Metric, [was, is]: [f64; 2]| {
            let (noun, amounts) = (metric.key(), [was, is].map(|own| metric.amount(own)));
            changed([was, is])
                .then(|| format!("{noun}{each} go from {} to {}", amounts[0], amounts[1]))
        };
        let metrics: &[Metric] = match *key {
            Key::Kernel(Some(ref name)) => {
                let [was, is] =
                    self.runs.map(|own| own.amount(own.census.kernels.get(name), self.by_step));
                let [items, now] = [was[1], is[1]].map(|own| units::count(own.round() as u64));
                let items = changed([was[1], is[1]])
                    .then(|| format!("work-items{each} go from {items} to {now}"));
                let alike = || (was == is).then(|| "the same launches".into());
                return told(Launches, [was[0], is[0]]).or(items).or_else(alike);
            }
            Key::StartUp(at) if Part::ALL[at] == Part::Builds && !self.by_step => &[Builds],
            Key::Part(at) => match Part::ALL[at] {
                Part::Transfers | Part::Fills => &[Bytes, Transfers],
                Part::Builds => &[Builds],
                Part::Objects => &[Allocations],
                Part::Latency | Part::Unknown | Part::Running | Part::Host => {
                    &[Launches, Transfers, Waits]
                }
                _ => &[],
            },
            _ => &[],
        };
        let counts = metrics.iter().filter_map(|&metric| {
            told(metric, self.runs.map(|own| own.count(metric, self.by_step)))
        });
        Some(counts.take(2).join("; ")).filter(|own| !own.is_empty())
    }
}
