//! The same program through three bindings: each shows its own lines, names and NVTX ranges.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Lab, programs, python, stdout};

pub const LWJGL: &str = "/usr/share/java/lwjgl.jar";

pub fn source(name: &str) -> PathBuf {
    programs::source(&format!("bindings/{name}"))
}

/// Records `command`, and looks for the lines of `file` that its comments mark.
fn assert_shows_own_lines(lab: &Lab, command: &[&str], file: &str) -> Value {
    lab.recorder().args(["--stacks", "--contents", "--host"]).args(command).assert().success();
    let text = fs::read_to_string(source(file)).unwrap();
    let line_of = |mark| text.lines().position(|line| line.ends_with(mark)).unwrap() + 1;
    let summary = lab.summary();
    let mut findings = summary["findings"].as_array().unwrap().iter();
    let finding = findings.find(|own| own["rule"] == "round-trip").expect("a round trip");
    let site = &finding["sites"][0];
    assert!(site["file"].as_str().unwrap().ends_with(file), "{finding:#}");
    assert!(site["function"].as_str().unwrap().ends_with("advance"), "{finding:#}");
    assert!(site["line"] == line_of("uploaded here") && site["count"] == 19, "{finding:#}");
    let buffer = format!("weights (4.00 MiB, {file}:{})", line_of("made here"));
    assert!(finding["message"].as_str().unwrap().contains(&buffer), "{finding:#}");
    summary
}

fn assert_has_ranges(lab: &Lab, summary: &Value) {
    let counts =
        summary["ranges"].as_array().unwrap().iter().map(|range| {
            json!([range["name"], range["count"], range["launches"], range["transfers"]])
        });
    assert_eq!(Value::from_iter(counts), json!([["step", 20, 20, 20], ["apply", 20, 20, 0]]));
    for row in lab.rows() {
        assert_eq!(row.text("range"), if row.text("kind") == "kernel" { "apply" } else { "step" });
    }
    let chrome = lab.printed(&["export", "--to", "chrome", "-o", "-", Lab::TRACE]);
    let chrome: Value = serde_json::from_str(&chrome).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["cat"] == "range").count(), 40);
    assert_eq!(events.iter().filter(|event| event["args"]["range"] == "apply").count(), 20);
    assert!(lab.printed(&["export", "--to", "html", "-o", "-", Lab::TRACE]).contains("Ranges"));
}

#[test]
fn pyopencl_from_debian_and_from_its_wheel() {
    // A program that comes from pyopencl's cache is a binary, whose parameters have no names.
    let (lab, script) = (Lab::pocl().with("PYOPENCL_NO_CACHE", "1"), source("weights.py"));
    let run =
        |python| assert_shows_own_lines(&lab, &[python, script.to_str().unwrap()], "weights.py");
    run("/usr/bin/python3");
    assert_has_ranges(&lab, &run(python().to_str().unwrap()));
    assert!(lab.printed(&["summary", Lab::TRACE]).starts_with("weights.py"));
}

#[test]
fn the_khronos_bindings_for_cpp() {
    let lab = Lab::pocl();
    let ask = "import nvidia.nvtx as n; print(n.__path__[0], end='/include')";
    let headers = stdout(lab.command(python()).args(["-c", ask]));
    let mut compiler = lab.command("c++");
    compiler.args(["-g", "-O1", "-o", "weights", "-isystem", &headers]).arg(source("weights.cpp"));
    compiler.arg("-lOpenCL").assert().success();
    assert_has_ranges(&lab, &assert_shows_own_lines(&lab, &["./weights"], "weights.cpp"));
}

#[test]
fn a_java_binding() {
    let lab = Lab::pocl();
    let mut compiler = lab.command("javac");
    compiler.args(["-cp", LWJGL, "-d", "."]).arg(source("Weights.java")).assert().success();
    let class_path = format!("{LWJGL}:.");
    let command = ["java", "-Djava.library.path=/usr/lib/jni", "-cp", &class_path, "Weights"];
    assert_shows_own_lines(&lab, &command, "Weights.java");
}
