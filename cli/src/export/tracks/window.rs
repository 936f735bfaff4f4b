//! Writes the slices, arrows and counters of one window.

use std::collections::BTreeSet;
use std::io;

use clscope_analysis::timeline::{Bar, BarKind, Excerpt, Item, Lane};
use clscope_analysis::{Class, Direction, Span};
use rustc_hash::FxHashMap;

use super::roster::Roster;
use super::{Arrow, Counter, Sink, Slice};

/// Only the first window writes what began before it.
pub fn write(excerpt: &Excerpt, is_first: bool, roster: &mut Roster<impl Sink>) -> io::Result<()> {
    let run = excerpt.run();
    let items = (run.calls.indexes().map(Item::Call))
        .chain(run.commands.indexes().map(Item::Command))
        .chain((0..excerpt.analysis.residency.transfers.len() as u32).map(Item::Inferred))
        .chain((0..run.catalog.stuck_calls.len() as u32).map(Item::Stuck));
    let mut bars: Vec<_> = items.filter_map(|item| owned(excerpt, item, is_first)).collect();
    for device in run.catalog.devices.indexes() {
        let exposed = excerpt.analysis.activity(device).exposed.overlapping(run.span);
        let bar = |span: &Span| Bar::new(span.clip(run.span), BarKind::Exposed, None);
        bars.extend(exposed.iter().map(|span| (Lane::Exposed(device), bar(span))));
    }
    // Declared in the viewer's order, and not by first use.
    for lane in BTreeSet::from_iter(bars.iter().map(|&(lane, _)| lane)) {
        roster.first_track(lane)?;
    }
    // An instant goes before a slice that starts with it, and so shares its track.
    bars.sort_by_key(|(_, bar)| (bar.span.start_ns, !bar.span.is_empty()));

    let (positions, arrows) = arrows(excerpt, &bars, roster);
    let mut next_arrow = 0;
    for (position, &(lane, bar)) in bars.iter().enumerate() {
        let own_arrows = next_arrow;
        next_arrow += positions[next_arrow..].iter().take_while(|&&at| at == position).count();
        let (item, Bar { span, kind, .. }) = (bar.item(), bar);
        let track = roster.occupy(lane, span)?;
        let host_end = match item.and_then(|item| host_end(excerpt, item)) {
            Some((thread, direction)) => Some((roster.first_track(thread)?, direction)),
            None => None,
        };
        let name = &name(excerpt, bar);
        let arrows = &arrows[own_arrows..next_arrow];
        roster.sink.begin(&Slice { track, span, kind, name, arrows, host_end, excerpt, item })?;
    }
    write_counters(excerpt, &mut roster.sink)
}

/// The lane and bar of `item`, if this window is the one to write it.
fn owned(excerpt: &Excerpt, item: Item, is_first: bool) -> Option<(Lane, Bar)> {
    let (run, window) = (excerpt.run(), excerpt.run().span);
    let (lane, mut bar) = excerpt.place(item)?;
    let straddles =
        is_first && bar.span.start_ns < window.start_ns && bar.span.end_ns > window.start_ns;
    match item {
        // Its place is a guess, which must not run ahead of the next window.
        Item::Command(command) if bar.kind == BarKind::Estimated => {
            let start_ns = bar.span.start_ns.min(window.end_ns);
            bar.span = Span::new(start_ns, start_ns + bar.span.duration_ns());
            (run.owns_command(command) || straddles).then_some((lane, bar))
        }
        _ => (run.owns(bar.span.start_ns) || straddles).then_some((lane, bar)),
    }
}

/// Both ends of each arrow, in the order of their bars, and the positions of those bars.
fn arrows(
    excerpt: &Excerpt,
    bars: &[(Lane, Bar)],
    roster: &mut Roster<impl Sink>,
) -> (Vec<usize>, Vec<Arrow>) {
    let mut earlier = FxHashMap::default();
    let mut ends = Vec::new();
    for (position, item) in
        bars.iter().enumerate().filter_map(|(at, (_, bar))| Some((at, bar.item()?)))
    {
        // Other viewers end an arrow at the start of a slice, which is wrong for a call that waits.
        let links =
            if matches!(item, Item::Call(_)) { Vec::new() } else { excerpt.links_into(item) };
        for link in links {
            if let Some(&source) = earlier.get(&link.from) {
                let arrow = Arrow { id: roster.new_arrow(), kind: link.kind, arrives: false };
                ends.extend([(source, arrow), (position, Arrow { arrives: true, ..arrow })]);
            }
        }
        earlier.insert(item, position);
    }
    ends.sort_by_key(|&(position, _)| position);
    ends.into_iter().unzip()
}

/// Says so where the slice is not a measurement, as other viewers cannot hatch it.
fn name(excerpt: &Excerpt, bar: Bar) -> String {
    match bar.item() {
        None => bar.kind.name().into(),
        Some(item) if bar.kind.is_guess() => {
            format!("{} [{}]", excerpt.label(item), bar.kind.name())
        }
        Some(item) => excerpt.label(item),
    }
}

fn host_end(excerpt: &Excerpt, item: Item) -> Option<(Lane, Direction)> {
    let run = excerpt.run();
    let (command, direction) = match item {
        Item::Command(command) => match run.class(command) {
            Class::Transfer(direction) if run.commands[command].span().is_some() => {
                (command, direction)
            }
            _ => return None,
        },
        Item::Inferred(position) => {
            let transfer = &excerpt.analysis.residency.transfers[position as usize];
            (transfer.command, transfer.direction())
        }
        Item::Call(_) | Item::Stuck(_) => return None,
    };
    let thread = Lane::Thread(run.site(run.commands[command].call).thread);
    (direction != Direction::DeviceToDevice).then_some((thread, direction))
}

fn write_counters(excerpt: &Excerpt, sink: &mut impl Sink) -> io::Result<()> {
    let (run, gauges) = (excerpt.run(), &excerpt.gauges);
    let rates = Direction::ALL.iter().zip(&gauges.bytes_per_second);
    let curves =
        rates.map(|(direction, curve)| (direction.label(), "bytes a second", curve)).chain([
            ("allocated", "bytes", &gauges.allocated_bytes),
            ("queue depth", "commands", &gauges.pending_commands),
        ]);
    for (index, (name, unit, curve)) in
        (0..).zip(curves).filter(|(_, (.., curve))| curve.peak() > 0)
    {
        let start_ns = run.span.start_ns;
        let later =
            curve.steps().filter(|&(at_ns, _)| at_ns > start_ns && at_ns <= run.span.end_ns);
        let mut steps = [(start_ns, curve.value_at(start_ns))].into_iter().chain(later);
        sink.count(&Counter { index, name, unit }, &mut steps)?;
    }
    Ok(())
}
