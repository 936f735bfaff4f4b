//! A trace laid out for drawing: lanes of rows that do not overlap, at any level of detail.
//!
//! An [`Excerpt`] has a bar for every call and command of a span that fits in memory. An
//! [`overview`] has only density and the long bars, for a span of any size. [`Slices`] has every bar
//! of such a span, one after another, for the formats of other viewers. None of them paints anything.

pub(crate) mod attachments;
mod bar;
mod categories;
mod coarse;
mod curve;
mod data_sources;
mod excerpt;
mod gauges;
mod host_rows;
mod instance;
mod lane;
mod link_index;
mod links;
mod listing;
mod names;
pub mod overview;
mod packing;
mod placement;
mod prediction;
mod raster;
mod row;
mod search;
mod shares;
mod slices;
pub(crate) mod statistics;
#[cfg(test)]
mod tests;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

pub use bar::{Bar, BarKind, Item};
pub use categories::Categories;
use coarse::CoarseRow;
pub use curve::Curve;
pub use excerpt::Excerpt;
pub use gauges::Gauges;
use host_rows::HostRows;
pub use host_rows::HostState;
pub use instance::Note;
pub use lane::{Lane, Track};
pub use links::{Link, LinkKind};
pub use listing::{ListColumn, ListRow, Listing};
pub(crate) use placement::call_kind;
pub use prediction::Prediction;
pub use raster::{Column, Piece, Raster};
use row::Row;
pub use search::Filter;
pub use shares::Shares;
pub use slices::{Arrow, Slice, Slices};
use window::Anchor;
pub use window::TimelineWindow;

use crate::base::span::Span;
use crate::base::table::{DeviceIndex, Table};
use crate::thresholds::MARKED_EXPOSED_SHARE;
use crate::trace::catalog::Catalog;

pub struct Timeline {
    pub catalog: Arc<Catalog>,
    /// Nothing is known about the time outside.
    pub span: Span,
    /// From the first command's start to the last one's end.
    pub device_work: Option<Span>,
    shares: Table<DeviceIndex, Shares>,
    /// Only lanes that hold something.
    lanes: BTreeMap<Lane, Vec<Track>>,
    /// Each device's compute and transfer row, made from its exact rows when first asked for.
    folded: Table<DeviceIndex, OnceLock<[Track; 2]>>,
    kinds: Vec<BarKind>,
}

impl Timeline {
    fn new(
        catalog: Arc<Catalog>,
        span: Span,
        device_work: Option<Span>,
        shares: Table<DeviceIndex, Shares>,
        lanes: BTreeMap<Lane, Vec<Track>>,
    ) -> Self {
        let shown = lanes.iter().filter(|(lane, _)| **lane != Lane::Activity);
        let kinds = BTreeSet::from_iter(shown.flat_map(|(_, rows)| rows).flat_map(Track::kinds));
        let kinds = Vec::from_iter(kinds);
        let folded = catalog.devices.map(|_| OnceLock::new());
        Self { catalog, span, device_work, shares, lanes, folded, kinds }
    }

    /// `None` where no command of the device has a time.
    pub fn shares(&self, device: DeviceIndex) -> Option<Shares> {
        Some(self.shares[device]).filter(|shares| shares.is_known)
    }

    /// Whether the device's exposed transfers are enough to matter, beside all device work.
    pub fn is_exposed(&self, device: DeviceIndex) -> bool {
        let work_ns = self.device_work.map_or(0, Span::duration_ns);
        self.shares[device].exposed_ns as f64 > work_ns as f64 * MARKED_EXPOSED_SHARE
    }

    /// The lanes that hold something, in order.
    pub fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.lanes.keys().copied()
    }

    pub fn rows(&self, lane: Lane) -> &[Track] {
        match (self.lanes.get(&lane), lane) {
            (Some(rows), _) => rows,
            (None, Lane::Compute(device)) => &self.fold(device)[..1],
            (None, Lane::Transfers(device)) => &self.fold(device)[1..],
            (None, _) => &[],
        }
    }

    /// How many rows `lane` has, without making any.
    pub fn row_count(&self, lane: Lane) -> usize {
        self.lanes.get(&lane).map_or(1, Vec::len)
    }

    /// Whether `lane` is that of a driver's thread, which only runs the program's callbacks.
    pub fn is_of_callbacks(&self, lane: Lane) -> bool {
        let Lane::Thread(thread) = lane else { return false };
        self.catalog.threads[thread].commands == 0
            && self.rows(lane).first().is_some_and(|top| top.kinds().eq([BarKind::Callback]))
    }

    /// Which of the rows of `lane` holds `bar`.
    pub fn row_of(&self, lane: Lane, bar: Bar) -> Option<usize> {
        let end = Span::new(bar.span.end_ns, bar.span.end_ns);
        let holds = |row: &Row| row.within(end).iter().any(|other| other.item() == bar.item());
        self.rows(lane).iter().position(|row| row.exact().is_some_and(holds))
    }

    /// The part of the run in which devices work, with a little room around it.
    pub fn opening_view(&self) -> Span {
        let work = self.device_work.filter(|work| !work.is_empty()).unwrap_or(self.span);
        let margin_ns = work.duration_ns() / 50;
        Span::new(work.start_ns - margin_ns, work.end_ns + margin_ns).clip(self.span)
    }

    /// The kinds of bar that occur, for a legend.
    pub fn kinds(&self) -> &[BarKind] {
        &self.kinds
    }

    pub fn covers(&self, span: Span) -> bool {
        self.span.hull(span) == self.span
    }

    /// The bars whose items pass `keep`, each in the row that it has here.
    fn filtered(&self, keep: impl Fn(Item, BarKind) -> bool) -> Self {
        let filter = |row: &Track| {
            let kept =
                row.bars().iter().filter(|bar| bar.item().is_some_and(|item| keep(item, bar.kind)));
            Track::Exact(Row::new(kept.copied().collect()))
        };
        let lanes =
            self.lanes.iter().map(|(&lane, rows)| (lane, rows.iter().map(filter).collect()));
        let shares = self.shares.clone();
        Self::new(self.catalog.clone(), self.span, self.device_work, shares, lanes.collect())
    }

    pub fn bar_count(&self) -> u64 {
        self.exact_rows().map(|row| row.bars().len() as u64).sum()
    }

    /// From the first exact bar to the last.
    pub fn extent(&self) -> Option<Span> {
        let ends = self.exact_rows().flat_map(|row| [row.bars().first(), row.bars().last()]);
        ends.flatten().map(|bar| bar.span).reduce(Span::hull)
    }

    /// Every exact row.
    pub fn exact_rows(&self) -> impl Iterator<Item = &Row> {
        self.lanes.values().flatten().filter_map(Track::exact)
    }

    fn fold(&self, device: DeviceIndex) -> &[Track; 2] {
        self.folded[device].get_or_init(|| {
            let of_device = self.lanes.iter().filter(|(lane, _)| {
                lane.folded(BarKind::Kernel, &self.catalog) == Some(Lane::Compute(device))
            });
            let bars = of_device.flat_map(|(_, rows)| rows).flat_map(Track::bars);
            let (transfers, compute) = bars.partition(|bar| bar.kind.is_transfer());
            [compute, transfers].map(|bars| Track::Exact(packing::flatten(bars)))
        })
    }
}

/// The bar after `from` among `rows`, in order of start; or the one before it.
pub fn step<'a>(rows: impl Iterator<Item = &'a Row>, from: Bar, forward: bool) -> Option<Bar> {
    let key = |bar: &Bar| (bar.span.start_ns, bar.item());
    let candidates = rows.flat_map(|row| {
        let bars = row.bars();
        let same_start = bars.partition_point(|bar| bar.span.start_ns < from.span.start_ns)
            ..bars.partition_point(|bar| bar.span.start_ns <= from.span.start_ns);
        bars[same_start.start.saturating_sub(1)..].iter().take(same_start.len() + 2)
    });
    let others = candidates.copied().filter(|bar| bar.item() != from.item());
    if forward {
        others.filter(|bar| key(bar) > key(&from)).min_by_key(key)
    } else {
        others.filter(|bar| key(bar) < key(&from)).max_by_key(key)
    }
}
