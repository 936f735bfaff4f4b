//! `--budget`, `--delay` and `--duration`, and runs of status polls.

use std::collections::BTreeMap;
use std::fs;

use clscope_format::{CommandKind, Fact, Stretch};
use serde_json::Value;

use crate::support::{Lab, assert_one_message, programs, stdout};

const STEPS: u64 = 2000;

fn record(lab: &Lab, options: &[&str], scenario: &str, steps: u64) -> Value {
    let mut recorder = lab.recorder();
    recorder.args(options).arg(programs::linked("loops")).args([scenario, &steps.to_string()]);
    recorder.assert().success();
    lab.summary()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn named<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|each| each[key] == name).unwrap()
}

/// What holds on any driver. Returns the summary.
fn record_simulation(lab: &Lab, options: &[&str]) -> Value {
    let summary = record(lab, options, "simulation", STEPS);
    let kernel = |name| named(&summary["kernels"], "name", name);
    let counts = ["add", "force", "move", "output"].map(|name| kernel(name)["count"].clone());
    assert_eq!(counts, [16 * STEPS, STEPS, STEPS, STEPS / 100]);
    for direction in ["host_to_device", "device_to_host"] {
        let transfers = named(&summary["transfers"], "direction", direction);
        assert!(
            transfers["bytes"] == 1024 * STEPS && transfers["estimated"] == true,
            "{transfers}"
        );
    }
    assert!(kernel("force")["estimated"] == true && kernel("output")["estimated"] == false);
    assert!(summary["unfinished_commands"] == 0 && summary["untimed_commands"] == 0, "{summary}");
    let findings = summary["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["severity"] != "error"), "{findings:?}");
    summary
}

#[test]
fn a_budget_keeps_counts_exact_and_estimates_totals() {
    let summary = record_simulation(&Lab::simulated(), &["--budget", "2"]);
    // How often a burst comes depends on the machine's load, so only steady kernels are checked here.
    for (name, step_ns) in [("add", 32_000.0), ("move", 8_000.0)] {
        let kernel = named(&summary["kernels"], "name", name);
        let [low, total, high] = ["total_low_ns", "total_ns", "total_high_ns"]
            .map(|key| number(&kernel[key]) / STEPS as f64);
        assert!((total / step_ns - 1.0).abs() < 0.05, "{kernel}");
        assert!(low < step_ns && step_ns < high, "{kernel}");
    }
    // The device is as busy as it really was, and not idle wherever it went untimed.
    let kernels = summary["kernels"].as_array().unwrap().iter();
    let total_ns: f64 = kernels.map(|kernel| number(&kernel["total_ns"])).sum();
    assert!(number(&summary["devices"][0]["kernel_ns"]) > 0.8 * total_ns, "{summary}");
}

#[test]
fn a_budget_works_on_a_real_driver() {
    record_simulation(&Lab::pocl(), &["--budget", "0.5%"]);
}

#[test]
fn bursts_hold_whole_steps_and_only_deep_ones_take_stacks() {
    const STEP_LAUNCHES: usize = 20;
    let lab = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "switchable-profiling");
    let lab = lab.with("CLSCOPE_SIM_LOG", "log");
    record(&lab, &["--budget", "2", "--stacks"], "from_second_burst", 10);
    let trace = lab.contents();
    let stretches = lab.evidence::<Stretch>();
    let launches = trace.calls_of("clEnqueueNDRangeKernel");
    let mut steps = Vec::new();
    for (calls, commands) in
        launches.chunks(STEP_LAUNCHES).zip(trace.commands.chunks(STEP_LAUNCHES))
    {
        let middle_ns = calls[STEP_LAUNCHES / 2].end_ns;
        let stretch =
            stretches.iter().rfind(|record| record.begin_ns < middle_ns).unwrap().evidence;
        for (call, enqueued) in calls.iter().zip(commands) {
            assert_eq!(enqueued.is_timed(), stretch != Stretch::Quiet, "step {}", steps.len());
            assert_eq!(enqueued.command.skipped_by_sampling, stretch == Stretch::Quiet);
            assert_eq!(call.site.stack.0 != 0, stretch == Stretch::Deep, "step {}", steps.len());
        }
        steps.push(stretch);
    }
    assert_eq!(steps[0], Stretch::Deep);
    let is_quiet = |stretch: &Stretch| *stretch == Stretch::Quiet;
    let runs = steps.chunk_by(|one, next| is_quiet(one) == is_quiet(next));
    let bursts = Vec::from_iter(runs.filter(|run| !is_quiet(&run[0])).map(<[_]>::len));
    assert!(bursts.len() >= 2 && bursts[..2].iter().all(|&steps| steps >= 3), "{bursts:?}");
}

#[test]
fn quiet_stretches_are_marked_in_every_output() {
    let lab = Lab::simulated();
    record(&lab, &["--budget", "1"], "simulation", 600);
    let text = lab.printed(&["summary", Lab::TRACE]);
    assert!(text.contains("~ not timed") && text.contains('±'), "{text}");
    for format in ["chrome", "paje", "svg", "html"] {
        lab.clscope(&["export", "--to", format, "-o", format, Lab::TRACE]).assert().success();
        assert!(fs::read_to_string(lab.path(format)).unwrap().contains("not timed"), "{format}");
    }
    let untimed = lab.rows().iter().filter(|row| row.text("start_ns").is_empty()).count();
    assert_eq!(untimed, lab.summary()["estimated_commands"]);
}

#[test]
fn long_kernels_are_all_timed() {
    for scenario in ["long_kernels", "far_ahead"] {
        let summary = record(&Lab::simulated(), &["--budget", "5"], scenario, 1200);
        assert!(summary["estimated_commands"] == 0, "{scenario}: {}", summary["budget"]);
    }
}

#[test]
fn a_budget_that_cannot_be_met_is_explained() {
    let lab = Lab::pocl().with("POCL_DEVICES", "basic");
    let mut recorder = lab.clscope(&["record", "--budget", "0.01", "-o", Lab::TRACE]);
    let run = recorder.arg(programs::linked("loops")).args(["new_arguments", "100000"]).assert();
    let said = String::from_utf8_lossy(&run.success().get_output().stderr).into_owned();
    assert!(said.contains("The budget of 0.01% could not be met"), "{said}");
    let budget = &lab.summary()["budget"];
    assert!(budget["met"] == false && budget["message"].as_str().unwrap().contains("many calls"));
}

#[test]
fn profiling_is_switched_only_on_the_driver_known_to_allow_it() {
    // The simulated driver otherwise aborts at that call, as in the tests above.
    let lab = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "switchable-profiling");
    let lab = lab.with("CLSCOPE_SIM_LOG", "log");
    record_simulation(&lab, &["--budget", "2"]);
    let log = fs::read_to_string(lab.path("log")).unwrap();
    // How often depends on how busy the machine is.
    assert!(log.contains("profiling_off") && log.contains("profiling_on"));
    fs::remove_file(lab.path("log")).unwrap();
    record(&lab, &[], "simulation", 100);
    assert!(!fs::read_to_string(lab.path("log")).unwrap().contains("profiling_"));
}

#[test]
fn a_rare_command_that_nothing_waits_for_does_not_keep_profiling_on() {
    let lab = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "switchable-profiling");
    let lab = lab.with("CLSCOPE_SIM_LOG", "log");
    let summary = record(&lab, &["--budget", "1"], "small_writes", 200);
    let (mut is_on, mut profiled) = (true, 0.0);
    for line in fs::read_to_string(lab.path("log")).unwrap().lines() {
        is_on = line.contains("profiling_on") || is_on && !line.contains("profiling_off");
        profiled += f64::from(u8::from(is_on));
    }
    let timed = number(&summary["budget"]["timed_commands"]);
    // A budget is a share of the time, so it pays for more commands on a busy machine.
    assert!(number(&summary["commands"]) > timed + 2000.0, "too few are quiet to tell: {timed}");
    assert!(profiled < timed + 2000.0, "{profiled} profiled, {timed} timed");
}

#[test]
fn quiet_stretches_count_the_calls_that_they_do_not_record() {
    let lab = Lab::simulated();
    let counts = |summary: &Value| {
        let functions = summary["functions"].as_array().unwrap().iter();
        BTreeMap::from_iter(functions.map(|row| (row["name"].to_string(), row["count"].as_u64())))
    };
    for scenario in ["new_arguments", "new_kernels"] {
        let plain = record(&lab, &[], scenario, 5000);
        let budgeted = record(&lab, &["--budget", "1", "--host"], scenario, 5000);
        assert_eq!((counts(&budgeted), &budgeted["calls"]), (counts(&plain), &plain["calls"]));
        let trace = lab.contents();
        assert!(trace.calls_of("clSetKernelArg").len() < 10_000, "{scenario}");
        // A release that ends an object is always recorded.
        assert_eq!(trace.calls_of("clReleaseKernel").len() == 5000, scenario == "new_kernels");
    }
}

#[test]
fn eight_threads_at_random_under_a_budget() {
    let switching = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "switchable-profiling");
    for lab in [Lab::pocl(), switching.with("CLSCOPE_SIM_PROFILE", "intel-gpu")] {
        let mut recorder = lab.recorder();
        recorder.args(["--budget", "1"]).arg(programs::linked("stress")).args(["7", "2000"]);
        let commands: u64 = stdout(&mut recorder).trim().parse().unwrap();
        let summary = lab.summary();
        assert!(summary["commands"] == commands && summary["unfinished_commands"] == 0);
        assert!(number(&summary["estimated_commands"]) > 0.0 && summary["complete"] == true);
    }
}

#[test]
fn a_part_of_a_run_names_the_objects_made_before_it() {
    for lab in [Lab::pocl(), Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "switchable-profiling")] {
        // The first run fills the driver's cache of builds.
        record(&lab, &[], "slow_steps", 1);
        let summary = record(&lab, &["--delay", "1.5s", "--duration", "500ms"], "slow_steps", 25);
        let trace = lab.contents();
        let (count, timed) = trace.counts();
        assert!((1..=5).contains(&count) && timed == count, "{count}, {timed}");
        assert!(trace.commands.iter().all(|each| each.command.kind == CommandKind::Kernel));
        assert!(trace.calls_of("clBuildProgram").is_empty());
        let buffers = trace.all(|fact| matches!(fact, Fact::Memory(_)).then_some(()));
        assert!(buffers.len() <= 2 + 20, "buffers made after the end are described");
        assert!(summary["kernels"][0]["name"] == "add" && summary["complete"] == true);
        assert!(summary["caveats"].to_string().contains("500 ms of it, from 1.50 s"), "{summary}");
    }
}

#[test]
fn a_part_that_the_run_never_reaches_leaves_no_trace() {
    let lab = Lab::simulated();
    let run = lab
        .recorder()
        .args(["--delay", "1h"])
        .arg(programs::linked("work"))
        .arg("ordinary")
        .assert();
    assert_one_message(&run.success(), "no OpenCL call in the part of its run");
    assert_eq!(lab.files(), [""; 0]);
}

#[test]
fn spinning_is_one_record_and_napping_is_not_spinning() {
    for (scenario, spins) in [("spinning", true), ("napping", false)] {
        let lab = Lab::simulated();
        let run = lab.run("loops", scenario).success();
        let printed = String::from_utf8_lossy(&run.get_output().stderr).into_owned();
        let polls: usize = printed.lines().map(|count| count.parse::<usize>().unwrap()).sum();
        let (trace, summary) = (lab.contents(), lab.summary());
        let recorded = trace.calls_of("clGetEventInfo").len();
        assert_eq!(summary["calls"], trace.calls.len() - recorded + polls);
        assert_eq!(recorded * 20 < polls, spins, "{recorded} of {polls}");
        assert_eq!(number(&summary["host"]["polling_ns"]) > 0.0, spins);
        assert_eq!(trace.counts(), (10, 10));
    }
}

#[test]
fn bad_values_are_refused_with_an_example() {
    let lab = Lab::without_driver();
    for [option, value] in
        [["--budget", "0"], ["--budget", "-5"], ["--budget", "nan"], ["--duration", "0s"]]
    {
        let run = lab.recorder().args([option, value, "true"]).assert().failure();
        assert!(String::from_utf8_lossy(&run.get_output().stderr).contains("as in"), "{value}");
    }
    assert!(
        lab.printed(&["env", "--budget", " 2.5 % ", "journal"]).contains("CLSCOPE_BUDGET=2.5\n")
    );
}
