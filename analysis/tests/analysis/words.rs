//! What is said of real traces, word for word. Other tests assert on rules, fixes and facts.
//!
//! After a change to the words, run this with `UPDATE_SNAPSHOTS=1`, and read the difference.

use std::fmt::Write;
use std::path::Path;

use clscope_analysis::{Severity, Trace};

use crate::bench::summary_of;

#[test]
fn the_verdicts_and_warnings_of_real_traces_read_as_in_their_snapshot() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    let mut text = String::new();
    for folder in ["corpus", "explained", "pairs"] {
        let entries = fixtures.join(folder).read_dir().unwrap();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "clscope"));
        paths.sort();
        for path in paths {
            let name = path.file_stem().unwrap().to_str().unwrap();
            if name.ends_with("-fixed") {
                continue;
            }
            let report = summary_of(&Trace::open(&[&path]).unwrap());
            writeln!(text, "== {folder}/{name}\n{}", report.verdict).unwrap();
            for finding in
                report.findings.iter().filter(|finding| finding.severity != Severity::Note)
            {
                writeln!(text, "{}: {}\n  {}", finding.rule, finding.message, finding.fix).unwrap();
            }
        }
    }
    let snapshot = fixtures.join("words.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&snapshot, &text).unwrap();
    }
    let expected = std::fs::read_to_string(snapshot).unwrap();
    assert_eq!(text.lines().zip(expected.lines()).find(|(line, expected)| line != expected), None);
    assert_eq!(text.len(), expected.len());
}
