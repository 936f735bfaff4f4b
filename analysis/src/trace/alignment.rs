//! Puts the host clocks of all processes on the trace's one clock.

use clscope_format::Malformed;
use rustc_hash::FxHashMap;

use super::blocks::Block;
use crate::base::span::Span;
use crate::base::table::TableIndex;
use crate::trace::catalog::{Catalog, ProcessFacts};

/// About two years. Sums of many times then fit 64 bits with room to spare.
const MAX_DURATION_NS: i64 = 1 << 56;
const TOO_LONG: Malformed = Malformed("it spans more than two years");

/// Sets each process's shift so that the first call is at 0. Says whether the wall clock was
/// needed.
pub(super) fn align(processes: &mut [ProcessFacts], blocks: &[Block]) -> Result<bool, Malformed> {
    // Processes of one boot share the monotonic clock exactly, so the first one speaks for all.
    let mut wall_offsets = FxHashMap::default();
    let offsets = processes.iter().map(|process| {
        let info = &process.info;
        // A process whose description was lost most likely ran beside the others.
        if info.wall_ns == 0 {
            return None;
        }
        let offset = i128::from(info.wall_ns) - i128::from(info.monotonic_ns);
        Some(*wall_offsets.entry((&info.host, &info.boot_id)).or_insert(offset))
    });
    let offsets: Vec<_> = offsets.collect();
    let several_hosts = wall_offsets.len() > 1;
    let usual = offsets.iter().flatten().next().copied().unwrap_or(0);
    let offset = |process: usize| offsets[process].unwrap_or(usual);
    let times = blocks.iter().flat_map(|block| {
        let times = block.calls.iter().flat_map(|chunk| [chunk.first_ns, chunk.last_ns]);
        times.map(|ns| i128::from(ns) + offset(block.process.position()))
    });
    let origin = times.clone().min().unwrap_or(0);
    if times.max().unwrap_or(0) - origin > MAX_DURATION_NS.into() {
        return Err(TOO_LONG);
    }
    for (index, process) in processes.iter_mut().enumerate() {
        process.shift_ns = (offset(index) - origin) as i64;
    }
    Ok(several_hosts)
}

/// Sets each thread's `active` span, on the trace's clock.
pub(super) fn note_active_spans(catalog: &mut Catalog, blocks: &[Block]) {
    for block in blocks {
        let process = &catalog.processes[block.process];
        let shifted = |ns: u64| ns as i64 + process.shift_ns;
        let chunks = block.calls.iter();
        let spans = chunks.map(|chunk| Span::new(shifted(chunk.first_ns), shifted(chunk.last_ns)));
        let thread = &mut catalog.threads[process.threads[&block.thread]];
        thread.active = spans.chain(thread.active).reduce(Span::hull);
    }
}

pub(super) fn last_time_ns(catalog: &Catalog) -> Result<i64, Malformed> {
    let calls = catalog.threads.iter().filter_map(|thread| Some(thread.active?.end_ns));
    let commands = catalog.devices.iter().filter_map(|device| {
        Some(device.clock?.last_end_ns + catalog.processes[device.process].shift_ns)
    });
    let stuck = catalog.stuck_calls.iter().map(|call| call.begin_ns);
    let last_ns = calls.chain(commands).chain(stuck).max().unwrap_or(0);
    if last_ns > MAX_DURATION_NS { Err(TOO_LONG) } else { Ok(last_ns) }
}
