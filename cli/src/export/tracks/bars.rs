//! Which window writes which bar.

use clscope_analysis::timeline::{Bar, BarKind, Item, Lane, Leg};
use clscope_analysis::{DeviceIndex, Span};

/// The calls, commands and inferred transfers that this window writes. Only the first window
/// writes what began before it.
pub fn owned(leg: &Leg) -> impl Iterator<Item = (Lane, Bar)> {
    let run = &*leg.analysis.run;
    let items = (run.calls.indexes().map(Item::Call))
        .chain(run.commands.indexes().map(Item::Command))
        .chain((0..leg.analysis.residency.transfers.len() as u32).map(Item::Inferred))
        .chain((0..run.catalog.stuck_calls.len() as u32).map(Item::Stuck));
    items.filter_map(|item| leg.place(item)).filter_map(|(lane, mut bar)| {
        let (at_ns, window) = (decisive_ns(leg, bar), run.span);
        let straddles = at_ns < window.start_ns && bar.span.end_ns > window.start_ns;
        if bar.kind == BarKind::Estimated {
            // Its place is a guess, which must not run ahead of the next window.
            let start_ns = bar.span.start_ns.min(window.end_ns);
            bar.span = Span::new(start_ns, start_ns + bar.span.duration_ns());
        }
        (run.owns(at_ns) || (leg.is_first && straddles)).then_some((lane, bar))
    })
}

/// Whether an earlier window, if any, is the one to write `item`.
pub fn is_past(leg: &Leg, item: Item) -> bool {
    leg.place(item).is_some_and(|(_, bar)| decisive_ns(leg, bar) < leg.analysis.run.span.start_ns)
}

/// The stretches of exposed transfer time, cut at the window's edges.
pub fn exposed(leg: &Leg) -> impl Iterator<Item = (DeviceIndex, Span)> {
    leg.analysis.run.catalog.devices.indexes().flat_map(|device| {
        leg.analysis.activity(device).exposed.spans().iter().map(move |&span| (device, span))
    })
}

/// The time that gives a bar to a window.
fn decisive_ns(leg: &Leg, bar: Bar) -> i64 {
    match (bar.kind, bar.item()) {
        (BarKind::Estimated, Some(Item::Command(at))) => leg.analysis.run.call_of(at).begin_ns,
        _ => bar.span.start_ns,
    }
}
