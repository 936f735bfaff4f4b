//! Lays bars that may overlap out into rows in which they do not.

use std::cmp::Reverse;

use super::{Bar, Row};

/// More overlap than this shares rows, so that one lane cannot fill the screen many times over.
const MAX_ROWS: usize = 32;

/// Puts each bar into the first row that is free. A nested call lands under its caller.
pub(super) fn stack(mut bars: Vec<Bar>) -> Vec<Row> {
    sort(&mut bars);
    let mut first_end_ns = i64::MIN;
    let mut rows = Vec::<Vec<Bar>>::new();
    // Most lanes need one row, which is therefore made in place.
    bars.retain(|&bar| {
        if bar.span.start_ns >= first_end_ns {
            first_end_ns = bar.span.end_ns;
            return true;
        }
        let end_ns = |row: &Vec<Bar>| row.last().map_or(0, |last| last.span.end_ns);
        match rows.iter().position(|row| end_ns(row) <= bar.span.start_ns) {
            Some(free) => rows[free].push(bar),
            None if rows.len() + 1 < MAX_ROWS => rows.push(vec![bar]),
            None => {
                if let Some(row) = rows.iter_mut().min_by_key(|row| end_ns(row)) {
                    row.push(after(bar, end_ns(row)));
                }
            }
        }
        false
    });
    std::iter::once(bars).chain(rows).map(Row::new).collect()
}

/// One row that covers the union of the bars. Where two overlap, the earlier is shown.
pub(super) fn flatten(mut bars: Vec<Bar>) -> Row {
    sort(&mut bars);
    let mut covered_ns = i64::MIN;
    bars.retain_mut(|bar| {
        let shows = bar.span.start_ns >= covered_ns || bar.span.end_ns > covered_ns;
        *bar = after(*bar, covered_ns);
        covered_ns = bar.span.end_ns;
        shows
    });
    Row::new(bars)
}

fn sort(bars: &mut [Bar]) {
    // The stable sort is linear on what is nearly in order, as a queue's commands are.
    // An instant goes first, so that it fits in front of a bar that starts with it.
    bars.sort_by_key(|bar| {
        (bar.span.start_ns, bar.span.duration_ns() > 0, Reverse(bar.span.end_ns))
    });
}

fn after(mut bar: Bar, earliest_ns: i64) -> Bar {
    bar.span.start_ns = bar.span.start_ns.max(earliest_ns);
    bar.span.end_ns = bar.span.end_ns.max(earliest_ns);
    bar
}
