//! The strip that shows the whole run, and where in it the view is.

use clscope_analysis::timeline::{Lane, Piece};
use clscope_analysis::{PhaseKind, Span, units};
use emath::{Align, Rangef, Rect};

use crate::bars::Bars;
use crate::{DrawList, Font, Layer, Scale, Scene};

/// `scale` spans the whole run.
pub fn minimap(scene: &Scene, scale: Scale, y: Rangef, view: Span) -> DrawList {
    let theme = scene.theme;
    let rect = Rect::from_x_y_ranges(scale.x, y);
    let mut layer = Layer::new(rect);
    layer.fill(rect, theme.canvas);
    let mut bars = Bars { scene, scale, layer: &mut layer, wide_commands: &mut Vec::new() };
    for row in scene.whole.rows(Lane::Activity) {
        row.sample(scale.raster(), &mut |piece| {
            if let Piece::Column(column) = piece {
                bars.stack(column, y.shrink(2.0), 0.8);
            }
        });
    }

    let mut window = scale.rect(view, y, 4.0);
    window = window.translate(emath::vec2((rect.right() - window.right()).min(0.0), 0.0));
    let shade = theme.panel.gamma_multiply(0.6);
    layer.fill(rect.with_max_x(window.left()), shade);
    layer.fill(rect.with_min_x(window.right()), shade);
    draw_phases(scene, &mut layer, scale, y);
    layer.outline(rect, 1.0, theme.border);
    layer.outline(window, 1.0, theme.accent);
    vec![layer]
}

/// Names the phases around the loop, and marks where each ends.
fn draw_phases(scene: &Scene, layer: &mut Layer, scale: Scale, y: Rangef) {
    let phases = scene
        .excerpt
        .filter(|own| own.is_whole())
        .map_or(&[][..], |own| &own.report.time_use.phases);
    for phase in phases {
        let rect = scale.rect(phase.span, y, 0.0);
        layer.fill(rect.with_min_x(rect.right() - 1.0), scene.theme.weak_text);
        let name = match phase.kind {
            PhaseKind::Startup => "start-up",
            PhaseKind::Shutdown => "shutdown",
            _ => continue,
        };
        let label = format!("{name}, {}", units::duration(phase.span.duration_ns()));
        if Font::SMALL.width(&label) + 8.0 < rect.width() {
            layer.text(rect, Align::Center, &label, Font::SMALL, scene.theme.weak_text);
        }
    }
}
