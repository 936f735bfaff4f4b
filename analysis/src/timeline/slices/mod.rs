//! Every bar of a span of any length, in order of time and with its arrows.
//!
//! The formats of other viewers want each bar written once and whole, and an arrow's start before
//! its end. One pass therefore finds what crosses the edges of windows, and a second hands out the
//! bars. The result does not depend on where those edges lie.

mod crossings;
mod ownership;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use self::crossings::Crossings;
use super::window::TimelineCarry;
use super::{Bar, BarKind, Item, Lane, LinkKind, TimelineWindow, placement};
use crate::model::analysis::Analysis;
use crate::model::late_facts::RerunReason;
use crate::model::windows::Pass;
use crate::trace::OpenError;
use crate::trace::run::Direction;

/// One end of an arrow.
#[derive(Clone, Copy, Debug)]
pub struct Arrow {
    /// The same at both ends.
    pub id: u64,
    pub kind: LinkKind,
    pub arrives: bool,
}

pub struct Slice<'a> {
    pub lane: Lane,
    pub bar: Bar,
    /// Printable. It says so where the bar is not a measurement, as other viewers cannot hatch it.
    pub name: String,
    pub arrows: &'a [Arrow],
    /// For a transfer between a device and the host, the thread that caused it.
    pub host_end: Option<(Lane, Direction)>,
}

pub struct Slices<'a> {
    pass: Pass<'a>,
    lanes: BTreeSet<Lane>,
    crossings: Crossings,
}

#[derive(Default)]
struct FirstPass {
    carry: TimelineCarry,
    lanes: BTreeSet<Lane>,
    crossings: Crossings,
}

impl<'a> Slices<'a> {
    /// Makes the first pass. `progress` hears the share of it that is done.
    pub fn prepare(mut pass: Pass<'a>, progress: impl Fn(f32)) -> Result<Self, OpenError> {
        let add = |FirstPass { carry, lanes, crossings }: &mut _, analysis: Analysis| {
            let window = carry.add(analysis);
            lanes.extend(ownership::owned(&window).map(|(lane, _)| lane));
            lanes.extend(ownership::exposed(&window).map(|(device, _)| Lane::Exposed(device)));
            crossings.note_arrivals(&window);
        };
        let go_on = |done| {
            progress(done);
            true
        };
        let found = pass.fold(RerunReason::Refinement, go_on, FirstPass::default, add)?;
        let FirstPass { lanes, crossings, .. } = found.unwrap_or_default();
        Ok(Self { pass, lanes, crossings })
    }

    /// Those that have a slice, in the viewer's order.
    pub fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.lanes.iter().copied()
    }

    /// Hands each window to `visit`, with its slices and the share that is then done. What
    /// straddles an edge of the span comes whole.
    pub fn each_window<E: From<OpenError>>(
        mut self,
        mut visit: impl FnMut(&TimelineWindow, &mut dyn Iterator<Item = Slice>, f32) -> Result<(), E>,
    ) -> Result<(), E> {
        let share_done = self.pass.share_done();
        let crossings = &mut self.crossings;
        let mut carry = TimelineCarry::default();
        let mut last_arrow_id = 0;
        for analysis in self.pass.windows() {
            let window = &carry.add(analysis?);
            let exposed = ownership::exposed(window).filter_map(|(device, span)| {
                let span = crossings.join_exposed(window, device, span)?;
                Some((Lane::Exposed(device), Bar::new(span, BarKind::Exposed, None)))
            });
            let mut bars: Vec<_> = ownership::owned(window).chain(exposed).collect();
            // An instant goes before a slice that starts with it, and so shares its track.
            bars.sort_by_key(|(_, bar)| (bar.span.start_ns, !bar.span.is_empty()));
            let (positions, arrows) = arrows(window, &bars, crossings, &mut last_arrow_id);
            let mut next_arrow = 0;
            let mut slices = bars.iter().enumerate().map(|(position, &(lane, bar))| {
                let first_arrow = next_arrow;
                next_arrow +=
                    positions[first_arrow..].iter().take_while(|&&at| at == position).count();
                let arrows = &arrows[first_arrow..next_arrow];
                let host_end = bar.item().and_then(|item| host_end(window, item));
                Slice { lane, bar, name: name(window, bar), arrows, host_end }
            });
            visit(window, &mut slices, share_done(&window.analysis))?;
        }
        Ok(())
    }
}

/// The ends of arrows, in the order of their bars, and the positions of those bars. None leads to a
/// call that waits, since other viewers would end it at the start of the call.
fn arrows(
    window: &TimelineWindow,
    bars: &[(Lane, Bar)],
    crossings: &mut Crossings,
    last_id: &mut u64,
) -> (Vec<usize>, Vec<Arrow>) {
    let mut earlier = FxHashMap::default();
    let mut ends = Vec::new();
    let mut leave = |ends: &mut Vec<_>, position, kind| {
        *last_id += 1;
        let id = *last_id;
        ends.push((position, Arrow { id, kind, arrives: false }));
        id
    };
    for (position, (_, bar)) in bars.iter().enumerate() {
        let Some(item) = bar.item() else { continue };
        for (kind, source) in window.sources(item) {
            let id = match source.item(&window.analysis).and_then(|item| earlier.get(&item)) {
                Some(&from) => Some(leave(&mut ends, from, kind)),
                None => crossings.arrive(source, kind),
            };
            ends.extend(id.map(|id| (position, Arrow { id, kind, arrives: true })));
        }
        crossings.depart(window, item, |kind| leave(&mut ends, position, kind));
        earlier.insert(item, position);
    }
    ends.sort_by_key(|&(position, _)| position);
    ends.into_iter().unzip()
}

fn name(window: &TimelineWindow, bar: Bar) -> String {
    let Some(item) = bar.item() else { return bar.kind.name().into() };
    let label = placement::label(&window.analysis, item);
    let is_launch = |command| window.analysis.run.operation(command).launch.is_some();
    if bar.kind == BarKind::Estimated && !item.command().is_some_and(is_launch) {
        format!("{label} [estimated]")
    } else if bar.kind.is_guess() {
        format!("{label} [{}]", bar.kind.name())
    } else {
        label
    }
}

fn host_end(window: &TimelineWindow, item: Item) -> Option<(Lane, Direction)> {
    let run = &*window.analysis.run;
    let (command, direction) = match item {
        Item::Command(command) => {
            run.commands[command].span()?;
            (command, window.analysis.direction(command)?)
        }
        Item::Inferred(position) => {
            let transfer = &window.analysis.residency.transfers[position as usize];
            (transfer.command, transfer.direction())
        }
        Item::Call(_) | Item::Stuck(_) => return None,
    };
    let thread = Lane::Thread(run.site(run.commands[command].call).thread);
    (direction != Direction::DeviceToDevice).then_some((thread, direction))
}
