//! A trace as a stream of slices on tracks, which is what other timeline viewers read.
//!
//! Slices come in order of time and never overlap on one track. Only one window of the trace is in
//! memory at a time.

mod arguments;
mod counters;
mod marks;
mod roster;
#[cfg(test)]
mod tests;

use std::io;

use clscope_analysis::timeline::{self, Arrow, BarKind, Item, Slices};
use clscope_analysis::{Analysis, Direction, Span};

pub use arguments::Value;
pub use counters::Counter;
use counters::Counters;
use marks::Marks;
use roster::{Line, Roster};

use super::Source;
use crate::progress::Progress;

/// Groups and tracks are numbered together, from 1.
pub type Id = u32;

/// A row of a thread, a queue, or what else a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track {
    pub id: Id,
    /// The process or device that it belongs to.
    pub group: Id,
}

pub struct Slice<'a> {
    pub track: Track,
    pub span: Span,
    /// Gives its colour.
    pub kind: BarKind,
    pub category: &'static str,
    /// Printable.
    pub name: &'a str,
    pub arrows: &'a [Arrow],
    /// For a transfer between a device and the host, the thread that caused it.
    pub host_end: Option<(Track, Direction)>,
    item: Option<(&'a Analysis, Item)>,
}

impl Slice<'_> {
    pub fn arguments(&self) -> Vec<(&'static str, Value)> {
        self.item.map_or_else(Vec::new, |(analysis, item)| arguments::of(analysis, item))
    }
}

/// A file format. Each id is declared before it is used, and names are printable.
pub trait Sink: Sized {
    fn group(&mut self, id: Id, name: &str) -> io::Result<()>;
    /// `rank` orders the tracks of a group.
    fn track(&mut self, track: Track, rank: u32, name: &str) -> io::Result<()>;
    fn begin(&mut self, slice: &Slice) -> io::Result<()>;

    fn end(&mut self, _track: Track, _at_ns: i64) -> io::Result<()> {
        Ok(())
    }

    fn counter(&mut self, _: &Counter) -> io::Result<()> {
        Ok(())
    }

    /// A counter's steps are in order, but not with the slices.
    fn count(&mut self, _: &Counter, _at_ns: i64, _value: u64) -> io::Result<()> {
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes all that touches the source's span. What straddles its edges is written whole.
pub(super) fn stream(source: &mut Source, sink: impl Sink) -> anyhow::Result<()> {
    let progress = Progress::new("Reading");
    let slices = Slices::prepare(source.pass(), |done| progress.reached(done.into()))?;
    drop(progress);
    let mut roster = Roster::new(source.trace, sink);
    // Declared in the viewer's order, and not by first use.
    for lane in slices.lanes() {
        roster.first_track(Line::Lane(lane))?;
    }
    let mut marks = Marks::new(&source.trace.catalog, slices.lanes(), source.span);
    let mut counters = Counters::starting_at(source.span.start_ns);
    let progress = Progress::new("Exporting");
    slices.each_window(|window, slices, done| -> anyhow::Result<()> {
        for slice in slices {
            marks.write_until(slice.bar.span.start_ns, &mut roster)?;
            write(&window.analysis, &slice, &mut roster)?;
        }
        counters.write(window, &mut roster.sink)?;
        source.losses.extend(window.analysis.run.losses.iter().cloned());
        progress.reached(done.into());
        Ok(())
    })?;
    marks.write_until(i64::MAX, &mut roster)?;
    Ok(roster.finish()?)
}

fn write(
    analysis: &Analysis,
    slice: &timeline::Slice,
    roster: &mut Roster<impl Sink>,
) -> io::Result<()> {
    let span = slice.bar.span;
    let kind = slice.bar.kind;
    let item = slice.bar.item();
    let track = roster.occupy(Line::Lane(slice.lane), span)?;
    let host_end = match slice.host_end {
        Some((thread, direction)) => Some((roster.first_track(Line::Lane(thread))?, direction)),
        None => None,
    };
    let name = &slice.name;
    let arrows = slice.arrows;
    let category = kind.name();
    let item = item.map(|item| (analysis, item));
    roster.sink.begin(&Slice { track, span, kind, category, name, arrows, host_end, item })
}

/// Nanoseconds as an exact decimal of a unit with that many more digits.
pub fn decimal(ns: i64, digits: u32) -> impl std::fmt::Display {
    let unit = 10_i64.pow(digits);
    let width = digits as usize;
    std::fmt::from_fn(move |out| write!(out, "{}.{:0width$}", ns / unit, ns % unit))
}
