//! The tables under the timeline, for the whole run or the measured range.

use clscope_analysis::statistics::{Statistics, TimeRow};
use clscope_analysis::timeline::{Excerpt, Item};
use clscope_analysis::{MemoryIndex, units};
use egui::{Align, Id, Label, Layout, Ui, UiBuilder};

use super::table::{Cell, Column, Table};
use super::{buffers, histogram, list, matrix, routes, tab};
use crate::action::Action;
use crate::session::{SideTab, TableTab};
use crate::style::{theme, weak};
use crate::{Document, Session};

/// In a narrower panel the table takes all the room.
const MIN_WIDTH_WITH_HISTOGRAM: f32 = 640.0;

const TABS: [(TableTab, &str); 6] = [
    (TableTab::Kernels, "Kernels"),
    (TableTab::Transfers, "Transfers"),
    (TableTab::Calls, "Calls"),
    (TableTab::Matrix, "From / to"),
    (TableTab::Buffers, "Buffers"),
    (TableTab::List, "List"),
];

/// How a table is shown in this frame.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// Changes whenever the rows do.
    pub version: Id,
    /// The search, whose row is selected.
    pub query: &'a str,
    pub copies: bool,
}

enum Clicked {
    Search(String),
    Buffer(MemoryIndex),
    Item(Item),
}

pub fn show(ui: &mut Ui, session: &mut Session) {
    ui.take_available_space();
    ui.horizontal(|ui| heading(ui, session));
    let copies = std::mem::take(&mut session.wants_table_copied);
    // A child, so that what does not fit scrolls and leaves the panel its height.
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(ui.available_rect_before_wrap()));
    if session.table_tab == TableTab::List {
        return list::show(ui, session, copies);
    }
    let Some(document) = session.active() else { return };
    let (version, tables) = match document.statistics() {
        Some((version, Ok(tables))) => (version.with(session.active), tables.clone()),
        Some((_, Err(reason))) => return drop(ui.label(weak(reason))),
        None if document.loading().is_some() || document.excerpt().is_some() => return,
        None => return drop(ui.label(weak("Zoom in, or measure a range, for its statistics."))),
    };
    let (statistics, shown) = (&*tables, Shown { version, query: &session.query, copies });
    let (query, buffer) = match table(ui, session, document, statistics, shown) {
        None => return,
        Some(Clicked::Item(item)) => return session.show_item(item),
        Some(Clicked::Search(query)) => (query, None),
        Some(Clicked::Buffer(buffer)) => (statistics.catalog.memory_label(buffer), Some(buffer)),
    };
    session.query = if session.query == query { String::new() } else { query };
    let buffer = buffer.filter(|_| !session.query.is_empty());
    session.documents[session.active].buffer = buffer;
    if buffer.is_some() {
        session.select(None);
        session.side_tab = SideTab::Details;
    }
}

fn heading(ui: &mut Ui, session: &mut Session) {
    TABS.into_iter().for_each(|(value, title)| tab(ui, &mut session.table_tab, value, title));
    if session.table_tab == TableTab::List {
        ui.selectable_value(&mut session.listing.of_calls, false, "of commands");
        ui.selectable_value(&mut session.listing.of_calls, true, "of calls");
    }
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        let copy = ui.button("Copy table").on_hover_text(Action::CopyTable.hint(ui.ctx()));
        session.wants_table_copied |= copy.clicked();
        let scope = session.active().and_then(|document| scope(document, session.table_tab));
        ui.add(Label::new(weak(scope.unwrap_or_default())).truncate());
    });
}

/// What the table covers.
fn scope(document: &Document, tab: TableTab) -> Option<String> {
    if let Some(percent) = document.tabulating() {
        return Some(format!("Reading the range: {percent}%"));
    }
    if let (TableTab::List, Some((_, items))) = (tab, document.derived.list.latest()) {
        return Some(list::scope(items.len()));
    }
    let span = document.statistics()?.1.as_ref().ok()?.totals.span;
    let [length, start] = [span.duration_ns(), span.start_ns].map(units::duration);
    Some(match span == document.content.as_ref()?.trace.span() {
        true => "Whole run. Shift+drag for a range.".into(),
        false => format!("Range of {length}, from {start}"),
    })
}

fn table(
    ui: &mut Ui,
    session: &Session,
    document: &Document,
    statistics: &Statistics,
    shown: Shown,
) -> Option<Clicked> {
    let excerpt = document.excerpt().map(AsRef::as_ref);
    let (name, rows) = match session.table_tab {
        TableTab::Kernels => ("kernels", &statistics.kernels),
        TableTab::Transfers => ("transfers", &statistics.transfers),
        _ if statistics.is_streamed => {
            ui.label(weak("This range is too large for this table. Measure a shorter one."));
            return None;
        }
        TableTab::Calls | TableTab::List => ("calls", &statistics.calls),
        TableTab::Buffers => {
            let view = document.own(session.camera.shown());
            return buffers::show(ui, statistics, shown, view).map(Clicked::Buffer);
        }
        TableTab::Matrix => {
            if shown.copies {
                matrix::copy(ui, &statistics.matrix);
            }
            ui.columns_const(|[left, right]| {
                matrix::show(left, &statistics.matrix);
                excerpt
                    .zip(document.derived.routes.of(&()))
                    .map(|own| routes::show(right, own.0, own.1))
            });
            return None;
        }
    };
    let selected = rows.iter().find(|row| row.query == shown.query);
    let Some(charted) = selected.or_else(|| rows.iter().max_by_key(|row| row.total_ns)) else {
        ui.label(weak(format!("No {name} here.")));
        return None;
    };
    let (mut rect, mut slowest) = (ui.max_rect(), None);
    if rect.width() > MIN_WIDTH_WITH_HISTOGRAM {
        rect.max.x -= (rect.width() * 0.3).round();
        let loaded = excerpt.filter(|own| own.timeline.covers(statistics.totals.span));
        let place = ui.max_rect().with_min_x(rect.right() + 18.0);
        let limit_ns = histogram::show(ui, place, charted, loaded.is_some());
        slowest = loaded
            .zip(limit_ns)
            .and_then(|(own, ns)| own.longest_of(charted, statistics.totals.span, ns));
    }
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(rect));
    times(ui, name, rows, excerpt, shown).map(Clicked::Search).or(slowest.map(Clicked::Item))
}

/// Returns the search for the row that was clicked.
fn times(
    ui: &mut Ui,
    name: &'static str,
    rows: &[TimeRow],
    excerpt: Option<&Excerpt>,
    shown: Shown,
) -> Option<String> {
    let (theme, Shown { version, query, copies }) = (theme(ui), shown);
    let spread = |row: &TimeRow, part: usize| {
        Cell::time(
            row.spread_ns.map(|spread_ns| spread_ns[part]),
            row.bytes.is_some() && row.is_estimate,
        )
    };
    let rate = |row: &TimeRow| {
        let mark = if row.is_estimate { "~" } else { "" };
        row.bytes_per_second.map_or(Cell::Unknown, |rate| {
            Cell::Number(rate.round(), "bytes/s", format!("{mark}{}", units::rate(rate)))
        })
    };
    let tail = |row: &TimeRow| Some(excerpt?.distinct_tail(&row.name)?.to_owned());
    let first: [Column<TimeRow>; 3] = [
        ("Name", &|row| Cell::Name(row.name.clone(), tail(row), theme.kind(row.kind))),
        ("Count", &|row| Cell::count(row.count)),
        ("Total", &|row| Cell::time(row.total_ns, row.is_estimate)),
    ];
    let of_transfers: [Column<TimeRow>; 3] = [
        ("Median", &|row| spread(row, 1)),
        ("Bytes", &|row| Cell::bytes(row.bytes)),
        ("Bandwidth", &rate),
    ];
    let of_others: [Column<TimeRow>; 3] = [
        ("Min", &|row| spread(row, 0)),
        ("Median", &|row| spread(row, 1)),
        ("Max", &|row| spread(row, 2)),
    ];
    let columns =
        [first, if rows.first()?.bytes.is_some() { of_transfers } else { of_others }].concat();
    let table =
        Table { name, columns: &columns, rows, version, sorted_by: 2, trailer: None, copies };
    table.show(ui, |row| row.query == query).map(|row| row.query.clone())
}
