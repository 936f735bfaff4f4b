//! The curves under the lanes: bandwidth, memory and queue depth.

use clscope_analysis::timeline::{BarKind, Curve, Gauges};
use clscope_analysis::{Direction, units};
use emath::{Rangef, Rect};

use crate::{Layer, Scale, Scene};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    Bandwidth,
    Memory,
    QueueDepth,
}

impl Gauge {
    /// Those that are ever above zero. An overview has none.
    pub(crate) fn all_in(scene: &Scene) -> Vec<Self> {
        let all = [Self::Bandwidth, Self::Memory, Self::QueueDepth];
        all.into_iter().filter(|gauge| gauge.peak(scene) > 0).collect()
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Bandwidth => "bandwidth",
            Self::Memory => "allocated",
            Self::QueueDepth => "queue depth",
        }
    }

    /// The name and value of each of its curves at one time.
    pub fn readings(self, gauges: &Gauges, at_ns: i64) -> Vec<(&'static str, String)> {
        let name = |kind: BarKind| if self == Self::Bandwidth { kind.name() } else { self.label() };
        let curves = self.curves(gauges).into_iter().filter(|(_, curve)| curve.peak() > 0);
        curves.map(|(kind, curve)| (name(kind), self.format(curve.value_at(at_ns)))).collect()
    }

    pub(crate) fn peak_label(self, scene: &Scene) -> String {
        format!("max {}", self.format(self.peak(scene)))
    }

    pub(crate) fn draw(self, scene: &Scene, layer: &mut Layer, y: Rangef, scale: Scale) {
        let Some(excerpt) = scene.excerpt else { return };
        let (y, peak) = (Rangef::new(y.min + 3.0, y.max + 1.0), self.peak(scene) as f32);
        for (kind, curve) in self.curves(&excerpt.gauges) {
            let colour = scene.theme.kind(kind);
            let mut last_top = None;
            for (value, pixel) in curve.sample(scale.raster()).zip(0..) {
                let height = scale.snap(value as f32 / peak * y.span()).max(1.0);
                let top = if value > 0 { y.max - height } else { y.max };
                let (x, before) = (scale.column_x(pixel), last_top.replace(top).unwrap_or(top));
                if value > 0 {
                    layer.fill(Rect::from_x_y_ranges(x, top..=y.max), colour.gamma_multiply(0.22));
                }
                if value > 0 || before != top {
                    let edge = top.min(before)..=(top.max(before) + 1.0).min(y.max);
                    layer.fill(Rect::from_x_y_ranges(x, edge), colour);
                }
            }
        }
    }

    /// Each with the kind whose colour it takes.
    fn curves(self, gauges: &Gauges) -> Vec<(BarKind, &Curve)> {
        match self {
            Self::Bandwidth => Direction::ALL
                .map(BarKind::of_transfer)
                .into_iter()
                .zip(&gauges.bytes_per_second)
                .collect(),
            Self::Memory => vec![(BarKind::Untimed, &gauges.allocated_bytes)],
            Self::QueueDepth => vec![(BarKind::Callback, &gauges.pending_commands)],
        }
    }

    fn peak(self, scene: &Scene) -> u64 {
        let curves = scene.excerpt.map(|excerpt| self.curves(&excerpt.gauges));
        curves.into_iter().flatten().map(|(_, curve)| curve.peak()).max().unwrap_or(0)
    }

    fn format(self, value: u64) -> String {
        match self {
            Self::Bandwidth => units::rate(value as f64),
            Self::Memory => units::bytes(value),
            Self::QueueDepth => units::count(value),
        }
    }
}
