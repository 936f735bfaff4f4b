//! Kernels, errors and the host, as text.

use clscope_analysis::{Report, Totals, error_name, units};

use crate::page::{DIM, PLAIN, Page, WIDTH, fitted, styled};
use crate::rows;

const TOP_KERNELS: usize = 5;
const TOP_ERRORS: usize = 10;
const MAX_LOG_LINES: usize = 12;

pub fn kernels(page: &mut Page, summary: &Report, all: bool) {
    let kernels = summary.totals.kernels_by_time();
    let shown = if all { kernels.len() } else { TOP_KERNELS };
    let row = |&(name, kernel): &(&str, _)| {
        rows::kernel(
            fitted(&summary.catalog.kernel_name_label(name), rows::KERNEL_NAME_COLUMNS),
            kernel,
        )
    };
    page.table(rows::KERNEL_COLUMNS, kernels.iter().take(shown).map(row));
    if let Some(more @ 1..) = kernels.len().checked_sub(shown) {
        page.line(styled(DIM, format!("  and {} more, shown by --all", units::count(more as u64))));
    }
}

pub fn errors(page: &mut Page, totals: &Totals) {
    let rows = totals.real_errors().take(TOP_ERRORS).map(|((function, code), error)| {
        [fitted(function, 32), error_name(*code).into(), units::count(error.count)]
    });
    page.table(["Errors", "result", "count"], rows);
    if let Some(more @ 1..) = totals.real_errors().count().checked_sub(TOP_ERRORS) {
        page.line(styled(DIM, format!("  and {} more, in --json", units::count(more as u64))));
    }
    if let Some(log) = totals.errors.values().find_map(|error| error.detail.as_deref()) {
        build_log(page, log);
    }
}

/// They are no errors, so they get one quiet line.
fn refused_queries(page: &mut Page, totals: &Totals) {
    let count = totals.refused_queries().map(|(_, refusals)| refusals.count).sum();
    if count > 0 {
        let calls = units::counted(count, "call");
        page.line(styled(
            DIM,
            format!("  {calls} asked for what the driver does not offer; --json lists them"),
        ));
    }
}

fn build_log(page: &mut Page, log: &str) {
    let mut lines = log.lines().filter(|line| !line.trim().is_empty());
    for line in lines.by_ref().take(MAX_LOG_LINES) {
        page.line(format!("  | {}", fitted(&line.replace('\t', "  "), WIDTH - 4)));
    }
    if lines.next().is_some() {
        page.line(styled(DIM, "  | … --json has the whole log"));
    }
}

pub fn closing_lines(page: &mut Page, summary: &Report) {
    let totals = &summary.totals;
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
    page.heading("The whole run");
    let mut path = rows::critical_path(totals).to_vec();
    path.retain(|&(_, ns)| ns >= totals.span.duration_ns() / 1000);
    page.paragraph(PLAIN, "  Critical path: ", &parts(&path));
    let mut host = vec![("blocked", totals.host_blocked_ns), ("building", totals.host_building_ns)];
    host.extend(
        Some(("polling", summary.catalog.polling_ns(totals.span))).filter(|&(_, ns)| ns > 0),
    );
    let host = parts(&host);
    page.paragraph(
        PLAIN,
        "  Host: ",
        &format!("{host}, {}", units::counted(totals.calls, "OpenCL call")),
    );
    super::detail_tables::host(page, summary);
    refused_queries(page, totals);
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
