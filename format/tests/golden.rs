//! The golden trace of format 1 holds every kind of record, and must always decode to exactly
//! these.

use std::path::Path;

use clscope_format::*;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/golden/format-1.clscope");
const THREAD: ThreadId = ThreadId(0);
const BOOT_NS: u64 = 5_000_000_000;

const fn id(number: u32) -> ObjectId {
    ObjectId(number)
}

fn facts() -> Vec<Fact> {
    let (context, created_ns, text) = (id(5), BOOT_NS, String::from);
    let mut facts = vec![
        Fact::Process(Process {
            pid: 41,
            parent_pid: 40,
            command_line: vec![text("golden"), text("--größe 1")],
            host: text("node"),
            boot_id: text("boot"),
            monotonic_ns: BOOT_NS,
            wall_ns: 1_800_000_000_000_000_000,
            sample_every: 2,
            host_cpus: 16,
        }),
        Fact::Functions(vec![text("clOne"), text("clOther")]),
        Fact::Thread(Thread { id: THREAD, os_id: 42, name: text("main") }),
        Fact::Platform(Platform {
            id: id(1),
            name: text("P"),
            vendor: text("V"),
            version: text("3.0"),
            forwards: false,
        }),
        Fact::Context(Context { id: context, devices: vec![id(2), id(3)], created_ns }),
        Fact::Queue(Queue { id: id(6), context, device: Some(id(2)), properties: 0, created_ns }),
        Fact::Queue(Queue { id: id(7), context, device: Some(id(3)), properties: 3, created_ns }),
        Fact::Build(Build {
            program: id(20),
            devices: vec![id(2)],
            options: text("-DX"),
            result: -11,
            log: Some(text("error")),
            begin_ns: BOOT_NS,
        }),
        Fact::Kernel(Kernel {
            id: id(8),
            program: id(20),
            name: text("step"),
            parameters: vec![Parameter { name: text("x"), type_name: text("float*") }],
            group_multiples: vec![(id(2), 32)],
            created_ns,
        }),
        Fact::UserEvent { id: id(9), context, created_ns },
        Fact::CommandBuffer(CommandBuffer {
            id: id(30),
            commands: vec![command(CommandKind::Kernel, 0)],
            created_ns,
        }),
        Fact::Released { id: id(10), at_ns: BOOT_NS + 9_000_000 },
        Fact::Stack {
            id: StackId(1),
            frames: vec![Frame {
                module: text("golden"),
                address: 4096,
                function: Some(text("main")),
                file: Some(text("a.c")),
                line: Some(7),
            }],
        },
        Fact::StuckCall { thread: THREAD, function: 1, begin_ns: BOOT_NS + 30_000_000 },
        Fact::Exit(Exit::Status(3)),
        Fact::Exit(Exit::Signal(9)),
        Fact::Loss(text("The disk was full.")),
    ];
    let kinds = [DeviceKind::Gpu, DeviceKind::Cpu, DeviceKind::Accelerator, DeviceKind::Other];
    facts.extend(kinds.into_iter().zip([2, 3, 4, 31]).map(|(kind, number)| {
        Fact::Device(Device {
            id: id(number),
            platform: id(1),
            name: format!("{kind:?}"),
            vendor: text("V"),
            version: text("1.2"),
            driver_version: text("7"),
            kind,
            parent: (number == 4).then_some(id(2)),
            partition: (number == 4).then(|| text("equally")),
            compute_units: 8,
            clock_mhz: 900,
            max_work_group_size: 256,
            memory_bytes: 1 << 33,
            unified_memory: kind == DeviceKind::Cpu,
            pci_address: Some(text("0000:3b:00.0")),
            link_bytes_per_second: Some(16_000_000_000),
        })
    }));
    use MemoryKind::*;
    let kinds = [
        Buffer,
        Image { size: [16, 8, 1], element_bytes: 4 },
        Pipe,
        Svm,
        UsmHost,
        UsmDevice,
        UsmShared,
    ];
    facts.extend(kinds.into_iter().zip(10..).map(|(kind, number)| {
        let (parent, address) = ((number == 11).then_some((id(10), 512)), Some(number.into()));
        Fact::Memory(Memory {
            id: id(number),
            context,
            kind,
            flags: 32,
            size_bytes: 1 << 20,
            parent,
            address,
            created_ns,
        })
    }));
    use ProgramOrigin::*;
    facts.extend([Source, Binary, Il, BuiltIn, Linked, Unknown].into_iter().zip(20..).map(
        |(origin, number)| {
            Fact::Program(Program {
                id: id(number),
                context,
                origin,
                content_hash: 77,
                content_bytes: 99,
                created_ns,
            })
        },
    ));
    facts
}

fn command(kind: CommandKind, number: usize) -> Command {
    let mode = [AccessMode::Read, AccessMode::Write, AccessMode::ReadWrite, AccessMode::Unknown]
        [number % 4];
    let rect = (number == 3).then_some(Rect {
        rows: 2,
        row_pitch_bytes: 8192,
        slices: 3,
        slice_pitch_bytes: 32_768,
    });
    let launch = Launch {
        kernel: id(8),
        dimensions: 2,
        offset: [1, 2, 0],
        global: [64, 32, 1],
        local: Some([8, 4, 1]),
    };
    Command {
        queue: id(6 + number as u32 % 2),
        kind,
        blocking: number == 3,
        skipped_by_sampling: number == 13,
        bytes: (number > 1).then_some(4096),
        launch: (kind == CommandKind::Kernel).then_some(launch),
        accesses: vec![Access { memory: id(10), mode, offset_bytes: 16, length_bytes: 4096, rect }],
        host: (number > 1).then_some(HostMemory { address: 1 << 40, pinned: number == 2 }),
        command_buffer: (kind == CommandKind::CommandBuffer).then_some(id(30)),
    }
}

fn details() -> Vec<Detail> {
    use CommandKind::*;
    let kinds = [
        Kernel,
        NativeKernel,
        Write,
        Read,
        Copy,
        Fill,
        Map,
        Unmap,
        Migrate,
        MigrateToHost,
        Marker,
        Barrier,
        CommandBuffer,
        Other,
    ];
    let enqueues =
        kinds.into_iter().enumerate().map(|(number, kind)| Detail::Enqueue(command(kind, number)));
    let others = [
        Detail::Plain,
        Detail::Create(id(10)),
        Detail::Build(id(20)),
        Detail::Flush(id(6)),
        Detail::Finish(id(6)),
        Detail::Wait,
        Detail::SawEnd,
        Detail::SetUserEvent { status: -1 },
        Detail::Callback,
    ];
    enqueues.chain(others).collect()
}

fn arguments() -> Vec<Argument> {
    vec![
        Argument::Unset,
        Argument::Memory(id(10)),
        Argument::Pointer { memory: id(13), offset_bytes: 8 },
        Argument::Local { bytes: 64 },
        Argument::Value(vec![1, 2]),
        Argument::LongValue { bytes: 40, hash: 5 },
    ]
}

fn begin_ns(call: usize) -> u64 {
    BOOT_NS + call as u64 * 1_000_000
}

fn events(call: usize) -> Vec<EventId> {
    let all = [EventId::command(THREAD, 0), EventId::user(id(9)), EventId::UNKNOWN];
    if call > 11 { all.to_vec() } else { Vec::new() }
}

fn completions() -> Vec<Completion> {
    let completions = (0..12).map(|ordinal| Completion {
        event: EventId::command(THREAD, ordinal as u64),
        status: if ordinal == 9 { -5 } else { 0 },
        observed_ns: begin_ns(ordinal) + 500_000,
        stamps: match ordinal {
            7 => Stamps::Refused,
            8 => Stamps::Untouched,
            _ => Stamps::Read(
                [100, 900, 2_000, 400_000].map(|ns| begin_ns(ordinal) + ns + 777_000_000),
            ),
        },
    });
    completions.collect()
}

fn written_now() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    facts().iter().for_each(|fact| writer.fact(0, fact).unwrap());
    for (number, detail) in details().iter().enumerate() {
        let call = Call {
            function: number as u16 % 2,
            result: if number == 14 { -30 } else { 0 },
            stack: StackId(1),
            begin_ns: begin_ns(number),
            end_ns: begin_ns(number) + 1000,
            detail: &codec::encode(detail),
            arguments: &codec::encode(&arguments()),
            events: &events(number),
        };
        writer.call(0, THREAD, &call).unwrap();
    }
    completions().iter().for_each(|completion| writer.completion(0, completion).unwrap());
    writer.finish().unwrap()
}

fn assert_holds_every_record(reader: &Reader) {
    let [facts_chunk, calls_chunk, completions_chunk] = reader.chunks() else {
        panic!("{:?}", reader.chunks())
    };
    assert!(reader.is_whole());
    assert_eq!(reader.facts(facts_chunk).unwrap(), facts());
    assert_eq!(reader.completions(completions_chunk).unwrap(), completions());
    let table = reader.calls(calls_chunk).unwrap();
    assert_eq!(table.rows.len(), details().len());
    for (number, (row, detail)) in table.rows.iter().zip(details()).enumerate() {
        let site = CallSite {
            function: number as u16 % 2,
            result: if number == 14 { -30 } else { 0 },
            stack: StackId(1),
            detail,
        };
        assert_eq!(table.sites[row.site as usize], site);
        assert_eq!((row.begin_ns, row.end_ns), (begin_ns(number), begin_ns(number) + 1000));
        assert_eq!(table.arguments[row.arguments as usize], arguments());
        assert_eq!(table.events_of(row), events(number));
    }
}

#[test]
fn the_golden_trace_of_format_1_decodes_whole() {
    assert_holds_every_record(&Reader::open(Path::new(GOLDEN)).unwrap());
}

#[test]
fn the_writer_stores_every_record() {
    assert_holds_every_record(&Reader::new(std::io::Cursor::new(written_now())).unwrap());
}
