//! The parts of `summary --json` about the program's loop.

use clscope_analysis::{Part, Report, Scaling, StepTime, Steps, TimeSplit};
use serde_json::{Map, Value, json};

pub fn keys(report: &Report) -> Map<String, Value> {
    let time_use = &report.time_use;
    let phases = time_use.phases.iter().map(|phase| {
        json!({ "kind": phase.kind, "from_ns": phase.span.start_ns, "until_ns": phase.span.end_ns })
    });
    let keys = [
        ("steps", json!(time_use.steps.as_ref().map(steps))),
        ("phases", phases.collect()),
        ("concurrency_ns", json!(time_use.concurrency_ns)),
        ("run_parts", parts(&time_use.run)),
        ("main_parts", parts(&time_use.main)),
        ("main_parts_estimated", json!(time_use.main_is_estimated)),
        ("startup_parts", parts(&time_use.start_up)),
        ("scaling", json!(time_use.scaling.map(scaling))),
        ("tracing_cost_measured", json!(time_use.tracing_cost_is_measured)),
    ];
    keys.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

fn steps(steps: &Steps) -> Value {
    let one = |step: &StepTime| json!({ "index": step.index, "from_ns": step.span.start_ns, "until_ns": step.span.end_ns, "commands": step.commands, "tracing_ns": step.tracing_ns });
    json!({
        "name": steps.name,
        "count": steps.count,
        "warm_up_count": steps.warm_up_count,
        "measured_count": steps.measured_count,
        "from_ns": steps.span.start_ns,
        "until_ns": steps.span.end_ns,
        "median_ns": steps.median_ns,
        "mean_ns": steps.mean_ns,
        "min_ns": steps.min_ns,
        "max_ns": steps.max_ns,
        "p10_ns": steps.spread_ns[0],
        "p90_ns": steps.spread_ns[1],
        "commands_per_step": steps.commands_per_step,
        "typical": one(&steps.typical),
        "slowest": Value::from_iter(steps.slowest.iter().map(one)),
    })
}

pub fn parts(split: &TimeSplit) -> Value {
    Part::all().map(|part| (part.key(), split[part])).collect()
}

fn scaling(scaling: Scaling) -> Value {
    let rounded = |devices: f64| (devices * 1e3).round() / 1e3;
    json!({
        "devices": scaling.devices,
        "useful": rounded(scaling.useful),
        "taking_turns": rounded(scaling.taking_turns),
        "imbalance": rounded(scaling.imbalance),
        "transfers": rounded(scaling.transfers),
        "duplicate_work": rounded(scaling.duplicate_work),
        "host": rounded(scaling.host),
    })
}
