//! Each buffer's traffic, and where it lived.

use clscope_format::CommandKind;
use itertools::Itertools;

use super::{counted_inferred, counted_transfers};
use crate::base::span::Span;
use crate::base::table::{CommandIndex, MemoryIndex, Table};
use crate::model::analysis::Analysis;
use crate::model::residency::{BufferLocation, Place};
use crate::trace::run::Class;

/// A memory object that owns storage. What its sub-buffers did counts here.
#[derive(Clone, Debug)]
pub struct BufferRow {
    pub memory: MemoryIndex,
    pub size_bytes: u64,
    pub launches: u64,
    /// By transfer commands, for each of [`crate::Direction::ALL`].
    pub moved_bytes: [u64; 3],
    pub inferred_bytes: u64,
    /// Of the transfers that have a fingerprint. `None` where none has.
    pub redundant_bytes: Option<u64>,
    life: Span,
    stays: Vec<BufferLocation>,
}

impl BufferRow {
    /// In any direction, with what is inferred.
    pub fn all_moved_bytes(&self) -> u64 {
        self.moved_bytes.into_iter().fold(self.inferred_bytes, u64::saturating_add)
    }

    /// Inferred from its last use. `None` before its first, and after its release.
    pub fn place_at(&self, at_ns: i64) -> Option<Place> {
        let begun = self.stays.partition_point(|stay| stay.since_ns <= at_ns);
        self.life.contains(at_ns).then_some(self.stays[begun.checked_sub(1)?].place)
    }
}

/// The buffers that were alive in the run's span.
pub(super) fn rows(analysis: &Analysis) -> Vec<BufferRow> {
    let run = &*analysis.run;
    let catalog = &run.catalog;
    let rows = catalog.memories.entries().map(|(memory, object)| BufferRow {
        memory,
        size_bytes: object.size_bytes,
        launches: 0,
        moved_bytes: [0; 3],
        inferred_bytes: 0,
        redundant_bytes: None,
        life: catalog.memories.lifetime(memory).span(),
        stays: analysis.residency.stays.of(catalog, memory).into_owned(),
    });
    let mut rows: Table<MemoryIndex, _> = rows.collect();
    // Each operation's first access to each object.
    let firsts = run.operations.map(|operation| {
        Vec::from_iter(operation.accesses.iter().copied().unique_by(|access| access.root))
    });
    let roots = |command: CommandIndex| &firsts[run.commands[command].operation];
    let is_launch = |&index: &_| run.class(index) == Class::Kernel && run.owns_command(index);
    for access in run.commands.indexes().filter(is_launch).flat_map(roots) {
        rows[access.root].launches += 1;
    }
    for (index, direction) in counted_transfers(analysis) {
        let operation = run.operation(index);
        // A migration can name several buffers, and its size is their sum.
        let is_shared = operation.accesses.len() > 1 && operation.kind != CommandKind::Copy;
        for access in roots(index) {
            let bytes = if is_shared { access.length_bytes } else { operation.bytes.unwrap_or(0) };
            let moved_bytes = &mut rows[access.root].moved_bytes[direction as usize];
            *moved_bytes = moved_bytes.saturating_add(bytes);
        }
    }
    for transfer in counted_inferred(analysis) {
        let row = &mut rows[catalog.root_of(transfer.memory)];
        row.inferred_bytes = row.inferred_bytes.saturating_add(transfer.bytes);
    }
    for (command, bytes) in super::moves::redundant_bytes(analysis) {
        if let Some(access) = roots(command).first() {
            let sum = rows[access.root].redundant_bytes.get_or_insert(0);
            *sum = sum.saturating_add(bytes);
        }
    }
    rows.items.retain(|row| {
        catalog.owns_storage(row.memory)
            && row.life.touches(run.span)
            && !catalog.memory_is_forwarded(row.memory)
    });
    rows.items
}
