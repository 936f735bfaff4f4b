//! The rows of the tables of kernels, transfers and calls.

use std::collections::BTreeMap;

use super::{Histogram, counted_inferred, counted_transfers};
use crate::base::units;
use crate::model::analysis::Analysis;
use crate::timeline::{BarKind, call_kind};
use crate::totals::Totals;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Direction, Run};

/// Something that happened a number of times.
#[derive(Clone, Debug)]
pub struct TimeRow {
    /// Printable.
    pub name: String,
    pub kind: BarKind,
    /// A search that finds these.
    pub query: String,
    pub count: u64,
    pub total_ns: Option<i64>,
    /// The total was estimated or inferred, at least in part.
    pub is_estimate: bool,
    /// The least, the median and the most.
    pub spread_ns: Option<[i64; 3]>,
    pub histogram: Histogram,
    pub bytes: Option<u64>,
    pub bytes_per_second: Option<f64>,
}

impl TimeRow {
    fn new(name: &str, kind: BarKind, mut durations_ns: Vec<i64>) -> Self {
        durations_ns.sort_unstable();
        let spread = |last: usize| {
            let median_ns = durations_ns[last / 2].midpoint(durations_ns[last.div_ceil(2)]);
            [durations_ns[0], median_ns, durations_ns[last]]
        };
        Self {
            name: units::shortened(name, 80),
            kind,
            query: name.into(),
            count: durations_ns.len() as u64,
            total_ns: durations_ns.iter().copied().reduce(i64::saturating_add),
            is_estimate: false,
            spread_ns: durations_ns.len().checked_sub(1).map(spread),
            histogram: Histogram::of(durations_ns.iter().map(|&ns| (ns, 1))),
            bytes: None,
            bytes_per_second: None,
        }
    }
}

pub(super) fn kernels(totals: &Totals, catalog: &Catalog) -> Vec<TimeRow> {
    let rows = totals.kernels.iter().map(|(name, kernel)| TimeRow {
        query: name.trim_matches(['(', ')']).into(),
        count: kernel.count,
        total_ns: kernel.total_ns(),
        is_estimate: kernel.estimated_count > 0,
        spread_ns: kernel.spread_ns(),
        histogram: Histogram::of(kernel.measured_ns()),
        ..TimeRow::new(&catalog.kernel_name_label(name), BarKind::Kernel, Vec::new())
    });
    rows.collect()
}

/// By direction, and whether they are inferred.
type TransferDurations = BTreeMap<(Direction, bool), Vec<i64>>;

pub(super) fn transfer_durations_ns(analysis: &Analysis) -> TransferDurations {
    let run = &*analysis.run;
    let measured = counted_transfers(analysis).filter_map(|(index, direction)| {
        Some(((direction, false), run.commands[index].measured_span()?))
    });
    let inferred =
        counted_inferred(analysis).map(|transfer| ((transfer.direction(), true), transfer.span));
    let mut durations_ns = TransferDurations::new();
    for (key, span) in measured.chain(inferred) {
        durations_ns.entry(key).or_default().push(span.duration_ns());
    }
    durations_ns
}

pub(super) fn transfers(
    totals: &Totals,
    catalog: &Catalog,
    mut durations_ns: TransferDurations,
) -> Vec<TimeRow> {
    let rows = totals.transfers.iter().map(|(&(direction, is_inferred), transfers)| {
        let kind = if is_inferred { BarKind::Inferred } else { BarKind::of_transfer(direction) };
        let name = format!("{}{}", direction.label(), if is_inferred { ", inferred" } else { "" });
        let durations_ns = durations_ns.remove(&(direction, is_inferred)).unwrap_or_default();
        TimeRow {
            query: kind.name().into(),
            count: transfers.count,
            total_ns: transfers.total_ns(),
            is_estimate: is_inferred || totals.may_estimate_transfers(catalog),
            bytes: Some(transfers.bytes),
            bytes_per_second: transfers.bytes_per_second(),
            ..TimeRow::new(&name, kind, durations_ns)
        }
    });
    rows.collect()
}

pub(super) fn calls(run: &Run) -> Vec<TimeRow> {
    // All calls of a site have one function and one kind.
    let mut by_site = run.sites.map(|_| None);
    for (index, call) in run.calls.entries().filter(|(_, call)| run.owns(call.begin_ns)) {
        let (_, durations_ns) = by_site[call.site].get_or_insert((index, Vec::new()));
        durations_ns.push(call.span().duration_ns());
    }
    let mut by_row = BTreeMap::<(&str, BarKind), Vec<i64>>::new();
    for (call, durations_ns) in by_site.items.into_iter().flatten() {
        let key = (&*run.site(call).function, call_kind(run, call));
        by_row.entry(key).or_default().extend(durations_ns);
    }
    let rows = by_row.into_iter().map(|((function, kind), durations_ns)| {
        let mut row = TimeRow::new(function, kind, durations_ns);
        row.name += match kind {
            BarKind::Failed => ", failed",
            BarKind::BlockingCall if function.starts_with("clEnqueue") => ", blocking",
            _ => "",
        };
        row
    });
    rows.collect()
}
