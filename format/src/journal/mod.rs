//! The journal: what traced processes write, before it is packed into a trace.
//!
//! A journal is a folder. Each thread appends to a memory-mapped segment file of its own, and then
//! publishes the new length in the segment's header, so what is published survives `SIGKILL`. A
//! new thread goes on in the segment of one that has ended.
//! It is not meant to be kept, so it has no checksums and no promise of staying readable.
//!
//! ```text
//! segment    = header record*
//! record     = 0 call | 1 fact:blob | 2 completion stamp*4 | 3 completion | 4 completion
//!            | 5 repeat | 6 next | 7 tag begin duration evidence:blob
//!            | 8 thread first-command | 16+flags launch
//! launch     = function stack kernel queue begin duration [sizes] [binding* 0] [count event*]
//!              (a short one has a byte for its function, no stack, and three for each of the next four)
//! binding    = index+1 head word*                   (an argument that has changed)
//! call       = function result stack detail:blob arguments:blob begin duration count event*
//! completion = event status observed
//! blob       = length*2 byte* | offset*2+1          (the offset of an equal blob in the segment)
//! repeat     = offset:u24 begin:u16 duration:u16    (the call at that offset again, without events)
//! next       = stamp:u16*4                          (the next event ended well, and was seen just now)
//! ```
//!
//! Numbers without a width are varints. Times, stamps and events are differences from the last of
//! their kind; in `next`, each of the four stamps is a kind. Evidence does not count as the last.

mod awaiting;
mod cancellation;
mod decoder;
mod encoder;
mod folder;
mod header;
mod launch;
mod preload;
mod reader;
mod record;
mod sources;
mod writer;

pub use cancellation::Uncancellable;
pub use folder::{Folder, SegmentName};
pub use header::{PidNamespace, SegmentEnd};
pub use launch::{Binding, KernelArguments, LaunchCall, MAX_ARGUMENTS, launch_command};
pub use preload::with_runtime_last;
pub use reader::SegmentReader;
pub use record::Record;
pub use sources::{SourceText, Sources};
pub use writer::{OpenCall, RepeatableCall, ThreadWriter};

/// Names the journal's folder. Without it, the interposer records nothing.
pub const FOLDER_VARIABLE: &str = "CLSCOPE_JOURNAL";
/// Holds the recording's [`crate::privacy::Key`]. Without it, each program draws one.
pub const KEY_VARIABLE: &str = "CLSCOPE_KEY";
/// Is `1` for `--keep-arguments`.
pub const KEEP_ARGUMENTS_VARIABLE: &str = "CLSCOPE_KEEP_ARGUMENTS";
/// Holds the `N` of `--sample N`.
pub const SAMPLE_VARIABLE: &str = "CLSCOPE_SAMPLE";
/// Holds the percentage of `--budget`, or `0` for none.
pub const BUDGET_VARIABLE: &str = "CLSCOPE_BUDGET";
/// Holds `--delay` in nanoseconds.
pub const DELAY_VARIABLE: &str = "CLSCOPE_DELAY_NS";
/// Holds `--duration` in nanoseconds, or `0` for the rest of the run.
pub const DURATION_VARIABLE: &str = "CLSCOPE_DURATION_NS";
/// Is `1` for `--stacks`.
pub const STACKS_VARIABLE: &str = "CLSCOPE_STACKS";
/// Is `1` for `--contents`.
pub const CONTENTS_VARIABLE: &str = "CLSCOPE_CONTENTS";
/// Is `1` for `--host`.
pub const HOST_VARIABLE: &str = "CLSCOPE_HOST";

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::hash::BuildHasher;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rustc_hash::FxBuildHasher;

    use super::*;
    use crate::{
        Access, AccessMode, Argument, Call, Command, CommandKind, Completion, Detail, EventId,
        Evidence, Fact, Launch, ObjectId, StackId, Stamps, ThreadId, codec,
    };

    const FIRST: SegmentName = SegmentName { started_wall_ns: 1, pid: 2, thread: 3, sequence: 0 };

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Bytes(Vec<u8>);

    impl Evidence for Bytes {
        const TAG: u16 = 0xff00;
    }

    /// One record of each kind. A long blob needs a segment of its own size.
    fn records<'a>(numbers: &[u64; 4], blob: &'a [u8], events: &'a [EventId]) -> [Record<'a>; 3] {
        let &[first, second, third, fourth] = numbers;
        let stamps = [Stamps::Read(*numbers), Stamps::Refused, Stamps::Untouched];
        let call = Call {
            function: first as u16,
            result: second as i32,
            stack: StackId(third as u32),
            begin_ns: fourth,
            end_ns: first,
            detail: blob,
            arguments: blob,
            events,
        };
        let (event, stamps) = (EventId(first), stamps[second as usize % 3]);
        let completion = Completion { event, status: third as i32, observed_ns: fourth, stamps };
        [
            Record::Call(call),
            Record::Completion(completion),
            Record::Fact(Fact::Loss(first.to_string())),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::with_cases(32)
        })]

        #[test]
        fn what_is_written_is_read_across_segments(
            inputs in prop::collection::vec((any::<[u64; 4]>(), 0u8..3, 0u32..10, 0usize..5), 1..200)
        ) {
            let blobs: Vec<_> =
                inputs.iter().map(|&(_, byte, size, _)| vec![byte; 3usize.pow(size) - 1]).collect();
            let events: Vec<_> = inputs.iter().map(|(numbers, ..)| numbers.map(EventId)).collect();
            let records_at =
                |at: usize| records(&inputs[at].0, &blobs[at], &events[at][..inputs[at].3]);
            let all = || (0..inputs.len()).flat_map(records_at);
            let temporary = tempfile::tempdir().unwrap();
            let folder = Folder::new(temporary.path());
            let mut writer = ThreadWriter::create(folder.clone(), FIRST, PidNamespace::here()).unwrap();
            let mut evidence = Vec::new();
            for record in all() {
                match record {
                    Record::Call(call) => {
                        writer.call(&call).unwrap();
                        let bytes = Bytes(call.detail.to_vec());
                        writer.evidence(call.end_ns, call.begin_ns, &bytes).unwrap();
                        evidence.push((Bytes::TAG, call.end_ns, call.begin_ns, codec::encode(&bytes)));
                    }
                    Record::Completion(completion) => writer.completion(&completion).unwrap(),
                    Record::Fact(fact) => writer.fact(&fact).unwrap(),
                    _ => unreachable!("`records` makes no others"),
                }
            }
            // The writer never finishes, as in a process that is killed.
            let (mut expected, mut commands, mut read) = (all(), 0, Vec::new());
            for name in folder.segments().unwrap() {
                let mut segment = SegmentReader::open(&folder.segment_path(name)).unwrap().unwrap();
                prop_assert_eq!(segment.next_command(), commands);
                segment.refresh();
                while let Some(record) = segment.next_record().unwrap() {
                    commands += u64::from(matches!(record, Record::Call(call) if call.enqueues()));
                    match record {
                        Record::Evidence(e) => read.push((e.tag, e.begin_ns, e.end_ns, e.bytes.to_vec())),
                        record => prop_assert_eq!(Some(record), expected.next()),
                    }
                }
            }
            prop_assert_eq!((read, expected.next()), (evidence, None));
        }
    }

    /// A kernel's arguments, each with the version at which it was set.
    #[derive(Default)]
    struct Kernel {
        bindings: Vec<(u64, Binding)>,
        version: u64,
    }

    impl KernelArguments for Kernel {
        fn version(&self) -> u64 {
            self.version
        }

        fn count(&self) -> usize {
            self.bindings.len()
        }

        fn each_since(&self, since: u64, _: usize, mut visit: impl FnMut(usize, Binding)) {
            let changed = self.bindings.iter().enumerate().filter(|(_, set)| set.0 > since);
            changed.for_each(|(index, set)| visit(index, set.1));
        }
    }

    /// A binding, and what it must read as.
    fn argument(number: u64) -> (Binding, Argument, Option<Access>) {
        let (memory, mode) = (ObjectId((number >> 32) as u32), AccessMode::ReadWrite);
        let whole = Access { memory, mode, offset_bytes: 0, length_bytes: number, rect: None };
        let (offset_bytes, value) =
            (number / 3, vec![number as u8; 1 + (number >> 8) as usize % 32]);
        let part = Access { offset_bytes, mode: AccessMode::Read, ..whole };
        match number % 5 {
            0 => (Binding::memory(whole), Argument::Memory(memory), Some(whole)),
            1 => (Binding::pointer(part), Argument::Pointer { memory, offset_bytes }, Some(part)),
            2 => (Binding::local(number), Argument::Local { bytes: number }, None),
            3 => (
                Binding::long_value(40, number),
                Argument::LongValue { bytes: 40, hash: number },
                None,
            ),
            _ => (Binding::value(&value).unwrap(), Argument::Value(value), None),
        }
    }

    #[test]
    fn launches_read_back_whole_across_segments_kernels_and_threads() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::new(temporary.path());
        let mut writer = ThreadWriter::create(folder.clone(), FIRST, PidNamespace::here()).unwrap();
        let mut kernels = BTreeMap::<u32, (Kernel, Vec<_>)>::new();
        let (mut expected, mut thread) = (Vec::new(), ThreadId(FIRST.thread));
        for step in 1..20_000_u64 {
            let random = |salt: u64| FxBuildHasher.hash_one((step, salt)).swap_bytes();
            if random(0) % 1000 == 0 {
                thread.0 += 1;
                writer.hand_over(thread).unwrap();
            }
            // Some of these share a place in the encoder's table.
            let id = 1 + 128 * (random(1) % 5) as u32;
            let (kernel, truth) = kernels.entry(id).or_default();
            for change in 0..random(2) % 3 {
                let (index, (binding, argument, access)) =
                    (random(3 + change) as usize % 12, argument(random(6 + change)));
                let count = truth.len().max(index + 1);
                kernel.bindings.resize(count, Default::default());
                truth.resize(count, (Argument::Unset, None));
                kernel.version += 1;
                (kernel.bindings[index], truth[index]) =
                    ((kernel.version, binding), (argument, access));
            }
            let launch = Launch {
                kernel: ObjectId(id),
                dimensions: 2,
                offset: [random(9) % 8 / 7, 0, 0],
                global: [64, 1 + random(10) % 8 / 7, 1],
                local: (random(11) % 8 == 0).then_some([8, 1, 1]),
            };
            let (queue, skipped_by_sampling) =
                (ObjectId(random(12) as u32 % 3), random(13) % 4 == 0);
            let events = &[EventId(step), EventId(random(14))][..random(15) as usize % 3];
            let (function, stack) = (9, StackId(u32::from(random(16) % 4 == 0)));
            let begin_ns = step * 100 + [0, 0, 0, 1 << 24, 1 << 40][random(17) as usize % 5];
            let end_ns = begin_ns + 70;
            let call = LaunchCall {
                function,
                stack,
                begin_ns,
                end_ns,
                queue,
                launch,
                skipped_by_sampling,
                events,
            };
            let command = Command {
                queue,
                kind: CommandKind::Kernel,
                skipped_by_sampling,
                launch: Some(launch),
                accesses: truth.iter().filter_map(|set| set.1).collect(),
                ..Command::default()
            };
            let arguments = Vec::from_iter(truth.iter().map(|set| set.0.clone()));
            let id = EventId::command(thread, writer.commands());
            expected.push((id, end_ns, Detail::Enqueue(command), arguments, events.to_vec()));
            writer.launch(&call, kernel).unwrap();
        }
        let mut read = Vec::new();
        for name in folder.segments().unwrap() {
            let mut segment = SegmentReader::open(&folder.segment_path(name)).unwrap().unwrap();
            segment.refresh();
            loop {
                let id = EventId::command(segment.thread(name), segment.next_command());
                match segment.next_record().unwrap() {
                    Some(Record::Call(Call { end_ns, detail, arguments, events, .. })) => {
                        let (detail, arguments) = (codec::decode(detail), codec::decode(arguments));
                        read.push((
                            id,
                            end_ns,
                            detail.unwrap(),
                            arguments.unwrap(),
                            events.to_vec(),
                        ));
                    }
                    Some(_) => {}
                    None => break,
                }
            }
        }
        assert!(read == expected && thread.0 > FIRST.thread + 5);
    }

    #[test]
    fn the_open_call_moves_on_to_the_next_segment() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::new(temporary.path());
        let mut writer = ThreadWriter::create(folder.clone(), FIRST, PidNamespace::here()).unwrap();
        writer.set_open_call(OpenCall { function: 5, begin_ns: 6 });
        writer.fact(&Fact::Loss("x".repeat(10_000))).unwrap();
        let next = SegmentReader::open(&folder.segment_path(FIRST.next())).unwrap().unwrap();
        assert_eq!(next.open_call(), Some((5, 6)));
    }

    #[test]
    fn a_segment_from_before_evidence_opens_and_a_later_one_does_not() {
        let temporary = tempfile::NamedTempFile::new().unwrap();
        let opens = |magic: &[u8]| {
            std::fs::write(&temporary, [magic, &[0; 100]].concat()).unwrap();
            matches!(SegmentReader::open(temporary.path()), Ok(Some(_)))
        };
        assert!(opens(b"CLSCJNL2") && !opens(b"CLSCJNL9"));
    }

    #[test]
    fn repeats_read_as_whole_records_whatever_their_times() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::new(temporary.path());
        let mut writer = ThreadWriter::create(folder.clone(), FIRST, PidNamespace::here()).unwrap();
        let (mut earlier, mut now_ns, mut repeats) = (RepeatableCall::default(), 0, 0);
        let mut expected = Vec::new();
        for index in 0..20_000u64 {
            // Some differences do not fit sixteen bits, and some only just do.
            let step_ns = [7, 65_535, 300, 65_536, 0, 900, 12][index as usize % 7];
            let (begin_ns, end_ns) = (now_ns + index % 3 * 500, now_ns + index % 3 * 500 + step_ns);
            now_ns = end_ns;
            let (detail, arguments, stack) = (&[0; 20][..], &[9][..], StackId(4));
            let call = Call {
                function: 3,
                result: 0,
                stack,
                begin_ns,
                end_ns,
                detail,
                arguments,
                events: &[],
            };
            if writer.repeat(earlier, begin_ns, end_ns) {
                repeats += 1;
            } else {
                earlier = writer.call(&call).unwrap();
            }
            let stamps = Stamps::Read([begin_ns, begin_ns + 1, end_ns - step_ns / 2, end_ns]);
            let (event, status) = (EventId(index + index / 100), -i32::from(index % 50 == 0));
            let completion =
                Completion { event, status, observed_ns: end_ns + index % 9 / 8, stamps };
            writer.completion(&completion).unwrap();
            expected.extend([Record::Call(call), Record::Completion(completion)]);
        }
        assert!(repeats > 10_000, "{repeats}");
        assert_eq!(writer.commands(), 20_000);
        let mut expected = expected.into_iter();
        for name in folder.segments().unwrap() {
            let mut segment = SegmentReader::open(&folder.segment_path(name)).unwrap().unwrap();
            segment.refresh();
            while let Some(record) = segment.next_record().unwrap() {
                assert_eq!(Some(record), expected.next());
            }
        }
        assert_eq!(expected.next(), None);
    }
}
