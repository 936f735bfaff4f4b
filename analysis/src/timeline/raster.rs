//! Turns bars that are too narrow to draw into columns of true density, one a pixel.

use super::{Bar, BarKind};
use crate::Span;

/// A bar narrower than this many pixels counts towards density.
const MIN_BAR_PIXELS: f64 = 2.0;

/// One number for each [`BarKind`].
pub type ByKind = [f32; BarKind::COUNT];

/// A stretch of time, cut into equal pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raster {
    pub span: Span,
    pub pixels: u32,
}

impl Raster {
    pub fn pixel_ns(&self) -> f64 {
        self.span.duration_ns().max(1) as f64 / f64::from(self.pixels.max(1))
    }

    /// The shortest bar that is drawn by itself.
    pub(super) fn min_bar_ns(&self) -> i64 {
        (self.pixel_ns() * MIN_BAR_PIXELS).ceil() as i64
    }

    pub fn pixel_span(&self, pixel: u32) -> Span {
        let pixel_ns = self.pixel_ns();
        let edge_ns = |pixel: u32| self.span.start_ns + (f64::from(pixel) * pixel_ns) as i64;
        Span::new(edge_ns(pixel), edge_ns(pixel + 1))
    }
}

/// What there is to draw of a row.
#[derive(Clone, Copy, Debug)]
pub enum Piece<'a> {
    /// Wide enough to draw by itself.
    Bar(Bar),
    Column(&'a Column),
    /// Counted in a column, but so much longer than the rest of its row that it must stay visible.
    Standout(Bar),
}

/// The narrow bars in one pixel.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub pixel: u32,
    /// The share of the pixel's time that each kind is busy. Above zero wherever it is present.
    pub shares: ByKind,
    pub longest: Option<Bar>,
}

impl Column {
    /// The kinds that are present, with their shares.
    pub fn busy_kinds(&self) -> impl Iterator<Item = (BarKind, f32)> {
        let shares = self.shares.iter().enumerate().filter(|(_, share)| **share > 0.0);
        shares.map(|(kind, &share)| (BarKind::ALL[kind], share))
    }

    fn consider(&mut self, longest: Option<Bar>) {
        let length_ns = |bar: Option<Bar>| bar.map(|bar| bar.span.duration_ns());
        if length_ns(longest) > length_ns(self.longest) {
            self.longest = longest;
        }
    }
}

/// Gathers busy time, given in order of time, and hands each finished column to `emit`.
pub(super) struct Columns<'a> {
    raster: Raster,
    pixels_per_ns: f64,
    open: Option<Column>,
    /// Lies within the open column. Most of what is added does too, and needs no spreading.
    open_span: Span,
    pub(super) emit: &'a mut dyn FnMut(Piece),
}

impl<'a> Columns<'a> {
    pub(super) fn new(raster: Raster, emit: &'a mut dyn FnMut(Piece)) -> Self {
        Self {
            raster,
            pixels_per_ns: raster.pixel_ns().recip(),
            open: None,
            open_span: Span::default(),
            emit,
        }
    }

    pub(super) fn add_bar(&mut self, bar: Bar) {
        let busy_ns = bar.span.duration_ns().max(1) as f32;
        self.spread(bar.span, Some(bar), |shares, scale| {
            shares[bar.kind as usize] += busy_ns * scale;
        });
    }

    pub(super) fn add_busy(&mut self, span: Span, busy_ns: &ByKind, longest: Option<Bar>) {
        self.spread(span, longest, |shares, scale| {
            shares.iter_mut().zip(busy_ns).for_each(|(share, ns)| *share += ns * scale);
        });
    }

    /// Calls `add` for each pixel under `span`, with the factor from busy time to its share there.
    fn spread(&mut self, span: Span, longest: Option<Bar>, add: impl Fn(&mut ByKind, f32)) {
        let pixels_per_ns = self.pixels_per_ns;
        let is_inside =
            self.open_span.start_ns <= span.start_ns && span.end_ns < self.open_span.end_ns;
        if let Some(column) = self.open.as_mut().filter(|_| is_inside) {
            add(&mut column.shares, pixels_per_ns as f32);
            return column.consider(longest);
        }
        let x = |ns: i64| (ns - self.raster.span.start_ns) as f64 * pixels_per_ns;
        let (left, right) = (x(span.start_ns), x(span.end_ns));
        let last = self.raster.pixels.saturating_sub(1);
        for pixel in (left as u32).min(last)..=(right as u32).min(last) {
            let inside = right.min(f64::from(pixel + 1)) - left.max(f64::from(pixel));
            let part = if right > left { inside / (right - left) } else { 1.0 };
            if part <= 0.0 {
                continue;
            }
            if self.open.as_ref().is_some_and(|column| column.pixel != pixel) {
                self.flush();
            }
            let column = self.open.get_or_insert_with(|| Column { pixel, ..Column::default() });
            add(&mut column.shares, (part * pixels_per_ns) as f32);
            column.consider(longest);
            self.open_span = self.raster.pixel_span(pixel);
            self.open_span.start_ns += 1;
        }
    }

    pub(super) fn flush(&mut self) {
        if let Some(column) = &mut self.open {
            let total: f32 = column.shares.iter().sum();
            if total > 1.0 {
                column.shares.iter_mut().for_each(|share| *share /= total);
            }
            (self.emit)(Piece::Column(column));
        }
        self.open = None;
    }
}
