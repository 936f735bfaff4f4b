//! Slices that stand for no call and no command: the program's NVTX ranges, and the stretches in
//! which a budget left a device untimed.

use std::collections::BTreeSet;
use std::io;

use clscope_analysis::timeline::{BarKind, Lane};
use clscope_analysis::{Catalog, Span, units};

use super::roster::{Line, Roster};
use super::{Sink, Slice};

const QUIET: &str = "not timed: commands here are estimates";

/// Those that are still to be written, the last first.
pub struct Marks<'a>(Vec<(Span, Line, &'a str)>);

impl<'a> Marks<'a> {
    /// Those that touch `span`, for the devices of these lanes.
    pub fn new(catalog: &'a Catalog, lanes: impl Iterator<Item = Lane>, span: Span) -> Self {
        let devices = BTreeSet::from_iter(lanes.filter_map(|lane| lane.device(catalog)));
        let quiet = devices.into_iter().flat_map(|device| {
            let spans = catalog.quiet_spans(catalog.devices[device].process, span);
            spans.map(move |quiet| (quiet, Line::Quiet(device), QUIET))
        });
        let ranges = (catalog.ranges().iter())
            .filter(|range| {
                range.span.start_ns <= span.end_ns && range.span.end_ns >= span.start_ns
            })
            .map(|range| (range.span, Line::Ranges(range.process, range.thread), &*range.name));
        let mut all = Vec::from_iter(quiet.chain(ranges));
        // The sort is stable, so an outer range stays before its inner ones, and gets the upper row.
        all.sort_by_key(|(span, ..)| span.start_ns);
        all.reverse();
        Self(all)
    }

    pub fn write_until(&mut self, now_ns: i64, roster: &mut Roster<impl Sink>) -> io::Result<()> {
        while let Some((span, line, name)) = self.0.pop_if(|(span, ..)| span.start_ns <= now_ns) {
            let (kind, category) = match line {
                Line::Ranges(..) => (BarKind::Call, "range"),
                _ => (BarKind::Untimed, BarKind::Untimed.name()),
            };
            let track = roster.occupy(line, span)?;
            let name = &units::printable(name);
            let arrows = &[][..];
            let host_end = None;
            let item = None;
            roster.sink.begin(&Slice {
                track,
                span,
                kind,
                category,
                name,
                arrows,
                host_end,
                item,
            })?;
        }
        Ok(())
    }
}
