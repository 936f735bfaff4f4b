//! The parts of `summary --json` about calls, ranges, launches and the host's functions.

use clscope_analysis::Report;
use serde_json::{Value, json};

/// Of a kernel's launch sizes, and of the host's functions.
const MAX_LISTED: usize = 20;

pub fn functions(report: &Report) -> Value {
    let functions = report.totals.functions_by_time().into_iter().map(|(name, calls)| {
        json!({ "name": name, "count": calls.count, "total_ns": calls.total_ns, "max_ns": calls.max_ns })
    });
    functions.collect()
}

pub fn ranges(report: &Report) -> Value {
    let ranges = report.totals.ranges_by_time().into_iter().map(|(name, range)| {
        json!({
            "name": name,
            "count": range.count,
            "total_ns": range.total_ns,
            "kernel_ns": range.kernels.total_ns(),
            "transfer_ns": range.transfers.total_ns(),
            "launches": range.kernels.count,
            "transfers": range.transfers.count,
            "estimated": range.kernels.is_estimated || range.transfers.is_estimated,
        })
    });
    ranges.collect()
}

pub fn kernel_devices(report: &Report, name: &str) -> Value {
    let devices = report.totals.launches_of(name).map(|(device, launches)| {
        let sizes = launches.sizes().into_iter().take(MAX_LISTED).map(
            |(size, count)| json!({ "global": size.global, "local": size.local, "count": count }),
        );
        json!({
            "id": device.0,
            "count": launches.times.count,
            "total_ns": launches.times.total_ns(),
            "median_ns": launches.times.spread_with_estimates().map(|[_, median, _]| median.ns),
            "estimated": launches.times.estimated_count > 0,
            "sizes": Value::from_iter(sizes),
            "resources": launches.resources(&report.catalog, device),
        })
    });
    devices.collect()
}

/// Null without `--host`.
pub fn host_functions(report: &Report) -> Option<Value> {
    let functions = report.totals.host.as_ref()?.functions.ranked(&report.catalog);
    let functions = functions.into_iter().take(MAX_LISTED).map(|(site, share)| {
        json!({ "function": site.function, "file": site.file, "line": site.line, "share": share })
    });
    Some(functions.collect())
}
