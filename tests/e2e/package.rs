//! The `.deb` and the tarball work without the checkout that they were built from.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use tempfile::TempDir;

use crate::support::{POCL, checkout, stdout};

/// Runs `script`, with `$0` as the installed clscope, in a bare environment. No process of it may
/// so much as look for a file in the checkout.
fn run_installed(prefix: &Path, script: &str) -> String {
    let home = TempDir::new().unwrap();
    let log = home.path().join("files.log");
    let mut strace = Command::new("strace");
    strace.env_clear().current_dir(&home).env("HOME", home.path());
    strace.env("PATH", "/usr/bin:/bin").env("OCL_ICD_VENDORS", POCL);
    strace.args(["--follow-forks", "--seccomp-bpf", "--trace=%file", "--output"]).arg(&log);
    let printed = stdout(strace.args(["sh", "-ec", script]).arg(prefix.join("bin/clscope")));
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("bin/clscope"));
    let inside = format!("\"{}/", checkout().display());
    assert_eq!(log.lines().find(|line| line.contains(&inside)), None);
    printed
}

/// Of clscope, the fonts, the C library and the crates.
fn assert_has_notices(prefix: &Path) {
    let notices = fs::read_to_string(prefix.join("share/doc/clscope/copyright")).unwrap();
    let phrases = [
        "Apache License",
        "The Inter Project Authors",
        "UBUNTU FONT LICENCE",
        "Source Foundry Authors",
        "fonts/OFL.txt",
        "fonts/emoji-icon-font-mit-license.txt",
        "For Zstandard software",
        "The Crossbeam Project Developers",
    ];
    assert_eq!(phrases.into_iter().find(|phrase| !notices.contains(phrase)), None);
}

#[test]
fn both_packages_record_summarise_and_view() {
    let folder = TempDir::new().unwrap();
    let mut package = Command::new(checkout().join("scripts/package.sh"));
    let built = stdout(
        package.args(["--binary", env!("CARGO_BIN_EXE_clscope"), "--out"]).arg(folder.path()),
    );
    let [tarball, deb]: [&str; 2] = built.lines().collect::<Vec<_>>().try_into().unwrap();

    let (root, unpacked) = (folder.path().join("root"), folder.path().join("my tools: 1"));
    stdout(Command::new("dpkg-deb").args(["--extract", deb]).arg(&root));
    assert!(
        stdout(Command::new("dpkg-deb").args(["--field", deb, "Depends"])).contains("libc6 (>= 2.")
    );
    fs::create_dir(&unpacked).unwrap();
    stdout(
        Command::new("tar").args(["-xzf", tarball, "--strip-components=1"]).current_dir(&unpacked),
    );

    for prefix in [root.join("usr"), unpacked] {
        for file in [
            "man/man1/clscope.1.gz",
            "man/man1/clscope-record.1.gz",
            "bash-completion/completions/clscope",
            "zsh/vendor-completions/_clscope",
            "fish/vendor_completions.d/clscope.fish",
            "applications/clscope.desktop",
            "mime/packages/clscope.xml",
            "icons/hicolor/scalable/apps/clscope.svg",
        ] {
            assert!(
                fs::metadata(prefix.join("share").join(file)).is_ok_and(|file| file.len() > 0),
                "{file}"
            );
        }
        assert_has_notices(&prefix);
        let window = r#"xvfb-run -a sh -c '"$0" view run.clscope & timeout 60 xdotool search --sync --onlyvisible --class clscope && kill $!' "$0""#;
        let script = format!(
            r#""$0" record -q -o run.clscope -- "$0" run-sample mandelbrot-rows --warm-up
            "$0" summary --json run.clscope
            "$0" export -o chart.png run.clscope
            {}"#,
            if cfg!(feature = "gui") { window } else { "" }
        );
        assert!(run_installed(&prefix, &script).contains(r#""commands": 65,"#));
    }
}

#[test]
fn bash_completes_commands_samples_and_formats() {
    let script = r#"source <("$0" completions bash)
        complete_line() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _clscope clscope "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
        complete_line clscope r
        complete_line clscope demo unif
        complete_line clscope export --to pa"#;
    let printed = stdout(Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_clscope")]));
    assert_eq!(printed, "record\nunified-copy\npaje\n");
}
