//! What the packer does with the journal while the program runs, and what `pack` refuses.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use clscope_format::journal::Folder;
use clscope_format::{ChunkKind, Fact, Reader};

use crate::support::{Lab, assert_one_message, programs};

/// The names of the functions on all stacks of a recording of `program`.
fn functions_on_stacks(lab: &Lab, program: &str) -> Vec<String> {
    lab.recorder().args(["--stacks", program, "ordinary"]).assert().success();
    let stacks = lab.contents().facts.into_iter().filter_map(|fact| match fact {
        Fact::Stack { frames, .. } => Some(frames),
        _ => None,
    });
    stacks.flatten().filter_map(|frame| frame.function).collect()
}

#[test]
fn stacks_use_a_separate_debug_file_or_else_the_symbol_table() {
    let lab = Lab::simulated();
    let script = r#"objcopy --only-keep-debug "$0" work.debug
        objcopy --strip-all --add-gnu-debuglink=work.debug "$0" linked
        objcopy --strip-debug "$0" symbols; objcopy --strip-all "$0" bare"#;
    lab.command("sh").args(["-ec", script]).arg(programs::linked("work")).assert().success();
    let names_main = ["./linked", "./symbols", "./bare"]
        .map(|program| functions_on_stacks(&lab, program).contains(&"main".into()));
    assert_eq!(names_main, [true, true, false]);
}

#[test]
fn packed_segments_are_deleted_and_the_clock_fits_are_stored() {
    let lab = Lab::simulated();
    let script = r#""$0" ordinary
        for _ in $(seq 600); do ls "$CLSCOPE_JOURNAL" | grep -q segment || exit 0; sleep 0.1; done
        exit 1"#;
    lab.recorder().args(["sh", "-c", script]).arg(programs::linked("work")).assert().success();
    assert_eq!(lab.contents().counts(), (14, 14));
    let reader = Reader::open(&lab.path(Lab::TRACE)).unwrap();
    assert!(reader.chunks().iter().any(|chunk| chunk.kind == ChunkKind::CLOCK_FITS));
}

#[test]
fn an_orphan_that_uses_opencl_is_awaited_until_a_signal_comes() {
    let lab = Lab::simulated();
    let script = r#""$0" hangs > pid & until [ -s pid ]; do sleep 0.05; done"#;
    let mut recorder = lab.process(env!("CARGO_BIN_EXE_clscope"));
    recorder
        .args(["record", "-qo", Lab::TRACE, "sh", "-c", script])
        .arg(programs::linked("endings"));
    let mut recorder = recorder.stderr(Stdio::piped()).spawn().unwrap();
    let message = BufReader::new(recorder.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let pid = fs::read_to_string(lab.path("pid")).unwrap();
    assert!(message.contains(&format!("waiting for process {}", pid.trim())), "{message}");
    lab.command("sh").args(["-c", &format!("kill -INT {}", recorder.id())]).assert().success();
    assert!(recorder.wait().unwrap().success());
    let summary = lab.summary();
    assert!(summary["caveats"].to_string().contains("was still running"), "{summary}");
}

#[test]
fn a_damaged_segment_keeps_what_came_before_and_makes_the_trace_incomplete() {
    let lab = Lab::simulated();
    lab.record_into_journal("journal");
    let folder = Folder::new(lab.path("journal"));
    let path = folder.segment_path(folder.segments().unwrap()[0]);
    let mut bytes = fs::read(&path).unwrap();
    // The header's fourth word is the length of the records, whose last one is now cut short.
    let length = u64::from_le_bytes(bytes[24..32].try_into().unwrap());
    bytes[24..32].copy_from_slice(&(length - 1).to_le_bytes());
    fs::write(path, bytes).unwrap();
    lab.clscope(&["pack", "journal", "-o", Lab::TRACE]).assert().success();
    let summary = lab.summary();
    assert!(summary["complete"] == false && summary["calls"].as_u64() > Some(0), "{summary}");
    assert!(!summary["caveats"].to_string().contains("disk"), "{summary}");
}

#[test]
fn pack_refuses_what_would_give_a_wrong_trace() {
    let lab = Lab::simulated();
    lab.record("ordinary");
    let whole = fs::read(lab.path(Lab::TRACE)).unwrap();
    fs::write(lab.path("cut"), &whole[..whole.len() - 1]).unwrap();
    let program =
        r#"until [ -e "$CLSCOPE_JOURNAL/checkpoint" ]; do sleep 0.05; done; kill -9 $PPID"#;
    lab.clscope(&["record", "-o", "killed", "sh", "-c", program]).assert().interrupted();
    let others_journal = fs::read_dir(lab.path("tmp")).unwrap().next().unwrap().unwrap().path();
    for (source, message) in [
        (lab.path(Lab::TRACE), "a finished trace already"),
        (lab.path("cut"), "is not in TMPDIR"),
        (others_journal, "only the end of a recording"),
    ] {
        assert_one_message(&lab.clscope(&["pack"]).arg(source).assert().code(2), message);
    }
}
