//! No argument, value of a macro or wide kernel argument is stored or shared unasked.

use std::fs;
use std::path::Path;

use clscope_format::{Argument, ChunkKind, Evidence, KeptArguments, Reader, Writer};
use serde_json::json;

use crate::support::{Lab, programs, python, stdout};

const CLSCOPE: &str = env!("CARGO_BIN_EXE_clscope");
const SECRETS: [&str; 2] = ["swordfish", "5EC4E7"];
const PASSWORD: &str = "--password=swordfish";

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

fn holds_a_secret(bytes: &[u8]) -> bool {
    SECRETS.iter().any(|secret| holds(bytes, secret))
}

/// All that a trace holds, without its compression.
fn unpacked(path: &Path) -> Vec<u8> {
    let trace = Reader::open(path).unwrap();
    trace.chunks().iter().flat_map(|chunk| trace.payload(chunk).unwrap()).collect()
}

/// Both scenarios of `secrets.c`, as children of a shell.
fn record_both(lab: &Lab, command: &[&str]) {
    let mut recorder = lab.clscope(command);
    recorder.args([
        "-qo",
        Lab::TRACE,
        "sh",
        "-ec",
        r#""$0" sealed "$1"; env A="$1" "$0" refused "$1""#,
    ]);
    recorder.arg(programs::linked("secrets")).arg(PASSWORD).assert().success();
}

/// The reports of [`Lab::TRACE`] that show a secret.
fn leaking_reports(lab: &Lab) -> Vec<String> {
    let formats = ["html", "svg", "png", "chrome", "perfetto", "paje", "csv"];
    let mut lines =
        Vec::from_iter(formats.map(|format| format!("export -o - --width 400 --to {format}")));
    for style in ["--json", "--markdown"] {
        lines.extend([format!("summary --all {style}"), format!("diff {style} t.clscope")]);
    }
    lines.retain(|line| {
        let run = lab.clscope(&[]).args(line.split(' ')).arg(Lab::TRACE).assert().success();
        holds_a_secret(&run.get_output().stdout)
    });
    lab.printed(&["export", "-o", "part.clscope", Lab::TRACE]);
    if holds_a_secret(&unpacked(&lab.path("part.clscope"))) {
        lines.push("clscope".into());
    }
    lab.printed(&["export", "--to", "parquet", "-o", "tables", Lab::TRACE]);
    let query = "import duckdb, glob\n\
                 for name in glob.glob('tables/*/*/*/*'): print(duckdb.read_parquet(name).fetchall())";
    let tables = stdout(lab.command(python()).args(["-c", query]));
    assert!(tables.contains("seal"));
    if holds_a_secret(tables.as_bytes()) {
        lines.push("parquet".into());
    }
    lines
}

#[test]
fn no_secret_reaches_the_trace() {
    for command in ["record", "explain"] {
        let lab = Lab::pocl();
        record_both(&lab, &[command]);
        assert!(!holds_a_secret(&unpacked(&lab.path(Lab::TRACE))), "{command}");
        let trace = lab.contents();
        let builds = facts!(trace, Build);
        assert!(builds[1].options.starts_with("-cl-mad-enable -DSALT=#"), "{builds:?}");
        assert!(builds[3].log.as_ref().unwrap().contains("'<SALT>'"), "{builds:?}");
        assert_eq!(trace.commands[0].arguments[2], Argument::Value(7_u64.to_ne_bytes().into()));
    }
}

#[test]
fn neither_a_secret_nor_the_key_reaches_the_journal() {
    let lab = Lab::pocl();
    let script = r#"set -a; eval "$("$0" env journal)"; "$1" sealed "$2"; "$1" refused "$2"
        printf %s "$CLSCOPE_KEY""#;
    let mut shell = lab.command("sh");
    let key =
        stdout(shell.args(["-ec", script, CLSCOPE]).arg(programs::linked("secrets")).arg(PASSWORD));
    let mut find = lab.command("find");
    let files = find.args(["journal", "-type", "f", "-exec", "cat", "{}", "+"]).assert().success();
    let mut bytes = files.get_output().stdout.clone();
    lab.clscope(&["pack", "journal", "-o", Lab::TRACE]).assert().success();
    bytes.extend(unpacked(&lab.path(Lab::TRACE)));
    assert!(holds(&bytes, "-cl-mad-enable") && !holds_a_secret(&bytes));
    let raw_key = u128::from_str_radix(&key, 16).unwrap().to_le_bytes();
    assert!(!holds(&bytes, &key) && !bytes.windows(16).any(|window| window == raw_key));
}

#[test]
fn hashes_tell_equal_from_unequal_within_one_recording_only() {
    let [first, second] = [(); 2].map(|()| {
        let lab = Lab::pocl();
        let mut recorder = lab.recorder();
        recorder
            .args(["sh", "-ec", r#""$0" sealed; "$0" sealed"#])
            .arg(programs::linked("secrets"));
        recorder.assert().success();
        let trace = lab.contents();
        let keys = Vec::from_iter(trace.commands.iter().map(|launch| &launch.arguments[1]));
        let is_first_key = Vec::from_iter(keys.iter().map(|key| *key == keys[0]));
        assert_eq!(is_first_key, [true, false, true, true, false, true]);
        let builds = facts!(trace, Build);
        assert_eq!(builds[1].options, builds[3].options);
        (keys[0].clone(), builds[1].options.clone())
    });
    assert!(first.0 != second.0 && first.1 != second.1);
}

#[test]
fn an_interpreter_keeps_only_the_name_of_its_script() {
    let lab = Lab::pocl();
    let code = "import ctypes; ctypes.CDLL('libOpenCL.so.1').clGetPlatformIDs(0, 0, 0) # swordfish";
    fs::write(lab.path("solver.py"), code).unwrap();
    let python = python();
    for (arguments, kept) in [
        (&["-Bc", code][..], json!([python])),
        (&["-B", "-X", "swordfish", "solver.py"], json!([python, "solver.py"])),
        (&["-Bm", "solver"], json!([python, "-m", "solver"])),
    ] {
        lab.recorder().arg(python).args(arguments).arg(PASSWORD).assert().success();
        assert_eq!(json!(facts!(lab.contents(), Process)[0].command_line), kept);
    }
}

#[test]
fn a_title_that_holds_the_command_line_is_not_kept() {
    let lab = Lab::pocl();
    let mut recorder = lab.recorder();
    recorder.args(["bash", "-c", r#"exec -a "secrets $1" "$0" sealed"#]);
    recorder.arg(programs::linked("secrets")).arg(PASSWORD).assert().success();
    let program = programs::linked("secrets").canonicalize().unwrap();
    assert_eq!(facts!(lab.contents(), Process)[0].command_line, [program.to_str().unwrap()]);
}

#[test]
fn arguments_are_kept_on_request() {
    let lab = Lab::pocl();
    let check = || {
        let trace = unpacked(&lab.path(Lab::TRACE));
        for secret in [PASSWORD, "-DSALT=0x5EC4E7", "key is a swordfish", "a wide swordfish"] {
            assert!(holds(&trace, secret), "{secret}");
        }
        assert_eq!(lab.summary()["processes"][0]["argv"][2], PASSWORD);
        for line in ["summary --markdown", "export --to html -o -"] {
            assert!(
                !stdout(lab.clscope(&[]).args(line.split(' ')).arg(Lab::TRACE)).contains("--pass")
            );
        }
    };
    for script in [
        r#""$0" record --keep-arguments -o t.clscope "$1" sealed "$2""#,
        r#""$0" explain --keep-arguments -o t.clscope "$1" sealed "$2""#,
        r#"(set -a; eval "$("$0" env --keep-arguments j)"; "$1" sealed "$2"); "$0" pack j -o t.clscope"#,
    ] {
        let mut shell = lab.command("sh");
        shell.args(["-ec", script, CLSCOPE]).arg(programs::linked("secrets")).arg(PASSWORD);
        shell.assert().success();
        check();
    }
}

#[test]
fn reports_leave_out_what_an_older_recorder_stored() {
    let lab = Lab::pocl();
    record_both(&lab, &["record", "--keep-arguments"]);
    assert!(holds_a_secret(lab.summary().to_string().as_bytes()));

    // An older recorder kept everything, and left no record of having been asked to.
    let kept = Reader::open(&lab.path(Lab::TRACE)).unwrap();
    let mut older = Writer::new(Vec::new()).unwrap();
    let request = ChunkKind::evidence(KeptArguments::TAG);
    for chunk in kept.chunks().iter().filter(|chunk| chunk.kind != request) {
        older.copy_chunk(chunk, kept.payload(chunk).unwrap()).unwrap();
    }
    fs::write(lab.path(Lab::TRACE), older.finish().unwrap()).unwrap();
    assert_eq!(leaking_reports(&lab), [""; 0]);
}
