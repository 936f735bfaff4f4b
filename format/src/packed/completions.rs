//! A chunk of completions, for one block of one thread's commands, sorted by ordinal.
//!
//! ```text
//! payload = first-queued ordinal status outcome observed queued submit start end   (a column each)
//! ```
//!
//! `first-queued` has one row. `ordinal`, `observed` and `queued` are differences from the row
//! before, and each other stamp from the stamp before it. `outcome` is 0 for stamps read, 1 for
//! refused and 2 for untouched.

use super::columns::{Cursor, Payload, add_difference, difference, each_row};
use super::{BLOCK_COMMANDS, ChunkHeader, ChunkKind};
use crate::{Completion, EventId, Malformed, Stamps, ThreadId};

const COLUMNS: usize = 8;

pub(super) fn encode(
    thread: ThreadId,
    first_command: u64,
    completions: &mut [Completion],
) -> (ChunkHeader, Payload) {
    completions.sort_by_key(|completion| completion.event);
    let observed = completions.iter().map(|completion| completion.observed_ns);
    let header = ChunkHeader {
        kind: ChunkKind::COMPLETIONS,
        rows: completions.len() as u32,
        first_command,
        first_ns: observed.clone().min().unwrap_or(0),
        last_ns: observed.max().unwrap_or(0),
        ..ChunkHeader::default()
    };
    let first_queued = completions.iter().find_map(|completion| match completion.stamps {
        Stamps::Read([queued, ..]) => Some(queued),
        _ => None,
    });
    let first_queued = first_queued.unwrap_or(0);
    let mut previous = (EventId::command(thread, first_command).0, header.first_ns, first_queued);
    let mut rows = Vec::with_capacity(completions.len());
    for completion in completions {
        let (outcome, [queued, submit, start, end]) = match completion.stamps {
            Stamps::Read(stamps) => (0, stamps),
            Stamps::Refused => (1, [previous.2; 4]),
            Stamps::Untouched => (2, [previous.2; 4]),
        };
        rows.push([
            completion.event.0 - previous.0,
            difference(i64::from(completion.status) as u64, 0),
            outcome,
            difference(completion.observed_ns, previous.1),
            difference(queued, previous.2),
            difference(submit, queued),
            difference(start, submit),
            difference(end, start),
        ]);
        previous = (completion.event.0, completion.observed_ns, queued);
    }
    let mut payload = Payload::default();
    payload.push_column([first_queued].into_iter());
    for column in 0..COLUMNS {
        payload.push_column(rows.iter().map(|row| row[column]));
    }
    (header, payload)
}

pub(super) fn decode(header: &ChunkHeader, payload: &[u8]) -> Result<Vec<Completion>, Malformed> {
    let count = header.rows as usize;
    let mut cursor = Cursor(payload);
    let mut queued = cursor.column(1)?.values()[0];
    let mut in_block = 0u64;
    let mut observed_ns = header.first_ns;
    let mut completions = Vec::with_capacity(count);
    each_row(cursor.columns::<COLUMNS>(count)?, |row| {
        let [step, status, outcome, observed, to_queued, to_submit, to_start, to_end] = row;
        in_block = in_block.saturating_add(step);
        observed_ns = add_difference(observed_ns, observed);
        if in_block >= BLOCK_COMMANDS || !(header.first_ns..=header.last_ns).contains(&observed_ns)
        {
            return Err(Malformed("a completion lies outside its chunk"));
        }
        queued = add_difference(queued, to_queued);
        let submit = add_difference(queued, to_submit);
        let start = add_difference(submit, to_start);
        let stamps = match outcome {
            0 => Stamps::Read([queued, submit, start, add_difference(start, to_end)]),
            1 => Stamps::Refused,
            2 => Stamps::Untouched,
            _ => return Err(Malformed("a completion has an unknown outcome")),
        };
        completions.push(Completion {
            event: EventId::command(header.thread, header.first_command + in_block),
            status: add_difference(0, status) as i32,
            observed_ns,
            stamps,
        });
        Ok(())
    })?;
    Ok(completions)
}
