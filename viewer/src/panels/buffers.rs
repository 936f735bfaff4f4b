//! The table of buffers: size, traffic, and where each lived.

use clscope_analysis::statistics::{BufferRow, Statistics};
use clscope_analysis::{MemoryIndex, Place, Span};
use clscope_chart::{Scale, Theme};
use egui::{Align2, Color32, Rect, Sense, TextStyle, Ui};

use super::describe::place_name;
use super::statistics::Shown;
use super::table::{Cell, Column, Table};
use crate::style::theme;

/// Returns the buffer that was clicked.
pub fn show(ui: &mut Ui, statistics: &Statistics, shown: Shown, view: Span) -> Option<MemoryIndex> {
    let name = |row: &BufferRow| statistics.catalog.memory_label(row.memory);
    let bytes = |bytes: u64| Cell::bytes(Some(bytes));
    let columns: [Column<BufferRow>; 8] = [
        ("Name", &|row| Cell::Numbered(row.memory.0, name(row))),
        ("Size", &|row| bytes(row.size_bytes)),
        ("Launches", &|row| Cell::count(row.launches)),
        ("Moved", &|row| bytes(row.all_moved_bytes())),
        ("To device", &|row| bytes(row.moved_bytes[0])),
        ("To host", &|row| bytes(row.moved_bytes[1])),
        ("Inferred", &|row| bytes(row.inferred_bytes)),
        ("Redundant", &|row| Cell::bytes(row.redundant_bytes)),
    ];
    let strip = |ui: &mut Ui, row: &BufferRow| show_stays(ui, row, view, statistics.totals.span);
    let trailer = Some(("Where it lives (inferred)", &strip as _));
    let table = Table {
        name: "buffers",
        columns: &columns,
        rows: &statistics.buffers,
        version: shown.version,
        copies: shown.copies,
        sorted_by: 3,
        trailer,
    };
    table.show(ui, |row| name(row) == shown.query).map(|row| row.memory)
}

fn colour(theme: &Theme, place: Place) -> Color32 {
    match place {
        Place::Host => theme.weak_text.lerp_to_gamma(theme.panel, 0.55),
        Place::Device(device) => theme.category(device.0 as usize),
    }
}

/// Nothing is drawn outside `known`.
fn show_stays(ui: &mut Ui, row: &BufferRow, view: Span, known: Span) {
    let (theme, rect) = (theme(ui), ui.max_rect().shrink2(egui::vec2(0.0, 3.0)));
    let scale = Scale::new(view, rect.x_range(), 1.0);
    let place_at = |x: f32| {
        Some(scale.time_at(x))
            .filter(|&at_ns| known.contains(at_ns))
            .and_then(|at_ns| row.place_at(at_ns))
    };
    let places: Vec<_> =
        (0..rect.width() as u32).map(|x| place_at(rect.left() + x as f32 + 0.5)).collect();
    let mut left = rect.left();
    for stay in places.chunk_by(|a, b| a == b) {
        let part = Rect::from_x_y_ranges(left..=left + stay.len() as f32, rect.y_range());
        left = part.right();
        let Some(place) = stay[0] else { continue };
        let fill = colour(theme, place);
        ui.painter().rect_filled(part, 0, fill);
        if part.width() > 56.0 {
            let font = TextStyle::Small.resolve(ui.style());
            ui.painter().text(
                part.center(),
                Align2::CENTER_CENTER,
                place_name(place),
                font,
                theme.ink_on(fill),
            );
        }
    }
    let response = ui.interact(rect, ui.scope_id().with(row.memory), Sense::hover());
    if let Some(place) = response.hover_pos().and_then(|at| place_at(at.x)) {
        response.on_hover_text_at_pointer(place_name(place));
    }
}
