//! Python's and Java's own frames, in stacks and in samples.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use clscope_format::{Fact, Frame, Limitation, PYTHON_MODULE};
use serde_json::{Value, json};

use super::bindings::{LWJGL, source};
use crate::support::{Lab, programs, stdout};

const SYSTEM_PYTHON: &str = "/usr/bin/python3";

fn engine() -> PathBuf {
    programs::compile("bindings/engine", "engine.so", &["-shared", "-fPIC", "-lOpenCL"])
}

/// Returns what the script printed.
#[track_caller]
fn record(lab: &Lab, mut recorder: assert_cmd::Command, python: &Path, scenario: &str) -> String {
    recorder.args(["--stacks", "--host"]).arg(python).arg(source("engine.py")).arg(engine());
    let printed = stdout(recorder.arg(scenario));
    assert_eq!(lab.evidence::<Limitation>(), [], "{python:?}");
    printed
}

/// The Python frames of each `clFinish`, thread by thread.
fn python_frames(lab: &Lab) -> Vec<Value> {
    let trace = lab.contents();
    let of_call = |stack| {
        let frames = trace.all(|fact| match fact {
            Fact::Stack { id, frames } if *id == stack => Some(frames),
            _ => None,
        });
        let python = frames[0].iter().filter(|frame| frame.module == PYTHON_MODULE);
        python.map(|Frame { function, file, line, .. }| json!([function, file, line])).collect()
    };
    trace.calls_of("clFinish").iter().map(|call| of_call(call.site.stack)).collect()
}

#[track_caller]
fn assert_samples_name(lab: &Lab, function: &str, file: &str, least_share: f64) {
    let text = fs::read_to_string(source(file)).unwrap();
    let line = text.lines().position(|line| line.ends_with("prepared here")).unwrap() + 1;
    let host = lab.summary()["host"].take();
    let first = &host["functions"][0];
    assert!(first["function"] == function && first["line"] == line, "{host:#}");
    assert!(first["file"].as_str().unwrap().ends_with(file), "{host:#}");
    assert!(first["share"].as_f64() > Some(least_share), "{host:#}");
}

fn assert_stacks_are_those_that_python_sees(python: &Path) {
    let lab = Lab::simulated();
    let printed = record(&lab, lab.recorder(), python, "frames");
    let expected: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(expected.len(), 127);
    assert_eq!(python_frames(&lab), expected, "{python:?}");
}

fn assert_python_is_sampled(python: &Path, recorder: fn(&Lab) -> assert_cmd::Command) {
    let lab = Lab::simulated();
    record(&lab, recorder(&lab), python, "computes");
    assert_samples_name(&lab, "prepare", "engine.py", 0.55);
}

fn assert_python_is_left_alone(python: &Path) {
    let lab = Lab::simulated();
    record(&lab, lab.recorder(), python, "after_a_subinterpreter");
    assert_eq!(python_frames(&lab)[0][0][0].as_str().map(|name| name.ends_with("run")), Some(true));
    record(&lab, lab.recorder(), python, "watches_the_collector");
    assert_eq!(lab.contents().calls_of("clFinish").len(), 30_000);
}

#[test]
fn stacks_have_the_frames_that_python_itself_sees() {
    assert_stacks_are_those_that_python_sees(SYSTEM_PYTHON.as_ref());
}

#[test]
fn samples_name_the_python_function_and_line_with_and_without_perf_events() {
    assert_python_is_sampled(SYSTEM_PYTHON.as_ref(), Lab::recorder);
    assert_python_is_sampled(SYSTEM_PYTHON.as_ref(), Lab::recorder_without_perf_events);
}

#[test]
fn python_neither_deadlocks_nor_loses_its_collector() {
    assert_python_is_left_alone(SYSTEM_PYTHON.as_ref());
}

#[test]
#[ignore = "scripts/test-pythons.sh installs the interpreters, and runs it"]
fn every_version_of_python() {
    let pythons = std::env::var_os("TEST_PYTHONS").expect("the interpreters are named");
    assert_ne!(pythons, OsStr::new(""));
    for python in std::env::split_paths(&pythons) {
        assert_stacks_are_those_that_python_sees(&python);
        assert_python_is_sampled(&python, Lab::recorder);
        assert_python_is_left_alone(&python);
    }
}

#[test]
fn samples_name_the_java_method_and_line_from_a_thread_that_java_cannot_see() {
    let lab = Lab::pocl();
    let mut compiler = lab.command("javac");
    compiler.args(["-cp", LWJGL, "-d", "."]).arg(source("Computes.java")).assert().success();
    let mut recorder = lab.recorder_without_perf_events();
    recorder.args(["--host", "java", "-Djava.library.path=/usr/lib/jni", "-cp"]);
    recorder.args([&format!("{LWJGL}:."), "Computes"]).assert().success();
    assert_samples_name(&lab, "Computes.prepare", "Computes.java", 0.6);
    assert_eq!(lab.evidence::<Limitation>(), []);
}
