//! The embedded interposer in awkward places, and recording by variables alone.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Contents, Lab, programs};

#[test]
fn many_recordings_unpack_at_once_to_a_private_place() {
    let lab = Lab::simulated();
    let script = r#"for n in 1 2 3 4 5 6 7 8; do "$0" record -q "$1" ordinary & done; wait"#;
    let mut shell = lab.command("sh");
    shell.env("XDG_CACHE_HOME", lab.path("cache")).args([
        "-c",
        script,
        env!("CARGO_BIN_EXE_clscope"),
    ]);
    shell.arg(programs::linked("work")).assert().success().stderr("");
    let counts: Vec<_> =
        lab.files().iter().map(|name| Contents::read(&lab.path(name)).counts()).collect();
    assert_eq!(counts, [(14, 14); 8]);
    let folder = lab.path("cache/clscope");
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_damaged_library_is_replaced_and_an_open_folder_is_not_used() {
    let lab = Lab::simulated();
    let (cache, folder) = (lab.path("cache"), lab.path("cache/clscope"));
    let lab = lab.with("XDG_CACHE_HOME", cache);
    lab.record("ordinary");
    fs::write(fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path(), "damaged").unwrap();
    assert_eq!(lab.record("ordinary").counts(), (14, 14));
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let shown = lab.recorder().args(["printenv", "LD_PRELOAD"]).assert().success();
    assert!(!shown.get_output().stdout.starts_with(folder.as_os_str().as_bytes()));
}

#[test]
fn awkward_paths_and_an_unwritable_home() {
    let lab = Lab::simulated();
    let odd = lab.path(OsStr::from_bytes(b"a b:c\xff"));
    fs::create_dir(&odd).unwrap();
    // Another process copies it, so that none of our threads holds it open when it is run.
    lab.command("cp").arg(env!("CARGO_BIN_EXE_clscope")).arg(&odd).assert().success();
    for home in [odd.as_os_str(), "/proc/version".as_ref()] {
        let mut recorder = lab.command(odd.join("clscope"));
        recorder.env("HOME", home).env("TMPDIR", &odd).env_remove("XDG_CACHE_HOME");
        recorder.args(["record", "-qo"]).arg(odd.join("t")).arg(programs::linked("work"));
        recorder.arg("ordinary").assert().success().stderr("");
        assert_eq!(Contents::read(&odd.join("t")).counts(), (14, 14));
    }
}

#[test]
fn variables_alone_switch_recording_on() {
    for preamble in ["", "unset LD_PRELOAD;"] {
        let lab = Lab::pocl();
        let variables = lab.clscope(&["env", "my $journal"]).assert().success();
        fs::write(lab.path("variables"), &variables.get_output().stdout).unwrap();
        lab.clscope(&["pack", "my $journal"]).assert().code(2);
        let script = format!(r#"set -a; . ./variables; {preamble} "$0" ordinary"#);
        lab.command("sh").args(["-c", &script]).arg(programs::linked("work")).assert().success();
        lab.clscope(&["pack", "my $journal", "-o", Lab::TRACE]).assert().success();
        assert_eq!(lab.contents().counts(), (14, 14));
    }
}
