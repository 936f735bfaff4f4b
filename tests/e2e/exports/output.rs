//! Which format is written, and where.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::pipeline;
use crate::support::{Lab, assert_one_message};

#[test]
fn the_extension_chooses_the_format_and_the_locale_changes_nothing() {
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
        let [plain, german] = ["C", "de_DE.UTF-8"].map(|locale| {
            let name = format!("out.{extension}");
            let mut export = lab.clscope(&["export", "-o", &name, Lab::TRACE]);
            export.env("LC_ALL", locale).assert().success();
            fs::read(lab.path(name)).unwrap()
        });
        assert!(plain.starts_with(start) && plain == german, "{extension}");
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
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    lab.printed(&["export", "-o", "out.csv", Lab::TRACE]);
    assert!(fs::read(&path).unwrap().starts_with(b"id,"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
