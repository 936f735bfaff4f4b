//! Turns any bytes into a trace whose checksums hold, and puts a trace through everything.
//! The fuzzer and the seeded tests share it.

use std::io::Cursor;
use std::sync::Arc;

use arbitrary::{Result, Unstructured};
use clscope_analysis::timeline::{Excerpt, overview};
use clscope_analysis::{Analysis, Report, Span, Trace};
use clscope_format::*;

/// The first byte chooses: the rest as it is, as edits to a golden trace, or as records.
pub fn file_from(input: &[u8]) -> Vec<u8> {
    const GOLDEN: &[u8] = include_bytes!("../../../tests/golden/format-1.clscope");
    match input {
        [0, file @ ..] => file.to_vec(),
        [1..64, edits @ ..] => edited(GOLDEN, edits),
        _ => invented(input),
    }
}

/// Whatever the bytes, this returns.
pub fn read_and_analyse(bytes: Vec<u8>) {
    let Ok(trace) = Trace::from_bytes(bytes) else { return };
    let middle = Span::new(trace.duration_ns / 3, trace.duration_ns / 2);
    for span in [trace.span(), middle] {
        let Ok(summary) = Report::of(&trace, span, &mut |_| {}) else { return };
        let path = summary.totals.critical_path;
        assert_eq!(
            path.kernel_ns + path.transfer_ns + path.host_ns + path.other_ns,
            span.duration_ns()
        );
        assert!(summary.caveats().iter().all(|caveat| !caveat.contains(char::is_control)));
        assert!(summary.findings.iter().all(|finding| !finding.message.contains(char::is_control)));
    }
    // As a long trace is read: a window at a time, each with what the last one left.
    let window_calls = trace.calls_in(trace.span()) / 4;
    let _ = Report::in_windows(&trace, trace.span(), window_calls, &mut |_| {});
    let _ = overview::of(&trace, trace.span());
    let Ok(run) = trace.load(trace.span()) else { return };
    let analysis = Analysis::of(Arc::new(run));
    for command in analysis.run.commands.indexes().take(20) {
        let _ = (analysis.slack_ns(command), analysis.start_cause(command).sentence(&analysis.run));
    }
    for device in trace.catalog.devices.indexes().take(4) {
        analysis.idle_gap(device, middle.start_ns);
    }
    let _ = Excerpt::load(&trace, trace.span());
}

/// `trace` with the bytes of its chunk headers and unpacked payloads changed as `edits` says.
pub fn edited(trace: &[u8], edits: &[u8]) -> Vec<u8> {
    const HEADER_BYTES: usize = 68;
    let reader = Reader::new(Cursor::new(trace.to_vec())).expect("the original opens");
    let unpacked = reader.chunks().iter().map(|chunk| {
        let header = &trace[chunk.offset as usize..][..HEADER_BYTES];
        [header, &reader.payload(chunk).expect("the original verifies")].concat()
    });
    let mut chunks: Vec<_> = unpacked.collect();
    for &[chunk, low, high, byte] in edits.as_chunks().0 {
        let chunk = usize::from(chunk) % chunks.len();
        let at = usize::from(u16::from_le_bytes([low, high])) % chunks[chunk].len();
        chunks[chunk][at] = byte;
    }
    let mut file = trace[..16].to_vec();
    for chunk in &mut chunks {
        let (header, payload) = chunk.split_at_mut(HEADER_BYTES);
        let stored = zstd::bulk::compress(payload, 1).expect("anything compresses");
        header[24..28].copy_from_slice(&(stored.len() as u32).to_le_bytes());
        header[32..36].copy_from_slice(&crc32fast::hash(&stored).to_le_bytes());
        let checksum = crc32fast::hash(&header[..64]);
        header[64..].copy_from_slice(&checksum.to_le_bytes());
        file.extend([&*header, &stored].concat());
    }
    file
}

/// A well-formed file of records that no recorder would write.
pub fn invented(choices: &[u8]) -> Vec<u8> {
    let mut inventor = Inventor {
        dice: Unstructured::new(choices),
        writer: Writer::new(Vec::new()).expect("memory can be written"),
        now_ns: 1 << 30,
        commands: [0; 3],
    };
    let _ = inventor.objects();
    while !inventor.dice.is_empty() && inventor.call().is_ok() {
        // Windows end where chunks do.
        if inventor.dice.len().is_multiple_of(16) {
            inventor.writer.flush().expect("memory can be written");
        }
    }
    inventor.writer.finish().expect("memory can be written")
}

const DEVICES: [u32; 2] = [1, 3];
const QUEUES: [u32; 2] = [4, 7];
const MEMORIES: [u32; 2] = [8, 11];
const KERNEL: ObjectId = ObjectId(12);
const USER_EVENT: ObjectId = ObjectId(13);
const CONTEXT: ObjectId = ObjectId(14);

struct Inventor<'a> {
    dice: Unstructured<'a>,
    writer: Writer<Vec<u8>>,
    now_ns: u64,
    commands: [u64; 3],
}

impl Inventor<'_> {
    /// Mostly of an everyday size, and sometimes of any.
    fn number(&mut self) -> Result<u64> {
        Ok(match self.dice.arbitrary::<u8>()? {
            255 => u64::MAX >> self.dice.int_in_range(0..=24)?,
            roll => u64::from(roll % 8) << (roll / 11),
        })
    }

    fn id(&mut self, [first, last]: [u32; 2]) -> Result<ObjectId> {
        self.dice.int_in_range(first..=last).map(ObjectId)
    }

    fn fact(&mut self, fact: Fact) {
        self.writer.fact(0, &fact).expect("memory can be written");
    }

    fn objects(&mut self) -> Result<()> {
        let host_cpus = self.number()? as u32;
        self.fact(Fact::Process(Process { host_cpus, ..Process::default() }));
        self.fact(Fact::UserEvent { id: USER_EVENT, context: CONTEXT, created_ns: 0 });
        self.fact(Fact::Context(Context {
            id: CONTEXT,
            devices: vec![ObjectId(1), ObjectId(2)],
            created_ns: 0,
        }));
        let group_multiples = vec![(ObjectId(1), self.number()? as u32)];
        self.fact(Fact::Kernel(Kernel {
            id: KERNEL,
            name: "\x1b[2J".into(),
            group_multiples,
            ..Kernel::default()
        }));
        for id in (DEVICES[0]..=DEVICES[1]).map(ObjectId) {
            let device = Device {
                id,
                parent: (id.0 == 3 && self.dice.arbitrary()?).then_some(ObjectId(1)),
                kind: *self.dice.choose(&[DeviceKind::Gpu, DeviceKind::Cpu])?,
                unified_memory: self.dice.arbitrary()?,
                compute_units: self.number()? as u32,
                link_bytes_per_second: Some(self.number()?).filter(|&rate| rate != 1),
                ..Device::default()
            };
            self.fact(Fact::Device(device));
        }
        for id in (QUEUES[0]..=QUEUES[1]).map(ObjectId) {
            let (device, properties) = (Some(self.id(DEVICES)?), self.dice.int_in_range(0..=3)?);
            self.fact(Fact::Queue(Queue {
                id,
                context: CONTEXT,
                device,
                properties,
                created_ns: 0,
            }));
        }
        for id in (MEMORIES[0]..=MEMORIES[1]).map(ObjectId) {
            let parent = (id.0 == MEMORIES[1]).then_some((ObjectId(MEMORIES[0]), self.number()?));
            let (size_bytes, flags) = (self.number()?, self.dice.int_in_range(0..=63)?);
            self.fact(Fact::Memory(Memory { id, size_bytes, flags, parent, ..Memory::default() }));
        }
        Ok(())
    }

    fn command(&mut self) -> Result<Command> {
        use AccessMode as Mode;
        use CommandKind::*;
        let kind = *self.dice.choose(&[
            Kernel,
            Kernel,
            Kernel,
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
        ])?;
        let (flags, size) = (self.dice.arbitrary::<u8>()?, self.number()?);
        let mut command = Command {
            queue: self.id(QUEUES)?,
            kind,
            blocking: flags & 3 == 1,
            skipped_by_sampling: flags & 7 == 2,
            bytes: Some(size),
            host: Some(HostMemory { address: self.number()?, pinned: flags & 8 != 0 }),
            ..Command::default()
        };
        if kind == Kernel {
            let local = (flags & 16 != 0).then_some([self.number()?; 3]);
            command.launch = Some(Launch {
                kernel: KERNEL,
                dimensions: flags,
                offset: [self.number()?; 3],
                global: [size, 1, 1],
                local,
            });
        }
        for _ in 0..flags >> 6 {
            let has_rect = self.dice.arbitrary::<u8>()? == 255;
            let pitch = if has_rect { Some(self.number()?) } else { None };
            command.accesses.push(Access {
                memory: self.id(MEMORIES)?,
                mode: *self.dice.choose(&[
                    Mode::Read,
                    Mode::Write,
                    Mode::ReadWrite,
                    Mode::Unknown,
                ])?,
                offset_bytes: self.number()?,
                length_bytes: size,
                rect: pitch.map(|pitch| Rect {
                    rows: size % 100,
                    row_pitch_bytes: pitch,
                    slices: 3,
                    slice_pitch_bytes: size,
                }),
            });
        }
        Ok(command)
    }

    /// One call, repeated a few times so that the rules about loops have something to find.
    fn call(&mut self) -> Result<()> {
        let thread = self.dice.choose_index(self.commands.len())?;
        let detail = match self.dice.int_in_range(0..=15)? {
            0 => Detail::Plain,
            1 => Detail::Wait,
            2 => Detail::SawEnd,
            3 => Detail::Callback,
            4 => Detail::SetUserEvent { status: 0 },
            5 => Detail::Build(ObjectId(0)),
            6 => Detail::Create(self.id(MEMORIES)?),
            7 => Detail::Finish(self.id(QUEUES)?),
            _ => Detail::Enqueue(self.command()?),
        };
        let mut events = Vec::new();
        for _ in 0..self.dice.int_in_range(0..=2)? {
            let other = self.dice.choose_index(self.commands.len())?;
            let ordinal = self.commands[other].checked_sub(self.dice.int_in_range(1..=4)?);
            events.push(ordinal.map_or(EventId::user(USER_EVENT), |at| {
                EventId::command(ThreadId(other as u32), at)
            }));
        }
        let [pause_ns, call_ns, lag_ns, run_ns] =
            [self.number()?, self.number()?, self.number()?, self.number()?]
                .map(|ns| ns >> (ns >> 60));
        let (oddity, detail) = (self.dice.arbitrary::<u8>()?, codec::encode(&detail));
        for _ in 0..if oddity == 9 { 60 } else { 1 } {
            let begin_ns = if oddity == 1 {
                self.now_ns.saturating_sub(pause_ns)
            } else {
                self.now_ns.saturating_add(pause_ns)
            };
            self.now_ns = begin_ns.saturating_add(call_ns);
            let result = -i32::from(oddity == 2);
            let call = Call {
                function: 0,
                result,
                stack: StackId(0),
                begin_ns,
                end_ns: self.now_ns,
                detail: &detail,
                arguments: &[],
                events: &events,
            };
            self.writer.call(0, ThreadId(thread as u32), &call).expect("memory can be written");
            let event = EventId::command(ThreadId(thread as u32), self.commands[thread]);
            self.commands[thread] += u64::from(call.enqueues());
            let start_ns = begin_ns.saturating_add(lag_ns);
            let end_ns = start_ns.saturating_add(run_ns);
            let skew_ns = if oddity == 3 { pause_ns } else { 0 };
            let stamps = Stamps::Read(
                [begin_ns, begin_ns, start_ns, end_ns].map(|ns| ns.wrapping_add(skew_ns)),
            );
            let observed_ns = if oddity == 4 { call_ns } else { end_ns };
            if call.enqueues() && oddity % 8 != 5 {
                let completion =
                    Completion { event, status: -i32::from(oddity == 6), observed_ns, stamps };
                self.writer.completion(0, &completion).expect("memory can be written");
            }
        }
        Ok(())
    }
}
