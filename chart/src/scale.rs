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
}

impl Scale {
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
        Raster { span: self.span, pixels: (self.x.span() * self.pixels_per_point).round() as u32 }
    }

    pub(crate) fn pixel(&self) -> f32 {
        self.pixels_per_point.recip()
    }

    pub(crate) fn pixel_x(&self, pixel: u32) -> Rangef {
        let edge = |pixel: u32| self.x.min + pixel as f32 * self.pixel();
        Rangef::new(edge(pixel), edge(pixel + 1))
    }

    pub(crate) fn snap(&self, points: f32) -> f32 {
        (points * self.pixels_per_point).round() / self.pixels_per_point
    }

    /// `span` on whole pixels, at least `least_width` wide, and cut off just outside the chart.
    pub fn rect(&self, span: Span, y: Rangef, least_width: f32) -> Rect {
        let edge = |at_ns| self.snap(self.x.expand(8.0).clamp(self.x_of(at_ns)));
        let left = edge(span.start_ns);
        Rect::from_x_y_ranges(left..=edge(span.end_ns).max(left + least_width), y)
    }
}
