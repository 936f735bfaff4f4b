//! Whether two runs can be compared, and whether their steps can.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::profile::Profile;
use crate::base::units;
use crate::findings::phrases::list;
use crate::thresholds::{
    MAX_STEP_COUNT_SLACK, RECUT_FACTOR, SAME_WORK_FACTOR, SHARED_KERNELS_SHARE,
    STEP_COUNT_SLACK_SHARE,
};

pub(super) fn have_as_many_steps(before: &Profile, after: &Profile) -> bool {
    before.steps_with_warm_up().zip(after.steps_with_warm_up()).is_some_and(|(was, is)| {
        was.abs_diff(is) <= MAX_STEP_COUNT_SLACK.min((was as f64 * STEP_COUNT_SLACK_SHARE) as u64)
    })
}

/// A change such as merging launches cuts the same work into other steps, which then do not compare.
pub(super) fn have_like_steps(before: &Profile, after: &Profile) -> bool {
    let Some((first, second)) = before.steps().zip(after.steps()) else { return false };
    if have_as_many_steps(before, after) {
        return true;
    }
    let runs = [before, after];
    let items = |name, by_step| runs.map(|run| run.census.launches_of(name, by_step).size);
    // The busiest kernel that both loops launch stands for the work.
    let busiest_first = before.report.time_use.kernels.iter().map(|(name, _)| name.as_str());
    let mut names = busiest_first.chain(before.census.kernels.keys().map(String::as_str));
    let Some(kernel) = names.find(|name| items(name, true).iter().all(|&items| items > 0.0)) else {
        let mut kernels = runs.iter().flat_map(|run| run.census.kernels.values());
        return kernels.all(|launches| launches.in_steps.count == 0)
            && first.commands_per_step == second.commands_per_step;
    };
    let factor = |[a, b]: [f64; 2]| a.max(b) / a.min(b);
    let step_items = items(kernel, true);
    let is_recut = (step_items[1] > step_items[0]) == (second.count < first.count)
        && factor(step_items) > RECUT_FACTOR
        && factor([first.count as f64, second.count as f64]) > RECUT_FACTOR;
    !is_recut && factor(step_items) < SAME_WORK_FACTOR.max(factor(items(kernel, false)))
}

/// Why the runs do not compare, as printable clauses.
pub(super) fn mismatches(before: &Profile, after: &Profile) -> impl Iterator<Item = String> {
    let checks = [program, devices, recording, ending];
    checks.into_iter().filter_map(move |check| check([before, after]))
}

/// A program may be renamed, or have all its kernels rewritten, and not both.
fn program(runs: [&Profile; 2]) -> Option<String> {
    let [first, second] = runs.map(|run| {
        let catalog = &run.report.catalog;
        catalog.users_processes().first().map(|&at| catalog.process_label(at)).unwrap_or_default()
    });
    let [before, after] = runs.map(|run| &run.census.kernels);
    let shared = before.keys().filter(|&name| after.contains_key(name)).count();
    let fewest = before.len().min(after.len());
    if shared == 0 && first != second {
        Some(format!("they are of different programs, {first} and {second}"))
    } else if shared == 0 && fewest > 0 {
        Some("they have no kernel in common".into())
    } else if first != second && (shared as f64) < fewest as f64 * SHARED_KERNELS_SHARE {
        Some(format!("{first} and {second} have few kernels in common"))
    } else {
        None
    }
}

/// The names of the devices that worked, each with its driver. A sub-device goes by its root.
pub(super) fn used_devices(run: &Profile) -> BTreeSet<(&str, &str)> {
    let catalog = &run.report.catalog;
    let used = run.report.totals.devices.entries().filter(|(_, totals)| totals.commands > 0);
    let roots = used.filter_map(|(device, _)| catalog.ancestry(device).last());
    let infos = roots.map(|root| &catalog.devices[root].info);
    infos.map(|info| (info.name.trim(), info.driver_version.trim())).collect()
}

/// People compare more devices with fewer. One device in place of another is often a mistake.
fn devices(runs: [&Profile; 2]) -> Option<String> {
    let [before, after] = runs.map(used_devices);
    let (old_name, old_driver) = before.difference(&after).next()?;
    let (new_name, new_driver) = after.difference(&before).next()?;
    let short = |text| units::shortened(text, 48);
    Some(if old_name == new_name {
        format!("one ran on driver {} and the other on {}", short(old_driver), short(new_driver))
    } else {
        format!("one ran on {} and the other on {}", short(old_name), short(new_name))
    })
}

fn recording(runs: [&Profile; 2]) -> Option<String> {
    let [before, after] = runs.map(|Profile { report, census }| {
        let catalog = &report.catalog;
        [
            ("--budget", report.budget.is_some()),
            ("--sample", report.budget.is_none() && census.has_skipped),
            ("--stacks", !catalog.stacks.is_empty()),
            ("--host", report.totals.host.is_some()),
            // A run without transfers has no fingerprints either way.
            ("--contents", catalog.has_fingerprints() && report.budget.is_none()),
            ("--delay or --duration", catalog.processes.iter().any(|process| process.is_partial())),
        ]
    });
    let differing = before.into_iter().filter(|setting| !after.contains(setting));
    let flags = differing.map(|(flag, _)| flag.to_owned()).collect_vec();
    (!flags.is_empty()).then(|| format!("only one was recorded with {}", list(flags.into_iter())))
}

fn ending(runs: [&Profile; 2]) -> Option<String> {
    let is_cut =
        |run: &Profile| run.crashes_and_hangs().next().is_some() || !run.report.is_complete();
    runs.into_iter().any(is_cut).then(|| "a run crashed or hung, or its trace is incomplete".into())
}
