//! What the window shows without a trace.

use clscope_analysis::timeline::BarKind;
use egui::{Button, Label, Rect, RichText, ScrollArea, Sense, Ui, UiBuilder, vec2};

use crate::action::Action;
use crate::style::{bold, theme, weak};
use crate::{App, Source};

const WIDTH: f32 = 460.0;

pub fn show(ui: &mut Ui, app: &mut App) -> Option<Action> {
    let all = ui.max_rect();
    let rect = all.shrink2(vec2((all.width() - WIDTH).max(0.0) / 2.0, 0.0));
    let ui = &mut ui
        .new_child(UiBuilder::new().max_rect(rect.with_min_y(all.top() + all.height() * 0.14)));
    emblem(ui);
    ui.label(bold("clscope").size(30.0));
    ui.label(weak("See where an OpenCL program's time goes, and what to change.").size(14.0));
    ui.add_space(18.0);
    let opens = ui.horizontal(|ui| buttons(ui, app)).inner;
    ui.add_space(18.0);
    ui.label(weak("Or drop a trace here. To record one:"));
    ui.label(RichText::new("clscope record -- ./your-program").monospace().size(13.0));
    ui.add_space(18.0);
    ScrollArea::vertical().show(ui, |ui| recent(ui, app));
    opens.then_some(Action::Open)
}

/// Returns whether the user wants to open a file.
fn buttons(ui: &mut Ui, app: &mut App) -> bool {
    let (theme, size) = (theme(ui), vec2(150.0, 32.0));
    let label = if app.files.is_recording_demo() { "Recording…" } else { "Run the demo" };
    let demo = Button::new(bold(label).color(theme.ink_on(theme.accent))).fill(theme.accent);
    if ui.add_enabled_ui(!app.files.is_busy(), |ui| ui.add_sized(size, demo)).inner.clicked() {
        app.files.record_demo(ui.ctx());
    }
    ui.add_sized(size, Button::new("Open a trace…")).clicked()
}

fn recent(ui: &mut Ui, app: &mut App) {
    for (position, path) in app.settings.recent().filter(|path| path.exists()).enumerate() {
        if position == 0 {
            ui.label(bold("Recent"));
        }
        ui.horizontal(|ui| {
            if ui.link(path.file_name().unwrap_or_default().to_string_lossy()).clicked() {
                app.session.open(ui.ctx(), Source::Files(vec![path.into()]));
            }
            ui.add(Label::new(weak(path.parent().unwrap_or(path).to_string_lossy())).truncate());
        });
    }
}

/// Three queues whose uploads, kernels and downloads overlap.
fn emblem(ui: &mut Ui) {
    let (rect, _) = ui.allocate_exact_size(vec2(130.0, 44.0), Sense::hover());
    for queue in 0..3u8 {
        let mut corner = rect.min + vec2(22.0, 13.0) * f32::from(queue);
        for (kind, width) in
            [(BarKind::Upload, 20.0), (BarKind::Kernel, 42.0), (BarKind::Download, 14.0)]
        {
            ui.painter().rect_filled(
                Rect::from_min_size(corner, vec2(width, 10.0)),
                2,
                theme(ui).kind(kind),
            );
            corner.x += width + 2.0;
        }
    }
}
