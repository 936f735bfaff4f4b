//! The tables under the timeline, for the whole run or the measured range.

use clscope_analysis::statistics::TimeRow;
use clscope_analysis::units;
use egui::{Align, Id, Label, Layout, Ui, UiBuilder};

use super::table::{Cell, Column, Table};
use super::{buffers, histogram, matrix, tab};
use crate::Session;
use crate::style::{theme, weak};

/// In a narrower panel the table takes all the room.
const MIN_WIDTH_WITH_HISTOGRAM: f32 = 760.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Tab {
    #[default]
    Kernels,
    Transfers,
    Calls,
    Matrix,
    Buffers,
}

const TABS: [(Tab, &str); 5] = [
    (Tab::Kernels, "Kernels"),
    (Tab::Transfers, "Transfers"),
    (Tab::Calls, "Calls"),
    (Tab::Matrix, "From / to"),
    (Tab::Buffers, "Buffers"),
];

pub fn show(ui: &mut Ui, session: &mut Session) {
    ui.take_available_space();
    let Some(document) = session.active() else { return };
    let tabulated = document.statistics().map(|(version, tabulated)| (version, tabulated.clone()));
    let whole = document.content.as_ref().map(|content| content.trace.span());
    let mut current = ui.data(|data| data.get_temp(ui.scope_id())).unwrap_or_default();
    ui.horizontal(|ui| {
        TABS.into_iter().for_each(|(value, title)| tab(ui, &mut current, value, title));
        if let Some(percent) = document.tabulating() {
            ui.label(weak(format!("Reading the range: {percent}%")));
        }
        let Some((_, Ok(statistics))) = &tabulated else { return };
        let (length, start) = (
            units::duration(statistics.span.duration_ns()),
            units::duration(statistics.span.start_ns),
        );
        let scope = match Some(statistics.span) == whole {
            true => "Whole run. Shift+drag for a range.".into(),
            false => format!("Range of {length}, from {start}"),
        };
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.add(Label::new(weak(scope)).truncate())
        });
    });
    let id = ui.scope_id();
    ui.data_mut(|data| data.insert_temp(id, current));

    // A child, so that what does not fit scrolls and leaves the panel its height.
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(ui.available_rect_before_wrap()));
    let (version, statistics) = match tabulated {
        Some((version, Ok(statistics))) => (version.with(session.active), statistics),
        Some((_, Err(reason))) => return drop(ui.label(weak(reason))),
        None if document.loading().is_some() || document.excerpt().is_some() => return,
        None => return drop(ui.label(weak("Zoom in, or measure a range, for its statistics."))),
    };
    let clicked = match current {
        Tab::Calls | Tab::Matrix | Tab::Buffers if statistics.is_streamed => {
            return drop(
                ui.label(weak("This range is too large for this table. Measure a shorter one.")),
            );
        }
        Tab::Kernels => times(ui, "kernels", &statistics.kernels, version, &session.query),
        Tab::Transfers => times(ui, "transfers", &statistics.transfers, version, &session.query),
        Tab::Calls => times(ui, "calls", &statistics.calls, version, &session.query),
        Tab::Matrix => return matrix::show(ui, &statistics.matrix),
        Tab::Buffers => {
            let view = document.own(session.camera.shown());
            buffers::show(ui, &statistics, version, view, &session.query)
        }
    };
    if let Some(query) = clicked {
        session.query = if session.query == query { String::new() } else { query };
    }
}

/// Returns the search for the row that was clicked.
fn times(
    ui: &mut Ui,
    name: &'static str,
    rows: &[TimeRow],
    version: Id,
    query: &str,
) -> Option<String> {
    let selected = rows.iter().find(|row| row.query == query);
    let Some(charted) = selected.or_else(|| rows.iter().max_by_key(|row| row.total_ns)) else {
        ui.label(weak(format!("No {name} here.")));
        return None;
    };
    let theme = theme(ui);
    let mut rect = ui.max_rect();
    if rect.width() > MIN_WIDTH_WITH_HISTOGRAM {
        rect.max.x -= (rect.width() * 0.27).round();
        histogram::show(ui, ui.max_rect().with_min_x(rect.right() + 18.0), charted);
    }
    let mark = |row: &TimeRow| if row.is_estimate { "~" } else { "" };
    let time = |ns: Option<i64>, mark: &str| {
        ns.map_or(Cell::Unknown, |ns| {
            Cell::Number(ns as f64, format!("{mark}{}", units::duration(ns)))
        })
    };
    let spread = |row: &TimeRow, part: usize| {
        let mark = if row.bytes.is_some() { mark(row) } else { "" };
        time(row.spread_ns.map(|spread_ns| spread_ns[part]), mark)
    };
    let rate = |row: &TimeRow| {
        row.bytes_per_second.map_or(Cell::Unknown, |rate| {
            Cell::Number(rate, format!("{}{}", mark(row), units::rate(rate)))
        })
    };
    let first: [Column<TimeRow>; 3] = [
        ("Name", &|row| Cell::Name(row.name.clone(), theme.kind(row.kind))),
        ("Count", &|row| Cell::number(row.count, units::count)),
        ("Total", &|row| time(row.total_ns, mark(row))),
    ];
    let of_transfers: [Column<TimeRow>; 3] = [
        ("Median", &|row| spread(row, 1)),
        ("Bytes", &|row| {
            row.bytes.map_or(Cell::Unknown, |bytes| Cell::number(bytes, units::bytes))
        }),
        ("Bandwidth", &rate),
    ];
    let of_others: [Column<TimeRow>; 3] = [
        ("Min", &|row| spread(row, 0)),
        ("Median", &|row| spread(row, 1)),
        ("Max", &|row| spread(row, 2)),
    ];
    let columns = [first, if charted.bytes.is_some() { of_transfers } else { of_others }].concat();
    let table = Table { name, columns: &columns, rows, version, sorted_by: 2, trailer: None };
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(rect));
    table.show(ui, |row| row.query == query).map(|row| row.query.clone())
}
