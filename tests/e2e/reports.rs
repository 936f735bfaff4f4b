//! `summary` and `diff` as people and scripts meet them, on traces recorded earlier.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use clscope_analysis::synthetic::{Script, Step};
use clscope_format::{Build, Detail, Fact, Process};
use serde_json::{Value, json};
use tempfile::TempDir;
use unicode_width::UnicodeWidthStr;

fn in_tests(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests").join(path)
}

/// The exit status, standard output and standard error.
fn clscope(
    arguments: &[&str],
    traces: &[&Path],
    variables: &[(&str, &str)],
) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clscope"));
    let output = command
        .args(arguments)
        .args(traces)
        .env_clear()
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn json_of(arguments: &[&str], traces: &[&Path]) -> Value {
    serde_json::from_str(&clscope(arguments, traces, &[]).1).unwrap()
}

/// 40 ms of kernels, spread over `used` of two devices, by a program with `name` for every name.
fn spread_over(used: u64, name: &str, adjust: impl FnOnce(&mut Script)) -> (TempDir, PathBuf) {
    let mut script = Script::default();
    let devices = [(); 2].map(|()| script.device(name, |_| {}));
    let (queues, kernel) = (devices.map(|device| script.queue(device, false)), script.kernel(name));
    for &queue in &queues[..used as usize] {
        script.enqueue(Step::kernel(queue, kernel, 40_000_000 / used));
    }
    queues.into_iter().for_each(|queue| script.finish_queue(queue));
    adjust(&mut script);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(OsStr::from_bytes(b"a b:c\xff.clscope"));
    std::fs::write(&path, script.finish()).unwrap();
    (folder, path)
}

/// Every key of `old` is in `new`, with the same value. Wording and predictions may improve.
fn assert_kept(old: &Value, new: &Value, at: &str) {
    match old {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, old)| assert_kept(old, &new[key], &format!("{at}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{at}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, old)| assert_kept(old, &new[index], &format!("{at}[{index}]")));
        }
        _ => assert_eq!(old, new, "{at}"),
    }
}

#[test]
fn golden_traces_keep_their_summaries() {
    for name in ["format-1", "format-1-nvidia"] {
        let expected = std::fs::read_to_string(in_tests(&format!("golden/{name}.json"))).unwrap();
        let summary =
            json_of(&["summary", "--json"], &[&in_tests(&format!("golden/{name}.clscope"))]);
        assert_kept(&serde_json::from_str(&expected).unwrap(), &summary, name);
    }
}

#[test]
fn nvidias_unseen_transfers_are_inferred() {
    let summary =
        json_of(&["summary", "--json"], &[&in_tests("fixtures/nvidia-hidden-transfers.clscope")]);
    let inferred =
        summary["transfers"].as_array().unwrap().iter().filter(|row| row["inferred"] == true);
    let inferred =
        Vec::from_iter(inferred.map(|row| json!([row["direction"], row["count"], row["bytes"]])));
    assert_eq!(
        inferred,
        [json!(["host_to_device", 2, 128 << 20]), json!(["device_to_host", 1, 64 << 20])]
    );
}

#[test]
fn text_fits_100_columns_and_traced_names_stay_text() {
    let name = format!("\x1b[31m\u{9b}2J\r\n{}", "漢字".repeat(20_000));
    let (_folder, trace) = spread_over(1, &name, |script| {
        let begin_ns = script.host_ns();
        script.fact(Fact::Process(Process {
            command_line: vec![name.clone()],
            ..Process::default()
        }));
        script.fact(Fact::Build(Build { begin_ns, log: Some(name.clone()), ..Build::default() }));
        script.call("clBuildProgram", -11, &Detail::Build(Default::default()), &[], 1000);
    });
    for (arguments, traces) in
        [(&["summary", "--all"][..], &[&*trace][..]), (&["diff"], &[&*trace; 2])]
    {
        let (status, text, _) = clscope(arguments, traces, &[]);
        assert_eq!(status, 0);
        assert!(text.contains("\\u{1b}[31m"), "{text}");
        assert!(
            text.lines().all(|line| line.width() <= 100 && !line.contains(char::is_control)),
            "{text}"
        );
    }
    let (_, text, _) = clscope(&["summary", "--json"], &[&trace], &[]);
    assert!(text.lines().all(|line| !line.contains(char::is_control)));
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["kernels"][0]["name"], name);
}

#[test]
fn colour_is_for_those_who_want_it() {
    let (_folder, trace) = spread_over(1, "gpu", |_| {});
    let is_coloured = |variables| clscope(&["summary"], &[&trace], variables).1.contains('\x1b');
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[]) && !is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn gates_exit_with_1_and_bad_usage_with_2() {
    let ((_a, slow), (_b, fast)) = (spread_over(1, "gpu", |_| {}), spread_over(2, "gpu", |_| {}));
    let cases: [(&[&str], &[&Path], i32); 11] = [
        (&["summary", "--fail-on", "idle-device"], &[&slow], 1),
        (&["summary", "--json", "--fail-on", "any"], &[&slow], 1),
        (&["summary", "--fail-on", "race"], &[&slow], 0),
        (&["summary", "--fail-on", "any"], &[&fast], 0),
        (&["summary", "--fail-on", "no-such-rule"], &[&fast], 2),
        (&["summary", "--from", "15"], &[&fast], 2),
        (&["summary", "--from", "9s"], &[&fast], 2),
        (&["summary", "--from", "2ms", "--until", "300µs"], &[&fast], 2),
        (&["diff", "--fail-above", "90"], &[&fast, &slow], 1),
        (&["diff", "--fail-above", "110"], &[&fast, &slow], 0),
        (&["diff", "--fail-above", "0"], &[&slow, &fast], 0),
    ];
    for (arguments, traces, expected) in cases {
        let (status, _, complaint) = clscope(arguments, traces, &[]);
        assert_eq!(
            (status, complaint.is_empty()),
            (expected, expected == 0),
            "{arguments:?}: {complaint}"
        );
    }
    assert_eq!(
        json_of(&["diff", "--json"], &[&slow, &fast])["findings"]["gone"][0]["rule"],
        "idle-device"
    );
    assert_eq!(
        json_of(&["summary", "--json", "--from", "5ms", "--until", "0.015s"], &[&slow])["duration_ns"],
        10_000_000
    );
}

#[test]
fn what_is_not_a_trace_gets_one_clear_message() {
    let cases = [
        ("golden", "a folder"),
        ("golden/format-1.json", "a JSON file"),
        ("missing", "No such file"),
    ];
    for (path, message) in cases {
        let (status, text, complaint) = clscope(&["summary"], &[&in_tests(path)], &[]);
        assert_eq!((status, text.len(), complaint.lines().count()), (2, 0, 1));
        assert!(complaint.contains(path) && complaint.contains(message), "{complaint}");
    }
}

#[test]
fn traces_from_two_hosts_are_aligned_by_wall_clock() {
    let on_host = |host: &str, monotonic_ns, wall_ns| {
        spread_over(1, "gpu", |script| {
            script.fact(Fact::Process(Process {
                host: host.into(),
                monotonic_ns,
                wall_ns,
                ..Process::default()
            }));
        })
    };
    let ((_a, first), (_b, second)) =
        (on_host("one", 0, 1_000_000_000), on_host("two", 500_000_000, 2_500_000_000));
    let alone = json_of(&["summary", "--json"], &[&first, &first]);
    let both = json_of(&["summary", "--json"], &[&first, &second]);
    assert_eq!((&alone["commands"], &both["commands"]), (&json!(1), &json!(2)));
    assert_eq!(both["duration_ns"], alone["duration_ns"].as_i64().unwrap() + 1_000_000_000);
    assert!(both["caveats"].to_string().contains("wall clocks"));
}
