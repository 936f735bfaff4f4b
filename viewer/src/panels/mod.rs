//! The sidebar with findings and details, and the tables under the timeline.

mod buffers;
mod describe;
mod findings;
mod histogram;
mod matrix;
mod sheet;
mod statistics;
mod table;

use egui::{Button, Color32, Margin, Panel, Rect, ScrollArea, Sense, Ui, vec2};

pub use findings::severity_colour;
pub use sheet::Sheet;

use crate::style::{bold, panel_frame, theme, weak};
use crate::{Session, Settings};

pub fn show(ui: &mut Ui, session: &mut Session, settings: &mut Settings) {
    if session.active().is_none_or(|document| document.content.is_none()) {
        return;
    }
    let room = ui.available_size();
    if settings.show_sidebar {
        let panel = Panel::right("sidebar").frame(panel_frame(ui, Margin::symmetric(10, 4)));
        let panel = panel
            .default_size(settings.sidebar_width)
            .size_range(240.0..=(room.x * 0.5).max(240.0));
        settings.sidebar_width =
            panel.resizable(true).show(ui, |ui| sidebar(ui, session)).response.rect.width();
    }
    // Two stacked traces need the height, in a small window.
    if settings.show_tables && room.y > 380.0 * session.documents.len() as f32 {
        let panel = Panel::bottom("tables").frame(panel_frame(ui, Margin::symmetric(10, 4)));
        let panel = panel.default_size(settings.tables_height).size_range(110.0..=room.y * 0.65);
        settings.tables_height = panel
            .resizable(true)
            .show(ui, |ui| statistics::show(ui, session))
            .response
            .rect
            .height();
    }
}

fn sidebar(ui: &mut Ui, session: &mut Session) {
    let count = session
        .active()
        .filter(|active| !active.is_live())
        .and_then(|active| Some(active.excerpt()?.findings().len()));
    let findings = count
        .filter(|&count| count > 0)
        .map_or("Findings".into(), |count| format!("Findings ({count})"));
    ui.horizontal(|ui| {
        tab(ui, &mut session.shows_details, false, &findings);
        tab(ui, &mut session.shows_details, true, "Details");
    });
    ui.add_space(3.0);
    let area = ScrollArea::vertical().id_salt(session.shows_details).auto_shrink(false);
    area.show(ui, |ui| {
        if session.shows_details { details(ui, session) } else { findings::show(ui, session) }
    });
}

fn details(ui: &mut Ui, session: &mut Session) {
    let sheet =
        session.active().and_then(|document| Sheet::of(document.excerpt()?, document.selected?));
    match sheet {
        Some(sheet) => sheet.show(ui).into_iter().for_each(|item| session.go_to_item(item)),
        None => {
            drop(ui.label(weak("Click a bar to see what it is, and why it started when it did.")))
        }
    }
}

fn tab<T: PartialEq>(ui: &mut Ui, current: &mut T, value: T, title: &str) {
    let is_current = *current == value;
    let text = if is_current { bold(title) } else { bold(title).weak() };
    let response = ui.add(Button::new(text).frame(false).min_size(vec2(0.0, 24.0)));
    if is_current {
        let rule = response.rect.with_min_y(response.rect.bottom() - 2.0);
        ui.painter().rect_filled(rule, 1, theme(ui).accent);
    }
    if response.clicked() {
        *current = value;
    }
    ui.add_space(6.0);
}

/// A small square of colour in a line of text.
pub fn swatch(ui: &mut Ui, colour: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 16.0), Sense::hover());
    ui.painter().rect_filled(Rect::from_center_size(rect.center(), vec2(9.0, 9.0)), 2, colour);
}
