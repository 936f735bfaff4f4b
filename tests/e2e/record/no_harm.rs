//! What the recorder does of its own accord harms no program.

use std::fs;

use clscope_format::{Fingerprint, Fingerprinted, Limitation};

use crate::support::{Lab, programs};

#[track_caller]
fn record(lab: &Lab, flags: &[&str], program: &str, scenario: &str) {
    lab.recorder().args(flags).arg(programs::linked(program)).arg(scenario).assert().success();
}

fn fingerprints(lab: &Lab) -> Vec<Fingerprint> {
    lab.evidence().into_iter().map(|record| record.evidence).collect()
}

#[test]
fn a_mapping_is_not_read_once_its_memory_is_gone() {
    for (scenario, bytes) in
        [("released", 64 << 10), ("released_in_flight", 64 << 10), ("freed_before_unmap", 8 << 20)]
    {
        let lab = Lab::pocl();
        record(&lab, &["--contents"], "mappings", scenario);
        let last = fingerprints(&lab).pop().unwrap();
        let is_of_the_last_map = matches!(last.subject, Fingerprinted::Received(_));
        assert!(is_of_the_last_map && last.bytes == bytes, "{scenario}: {:?}", last.subject);
        assert!(lab.evidence::<Limitation>().is_empty());
    }
}

#[test]
fn transfers_are_checked_where_process_vm_readv_is_refused() {
    let lab = Lab::pocl();
    record(&lab, &["--contents"], "mappings", "without_readv");
    let [sent, sent_at_end, received] = &fingerprints(&lab)[..] else { panic!("some are missing") };
    assert!(sent.hashes == sent_at_end.hashes && sent.hashes == received.hashes);
    assert!(lab.evidence::<Limitation>().is_empty());
}

#[test]
fn the_summary_says_so_where_transfers_cannot_be_checked() {
    let lab = Lab::pocl();
    record(&lab, &["--contents"], "mappings", "without_pipes");
    let [limitation] = &lab.evidence::<Limitation>()[..] else { panic!("there is not one") };
    let caveats = lab.summary()["caveats"].take();
    assert!(caveats.as_array().unwrap().contains(&limitation.evidence.sentence.as_str().into()));
}

/// The simulated driver aborts at a switch during a call.
#[test]
fn profiling_is_switched_only_while_no_other_thread_is_in_a_call_on_the_queue() {
    for (scenario, delay) in [("first_thread_blocks", "1h"), ("second_thread_blocks", "900ms")] {
        let lab = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "switchable-profiling");
        let lab = lab.with("CLSCOPE_SIM_LOG", "log");
        record(&lab, &["--delay", delay], "shared_queue", scenario);
        let log = fs::read_to_string(lab.path("log")).unwrap();
        assert!(log.rfind("profiling_on") >= log.rfind("profiling_off"), "it stays off: {log}");
    }
}

#[test]
fn exit_from_a_signal_handler_hangs_on_no_lock() {
    for scenario in ["alone", "on_a_worker", "with_cleanup", "joins_a_worker"] {
        let lab = Lab::simulated();
        lab.run("signal_exit", scenario).code(7).stderr("");
        assert_eq!(lab.contents().counts(), (10, 10), "{scenario}");
    }
}
