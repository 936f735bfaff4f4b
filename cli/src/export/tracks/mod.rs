//! A trace as a stream of slices on tracks, which is what other timeline viewers read.
//!
//! Slices come in order of time and never overlap on one track. Only one window of the trace is in
//! memory at a time, so an arrow whose ends lie in two windows is left out.

mod arguments;
mod roster;
#[cfg(test)]
mod tests;
mod window;

use std::io;

use clscope_analysis::timeline::{BarKind, Excerpt, Item, LinkKind};
use clscope_analysis::{Analysis, Direction, Span};

pub use arguments::Value;
use roster::Roster;

use super::Source;

/// Groups and tracks are numbered together, from 1.
pub type Id = u32;

/// A row of a thread, a queue, or what else a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track {
    pub id: Id,
    /// The process or device that it belongs to.
    pub group: Id,
}

#[derive(Clone, Copy)]
pub struct Arrow {
    /// The same at both ends.
    pub id: u64,
    pub kind: LinkKind,
    pub arrives: bool,
}

pub struct Slice<'a> {
    pub track: Track,
    pub span: Span,
    pub kind: BarKind,
    /// Printable.
    pub name: &'a str,
    pub arrows: &'a [Arrow],
    /// For a transfer between a device and the host, the thread that caused it.
    pub host_end: Option<(Track, Direction)>,
    excerpt: &'a Excerpt,
    item: Option<Item>,
}

impl Slice<'_> {
    pub fn arguments(&self) -> Vec<(&'static str, Value)> {
        self.item.map_or_else(Vec::new, |item| arguments::of(self.excerpt, item))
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

    /// More steps of a counter, as times and values. They are not in order with the slices.
    fn count(
        &mut self,
        _: &Counter,
        _steps: &mut dyn Iterator<Item = (i64, u64)>,
    ) -> io::Result<()> {
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Counter {
    /// Counters are numbered on their own, from 0.
    pub index: u32,
    pub name: &'static str,
    pub unit: &'static str,
}

/// Writes all that touches the source's span. What straddles its edges is written whole.
pub(super) fn stream(source: &mut Source, sink: impl Sink) -> anyhow::Result<()> {
    let (mut roster, mut is_first) = (Roster::new(&source.trace.catalog, sink), true);
    source.each_run(|run| {
        let excerpt = Excerpt::of(Analysis::of(run.into()));
        Ok(window::write(&excerpt, std::mem::take(&mut is_first), &mut roster)?)
    })?;
    Ok(roster.finish()?)
}

/// Nanoseconds as an exact decimal of a unit with that many more digits.
pub fn decimal(ns: i64, digits: u32) -> impl std::fmt::Display {
    let (unit, width) = (10_i64.pow(digits), digits as usize);
    std::fmt::from_fn(move |out| write!(out, "{}.{:0width$}", ns / unit, ns % unit))
}
