//! Commands, flags, defaults, exit statuses and environment variables.

use std::fs;

use clscope_format::Fact;

use crate::support::{Lab, checkout, programs, stderr};

const RULES: &str = "race api-error never-finished hidden-transfer round-trip small-transfers \
    copy-on-unified-memory pageable-transfer duplicate-work blocking-call exposed-transfer \
    launch-bound underfilled-launch imbalance idle-device repeated-build";
const SAMPLES: &str = "solver-one-device solver-shuttle vector-split vector-blocking mandelbrot-rows \
    mandelbrot-even chain chain-race scaling scaling-build-error unified-copy stream \
    stream-pageable stream-one-queue 1 2 3 4 5 6 7 8";

/// Holds the traces `slow`, `fixed` and `uneven`, and the program `./work`.
fn lab() -> Lab {
    let lab = Lab::simulating("gpu");
    for (name, fixture) in [
        ("slow", "nvidia-state-via-host"),
        ("fixed", "nvidia-state-via-host-fixed"),
        ("uneven", "pocl-mandelbrot-even"),
    ] {
        let trace = format!("tests/fixtures/pairs/{fixture}.clscope");
        fs::copy(checkout().join(trace), lab.path(name)).unwrap();
    }
    std::os::unix::fs::symlink(programs::linked("work"), lab.path("work")).unwrap();
    lab
}

/// Runs a shell command in which `clscope` is ours. Returns what it printed to both streams.
#[track_caller]
fn run(lab: &Lab, line: &str, status: i32) -> String {
    let script = format!(r#"clscope() {{ "$0" "$@"; }}; {{ {line}; }} >&2"#);
    let mut shell = lab.command("sh");
    stderr(&shell.args(["-c", &script, env!("CARGO_BIN_EXE_clscope")]).assert().code(status))
}

/// Each case is a shell command, its status, and something that it prints.
#[track_caller]
fn check(cases: &[(&str, i32, &str)]) {
    let lab = lab();
    for &(line, status, expected) in cases {
        let printed = run(&lab, line, status);
        assert!(printed.contains(expected), "{line}: {printed}");
    }
}

#[test]
fn help_version_and_completions() {
    check(&[
        ("clscope --version && clscope -V", 0, "clscope "),
        ("clscope --help && clscope -h && clscope help record", 0, "Usage: clscope record"),
        ("clscope", 2, "Usage"),
        ("clscope nonsense", 2, "nonsense"),
        (
            "for s in bash elvish fish powershell zsh; do clscope completions $s || exit; done",
            0,
            "",
        ),
        ("mkdir man && clscope man-pages man && ls man", 0, "clscope-summary.1"),
    ]);
}

#[test]
fn summary_and_diff() {
    check(&[
        ("clscope summary slow", 0, "round-trip"),
        ("clscope summary --all --json slow fixed", 0, r#""commands": 408,"#),
        ("clscope summary --json --from 0.1s --until 200ms slow", 0, r#"_ns": 100000000,"#),
        ("clscope summary --json --from=300us --until=300007ns slow", 0, r#""duration_ns": 7,"#),
        ("clscope summary --fail-on any uneven", 1, ""),
        ("clscope summary --fail-on race --fail-on imbalance uneven", 1, ""),
        ("clscope summary --fail-on race,imbalance uneven", 1, ""),
        ("clscope summary --fail-on round-trip fixed", 0, ""),
        (
            &format!(
                "for r in {RULES}; do clscope summary --fail-on $r fixed; [ $? != 2 ] || exit; done"
            ),
            0,
            "",
        ),
        ("clscope summary missing", 2, "missing"),
        ("clscope summary work", 2, "not a clscope trace"),
        ("clscope diff fixed slow", 0, "round-trip"),
        ("clscope diff --json --fail-above 0.5 slow fixed", 0, r#""change_ns": -"#),
        ("clscope diff --fail-above 5% fixed slow", 1, ""),
        ("clscope diff --fail-above -50 slow fixed", 1, ""),
        ("clscope diff slow", 2, ""),
    ]);
}

#[test]
fn export() {
    check(&[
        ("clscope export -o - --to svg slow", 0, r#"width="1200""#),
        ("clscope export --output - --to svg --width 400 slow", 0, r#"width="400""#),
        (
            "clscope export -o a.svg slow; clscope export -o b.svg --dark slow; cmp a.svg b.svg",
            1,
            "differ",
        ),
        (
            "clscope export -o - --to csv --from 1us --until 2us slow fixed | wc -l | grep -x 1",
            0,
            "",
        ),
        ("clscope export slow", 2, "--output"),
        ("clscope export -o out.unknown slow", 2, "--to"),
    ]);
    let lab = lab();
    for (format, extensions) in [
        ("html", "html htm"),
        ("svg", "svg"),
        ("png", "png"),
        ("perfetto", "pftrace perfetto-trace perfetto"),
        ("chrome", "json chrome"),
        ("paje", "paje trace"),
        ("csv", "csv"),
    ] {
        let export = "clscope export --width 400 --until 1ms fixed";
        let each = format!("{export} -o out.$e && cmp out out.$e || exit");
        run(
            &lab,
            &format!(
                "rm -f out; {export} --to {format} -o out; for e in {extensions}; do {each}; done"
            ),
            0,
        );
    }
}

#[test]
fn record() {
    check(&[
        ("clscope record ./work ordinary && clscope summary work.clscope", 0, "7 commands"),
        ("clscope record --output a --quiet -- ./work ordinary 2>&1 | wc -c; ls a", 0, "0\na"),
        ("clscope record -qo b --stacks --sample 4 --live ./work ordinary && ls b", 0, "\nb\n"),
        ("N=7 clscope record -qo 'c%q{N}%%' ./work ordinary && ls c*", 0, "c7%"),
        ("clscope record sh -c 'exit 42'", 42, ""),
        ("clscope record sh -c 'kill -TERM $$'", 143, ""),
        ("clscope record -o no/folder true", 125, ""),
        ("clscope record ./slow", 126, ""),
        ("clscope record ./missing", 127, ""),
        ("clscope record --sample 0 true", 2, ""),
    ]);
}

#[test]
fn env_and_pack() {
    check(&[
        ("clscope env journal", 0, "/journal\nCLSCOPE_SAMPLE=1\nCLSCOPE_STACKS=0\n"),
        ("clscope env --stacks --sample 5 journal", 0, "CLSCOPE_SAMPLE=5\nCLSCOPE_STACKS=1\n"),
        ("clscope pack journal", 2, ""),
        ("(set -a; eval \"$(clscope env journal)\"; ./work ordinary)", 0, ""),
        ("clscope pack journal && clscope summary journal.clscope", 0, "7 commands"),
        ("clscope pack journal -o a && clscope pack --output b journal && ls a b", 0, "a\nb"),
    ]);
}

#[test]
fn variables_that_are_set_by_hand() {
    for way_in in ["OPENCL_LAYERS", "LD_PRELOAD"] {
        let lab = lab();
        let library = format!(r#"$(clscope env other | sed -n 's/^{way_in}=//p')"#);
        let variables = "CLSCOPE_JOURNAL=journal CLSCOPE_SAMPLE=5 CLSCOPE_STACKS=1";
        run(&lab, &format!("mkdir journal; {way_in}={library} {variables} ./work ordinary"), 0);
        run(&lab, &format!("clscope pack journal -o {}", Lab::TRACE), 0);
        let facts = lab.contents().facts;
        assert!(facts.iter().any(|fact| matches!(fact, Fact::Process(p) if p.sample_every == 5)));
        assert!(facts.iter().any(|fact| matches!(fact, Fact::Stack { .. })));
    }
}

#[test]
fn demo_doctor_and_view() {
    check(&[
        ("clscope demo --list", 0, "solver-shuttle"),
        (&format!("for s in {SAMPLES}; do clscope demo $s --list || exit; done"), 0, ""),
        ("OCL_ICD_VENDORS=/none clscope demo && ls solver-shuttle.clscope", 0, "round-trip"),
        ("clscope demo 4 --fixed --no-view --output a && ls a", 0, "mandelbrot-rows"),
        ("clscope run-sample chain --fixed --warm-up", 0, "correct"),
        ("OCL_ICD_VENDORS=/none clscope run-sample", 3, ""),
        ("clscope doctor", 0, "Devices"),
        ("clscope view", 2, "window"),
        ("clscope view slow fixed", 2, "window"),
        ("clscope view --compare slow fixed", 2, "window"),
        ("clscope view --follow slow", 2, "window"),
    ]);
}
