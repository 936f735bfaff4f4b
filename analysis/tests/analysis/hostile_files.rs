//! Files that are cut, damaged, or nonsense inside valid checksums.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;

use clscope_analysis::synthetic::{Handle, Step};
use clscope_analysis::{OpenError, Report, Trace};
use clscope_format::{
    AccessMode, ChunkKind, Detail, EventId, Fact, ObjectId, Process, Reader, ThreadId,
};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::bench::*;
use crate::nonsense;

fn summarise(bytes: Vec<u8>) -> Result<Report, OpenError> {
    let trace = Trace::from_bytes(bytes)?;
    Report::of(&trace, trace.span(), &mut |_| {})
}

/// Twelve launches, written out in three instalments.
fn small_trace() -> Vec<u8> {
    let mut bench = Bench::gpus(2);
    for _ in 0..3 {
        for device in [0, 1, 0, 1] {
            bench.run(|b| b.launch(device, device, MS));
        }
        bench.finish_all();
        bench.flush();
    }
    bench.script.finish()
}

#[test]
fn a_file_cut_at_any_byte_is_incomplete_and_keeps_what_verifies() {
    let (whole, mut most) = (small_trace(), 0);
    for length in 0..whole.len() {
        let Ok(summary) = summarise(whole[..length].to_vec()) else {
            assert!(length < 16, "refused at {length} bytes");
            continue;
        };
        assert!(!summary.is_complete() && summary.totals.commands >= most, "at {length} bytes");
        most = summary.totals.commands;
    }
    assert_eq!(most, 12);
}

#[test]
fn a_changed_byte_never_passes_as_whole() {
    let whole = small_trace();
    assert!(summarise(whole.clone()).unwrap().is_complete());
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        match summarise(bytes) {
            Ok(summary) => {
                assert!(!summary.is_complete() && summary.totals.commands <= 12, "byte {at}")
            }
            Err(error) => assert!(at < 16, "byte {at}: {error}"),
        }
    }
}

#[track_caller]
fn assert_refused(because: &str, spoil: impl FnOnce(&mut Bench)) {
    let mut bench = Bench::gpus(1);
    spoil(&mut bench);
    let error = summarise(bench.script.finish()).err().expect("nonsense is refused").to_string();
    assert!(error.contains(because), "{error}");
}

fn command(ordinal: u64) -> Handle {
    Handle { event: EventId::command(ThreadId(0), ordinal), start_ns: 0, end_ns: 0 }
}

#[test]
fn cycles_are_refused() {
    assert_refused("wait for each other", |bench| {
        bench.run(|b| b.launch(0, 0, MS).after(command(1)));
        bench.now_ns += MS;
        bench.run(|b| b.launch(0, 0, MS).after(command(0)));
    });
    assert_refused("sub-devices form a cycle", |bench| {
        _ = bench.device("Own parent", |d| d.parent = Some(d.id))
    });
    assert_refused("sub-buffers form a cycle", |bench| {
        let first = bench.buffer(8, |memory| memory.parent = Some((ObjectId(memory.id.0 + 1), 0)));
        bench.buffer(8, |memory| memory.parent = Some((first, 0)));
    });
}

#[test]
fn dangling_ids_are_refused() {
    let unknown = "names an object that it does not hold";
    assert_refused(unknown, |bench| _ = bench.run(|b| Step::kernel(ObjectId(999), b.work, MS)));
    assert_refused(unknown, |bench| {
        _ = bench.run(|b| b.launch(0, 0, MS).touching(ObjectId(999), AccessMode::Read, 0..1))
    });
    assert_refused(unknown, |bench| _ = bench.run(|b| b.launch(0, 0, MS).after(command(999))));
}

#[test]
fn absurd_times_and_sizes_are_refused() {
    assert_refused("more than two years", |bench| {
        bench.call("clFinish", 0, &Detail::Plain, &[], 1 << 60)
    });
    assert_refused("times are out of range", |bench| {
        bench.call("clFinish", 0, &Detail::Plain, &[], 1 << 63)
    });
    assert_refused("256 TiB", |bench| {
        let mut write = bench.write(0, 0, MS);
        write.command.bytes = Some(u64::MAX);
        bench.enqueue(write);
    });
}

#[test]
fn derived_data_and_unknown_chunks_cannot_spoil_a_trace() {
    let mut bench = Bench::gpus(1);
    bench.run(|b| b.launch(0, 0, MS));
    bench.fact(Fact::Process(Process { wall_ns: u64::MAX, ..Process::default() }));
    for kind in [ChunkKind::CLOCK_FITS, ChunkKind::OVERVIEW, ChunkKind(999)] {
        bench.writer.attachment(kind, vec![0xff; 100]).unwrap();
    }
    let summary = bench.summary();
    assert!(summary.is_complete());
    assert_eq!(summary.totals.kernels["work"].total_ns(), Some(MS as i64));
}

#[test]
fn years_of_work_on_many_devices_do_not_overflow() {
    let mut bench = Bench::gpus(300);
    for device in 1..300 {
        bench.run(|b| Step::kernel(b.queues[device], b.work, 1 << 55));
    }
    let findings = bench.summary().findings;
    let idle = findings.iter().find(|finding| finding.rule == "idle-device").unwrap();
    assert!(!idle.message.contains("for -"), "{}", idle.message);
}

#[test]
fn inputs_that_the_fuzzer_found_break_nothing() {
    nonsense::read_and_analyse(nonsense::file_from(&[0x1f, 0xf7, 0x00, 0x27, 0x27]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn edits_behind_valid_checksums_break_nothing(edits in prop::collection::vec(any::<u8>(), 4..16)) {
        nonsense::read_and_analyse(nonsense::file_from(&[&[1], &edits[..]].concat()));
    }

    #[test]
    fn invented_records_break_nothing(choices in prop::collection::vec(any::<u8>(), 0..600)) {
        nonsense::read_and_analyse(nonsense::invented(&choices));
    }
}

#[test]
fn damage_to_any_chunk_invents_no_fault_and_stays_known_in_an_export() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases/traces");
    for name in ["h100-handled_failures", "h100-halo_exchange-timed", "h100-host_edits"] {
        let whole = std::fs::read(cases.join(format!("{name}.clscope"))).unwrap();
        let faults = |report: &Report| {
            let faults = report.findings.iter().filter(|finding| !finding.is_about_speed);
            BTreeSet::from_iter(faults.map(|fault| (fault.rule, fault.severity)))
        };
        let real = faults(&summarise(whole.clone()).unwrap());
        let derived = [ChunkKind::CLOCK_FITS, ChunkKind::OVERVIEW];
        let reader = Reader::new(Cursor::new(whole.clone())).unwrap();
        for chunk in reader.chunks().iter().filter(|chunk| !derived.contains(&chunk.kind)) {
            let mut bytes = whole.clone();
            bytes[chunk.end_offset() as usize - 1] ^= 1;
            let trace = Trace::from_bytes(bytes).unwrap();
            let mut exported = Vec::new();
            trace.write_span(trace.span(), &mut exported).unwrap();
            for report in [summary_of(&trace), summarise(exported).unwrap()] {
                assert!(!report.is_complete(), "{name}: {chunk:?}");
                assert!(faults(&report).is_subset(&real), "{name}: {:#?}", report.findings);
            }
        }
    }
}
