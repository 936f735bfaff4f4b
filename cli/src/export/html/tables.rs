//! The report's tables. One without rows is left out.

use clscope_analysis::statistics::{BufferRow, Statistics};
use clscope_analysis::{Report, Totals, result_label, units};
use maud::{Markup, html};

use crate::rows;

const MAX_KERNELS: usize = 100;
const MAX_BUFFERS: usize = 20;
const MAX_NAME_CHARS: usize = 120;

/// The first heading is the table's title.
fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Markup {
    let rows: Vec<_> = rows.collect();
    html! {
        @if !rows.is_empty() {
            h2 { (headings[0]) }
            div.scroll {
                table {
                    tr { th {} @for heading in &headings[1..] { th { (heading) } } }
                    @for row in rows { tr { @for cell in row { td { (cell) } } } }
                }
            }
        }
    }
}

fn share(ns: Option<i64>, is_estimate: bool, totals: &Totals) -> String {
    let percent = ns.map(|ns| format!(" ({})", units::percent(ns, totals.span.duration_ns())));
    rows::time(ns, is_estimate) + &percent.unwrap_or_default()
}

pub fn devices(summary: &Report) -> Markup {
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
        ["Devices", "commands", "kernels", "exposed transfers", "overlapped transfers", "idle"];
    table(headings, rows)
}

pub fn idle_reasons(summary: &Report) -> Markup {
    let totals = &summary.totals;
    let devices =
        totals.devices.entries().filter(|(_, device)| device.commands > 0 && !device.is_unknown());
    let rows = devices.flat_map(|(index, device)| {
        let mut reasons = device.idle.parts();
        reasons.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        reasons.into_iter().filter(|&(_, ns)| ns > 0).map(move |(reason, ns)| {
            [format!("device {}: {reason}", index.0), share(Some(ns), device.estimated, totals)]
        })
    });
    table(["Why devices were idle", "time"], rows)
}

/// Those that move the most.
pub fn buffers(statistics: &Statistics) -> Markup {
    let mut all = Vec::from_iter(&statistics.buffers);
    all.sort_by_key(|buffer| std::cmp::Reverse((buffer.all_moved_bytes(), buffer.size_bytes)));
    let row = |buffer: &&BufferRow| {
        let [to_device, to_host, copied] = buffer.moved_bytes.map(units::bytes);
        let [size, inferred] = [buffer.size_bytes, buffer.inferred_bytes].map(units::bytes);
        let redundant = buffer.redundant_bytes.map_or("unknown".into(), units::bytes);
        let name = statistics.catalog.memory_label(buffer.memory);
        [name, size, units::count(buffer.launches), to_device, to_host, copied, inferred, redundant]
    };
    let headings = [
        "Buffers",
        "size",
        "launches",
        "to device",
        "to host",
        "copied",
        "inferred",
        "proven redundant",
    ];
    html! {
        (table(headings, all.iter().take(MAX_BUFFERS).map(row)))
        @if all.len() > MAX_BUFFERS {
            p.weak { "And " (units::counted((all.len() - MAX_BUFFERS) as u64, "buffer")) " that move no more." }
        }
    }
}

pub fn critical_path(totals: &Totals) -> Markup {
    let is_estimate = totals.estimated_commands > 0;
    let rows = rows::critical_path(totals)
        .into_iter()
        .map(|(name, ns)| [name.into(), share(Some(ns), is_estimate, totals)]);
    table(["Critical path", "time"], rows)
}

pub fn kernels(summary: &Report) -> Markup {
    let kernels = summary.totals.kernels_by_time();
    let row =
        |&(name, kernel): &(&str, _)| rows::kernel(summary.catalog.kernel_name_label(name), kernel);
    html! {
        (table(rows::KERNEL_COLUMNS, kernels.iter().take(MAX_KERNELS).map(row)))
        @if kernels.len() > MAX_KERNELS {
            p.weak { "And " (units::counted((kernels.len() - MAX_KERNELS) as u64, "kernel")) " with less time." }
        }
    }
}

pub fn transfers(summary: &Report) -> Markup {
    table(rows::TRANSFER_COLUMNS, rows::transfers(summary))
}

pub fn errors(totals: &Totals) -> Markup {
    let rows = totals.real_errors().map(|((call, code), error)| {
        [units::shortened(call, MAX_NAME_CHARS), result_label(*code), units::count(error.count)]
    });
    html! {
        (table(["Errors", "result", "count"], rows))
        @for log in totals.errors.values().filter_map(|error| error.detail.as_ref()) {
            pre { @for line in log.lines() { (units::printable(&line.replace('\t', "    "))) "\n" } }
        }
    }
}

pub fn ranges(summary: &Report) -> Markup {
    let ranges = summary.totals.ranges_by_time().into_iter().take(MAX_KERNELS);
    let row = |(name, range)| rows::range(units::shortened(name, MAX_NAME_CHARS), range);
    table(rows::RANGE_COLUMNS, ranges.map(row))
}
