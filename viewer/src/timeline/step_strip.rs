//! The strip of step times: one bar a step, as high as the step is long.

use clscope_analysis::timeline::{BarKind, Excerpt};
use clscope_analysis::{StepTime, Steps, units};
use clscope_chart::Theme;
use egui::{
    Align2, Button, Color32, CursorIcon, Label, Mesh, Rangef, Rect, Sense, TextStyle, UiBuilder,
    vec2,
};

use super::Pane;
use crate::action::{Action, Visit};
use crate::session::SideTab;
use crate::style::{bold, theme, weak};

pub(super) const HEIGHT: f32 = 48.0;
/// The top of the strip is this many times a usual step, and longer steps are cut off there.
const SCALE_FACTOR: i64 = 2;
/// An outlier takes half as long again as nine in ten of its like.
const OUTLIER_FACTOR: f64 = 1.5;

/// The steps in equal slots, at least a point wide. A slot shows the longest of its steps.
struct Slots<'a> {
    steps: &'a [StepTime],
    x: Rangef,
    count: usize,
}

impl Slots<'_> {
    fn of_step(&self, position: usize) -> usize {
        ((position + 1) * self.count).div_ceil(self.steps.len()) - 1
    }

    fn longest(&self, slot: usize) -> usize {
        let [first, end] = [slot, slot + 1].map(|slot| slot * self.steps.len() / self.count);
        (first..end).max_by_key(|&at| self.steps[at].span.duration_ns()).unwrap_or(first)
    }

    fn x_of(&self, slot: usize) -> Rangef {
        let edge =
            |slot: usize| (self.x.min + self.x.span() * slot as f32 / self.count as f32).round();
        Rangef::new(edge(slot), edge(slot + 1))
    }

    fn at(&self, x: f32) -> usize {
        (((x - self.x.min) / self.x.span() * self.count as f32) as usize).min(self.count - 1)
    }
}

/// Nine in ten steps are shorter. Timing can slow a step down, so timed ones have their own measure.
fn usual_ns(steps: &Steps, is_timed: bool) -> i64 {
    steps.spread_ns[1].max(if is_timed { steps.typical_timed.span.duration_ns() } else { 0 })
}

fn is_outlier(steps: &Steps, step: &StepTime) -> bool {
    step.span.duration_ns() as f64 > usual_ns(steps, step.is_timed) as f64 * OUTLIER_FACTOR
}

fn colour(theme: &Theme, steps: &Steps, step: &StepTime) -> Color32 {
    match step.is_timed {
        _ if is_outlier(steps, step) => theme.warning,
        true => theme.kind(BarKind::Kernel),
        false => theme.weak_text.lerp_to_gamma(theme.canvas, 0.55),
    }
}

fn describe(steps: &Steps, step: &StepTime) -> String {
    format!(
        "Step {}: {}, {}{}{}",
        units::count(step.index + 1),
        units::duration(step.span.duration_ns()),
        units::counted(step.commands.into(), "command"),
        if step.is_timed { "" } else { ", not timed" },
        if is_outlier(steps, step) { ", an outlier" } else { "" },
    )
}

impl Pane<'_> {
    pub(super) fn show_steps(&mut self, rect: Rect, x: Rangef) -> Option<()> {
        let excerpt = self.document().excerpt()?.clone();
        let (steps, plot) = (
            excerpt.report.time_use.steps.as_ref()?,
            Rect::from_x_y_ranges(x, rect.y_range().shrink(4.0)),
        );
        let count = excerpt.steps.len().min((x.span() / 2.0) as usize).max(1);
        let slots = Slots { steps: &excerpt.steps, x, count };
        let strip = self.area(plot, "Step times", Sense::click_and_drag());
        let pressed = strip.interact_pointer_pos().filter(|_| strip.clicked() || strip.dragged());
        if let Some(pointer) = pressed {
            (self.session.active, self.session.side_tab) = (self.index, SideTab::Step);
            self.session.go_to_step(slots.longest(slots.at(pointer.x)));
        }
        self.paint_steps(&excerpt, steps, &slots, plot);
        if let Some(pointer) = strip.hover_pos() {
            let text = describe(steps, &excerpt.steps[slots.longest(slots.at(pointer.x))]);
            strip.on_hover_cursor(CursorIcon::PointingHand).on_hover_text_at_pointer(text);
        }
        self.show_step_buttons(rect.with_max_x(x.min).shrink2(vec2(10.0, 3.0)), steps)
    }

    fn paint_steps(&self, excerpt: &Excerpt, steps: &Steps, slots: &Slots, plot: Rect) {
        let (theme, painter) = (theme(self.ui), self.ui.painter());
        let other = self.other().and_then(|other| other.excerpt()?.report.time_use.steps.as_ref());
        let usual_ns = other.into_iter().chain([steps]).map(|own| usual_ns(own, true)).max();
        let top_ns = usual_ns.unwrap_or(0).saturating_mul(SCALE_FACTOR).max(1);
        let y_of = |ns: i64| {
            plot.bottom() - (plot.height() * (ns as f32 / top_ns as f32).min(1.0)).max(1.0).round()
        };
        painter.rect_filled(plot, 0, theme.canvas);

        let view = self.document().own(self.session.camera.shown());
        let first = excerpt.steps.partition_point(|step| step.span.end_ns <= view.start_ns);
        let end = excerpt.steps.partition_point(|step| step.span.start_ns < view.end_ns);
        let mut mesh = Mesh::default();
        if first < end {
            let x = slots.x_of(slots.of_step(first)).min..=slots.x_of(slots.of_step(end - 1)).max;
            mesh.add_colored_rect(
                Rect::from_x_y_ranges(x, plot.y_range()),
                theme.accent.gamma_multiply(0.14),
            );
        }
        for slot in 0..slots.count {
            let (step, mut x) = (&excerpt.steps[slots.longest(slot)], slots.x_of(slot));
            x.max -= if slots.x.span() >= 5.0 * slots.count as f32 { 1.0 } else { 0.0 };
            let bar = Rect::from_x_y_ranges(x, y_of(step.span.duration_ns())..=plot.bottom());
            mesh.add_colored_rect(bar, colour(theme, steps, step));
        }
        painter.add(mesh);
        painter.hline(
            plot.x_range(),
            y_of(steps.median_ns) + 0.5,
            (1.0, theme.text.gamma_multiply(0.35)),
        );
        painter.rect_stroke(plot, 0, (1.0, theme.border), egui::StrokeKind::Inside);
        if let Some(position) = self.document().step_position() {
            let chosen = Rect::from_x_y_ranges(slots.x_of(slots.of_step(position)), plot.y_range());
            painter.rect_stroke(chosen, 0, (1.5, theme.text), egui::StrokeKind::Outside);
        }
        let key = match steps.measured_count < steps.count {
            true => format!("median {}; blue steps were timed", units::duration(steps.median_ns)),
            false => format!("median {}", units::duration(steps.median_ns)),
        };
        let key =
            painter.layout_no_wrap(key, TextStyle::Small.resolve(self.ui.style()), theme.weak_text);
        let place =
            Align2::RIGHT_TOP.align_size_within_rect(key.size(), plot.shrink2(vec2(6.0, 1.0)));
        painter.rect_filled(place.expand2(vec2(3.0, 0.0)), 2, theme.canvas.gamma_multiply(0.75));
        painter.galley(place.min, key, theme.weak_text);
    }

    fn show_step_buttons(&mut self, rect: Rect, steps: &Steps) -> Option<()> {
        let step = self.document().step()?;
        let mut ui = self.ui.new_child(UiBuilder::new().max_rect(rect));
        ui.shrink_clip_rect(rect.expand(3.0));
        ui.spacing_mut().item_spacing = vec2(3.0, 2.0);
        ui.spacing_mut().button_padding = vec2(6.0, 1.0);
        ui.horizontal(|ui| {
            ui.label(bold(format!("Step {}", units::count(step.index + 1))));
            let [count, length] =
                [units::count(steps.count), units::duration(step.span.duration_ns())];
            ui.add(Label::new(weak(format!("of {count}, {length}")).small()).truncate());
        });
        let buttons = [
            ("←", Visit::Previous),
            ("→", Visit::Next),
            ("Typical", Visit::Typical),
            ("Slowest", Visit::Slowest),
        ];
        ui.horizontal(|ui| {
            for (text, visit) in buttons {
                let button = ui.add(Button::new(egui::RichText::new(text).small()));
                if button.on_hover_text(Action::Visit(visit).hint(ui.ctx())).clicked() {
                    self.session.active = self.index;
                    self.session.visit(visit);
                }
            }
        });
        Some(())
    }
}
