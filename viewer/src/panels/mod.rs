//! The sidebar with findings and details, and the tables under the timeline.

mod buffers;
mod changes;
mod describe;
mod findings;
mod histogram;
mod list;
mod matrix;
mod routes;
mod sheet;
mod statistics;
mod step;
mod table;
mod tsv;

use egui::{Button, Color32, Margin, Panel, Rect, ScrollArea, Sense, Ui, vec2};

pub use findings::severity_colour;
pub use sheet::Sheet;

use crate::session::SideTab;
use crate::style::{bold, panel_frame, theme, weak};
use crate::{Session, Settings};

/// What the tables leave to each trace, unless they would get less than their own least.
const MIN_CHART_HEIGHT: f32 = 285.0;
const MIN_TABLES_HEIGHT: f32 = 110.0;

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
    // In a low window, a prediction takes the place of the tables.
    let is_predicting = session.active().is_some_and(|own| own.predicted().is_some());
    if settings.show_tables
        && !(is_predicting && room.y < 3.0 * MIN_CHART_HEIGHT && !session.wants_table_copied)
    {
        let least_charts = MIN_CHART_HEIGHT * session.documents.len() as f32;
        let panel = Panel::bottom("tables").frame(panel_frame(ui, Margin::symmetric(10, 4)));
        let heights = MIN_TABLES_HEIGHT..=(room.y - least_charts).max(MIN_TABLES_HEIGHT);
        let panel = panel.default_size(settings.tables_height).size_range(heights);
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
    let has_steps = session.active().is_some_and(|active| active.step().is_some());
    let tabs = [
        (session.documents.len() > 1).then_some((SideTab::Changes, "Changes")),
        Some((SideTab::Findings, findings.as_str())),
        has_steps.then_some((SideTab::Step, "Step")),
        Some((SideTab::Details, "Details")),
    ];
    ui.horizontal(|ui| {
        for (value, title) in tabs.into_iter().flatten() {
            tab(ui, &mut session.side_tab, value, title);
        }
    });
    ui.add_space(3.0);
    let area = ScrollArea::vertical().id_salt(session.side_tab).auto_shrink(false);
    area.show(ui, |ui| match session.side_tab {
        SideTab::Findings => findings::show(ui, session),
        SideTab::Step => step::show(ui, session),
        SideTab::Details => details(ui, session),
        SideTab::Changes => changes::show(ui, session),
    });
}

/// Of the selected bar, or else the measured range, or the chosen buffer, or the whole run.
fn details(ui: &mut Ui, session: &mut Session) {
    let Some(document) = session.active() else { return };
    let of_item = document.selected.and_then(|item| Sheet::of(document.excerpt()?, item));
    let of_buffer = || {
        let buffer = document.buffer.filter(|_| session.range.is_none())?;
        Some(Sheet::of_buffer(document.excerpt()?, buffer, document.derived.moves.of(&buffer)?))
    };
    let of_span = || {
        let statistics = document.statistics()?.1.as_ref().ok()?;
        Some(Sheet::of_span(
            &statistics.catalog,
            &statistics.totals,
            document.content.as_ref()?.trace.losses.is_empty(),
        ))
    };
    if of_item.is_none() && document.buffer.is_none() && session.range.is_none() {
        ui.label(weak("Click a bar to see what it is, and why it started when it did."));
    }
    let clicked = of_item.or_else(of_buffer).or_else(of_span).and_then(|sheet| sheet.show(ui));
    clicked.into_iter().for_each(|item| session.go_to_item(item));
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
