//! The report's tables. One without rows is left out.

use clscope_analysis::{Summary, Totals, error_name, units};
use maud::{Markup, html};

const UNKNOWN: &str = "unknown";
const MAX_KERNELS: usize = 100;
const MAX_NAME_CHARS: usize = 120;

fn table<const N: usize>(
    title: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Markup {
    let rows: Vec<_> = rows.collect();
    html! {
        @if !rows.is_empty() {
            h2 { (title) }
            div.scroll {
                table {
                    tr { @for heading in headings { th { (heading) } } }
                    @for row in rows { tr { @for cell in row { td { (cell) } } } }
                }
            }
        }
    }
}

/// `~` marks an estimate.
fn time(ns: Option<i64>, is_estimate: bool) -> String {
    let mark = if is_estimate { "~" } else { "" };
    ns.map_or(UNKNOWN.into(), |ns| format!("{mark}{}", units::duration(ns)))
}

fn share(ns: Option<i64>, is_estimate: bool, totals: &Totals) -> String {
    let percent = ns.map(|ns| format!(" ({})", units::percent(ns, totals.span.duration_ns())));
    time(ns, is_estimate) + &percent.unwrap_or_default()
}

pub fn devices(summary: &Summary) -> Markup {
    let totals = &summary.totals;
    let rows = totals.devices.entries().map(|(index, device)| {
        let cell = |ns| share(device.known(ns), device.estimated, totals);
        [
            format!("{}: {}", index.0, summary.catalog.devices[index].label),
            units::count(device.commands),
            cell(device.kernel_ns),
            cell(device.exposed_transfer_ns),
            cell(device.overlapped_transfer_ns()),
            cell(device.idle_ns),
        ]
    });
    let headings =
        ["device", "commands", "kernels", "exposed transfers", "overlapped transfers", "idle"];
    table("Devices", headings, rows)
}

pub fn critical_path(totals: &Totals) -> Markup {
    let path = totals.critical_path;
    let parts = [
        ("kernels", path.kernel_ns),
        ("transfers", path.transfer_ns),
        ("host", path.host_ns),
        ("other", path.other_ns),
    ];
    let is_estimate = totals.estimated_commands > 0;
    let rows =
        parts.into_iter().map(|(name, ns)| [name.into(), share(Some(ns), is_estimate, totals)]);
    table("Critical path", ["part", "time"], rows)
}

pub fn kernels(totals: &Totals) -> Markup {
    let kernels = totals.kernels_by_time();
    let rows = kernels.iter().take(MAX_KERNELS).map(|(name, kernel)| {
        let spread = |index: usize| time(kernel.spread_ns().map(|spread| spread[index]), false);
        let total = time(kernel.total_ns(), kernel.estimated_count > 0);
        [
            units::shortened(name, MAX_NAME_CHARS),
            units::count(kernel.count),
            total,
            spread(0),
            spread(1),
            spread(2),
        ]
    });
    html! {
        (table("Kernels", ["kernel", "launches", "total", "shortest", "median", "longest"], rows))
        @if kernels.len() > MAX_KERNELS {
            p.weak { "And " (units::counted((kernels.len() - MAX_KERNELS) as u64, "kernel")) " with less time." }
        }
    }
}

pub fn transfers(totals: &Totals) -> Markup {
    let rows = totals.transfers.iter().map(|(&(direction, inferred), transfers)| {
        let (mark, remark) = if inferred { ("~", " (inferred)") } else { ("", "") };
        [
            format!("{}{remark}", direction.label()),
            units::count(transfers.count),
            units::bytes(transfers.bytes),
            time(transfers.total_ns(), inferred),
            transfers
                .bytes_per_second()
                .map_or(UNKNOWN.into(), |rate| format!("{mark}{}", units::rate(rate))),
        ]
    });
    table("Transfers", ["direction", "count", "size", "time", "bandwidth"], rows)
}

pub fn errors(totals: &Totals) -> Markup {
    let rows = totals.errors.iter().map(|((call, code), error)| {
        [
            units::shortened(call, MAX_NAME_CHARS),
            format!("{} ({code})", error_name(*code)),
            units::count(error.count),
        ]
    });
    html! {
        (table("Errors", ["call", "error", "count"], rows))
        @for log in totals.errors.values().filter_map(|error| error.detail.as_ref()) {
            pre { @for line in log.lines() { (units::printable(&line.replace('\t', "    "))) "\n" } }
        }
    }
}
