//! Splits the change between two runs into causes that add up to it.
//!
//! A cause is the change in one item of the runs' splits. Where the number of devices differs, one
//! cause is the gain that they should bring, and the others are measured from there.

use itertools::Itertools;
use serde::Serialize;

use super::census::Metric;
use super::likeness::have_as_many_steps;
use super::profile::Profile;
use super::shifts::counts_differ;
use super::split::{Item, Split, Times, add};
use crate::base::units;
use crate::findings::finding::{Finding, Severity};
use crate::thresholds::{LISTED_CAUSE_SHARE, NEW_SPLIT_DEVICES};
use crate::totals::time_use::Part;

const MAX_CAUSES: usize = 12;
/// The `kind` of the causes that are listed only so that all add up.
pub(super) const OTHER_KIND: &str = "other";

/// All its text is printable.
#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    #[serde(skip)]
    pub(super) item: Item,
    /// `part`, with the title of the finding that explains it.
    pub cause: String,
    /// What changed.
    #[serde(skip)]
    pub part: String,
    pub kind: &'static str,
    /// The count that changed with it.
    pub detail: Option<String>,
    /// The finding that came or went with it.
    pub rule: Option<&'static str>,
    #[serde(skip)]
    pub(super) rule_title: Option<&'static str>,
    /// Of the whole run.
    pub change_ns: i64,
    /// `None` outside the loop, and where steps are not compared.
    pub step_change_ns: Option<i64>,
    /// As a share of the earlier step, or of the earlier work. `None` for what lies around that.
    pub share: Option<f64>,
}

/// The causes of the change in the main part, and of that around it, each with the largest first.
pub(super) struct Causes {
    pub main: Vec<Cause>,
    pub around: Vec<Cause>,
    /// The time of a step, or of the work.
    pub unit_ns: [f64; 2],
}

impl Causes {
    pub fn of(runs: [&Profile; 2], by_step: bool) -> Self {
        let pair = Pair { runs, by_step };
        let tells_host_states = runs.iter().all(|run| run.report.totals.host.is_some());
        let [before, after] = runs.map(|run| Split::of(run, by_step, tells_host_states));
        let [before_units, after_units] = runs.map(|run| match run.steps() {
            Some(steps) if by_step => steps.count.max(1) as f64,
            _ => 1.0,
        });
        let before_unit_ns = before.main.values().sum::<f64>() / before_units;
        let after_unit_ns = after.main.values().sum::<f64>() / after_units;
        let ideal_ratio = runs[0].working_devices() as f64 / runs[1].working_devices() as f64;

        // Kernels that took each other's place are one cause.
        let are_replaced = before.main.keys().any(|item| after.lacks_kernel(item))
            && after.main.keys().any(|item| before.lacks_kernel(item));
        let mut main = Times::new();
        for (split, other, factor) in
            [(&before, &after, -ideal_ratio / before_units), (&after, &before, 1.0 / after_units)]
        {
            for (item, ns) in &split.main {
                let item = match item {
                    _ if are_replaced && other.lacks_kernel(item) => Item::OtherKernels,
                    Item::Kernel(name) if pair.is_shared_out_anew(name) => Item::Imbalance,
                    _ => item.clone(),
                };
                add(&mut main, item, ns * factor);
            }
        }
        add(&mut main, Item::Devices, before_unit_ns * (ideal_ratio - 1.0));

        let mut around = after.around;
        for (item, ns) in before.around {
            add(&mut around, item, -ns);
        }
        add(&mut around, Item::Steps, before_unit_ns * (after_units - before_units));

        let least_ns = main.values().sum::<f64>().abs() * after_units * LISTED_CAUSE_SHARE;
        let main = ranked(main, 0.0, Item::Smaller).map(|(item, ns)| Cause {
            step_change_ns: by_step.then_some(ns.round() as i64),
            share: Some(ns / before_unit_ns.max(1.0)),
            ..pair.cause(item, ns * after_units)
        });
        let around = ranked(around, least_ns, Item::SmallerAround);
        let mut causes = Self {
            main: main.collect(),
            around: around.map(|(item, ns)| pair.cause(item, ns)).collect(),
            unit_ns: [before_unit_ns, after_unit_ns],
        };
        causes.round_to(runs[1].duration_ns() - runs[0].duration_ns());
        causes
    }

    /// Gives the largest cause what rounding leaves, so that the causes add up to `change_ns`.
    fn round_to(&mut self, change_ns: i64) {
        let changes_ns = self.main.iter().chain(&self.around).map(|cause| cause.change_ns);
        let left_ns = changes_ns.fold(change_ns, i64::saturating_sub);
        let all = self.main.iter_mut().chain(&mut self.around);
        if let Some(largest) = all.max_by_key(|cause| cause.change_ns.unsigned_abs()) {
            largest.change_ns = largest.change_ns.saturating_add(left_ns);
        }
    }
}

/// The changes that go the way of their sum, then the others, then the small ones summed as `rest`.
fn ranked(times: Times, least_ns: f64, rest: Item) -> impl Iterator<Item = (Item, f64)> {
    const ROUNDING_NS: f64 = 0.5;
    let sign = times.values().sum::<f64>().signum();
    let mut all = Vec::from_iter(times);
    all.sort_by(|(_, a_ns), (_, b_ns)| b_ns.abs().total_cmp(&a_ns.abs()));
    let largest_ns = all.first().map_or(0.0, |(_, ns)| ns.abs());
    let least_ns = least_ns.max(largest_ns * LISTED_CAUSE_SHARE).max(ROUNDING_NS);
    let listed = all.partition_point(|(_, ns)| ns.abs() >= least_ns).min(MAX_CAUSES);
    let rest_ns: f64 = all.drain(listed..).map(|(_, ns)| ns).sum();
    all.sort_by_key(|(_, ns)| ns * sign < 0.0);
    if rest_ns.abs() >= ROUNDING_NS {
        all.push((rest, rest_ns));
    }
    all.into_iter()
}

/// Whether a rule's findings can explain a change in an item.
fn bears_on(rule: &str, item: &Item) -> bool {
    let is_about_transfers = matches!(
        rule,
        "hidden-transfer" | "copy-on-unified-memory" | "pageable-transfer" | "exposed-transfer"
    );
    let is_about_calls = matches!(rule, "launch-bound" | "blocking-call");
    let is_about_both =
        matches!(rule, "frequent-wait" | "small-transfers" | "round-trip" | "repeated-build");
    let is_about_waiting = matches!(rule, "slow-wait" | "taking-turns");
    match item {
        Item::Kernel(_) | Item::OtherKernels => matches!(
            rule,
            "underfilled-launch" | "duplicate-work" | "launch-bound" | "repeated-build"
        ),
        Item::Devices => rule == "idle-device",
        Item::TakingTurns => matches!(rule, "taking-turns" | "blocking-call" | "round-trip"),
        Item::Imbalance => matches!(rule, "imbalance" | "idle-device" | "taking-turns"),
        Item::Part(Part::Builds | Part::Driver | Part::Objects)
        | Item::StartUp(Part::Builds | Part::Driver | Part::Objects) => rule == "repeated-build",
        Item::Part(Part::Transfers | Part::Fills) => is_about_transfers || is_about_both,
        Item::Part(Part::Latency | Part::Unknown) => is_about_calls || is_about_both,
        Item::Part(Part::Sleeping | Part::Polling) => is_about_waiting,
        Item::Part(_) => {
            is_about_calls || is_about_both || is_about_waiting || rule == "host-bound"
        }
        _ => false,
    }
}

/// The two runs, from which a cause gets its words.
struct Pair<'a> {
    runs: [&'a Profile; 2],
    by_step: bool,
}

impl Pair<'_> {
    /// Whether a kernel's work is the same, and the devices share it in another way. It then takes
    /// another time if one of them is faster.
    fn is_shared_out_anew(&self, kernel: &str) -> bool {
        let [before, after] = self.runs;
        let [was, is] = self.runs.map(|run| run.census.launches_of(kernel, self.by_step));
        let lost = |run: &Profile| run.report.time_use.scaling.map_or(0.0, |lost| lost.imbalance);
        before.working_devices() == after.working_devices()
            && !counts_differ(was.size, is.size)
            && (lost(after) - lost(before)).abs() > NEW_SPLIT_DEVICES
    }

    fn cause(&self, item: Item, change_ns: f64) -> Cause {
        let (kind, part) = self.kind_and_label(&item);
        let finding = self.finding(&item, change_ns > 0.0);
        Cause {
            cause: finding.map_or(part.clone(), |finding| format!("{part} ({})", finding.title)),
            part,
            kind,
            detail: self.detail(&item, change_ns > 0.0),
            item,
            rule: finding.map(|finding| finding.rule),
            rule_title: finding.map(|finding| finding.title),
            change_ns: change_ns.round() as i64,
            step_change_ns: None,
            share: None,
        }
    }

    fn kind_and_label(&self, item: &Item) -> (&'static str, String) {
        let [before, after] = self.runs;
        match item {
            Item::Kernel(name) => {
                let run = if after.census.kernels.contains_key(name) { after } else { before };
                ("kernel", format!("kernel {}", run.report.catalog.kernel_name_label(name)))
            }
            Item::OtherKernels => ("kernel", "other kernels".into()),
            Item::Devices => {
                let now = units::counted(after.working_devices() as u64, "device");
                ("devices", format!("{now} in place of {}", before.working_devices()))
            }
            Item::TakingTurns => ("taking_turns", "devices taking turns".into()),
            Item::Imbalance => ("imbalance", "uneven shares of the work".into()),
            Item::Part(part) => (part.key().trim_end_matches("_ns"), part.label().into()),
            Item::StartUp(part) => ("startup", format!("start-up: {}", part.label())),
            Item::KernelsOutside => ("outside", "kernels outside the loop".into()),
            Item::Steps if have_as_many_steps(before, after) => {
                (OTHER_KIND, "steps that count as warm-up".into())
            }
            Item::Steps => {
                let [was, is] = self.runs.map(|run| run.steps().map_or(0, |steps| steps.count));
                ("steps", format!("{} steps in place of {}", units::count(is), units::count(was)))
            }
            Item::Outside => ("outside", "other phases and the shutdown".into()),
            Item::Tracing => ("tracing", "tracing".into()),
            Item::Smaller => (OTHER_KIND, "smaller causes".into()),
            Item::SmallerAround => (OTHER_KIND, "smaller causes before and after".into()),
        }
    }

    /// Of the slower run's warnings that bear on the item and have shrunk in the faster run, the one
    /// that saves most.
    fn finding(&self, item: &Item, has_grown: bool) -> Option<&Finding> {
        let [before, after] = self.runs;
        let (slower, faster) = if has_grown { (after, before) } else { (before, after) };
        let explaining = slower.report.findings.iter().filter(|finding| {
            finding.severity == Severity::Warning
                && bears_on(finding.rule, item)
                && slower.has_more_of(finding.rule, faster)
        });
        explaining.max_by_key(|finding| finding.saving_ns)
    }

    /// Names the counts that went the way of the item's time.
    fn detail(&self, item: &Item, has_grown: bool) -> Option<String> {
        let each = if self.by_step { " a step" } else { "" };
        let phrase = |noun: &str, [was, is]: [f64; 2], amount: &dyn Fn(f64) -> String| {
            let agrees = (is > was) == has_grown && counts_differ(was, is);
            agrees.then(|| format!("{noun}{each} go from {} to {}", amount(was), amount(is)))
        };
        let of_metric =
            |metric: Metric, counts| phrase(metric.key(), counts, &|n| metric.amount(n));
        let metrics: &[Metric] = match item {
            Item::Kernel(name) => {
                let [was, is] = self.runs.map(|run| run.census.launches_of(name, self.by_step));
                if was == is {
                    return Some("the same launches".into());
                }
                let rounded = |items: f64| units::count(items.round() as u64);
                return of_metric(Metric::Launches, [was.count, is.count])
                    .or_else(|| phrase("work-items", [was.size, is.size], &rounded));
            }
            Item::StartUp(Part::Builds) if !self.by_step => &[Metric::Builds],
            Item::Part(Part::Transfers | Part::Fills) => &[Metric::Bytes, Metric::Transfers],
            Item::Part(Part::Builds) => &[Metric::Builds],
            Item::Part(Part::Objects) => &[Metric::Allocations],
            Item::Part(Part::Latency | Part::Unknown | Part::Running | Part::Host) => {
                &[Metric::Launches, Metric::Transfers, Metric::Waits]
            }
            _ => &[],
        };
        let phrases = metrics.iter().filter_map(|&metric| {
            of_metric(metric, self.runs.map(|run| run.census.count(metric, self.by_step)))
        });
        Some(phrases.take(2).join("; ")).filter(|detail| !detail.is_empty())
    }
}
