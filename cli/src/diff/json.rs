//! `diff --json`. Scripts rely on these keys: add freely, and rename or remove none.

use clscope_analysis::diff::Diff;
use serde_json::{Value, json};

pub fn document(diff: &Diff, runs: [usize; 2]) -> Value {
    let side = |at: usize| {
        let report = &diff.reports[at];
        json!({
            "duration_ns": report.totals.span.duration_ns(),
            "commands": report.totals.commands,
            "complete": report.is_complete(),
            "caveats": report.caveats(),
            "runs": runs[at],
            "steps": report.time_use.steps.as_ref().map(|steps| steps.count),
        })
    };
    // Named as in a summary.
    let transfers = diff.transfers.iter().map(|(&(direction, inferred), shift)| {
        json!({
            "direction": direction.key(),
            "inferred": inferred,
            "before_count": shift.before_count,
            "after_count": shift.after_count,
            "before_ns": shift.total.before_ns,
            "after_ns": shift.total.after_ns,
        })
    });
    let [before_ns, after_ns] = diff.unit_ns;
    let counts = diff.growth.iter().map(|growth| (growth.metric.key(), json!(growth)));
    json!({
        "schema": 1,
        "verdict": diff.verdict,
        "significant": diff.significant,
        "comparable": diff.mismatches.is_empty(),
        "mismatches": diff.mismatches,
        "step": diff.by_step.then(|| {
            json!({ "before_ns": before_ns, "after_ns": after_ns, "within_noise": diff.is_noise })
        }),
        "causes": diff.causes,
        "estimates": diff.estimates,
        "counts": Value::from_iter(counts),
        "buffers": diff.buffers,
        "before": side(0),
        "after": side(1),
        "change_ns": diff.duration.change_ns(),
        "change_percent": diff.duration.change_percent(),
        "devices": diff.devices,
        "kernels": diff.kernels,
        "transfers": Value::from_iter(transfers),
        "critical_path": diff.critical_path,
        "findings": diff.findings,
    })
}
