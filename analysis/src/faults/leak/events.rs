//! Piles of events. The trace has no record of each release, but the count of references now and then.

use itertools::Itertools;

use super::*;
use crate::trace::catalog::SiteCosts;

/// An event takes a few hundred bytes, so only a large pile is worth a word.
const MIN_EVENTS: i64 = 200;

pub(super) fn worth_following(counts: Vec<HeldEvents>) -> Vec<HeldEvents> {
    if counts.iter().any(|own| own.references >= MIN_EVENTS) { counts } else { Vec::new() }
}

pub(super) fn fault(
    holdings: &Holdings,
    process: ProcessIndex,
    overall: &Overall,
) -> Option<Fault> {
    let (catalog, working, all) = (&*overall.catalog, holdings.working?, holdings.all_commands());
    let place = |own: &HeldEvents| holdings.commands_before(own.at_ns);
    let counts =
        Vec::from_iter(holdings.events.iter().filter(|own| overall.range.contains(own.at_ns)));
    let last = *counts.iter().rfind(|own| own.at_ns <= working.end_ns)?;
    let (first, middle) = (counts[0], *counts.iter().rfind(|own| place(own) <= all / 2)?);
    let (grown, late) = (last.references - first.references, last.references - middle.references);
    if last.references < MIN_EVENTS.max(4 * last.error)
        || late < grown / 4
        || grown <= 0
        || place(last) < all - all / 4
    {
        return None;
    }
    let is_released = counts.last()?.references < last.references / 2;
    let growing = Span::new(first.at_ns, last.at_ns);
    let each = match steps_within(growing, process, overall) {
        Some(steps) => format!("{} a step", mean(grown as u64, steps)),
        None => format!("{} for each command", mean(grown as u64, place(last) - place(first))),
    };
    let calls = || {
        counts
            .iter()
            .flat_map(|own| &own.commands)
            .unique()
            .filter_map(|id| holdings.examples.get(id)?.as_ref())
    };
    let mut sites = SiteCosts::default();
    calls().for_each(|(_, stack)| sites.add(*stack, 1));
    let commonest = calls()
        .counts_by(|(function, _)| function)
        .into_iter()
        .max_by_key(|&(function, count)| (count, function));
    let sites = sites.ranked(catalog);
    let at = sites.first().and_then(|own| own.source.brief()).map(|own| format!(" at {own}"));
    let origin = commonest.map(|(function, _)| {
        format!(
            " Of a sample, most come from {}{}.",
            units::shortened(function, 80),
            at.unwrap_or_default()
        )
    });
    let message = format!(
        "About {} piled up in {}, {each}, and {}. Each holds memory in the driver, and on some keeps \
         its command's buffers alive.{}",
        units::counted(last.references as u64, "event"),
        units::duration(growing.duration_ns()),
        if is_released { "were kept until the program ended" } else { "were never released" },
        origin.unwrap_or_default(),
    );
    let fix = "Call clReleaseEvent on each event that an enqueue returns, before its variable is used \
               again; or pass NULL where the event is not needed.";
    // A program that times itself reads its events at the end.
    let tier = if is_released {
        (Severity::Note, Certainty::Possible)
    } else {
        (Severity::Warning, Certainty::Likely)
    };
    let subjects = Subjects {
        stacks: calls().filter_map(|(_, stack)| *stack).collect(),
        functions: ["event".into()].into(),
        ..Subjects::default()
    };
    let citation = Citation { place: Some(growing), sites, subjects, ..Citation::default() };
    Some(
        Fault::new(tier, message, fix).headed(format!("a leak of events, {each}")).citing(citation),
    )
}
