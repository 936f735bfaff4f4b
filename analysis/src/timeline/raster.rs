//! Turns bars that are too narrow to draw into columns of true density, one a pixel.

use super::{Bar, BarKind};
use crate::base::span::Span;

/// A bar narrower than this many pixels counts towards density.
const MIN_BAR_PIXELS: f64 = 2.0;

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

    pub(crate) fn pixel_span(&self, pixel: u32) -> Span {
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
    Column(&'a Column<'a>),
    /// Counted in a column, but so much longer than the rest of its row that it must stay visible.
    Standout(Bar),
}

/// The busy time of a stretch of bars.
#[derive(Clone, Debug, Default)]
pub(super) struct Busy {
    ns: [f32; BarKind::COUNT],
    /// One bit for each kind that is present.
    kinds: u16,
}

impl Busy {
    pub fn add(&mut self, kind: BarKind, ns: f32) {
        self.ns[kind as usize] += ns;
        self.kinds |= 1 << kind as usize;
    }

    pub fn add_all(&mut self, other: &Self, scale: f32) {
        for (sum, ns) in self.ns.iter_mut().zip(other.ns) {
            *sum += ns * scale;
        }
        self.kinds |= other.kinds;
    }

    pub fn kinds(&self) -> impl Iterator<Item = BarKind> + use<> {
        let mut left = self.kinds;
        std::iter::from_fn(move || {
            let kind = BarKind::ALL.get(left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(*kind)
        })
    }
}

/// The narrow bars in one pixel.
#[derive(Clone, Debug, Default)]
pub struct Column<'a> {
    pub pixel: u32,
    busy: Busy,
    /// Turns busy time into shares of the pixel, which add up to 1 at most.
    share_per_ns: f32,
    /// A reference, since reading it is a cache miss that most charts can do without.
    pub longest: Option<&'a Bar>,
    /// A bar must be this long to replace `longest`.
    next_longest_ns: i64,
}

impl<'a> Column<'a> {
    /// The share of the pixel's time that `kind` is busy. Above zero wherever it is present.
    pub fn share(&self, kind: BarKind) -> f32 {
        self.busy.ns[kind as usize] * self.share_per_ns
    }

    /// The kinds that are present, with their shares.
    pub fn busy_kinds(&self) -> impl Iterator<Item = (BarKind, f32)> {
        self.busy.kinds().map(|kind| (kind, self.share(kind)))
    }

    #[inline(always)]
    fn consider(&mut self, (bar, length_ns): Longest<'a>) {
        if length_ns >= self.next_longest_ns {
            self.longest = bar;
            self.next_longest_ns = length_ns + 1;
        }
    }
}

/// A bar, if there is one to show, and its length.
pub(super) type Longest<'a> = (Option<&'a Bar>, i64);

/// Gathers busy time, given in order of time, and hands each finished column to `emit`.
pub(super) struct Columns<'a> {
    raster: Raster,
    pixel_ns: f64,
    pixels_per_ns: f64,
    open: Column<'a>,
    /// Lies within the open column. Most of what is added does too, and needs no spreading.
    open_span: Span,
    min_bar_ns: i64,
    emit: &'a mut dyn FnMut(Piece),
}

impl<'a> Columns<'a> {
    pub(super) fn new(raster: Raster, emit: &'a mut dyn FnMut(Piece)) -> Self {
        Self {
            raster,
            pixel_ns: raster.pixel_ns(),
            pixels_per_ns: raster.pixel_ns().recip(),
            open: Column::default(),
            open_span: Span::default(),
            min_bar_ns: raster.min_bar_ns(),
            emit,
        }
    }

    /// Whether `span` lies within the open column.
    #[inline(always)]
    pub(super) fn holds(&self, span: Span) -> bool {
        self.open_span.start_ns <= span.start_ns && span.end_ns < self.open_span.end_ns
    }

    #[inline(always)]
    pub(super) fn add_bar(&mut self, bar: &'a Bar) {
        let length_ns = bar.span.duration_ns();
        let add = |busy: &mut Busy, part| busy.add(bar.kind, length_ns.max(1) as f32 * part);
        self.add(bar.span, (Some(bar), length_ns), add);
    }

    /// Hands on a bar that is wide enough to draw, and adds any other to its columns.
    #[inline(always)]
    pub(super) fn add_or_emit(&mut self, bar: &'a Bar) {
        if bar.span.duration_ns() < self.min_bar_ns {
            self.add_bar(bar);
        } else {
            (self.emit)(Piece::Bar(*bar));
        }
    }

    #[inline(always)]
    pub(super) fn add_busy(&mut self, span: Span, more: &Busy, longest: Longest<'a>) {
        self.add(span, longest, |busy, part| busy.add_all(more, part));
    }

    /// Calls `add` for each pixel under `span`, with the part of `span` that lies there.
    #[inline(always)]
    fn add(&mut self, span: Span, longest: Longest<'a>, add: impl Fn(&mut Busy, f32)) {
        if self.holds(span) {
            add(&mut self.open.busy, 1.0);
            self.open.consider(longest);
        } else {
            self.spread(span, longest, add);
        }
    }

    #[inline(never)]
    fn spread(&mut self, span: Span, longest: Longest<'a>, add: impl Fn(&mut Busy, f32)) {
        let x = |ns: i64| (ns - self.raster.span.start_ns) as f64 * self.pixels_per_ns;
        let (left, right) = (x(span.start_ns), x(span.end_ns));
        let last = self.raster.pixels.saturating_sub(1);
        for pixel in (left as u32).min(last)..(right as u32).min(last) + 1 {
            let (from, to) = (f64::from(pixel), f64::from(pixel + 1));
            // `f64::min` and `max` would also test for NaN, in the hottest loop of drawing.
            let inside =
                (if right < to { right } else { to }) - (if left > from { left } else { from });
            let part = if right > left { inside / (right - left) } else { 1.0 };
            if part <= 0.0 {
                continue;
            }
            if self.open.pixel != pixel {
                self.flush();
            }
            self.open.pixel = pixel;
            add(&mut self.open.busy, part as f32);
            self.open.consider(longest);
            let edge_ns = |x: f64| self.raster.span.start_ns + (x * self.pixel_ns) as i64;
            self.open_span = Span::new(edge_ns(from) + 1, edge_ns(to));
        }
    }

    pub(super) fn flush(&mut self) {
        let column = &mut self.open;
        if column.busy.kinds != 0 {
            let total_ns: f32 = column.busy.kinds().map(|kind| column.busy.ns[kind as usize]).sum();
            let is_overfull = f64::from(total_ns) > self.pixel_ns;
            column.share_per_ns =
                if is_overfull { total_ns.recip() } else { self.pixels_per_ns as f32 };
            (self.emit)(Piece::Column(column));
        }
        self.open = Column::default();
        self.open_span = Span::default();
    }
}
