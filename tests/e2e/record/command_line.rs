//! Statuses, streams, the output's name, and bad input.

use std::fs;

use clscope_analysis::synthetic::Script;

use crate::support::{Lab, assert_one_message, programs, stderr};

#[test]
fn a_program_that_cannot_be_found_or_run() {
    let lab = Lab::simulated();
    fs::write(lab.path("data"), "").unwrap();
    assert_one_message(
        &lab.recorder().arg("no-such-program").assert().code(127),
        "no such program",
    );
    assert_one_message(&lab.recorder().arg("data").assert().code(127), "write ./data");
    assert_one_message(&lab.recorder().arg("./data").assert().code(126), "Permission denied");
    lab.command("sh").args(["-c", "echo '#!/missing' > data; chmod +x data"]).assert().success();
    assert_one_message(&lab.recorder().arg("./data").assert().code(127), "the interpreter");
    assert_eq!(lab.files(), ["data"]);
}

#[test]
fn a_program_without_opencl_keeps_its_status_its_streams_and_the_old_trace() {
    let lab = Lab::simulated();
    lab.record("ordinary");
    let old = fs::read(lab.path(Lab::TRACE)).unwrap();
    let run = lab.recorder().args(["sh", "-c", "cat; exit 7"]).write_stdin("through").assert();
    assert_one_message(&run.code(7).stdout("through"), "made no OpenCL calls");
    assert_eq!(
        (lab.files(), fs::read(lab.path(Lab::TRACE)).unwrap()),
        (vec![Lab::TRACE.into()], old)
    );
}

#[test]
fn an_unwritable_output_is_found_before_the_program_starts() {
    let lab = Lab::simulated();
    for (output, message) in
        [("no/t.clscope", "cannot write"), ("tmp", "cannot write"), ("%q{UNSET}", "UNSET")]
    {
        let run = lab.clscope(&["record", "-o", output, "touch", "ran"]).assert();
        assert_one_message(&run.code(125), message);
    }
    assert_eq!(lab.files(), [""; 0]);
}

#[test]
fn default_names_never_replace_a_trace() {
    let lab = Lab::simulated();
    for _ in 0..2 {
        let run =
            lab.clscope(&["record", "--"]).arg(programs::linked("work")).arg("ordinary").assert();
        assert!(stderr(&run.success().stdout("")).contains("14 commands"));
    }
    assert_eq!(lab.files(), ["work-2.clscope", "work.clscope"]);
    assert_eq!(fs::read_dir(lab.path("tmp")).unwrap().count(), 0, "the journal is gone");
}

#[test]
fn the_old_trace_stays_until_the_new_one_is_in_place() {
    let lab = Lab::simulated();
    let old = Script::default().finish();
    fs::write(lab.path(Lab::TRACE), &old).unwrap();
    let mut recorder = lab.recorder();
    recorder.args(["sh", "-c", r#""$0" ordinary; cat t.clscope"#]).arg(programs::linked("work"));
    recorder.assert().success().stdout(old).stderr("");
    assert_eq!((lab.files(), lab.contents().counts()), (vec![Lab::TRACE.into()], (14, 14)));
}

#[test]
fn the_outputs_name_expands() {
    let lab = Lab::simulated();
    let mut shell = lab.command("sh");
    shell.args([
        "-c",
        r#"echo "$$-$(uname -n)-%.clscope"; exec "$0" record -o %p-%h-%%.clscope "$1" ordinary"#,
    ]);
    let run = shell.arg(env!("CARGO_BIN_EXE_clscope")).arg(programs::linked("work")).assert();
    run.success().stdout(format!("{}\n", lab.files()[0]));
}
