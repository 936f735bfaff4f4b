//! Piles of events. The trace has no record of each release, but the count of references now and then.

use itertools::Itertools;

use super::holdings::Holdings;
use super::{mean, steps_within};
use crate::base::span::Span;
use crate::base::table::ProcessIndex;
use crate::base::units;
use crate::faults::{Fault, LIKELY_WARNING, POSSIBLE_NOTE};
use crate::findings::citation::Citation;
use crate::thresholds::{
    EVENT_COUNT_ERRORS, MIN_LATE_EVENT_SHARE, MIN_LEAKED_EVENTS, PILE_END_SHARE,
};
use crate::totals::overall::Overall;
use crate::trace::catalog::SiteCosts;

pub(super) fn fault(
    holdings: &Holdings,
    process: ProcessIndex,
    overall: &Overall,
) -> Option<Fault> {
    let working = holdings.working?;
    let counts =
        holdings.events.iter().filter(|held| overall.range.contains(held.at_ns)).collect_vec();
    let first = counts.first()?;
    let middle = counts.iter().rfind(|held| holdings.share_before(held.at_ns) <= 0.5)?;
    let last = counts.iter().rfind(|held| held.at_ns <= working.end_ns)?;
    let grown = last.references - first.references;
    let grown_late = last.references - middle.references;
    if last.references < MIN_LEAKED_EVENTS.max(EVENT_COUNT_ERRORS * last.error)
        || grown <= 0
        || (grown_late as f64) < MIN_LATE_EVENT_SHARE * grown as f64
        || holdings.share_before(last.at_ns) < PILE_END_SHARE
    {
        return None;
    }
    let is_released = counts.last()?.references < last.references / 2;
    let growing = Span::new(first.at_ns, last.at_ns);
    let commands = holdings.commands_before(last.at_ns) - holdings.commands_before(first.at_ns);
    let each = match steps_within(growing, process, overall) {
        Some(steps) => format!("{} a step", mean(grown as u64, steps)),
        None => format!("{} for each command", mean(grown as u64, commands)),
    };
    let ids = counts.iter().flat_map(|held| &held.commands).unique();
    let examples = ids.filter_map(|id| holdings.examples.get(id)?.as_ref()).collect_vec();
    let sites = SiteCosts::from_iter(examples.iter().map(|example| (example.stack, 1)));
    let mut message = format!(
        "About {} piled up in {}, {each}, and {}. Each holds memory in the driver, and on some keeps \
         its command's buffers alive.",
        units::counted(last.references as u64, "event"),
        units::duration(growing.duration_ns()),
        if is_released { "were kept until the program ended" } else { "were never released" },
    );
    let functions = examples.iter().counts_by(|example| &example.function);
    if let Some((function, _)) = functions.into_iter().max_by_key(|&(name, count)| (count, name)) {
        let place = sites.ranked(&overall.catalog).first().and_then(|site| site.source.brief());
        let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
        message +=
            &format!(" Of a sample, most come from {}{place}.", units::shortened(function, 80));
    }
    let fix = "Call clReleaseEvent on each event that an enqueue returns, after the last call that is \
               given it; or pass NULL where nothing waits for the event or asks about it.";
    // A program that times itself reads its events at the end.
    let tier = if is_released { POSSIBLE_NOTE } else { LIKELY_WARNING };
    let mut citation = Citation { place: Some(growing), sites, ..Citation::default() };
    citation.subjects.stacks.extend(examples.iter().filter_map(|example| example.stack));
    citation.subjects.functions.insert("event".into());
    let fault = Fault::new(tier, message, fix).headed(format!("a leak of events, {each}"));
    Some(fault.citing(citation))
}
