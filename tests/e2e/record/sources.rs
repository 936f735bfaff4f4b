//! Kernels' sources are read outside the traced process, and kept nowhere.

use std::fs;
use std::path::Path;

use clscope_analysis::Trace;
use clscope_format::AccessMode::{self, Read, ReadWrite};
use clscope_format::{Argument, BuildInputs, OwnWork};

use crate::support::{Lab, programs, stdout};

const ODD_MODES: [&[AccessMode]; 5] =
    [&[Read, ReadWrite], &[Read], &[ReadWrite], &[Read, ReadWrite], &[ReadWrite, ReadWrite]];

/// Of each launch, as the analysis has them.
fn modes(lab: &Lab) -> Vec<Vec<AccessMode>> {
    let trace = Trace::open(&[lab.path(Lab::TRACE)]).unwrap();
    let run = trace.load(trace.span()).unwrap();
    let launches = run.commands.iter().map(|command| &run.operations[command.operation]);
    launches.map(|launch| launch.accesses.iter().map(|access| access.mode).collect()).collect()
}

fn holds(path: &Path, text: &str) -> bool {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().any(|entry| holds(&entry.unwrap().path(), text));
    }
    fs::read(path).unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn launches_get_their_modes_from_the_source_and_the_real_values_of_its_macros() {
    let lab = Lab::pocl();
    lab.run("sources", "odd_arguments").success();
    assert_eq!(modes(&lab), ODD_MODES);
    assert_eq!(lab.contents().commands[1].arguments[1], Argument::Value(vec![0; 8]));
}

#[test]
fn a_packed_journal_holds_no_source_and_can_be_packed_again() {
    let lab = Lab::pocl();
    let script = r#"set -a; eval "$("$0" env journal)"; "$1" odd_arguments"#;
    let mut shell = lab.command("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_clscope")]).arg(programs::linked("sources"));
    shell.assert().success();
    let secrets = || ["trade secret", "swordfish"].map(|text| holds(&lab.path("journal"), text));
    assert_eq!(secrets(), [true, false]);
    for _ in 0..2 {
        lab.clscope(&["pack", "journal", "-o", Lab::TRACE]).assert().success();
        assert_eq!(secrets(), [false; 2]);
        assert_eq!(modes(&lab), ODD_MODES);
    }
}

#[test]
fn headers_count_as_the_build_saw_them() {
    let lab = Lab::simulated();
    lab.run("sources", "passing_headers").success();
    let hashes =
        lab.evidence::<BuildInputs>().into_iter().map(|record| record.evidence.hash.unwrap());
    let [first, same, changed] = Vec::from_iter(hashes)[..] else { panic!("there are not three") };
    assert!(first == same && first != changed);
}

/// Processor time, unlike a clock's, does not grow on a busy machine. Reading this source takes
/// over a hundred milliseconds of it.
#[test]
fn a_laborious_source_costs_the_program_nothing_and_the_rest_is_booked_as_ours() {
    let lab = Lab::simulated();
    let printed = stdout(lab.recorder().arg(programs::linked("sources")).arg("laborious"));
    assert!(printed.trim().parse::<u64>().unwrap() < 20_000, "{printed} µs");
    assert_eq!(modes(&lab), [[Read, ReadWrite]]);
    let trace = lab.contents();
    let made_ns = trace.calls_of("clCreateKernel")[1].end_ns;
    let next_ns = trace.calls_of("clSetKernelArg")[3].end_ns;
    let own_work = lab.evidence::<OwnWork>();
    assert!(own_work.iter().any(|work| (made_ns..next_ns).contains(&work.end_ns)), "{own_work:?}");
}
