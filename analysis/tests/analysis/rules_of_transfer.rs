//! Each rule about moving data: where it fires, and where it must not.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{Certainty, Direction, Finding, FixKind, Report, Safety, Severity};
use clscope_format::{AccessMode, CommandKind, Fingerprinted, Memory, ObjectId, Stamps};

use crate::bench::*;

#[test]
fn exposed_transfers_predict_a_pipeline() {
    assert_predicts("exposed-transfer", |fixed| {
        let mut bench = Bench::gpus(1);
        let device = bench.devices[0];
        let [up, down] =
            [(); 2].map(|()| if fixed { bench.queue(device, false) } else { bench.queues[0] });
        let mut downloads = Vec::new();
        for step in 0..40 {
            let on = |queue, mut step: Step| {
                step.command.queue = queue;
                step
            };
            let mut upload =
                on(up, bench.write(0, step % 4, 2 * MS)).host((step as u64 + 1) << 40, true);
            upload.waits.extend(step.checked_sub(4).map(|earlier| downloads[earlier]));
            let upload = bench.enqueue(upload);
            let kernel = bench.run(|b| b.launch(0, step % 4, 3 * MS).after(upload));
            downloads.push(bench.run(|b| on(down, b.read(0, step % 4, 2 * MS)).after(kernel)));
        }
        bench.finish_queue(down);
        bench
    });
}

#[test]
fn no_pipeline_is_promised_where_what_was_read_is_written_straight_back() {
    let mut bench = Bench::gpus(1);
    for step in 0..40 {
        let write = bench.run(|b| b.write(0, 0, 2 * MS));
        bench.fingerprint(Fingerprinted::Sent(write.event), 2 * step);
        bench.run(|b| b.launch(0, 0, 3 * MS));
        let read = bench.run(|b| b.read(0, 0, 2 * MS).blocking());
        bench.fingerprint(Fingerprinted::Received(read.event), 2 * step + 1);
    }
    let summary = bench.summary();
    assert_absent(&summary, "round-trip");
    let mut findings = summary.findings.iter();
    let note = findings.find(|finding| finding.rule == "exposed-transfer").unwrap();
    assert_eq!((note.severity, note.certainty), (Severity::Note, Certainty::Possible));
}

#[test]
fn loading_input_and_fetching_the_result_is_ordinary() {
    for mut bench in [Bench::gpus(1), Bench::cpus(1)] {
        bench.run(|b| b.write(0, 0, 5 * MS).host(1 << 40, false));
        bench.run(|b| b.launch(0, 0, 100 * MS));
        bench.run(|b| b.read(0, 0, 5 * MS).host(1 << 40, false).blocking());
        assert_healthy(&bench.summary());
    }
}

#[test]
fn a_round_trip_predicts_leaving_the_data_in_place() {
    assert_predicts("round-trip", |fixed| {
        let mut bench = Bench::gpus(1);
        for step in 0..50 {
            if step == 0 || !fixed {
                let write = bench.run(|b| b.write(0, 0, MS));
                bench.fingerprint(Fingerprinted::Sent(write.event), step);
            }
            bench.run(|b| b.launch(0, 0, MS));
            if step == 49 || !fixed {
                let read = bench.run(|b| b.read(0, 0, MS).blocking());
                bench.fingerprint(Fingerprinted::Received(read.event), step + 1);
            }
        }
        bench
    });
}

#[test]
fn writes_are_not_to_be_dropped_where_some_carry_changes() {
    let mut bench = Bench::gpus(1);
    for step in 0..50 {
        bench.run(|b| b.launch(0, 0, MS));
        let read = bench.run(|b| b.read(0, 0, MS).blocking());
        bench.fingerprint(Fingerprinted::Received(read.event), step);
        let write = bench.run(|b| b.write(0, 0, MS).blocking());
        let change = if step % 10 == 9 { 1000 } else { 0 };
        bench.fingerprint(Fingerprinted::Sent(write.event), step + change);
    }
    let summary = bench.summary();
    let finding = first_is(&summary, "round-trip", Severity::Warning);
    assert_eq!(finding.command_count, 2 * 45);
    assert_eq!((finding.certainty, finding.safety), (Certainty::Likely, Some(Safety::Conditional)));
}

#[test]
fn a_slow_first_launch_does_not_hide_what_the_loop_wastes() {
    let mut bench = Bench::gpus(1);
    for step in 0..20 {
        let write = bench.run(|b| b.write(0, 0, MS).blocking());
        bench.fingerprint(Fingerprinted::Sent(write.event), 7);
        let duration_ns = if step == 0 { 10_000 * MS } else { MS };
        let (queue, work, weights) = (bench.queues[0], bench.work, bench.buffers[0]);
        let launch = Step::kernel(queue, work, duration_ns);
        bench.enqueue(launch.touching(weights, AccessMode::Read, 0..16 * MIB));
    }
    let summary = bench.summary();
    let saving_ns = first_is(&summary, "round-trip", Severity::Note).saving_ns.unwrap();
    assert_eq!((saving_ns as f64 / MS as f64).round(), 19.0);
}

#[test]
fn a_saving_in_start_up_is_not_called_a_share_of_the_loop() {
    let in_loop = |first_write_ns| {
        let mut bench = Bench::cpus(1);
        for step in 0..41 {
            let duration_ns = if step == 0 { first_write_ns } else { MS };
            let write = bench.run(|b| b.write(0, 0, duration_ns).blocking());
            bench.fingerprint(Fingerprinted::Sent(write.event), step);
            bench.run(|b| b.launch(0, 0, MS));
        }
        let finding = bench.summary().findings.remove(0);
        (finding.saving_ns.unwrap() / MS as i64, finding.saving_in_loop().unwrap())
    };
    assert_eq!(in_loop(MS), (41, "50% of the loop".into()));
    // The loop begins with the first launch, and takes 81 ms.
    assert_eq!(in_loop(100 * MS), (140, "including 40.0 ms, or 49%, of the loop".into()));
}

#[test]
fn data_that_goes_to_another_device_is_a_copy_through_the_host_unless_the_host_changes_it() {
    let severities = |bytes: u64, change: Option<u64>| {
        let mut bench = Bench::gpus(2);
        let (queues, buffers) = (bench.queues.clone(), bench.buffers);
        let transfer = |device: usize, kind| {
            Step::transfer(queues[device], kind, buffers[device], bytes, MS).host(1 << 40, true)
        };
        for step in 0..20 {
            bench.run(|b| b.launch(0, 0, MS));
            let read = bench.enqueue(transfer(0, CommandKind::Read).blocking());
            let write = bench.enqueue(transfer(1, CommandKind::Write).blocking());
            if let Some(change) = change {
                bench.fingerprint(Fingerprinted::Received(read.event), 2 * step);
                bench.fingerprint(Fingerprinted::Sent(write.event), 2 * step + change);
            }
            bench.run(|b| b.launch(1, 1, MS));
        }
        let summary = bench.summary();
        assert!(offers(&summary, FixKind::SkipUploads).is_empty());
        Vec::from_iter(offers(&summary, FixKind::CopyOnDevice).iter().map(|offer| offer.severity))
    };
    assert_eq!(severities(16 * MIB, Some(0)), [Severity::Warning]);
    assert_eq!(severities(16 * MIB, None), [Severity::Note]);
    assert_eq!(severities(MIB, Some(0)), [Severity::Note]);
    assert_eq!(severities(16 * MIB, Some(1)), []);
}

#[test]
fn an_upload_from_pinned_memory_is_suspect_only_if_the_host_had_no_time_to_refill() {
    let program = |refill_ns| {
        let mut bench = Bench::gpus(1);
        for _ in 0..20 {
            bench.now_ns += refill_ns;
            bench.run(|b| b.write(0, 0, MS).blocking());
            bench.run(|b| b.launch(0, 0, MS));
        }
        bench.summary()
    };
    let findings = program(0).findings;
    let note = findings.iter().find(|finding| finding.rule == "round-trip").unwrap();
    assert!(note.severity == Severity::Note && note.command_count == 19, "{note:#?}");
    assert_absent(&program(MS), "round-trip");
}

#[test]
fn pageable_transfers_predict_pinning_and_are_not_reported_twice() {
    let program = |pinned: bool| {
        let mut bench = Bench::gpus(1);
        // The one buffer of 16 MiB that the loop needs is pinned first.
        bench.now_ns += if pinned { 9 * MS } else { 0 };
        for step in 0..20 {
            let duration_ns = if pinned { 1_234 * US } else { 5 * MS };
            bench.run(|b| b.write(0, 0, duration_ns).host((step + 1) << 40, pinned));
            bench.run(|b| b.launch(0, 0, 20 * MS));
        }
        bench
    };
    assert_predicts("pageable-transfer", program);
    assert_absent(&program(true).summary(), "pageable-transfer");
}

#[test]
fn copies_count_against_unified_memory_only() {
    let program = |mut bench: Bench, kind| {
        for step in 0..20 {
            let mut transfer = bench
                .write(0, 0, if kind == CommandKind::Map { US } else { MS })
                .host((step + 1) << 40, false);
            transfer.command.kind = kind;
            bench.enqueue(transfer);
            if kind == CommandKind::Map {
                let mut unmap = bench.write(0, 0, US);
                unmap.command.kind = CommandKind::Unmap;
                bench.enqueue(unmap);
            }
            bench.run(|b| b.launch(0, 0, MS));
        }
        bench
    };
    let kind = |fixed| if fixed { CommandKind::Map } else { CommandKind::Write };
    assert_predicts("copy-on-unified-memory", |fixed| program(Bench::cpus(1), kind(fixed)));
    assert_absent(&program(Bench::gpus(1), CommandKind::Write).summary(), "copy-on-unified-memory");
    assert_absent(&program(Bench::cpus(1), CommandKind::Write).summary(), "pageable-transfer");
}

#[test]
fn small_transfers_predict_one_large_one() {
    assert_predicts("small-transfers", |fixed| {
        let mut bench = Bench::gpus(1);
        let (count, bytes, duration_ns) =
            if fixed { (1, 512_000, 70 * US) } else { (2000, 256, 8 * US) };
        for _ in 0..count {
            bench.run(|b| {
                Step::transfer(b.queues[0], CommandKind::Write, b.buffers[0], bytes, duration_ns)
                    .blocking()
            });
        }
        bench.run(|b| b.launch(0, 0, 10 * MS));
        bench
    });
}

#[test]
fn a_small_result_after_each_step_is_no_warning() {
    let mut bench = Bench::gpus(1);
    for _ in 0..200 {
        bench.run(|b| b.launch(0, 0, MS));
        bench.run(|b| {
            Step::transfer(b.queues[0], CommandKind::Read, b.buffers[0], 4, 8 * US).blocking()
        });
    }
    assert_healthy(&bench.summary());
}

/// A published run: three devices pass one buffer along, and each gap is its migration.
fn three_device_chain(mut bench: Bench) -> clscope_analysis::Report {
    const BYTES: u64 = 256_000_000;
    let buffer = bench.buffer(BYTES, |_| {});
    let runs =
        [(0, 2_271_096_840), (3_286_895_680, 3_524_155_840), (3_830_337_840, 3_962_091_840u64)];
    let (mut previous, mut previous_end_ns) = (None, 0);
    for (device, (start_ns, end_ns)) in runs.into_iter().enumerate() {
        let mut step = Step::kernel(bench.queues[device], bench.work, end_ns - start_ns);
        step.delay_ns = (start_ns - previous_end_ns)
            .saturating_sub(clscope_analysis::synthetic::Script::LATENCY_NS);
        step.waits.extend(previous);
        previous = Some(bench.enqueue(step.touching(buffer, AccessMode::ReadWrite, 0..BYTES)));
        previous_end_ns = end_ns;
    }
    bench.summary()
}

#[test]
fn gaps_in_a_chain_across_devices_are_migrations() {
    let summary = three_device_chain(Bench::gpus(3));
    let moved = summary.totals.transfers[&(Direction::DeviceToDevice, true)];
    let gaps_ns = (3_286_895_680 - 2_271_096_840) + (3_830_337_840 - 3_524_155_840i64);
    assert_eq!((moved.count, moved.bytes), (2, 512_000_000));
    assert!((moved.timed_ns - gaps_ns).abs() <= 100_000, "{moved:?}");
    assert_eq!(summary.totals.critical_path.transfer_ns, moved.timed_ns);
    let finding = first_is(&summary, "hidden-transfer", Severity::Warning);
    assert_eq!((finding.saving_ns, &finding.commands[..]), (Some(moved.timed_ns), &[1, 2][..]));
}

#[test]
fn nothing_is_inferred_on_unified_memory() {
    let summary = three_device_chain(Bench::cpus(3));
    assert!(summary.totals.transfers.is_empty());
    assert_absent(&summary, "hidden-transfer");
}

#[test]
fn slow_enqueue_calls_hold_lazy_uploads() {
    let mut bench = Bench::gpus(1);
    let buffer = bench.buffer(64 * MIB, |memory| memory.flags = Memory::COPY_HOST_PTR);
    for (kind, slow_call_ns) in [
        (CommandKind::Kernel, 9_900 * US),
        (CommandKind::Kernel, 0),
        (CommandKind::MigrateToHost, 41 * MS),
        (CommandKind::Kernel, 9_900 * US),
    ] {
        let step = match kind {
            CommandKind::Kernel => Step::kernel(bench.queues[0], bench.work, 20 * US).touching(
                buffer,
                AccessMode::ReadWrite,
                0..64 * MIB,
            ),
            _ => Step { stamps: Some(Stamps::Read([0; 4])), ..Step::new(bench.queues[0], kind, 0) }
                .touching(buffer, AccessMode::Read, 0..64 * MIB),
        };
        bench.enqueue(Step { slow_call_ns, ..step });
        bench.finish_all();
    }
    let transfers = bench.summary().totals.transfers;
    let facts = |direction| {
        let totals = transfers[&(direction, true)];
        (totals.count, totals.bytes, (totals.timed_ns as f64 / 1e5).round() / 10.0)
    };
    assert_eq!(facts(Direction::HostToDevice), (2, 128 * MIB, 19.8));
    assert_eq!(facts(Direction::DeviceToHost), (1, 64 * MIB, 41.0));
    assert_eq!(transfers.len(), 2);
}

#[test]
fn inference_that_runs_out_of_its_budget_says_so() {
    let mut bench = Bench::gpus(3);
    let touch = |bench: &mut Bench, device: usize, mode, bytes| {
        bench
            .run(|b| Step::kernel(b.queues[device], b.work, US).touching(b.buffers[0], mode, bytes))
    };
    for piece in 0..5000 {
        touch(&mut bench, piece as usize % 2, AccessMode::Write, piece * 8..piece * 8 + 8);
    }
    bench.finish_all();
    for _ in 0..4300 {
        touch(&mut bench, 2, AccessMode::Read, 0..MIB);
    }
    assert!(bench.summary().caveats().iter().any(|caveat| caveat.contains("too many pieces")));
}

/// Uploads and kernels in turn, after the recorder has worked for `own_work_ns`.
fn uploading_in_turn(own_work_ns: u64, upload: impl Fn(&Bench, ObjectId) -> Step) -> Report {
    let mut bench = Bench::gpus(1);
    let device = bench.devices[0];
    let out_of_order = bench.queue(device, true);
    bench.run(|b| b.read(0, 1, US).blocking());
    bench.own_work(own_work_ns);
    for _ in 0..40 {
        let uploaded = bench.run(|b| upload(b, out_of_order));
        bench.wait(&[uploaded]);
        bench.now_ns += 10 * US;
        bench.run(|b| b.launch(0, 0, 3 * MS));
        bench.finish_all();
    }
    bench.summary()
}

#[test]
fn the_recorders_work_before_the_loop_does_not_shorten_the_loop() {
    for own_work_ns in [0, 80 * MS] {
        let summary = uploading_in_turn(own_work_ns, |b, _| b.write(0, 0, MS));
        assert_eq!(
            summary.findings[0].saving_share.map(|share| (share * 100.0).round()),
            Some(24.0)
        );
        let blames = |caveat: &String| caveat.starts_with("Taking stacks and fingerprints");
        assert_eq!(summary.caveats().iter().any(blames), own_work_ns > 0);
    }
}

#[test]
fn the_advice_on_overlap_fits_what_the_program_has() {
    let fix = |upload: fn(&Bench, ObjectId) -> Step| {
        let findings = uploading_in_turn(0, upload).findings;
        findings.into_iter().find(|finding| finding.rule == "exposed-transfer").unwrap().fix
    };
    assert!(fix(|b, _| b.write(0, 0, MS)).contains("one queue each"));
    let own_queue =
        fix(|b, queue| Step::transfer(queue, CommandKind::Write, b.buffers[0], 16 * MIB, MS));
    assert!(own_queue.contains("the event, barrier or wait"), "{own_queue}");
}

/// Reads a buffer and writes `target`, with fingerprints in the steps that `is_checked`.
fn through_the_host(target: usize, is_checked: fn(u64) -> bool, content: fn(u64) -> u64) -> Report {
    let mut bench = Bench::gpus(1);
    for step in 0..50 {
        bench.run(|b| b.launch(0, 0, MS));
        let read = bench.run(|b| b.read(0, 0, MS).blocking());
        let write = bench.run(|b| b.write(0, target, MS).blocking());
        if is_checked(step) {
            bench.fingerprint(Fingerprinted::Received(read.event), content(step));
            bench.fingerprint(Fingerprinted::Sent(write.event), content(step));
        }
    }
    bench.summary()
}

#[test]
fn a_round_trip_is_proven_only_where_every_instance_was_seen_and_is_never_safe() {
    for (report, certainty) in [
        (through_the_host(0, |_| true, |step| step), Certainty::Proven),
        (through_the_host(0, |step| step < 5, |step| step), Certainty::Likely),
    ] {
        let finding = first_is(&report, "round-trip", Severity::Warning);
        assert_eq!((finding.fix_kind, finding.certainty), (Some(FixKind::SkipUploads), certainty));
        assert_eq!((finding.safety, finding.command_count), (Some(Safety::Conditional), 100));
    }
}

#[test]
fn data_that_goes_to_another_buffer_is_to_be_copied_and_data_at_rest_shows_nothing() {
    let moving = through_the_host(1, |_| true, |step| step);
    let finding = first_is(&moving, "round-trip", Severity::Warning);
    assert_eq!(finding.fix_kind, Some(FixKind::CopyOnDevice));
    let at_rest = through_the_host(1, |_| true, |_| 7).findings;
    let is_claimed = |finding: &Finding| {
        finding.rule == "round-trip" && finding.certainty != Certainty::Possible
    };
    assert!(!at_rest.iter().any(is_claimed), "{at_rest:#?}");
}

#[test]
fn halos_at_rest_that_the_host_copies_between_arrays_are_not_to_be_dropped() {
    for devices in [1, 2] {
        let mut bench = Bench::gpus(devices);
        for _ in 0..30 {
            for domain in 0..2 {
                bench.run(|b| b.launch(domain % devices, domain, MS));
                let read = bench.run(|b| b.read(domain % devices, domain, MS).blocking());
                bench.fingerprint(Fingerprinted::Received(read.event), 7);
            }
            for domain in 0..2 {
                let copy = (domain as u64 + 1) << 44;
                let write = bench
                    .run(|b| b.write(domain % devices, domain, MS).host(copy, true).blocking());
                bench.fingerprint(Fingerprinted::Sent(write.event), 7);
            }
        }
        let findings = bench.summary().findings;
        let mut round_trips = findings.iter().filter(|finding| finding.rule == "round-trip");
        assert!(
            round_trips.all(|finding| finding.certainty == Certainty::Possible),
            "{findings:#?}"
        );
    }
}
