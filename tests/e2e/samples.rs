//! Each sample's planted cause is its first finding, and is gone in its twin.

use clscope_samples::{SAMPLES, Sample};
use serde_json::Value;

use crate::support::Lab;

/// Slow enough that the host's real work stays far below the simulated times.
const GPU: &str = "gpu,units=4,pinned_gbps=1,pageable_gbps=0.25";
const WEAK_GPU: &str = "gpu,units=4";
const IGPU: &str = "igpu,units=4,pinned_gbps=0.25,pageable_gbps=0.25";
const CPU: &str = "cpu,units=8,mhz=4,pinned_gbps=0.25,pageable_gbps=0.25";

fn findings(name: &str, devices: &[&str], flags: &[&str]) -> Vec<Value> {
    let lab = Lab::simulating(&devices.join(";"));
    let printed = lab.demo(&[&[name], flags].concat());
    assert!(!printed.contains("Not shown:"), "{printed}");
    assert!(
        printed.contains("Result:       correct") || printed.contains("As planted:"),
        "{printed}"
    );
    serde_json::from_value(lab.summary()["findings"].take()).unwrap()
}

fn check(name: &str, devices: &[&str]) {
    let sample = Sample::find(name).unwrap();
    let is_planted = |finding: &Value| {
        finding["severity"] != "note" && sample.rules.iter().any(|rule| finding["rule"] == *rule)
    };
    let slow = findings(name, devices, &[]);
    assert!(slow.first().is_some_and(is_planted), "{name}: {slow:#?}");
    assert!(
        sample.rules.iter().all(|rule| slow.iter().any(|finding| finding["rule"] == *rule)),
        "{name}: {slow:#?}"
    );
    let fixed = findings(name, devices, &["--fixed"]);
    let remains = |finding| is_planted(finding) || finding["severity"] == "error";
    assert!(!fixed.iter().any(remains), "{name} --fixed: {fixed:#?}");
}

macro_rules! samples {
    ($($test:ident on $devices:expr,)*) => {
        $(
            #[test]
            fn $test() {
                check(&stringify!($test).replace('_', "-"), &$devices);
            }
        )*

        #[test]
        fn every_sample_has_a_test() {
            let names = SAMPLES.iter().map(|sample| sample.name.replace('-', "_"));
            assert!(names.eq([$(stringify!($test)),*]));
        }
    };
}

samples! {
    solver_one_device on [GPU, GPU],
    solver_shuttle on ["gpu,pageable_gbps=0.25"; 2],
    vector_split on [GPU, GPU],
    vector_blocking on [GPU, GPU],
    mandelbrot_rows on ["gpu,units=4,mhz=2,latency_ns=80000"],
    mandelbrot_even on ["gpu", WEAK_GPU],
    chain on [GPU, GPU, GPU],
    chain_race on [GPU, GPU, GPU],
    scaling on [CPU],
    scaling_build_error on [CPU],
    unified_copy on [CPU, IGPU],
    stream on [GPU],
    stream_pageable on [GPU],
    stream_one_queue on [GPU],
}
