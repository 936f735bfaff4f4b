//! Which read last filled each part of the host's memory.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_format::Rect;

use crate::base::table::*;
use crate::trace::run::Run;

/// The length and layout of the rows of host memory that has gaps.
pub(super) type Rows = Option<(u64, Rect)>;

/// Data can stay on a device only within one context.
pub(super) type Place = (Option<ContextIndex>, DeviceIndex);

struct Read {
    id: u64,
    begin_ns: i64,
    place: Option<Place>,
    memory: Option<MemoryIndex>,
    bytes: u64,
    /// How many of them have been written back so far.
    returned_bytes: u64,
    address: u64,
    end_address: u64,
    rows: Rows,
}

/// By process and first address.
#[derive(Default)]
pub(super) struct HostReads(BTreeMap<(ProcessIndex, u64), Read>);

fn process_of(run: &Run, command: CommandIndex) -> ProcessIndex {
    run.catalog.queues[run.operation(command).queue].process
}

pub(super) fn place_of(run: &Run, command: CommandIndex) -> Option<Place> {
    let operation = run.operation(command);
    Some((run.catalog.queues[operation.queue].context, operation.device?))
}

pub(super) fn rows_of(run: &Run, command: CommandIndex) -> Rows {
    run.catalog.host_rows(process_of(run, command), run.id(command))
}

/// The reads whose bytes an upload sends.
#[derive(Default)]
pub(super) struct Origin {
    /// Those whose bytes go back to where they came from.
    pub returning: Vec<Returned>,
    /// When the latest began, whether or not its bytes go back.
    pub filled_ns: Option<i64>,
    /// One was a read from another device or context.
    pub is_from_elsewhere: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Returned {
    pub read_id: u64,
    pub address: u64,
    /// The share of the read that has gone back, with this upload.
    pub share_of_read: f64,
    pub bytes: u64,
    /// A buffer that was made since the read mostly gets other data.
    pub is_to_older_buffer: bool,
}

impl HostReads {
    pub fn add(&mut self, run: &Run, command: CommandIndex, host: Range<u64>) {
        let operation = run.operation(command);
        let read = Read {
            id: run.id(command),
            begin_ns: run.call_of(command).begin_ns,
            place: place_of(run, command),
            memory: operation.accesses.first().map(|access| access.root),
            bytes: operation.bytes.unwrap_or(0),
            returned_bytes: 0,
            address: host.start,
            end_address: host.end,
            rows: rows_of(run, command),
        };
        self.0.insert((process_of(run, command), host.start), read);
    }

    /// Counts the write's bytes as gone back.
    pub fn origin(&mut self, run: &Run, write: CommandIndex, host: Range<u64>) -> Origin {
        let root = run.operation(write).accesses.first().map(|access| access.root);
        let created_ns = root.map(|root| run.catalog.memories[root].lifetime.created_ns);
        let mut origin = Origin::default();
        for (read, bytes) in self.filling(run, write, host) {
            origin.filled_ns = origin.filled_ns.max(Some(read.begin_ns));
            // A halo that goes to a neighbour has to travel.
            let comes_back = read.place == place_of(run, write) || read.memory == root;
            origin.is_from_elsewhere |= !comes_back;
            // Once all of a read has gone back, further writes of it are repeated uploads.
            if comes_back && read.returned_bytes < read.bytes {
                read.returned_bytes = (read.returned_bytes + bytes).min(read.bytes);
                origin.returning.push(Returned {
                    read_id: read.id,
                    address: read.address,
                    share_of_read: read.returned_bytes as f64 / read.bytes as f64,
                    bytes,
                    is_to_older_buffer: created_ns <= Some(read.begin_ns),
                });
            }
        }
        origin
    }

    /// The reads that filled a write's host memory, each with the bytes that they share. Memory
    /// with gaps counts only where both have the very same rows.
    fn filling(
        &mut self,
        run: &Run,
        write: CommandIndex,
        host: Range<u64>,
    ) -> impl Iterator<Item = (&mut Read, u64)> {
        const MAX_READS: usize = 64;
        let (process, rows) = (process_of(run, write), rows_of(run, write));
        let before = self.0.range_mut((process, 0)..(process, host.end)).rev().take(MAX_READS);
        before
            .map_while(move |(&(_, start), read)| {
                let shared_bytes =
                    read.end_address.min(host.end).saturating_sub(start.max(host.start));
                let is_comparable = read.rows == rows && (rows.is_none() || start == host.start);
                (read.end_address > host.start)
                    .then(|| is_comparable.then_some((read, shared_bytes)))
            })
            .flatten()
    }
}
