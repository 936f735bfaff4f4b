//! Every kind of work is recorded, with exact bytes.

use std::collections::BTreeSet;

use clscope_format::CommandKind::*;
use clscope_format::{
    Access, AccessMode, Argument, Detail, EventId, Fact, MemoryKind, Queue, Rect, Stamps,
};
use serde_json::json;

use crate::support::{Enqueued, Lab};

fn ranges(each: &Enqueued) -> Vec<(AccessMode, u64, u64)> {
    each.command.accesses.iter().map(|a| (a.mode, a.offset_bytes, a.length_bytes)).collect()
}

#[test]
fn two_devices_with_exact_counts_and_bytes() {
    let lab = Lab::pocl();
    assert_eq!(lab.record("ordinary").counts(), (14, 14));
    let summary = lab.summary();
    assert_eq!((&summary["complete"], &summary["unfinished_commands"]), (&json!(true), &json!(0)));
    let [first, second] = &summary["devices"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!((&first["commands"], &second["commands"]), (&json!(7), &json!(7)));
    assert!(first["name"] == second["name"] && first["label"] != second["label"]);
    assert_eq!(summary["kernels"][0]["count"], 10);
    let transfers = summary["transfers"].as_array().unwrap();
    let transfers: Vec<_> =
        transfers.iter().map(|t| json!([t["direction"], t["count"], t["bytes"]])).collect();
    assert_eq!(transfers, [json!(["host_to_device", 2, 2048]), json!(["device_to_host", 2, 200])]);
    for row in lab.rows() {
        let times = ["call_begin_ns", "start_ns", "end_ns"].map(|column| row.number(column));
        assert!(times.is_sorted(), "{row:?}");
    }
}

#[test]
fn a_launch_is_not_taken_for_a_repeat_of_a_similar_one() {
    let trace = Lab::pocl().record("near_repeats");
    let queues = facts!(trace, Queue);
    let finishes = trace.calls.iter().filter(|call| matches!(call.site.detail, Detail::Finish(_)));
    assert_eq!((trace.counts(), finishes.clone().count()), ((96, 96), 96));
    for ((each, finish), at) in trace.commands.iter().zip(finishes).zip(0u64..) {
        let (launch, variant) = (each.command.launch.unwrap(), (at / 3) ^ (at / 6));
        let has = |bit: u64| u64::from(variant & bit != 0);
        assert_eq!(each.arguments[2], Argument::Value((2000 + 1000 * has(1)).to_ne_bytes().into()));
        assert_eq!(each.command.queue, queues[has(2) as usize].id);
        assert_eq!(finish.site.detail, Detail::Finish(each.command.queue));
        assert_eq!((launch.offset[0], launch.global[0]), (4 * has(4), 64 << has(8)));
        assert_eq!(launch.local, (has(16) == 1).then_some([8, 1, 1]));
    }
}

#[test]
fn a_launch_has_its_sizes_arguments_and_access_modes() {
    // Neither driver answers clGetKernelArgInfo after this build.
    for lab in [Lab::pocl(), Lab::simulated()] {
        let trace = lab.record("ordinary");
        let (launched, buffers) = (&trace.commands[1], facts!(trace, Memory));
        let launch = launched.command.launch.unwrap();
        assert_eq!((launch.dimensions, launch.global, launch.local), (1, [256, 1, 1], None));
        let duration = Argument::Value(2000i64.to_ne_bytes().to_vec());
        let expected = [Argument::Memory(buffers[0].id), Argument::Memory(buffers[1].id), duration];
        assert_eq!(launched.arguments, expected);
        assert_eq!(
            ranges(launched),
            [(AccessMode::Read, 0, 1024), (AccessMode::ReadWrite, 0, 1024)]
        );
        let kernel = facts!(trace, Kernel)[0];
        assert_eq!(
            (kernel.id, &*kernel.name, &*kernel.parameters[2].name),
            (launch.kernel, "add", "sim_ns")
        );
        let read = &trace.commands[6];
        assert!(read.command.blocking && !trace.commands[0].command.blocking);
        assert_eq!(read.command.host, trace.commands[0].command.host);
        let returned_ns = trace.calls_of("clEnqueueReadBuffer")[0].end_ns;
        assert_eq!(read.completion.unwrap().observed_ns, returned_ns);
    }
}

#[test]
fn commands_on_buffers() {
    let trace = Lab::pocl().record("buffers");
    let expected = [(Fill, 64), (Copy, 32), (Write, 48), (Read, 64), (Copy, 10), (Map, 512)];
    let expected = expected.into_iter().chain([(Write, 12), (Unmap, 512), (Migrate, 2048)]);
    let expected = expected.map(|(kind, bytes)| (kind, Some(bytes))).chain([(NativeKernel, None)]);
    assert_eq!(trace.kinds_and_bytes(), expected.collect::<Vec<_>>());
    assert_eq!(trace.counts(), (10, 10));
    let (commands, buffers) = (&trace.commands, facts!(trace, Memory));
    assert_eq!(ranges(&commands[1]), [(AccessMode::Read, 4, 32), (AccessMode::Write, 8, 32)]);
    let part = buffers[2];
    assert_eq!(
        (commands[1].command.accesses[1].memory, part.parent),
        (part.id, Some((buffers[1].id, 512)))
    );
    assert!(
        trace.facts.iter().any(|fact| matches!(fact, Fact::Released { id, .. } if *id == part.id))
    );
    let rect = Some(Rect { rows: 3, row_pitch_bytes: 16, slices: 2, slice_pitch_bytes: 64 });
    let (memory, mode) = (buffers[0].id, AccessMode::Write);
    assert_eq!(
        commands[2].command.accesses,
        [Access { memory, mode, offset_bytes: 84, length_bytes: 8, rect }]
    );
    assert_eq!(ranges(&commands[3]), [(AccessMode::Read, 32, 64)]);
    assert_eq!(commands[7].command.accesses, commands[5].command.accesses);
    assert_eq!([2, 6].map(|at| commands[at].command.host.unwrap().pinned), [false, true]);
    let Stamps::Read([_, _, start, end]) = commands[9].completion.unwrap().stamps else { panic!() };
    assert!(end - start >= 20_000_000, "the native kernel sleeps for 20 ms");
}

#[test]
fn commands_on_images() {
    let trace = Lab::pocl().record("images");
    let expected = [
        (Write, 512),
        (Read, 24),
        (Copy, 64),
        (Copy, 16),
        (Copy, 20),
        (Fill, 28),
        (Map, 128),
        (Unmap, 128),
    ];
    assert_eq!(trace.kinds_and_bytes(), expected.map(|(kind, bytes)| (kind, Some(bytes))));
    assert_eq!(ranges(&trace.commands[1]), [(AccessMode::Read, 72, 12)]);
    assert_eq!(
        facts!(trace, Memory)[3].kind,
        MemoryKind::Image { size: [16, 8, 1], element_bytes: 4 }
    );
}

#[test]
fn shared_virtual_memory() {
    let trace = Lab::pocl().with("POCL_DEVICES", "pthread").record("svm");
    let expected = [(Write, Some(1024)), (Fill, Some(64)), (Kernel, None), (Copy, Some(32))];
    assert_eq!(trace.kinds_and_bytes()[..4], expected);
    assert_eq!(trace.kinds_and_bytes()[4..], [(Map, Some(16)), (Unmap, Some(16)), (Read, Some(8))]);
    let memory = facts!(trace, Memory)[2].id;
    assert_eq!(trace.commands[2].arguments[0], Argument::Pointer { memory, offset_bytes: 1024 });
}

#[test]
fn a_command_buffer_lists_its_commands() {
    let lab = Lab::pocl().with("POCL_DEVICES", "pthread");
    // PoCL 3 has the early signatures, and PoCL 7 the current ones.
    let version = facts!(lab.record("ordinary"), Device)[0].driver_version.clone();
    let is_early = version.split('.').next().unwrap().parse::<u32>().unwrap() < 7;
    let lab = if is_early { lab.with("TEST_EARLY_COMMAND_BUFFERS", "1") } else { lab };
    let trace = lab.record("command_buffer");
    let buffer = *facts!(trace, CommandBuffer).last().unwrap();
    let recorded: Vec<_> = buffer.commands.iter().map(|each| (each.kind, each.bytes)).collect();
    assert_eq!(recorded, [(Kernel, None), (Copy, Some(48))]);
    assert_eq!(trace.kinds_and_bytes(), [(CommandBuffer, None); 2]);
    assert!(trace.commands.iter().all(|each| each.command.command_buffer == Some(buffer.id)));
}

#[test]
fn sub_devices_come_under_their_parent() {
    let cases = [
        (Lab::pocl().with("POCL_DEVICES", "pthread"), "sub_devices", "equally, 1 compute unit"),
        (Lab::simulated(), "fission", "by counts, 3 compute units"),
    ];
    for (lab, scenario, partition) in cases {
        assert_eq!(lab.record(scenario).counts(), (14, 14));
        let summary = lab.summary();
        let devices = summary["devices"].as_array().unwrap();
        let busy: Vec<_> = devices.iter().filter(|device| device["commands"] == 7).collect();
        assert_eq!(busy.len(), 2, "{devices:?}");
        assert!(busy.iter().all(|device| device["parent"] == devices[0]["id"]));
        assert_eq!(busy[0]["partition"], partition);
    }
}

#[test]
fn gl_objects_are_recorded_and_unknown_extensions_pass_through() {
    let trace = Lab::simulated().record("gl_and_unknown_extension");
    assert_eq!(trace.kinds_and_bytes(), [(Other, None); 2]);
    assert_eq!(ranges(&trace.commands[0]), [(AccessMode::Read, 0, 4096)]);
}

#[test]
fn user_events_markers_barriers_and_waits() {
    let trace = Lab::pocl().record("ordering");
    assert_eq!(
        trace.kinds_and_bytes(),
        [Kernel, Marker, Barrier, Barrier].map(|kind| (kind, None))
    );
    assert_eq!(facts!(trace, Queue)[1].properties, Queue::OUT_OF_ORDER);
    assert!(trace.commands.iter().all(|each| each.completion.is_some()));
    let gate = trace.all(|fact| {
        if let Fact::UserEvent { id, .. } = fact { Some(EventId::user(*id)) } else { None }
    });
    let (gated, marker) = (&trace.commands[0], &trace.commands[1]);
    assert_eq!((&gated.waits_for, &marker.waits_for), (&gate, &vec![gated.id]));
    let events_of = |detail| {
        let calls = trace.calls.iter().filter(|call| call.site.detail == detail);
        calls.flat_map(|call| call.events.clone()).collect::<Vec<_>>()
    };
    assert_eq!(events_of(Detail::SetUserEvent { status: 0 }), gate);
    assert_eq!(
        (events_of(Detail::SawEnd), events_of(Detail::Wait)),
        (vec![gated.id], vec![marker.id])
    );
}

#[test]
fn enqueues_from_callbacks() {
    let late = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "late-callbacks");
    for lab in [Lab::pocl(), Lab::pocl().with("POCL_DEVICES", "basic"), late] {
        let trace = lab.record("callbacks");
        assert_eq!(trace.counts(), (20, 20));
        let callbacks = trace.calls.iter().filter(|call| call.site.detail == Detail::Callback);
        let ended: BTreeSet<_> = callbacks.map(|call| call.events[0]).collect();
        // The process may end inside the last callback, and those that it is nested in.
        assert!(
            !ended.is_empty() && ended.is_subset(&trace.commands.iter().map(|c| c.id).collect())
        );
    }
}

#[test]
fn failures_keep_their_name_and_log() {
    let lab = Lab::pocl();
    let trace = lab.record("errors");
    assert!(trace.commands.is_empty() && facts!(trace, Build)[1].options.starts_with("-DX=#"));
    let errors = lab.summary()["errors"].take();
    let named =
        |name| errors.as_array().unwrap().iter().find(|error| error["name"] == name).unwrap();
    assert_eq!(named("CL_INVALID_VALUE")["call"], "clEnqueueReadBuffer");
    let log = named("CL_BUILD_PROGRAM_FAILURE")["detail"].as_str().unwrap();
    assert!(log.contains("planted in the source"), "{log}");
}

#[test]
fn a_command_whose_dependency_failed_has_failed() {
    let lab = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "no-callback-on-failure");
    assert!(lab.record("failed_dependency").commands[0].completion.unwrap().status < 0);
}

#[test]
fn many_short_lived_threads() {
    let trace = Lab::pocl().record("short_threads");
    assert_eq!((trace.counts(), facts!(trace, Thread).len()), ((400, 400), 401));
}

#[test]
fn threads_that_share_a_queue_with_callbacks_and_waits() {
    let trace = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "reuse-handles").record("tangle");
    assert_eq!(trace.counts(), (2000, 2000));
    let waits = trace.commands.iter().filter_map(|each| Some((each.id, *each.waits_for.first()?)));
    assert_eq!(waits.filter(|(id, waited)| id.0 == waited.0 + 1).count(), 4 * 499);
}

#[test]
fn reused_handles_are_new_objects() {
    let trace =
        Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "reuse-handles").record("reused_handles");
    let sizes: Vec<_> = trace.commands.iter().map(|each| ranges(each)[1].2).collect();
    assert_eq!(sizes, (1024..1074).collect::<Vec<_>>());
    let commands = trace.commands.iter().map(|each| &each.command);
    let ids = commands.flat_map(|c| [c.queue, c.launch.unwrap().kernel, c.accesses[1].memory]);
    assert_eq!(ids.collect::<BTreeSet<_>>().len(), 150);
}

#[test]
fn long_and_non_utf8_names() {
    let lab = Lab::simulated();
    assert_eq!(facts!(lab.record("odd_names"), Thread)[0].name, "bad\\xff\\xfe");
    assert_eq!(lab.summary()["kernels"][0]["name"], "k".repeat(65536));
}

#[test]
fn nothing_is_asked_of_a_fragile_driver_that_would_crash_it() {
    let lab = Lab::simulated().with("CLSCOPE_SIM_QUIRKS", "fragile,unfinished-zero");
    assert_eq!(lab.record("ordinary").counts(), (14, 14));
}
