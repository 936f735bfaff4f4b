//! Paje, Chrome and Perfetto.

use std::collections::{BTreeMap, BTreeSet};

use clscope_analysis::synthetic::{Script, Step};
use clscope_format::CommandKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AS_TEXT, MIB, hostile, pipeline, read};
use crate::support::Lab;

const TIMELINE_FORMATS: [&str; 3] = ["paje", "chrome", "perfetto"];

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

#[test]
fn timelines_keep_exact_times_and_never_cross_on_a_track() {
    let lab = pipeline();
    for format in TIMELINE_FORMATS {
        let timeline: Timeline = read(&lab, format, &[]);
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
    let timeline: Timeline = read(&pipeline(), "paje", &[]);
    assert_eq!(timeline.links, [("Dependency".into(), 2), ("Transfer".into(), 2)].into());
}

#[test]
fn perfetto_and_chrome_have_flows_counters_and_arguments() {
    let lab = pipeline();
    for format in ["chrome", "perfetto"] {
        let timeline: Timeline = read(&lab, format, &[]);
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
    let lab = pipeline();
    for format in TIMELINE_FORMATS {
        let timeline: Timeline = read(&lab, format, &["--from", "1.5ms", "--until", "2ms"]);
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
    let timeline: Timeline = read(&Lab::holding(script), "paje", &[]);
    assert_eq!(timeline.slices.iter().filter(|slice| slice.track == "queue 0").count(), 81);
}

#[test]
fn hostile_names_stay_text_in_timelines() {
    let lab = hostile();
    for format in TIMELINE_FORMATS {
        let timeline: Timeline = read(&lab, format, &[]);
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
