//! Which format is written, and where.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::pipeline;
use crate::support::{Lab, assert_one_message, checkout};

#[test]
fn the_extension_chooses_the_format() {
    let lab = pipeline();
    let starts: [(&str, &[u8]); 7] = [
        ("csv", b"id,pid"),
        ("json", b"{\"displayTimeUnit\""),
        ("pftrace", b"\n"),
        ("paje", b"%EventDef"),
        ("svg", b"<svg"),
        ("PNG", b"\x89PNG"),
        ("html", b"<!DOCTYPE"),
    ];
    for (extension, start) in starts {
        let name = format!("out.{extension}");
        lab.printed(&["export", "-o", &name, Lab::TRACE]);
        assert!(fs::read(lab.path(name)).unwrap().starts_with(start), "{extension}");
    }
}

#[test]
fn the_locale_changes_nothing() {
    // A locale that is not installed falls back to C in silence, so this one is made here.
    let lab = pipeline();
    lab.command("localedef")
        .args(["-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8"])
        .assert()
        .success();
    let in_c_and_german = |program: &str, line: &str| {
        ["C", "de_DE.UTF-8"].map(|locale| {
            let mut command = lab.command(program);
            command.env("LOCPATH", lab.path("")).env("LC_ALL", locale).args(line.split(' '));
            command.assert().success().get_output().stdout.clone()
        })
    };
    assert_eq!(in_c_and_german("printf", "%'.1f 1000"), [&b"1000.0"[..], b"1.000,0"]);

    let exports = ["csv", "chrome", "perfetto", "paje", "svg", "png", "html"]
        .map(|format| format!("export -o - --to {format}"));
    let reports = ["summary --all", "summary --json", "diff t.clscope", "diff --json t.clscope"];
    for line in exports.iter().map(String::as_str).chain(reports) {
        let [plain, german] =
            in_c_and_german(env!("CARGO_BIN_EXE_clscope"), &format!("{line} {}", Lab::TRACE));
        assert!(!plain.is_empty() && plain == german, "{line}");
    }
}

#[test]
fn a_refused_export_changes_no_file() {
    let lab = pipeline();
    let cases = [
        ("-o out.txt", "choose one with --to"),
        ("--to csv -o ./t.clscope", "would replace the trace"),
        ("-o missing/out.csv", "cannot write missing/out.csv: No such file"),
    ];
    for (flags, message) in cases {
        let run = lab.clscope(&["export", Lab::TRACE]).args(flags.split(' ')).assert();
        assert_one_message(&run.code(2), message);
    }
    assert_eq!((lab.files(), &lab.summary()["commands"]), (vec![Lab::TRACE.into()], &5.into()));
}

#[test]
fn a_private_file_stays_private_when_it_is_replaced() {
    let lab = pipeline();
    let path = lab.path("out.csv");
    fs::write(&path, include_str!("../released/format-1.csv")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    lab.printed(&["export", "-o", "out.csv", Lab::TRACE]);
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 6);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_export_replaces_only_its_own_kind() {
    let lab = pipeline();
    let formats = ["csv", "chrome", "perfetto", "paje", "svg", "png", "html", "clscope"];
    let export = |format: &str, name: &str| {
        lab.clscope(&["export", "--width", "400", "--to", format, "-o", name, Lab::TRACE]).assert()
    };
    fs::write(lab.path("script"), "\nprint(1)\n").unwrap();
    for old in formats {
        export(old, old).success();
    }
    for old in formats.into_iter().chain(["script"]) {
        let bytes = fs::read(lab.path(old)).unwrap();
        for new in formats.into_iter().filter(|&new| new != old) {
            assert_one_message(&export(new, old).code(2), "it exists, and is");
        }
        assert_eq!(fs::read(lab.path(old)).unwrap(), bytes, "{old}");
    }
    for old in formats {
        export(old, old).success();
    }
}

#[test]
fn an_export_replaces_no_file_that_the_user_made() {
    let lab = pipeline();
    let picture = |name: &str| fs::read(checkout().join(name)).unwrap();
    for (name, bytes) in [
        ("index.html", b"<!DOCTYPE html><title>Notes on clscope</title>".to_vec()),
        ("data.csv", b"id,pid,thread,score\n1,2,3,4\n".to_vec()),
        ("logo.svg", picture("packaging/clscope.svg")),
        ("photo.png", picture("docs/images/viewer.png")),
    ] {
        fs::write(lab.path(name), &bytes).unwrap();
        let run = lab.clscope(&["export", "-o", name, Lab::TRACE]).assert();
        assert_one_message(&run.code(2), "clscope did not write");
        assert_eq!(fs::read(lab.path(name)).unwrap(), bytes);
    }
}

#[test]
fn an_export_replaces_those_of_the_first_release() {
    let lab = pipeline();
    // Each is the start of such an export.
    for name in ["light.png", "dark.png", "chart.svg", "report.html"] {
        let old = checkout().join("tests/e2e/released/export-starts").join(name);
        fs::copy(&old, lab.path(name)).unwrap();
        lab.printed(&["export", "--width", "400", "-o", name, Lab::TRACE]);
        assert_ne!(fs::read(lab.path(name)).unwrap(), fs::read(old).unwrap());
    }
}

#[test]
fn a_pattern_after_the_output_flag_costs_no_trace() {
    let lab = pipeline();
    let trace = fs::read(lab.path(Lab::TRACE)).unwrap();
    fs::write(lab.path("first.clscope"), &trace).unwrap();
    for format in [&["--to", "csv"][..], &["--to", "parquet"], &[]] {
        let mut export = lab.clscope(&["export", "-o", "first.clscope", Lab::TRACE]);
        assert_one_message(&export.args(format).assert().code(2), "first.clscope");
        assert_eq!(fs::read(lab.path("first.clscope")).unwrap(), trace);
    }
}

#[test]
fn an_export_to_a_descriptor_adds_to_what_its_file_holds() {
    let lab = pipeline();
    let script = r#"{ echo before; "$0" export --to csv -o /dev/stdout t.clscope; echo after; } > a
        echo before > b; "$0" export --to csv -o /dev/fd/5 t.clscope 5>> b; echo after >> b"#;
    lab.command("sh").args(["-ec", script, env!("CARGO_BIN_EXE_clscope")]).assert().success();
    let table = lab.printed(&["export", "--to", "csv", "-o", "-", Lab::TRACE]);
    for name in ["a", "b"] {
        assert_eq!(fs::read_to_string(lab.path(name)).unwrap(), format!("before\n{table}after\n"));
    }
}

#[test]
fn an_export_that_is_killed_leaves_no_file() {
    let lab = pipeline();
    // The first byte that is written passes this limit, and the signal for that kills.
    let script = r#"ulimit -c 0; ulimit -f 0; exec "$0" export --to "$1" -o "$1" t.clscope"#;
    for format in ["csv", "parquet"] {
        let mut shell = lab.command("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_clscope"), format]).assert().interrupted();
    }
    lab.command("find").args([".", "-type", "f"]).assert().stdout("./t.clscope\n");
}
