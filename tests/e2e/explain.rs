//! `explain`, the steps in a summary, cutting a trace, and values as people type them.

use serde_json::Value;

use crate::support::{Lab, checkout, programs};

fn golden(name: &str) -> Lab {
    Lab::holding_file(&checkout().join(format!("tests/golden/format-1-{name}.clscope")))
}

fn steps_with_warm_up(summary: &Value) -> u64 {
    ["count", "warm_up_count"].iter().map(|key| summary["steps"][key].as_u64().unwrap()).sum()
}

#[test]
fn the_page_opens_with_the_verdict_and_one_line_of_caveats() {
    let lab = Lab::holding_file(&checkout().join("tests/fixtures/explained/nw.clscope"));
    let (summary, printed) = (lab.summary(), lab.printed(&["summary", Lab::TRACE]));
    let opening = Vec::from_iter(printed.lines().take_while(|line| !line.is_empty()));
    let [_, verdict @ .., caveats] = &opening[..] else { panic!("{printed}") };
    assert_eq!(summary["verdict"], verdict.join(" "));
    assert!(caveats.starts_with("! "), "{printed}");
    let in_one_line = Vec::from_iter(printed.split_whitespace()).join(" ");
    let in_full = summary["caveats"].as_array().unwrap();
    assert!(in_full.len() > 1, "{printed}");
    assert!(
        in_full.iter().all(|caveat| in_one_line.contains(caveat.as_str().unwrap())),
        "{printed}"
    );
    let [duration_ns, tracing_ns] =
        ["duration_ns", "tracing_cost_ns"].map(|key| summary[key].as_i64().unwrap());
    assert_eq!(summary["verdict_facts"]["run_ns"], duration_ns - tracing_ns);
}

#[test]
fn kernels_of_one_name_are_one_step_where_their_programs_take_turns() {
    // The second run is longer than a segment of the search.
    for (scenario, steps) in [("like_stages", 40), ("like_stages", 50_000), ("rebuilt_stage", 80)] {
        let (lab, program) = (Lab::pocl(), programs::linked("loops"));
        lab.recorder().arg(program).args([scenario, &steps.to_string()]).assert().success();
        assert_eq!(steps_with_warm_up(&lab.summary()), steps, "{scenario}");
    }
}

#[test]
fn short_threads_are_parts_of_the_steps_that_start_them() {
    let trace = checkout().join("tests/cases/traces/pocl-workers_and_main.clscope");
    assert_eq!(steps_with_warm_up(&Lab::holding_file(&trace).summary()), 40);
}

#[test]
fn explain_runs_once_and_answers_on_standard_error() {
    let lab = Lab::pocl();
    let mut explain = lab.clscope(&[
        "explain",
        "-o",
        Lab::TRACE,
        "--",
        "sh",
        "-c",
        r#""$0" simulation 300; exit 7"#,
    ]);
    let output = explain.arg(programs::linked("loops")).output().unwrap();
    let (printed, said) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!((output.status.code(), printed.lines().count()), (Some(7), 1), "{printed}");
    assert!(
        said.contains("\nSteps ") && said.contains("\nKernels ") && said.contains(Lab::TRACE),
        "{said}"
    );
    let summary = lab.summary();
    assert_eq!(
        (steps_with_warm_up(&summary), &summary["budget"]["percent"]),
        (300, &Value::from(5.0))
    );
    assert!(
        summary["host"]["running_ns"].is_i64()
            && summary["transfers"][0]["redundant_bytes"].is_u64()
    );
    assert!(lab.printed(&["summary", "--steps", Lab::TRACE]).contains("a typical one"));

    let mut quiet = lab.clscope(&["explain", "--quiet", "-o", Lab::TRACE]);
    quiet.arg(programs::linked("loops")).arg("new_events").assert().success().stderr("");
    lab.clscope(&["explain", "./missing"]).assert().code(127);
}

#[test]
fn the_steps_of_real_programs_are_counted() {
    // The counts are those that each program was asked for, with its own warm-up.
    let programs = [
        ("nvidia-openmm", 240),
        ("nvidia-pyopencl", 20),
        ("pocl-clpeak", 20_002),
        ("pocl-ffmpeg", 10),
        ("pocl-opencv", 10),
    ];
    for (name, count) in programs {
        let lab = golden(name);
        assert!(steps_with_warm_up(&lab.summary()).abs_diff(count) <= 1, "{name}");
        assert!(lab.printed(&["summary", Lab::TRACE]).lines().count() <= 50, "{name}");
    }
}

#[test]
fn the_steps_of_the_samples_are_counted() {
    let samples = [
        ("mixed-mandelbrot-even", 24),
        ("mixed-solver-shuttle", 80),
        ("nvidia-stream", 1200),
        ("pocl-scaling", 8),
        ("pocl-solver-one-device", 200),
        ("pocl-unified-copy", 800),
        ("pocl-vector-split", 12),
    ];
    for (name, count) in samples {
        for twin in ["", "-fixed"] {
            let trace = checkout().join(format!("tests/fixtures/pairs/{name}{twin}.clscope"));
            let summary = Lab::without_driver().summary_of(&[trace]);
            assert!(steps_with_warm_up(&summary).abs_diff(count) <= 1, "{name}{twin}");
        }
    }
}

#[test]
fn a_cut_is_small_and_whole_and_has_the_totals_of_its_range() {
    let lab = golden("nvidia-openmm");
    let range = ["--from", "8.2s", "--until", "8.21s", Lab::TRACE];
    lab.clscope(&["export", "--to", "clscope", "-o", "cut"]).args(range).assert().success();
    let (range, cut) = (lab.summary_of(&range), lab.summary_of(&["cut"]));
    assert_eq!(cut["complete"], true);
    // A trace begins and ends with a call or a command, and a range need not.
    assert!((9_900_000..=10_000_000).contains(&cut["duration_ns"].as_i64().unwrap()));
    // The clocks are fitted anew, which can move a command over an edge.
    let commands = |summary: &Value| summary["commands"].as_u64().unwrap();
    assert!(commands(&range) > 300 && commands(&cut).abs_diff(commands(&range)) <= 2);
    assert_eq!(cut["kernels"][0]["name"], range["kernels"][0]["name"]);
    let bytes = |name| lab.path(name).metadata().unwrap().len();
    assert!(bytes("cut") * 5 < bytes(Lab::TRACE), "{}", bytes("cut"));

    lab.clscope(&["export", "-o", "all.clscope", Lab::TRACE]).assert().success();
    assert_eq!(lab.summary_of(&["all.clscope"]), lab.summary());
}

#[test]
fn values_are_taken_as_people_type_them() {
    let lab =
        Lab::holding_file(&checkout().join("tests/fixtures/pairs/pocl-solver-shuttle.clscope"));
    assert_eq!(
        lab.summary_of(&["--from", "500MS", Lab::TRACE]),
        lab.summary_of(&["--from", "0.5 sec", Lab::TRACE])
    );
    assert!(lab.printed(&["export", "--to", "CSV", "-o", "-", Lab::TRACE]).starts_with("id,"));
    lab.clscope(&["summary", "--fail-on", "RACE, Api_Error", Lab::TRACE]).assert().success();
    let lab = Lab::holding_file(&checkout().join("tests/fixtures/pairs/pocl-scaling.clscope"));
    for rule in ["underfilled_launch", "Underfilled Launch", "ANY"] {
        lab.clscope(&["summary", "--fail-on", rule, Lab::TRACE]).assert().code(1);
    }
}
