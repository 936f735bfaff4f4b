//! Predicted savings against measured ones, on pairs of traces from real devices.
//!
//! Each pair in `tests/fixtures/pairs` is a slow program and its fixed twin. The saving that is
//! predicted from the first trace alone must match the difference between the two durations.
//!
//! Release 0.1.0 recorded them, on an H100 (`nvidia`), on four threads of PoCL (`pocl`), and on
//! both at once (`mixed`, with 16 threads). Each trace is the median of three runs. The difference
//! of each pair lies within 18 ms of the one that the programs measured for their own loops. Both
//! include the cost of tracing, which no saving does, so its estimate is taken out of each.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::support::{Lab, checkout};

/// The replay was refined on other traces of the samples.
const SAMPLE: RangeInclusive<f64> = 0.85..=1.15;
/// The programs in `tests/fixtures/pairs/programs` were new to it, and run more briefly.
const NEW_PROGRAM: RangeInclusive<f64> = 0.75..=1.25;

fn summary(name: &str) -> Value {
    let trace = checkout().join(format!("tests/fixtures/pairs/{name}.clscope"));
    Lab::without_driver().summary_of(&[trace])
}

/// These traces have no fingerprints, so a round trip is only a note.
fn warning<'a>(summary: &'a Value, rule: &str) -> Option<&'a Value> {
    let mut findings = summary["findings"].as_array().unwrap().iter();
    let severity = if rule == "round-trip" { "note" } else { "warning" };
    findings.find(|finding| finding["rule"] == rule && finding["severity"] == severity)
}

/// `rules` are the causes that the twin mends, and `allowed` bounds predicted over measured.
fn check(name: &str, rules: &[&str], allowed: RangeInclusive<f64>) {
    let (slow, fixed) = (summary(name), summary(&format!("{name}-fixed")));
    let saving_of = |rule: &&str| &warning(&slow, rule).expect(rule)["saving_ns"];
    let predicted = match Vec::from_iter(rules.iter().map(saving_of))[..] {
        [saving] => saving,
        _ => &slow["combined_saving_ns"],
    };
    let ms = |ns: &Value| ns.as_f64().unwrap() / 1e6;
    let untraced_ms = |run: &Value| ms(&run["duration_ns"]) - ms(&run["tracing_cost_ns"]);
    let (predicted, measured) = (ms(predicted), untraced_ms(&slow) - untraced_ms(&fixed));
    assert!(
        allowed.contains(&(predicted / measured)),
        "predicted {predicted:.1} ms, and measured {measured:.1} ms"
    );
}

macro_rules! pairs {
    ($($test:ident: $rules:expr, $allowed:expr;)*) => {$(
        #[test]
        fn $test() {
            check(&stringify!($test).replace('_', "-"), &$rules, $allowed);
        }
    )*};
}

pairs! {
    mixed_mandelbrot_even: ["imbalance"], SAMPLE;
    mixed_solver_shuttle: ["round-trip"], SAMPLE;
    nvidia_stream: ["pageable-transfer"], SAMPLE;
    pocl_mandelbrot_even: ["imbalance"], SAMPLE;
    pocl_scaling: ["underfilled-launch"], SAMPLE;
    pocl_solver_one_device: ["idle-device"], SAMPLE;
    pocl_solver_shuttle: ["round-trip"], SAMPLE;
    pocl_unified_copy: ["copy-on-unified-memory"], SAMPLE;
    pocl_vector_blocking: ["blocking-call"], SAMPLE;
    pocl_vector_split: ["blocking-call", "duplicate-work"], SAMPLE;

    nvidia_launch_per_tile: ["launch-bound"], NEW_PROGRAM;
    nvidia_state_via_host: ["round-trip"], NEW_PROGRAM;
    pocl_context_per_call: ["repeated-build"], NEW_PROGRAM;
    pocl_row_by_row: ["small-transfers"], NEW_PROGRAM;
    pocl_state_via_host: ["round-trip"], NEW_PROGRAM;
}

/// The model misses these. Their bounds only keep it from missing them by more.
mod known_misses {
    use super::check;

    pairs! {
        nvidia_buffer_per_frame: ["repeated-build"], 0.5..=1.25;
        nvidia_row_by_row: ["small-transfers"], 0.75..=1.35;
        nvidia_stream_one_queue: ["exposed-transfer"], 0.85..=1.51;
        pocl_buffer_per_frame: ["repeated-build"], 0.75..=1.35;
        pocl_launch_per_tile: ["launch-bound"], 0.6..=1.25;
    }
}
