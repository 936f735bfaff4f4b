//! Between time and position. Time stays in whole nanoseconds until an offset from the left edge is
//! scaled, so an hour into a trace is as exact as its start.

use clscope_analysis::Span;
use clscope_analysis::timeline::Raster;
use emath::{Rangef, Rect};

/// Positions stop this far outside the chart, where `f32` still resolves a pixel.
const OVERSHOOT: f64 = 20_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub span: Span,
    pub x: Rangef,
    pub pixels_per_point: f32,
    /// How many pixels wide a column of density is.
    pub(crate) column_pixels: f32,
}

impl Scale {
    pub fn new(span: Span, x: Rangef, pixels_per_point: f32) -> Self {
        Self { span, x, pixels_per_point, column_pixels: pixels_per_point.round().max(1.0) }
    }

    /// The same place, for another span.
    pub fn showing(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn x_of(&self, at_ns: i64) -> f32 {
        let offset_ns = at_ns - self.span.start_ns;
        self.x.min + (offset_ns as f64 / self.point_ns()).clamp(-OVERSHOOT, OVERSHOOT) as f32
    }

    /// The time at `x`, or at the nearer edge.
    pub fn time_at(&self, x: f32) -> i64 {
        let offset = f64::from(self.x.clamp(x) - self.x.min);
        self.span.start_ns + (offset * self.point_ns()).round() as i64
    }

    pub fn point_ns(&self) -> f64 {
        self.span.duration_ns().max(1) as f64 / f64::from(self.x.span().max(1.0))
    }

    pub fn raster(&self) -> Raster {
        let columns = (self.x.span() / self.column_width()).ceil();
        let length_ns = (self.point_ns() * f64::from(columns * self.column_width())).round() as i64;
        Raster {
            span: Span::new(self.span.start_ns, self.span.start_ns + length_ns),
            pixels: columns as u32,
        }
    }

    pub(crate) fn pixel(&self) -> f32 {
        self.pixels_per_point.recip()
    }

    fn column_width(&self) -> f32 {
        self.column_pixels / self.pixels_per_point
    }

    pub(crate) fn column_x(&self, column: u32) -> Rangef {
        let edge = |column: u32| self.x.min + column as f32 * self.column_width();
        Rangef::new(edge(column), edge(column + 1))
    }

    pub(crate) fn snap(&self, points: f32) -> f32 {
        // `round` is a call into the C library, and this runs for every column.
        (points * self.pixels_per_point + 0.5f32.copysign(points)) as i32 as f32
            / self.pixels_per_point
    }

    /// `span` on whole pixels, at least `least_width` wide, and cut off just outside the chart.
    pub fn rect(&self, span: Span, y: Rangef, least_width: f32) -> Rect {
        let edge = |at_ns| self.snap(self.x.expand(8.0).clamp(self.x_of(at_ns)));
        let left = edge(span.start_ns);
        Rect::from_x_y_ranges(left..=edge(span.end_ns).max(left + least_width), y)
    }
}
