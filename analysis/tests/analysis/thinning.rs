//! Turns a fully timed trace into the one that a budget would have left, so that estimates meet their truth.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use clscope_analysis::Trace;
use clscope_format::{Call, ChunkKind, Detail, EventId, Reader, Stretch, Writer, codec};

/// Of each `period` commands of a thread, the first `burst` are timed.
#[derive(Clone, Copy, Debug)]
pub struct Bursts {
    pub burst: u64,
    pub period: u64,
}

/// As the recorder does, it also times the first few commands of each kernel or kind, and of each size.
const ALWAYS_TIMED: u32 = 4;

/// `timed` has one process.
pub fn thinned(timed: &Trace, Bursts { burst, period }: Bursts) -> Trace {
    let mut bytes = Vec::new();
    timed.write_span(timed.span(), &mut bytes).unwrap();
    let reader = Reader::new(Cursor::new(bytes)).unwrap();
    let chunks = |kind| reader.chunks().iter().filter(move |chunk| chunk.kind == kind);
    let mut writer = Writer::new(Vec::new()).unwrap();
    for fact in chunks(ChunkKind::FACTS).flat_map(|chunk| reader.facts(chunk).unwrap()) {
        writer.fact(0, &fact).unwrap();
    }
    let completions = chunks(ChunkKind::COMPLETIONS).flat_map(|c| reader.completions(c).unwrap());
    let completions = BTreeMap::from_iter(completions.map(|ended| (ended.event.0, ended)));
    let mut counts = BTreeMap::new();
    let mut switches = BTreeSet::new();
    for chunk in chunks(ChunkKind::CALLS) {
        let table = reader.calls(chunk).unwrap();
        let mut ordinal = chunk.first_command;
        for row in &table.rows {
            let site = &table.sites[row.site as usize];
            let mut detail = site.detail.clone();
            let mut completion = None;
            if let Detail::Enqueue(command) = &mut detail {
                let items = command.launch.map(|launch| launch.global.iter().product());
                let class = items.or(command.bytes).and_then(u64::checked_ilog2);
                let kernel = command.launch.map(|launch| launch.kernel.0);
                let count = counts.entry((command.kind as u8, kernel, class)).or_insert(0);
                *count += 1;
                command.skipped_by_sampling = ordinal % period >= burst && *count > ALWAYS_TIMED;
                if !command.skipped_by_sampling {
                    completion = completions.get(&EventId::command(chunk.thread, ordinal).0);
                }
                if [0, burst].contains(&(ordinal % period)) {
                    switches.insert((row.begin_ns, ordinal % period == 0, chunk.thread));
                }
                ordinal += 1;
            }
            let call = Call {
                function: site.function,
                result: site.result,
                stack: site.stack,
                begin_ns: row.begin_ns,
                end_ns: row.end_ns,
                detail: &codec::encode(&detail),
                arguments: &codec::encode(&table.arguments[row.arguments as usize]),
                events: table.events_of(row),
            };
            writer.call(0, chunk.thread, &call).unwrap();
            if let Some(completion) = completion {
                writer.completion(0, completion).unwrap();
            }
        }
    }
    for (at_ns, is_timed, thread) in switches {
        let stretch = if is_timed { Stretch::Timed } else { Stretch::Quiet };
        writer.evidence(0, thread, at_ns, at_ns, &stretch).unwrap();
    }
    Trace::from_bytes(writer.finish().unwrap()).unwrap()
}
