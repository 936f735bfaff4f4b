//! `summary --json`. Scripts rely on these keys: add freely, and rename or remove none.

use std::sync::Arc;

use clscope_analysis::{
    BudgetOutcome, DeviceIndex, ErrorTotals, Redundancy, Report, Span, demangled, error_code,
    error_name,
};
use serde_json::{Value, json};

use super::{detail_json, ranks, steps_json};
use crate::rows;

pub fn document(summary: &Report) -> Value {
    let catalog = &summary.catalog;
    let totals = &summary.totals;
    let range = |span: Span| json!({ "from_ns": span.start_ns, "until_ns": span.end_ns });
    let processes = catalog.processes.iter().map(|process| {
        let info = &process.info;
        json!({
            "pid": info.pid,
            "command_line": info.command_line.join(" "),
            "argv": info.command_line,
            "host": info.host,
        })
    });
    let untimed = totals.untimed_commands.iter().map(|(reason, count)| {
        json!({ "reason": reason.key(), "message": reason.reason(), "count": count })
    });
    let error = |((function, code), error): (&(Arc<str>, i32), &ErrorTotals)| {
        json!({
            "call": &**function,
            "code": error_code(*code),
            "name": error_name(*code),
            "count": error.count,
            "detail": error.detail,
        })
    };
    let mut document = json!({
        "schema": 1,
        "duration_ns": totals.span.duration_ns(),
        "range": range(totals.span),
        "complete": summary.is_complete(),
        "verdict": summary.verdict,
        "verdict_facts": summary.verdict_facts,
        "checked": summary.checked(),
        "caveats": summary.caveats(),
        "calls": totals.calls,
        "commands": totals.commands,
        "unfinished_commands": totals.unfinished_commands,
        "estimated_commands": totals.estimated_commands,
        "budget": summary.budget.as_ref().map(budget),
        "forwarded_commands": totals.forwarded_commands,
        "untimed_commands": totals.untimed_commands.values().sum::<u64>(),
        "untimed_reasons": Value::from_iter(untimed),
        "processes": Value::from_iter(processes),
        "ranks": summary.ranks.as_ref().map(ranks::json),
        "devices": Value::from_iter(catalog.devices.indexes().map(|index| device(summary, index))),
        "kernels": kernels(summary),
        "transfers": transfers(summary),
        "functions": detail_json::functions(summary),
        "ranges": detail_json::ranges(summary),
        "errors": Value::from_iter(totals.real_errors().map(error)),
        "refused_queries": Value::from_iter(totals.refused_queries().map(error)),
        "unseen_functions": summary.unseen_functions(),
        "host": {
            "blocked_ns": totals.host_blocked_ns,
            "building_ns": totals.host_building_ns,
            "polling_ns": catalog.polling_ns(totals.span),
            "running_ns": summary.totals.host.as_ref().map(|host| host.running_ns),
            "sleeping_ns": summary.totals.host.as_ref().map(|host| host.sleeping_ns),
            "samples": summary.totals.host.as_ref().map(|host| host.functions.sample_count()),
            "functions": detail_json::host_functions(summary),
        },
        "critical_path": totals.critical_path,
        "findings": summary.findings,
        "findings_range": range(totals.span),
        "combined_saving_ns": summary.combined_saving_ns(),
        "lead_in_ns": summary.lead_in_ns(),
        "tracing_cost_ns": totals.tracing_cost_ns,
    });
    for (key, value) in steps_json::keys(summary) {
        document[key] = value;
    }
    document
}

fn budget(outcome: &BudgetOutcome) -> Value {
    json!({
        "percent": outcome.allowed_percent,
        "reached_percent": (outcome.reached_percent * 100.0).round() / 100.0,
        "met": outcome.excuse.is_none(),
        "message": outcome.excuse,
        "timed_commands": outcome.timed_commands,
        "bursts": outcome.bursts,
    })
}

/// The ends of the interval around an estimated total.
fn interval(total_ns: Option<i64>, margin_ns: Option<i64>) -> [Option<i64>; 2] {
    let both = total_ns.zip(margin_ns);
    [-1, 1].map(|side| both.map(|(ns, margin_ns)| ns.saturating_add(side * margin_ns).max(0)))
}

fn device(summary: &Report, index: DeviceIndex) -> Value {
    let device = &summary.catalog.devices[index];
    let totals = &summary.totals.devices[index];
    let [low_ns, high_ns] =
        interval(Some(totals.kernel_ns), summary.totals.kernel_margin_ns(index));
    json!({
        "id": index.0,
        "name": device.info.name,
        "label": device.label,
        "parent": device.parent.map(|parent| parent.0),
        "partition": device.info.partition,
        "pid": summary.catalog.processes[device.process].info.pid,
        "platform": device.platform.map(|platform| &summary.catalog.platforms[platform].name),
        "compute_units": device.info.compute_units,
        "unified_memory": device.info.unified_memory,
        "commands": totals.commands,
        "untimed_commands": totals.untimed_commands,
        "estimated": totals.estimated,
        "kernel_ns": totals.known(totals.kernel_ns),
        "kernel_low_ns": low_ns,
        "kernel_high_ns": high_ns,
        "transfer_ns": totals.known(totals.transfer_ns),
        "exposed_transfer_ns": totals.known(totals.exposed_transfer_ns),
        "other_ns": totals.known(totals.other_ns),
        "idle_ns": totals.known(totals.idle_ns),
        "idle": (!totals.is_unknown()).then_some(totals.idle),
        "clock": device.clock.map(|clock| json!({
            "error_ns": clock.error_ns,
            "drift_ppm": clock.tick_ns().is_none().then(|| clock.drift_ppm()),
            "tick_ns": clock.tick_ns().unwrap_or(1.0),
        })),
    })
}

fn kernels(summary: &Report) -> Value {
    let kernels = summary.totals.kernels_by_time().into_iter().map(|(name, kernel)| {
        let spread_ns = kernel.spread_with_estimates().map(|spread| spread.map(|launch| launch.ns));
        let [low_ns, high_ns] = interval(kernel.total_ns(), kernel.margin_ns());
        json!({
            "name": name,
            "label": summary.catalog.kernel_name_label(name),
            "demangled": demangled(name),
            "devices": detail_json::kernel_devices(summary, name),
            "count": kernel.count,
            "total_ns": kernel.total_ns(),
            "total_low_ns": low_ns,
            "total_high_ns": high_ns,
            "min_ns": spread_ns.map(|ns| ns[0]),
            "median_ns": spread_ns.map(|ns| ns[1]),
            "max_ns": spread_ns.map(|ns| ns[2]),
            "untimed_count": kernel.untimed_count,
            "estimated": kernel.estimated_count > 0,
        })
    });
    kernels.collect()
}

fn transfers(summary: &Report) -> Value {
    let transfers = summary.totals.transfers.iter().map(|(&(direction, inferred), transfers)| {
        let margin_ns = rows::transfer_margin_ns(summary, direction, inferred);
        let [low_ns, high_ns] = interval(transfers.total_ns(), margin_ns);
        // An inferred transfer passes through no memory of the program's.
        let known = summary.totals.redundancy(direction);
        let known = known.map(|known| if inferred { Redundancy::default() } else { known });
        json!({
            "direction": direction.key(),
            "inferred": inferred,
            "count": transfers.count,
            "bytes": transfers.bytes,
            "fingerprinted_bytes": known.map(|known| known.fingerprinted_bytes),
            "redundant_bytes": known.map(|known| known.redundant_bytes),
            "total_ns": transfers.total_ns(),
            "staging_ns": transfers.staging_ns,
            "estimated": margin_ns.is_some(),
            "total_low_ns": low_ns,
            "total_high_ns": high_ns,
            "untimed_count": transfers.count - transfers.timed_count,
            "bytes_per_second": transfers.bytes_per_second().map(|rate| rate as u64),
        })
    });
    transfers.collect()
}
