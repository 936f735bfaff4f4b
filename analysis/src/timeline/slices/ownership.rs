//! Which window writes which bar.

use crate::base::span::Span;
use crate::base::table::DeviceIndex;
use crate::timeline::{Bar, BarKind, Item, Lane, TimelineWindow, placement};

/// The calls, commands and inferred transfers that this window writes. Only the first window
/// writes what began before it.
pub(super) fn owned(window: &TimelineWindow) -> impl Iterator<Item = (Lane, Bar)> {
    let analysis = &window.analysis;
    let run = &*analysis.run;
    let placed = placement::items(analysis).filter_map(|item| placement::place(analysis, item));
    placed.filter_map(|(lane, mut bar)| {
        let at_ns = decisive_ns(window, bar);
        let straddles = at_ns < run.span.start_ns && bar.span.end_ns > run.span.start_ns;
        if bar.kind == BarKind::Estimated {
            // Its place is a guess, which must not run ahead of the next window.
            let start_ns = bar.span.start_ns.min(run.span.end_ns);
            bar.span = Span::new(start_ns, start_ns + bar.span.duration_ns());
        }
        (run.owns(at_ns) || (window.is_first && straddles)).then_some((lane, bar))
    })
}

/// Whether an earlier window, if any, is the one to write `item`.
pub(super) fn is_past(window: &TimelineWindow, item: Item) -> bool {
    placement::place(&window.analysis, item)
        .is_some_and(|(_, bar)| decisive_ns(window, bar) < window.analysis.run.span.start_ns)
}

/// The stretches of exposed transfer time, cut at the window's edges.
pub(super) fn exposed(window: &TimelineWindow) -> impl Iterator<Item = (DeviceIndex, Span)> {
    window.analysis.run.catalog.devices.indexes().flat_map(|device| {
        window.analysis.activity(device).exposed.spans().iter().map(move |&span| (device, span))
    })
}

/// The window that holds this time writes the bar.
fn decisive_ns(window: &TimelineWindow, bar: Bar) -> i64 {
    match (bar.kind, bar.item()) {
        (BarKind::Estimated, Some(Item::Command(at))) => window.analysis.run.call_of(at).begin_ns,
        _ => bar.span.start_ns,
    }
}
