//! A chunk of one thread's calls.
//!
//! ```text
//! payload = sites:blobs arguments:blobs
//!           site-index argument-index gap duration event-count       (a column each)
//!           total-events:u32 event-column
//! site    = function:u16 result:i32 stack:u32 detail
//! ```
//!
//! `gap` is the difference from the previous call's end, and an event from the previous event.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::columns::{Cursor, Payload, add_difference, difference, each_row};
use super::{BLOCK_COMMANDS, ChunkHeader, ChunkKind};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS, MAX_EXPANSION};
use crate::{Argument, Call, Detail, EventId, Malformed, StackId, codec};

/// Leaves ample room under [`MAX_CHUNK_BYTES`] for one more call.
const FULL_BYTES: usize = 2 << 20;
const MAX_EVENTS_PER_STORED_BYTE: usize = MAX_EXPANSION as usize / size_of::<EventId>();

#[derive(Default)]
struct Dictionary {
    indexes: FxHashMap<Box<[u8]>, u64>,
    bytes: usize,
    /// That of the empty blob, which most calls have for their arguments.
    empty: Option<u64>,
}

impl Dictionary {
    #[inline(always)]
    fn index(&mut self, blob: &[u8]) -> u64 {
        match self.empty {
            Some(index) if blob.is_empty() => index,
            _ => self.look_up(blob),
        }
    }

    fn look_up(&mut self, blob: &[u8]) -> u64 {
        if let Some(&index) = self.indexes.get(blob) {
            return index;
        }
        let index = self.indexes.len() as u64;
        self.indexes.insert(blob.into(), index);
        self.bytes += blob.len();
        self.empty = self.empty.or(blob.is_empty().then_some(index));
        index
    }

    fn blobs(&self) -> Vec<&[u8]> {
        let mut blobs = vec![&[][..]; self.indexes.len()];
        for (blob, &index) in &self.indexes {
            blobs[index as usize] = blob;
        }
        blobs
    }
}

#[derive(Default)]
pub(super) struct CallEncoder {
    sites: Dictionary,
    short_sites: FxHashMap<(u16, i32, StackId, u8), u64>,
    arguments: Dictionary,
    rows: Vec<[u64; 5]>,
    events: Vec<u64>,
    header: ChunkHeader,
    previous_end_ns: u64,
    previous_event: u64,
    site: Vec<u8>,
}

impl CallEncoder {
    pub fn starting_at(first_command: u64, first: &Call) -> Self {
        let header = ChunkHeader {
            kind: ChunkKind::CALLS,
            first_command,
            first_ns: first.begin_ns,
            ..ChunkHeader::default()
        };
        Self { header, ..Self::default() }
    }

    pub fn push(&mut self, call: &Call) {
        let site = self.site_of(call);
        let end_ns = call.end_ns.max(call.begin_ns);
        self.rows.push([
            site,
            self.arguments.index(call.arguments),
            difference(call.begin_ns, self.previous_end_ns),
            end_ns - call.begin_ns,
            call.events.len() as u64,
        ]);
        for event in call.events {
            self.events.push(difference(event.0, self.previous_event));
            self.previous_event = event.0;
        }
        self.previous_end_ns = end_ns;
        self.header.rows += 1;
        self.header.commands += u32::from(call.enqueues());
        self.header.first_ns = self.header.first_ns.min(call.begin_ns);
        self.header.last_ns = self.header.last_ns.max(end_ns);
    }

    fn site_of(&mut self, call: &Call) -> u64 {
        // Most calls have no more detail than its kind, and a key in registers is far quicker.
        let short = match *call.detail {
            [kind] => Some((call.function, call.result, call.stack, kind)),
            _ => None,
        };
        if let Some(&site) = short.and_then(|short| self.short_sites.get(&short)) {
            return site;
        }
        self.site.clear();
        self.site.extend(call.function.to_le_bytes());
        self.site.extend(call.result.to_le_bytes());
        self.site.extend(call.stack.0.to_le_bytes());
        self.site.extend_from_slice(call.detail);
        let site = self.sites.index(&self.site);
        self.short_sites.extend(short.map(|short| (short, site)));
        site
    }

    pub fn is_full(&self) -> bool {
        let next_command = self.header.first_command + u64::from(self.header.commands);
        self.rows.len() == MAX_CHUNK_ROWS
            || (self.header.commands > 0 && next_command.is_multiple_of(BLOCK_COMMANDS))
            || self.sites.bytes + self.arguments.bytes + self.events.len() * 8 > FULL_BYTES
    }

    pub fn finish(mut self) -> (ChunkHeader, Payload) {
        // The first gap counts from the chunk's own start, which is only known now.
        if let Some([_, _, gap, ..]) = self.rows.first_mut() {
            *gap = difference(add_difference(0, *gap), self.header.first_ns);
        }
        let mut payload = Payload::default();
        payload.push_blobs(&self.sites.blobs());
        payload.push_blobs(&self.arguments.blobs());
        for column in 0..5 {
            payload.push_column(self.rows.iter().map(|row| row[column]));
        }
        payload.push_count(self.events.len());
        payload.push_column(self.events.iter().copied());
        payload.least_stored_bytes = self.events.len().div_ceil(MAX_EVENTS_PER_STORED_BYTE);
        (self.header, payload)
    }
}

/// What repeated calls have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    pub function: u16,
    pub result: i32,
    pub stack: StackId,
    pub detail: Detail,
}

impl CallSite {
    fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let Some((&[f0, f1, r0, r1, r2, r3, s0, s1, s2, s3], detail)) = bytes.split_first_chunk()
        else {
            return Err(Malformed("a call is cut short"));
        };
        Ok(Self {
            function: u16::from_le_bytes([f0, f1]),
            result: i32::from_le_bytes([r0, r1, r2, r3]),
            stack: StackId(u32::from_le_bytes([s0, s1, s2, s3])),
            detail: codec::decode(detail)?,
        })
    }
}

/// One call. Its indexes are valid in its [`CallTable`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallRow {
    pub begin_ns: u64,
    pub end_ns: u64,
    pub site: u32,
    pub arguments: u32,
    pub events: Range<u32>,
}

/// A decoded chunk of calls.
#[derive(Clone, Debug, Default)]
pub struct CallTable {
    pub sites: Vec<CallSite>,
    pub arguments: Vec<Vec<Argument>>,
    pub events: Vec<EventId>,
    pub rows: Vec<CallRow>,
}

impl CallTable {
    #[inline]
    pub fn events_of(&self, row: &CallRow) -> &[EventId] {
        &self.events[row.events.start as usize..row.events.end as usize]
    }

    pub(super) fn decode(header: &ChunkHeader, payload: &[u8]) -> Result<Self, Malformed> {
        let count = header.rows as usize;
        let mut cursor = Cursor(payload);
        let sites = cursor.blobs(count)?.into_iter().map(CallSite::decode);
        let sites = sites.collect::<Result<Vec<_>, _>>()?;
        let arguments = cursor.blobs(count)?.into_iter().map(decode_arguments);
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let columns = cursor.columns(count)?;
        let events = decode_events(header, &mut cursor)?;

        let mut rows = Vec::with_capacity(count);
        let mut end_ns = header.first_ns;
        let mut events_used = 0u64;
        let mut commands = 0;
        each_row(columns, |[site, argument_list, gap, duration_ns, event_count]| {
            let begin_ns = add_difference(end_ns, gap);
            end_ns = begin_ns.saturating_add(duration_ns);
            if begin_ns < header.first_ns || end_ns > header.last_ns {
                return Err(Malformed("a call lies outside its chunk's time span"));
            }
            let first_event = events_used;
            events_used = events_used.saturating_add(event_count);
            if site >= sites.len() as u64
                || argument_list >= arguments.len() as u64
                || events_used > events.len() as u64
            {
                return Err(Malformed("a call points outside its chunk"));
            }
            commands += u32::from(matches!(sites[site as usize].detail, Detail::Enqueue(_)));
            rows.push(CallRow {
                begin_ns,
                end_ns,
                site: site as u32,
                arguments: argument_list as u32,
                events: first_event as u32..events_used as u32,
            });
            Ok(())
        })?;
        if commands != header.commands {
            return Err(Malformed("a chunk miscounts its commands"));
        }
        Ok(Self { sites, arguments, events, rows })
    }
}

fn decode_arguments(bytes: &[u8]) -> Result<Vec<Argument>, Malformed> {
    if bytes.is_empty() { Ok(Vec::new()) } else { codec::decode(bytes) }
}

fn decode_events(header: &ChunkHeader, cursor: &mut Cursor) -> Result<Vec<EventId>, Malformed> {
    // A column of zeros is one byte however long it is, so the unpacked size bounds nothing.
    let at_most = header.stored_bytes as usize * MAX_EVENTS_PER_STORED_BYTE;
    let count = cursor.count(at_most.min(MAX_CHUNK_BYTES / size_of::<EventId>()))?;
    let mut event = 0;
    let events = cursor.column(count)?.values().into_iter().map(|folded| {
        event = add_difference(event, folded);
        EventId(event)
    });
    Ok(events.collect())
}
