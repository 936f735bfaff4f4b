//! The traces in `tests/golden`, whose README says how each was recorded.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Lab, checkout};

/// The first place where `new` lacks something of `old`, or has another value. It may have more
/// keys.
fn first_loss(old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(key, old)| {
            let loss = new.get(key).map_or(Some(" is gone".into()), |new| first_loss(old, new));
            loss.map(|loss| format!(".{key}{loss}"))
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut losses = old.iter().zip(new).map(|(old, new)| first_loss(old, new)).enumerate();
            losses.find_map(|(index, loss)| Some(format!("[{index}]{}", loss?)))
        }
        _ => (old != new).then(|| format!(" was {old} and is {new}")),
    }
}

#[test]
fn the_comparison_sees_every_kind_of_loss() {
    let old = json!({"rows": [{"unknown": null, "count": 1}], "empty": {}});
    let more = json!({"rows": [{"unknown": null, "count": 1, "new": 2}], "empty": {"new": 3}});
    assert_eq!(first_loss(&old, &more), None);
    for new in [
        json!({"rows": [{"count": 1}], "empty": {}}),
        json!({"rows": [{"unknown": 0, "count": 1}], "empty": {}}),
        json!({"rows": [{"unknown": null, "count": 2}], "empty": {}}),
        json!({"rows": [], "empty": {}}),
        json!({"rows": old["rows"], "empty": 0}),
    ] {
        assert!(first_loss(&old, &new).is_some(), "{new}");
    }
}

/// Checks the summary against the release's, which leaves out wording and predictions.
#[track_caller]
fn open_golden(name: &str) -> Lab {
    let path = checkout().join("tests/golden").join(name);
    let lab = Lab::holding_file(&path.with_extension("clscope"));
    let released = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
    assert_eq!(first_loss(&released, &lab.summary()), None, "{name}");
    lab
}

/// For each kind of command: how many there are, and the sum of their durations in nanoseconds.
#[track_caller]
fn assert_commands(lab: &Lab, expected: &[(&str, usize, i64)]) {
    let rows = lab.rows();
    for &(kind, count, total_ns) in expected {
        let own = Vec::from_iter(rows.iter().filter(|row| row.text("kind") == kind));
        let durations_ns = own.iter().map(|row| row.number("end_ns") - row.number("start_ns"));
        assert_eq!((kind, own.len(), durations_ns.sum()), (kind, count, total_ns));
    }
}

#[test]
fn every_kind_of_record() {
    let summary = open_golden("format-1").summary();
    let mut findings = summary["findings"].as_array().unwrap().iter();
    let unfinished = findings.find(|finding| finding["rule"] == "never-finished").unwrap();
    assert_eq!(unfinished["sites"][0]["line"], 7);
}

#[test]
fn a_sample_on_nvidia_and_pocl() {
    open_golden("format-1-nvidia");
}

// The counts and durations of the next four are from PoCL's own log of the same runs.

#[test]
fn clpeak_on_pocl() {
    assert_commands(&open_golden("format-1-pocl-clpeak"), &[("kernel", 20_002, 176_818_608)]);
}

#[test]
fn ffmpeg_on_pocl() {
    let logged = [("write", 30, 81_317), ("kernel", 60, 47_831_805), ("read", 30, 107_350)];
    assert_commands(&open_golden("format-1-pocl-ffmpeg"), &logged);
}

#[test]
fn opencv_on_pocl() {
    let logged = [
        ("write", 1, 65_724),
        ("map", 10, 6_800),
        ("unmap", 10, 9_675),
        ("kernel", 40, 60_607_973),
        ("read", 1, 13_358),
    ];
    assert_commands(&open_golden("format-1-pocl-opencv"), &logged);
}

#[test]
fn clblast_on_pocl() {
    let logged = [("write", 2160, 5_116_193), ("kernel", 144, 1_371_644), ("read", 576, 2_639_102)];
    assert_commands(&open_golden("format-1-pocl-clblast"), &logged);
}

#[test]
fn pyopencl_on_nvidia() {
    let printed = [("write", 20, 1_591_648), ("kernel", 60, 656_160), ("read", 20, 1_268_032)];
    assert_commands(&open_golden("format-1-nvidia-pyopencl"), &printed);
}

#[test]
fn openmm_on_nvidia() {
    const STEPS: usize = 240;
    let rows = open_golden("format-1-nvidia-openmm").rows();
    let integrations = rows.iter().filter(|row| row.text("name") == "integrateLangevinMiddlePart1");
    assert_eq!(integrations.count(), STEPS);
}
