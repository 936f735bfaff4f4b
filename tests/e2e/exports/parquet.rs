//! DuckDB's sums over the Parquet tables equal the summary's.

use std::fs;

use clscope_analysis::synthetic::Script;
use clscope_format::{Fact, Process};

use super::{HOSTILE, hostile, pipeline};
use crate::ranks::{USUAL, generate, mpirun};
use crate::support::{Lab, assert_one_message, checkout, programs, stdout};

fn export(lab: &Lab, input: &[&str]) {
    lab.clscope(&["export", "--to", "parquet", "-o", "tables"]).args(input).assert().success();
}

/// Returns how many rows each of the manual's queries gave.
#[track_caller]
fn check(lab: &Lab, input: &[&str]) -> Vec<usize> {
    fs::write(lab.path("summary.json"), lab.summary_of(input).to_string()).unwrap();
    let mut python = lab.command(checkout().join(".venv/bin/python"));
    python.arg(checkout().join("tests/e2e/exports/parquet.py"));
    serde_json::from_str(&stdout(python.args(["duckdb", "tables", "summary.json"]))).unwrap()
}

#[test]
fn sixty_four_ranks_that_each_export_their_own_trace() {
    let lab = Lab::simulated();
    let mut names = mpirun(&lab, &["record"], &["20", "2", "launches"]);
    names.extend(generate(&lab, 4..64, |_| USUAL));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    names[..4].iter().for_each(|name| export(&lab, &[name]));
    // The made-up ranks ran at another time than the real ones.
    export(&lab, &["--add", names[4]]);
    names[5..8].iter().for_each(|name| export(&lab, &[name]));
    // This replaces some, and doubles none.
    export(&lab, &names[6..]);
    let rows = check(&lab, &names);
    assert!(rows.len() >= 4 && !rows.contains(&0), "{rows:?}");
}

#[test]
fn odd_commands_odd_names_and_real_traces() {
    let golden =
        |name: &str| Lab::holding_file(&checkout().join(format!("tests/golden/{name}.clscope")));
    let real = ["format-1", "format-1-nvidia", "format-1-nvidia-openmm"].map(golden);
    for lab in [pipeline(), hostile()].into_iter().chain(real) {
        export(&lab, &[Lab::TRACE]);
        check(&lab, &[Lab::TRACE]);
    }
}

#[test]
fn estimates_polls_and_a_range() {
    for (option, scenario) in
        [("--budget=2", ["simulation", "1000"]), ("--sample=8", ["polls", "5000"])]
    {
        let lab = Lab::simulated();
        lab.recorder().arg(option).arg(programs::linked("loops")).args(scenario).assert().success();
        let half = format!("--from={}ns", lab.summary()["duration_ns"].as_i64().unwrap() / 2);
        for input in [&[Lab::TRACE][..], &[&half, Lab::TRACE]] {
            export(&lab, input);
            check(&lab, input);
        }
    }
}

#[test]
fn a_copy_of_a_trace_is_no_second_process() {
    let lab = Lab::holding_file(&checkout().join("tests/golden/format-1-nvidia-openmm.clscope"));
    fs::copy(lab.path(Lab::TRACE), lab.path("copy")).unwrap();
    assert_eq!(lab.summary_of(&[Lab::TRACE, "copy"]), lab.summary());
    export(&lab, &[Lab::TRACE, "copy"]);
    check(&lab, &[Lab::TRACE]);
    let half = format!("--until={}ns", lab.summary()["duration_ns"].as_i64().unwrap() / 2);
    lab.clscope(&["export", "-o", "half.clscope", &half, Lab::TRACE]).assert().success();
    let both = lab.clscope(&["summary", Lab::TRACE, "half.clscope"]).assert();
    assert_one_message(&both.code(2), "another part of a process");
}

#[test]
fn another_run_joins_a_folder_only_on_request() {
    let lab = Lab::simulated();
    for name in ["first", "second"] {
        let mut record = lab.clscope(&["record", "-q", "-o", name]);
        record.arg(programs::linked("loops")).args(["simulation", "20"]).assert().success();
    }
    export(&lab, &["first"]);
    let refused = lab.clscope(&["export", "--to", "parquet", "-o", "tables", "second"]).assert();
    assert_one_message(&refused.code(2), "--add");
    check(&lab, &["first"]);
    export(&lab, &["--add", "second"]);
    check(&lab, &["first", "second"]);
}

#[test]
fn a_hosts_name_stays_one_folder() {
    let mut script = Script::default();
    script.fact(Fact::Process(Process { host: format!("../{HOSTILE}"), ..Process::default() }));
    let lab = Lab::holding(script);
    export(&lab, &[Lab::TRACE]);
    let hosts = fs::read_dir(lab.path("tables/processes")).unwrap();
    let [host] = &Vec::from_iter(hosts.map(|own| own.unwrap().file_name()))[..] else { panic!() };
    assert!(host.to_str().unwrap().starts_with("host=..%2F%3D1%2B"), "{host:?}");
}

#[test]
fn the_output_must_be_a_folder() {
    let lab = pipeline();
    fs::write(lab.path("old.parquet"), "kept").unwrap();
    for output in ["old.parquet", "-"] {
        let refused =
            lab.clscope(&["export", "--to", "parquet", "-o", output, Lab::TRACE]).assert();
        assert_one_message(&refused.code(2), "is not a folder");
    }
    assert_eq!(fs::read(lab.path("old.parquet")).unwrap(), b"kept");
}
