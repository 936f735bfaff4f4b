//! `diff`'s verdict, causes and gates, and the Markdown forms.

use std::fs;

use assert_cmd::assert::Assert;
use clscope_analysis::synthetic::{Script, Step};
use clscope_format::{AccessMode, CommandKind, Detail, Exit, Fact};
use serde_json::{Value, json};

use crate::support::{Lab, assert_one_message, checkout, programs, stderr};

const MS: u64 = 1_000_000;

/// A loop on one device, whose kernel takes `kernel_ns(step)`.
fn looping(names: [&str; 2], steps: u64, kernel_ns: impl Fn(u64) -> u64) -> Script {
    looping_after(Script::default(), names, steps, kernel_ns)
}

fn looping_after(
    mut script: Script,
    names: [&str; 2],
    steps: u64,
    kernel_ns: impl Fn(u64) -> u64,
) -> Script {
    let device = script.device(names[0], |_| {});
    let (queue, kernel) = (script.queue(device, false), script.kernel(names[1]));
    for step in 0..steps {
        script.enqueue(Step::kernel(queue, kernel, kernel_ns(step)).range(0, 1 << 20, None));
        script.finish_queue(queue);
    }
    script
}

fn steady(steps: u64, kernel_ns: u64) -> Script {
    looping(["gpu", "solve"], steps, |_| kernel_ns)
}

fn lab_with<Name: AsRef<str>>(scripts: impl IntoIterator<Item = (Name, Script)>) -> Lab {
    let lab = Lab::without_driver();
    for (name, script) in scripts {
        fs::write(lab.path(name.as_ref()), script.finish()).unwrap();
    }
    lab
}

fn diff(lab: &Lab, line: &str) -> Assert {
    lab.clscope(&["diff"]).args(line.split(' ')).assert()
}

/// The JSON of a diff, checked for causes that add up to the change.
#[track_caller]
fn document(lab: &Lab, line: &str) -> Value {
    let run = diff(lab, &format!("--json {line}")).success();
    let changes: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    let causes = changes["causes"].as_array().unwrap().iter();
    let sum_ns: i64 = causes.map(|cause| cause["change_ns"].as_i64().unwrap()).sum();
    assert_eq!(changes["change_ns"], sum_ns, "{line}");
    changes
}

/// The kind of each cause in a step, with its share of the earlier step in whole percent.
fn step_causes(changes: &Value) -> Vec<(&str, i64)> {
    let causes = changes["causes"].as_array().unwrap().iter();
    let shares = causes.filter_map(|cause| {
        Some((cause["kind"].as_str()?, (cause["share"].as_f64()? * 100.0).round() as i64))
    });
    shares.filter(|&(_, percent)| percent != 0).collect()
}

fn step_ms(changes: &Value) -> [u64; 2] {
    ["before_ns", "after_ns"].map(|key| changes["step"][key].as_u64().unwrap() / MS)
}

/// A mismatch has no key but its clause, which names what differs.
#[track_caller]
fn assert_one_mismatch(changes: &Value, named: &str) {
    let mismatches = changes["mismatches"].as_array().unwrap();
    assert_eq!(changes["comparable"], false);
    assert!(
        matches!(&mismatches[..], [Value::String(one)] if one.contains(named)),
        "{mismatches:?}"
    );
}

#[test]
fn runs_of_different_lengths_compare_by_the_step() {
    let lab = lab_with([("long", steady(200, 10 * MS)), ("short", steady(50, 15 * MS))]);
    let changes = document(&lab, "long short");
    assert_eq!(step_ms(&changes), [10, 15]);
    assert_eq!(step_causes(&changes), [("kernel", 50)]);
    assert_eq!(changes["causes"][0]["cause"], "kernel solve");
    assert_eq!(changes["causes"][0]["step_change_ns"], 5 * MS);
    assert_eq!(changes["causes"][1]["kind"], "steps");
    assert_eq!([&changes["before"]["steps"], &changes["after"]["steps"]], [200, 50]);
    assert_eq!(changes["significant"], Value::Null);
}

#[test]
fn a_second_device_is_measured_against_what_it_should_bring() {
    // Each device does half of the work, after the other, and 6 ms of copying follow.
    let mut script = Script::default();
    let devices = [(); 2].map(|()| script.device("gpu", |_| {}));
    let (queues, kernel) =
        (devices.map(|device| script.queue(device, false)), script.kernel("solve"));
    let edge = script.buffer(1 << 20, |_| {});
    for _ in 0..40 {
        for queue in queues {
            script.enqueue(Step::kernel(queue, kernel, 5 * MS).range(0, 1 << 19, None));
            script.finish_queue(queue);
        }
        script.enqueue(
            Step::transfer(queues[0], CommandKind::Read, edge, 1 << 20, 6 * MS).blocking(),
        );
    }
    let changes = document(&lab_with([("one", steady(40, 10 * MS)), ("two", script)]), "one two");
    assert_eq!(step_ms(&changes), [10, 16]);
    assert_eq!(
        step_causes(&changes),
        [("exposed_transfer", 60), ("taking_turns", 50), ("devices", -50)]
    );
    assert_eq!(changes["comparable"], true);
    assert_eq!(changes["buffers"][0]["after_count"], 1.0);
    // The one check of the words, with the example that docs/diff.md shows.
    let verdict = changes["verdict"].as_str().unwrap();
    assert!(verdict.contains("should take 0.50x as long, and takes 1.60x"), "{verdict}");
}

#[test]
fn runs_that_do_not_compare_are_called_so() {
    let lab = lab_with([
        ("first", steady(20, MS)),
        ("device", looping(["other gpu", "solve"], 20, |_| MS)),
        ("program", looping(["gpu", "render"], 20, |_| MS)),
    ]);
    assert_one_mismatch(&document(&lab, "first device"), "other gpu");
    assert_one_mismatch(&document(&lab, "first program"), "kernel");
    assert_one_message(&diff(&lab, "--fail-above 5 first device").success(), "not comparable");

    let lab = Lab::pocl();
    for command in ["record", "explain"] {
        lab.clscope(&[command, "-q", "-o", command])
            .arg(programs::linked("regress"))
            .args(["20", "1"])
            .assert()
            .success();
    }
    assert_one_mismatch(&document(&lab, "record explain"), "--budget");
}

/// The kinds are model-labelled, from what each program's twin changes.
#[test]
fn the_first_cause_of_a_real_pair_is_what_its_twin_mends() {
    let lab = Lab::without_driver();
    for (pair, kinds) in [
        ("mixed-mandelbrot-even", "imbalance"),
        ("nvidia-buffer-per-frame", "objects exposed_transfer"),
        ("nvidia-launch-per-tile", "latency kernel"),
        ("nvidia-row-by-row", "latency exposed_transfer"),
        ("nvidia-state-via-host", "exposed_transfer"),
        ("nvidia-stream", "exposed_transfer"),
        ("nvidia-stream-one-queue", "exposed_transfer"),
        ("pocl-context-per-call", "building driver"),
        ("pocl-mandelbrot-even", "imbalance"),
        ("pocl-scaling", "devices"),
        ("pocl-solver-one-device", "devices"),
        ("pocl-solver-shuttle", "exposed_transfer"),
        ("pocl-state-via-host", "exposed_transfer"),
        ("pocl-unified-copy", "exposed_transfer"),
        ("pocl-vector-blocking", "taking_turns"),
    ] {
        for (twin, name) in [("", "slow"), ("-fixed", "fixed")] {
            fs::copy(
                checkout().join(format!("tests/fixtures/pairs/{pair}{twin}.clscope")),
                lab.path(name),
            )
            .unwrap();
        }
        let changes = document(&lab, "slow fixed");
        assert!(
            kinds.split(' ').any(|kind| changes["causes"][0]["kind"] == kind),
            "{pair}: {}",
            changes["verdict"]
        );
    }
}

/// Other work takes the device for some steps of a run, and for far more of some runs.
fn disturbed(run: u64, kernel_ns: u64) -> Script {
    let lot = |step: u64| ((run * 1000 + step + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % 100;
    let busy_percent = [5, 60, 20, 40, 10][run as usize % 5] + run;
    looping(["gpu", "solve"], 60, |step| {
        kernel_ns + 100 * lot(step + 77) + u64::from(lot(step) < busy_percent) * 2 * MS
    })
}

#[test]
fn several_runs_a_side_tell_a_change_from_noise() {
    let lab =
        lab_with((0..15).map(|run| {
            (format!("{run}"), disturbed(run, if run < 10 { MS } else { MS * 115 / 100 }))
        }));
    let (same, slower) =
        ("--before 0 1 2 3 4 --after 5 6 7 8 9", "--before 0 1 2 3 4 --after 10 11 12 13 14");
    diff(&lab, &format!("--fail-above 5 {same}")).success();
    assert_one_message(&diff(&lab, &format!("--fail-above 5 {slower}")).code(1), "95% interval +1");
    diff(&lab, &format!("--fail-above 200 {slower}")).success().stderr("");
    assert_eq!(
        [same, slower].map(|line| document(&lab, line)["significant"].clone()),
        [false, true]
    );

    let fast_step = &document(&lab, slower)["estimates"][0];
    assert_eq!(fast_step["measure"], "fast_step");
    assert_eq!(fast_step["change_percent"].as_f64().map(f64::round), Some(15.0));

    let few = "--before 0 1 --after 10 11";
    assert_one_message(&diff(&lab, &format!("--fail-above 5 {few}")).success(), "too few runs");
    assert_eq!(document(&lab, few)["significant"], Value::Null);
    assert_eq!(
        ["4 2", "0 10"].map(|pair| document(&lab, pair)["step"]["within_noise"].clone()),
        [true, false]
    );
    assert_one_message(&diff(&lab, "--fail-above 5 4 2").success(), "may be noise");
    assert!(!stderr(&diff(&lab, "--fail-above 5 0 10").code(1)).contains("may be noise"));
    assert_one_message(&diff(&lab, "--before 0 1 0 --after 5 6 7").code(2), "holds the same run");
    for line in [
        "--before 0 1",
        "--after 0 1",
        "0 --after 1",
        "0 1 --before 2 --after 3",
        "--fail-on-growth time 0 1",
    ] {
        diff(&lab, line).code(2);
    }
}

#[test]
fn two_runs_trip_the_gate_only_beyond_their_noise() {
    let starting_in = |driver_ns, kernel_ns, steps| {
        let mut script = Script::default();
        script.call("clGetDeviceIDs", 0, &Detail::Plain, &[], driver_ns);
        looping_after(script, ["gpu", "solve"], steps, |_| kernel_ns)
    };
    let shrinking =
        |percent: u64| looping(["gpu", "solve"], 60, |step| (70 - step) * percent * 1000);
    let lab = lab_with([
        ("usual", starting_in(240 * MS, MS, 60)),
        ("slow-driver", starting_in(330 * MS, MS, 60)),
        ("slow-steps", starting_in(220 * MS, MS * 115 / 100, 60)),
        ("more-steps", starting_in(240 * MS, MS, 600)),
        ("long-start", starting_in(900 * MS, MS, 60)),
        ("shrinking", shrinking(100)),
        ("shrinking-slowly", shrinking(115)),
    ]);
    assert_one_message(&diff(&lab, "--fail-above 5 usual slow-driver").success(), "may be noise");
    for pair in
        ["usual slow-steps", "usual more-steps", "usual long-start", "shrinking shrinking-slowly"]
    {
        diff(&lab, &format!("--fail-above 5 {pair}")).code(1);
    }
    diff(&lab, "--fail-above 20 usual slow-steps").success().stderr("");

    let lab = lab_with((0..6).map(|run| (format!("{run}"), disturbed(run, MS))));
    for (before, after) in (0..6).flat_map(|before| (0..6).map(move |after| (before, after))) {
        diff(&lab, &format!("--fail-above 5 {before} {after}")).success();
    }
}

#[test]
fn a_later_run_that_died_or_gave_up_passes_no_limit() {
    let ending = |steps, exit| {
        let mut script = steady(steps, MS);
        script.fact(Fact::Exit(exit));
        script
    };
    let lab = lab_with([
        ("whole", ending(60, Exit::Status(0))),
        ("crashed", ending(20, Exit::Signal(11))),
        ("stopped", ending(20, Exit::Signal(15))),
        ("failed", ending(20, Exit::Status(1))),
    ]);
    for after in ["crashed", "stopped", "failed"] {
        let gate = diff(&lab, &format!("--fail-above 500 whole {after}"));
        assert_one_message(&gate.code(1), "cannot pass");
    }
    diff(&lab, "--fail-above 500 failed failed").success();
}

#[test]
fn counts_do_not_vary_and_show_one_more_transfer_a_step() {
    let lab = Lab::pocl();
    for (name, arguments) in [
        ("a", "40 500 poll"),
        ("b", "40 500 poll"),
        ("longer", "111 500 poll"),
        ("upload", "40 500 poll upload"),
        ("shorter-upload", "15 500 poll upload"),
    ] {
        let mut record = lab.clscope(&["record", "-q", "-o", name]);
        record.arg(programs::linked("regress")).args(arguments.split(' ')).assert().success();
    }
    for pair in ["a b", "b a", "a longer", "longer a"] {
        diff(&lab, &format!("--fail-on-growth any {pair}")).success();
    }
    let counts = &document(&lab, "a upload")["counts"];
    let before = ["launches", "transfers", "bytes", "builds", "allocations", "waits"]
        .map(|key| counts[key]["before"].clone());
    assert_eq!(before, [40, 45, 45 * 1024, 2, 2, 45]);
    for after in ["upload", "shorter-upload"] {
        assert_one_message(
            &diff(&lab, &format!("--fail-on-growth Launches,TRANSFERS a {after}")).code(1),
            "transfers grew",
        );
        diff(&lab, &format!("--fail-on-growth launches,builds,allocations,waits a {after}"))
            .success();
        diff(&lab, &format!("--fail-on-growth transfers,bytes {after} a")).success();
    }
}

#[test]
fn a_new_warning_on_speed_is_growth_only_where_the_calls_changed_too() {
    let program = |kernel_ns: u64, waits_every: u64| {
        let mut script = Script::default();
        let device = script.device("gpu", |_| {});
        let (queue, kernel) = (script.queue(device, false), script.kernel("solve"));
        for step in 1..=200 {
            script.enqueue(Step::kernel(queue, kernel, kernel_ns));
            if step % waits_every == 0 {
                script.finish_queue(queue);
            }
        }
        script
    };
    let lab = lab_with([
        ("seldom", program(5_000, 200)),
        ("often", program(5_000, 1)),
        ("long-kernels", program(MS, 1)),
    ]);
    diff(&lab, "--fail-on-growth findings seldom often").code(1);
    let findings = &document(&lab, "seldom often")["counts"]["findings"];
    assert!(findings["rules"].as_array().unwrap().contains(&json!("frequent-wait")), "{findings}");
    for pair in ["long-kernels often", "often often", "often seldom"] {
        diff(&lab, &format!("--fail-on-growth findings {pair}")).success();
    }
}

#[test]
fn a_new_fault_is_growth_unless_it_is_set_aside() {
    for (scenario, rule) in [("leaked_kernels", "leak"), ("abort_between_commands", "crash")] {
        let lab = Lab::pocl();
        for (name, variable) in [("before", "TEST_FIXED"), ("after", "TEST_UNUSED")] {
            let mut record = lab.clscope(&["record", "-q", "-o", name]);
            record
                .env(variable, "1")
                .arg(programs::linked("wrong"))
                .arg(scenario)
                .output()
                .unwrap();
        }
        assert_one_message(&diff(&lab, "--fail-on-growth findings before after").code(1), rule);
        diff(&lab, &format!("--fail-on-growth findings --ignore {rule} before after")).success();
    }
}

#[test]
fn a_new_race_is_growth_where_it_is_listed_under_its_cause() {
    // Two devices each run the whole range, in turn or at once.
    let program = |takes_turns: bool| {
        let mut script = Script::default();
        let devices = [(); 2].map(|()| script.device("gpu", |_| {}));
        let queues = devices.map(|device| script.queue(device, false));
        let kernel = script.kernel("solve");
        let result = script.buffer(4 << 20, |_| {});
        for _ in 0..20 {
            for queue in queues {
                let launch = Step::kernel(queue, kernel, 10 * MS);
                script.enqueue(launch.touching(result, AccessMode::Write, 0..4 << 20));
                if takes_turns {
                    script.finish_queue(queue);
                }
            }
            for queue in queues {
                script.finish_queue(queue);
            }
        }
        script
    };
    let lab = lab_with([("in-turn", program(true)), ("at-once", program(false))]);
    let summary: Value =
        serde_json::from_str(&lab.printed(&["summary", "--json", "at-once"])).unwrap();
    assert_eq!(summary["findings"][0]["symptoms"][0]["rule"], "race", "{}", summary["findings"]);
    let findings = &document(&lab, "in-turn at-once")["counts"]["findings"];
    assert!(findings["rules"].as_array().unwrap().contains(&json!("race")), "{findings}");
    diff(&lab, "--fail-on-growth findings in-turn at-once").code(1);
}

#[test]
fn markdown_has_the_verdict_and_tables_and_names_stay_text() {
    let named = |kernel_ns| looping(["gpu", "a|b<img>@c"], 20, move |_| kernel_ns);
    let lab = lab_with([("first", named(MS)), ("second", named(2 * MS))]);
    let gate = diff(&lab, "--markdown --fail-above 5 first second").code(1);
    let changes = String::from_utf8_lossy(&gate.get_output().stdout).into_owned();
    assert!(changes.contains("- Failed: **") && changes.contains("\n**A step takes"), "{changes}");
    for text in [changes, lab.printed(&["summary", "--markdown", "first"])] {
        assert!(text.starts_with("#### ") && text.contains("\n| --- | ---: |"), "{text}");
        assert!(
            text.contains(r"| a\|b\<img\>&#64;&#8203;c") && !text.contains(['@', '\x1b']),
            "{text}"
        );
    }
}
