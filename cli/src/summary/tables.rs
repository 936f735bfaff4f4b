//! Kernels, transfers, errors and the host, as text.

use clscope_analysis::{Summary, Totals, error_name, units};

use super::findings::build_log;
use crate::page::{DIM, PLAIN, Page, fitted, styled, time_cell};

const TOP_KERNELS: usize = 8;
const TOP_ERRORS: usize = 10;

pub fn kernels(page: &mut Page, totals: &Totals, all: bool) {
    let kernels = totals.kernels_by_time();
    let shown = if all { kernels.len() } else { TOP_KERNELS };
    let rows = kernels.iter().take(shown).map(|(name, kernel)| {
        let mut row = vec![
            fitted(name, 36),
            units::count(kernel.count),
            time_cell(kernel.total_ns(), kernel.estimated_count > 0),
        ];
        let spread_ns = kernel.spread_ns();
        row.extend((0..3).map(|at| time_cell(spread_ns.map(|ns| ns[at]), false)));
        row
    });
    page.table(&["Kernels", "count", "total", "min", "median", "max"], rows);
    if let Some(more @ 1..) = kernels.len().checked_sub(shown) {
        page.line(styled(DIM, format!("  and {} more, shown by --all", units::count(more as u64))));
    }
}

pub fn transfers(page: &mut Page, totals: &Totals) {
    let rows = totals.transfers.iter().map(|(&(direction, inferred), transfers)| {
        let (mark, about) = if inferred { (" (inferred)", "~") } else { ("", "") };
        vec![
            format!("{}{mark}", direction.label()),
            units::count(transfers.count),
            units::bytes(transfers.bytes),
            time_cell(transfers.total_ns(), inferred),
            transfers
                .bytes_per_second()
                .map_or("-".into(), |rate| format!("{about}{}", units::rate(rate))),
        ]
    });
    page.table(&["Transfers", "count", "bytes", "total", "bandwidth"], rows);
}

pub fn errors(page: &mut Page, totals: &Totals) {
    let rows = totals.errors.iter().take(TOP_ERRORS).map(|((function, code), error)| {
        vec![fitted(function, 32), error_name(*code).into(), units::count(error.count)]
    });
    page.table(&["Errors", "result", "count"], rows);
    if let Some(more @ 1..) = totals.errors.len().checked_sub(TOP_ERRORS) {
        page.line(styled(DIM, format!("  and {} more, in --json", units::count(more as u64))));
    }
    if let Some(log) = totals.errors.values().find_map(|error| error.detail.as_deref()) {
        build_log(page, log);
    }
}

pub fn closing_lines(page: &mut Page, summary: &Summary) {
    let (totals, path) = (&summary.totals, summary.totals.critical_path);
    let parts = |parts: &[(&str, i64)]| {
        let part = |&(name, ns): &(&str, i64)| {
            format!(
                "{name} {} ({})",
                units::duration(ns),
                units::percent(ns, totals.span.duration_ns())
            )
        };
        parts.iter().map(part).collect::<Vec<_>>().join(", ")
    };
    page.heading("Critical path");
    let path = [
        ("kernels", path.kernel_ns),
        ("transfers", path.transfer_ns),
        ("host", path.host_ns),
        ("other", path.other_ns),
    ];
    page.paragraph(PLAIN, "  ", &parts(&path));
    page.heading("Host");
    let host = parts(&[("blocked", totals.host_blocked_ns), ("building", totals.host_building_ns)]);
    page.paragraph(
        PLAIN,
        "  ",
        &format!("{host}, {}", units::counted(totals.calls, "OpenCL call")),
    );
    if let Some(error_ns) =
        summary.catalog.devices.iter().filter_map(|device| Some(device.clock?.error_ns)).max()
    {
        let error = units::duration(error_ns);
        page.line(styled(
            DIM,
            format!("  Device times are aligned to the host's clock within {error}."),
        ));
    }
}
