//! `--contents`: which transfers fingerprints prove needless, and which they clear.

use clscope_format::{Fingerprint, SampledFingerprint};
use serde_json::{Value, json};

use crate::support::{Lab, programs, stderr};

const SIZE_BYTES: u64 = 4 << 20;

fn recorded(lab: &Lab, flags: &[&str], scenario: &str) -> Value {
    lab.recorder().args(flags).arg(programs::linked("contents")).arg(scenario).assert().success();
    lab.summary()
}

fn round_trips(summary: &Value) -> Vec<&Value> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["rule"] == "round-trip").collect()
}

fn redundant_uploads(summary: &Value) -> &Value {
    let mut transfers = summary["transfers"].as_array().unwrap().iter();
    let uploads =
        transfers.find(|own| own["direction"] == "host_to_device" && own["inferred"] == false);
    &uploads.unwrap()["redundant_bytes"]
}

#[track_caller]
fn assert_only_round_trip(summary: &Value, fix_kind: &str, certainty: &str, commands: u64) {
    let [finding] = round_trips(summary)[..] else { panic!("{:#}", summary["findings"]) };
    let facts = ["fix_kind", "certainty", "safety", "command_count"].map(|key| &finding[key]);
    assert_eq!(json!(facts), json!([fix_kind, certainty, "conditional", commands]), "{finding:#}");
}

#[test]
fn under_a_budget_large_uploads_get_a_sample_which_clears_but_does_not_prove() {
    let lab = Lab::pocl();
    let summary = recorded(&lab, &["--contents", "--budget", "20"], "large_uploads");
    assert!(lab.evidence::<Fingerprint>().is_empty());
    for record in lab.evidence::<SampledFingerprint>() {
        let hashed_bytes =
            record.evidence.fingerprint.hashes.len() as u64 * record.evidence.hashed_bytes;
        assert!(hashed_bytes <= 1 << 20, "{hashed_bytes}");
    }
    assert_only_round_trip(&summary, "skip-uploads", "possible", 5);
    assert_eq!(summary["transfers"][0]["fingerprinted_bytes"], 0);
}

#[test]
fn fingerprints_that_the_budget_has_no_room_for_are_not_taken() {
    let lab = Lab::pocl();
    let summary = recorded(&lab, &["--contents", "--budget", "0.01"], "same_upload");
    assert!(lab.evidence::<Fingerprint>().is_empty());
    assert!(redundant_uploads(&summary).is_null());
    assert!(round_trips(&summary).iter().all(|finding| finding["certainty"] == "possible"));
}

#[test]
fn needless_uploads_are_proven_with_their_bytes() {
    let cases = [
        ("same_upload", 19 * SIZE_BYTES, 19),
        ("untouched", 20 * SIZE_BYTES, 40),
        ("one_edit", 20 * (SIZE_BYTES - 4096), 40),
    ];
    for (scenario, redundant_bytes, commands) in cases {
        let summary = recorded(&Lab::pocl(), &["--contents"], scenario);
        assert_eq!(redundant_uploads(&summary), redundant_bytes, "{scenario}");
        assert_only_round_trip(&summary, "skip-uploads", "proven", commands);
    }
}

#[test]
fn bytes_are_followed_through_another_array_and_through_a_mapping() {
    let relayed = recorded(&Lab::pocl(), &["--contents"], "relayed");
    assert_only_round_trip(&relayed, "copy-on-device", "proven", 40);
    let mapped = recorded(&Lab::simulating("gpu"), &["--contents"], "mapped");
    assert_only_round_trip(&mapped, "map-for-reading", "proven", 20);
}

#[test]
fn edits_new_frames_and_halos_make_no_round_trip() {
    for scenario in ["host_edits", "staging", "halo"] {
        for flags in [&["--contents"][..], &["--contents", "--budget", "5"]] {
            let summary = recorded(&Lab::pocl(), flags, scenario);
            assert!(round_trips(&summary).is_empty(), "{scenario}: {:#}", summary["findings"]);
            assert_eq!(redundant_uploads(&summary), 0, "{scenario}");
        }
    }
}

#[test]
fn a_few_fingerprints_speak_for_the_whole_loop_and_prove_nothing() {
    let lab = Lab::pocl().with("TEST_STEPS", "200");
    let summary = recorded(&lab, &["--contents", "--budget", "1"], "same_upload");
    assert_only_round_trip(&summary, "skip-uploads", "likely", 199);
    assert!(redundant_uploads(&summary).as_u64() < Some(199 * SIZE_BYTES));
}

#[test]
fn without_fingerprints_it_is_a_possible_note_and_a_gate_says_so() {
    let lab = Lab::pocl();
    assert!(round_trips(&recorded(&lab, &[], "halo")).is_empty());
    let summary = recorded(&lab, &[], "untouched");
    let note = round_trips(&summary)[0];
    assert!(note["severity"] == "note" && note["certainty"] == "possible", "{note:#}");
    assert!(note["message"].as_str().unwrap().contains("clscope explain"));
    assert!(redundant_uploads(&summary).is_null());
    let gate = lab.clscope(&["summary", "--fail-on", "round-trip", Lab::TRACE]).assert().success();
    assert!(stderr(&gate).contains("--contents"), "{}", stderr(&gate));
}

#[test]
fn tables_give_launch_sizes_resources_and_calls() {
    let lab = Lab::pocl();
    let summary = recorded(&lab, &[], "same_upload");
    let launches = &summary["kernels"][0]["devices"][0];
    assert!(launches["count"] == 21 && launches["sizes"][0]["count"] == 21, "{launches:#}");
    assert!(launches["resources"]["max_group_size"].as_u64() > Some(0), "{launches:#}");
    let mut functions = summary["functions"].as_array().unwrap().iter();
    assert!(functions.any(|own| own["name"] == "clEnqueueWriteBuffer" && own["count"] == 20));
    let text = lab.printed(&["summary", "--kernels", "--calls", Lab::TRACE]);
    assert!(
        text.contains("Launch sizes and resources") && text.contains("clSetKernelArg"),
        "{text}"
    );
}

#[test]
fn two_runs_share_no_hash() {
    let hashes = || {
        let lab = Lab::pocl();
        recorded(&lab, &["--contents"], "same_upload");
        lab.evidence::<clscope_format::Fingerprint>().remove(0).evidence.hashes
    };
    let (first, second) = (hashes(), hashes());
    assert!(first.len() == 1024 && first.iter().all(|hash| !second.contains(hash)));
}
