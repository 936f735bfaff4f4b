//! The time ruler: round ticks, counted from a base time once their labels would grow long.

use emath::{Align, Rangef, Rect};

use crate::{Font, Layer, Scale, Theme};

const MIN_TICK_SPACING: f64 = 96.0;
/// Labels count from a base once they would need more digits than this has.
const MAX_STEPS_FROM_BASE: i64 = 100_000;
const UNITS: [(i64, &str); 4] = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs"), (1, "ns")];

pub(crate) struct Ruler {
    scale: Scale,
    step_ns: i64,
    base_ns: i64,
}

impl Ruler {
    pub(crate) fn new(scale: Scale) -> Self {
        let least_ns =
            ((scale.point_ns() * MIN_TICK_SPACING) as i64).clamp(1, i64::MAX / 1_000_000);
        let decade_ns = 10i64.pow(least_ns.ilog10());
        let steps = [1, 2, 5].map(|factor| factor * decade_ns);
        let step_ns = steps.into_iter().find(|&step| step >= least_ns).unwrap_or(decade_ns * 10);
        let base_ns = if scale.span.end_ns / decade_ns < MAX_STEPS_FROM_BASE {
            0
        } else {
            let round_ns = 1000i64.pow(step_ns.ilog(1000) + 1);
            scale.span.start_ns / round_ns * round_ns
        };
        Self { scale, step_ns, base_ns }
    }

    fn ticks_ns(&self) -> impl Iterator<Item = i64> {
        let span = self.scale.span;
        let first = (span.start_ns + self.step_ns - 1) / self.step_ns;
        (first..=span.end_ns / self.step_ns).map(|tick| tick * self.step_ns)
    }

    fn label(&self, at_ns: i64) -> String {
        let furthest_ns = self.scale.span.end_ns - self.base_ns;
        let unit = UNITS.into_iter().find(|unit| unit.0 <= furthest_ns).unwrap_or(UNITS[3]);
        let sign = if self.base_ns > 0 { "+" } else { "" };
        format!("{sign}{}", in_unit(at_ns - self.base_ns, unit, self.step_ns))
    }

    fn line(&self, at_ns: i64, y: Rangef) -> Rect {
        let x = self.scale.snap(self.scale.x_of(at_ns));
        Rect::from_x_y_ranges(x..=x + self.scale.pixel(), y)
    }

    /// Draws into `rect`, with the base time to the left of the scale.
    pub(crate) fn draw(&self, layer: &mut Layer, rect: Rect, theme: &Theme) {
        for at_ns in self.ticks_ns() {
            let tick = self.line(at_ns, Rangef::new(rect.top() + 5.0, rect.bottom()));
            layer.fill(tick, theme.border);
            let (label, room) = (self.label(at_ns), rect.with_min_x(tick.left() + 5.0));
            if Font::SMALL.width(&label) < room.width() {
                layer.text(room, Align::Min, &label, Font::SMALL, theme.weak_text);
            }
        }
        if self.base_ns > 0 {
            let room = rect.with_max_x(self.scale.x.min - 8.0);
            layer.text(room, Align::Max, &exact_time(self.base_ns), Font::SMALL, theme.text);
        }
    }

    pub(crate) fn draw_grid(&self, layer: &mut Layer, y: Rangef, theme: &Theme) {
        self.ticks_ns().for_each(|at_ns| layer.fill(self.line(at_ns, y), theme.grid));
    }
}

/// An instant to the nanosecond: `3600.000 120 045 s`.
pub fn exact_time(at_ns: i64) -> String {
    let [ms, us, ns] = [1_000_000, 1_000, 1].map(|unit_ns| at_ns / unit_ns % 1000);
    format!("{}.{ms:03} {us:03} {ns:03} s", at_ns / 1_000_000_000)
}

/// With just enough decimals to tell steps of `step_ns` apart.
fn in_unit(ns: i64, (unit_ns, unit): (i64, &str), step_ns: i64) -> String {
    let decimals = unit_ns.ilog10().saturating_sub(step_ns.ilog10());
    let (whole, fraction) = (ns / unit_ns, ns % unit_ns / (unit_ns / 10i64.pow(decimals)));
    match decimals as usize {
        0 => format!("{whole} {unit}"),
        width => format!("{whole}.{fraction:0width$} {unit}"),
    }
}

#[cfg(test)]
mod tests {
    use clscope_analysis::Span;

    use super::*;

    fn ruler(start_ns: i64, length_ns: i64) -> Ruler {
        let span = Span::new(start_ns, start_ns + length_ns);
        Ruler::new(Scale::new(span, Rangef::new(0.0, 1000.0), 1.0))
    }

    fn first_labels(ruler: &Ruler) -> Vec<String> {
        ruler.ticks_ns().take(2).map(|at_ns| ruler.label(at_ns)).collect()
    }

    #[test]
    fn labels_are_round_and_share_a_unit() {
        assert_eq!(first_labels(&ruler(0, 2_000_000)), ["0.0 ms", "0.2 ms"]);
        assert_eq!(first_labels(&ruler(1_500_000_000, 40_000_000)), ["1.500 s", "1.505 s"]);
    }

    #[test]
    fn nanoseconds_are_exact_an_hour_in() {
        let start_ns = 3_600_000_123_450;
        let ruler = ruler(start_ns, 20);
        assert_eq!(exact_time(ruler.base_ns), "3600.000 123 000 s");
        assert_eq!(first_labels(&ruler), ["+450 ns", "+451 ns"]);
        assert_eq!(ruler.scale.x_of(start_ns + 7), 350.0);
        assert_eq!(ruler.scale.time_at(350.0), start_ns + 7);
    }
}
