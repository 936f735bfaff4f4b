//! A chunk of one thread's evidence, all of one kind.
//!
//! ```text
//! payload = begin duration count:u32 length      (a column each, but for the count)
//!           record-bytes*
//! ```
//!
//! The tag is stored once, in the chunk's kind, so that reading a rare kind unpacks nothing of a
//! frequent one. `begin` is the difference from the record before.

use std::ops::Range;

use super::columns::{Column, Cursor, Payload, add_difference, difference};
use super::{ChunkHeader, ChunkKind};
use crate::limits::MAX_CHUNK_ROWS;
use crate::{EncodedEvidence, Malformed};

const FULL_BYTES: usize = 1 << 20;

struct Row {
    begin_ns: u64,
    end_ns: u64,
    bytes: Range<usize>,
}

#[derive(Default)]
pub(super) struct EvidenceEncoder {
    rows: Vec<Row>,
    bytes: Vec<u8>,
}

impl EvidenceEncoder {
    pub fn push(&mut self, record: &EncodedEvidence) {
        let begin_ns = record.begin_ns;
        let start = self.bytes.len();
        self.bytes.extend_from_slice(record.bytes);
        let end_ns = record.end_ns.max(begin_ns);
        self.rows.push(Row { begin_ns, end_ns, bytes: start..self.bytes.len() });
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() == MAX_CHUNK_ROWS || self.bytes.len() > FULL_BYTES
    }

    pub fn finish(self, tag: u16) -> (ChunkHeader, Payload) {
        let rows = self.rows.iter();
        let header = ChunkHeader {
            kind: ChunkKind::evidence(tag),
            rows: rows.len() as u32,
            first_ns: rows.clone().map(|row| row.begin_ns).min().unwrap_or(0),
            last_ns: rows.clone().map(|row| row.end_ns).max().unwrap_or(0),
            ..ChunkHeader::default()
        };
        let mut payload = Payload::default();
        payload.push_column(rows.clone().scan(header.first_ns, |previous_ns, row| {
            Some(difference(row.begin_ns, std::mem::replace(previous_ns, row.begin_ns)))
        }));
        payload.push_column(rows.clone().map(|row| row.end_ns - row.begin_ns));
        payload.push_blobs(&Vec::from_iter(rows.map(|row| &self.bytes[row.bytes.clone()])));
        (header, payload)
    }
}

pub(super) fn decode<'a>(
    header: &ChunkHeader,
    payload: &'a [u8],
) -> Result<Vec<EncodedEvidence<'a>>, Malformed> {
    let tag = header.kind.evidence_tag().ok_or(Malformed("a chunk holds no evidence"))?;
    let count = header.rows as usize;
    let mut cursor = Cursor(payload);
    let [steps, durations] = cursor.columns(count)?.map(Column::values);
    let records = cursor.blobs(count)?;
    if records.len() != count {
        return Err(Malformed("a chunk miscounts its evidence"));
    }
    let mut begin_ns = header.first_ns;
    let decode_row = |row: usize| {
        begin_ns = add_difference(begin_ns, steps[row]);
        let end_ns = begin_ns.saturating_add(durations[row]);
        if begin_ns < header.first_ns || end_ns > header.last_ns {
            return Err(Malformed("evidence lies outside its chunk's time span"));
        }
        Ok(EncodedEvidence { tag, begin_ns, end_ns, bytes: records[row] })
    };
    (0..count).map(decode_row).collect()
}
