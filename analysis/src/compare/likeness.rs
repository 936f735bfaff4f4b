//! Whether two runs can be compared, and whether their steps can.

use std::collections::BTreeSet;

use super::Profile;
use super::census::Amounts;
use crate::base::units;
use crate::findings::phrases::list;

/// Steps hold the same work where their work-items differ by less than this factor, as a halo or
/// padding makes them.
const SAME_WORK_FACTOR: f64 = 1.25;
/// Steps that are this many times fewer, and this many times larger, are cut in another way.
const RECUT_FACTOR: f64 = 4.0;

/// A step or two at the ends of a loop may be found in one run and not in the other.
pub(super) fn have_as_many_steps(before: &Profile, after: &Profile) -> bool {
    let [before, after] =
        [before, after].map(|own| own.steps().map(|own| own.count + own.warm_up_count));
    before.zip(after).is_some_and(|(before, after)| before.abs_diff(after) <= (before / 10).min(2))
}

/// A change such as merging launches cuts the same work into other steps, which then do not compare.
pub(super) fn have_like_steps(before: &Profile, after: &Profile) -> bool {
    let Some((first, second)) = before.steps().zip(after.steps()) else { return false };
    let in_loop = |own: &Profile, name: &str| {
        own.census.kernels.get(name).copied().filter(|own| own.in_steps.size > 0)
    };
    let mut names =
        before.report.time_use.kernels.iter().map(|own| &own.0).chain(before.census.kernels.keys());
    let distance = |one: f64, other: f64| (one / other).ln().abs();
    match names.find_map(|name| in_loop(before, name).zip(in_loop(after, name))) {
        _ if have_as_many_steps(before, after) => true,
        Some((one, other)) => {
            let each = |own: Amounts, run: &Profile| {
                own.in_steps.size as f64 / run.census.steps.len() as f64
            };
            let of_steps = distance(each(one, before), each(other, after));
            let are_traded = (each(other, after) > each(one, before))
                == (second.count < first.count)
                && of_steps.min(distance(first.count as f64, second.count as f64))
                    > RECUT_FACTOR.ln();
            !are_traded
                && of_steps
                    < SAME_WORK_FACTOR
                        .ln()
                        .max(distance(one.whole.size as f64, other.whole.size as f64))
        }
        None => {
            let has_no_kernel =
                |own: &Profile| own.census.kernels.values().all(|own| own.in_steps.count == 0);
            has_no_kernel(before)
                && has_no_kernel(after)
                && first.commands_per_step == second.commands_per_step
        }
    }
}

/// Why the runs do not compare, as printable clauses.
pub(super) fn mismatches(before: &Profile, after: &Profile) -> Vec<String> {
    let endings = [before, after].map(|own| {
        let faults = own.report.findings.iter();
        let mut grave =
            faults.filter(|own| own.severity == crate::findings::finding::Severity::Error);
        grave.any(|own| matches!(own.rule, "crash" | "never-finished")) || !own.report.is_complete()
    });
    let ending =
        endings.contains(&true).then(|| "a run crashed or hung, or its trace is incomplete".into());
    [program(before, after), devices(before, after), recording(before, after), ending]
        .into_iter()
        .flatten()
        .collect()
}

/// A program may be renamed, or have all its kernels rewritten, and not both.
fn program(before: &Profile, after: &Profile) -> Option<String> {
    let [first, second] = [before, after].map(|own| {
        let catalog = &own.report.catalog;
        catalog.users_processes().first().map(|&own| catalog.process_label(own)).unwrap_or_default()
    });
    let shared = |own: &Profile, other: &Profile| {
        let kernels = own.census.kernels.keys();
        kernels.filter(|name| other.census.kernels.contains_key(*name)).count()
    };
    let fewest = before.census.kernels.len().min(after.census.kernels.len());
    match shared(before, after) {
        0 if first != second => {
            Some(format!("they are of different programs, {first} and {second}"))
        }
        0 if fewest > 0 => Some("they have no kernel in common".into()),
        few if first != second && 2 * few < fewest => {
            Some(format!("{first} and {second} have few kernels in common"))
        }
        _ => None,
    }
}

/// The names of the devices that worked, each with its driver. A sub-device goes by its whole.
pub(super) fn used_devices(run: &Profile) -> BTreeSet<(&str, &str)> {
    let (catalog, totals) = (&run.report.catalog, &run.report.totals);
    let used = catalog.devices.indexes().filter(|&own| totals.devices[own].commands > 0);
    let wholes =
        used.filter_map(|own| catalog.ancestry(own).last()).map(|own| &catalog.devices[own].info);
    wholes.map(|own| (own.name.trim(), own.driver_version.trim())).collect()
}

/// More of them, or fewer, is what people compare. Others in their place is a mistake as often as not.
fn devices(before: &Profile, after: &Profile) -> Option<String> {
    let [first, second] = [before, after].map(used_devices);
    let (gone, new) = (first.difference(&second).next()?, second.difference(&first).next()?);
    let short = |text| units::shortened(text, 48);
    Some(match gone.0 == new.0 {
        true => format!("one ran on driver {} and the other on {}", short(gone.1), short(new.1)),
        false => format!("one ran on {} and the other on {}", short(gone.0), short(new.0)),
    })
}

fn recording(before: &Profile, after: &Profile) -> Option<String> {
    let [first, second] = [before, after].map(|Profile { report, census }| {
        let catalog = &report.catalog;
        [
            ("--budget", report.budget.is_some()),
            ("--sample", report.budget.is_none() && census.has_skipped),
            ("--stacks", !catalog.stacks.is_empty()),
            ("--host", report.totals.host.is_some()),
            // A run without transfers has no fingerprints either way.
            ("--contents", catalog.has_fingerprints() && report.budget.is_none()),
            ("--delay or --duration", catalog.processes.iter().any(|own| own.is_partial())),
        ]
    });
    let flags = first.into_iter().zip(second).filter(|(one, other)| one != other);
    let flags = Vec::from_iter(flags.map(|(own, _)| own.0.to_owned()));
    (!flags.is_empty()).then(|| format!("only one was recorded with {}", list(flags.into_iter())))
}
