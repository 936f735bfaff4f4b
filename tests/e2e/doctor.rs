//! `clscope doctor`.

use std::fs;

use crate::support::Lab;

fn doctor(lab: &Lab) -> String {
    lab.printed(&["doctor"]).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn records_on_each_device_and_names_a_broken_driver() {
    let report = doctor(&Lab::pocl_and("libmissing-driver.so"));
    assert_eq!(report.matches("records, with device times").count(), 2, "{report}");
    assert!(
        report.contains("libOpenCL.so.1") && report.contains("libmissing-driver.so does not load"),
        "{report}"
    );
}

#[test]
fn names_a_driver_without_times() {
    let report = doctor(&Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "constant-stamps"));
    assert_eq!(report.matches("no device times").count(), 2, "{report}");
}

#[test]
fn tells_how_to_register_nvidias_driver() {
    let lab = Lab::without_driver();
    fs::write(lab.path("libnvidia-opencl.so.1"), "").unwrap();
    let report = doctor(&lab.with("LD_LIBRARY_PATH", "."));
    assert!(report.contains("nvidia.icd") && report.contains("pocl-opencl-icd"), "{report}");
}
