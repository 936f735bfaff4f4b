//! Bars that do not overlap, under a pyramid that makes the cost of drawing them depend on the
//! pixels and not on their number.

use std::cmp::Reverse;

use super::raster::{Busy, Columns};
use super::{Bar, Piece, Raster};
use crate::base::span::Span;

const LEAF_BARS: usize = 16;
const FAN_OUT: usize = 4;
/// A standout is one of the longest few bars of its row, and this many times their mean.
const STANDOUT_FACTOR: i64 = 16;
const MAX_STANDOUTS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Row {
    bars: Vec<Bar>,
    /// Leaves first. The last level has one node.
    levels: Vec<Vec<Node>>,
    standouts: Vec<Bar>,
}

#[derive(Clone, Debug)]
struct Node {
    span: Span,
    busy: Busy,
    /// An index into the row's bars.
    longest: u32,
    longest_ns: f32,
}

impl Row {
    /// `bars` are in order of time, and do not overlap.
    pub(super) fn new(mut bars: Vec<Bar>) -> Self {
        bars.shrink_to_fit();
        let join = |mut joined: Node, next: Node| {
            if next.longest_ns > joined.longest_ns {
                joined.longest = next.longest;
                joined.longest_ns = next.longest_ns;
            }
            joined.busy.add_all(&next.busy, 1.0);
            joined.span.end_ns = next.span.end_ns;
            joined
        };
        let leaves = bars.chunks(LEAF_BARS).zip((0..).step_by(LEAF_BARS)).map(|(bars, first)| {
            let span = Span::new(bars[0].span.start_ns, bars[bars.len() - 1].span.end_ns);
            let mut leaf = Node { span, busy: Busy::default(), longest: first, longest_ns: 0.0 };
            for (bar, index) in bars.iter().zip(first..) {
                let length_ns = bar.span.duration_ns() as f32;
                leaf.busy.add(bar.kind, length_ns.max(1.0));
                if length_ns > leaf.longest_ns {
                    leaf.longest = index;
                    leaf.longest_ns = length_ns;
                }
            }
            leaf
        });
        let mut levels = vec![leaves.collect::<Vec<_>>()];
        while let Some(top) = levels.last().filter(|top| top.len() > 1) {
            let parents =
                top.chunks(FAN_OUT).filter_map(|nodes| nodes.iter().cloned().reduce(join));
            levels.push(parents.collect());
        }
        Self { standouts: standouts(&bars), bars, levels }
    }

    pub fn bars(&self) -> &[Bar] {
        &self.bars
    }

    pub(super) fn busy(&self) -> Busy {
        let root = self.levels.last().and_then(|top| top.first());
        root.map(|root| root.busy.clone()).unwrap_or_default()
    }

    /// The bars that touch `span`.
    pub(crate) fn within(&self, span: Span) -> &[Bar] {
        let rest = &self.bars[self.bars.partition_point(|bar| bar.span.end_ns < span.start_ns)..];
        &rest[..rest.partition_point(|bar| bar.span.start_ns <= span.end_ns)]
    }

    /// The bar at `at_ns`, or else the nearest within `reach_ns`. A standout that is too narrow to
    /// aim at wins over its neighbours, as it is the one that is seen.
    pub fn hit(&self, at_ns: i64, reach_ns: i64) -> Option<Bar> {
        let distance_ns =
            |bar: &&Bar| (bar.span.start_ns - at_ns).max(at_ns - bar.span.end_ns + 1).max(0);
        let next = self.bars.partition_point(|bar| bar.span.end_ns <= at_ns);
        let neighbours = self.bars[next.saturating_sub(1)..].iter().take(2);
        let narrow = self.standouts.iter().filter(|bar| bar.span.duration_ns() < reach_ns);
        let in_reach = |bar: &&Bar| distance_ns(bar) <= reach_ns;
        let standout = narrow.filter(in_reach).min_by_key(distance_ns);
        standout.or_else(|| neighbours.filter(in_reach).min_by_key(distance_ns)).copied()
    }

    pub(crate) fn sample(&self, raster: Raster, emit: &mut dyn FnMut(Piece)) {
        if self.bars.is_empty() {
            return;
        }
        let mut walk = Walk {
            row: self,
            raster,
            pixel_ns: raster.pixel_ns() as i64,
            columns: Columns::new(raster, emit),
        };
        walk.visit(self.levels.len() - 1, 0);
        walk.columns.flush();
        let is_hidden = |bar: &&Bar| {
            raster.span.touches(bar.span) && bar.span.duration_ns() < raster.min_bar_ns()
        };
        for &bar in self.standouts.iter().filter(is_hidden) {
            emit(Piece::Standout(bar));
        }
    }
}

struct Walk<'a> {
    row: &'a Row,
    raster: Raster,
    pixel_ns: i64,
    columns: Columns<'a>,
}

impl Walk<'_> {
    /// Goes down from some nodes of one level until each is narrower than a pixel.
    fn visit(&mut self, level: usize, first: usize) {
        let row = self.row;
        for (node, index) in row.levels[level][first..].iter().zip(first..).take(FAN_OUT) {
            if !self.raster.span.touches(node.span) {
                continue;
            }
            if node.span.duration_ns() < self.pixel_ns {
                let longest = (row.bars.get(node.longest as usize), node.longest_ns as i64);
                self.columns.add_busy(node.span, &node.busy, longest);
            } else if level > 0 {
                self.visit(level - 1, index * FAN_OUT);
            } else {
                self.visit_bars(index * LEAF_BARS);
            }
        }
    }

    fn visit_bars(&mut self, first: usize) {
        let bars = &self.row.bars[first..];
        for bar in &bars[..bars.len().min(LEAF_BARS)] {
            if self.columns.holds(bar.span) {
                self.columns.add_bar(bar);
            } else if self.raster.span.touches(bar.span) {
                self.columns.add_or_emit(bar);
            }
        }
    }
}

fn standouts(bars: &[Bar]) -> Vec<Bar> {
    let busy_ns: i64 = bars.iter().map(|bar| bar.span.duration_ns()).sum();
    let least_ns = (busy_ns / bars.len().max(1) as i64).saturating_mul(STANDOUT_FACTOR);
    let mut long: Vec<_> =
        bars.iter().filter(|bar| bar.span.duration_ns() > least_ns).copied().collect();
    keep_longest(&mut long);
    long
}

/// Keeps as many bars as may stand out in one row.
pub(super) fn keep_longest(bars: &mut Vec<Bar>) {
    bars.sort_by_key(|bar| Reverse(bar.span.duration_ns()));
    bars.truncate(MAX_STANDOUTS);
    bars.shrink_to_fit();
}
