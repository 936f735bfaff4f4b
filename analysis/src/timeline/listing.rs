//! Commands or calls as a sorted list, and the longest of those that a table's row sums.

use std::collections::{BTreeMap, BTreeSet};

use super::statistics::TimeRow;
use super::{Bar, BarKind, Excerpt, Filter, Item, Lane};
use crate::base::span::Span;
use crate::base::table::{Table, TableIndex};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ListColumn {
    Name,
    Lane,
    #[default]
    Start,
    Duration,
    Bytes,
}

/// What to list, and in which order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// Otherwise commands and inferred transfers.
    pub of_calls: bool,
    pub sorted_by: ListColumn,
    pub descending: bool,
}

#[derive(Clone, Debug)]
pub struct ListRow {
    /// Printable.
    pub name: String,
    pub kind: BarKind,
    pub lane: String,
    pub start_ns: i64,
    /// `None` without a device time.
    pub duration_ns: Option<i64>,
    pub bytes: Option<u64>,
    pub source_line: Option<String>,
}

/// Each name's place in the alphabet.
fn ranks<I: TableIndex>(names: Table<I, String>) -> Table<I, i64> {
    let sorted = BTreeSet::from_iter(names.iter());
    let ranks = BTreeMap::from_iter(sorted.into_iter().zip(0..));
    names.map(|name| ranks[name])
}

impl Excerpt {
    /// The items that pass `filter` and touch `within`. Equal ones stay in order of time.
    pub fn list(&self, listing: Listing, filter: &Filter, within: Span) -> Vec<Item> {
        let run = self.run();
        let filtered = filter.is_active().then(|| filter.apply(self));
        let timeline = filtered.as_ref().unwrap_or(&self.timeline);
        let mut labels = run.operations.map(|_| String::new());
        for (index, command) in run.commands.entries() {
            if listing.sorted_by == ListColumn::Name && labels[command.operation].is_empty() {
                labels[command.operation] = run.label(index);
            }
        }
        let labels = ranks(labels);
        let functions = ranks(run.sites.map(|site| site.function.to_string()));
        let key = |lane: i64, bar: &Bar, item: Item| match (listing.sorted_by, item) {
            (ListColumn::Name, Item::Command(command)) => labels[run.commands[command].operation],
            (ListColumn::Name, Item::Call(call)) => functions[run.calls[call].site],
            (ListColumn::Name, _) => -1,
            (ListColumn::Lane, _) => lane,
            (ListColumn::Start, _) => bar.span.start_ns,
            (ListColumn::Duration, _) => self.duration_ns(item).unwrap_or(-1),
            (ListColumn::Bytes, _) => self.bytes(item).map_or(-1, |bytes| bytes as i64),
        };
        let mut keyed = Vec::new();
        for (lane, number) in timeline.lanes().zip(0..) {
            if matches!(lane, Lane::Thread(_)) != listing.of_calls {
                continue;
            }
            let rows = timeline.rows(lane).iter().filter_map(|row| row.exact());
            for bar in rows.flat_map(|row| row.within(within)) {
                let Some(item) = bar.item() else { continue };
                // A move between two devices has a bar on each.
                if matches!(item, Item::Inferred(_))
                    && self.place(item).is_none_or(|(main_lane, _)| main_lane != lane)
                {
                    continue;
                }
                let key = key(number, bar, item);
                keyed.push((if listing.descending { !key } else { key }, bar.span.start_ns, item));
            }
        }
        keyed.sort_unstable();
        keyed.into_iter().map(|(.., item)| item).collect()
    }

    pub fn list_row(&self, item: Item) -> Option<ListRow> {
        let run = self.run();
        let (lane, bar) = self.place(item)?;
        let (name, call) = match item {
            Item::Command(command) => (run.label(command), Some(run.commands[command].call)),
            Item::Call(call) => (self.label(item), Some(call)),
            Item::Inferred(_) => (bar.kind.name().into(), None),
            Item::Stuck(_) => (self.label(item), None),
        };
        Some(ListRow {
            name,
            kind: bar.kind,
            lane: lane.label(&run.catalog),
            start_ns: bar.span.start_ns,
            duration_ns: self.duration_ns(item),
            bytes: self.bytes(item),
            source_line: call.and_then(|call| run.source_line(call)),
        })
    }

    fn duration_ns(&self, item: Item) -> Option<i64> {
        match item {
            Item::Command(command) => self.run().commands[command].span().map(Span::duration_ns),
            Item::Stuck(_) => None,
            _ => Some(self.place(item)?.1.span.duration_ns()),
        }
    }

    fn bytes(&self, item: Item) -> Option<u64> {
        match item {
            Item::Command(command) => self.run().operation(command).bytes,
            Item::Inferred(at) => Some(self.analysis.residency.transfers[at as usize].bytes),
            _ => None,
        }
    }

    /// Of what `row` sums, the longest that starts `within` a span and takes less than `limit_ns`.
    pub fn longest_of(&self, row: &TimeRow, within: Span, limit_ns: i64) -> Option<Item> {
        let run = self.run();
        // Making a label is slow, so it is done once for each operation.
        let mut verdicts = run.operations.map(|_| None);
        let mut is_summed = |item: Item| match item {
            Item::Command(command) => *verdicts[run.commands[command].operation]
                .get_or_insert_with(|| {
                    let is_named = || row.name.trim_matches(['(', ')']) == run.label(command);
                    !run.operation(command).forwarded && (row.kind != BarKind::Kernel || is_named())
                }),
            Item::Call(call) => *run.site(call).function == *row.query,
            Item::Inferred(_) | Item::Stuck(_) => true,
        };
        let bars = self.timeline.exact_rows().flat_map(|exact| exact.within(within));
        let alike = bars.filter(|bar| bar.kind == row.kind && within.contains(bar.span.start_ns));
        let short = alike.filter(|bar| bar.span.duration_ns() < limit_ns);
        let summed = short.filter(|bar| bar.item().is_some_and(&mut is_summed));
        summed.max_by_key(|bar| bar.span.duration_ns())?.item()
    }
}
