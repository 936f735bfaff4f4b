//! Writes the slices and arrows of one window.

use std::io;

use clscope_analysis::timeline::{Bar, BarKind, Item, Lane, Leg};
use clscope_analysis::{Class, Direction};
use rustc_hash::FxHashMap;

use super::crossings::Crossings;
use super::roster::Roster;
use super::{Arrow, Sink, Slice, bars};

pub fn write(
    leg: &Leg,
    crossings: &mut Crossings,
    roster: &mut Roster<impl Sink>,
) -> io::Result<()> {
    let exposed = bars::exposed(leg).filter_map(|(device, span)| {
        let span = crossings.join_exposed(leg, device, span)?;
        Some((Lane::Exposed(device), Bar::new(span, BarKind::Exposed, None)))
    });
    let mut bars: Vec<_> = bars::owned(leg).chain(exposed).collect();
    // An instant goes before a slice that starts with it, and so shares its track.
    bars.sort_by_key(|(_, bar)| (bar.span.start_ns, !bar.span.is_empty()));

    let (positions, arrows) = arrows(leg, &bars, crossings, roster);
    let mut next_arrow = 0;
    for (position, &(lane, bar)) in bars.iter().enumerate() {
        let own_arrows = next_arrow;
        next_arrow += positions[next_arrow..].iter().take_while(|&&at| at == position).count();
        let (item, Bar { span, kind, .. }) = (bar.item(), bar);
        let track = roster.occupy(lane, span)?;
        let host_end = match item.and_then(|item| host_end(leg, item)) {
            Some((thread, direction)) => Some((roster.first_track(thread)?, direction)),
            None => None,
        };
        let (name, analysis) = (&name(leg, bar), &leg.analysis);
        let arrows = &arrows[own_arrows..next_arrow];
        roster.sink.begin(&Slice { track, span, kind, name, arrows, host_end, analysis, item })?;
    }
    Ok(())
}

/// The ends of arrows, in the order of their bars, and the positions of those bars. None leads to a
/// call that waits, since other viewers would end it at the start of the call.
fn arrows(
    leg: &Leg,
    bars: &[(Lane, Bar)],
    crossings: &mut Crossings,
    roster: &mut Roster<impl Sink>,
) -> (Vec<usize>, Vec<Arrow>) {
    let mut earlier = FxHashMap::default();
    let mut ends = Vec::new();
    let mut leave = |ends: &mut Vec<_>, position, kind| {
        let id = roster.new_arrow();
        ends.push((position, Arrow { id, kind, arrives: false }));
        id
    };
    for (position, (_, bar)) in bars.iter().enumerate() {
        let Some(item) = bar.item() else { continue };
        for (kind, source) in leg.sources(item) {
            let id = match source.item(&leg.analysis).and_then(|item| earlier.get(&item)) {
                Some(&from) => Some(leave(&mut ends, from, kind)),
                None => crossings.arrive(source, kind),
            };
            ends.extend(id.map(|id| (position, Arrow { id, kind, arrives: true })));
        }
        crossings.depart(leg, item, |kind| leave(&mut ends, position, kind));
        earlier.insert(item, position);
    }
    ends.sort_by_key(|&(position, _)| position);
    ends.into_iter().unzip()
}

/// Says so where the slice is not a measurement, as other viewers cannot hatch it.
fn name(leg: &Leg, bar: Bar) -> String {
    match bar.item() {
        None => bar.kind.name().into(),
        Some(item) if bar.kind.is_guess() => {
            format!("{} [{}]", leg.label(item), bar.kind.name())
        }
        Some(item) => leg.label(item),
    }
}

fn host_end(leg: &Leg, item: Item) -> Option<(Lane, Direction)> {
    let run = &*leg.analysis.run;
    let (command, direction) = match item {
        Item::Command(command) => match run.class(command) {
            Class::Transfer(direction) if run.commands[command].span().is_some() => {
                (command, direction)
            }
            _ => return None,
        },
        Item::Inferred(position) => {
            let transfer = &leg.analysis.residency.transfers[position as usize];
            (transfer.command, transfer.direction())
        }
        Item::Call(_) | Item::Stuck(_) => return None,
    };
    let thread = Lane::Thread(run.site(run.commands[command].call).thread);
    (direction != Direction::DeviceToDevice).then_some((thread, direction))
}
