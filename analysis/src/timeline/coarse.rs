//! A row at a fixed resolution: density in bins, and the long bars. Its size depends on the bins
//! and not on the commands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::raster::{Busy, Columns};
use super::row::keep_longest;
use super::{Bar, BarKind, Piece, Raster};
use crate::base::span::Span;

const FULL_SHARE: f32 = u8::MAX as f32;

#[derive(Clone, Debug, PartialEq)]
pub struct CoarseRow {
    bins: Raster,
    /// In order of bin.
    cells: Vec<Cell>,
    bars: Vec<Bar>,
    standouts: Vec<Bar>,
}

/// How busy one kind is in one bin.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cell {
    bin: u32,
    kind: BarKind,
    /// In 255ths, and at least 1.
    share: u8,
}

impl CoarseRow {
    pub(super) fn sample(&self, raster: Raster, emit: &mut dyn FnMut(Piece)) {
        let ns_per_share = self.bins.pixel_ns() as f32 / FULL_SHARE;
        let span_of = |bin: u32| self.bins.pixel_span(bin);
        let mut columns = Columns::new(raster, emit);
        let mut bars = self.bars.iter().filter(|bar| raster.span.touches(bar.span)).peekable();
        let first =
            self.cells.partition_point(|cell| span_of(cell.bin).end_ns <= raster.span.start_ns);
        for cells in self.cells[first..].chunk_by(|a, b| a.bin == b.bin) {
            let span = span_of(cells[0].bin);
            if span.start_ns >= raster.span.end_ns {
                break;
            }
            while let Some(bar) = bars.next_if(|bar| bar.span.start_ns < span.start_ns) {
                columns.add_or_emit(bar);
            }
            let mut busy = Busy::default();
            for cell in cells {
                busy.add(cell.kind, f32::from(cell.share) * ns_per_share);
            }
            columns.add_busy(span, &busy, (None, -1));
        }
        for bar in bars {
            columns.add_or_emit(bar);
        }
        columns.flush();
        for &bar in self.standouts.iter().filter(|bar| raster.span.touches(bar.span)) {
            emit(Piece::Standout(bar));
        }
    }

    /// Only says which kinds there are, and not for how long.
    pub(super) fn busy(&self) -> Busy {
        let mut busy = Busy::default();
        let kinds = self.cells.iter().map(|cell| cell.kind);
        for kind in kinds.chain(self.bars.iter().map(|bar| bar.kind)) {
            busy.add(kind, 0.0);
        }
        busy
    }

    pub(super) fn to_stored(&self) -> StoredRow {
        let store = |bar: &Bar| (bar.span.start_ns, bar.span.duration_ns(), bar.kind as u8);
        let mut last_bin = 0;
        let step = |cell: &Cell| cell.bin - std::mem::replace(&mut last_bin, cell.bin);
        StoredRow {
            bin_steps: self.cells.iter().map(step).collect(),
            kinds: self.cells.iter().map(|cell| cell.kind as u8).collect(),
            shares: self.cells.iter().map(|cell| cell.share).collect(),
            bars: self.bars.iter().map(store).collect(),
            standouts: self.standouts.iter().map(store).collect(),
        }
    }

    /// `None` unless every part of it lies within `bins` and has a known kind.
    pub(super) fn from_stored(stored: StoredRow, bins: Raster) -> Option<Self> {
        let kind = |code: u8| BarKind::ALL.get(usize::from(code)).copied();
        let bars = |stored: Vec<StoredBar>| {
            let bars = stored.into_iter().map(|(start_ns, length_ns, code)| {
                let end_ns = start_ns.checked_add(length_ns)?;
                let span = Span::new(start_ns, end_ns);
                (span.clip(bins.span) == span).then_some(Bar::new(span, kind(code)?, None))
            });
            bars.collect::<Option<Vec<_>>>()
        };
        let mut bin = 0u32;
        let cells = stored.bin_steps.into_iter().zip(stored.kinds).zip(stored.shares);
        let cells = cells.map(|((step, code), share)| {
            bin = bin.checked_add(step).filter(|&bin| bin < bins.pixels)?;
            Some(Cell { bin, kind: kind(code)?, share: share.max(1) })
        });
        let cells = cells.collect::<Option<_>>()?;
        Some(Self { bins, cells, bars: bars(stored.bars)?, standouts: bars(stored.standouts)? })
    }
}

/// In columns, which compress well. Field order is the encoding.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredRow {
    bin_steps: Vec<u32>,
    kinds: Vec<u8>,
    shares: Vec<u8>,
    bars: Vec<StoredBar>,
    standouts: Vec<StoredBar>,
}

/// Start, length and kind.
type StoredBar = (i64, i64, u8);

/// Gathers a [`CoarseRow`] from the pieces of rows that were sampled with its bins.
#[derive(Default)]
pub(super) struct CoarseBuilder {
    shares: BTreeMap<(u32, BarKind), f32>,
    bars: Vec<Bar>,
    standouts: Vec<Bar>,
}

impl CoarseBuilder {
    pub(super) fn add(&mut self, piece: Piece) {
        let anonymous = |bar: Bar| Bar::new(bar.span, bar.kind, None);
        match piece {
            Piece::Bar(bar) => self.bars.push(anonymous(bar)),
            Piece::Standout(bar) => {
                self.standouts.push(anonymous(bar));
                keep_longest(&mut self.standouts);
            }
            Piece::Column(column) => {
                for (kind, share) in column.busy_kinds() {
                    self.add_share(column.pixel, kind, share);
                }
            }
        }
    }

    pub(super) fn add_share(&mut self, bin: u32, kind: BarKind, share: f32) {
        if share > 0.0 {
            *self.shares.entry((bin, kind)).or_default() += share;
        }
    }

    pub(super) fn finish(mut self, bins: Raster) -> CoarseRow {
        let cell = |((bin, kind), share): (_, f32)| Cell {
            bin,
            kind,
            share: ((share * FULL_SHARE).round() as u8).max(1),
        };
        self.bars.sort_by_key(|bar| bar.span.start_ns);
        let cells = self.shares.into_iter().map(cell).collect();
        CoarseRow { bins, cells, bars: self.bars, standouts: self.standouts }
    }
}
