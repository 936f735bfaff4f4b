//! The curves under the lanes: bandwidth, memory and queue depth.

use clscope_analysis::timeline::{BarKind, Curve, Excerpt, Gauges};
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
        all.into_iter().filter(|gauge| gauge.peak([scene.excerpt]) > 0).collect()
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
        format!("max {}", self.format(self.peak([scene.excerpt, scene.remarks.other])))
    }

    /// Fills each column up to its mean, so that ink follows the share, under a line for its peak.
    pub(crate) fn draw(self, scene: &Scene, layer: &mut Layer, y: Rangef, scale: Scale) {
        let Some(excerpt) = scene.excerpt else { return };
        let y = Rangef::new(y.min + 3.0, y.max + 1.0);
        let points_per_unit =
            f64::from(y.span()) / self.peak([Some(excerpt), scene.remarks.other]) as f64;
        let height = |value: f64| scale.snap((value * points_per_unit) as f32);
        for (kind, curve) in self.curves(&excerpt.gauges).into_iter().filter(|own| own.1.peak() > 0)
        {
            let (colour, raster) = (scene.theme.kind(kind), scale.raster());
            let columns = curve.sample(raster).zip(curve.means(raster)).zip(0..);
            for ((peak, mean), pixel) in columns.filter(|((peak, _), _)| *peak > 0) {
                let (x, peak, mean) =
                    (scale.column_x(pixel), height(peak as f64).max(1.0), height(mean));
                if mean > 0.0 {
                    layer.fill(
                        Rect::from_x_y_ranges(x, y.max - mean..=y.max),
                        colour.gamma_multiply(0.3),
                    );
                }
                let line = Rect::from_x_y_ranges(x, y.max - peak..=y.max - peak + 1.0);
                layer.fill(
                    line,
                    if peak > mean + 2.0 { colour.gamma_multiply(0.5) } else { colour },
                );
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

    fn peak<const N: usize>(self, runs: [Option<&Excerpt>; N]) -> u64 {
        let curves = runs.into_iter().flatten().flat_map(|excerpt| self.curves(&excerpt.gauges));
        curves.map(|(_, curve)| curve.peak()).max().unwrap_or(0)
    }

    fn format(self, value: u64) -> String {
        match self {
            Self::Bandwidth => units::rate(value as f64),
            Self::Memory => units::bytes(value),
            Self::QueueDepth => units::count(value),
        }
    }
}
