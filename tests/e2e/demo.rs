//! `clscope demo`, and the samples' real kernels on PoCL.

use std::path::PathBuf;

use assert_cmd::Command;
use clscope_samples::SAMPLES;
use serde_json::Value;
use tempfile::TempDir;

pub const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";

pub struct Demo {
    folder: TempDir,
    environment: Vec<(&'static str, PathBuf)>,
}

impl Demo {
    fn on(driver: impl Into<PathBuf>) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            environment: vec![("OCL_ICD_VENDORS", driver.into())],
        }
    }

    pub fn simulated(devices: &str) -> Self {
        let driver = std::env::current_exe().unwrap().with_file_name("libclscope_sim_driver.so");
        Self::on(driver).with("CLSCOPE_SIM_DEVICES", devices)
    }

    fn without_a_driver() -> Self {
        Self::on("/nonexistent")
    }

    fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.environment.push((variable, value.into()));
        self
    }

    fn clscope(&self) -> Command {
        let mut clscope = Command::new(env!("CARGO_BIN_EXE_clscope"));
        for variable in ["DISPLAY", "WAYLAND_DISPLAY", "OCL_ICD_FILENAMES", "POCL_DEVICES"] {
            clscope.env_remove(variable);
        }
        clscope.current_dir(&self.folder).envs(self.environment.iter().cloned());
        clscope
    }

    fn output(&self, arguments: &[&str]) -> String {
        String::from_utf8(
            self.clscope().args(arguments).assert().success().get_output().stdout.clone(),
        )
        .unwrap()
    }

    /// Returns what it printed.
    pub fn run(&self, arguments: &[&str]) -> String {
        self.output(&[&["demo", "-o", "demo.clscope"], arguments].concat())
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.output(&["summary", "--json", "demo.clscope"])).unwrap()
    }

    fn working_devices(&self) -> Vec<Value> {
        let devices: Vec<Value> = serde_json::from_value(self.summary()["devices"].take()).unwrap();
        devices.into_iter().filter(|device| device["commands"] != 0).collect()
    }
}

#[test]
fn uses_two_real_devices_where_there_are_two() {
    let demo = Demo::on(POCL).with("POCL_DEVICES", "pthread pthread");
    let printed = demo.run(&[]);
    assert!(printed.contains("round-trip") && printed.contains("No window"), "{printed}");
    let devices = demo.working_devices();
    assert!(
        devices.len() == 2 && devices.iter().all(|device| device["parent"].is_null()),
        "{devices:?}"
    );
}

#[test]
fn splits_a_single_device() {
    let demo = Demo::simulated("cpu");
    demo.run(&[]);
    let devices = demo.working_devices();
    assert!(
        devices.len() == 2 && devices.iter().all(|device| device["parent"] == 0),
        "{devices:?}"
    );
}

#[test]
fn shows_a_bundled_trace_where_there_is_no_driver() {
    let demo = Demo::without_a_driver();
    let printed = demo.run(&[]);
    assert!(printed.contains("bundled trace"), "{printed}");
    let slow = demo.summary();
    assert!(
        demo.working_devices().iter().any(|device| device["name"].to_string().contains("NVIDIA"))
    );
    assert_eq!(
        (&slow["complete"], &slow["findings"][0]["rule"]),
        (&true.into(), &"round-trip".into())
    );
    demo.run(&["--fixed"]);
    assert!(demo.summary()["duration_ns"].as_u64() < slow["duration_ns"].as_u64());

    let refused = demo.clscope().args(["demo", "stream"]).assert().code(2);
    assert!(String::from_utf8_lossy(&refused.get_output().stderr).contains("install a driver"));
    assert_eq!(demo.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn names_the_trace_after_the_sample_and_replaces_none() {
    let demo = Demo::simulated("gpu");
    for name in ["mandelbrot-rows-fixed.clscope", "mandelbrot-rows-fixed-2.clscope"] {
        assert!(demo.output(&["demo", "4", "--fixed", "--no-view"]).contains(name));
        assert!(demo.folder.path().join(name).exists());
    }
}

#[test]
fn lists_the_samples_and_refuses_bad_input() {
    let demo = Demo::simulated("gpu");
    let list = demo.output(&["demo", "--list"]);
    assert!(SAMPLES.iter().all(|sample| list.contains(sample.name)));
    assert!(list.lines().all(|line| line.chars().count() <= 100));
    demo.clscope().args(["demo", "nonsense"]).assert().code(2).stdout("");
    demo.clscope().args(["demo", "-o", "missing/demo.clscope"]).assert().code(2);
}

/// The simulated driver has stand-ins, so only this runs what is in `kernels/`.
#[test]
fn every_kernel_gives_the_right_result_on_pocl() {
    let demo = Demo::on(POCL);
    for sample in SAMPLES {
        let printed = demo.output(&["run-sample", sample.name, "--fixed", "--warm-up"]);
        assert!(printed.contains("Result:       correct"), "{}: {printed}", sample.name);
    }
}

#[test]
fn the_wrong_samples_are_caught_on_pocl() {
    let demo = Demo::on(POCL);
    for (name, rule) in [("chain-race", "race"), ("scaling-build-error", "api-error")] {
        demo.run(&[name]);
        assert_eq!(demo.summary()["findings"][0]["rule"], rule);
    }
    assert!(demo.summary()["errors"][0]["detail"].to_string().contains("REAL is not defined"));
}
