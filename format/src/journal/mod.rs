//! The journal: what traced processes write, before it is packed into a trace.
//!
//! A journal is a folder. Each thread appends to a memory-mapped segment file of its own, and then
//! publishes the new length in the segment's header, so what is published survives `SIGKILL`.
//! Only the clscope that wrote a journal needs to read it.
//!
//! ```text
//! segment    = header record*
//! record     = 0 call | 1 fact:blob | 2 completion stamp*4 | 3 completion | 4 completion
//! call       = function result stack begin duration detail:blob arguments:blob count event*
//! completion = event status observed
//! blob       = length*2 byte* | offset*2+1          (the offset of an equal blob in the segment)
//! ```
//!
//! Numbers are varints. Times, stamps and events are differences from the last of their kind.

mod folder;
mod header;
mod reader;
mod record;
mod writer;

pub use folder::{Folder, SegmentName};
pub use header::{Ending, Origin};
pub use reader::SegmentReader;
pub use record::Record;
pub use writer::ThreadWriter;

/// Names the journal's folder. Without it, the interposer records nothing.
pub const FOLDER_VARIABLE: &str = "CLSCOPE_JOURNAL";
/// Holds the `N` of `--sample N`.
pub const SAMPLE_VARIABLE: &str = "CLSCOPE_SAMPLE";
/// Is `1` for `--stacks`.
pub const STACKS_VARIABLE: &str = "CLSCOPE_STACKS";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Call, Completion, EventId, Fact, StackId, Stamps};

    const FIRST: SegmentName = SegmentName { started_wall_ns: 1, pid: 2, thread: 3, sequence: 0 };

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
        #![proptest_config(ProptestConfig::with_cases(32))]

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
            let mut writer = ThreadWriter::create(folder.clone(), FIRST, Origin::here()).unwrap();
            for record in all() {
                match record {
                    Record::Call(call) => writer.call(&call).unwrap(),
                    Record::Completion(completion) => writer.completion(&completion).unwrap(),
                    Record::Fact(fact) => writer.fact(&fact).unwrap(),
                }
            }
            // The writer never finishes, as in a process that is killed.
            let (mut expected, mut commands) = (all(), 0);
            for name in folder.segments().unwrap() {
                let mut segment = SegmentReader::open(&folder.segment_path(name)).unwrap().unwrap();
                prop_assert_eq!(segment.first_command(), commands);
                segment.refresh();
                while let Some(record) = segment.next_record().unwrap() {
                    commands += u64::from(matches!(record, Record::Call(call) if call.enqueues()));
                    prop_assert_eq!(Some(record), expected.next());
                }
            }
            prop_assert_eq!(expected.next(), None);
        }
    }
}
