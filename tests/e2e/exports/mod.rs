//! Each export, as the tools that it is made for read it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use clscope_analysis::synthetic::{Script, Step};
use clscope_format::{Build, CommandKind, Detail, Fact, Process, Program};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

const TIMELINE_FORMATS: [&str; 3] = ["paje", "chrome", "perfetto"];
/// Tries to end a string, a tag, a cell and a line, and to steer a terminal.
const HOSTILE: &str = "=1+\"' # ,\\ </text><script src=//x>&\n\x1b[2J\u{ffff}";
const AS_TEXT: &str = "</text><script src=//x>&";
const MIB: u64 = 1 << 20;

#[derive(Deserialize)]
struct Timeline {
    slices: Vec<Slice>,
    arrows: Vec<[String; 2]>,
    /// The peak of each.
    counters: BTreeMap<String, u64>,
    #[serde(default)]
    links: BTreeMap<String, u64>,
}

#[derive(Debug, Deserialize)]
struct Slice {
    track: String,
    name: String,
    start_ns: i64,
    end_ns: i64,
    arguments: Value,
}

impl Timeline {
    fn named(&self, name: &str) -> &Slice {
        let found: Vec<_> = self.slices.iter().filter(|slice| slice.name == name).collect();
        assert_eq!(found.len(), 1, "{name} in {:#?}", self.slices);
        found[0]
    }
}

#[derive(Deserialize)]
struct Markup {
    tags: BTreeSet<String>,
    attributes: BTreeSet<String>,
    text: String,
}

struct Fixture(TempDir);

impl Fixture {
    /// An upload; `first`, which waits for it; `second`, which overlaps both on the same out-of-order
    /// queue; a download; and a command that never ends.
    fn new() -> Self {
        let mut script = Script::default();
        let device = script.device("GPU", |_| ());
        let (queue, buffer) = (script.queue(device, true), script.buffer(MIB, |_| ()));
        let [first, second, stuck] = ["first", "second", "stuck"].map(|name| script.kernel(name));
        let upload =
            script.enqueue(Step::transfer(queue, CommandKind::Write, buffer, MIB, 1_000_001));
        script.enqueue(Step::kernel(queue, second, 500_003));
        let kernel = script.enqueue(Step::kernel(queue, first, 2_000_002).after(upload));
        script
            .enqueue(Step::transfer(queue, CommandKind::Read, buffer, MIB, 700_000).after(kernel));
        script.finish_queue(queue);
        let never = script.user_event(u64::MAX);
        script.enqueue(Step::kernel(queue, stuck, 1).after(never));
        Self::of(script)
    }

    fn hostile() -> Self {
        let mut script = Script::default();
        let command_line = vec![HOSTILE.replace('/', ""), HOSTILE.into()];
        script.fact(Fact::Process(Process { command_line, ..Process::default() }));
        let device = script.device(HOSTILE, |_| ());
        let (queue, program) = (script.queue(device, false), script.new_id());
        script.fact(Fact::Program(Program {
            id: program,
            context: script.context.id,
            ..Program::default()
        }));
        let (log, begin_ns) = (Some(HOSTILE.into()), script.host_ns());
        script.fact(Fact::Build(Build { program, result: -11, log, begin_ns, ..Build::default() }));
        script.call("clBuildProgram", -11, &Detail::Build(program), &[], 1000);
        for name in [HOSTILE, "", "\"", "”"] {
            let kernel = script.kernel(name);
            script.enqueue(Step::kernel(
                queue,
                kernel,
                if name == HOSTILE { 9_000_000 } else { 1000 },
            ));
        }
        script.finish_queue(queue);
        Self::of(script)
    }

    fn of(script: Script) -> Self {
        let fixture = Self(TempDir::new().unwrap());
        std::fs::write(fixture.trace(), script.finish()).unwrap();
        fixture
    }

    fn trace(&self) -> PathBuf {
        self.0.path().join("run.clscope")
    }

    fn export(&self, name: &str, flags: &[&str], locale: &str) -> PathBuf {
        let output = self.0.path().join(name);
        let mut clscope = Command::new(env!("CARGO_BIN_EXE_clscope"));
        clscope.env("LC_ALL", locale).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        clscope
            .arg("export")
            .args(flags)
            .arg("-o")
            .arg(&output)
            .arg(self.trace())
            .assert()
            .success();
        output
    }

    fn read<T: DeserializeOwned>(&self, format: &str, flags: &[&str]) -> T {
        let export = self.export("export", &[&["--to", format], flags].concat(), "C");
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let python = root.join(".venv/bin/python");
        assert!(python.exists(), "run scripts/test.sh once, which installs the readers");
        let mut reader = Command::new(python);
        reader.arg(root.join("tests/e2e/read_export.py")).arg(format).arg(export);
        serde_json::from_slice(&reader.assert().success().get_output().stdout).unwrap()
    }
}

#[test]
fn timelines_keep_exact_times_and_never_cross_on_a_track() {
    let fixture = Fixture::new();
    for format in TIMELINE_FORMATS {
        let timeline: Timeline = fixture.read(format, &[]);
        let [upload, first, second] =
            ["write 1.00 MiB", "first", "second"].map(|name| timeline.named(name));
        let durations_ns = [upload, first, second].map(|slice| slice.end_ns - slice.start_ns);
        assert_eq!(durations_ns, [1_000_001, 2_000_002, 500_003], "{format}");
        assert_eq!(first.start_ns - upload.end_ns, 2000, "{format}");
        assert_eq!([&*upload.track, &*second.track], ["queue 0", "queue 0 (row 2)"], "{format}");
        assert_eq!(timeline.named("stuck [unfinished]").track, "no device time");
        assert!(timeline.named("clFinish").track.starts_with("thread"));
    }
}

#[test]
fn paje_links_dependencies_and_transfers() {
    let timeline: Timeline = Fixture::new().read("paje", &[]);
    assert_eq!(timeline.links, [("Dependency".into(), 2), ("Transfer".into(), 2)].into());
}

#[test]
fn perfetto_and_chrome_have_flows_counters_and_arguments() {
    let fixture = Fixture::new();
    for format in ["chrome", "perfetto"] {
        let timeline: Timeline = fixture.read(format, &[]);
        for arrow in [["clEnqueueWriteBuffer", "write 1.00 MiB"], ["write 1.00 MiB", "first"]] {
            assert!(timeline.arrows.iter().any(|ends| *ends == arrow), "{format}: {arrow:?}");
        }
        assert_eq!(timeline.counters["allocated"], MIB);
        assert_eq!(timeline.counters["queue depth"], 4);
        assert_eq!(timeline.counters["host to device"], MIB * 1_000_000_000 / 1_000_001);
        let expected =
            json!({"id": 2, "kind": "kernel", "global_size": "1048576", "waits_for": "0"});
        assert_eq!(timeline.named("first").arguments, expected);
    }
}

#[test]
fn a_range_keeps_whole_what_straddles_it_and_drops_the_rest() {
    let fixture = Fixture::new();
    for format in TIMELINE_FORMATS {
        let timeline: Timeline = fixture.read(format, &["--from", "1.5ms", "--until", "2ms"]);
        let names: BTreeSet<_> = timeline.slices.iter().map(|slice| &*slice.name).collect();
        assert_eq!(names, ["clFinish", "first"].into(), "{format}");
        let kernel = timeline.named("first");
        assert_eq!(kernel.end_ns - kernel.start_ns, 2_000_002);
    }
}

#[test]
fn exports_a_command_that_was_held_up_in_its_call_and_never_waited_for() {
    let mut script = Script::default();
    let device = script.device("GPU", |_| ());
    let (queue, buffer, kernel) =
        (script.queue(device, false), script.buffer(MIB, |_| ()), script.kernel("k"));
    for _ in 0..40 {
        script.enqueue(Step::transfer(queue, CommandKind::Write, buffer, MIB, 1_000_000));
        script.enqueue(Step::kernel(queue, kernel, 1_000_000));
    }
    script.enqueue(Step { slow_call_ns: 2_000_000, ..Step::kernel(queue, kernel, 1_000_000) });
    let timeline: Timeline = Fixture::of(script).read("paje", &[]);
    assert_eq!(timeline.slices.iter().filter(|slice| slice.track == "queue 0").count(), 81);
}

#[test]
fn csv_loads_as_it_is_in_pandas_and_duckdb() {
    let expected = json!([5, 2 * MIB, 4_200_006, "stuck"]);
    assert_eq!(
        Fixture::new().read::<Value>("csv", &[]),
        json!({"pandas": expected, "duckdb": expected})
    );

    let hostile: Value = Fixture::hostile().read("csv", &[]);
    assert_eq!([&hostile["pandas"][0], &hostile["duckdb"][0]], [4, 4]);
    let csv = std::fs::read_to_string(Fixture::hostile().export("cells.csv", &[], "C")).unwrap();
    assert!(csv.contains(",\"'=1+") && !csv.contains('\x1b'), "{csv}");
}

#[test]
fn hostile_names_stay_text_in_timelines() {
    let fixture = Fixture::hostile();
    for format in TIMELINE_FORMATS {
        let timeline: Timeline = fixture.read(format, &[]);
        let kernels: Vec<_> =
            timeline.slices.iter().filter(|slice| slice.track == "queue 0").collect();
        assert_eq!(kernels.len(), 4, "{format}");
        assert!(kernels[0].name.contains(AS_TEXT), "{format}: {kernels:?}");
        let all = format!(
            "{}{}",
            kernels[0].name,
            timeline.named("clBuildProgram [failed]").arguments["build_log"].as_str().unwrap_or("")
        );
        assert!(!all.contains('\x1b'), "{format}");
    }
}

#[test]
fn hostile_names_stay_text_in_markup() {
    let fixture = Fixture::hostile();
    for format in ["svg", "html"] {
        let markup: Markup = fixture.read(format, &[]);
        assert!(markup.text.contains(AS_TEXT) && !markup.text.contains('\x1b'), "{format}");
        assert!(!markup.tags.contains("script"), "{format}");
        assert!(
            !markup.attributes.iter().any(|name| name == "src" || name.ends_with("href")),
            "{format}"
        );
    }
    // The kernel, the device, the build log and the command line.
    assert!(fixture.read::<Markup>("html", &[]).text.matches(AS_TEXT).count() >= 4);
}

#[test]
fn the_report_has_the_verdict_findings_chart_and_tables() {
    let fixture = Fixture::new();
    let report: Markup = fixture.read("html", &[]);
    let trace = clscope_analysis::Trace::open(&[fixture.trace()]).unwrap();
    let diagnosis =
        clscope_analysis::Summary::of(&trace, trace.span(), &mut |_| ()).unwrap().diagnosis;
    for expected in [&*diagnosis.verdict, "never-finished", "Critical path", "2.00 ms", "1.05 GB/s"]
    {
        assert!(report.text.contains(expected), "{expected} in {}", report.text);
    }
    assert!(report.tags.contains("svg") && !report.text.contains("url("));
}

#[test]
fn the_extension_chooses_the_format_and_the_locale_changes_nothing() {
    let fixture = Fixture::new();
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
            std::fs::read(fixture.export(&format!("out.{extension}"), &[], locale)).unwrap()
        });
        assert!(plain.starts_with(start) && plain == german, "{extension}");
    }
}
