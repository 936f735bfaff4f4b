//! A recording costs the user no file.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Stdio};

use crate::support::{Contents, Lab, assert_one_message, programs, stderr};

const CLSCOPE: &str = env!("CARGO_BIN_EXE_clscope");

/// A shell in which `$0` is clscope and `$1` is `work.c`.
fn shell(lab: &Lab, script: &str) -> assert_cmd::Command {
    let mut shell = lab.command("sh");
    shell.args(["-c", script, CLSCOPE]).arg(programs::linked("work"));
    shell
}

fn commands_in_each_file(lab: &Lab) -> Vec<(String, usize)> {
    let commands = |name: &str| Contents::read(&lab.path(name)).commands.len();
    lab.files().into_iter().map(|name| (name.clone(), commands(&name))).collect()
}

#[test]
fn a_file_of_another_kind_is_refused_before_the_program_starts() {
    let lab = Lab::simulated();
    lab.record_into_journal("journal");
    for name in ["solver.sh", "notes.clscope"] {
        fs::write(lab.path(name), "touch ran").unwrap();
    }
    symlink("solver.sh", lab.path("link")).unwrap();
    for name in ["solver.sh", "notes.clscope", "link"] {
        for (line, status) in [
            (["record", "-o", name, "sh", "solver.sh"], 125),
            (["explain", "-o", name, "sh", "solver.sh"], 125),
            (["pack", "-o", name, "--", "journal"], 2),
        ] {
            assert_one_message(&lab.clscope(&line).assert().code(status), "not a clscope trace");
        }
        assert_eq!(fs::read(lab.path(name)).unwrap(), b"touch ran");
    }
    assert_eq!(lab.files(), ["link", "notes.clscope", "solver.sh"]);
}

#[test]
fn a_file_that_the_program_is_given_is_refused() {
    let lab = Lab::simulated();
    lab.record("ordinary");
    for script in [
        r#""$0" record -o t.clscope "$1" ordinary ./t.clscope"#,
        r#""$0" record -o log "$1" ordinary > log"#,
    ] {
        assert_one_message(&shell(&lab, script).assert().code(125), "the program uses");
    }
    assert_eq!(lab.files(), ["log", Lab::TRACE]);
}

#[test]
fn a_full_disk_keeps_the_older_trace_beside_the_cut_one() {
    // A limit on the size of files stands in for the disk: for the program, and for the recorder.
    for limit in ["ulimit -f 64", "prlimit -p $PPID -f4096"] {
        let lab = Lab::simulating("cpu");
        lab.record("ordinary");
        let old = fs::read(lab.path(Lab::TRACE)).unwrap();
        let mut recorder = lab.recorder();
        recorder.args(["sh", "-c", &format!(r#"{limit}; exec "$0" mixed_lengths"#)]);
        let message = stderr(&recorder.arg(programs::linked("work")).assert().success());
        assert_eq!(fs::read(lab.path(Lab::TRACE)).unwrap(), old);
        let [_, cut] = &lab.files()[..] else { panic!("{:?}", lab.files()) };
        assert!(message.contains(cut), "{message}");
        assert_eq!(lab.summary_of(&[cut])["complete"], false);
    }
}

/// Records 14 commands for each of `runs`, and then waits for its input to close.
fn start(lab: &Lab, runs: usize) -> Child {
    let script = format!(r#"{} echo; read -r _; true"#, r#""$0" ordinary;"#.repeat(runs));
    let mut recorder = lab.process(CLSCOPE);
    recorder.args(["record", "-qo", Lab::TRACE, "sh", "-c", &script]).arg(programs::linked("work"));
    recorder.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut recorder = recorder.spawn().unwrap();
    BufReader::new(recorder.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    recorder
}

#[test]
fn two_recordings_to_one_name_at_once_lose_neither() {
    for (has_older, order) in [(false, [0, 1]), (false, [1, 0]), (true, [0, 1]), (true, [1, 0])] {
        let lab = Lab::simulated();
        if has_older {
            lab.record("ordinary");
        }
        let mut recorders = [start(&lab, 2), start(&lab, 3)];
        for position in order {
            assert!(recorders[position].wait().unwrap().success());
        }
        // A new name is the first one's to start, and an old one the first one's to end.
        let [named, numbered] = if has_older && order[0] == 1 { [42, 28] } else { [28, 42] };
        let expected = [("t-2.clscope".to_owned(), numbered), (Lab::TRACE.to_owned(), named)];
        assert_eq!(commands_in_each_file(&lab), expected);
    }
}

#[test]
fn a_trace_whose_name_is_taken_from_it_is_kept() {
    let lab = Lab::simulated();
    let script =
        r#""$0" record -qo t.clscope sh -c '"$0" ordinary; echo a > b; mv b t.clscope' "$1""#;
    assert_one_message(&shell(&lab, script).assert().success(), "t-2.clscope");
    assert_eq!(fs::read(lab.path(Lab::TRACE)).unwrap(), b"a\n");
    assert_eq!(Contents::read(&lab.path("t-2.clscope")).counts(), (14, 14));
}

#[test]
fn a_replaced_trace_keeps_its_mode_and_its_link() {
    let lab = Lab::simulated();
    symlink("real", lab.path(Lab::TRACE)).unwrap();
    lab.record("ordinary");
    for mode in [0o600, 0o664] {
        fs::set_permissions(lab.path("real"), Permissions::from_mode(mode)).unwrap();
        let script =
            r#""$0" record -qo t.clscope sh -c '"$0" ordinary; stat -c %a *partial*' "$1""#;
        shell(&lab, script).assert().success().stdout(format!("{mode:o}\n"));
        assert_eq!(lab.path("real").metadata().unwrap().permissions().mode() & 0o777, mode);
        assert!(lab.path(Lab::TRACE).is_symlink());
    }
}

#[test]
fn a_trace_to_a_descriptor_follows_what_the_program_printed() {
    let lab = Lab::simulated();
    let script = r#""$0" record -qo /dev/stdout sh -c '"$0" ordinary; echo result' "$1" > both"#;
    shell(&lab, script).assert().success().stderr("");
    let both = fs::read(lab.path("both")).unwrap();
    fs::write(lab.path(Lab::TRACE), both.strip_prefix(b"result\n").unwrap()).unwrap();
    assert_eq!(lab.contents().counts(), (14, 14));
}

#[test]
fn a_new_name_that_the_program_writes_is_the_programs() {
    for redirection in [">", ">>"] {
        let lab = Lab::simulated();
        let program = format!(r#""$0" ordinary; echo precious {redirection} late.txt"#);
        let script = format!(r#""$0" record -qo late.txt sh -c '{program}' "$1""#);
        assert_one_message(&shell(&lab, &script).assert().success(), "late-2.txt");
        assert_eq!(lab.files(), ["late-2.txt", "late.txt"]);
        assert_eq!(fs::read(lab.path("late.txt")).unwrap(), b"precious\n");
        assert_eq!(Contents::read(&lab.path("late-2.txt")).counts(), (14, 14));
    }
}

#[test]
fn what_the_program_writes_over_a_growing_trace_stays() {
    for (program, is_lost) in [(r#""$0" ordinary"#, true), ("true", false)] {
        let lab = Lab::simulated();
        let script = format!(
            r#""$0" record -qo t.clscope sh -c 'echo precious > t.clscope; {program}' "$1""#
        );
        let run = shell(&lab, &script).assert();
        assert!(!is_lost || stderr(&run).contains("something else"), "{}", stderr(&run));
        assert_eq!(fs::read(lab.path(Lab::TRACE)).unwrap(), b"precious\n");
    }
}

#[test]
fn a_trace_whose_folder_is_taken_from_it_is_kept() {
    for (name, taking) in
        [("x.clscope", "rm -r sub"), ("x.clscope", "mv sub other"), ("x.out", "rm -r sub")]
    {
        let lab = Lab::simulated();
        let program = format!(r#""$0" ordinary; {taking}; "$0" ordinary"#);
        let script = format!(r#"mkdir sub; "$0" record -qo sub/{name} sh -c '{program}' "$1""#);
        assert_one_message(&shell(&lab, &script).assert().success(), &format!("is {name}"));
        assert_eq!(commands_in_each_file(&lab), [(name.to_owned(), 28)]);
    }
}
