//! What each part of each memory object provably holds, by the fingerprints of transfers.
//!
//! Commands are taken in the order that the program guarantees. A transfer says what a range holds,
//! and anything else that may write there makes it unknown again: a copy, a fill, a kernel whose
//! argument is not known to be read-only, or a call that the recorder does not know. Memory that the
//! host can write without a command is never known, and a kernel may reach any SVM or USM block
//! through a pointer.

use std::sync::Arc;

use clscope_format::{self as format, AccessMode, CommandKind, MemoryKind, Rect};
use rustc_hash::FxHashMap;

use crate::base::range_map::RangeMap;
use crate::base::span::Span;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::trace::catalog::{Blocks, Catalog, Likeness};
use crate::trace::run::{Access, Class, Run};

/// An object in more pieces is forgotten, which keeps the work for a command bounded.
const MAX_PIECES: usize = 1024;
/// `CL_MEM_SVM_FINE_GRAIN_BUFFER`.
const FINE_GRAINED: u64 = 1 << 10;

/// The transfer that a range was last part of.
#[derive(Clone, Debug)]
struct Held {
    /// `None` for an object's initial content.
    command_id: Option<u64>,
    at_ns: i64,
    /// `None` where it was not fingerprinted.
    blocks: Option<Arc<Blocks>>,
    start_bytes: u64,
    rows: Option<(u64, Rect)>,
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.command_id == other.command_id
    }
}

/// So many objects are followed before any is checked for its release.
const MAX_UNCHECKED_OBJECTS: usize = 10_000;

type Pieces = FxHashMap<MemoryIndex, RangeMap<Option<Held>>>;

#[derive(Clone, Default, Debug)]
pub(crate) struct Contents {
    buffers: Pieces,
    pointers: Pieces,
    /// What is known of objects that were released before this may have been dropped.
    forgotten_until_ns: i64,
}

impl Contents {
    /// Lets go of the objects that were released before the run, once there are many.
    pub fn forget_released(&mut self, run: &Run) {
        if self.buffers.len() + self.pointers.len() > MAX_UNCHECKED_OBJECTS {
            let is_gone = run.is_gone();
            self.buffers.retain(|&memory, _| !is_gone(memory));
            self.pointers.retain(|&memory, _| !is_gone(memory));
            self.forgotten_until_ns = run.span.start_ns;
        }
    }

    /// Takes the next command. For one that moves bytes between the host and a device, it says how
    /// they compare with those that were provably there.
    pub fn add(&mut self, run: &Run, command: CommandIndex) -> Option<Likeness> {
        let operation = run.operation(command);
        let moves_host_bytes = |access: &&Access| match operation.kind {
            CommandKind::Write | CommandKind::Read => true,
            CommandKind::Map => access.mode != AccessMode::Write,
            CommandKind::Unmap => access.mode != AccessMode::Read,
            _ => false,
        };
        if let Some(access) = operation.accesses.first().filter(moves_host_bytes)
            && run.commands[command].status == 0
        {
            return self.add_transfer(run, command, access);
        }
        if run.class(command) == Class::Kernel || operation.kind == CommandKind::Other {
            self.pointers.clear();
        }
        // What the host writes into a mapping counts at its unmap.
        let writes = |access: &&Access| {
            access.mode != AccessMode::Read && operation.kind != CommandKind::Map
        };
        for access in operation.accesses.iter().filter(writes) {
            if let Some(pieces) = self.pieces(&run.catalog, access.root) {
                pieces.update(access.extent(), |_, held| *held = None);
            }
        }
        None
    }

    fn add_transfer(
        &mut self,
        run: &Run,
        command: CommandIndex,
        access: &Access,
    ) -> Option<Likeness> {
        let (catalog, id, extent) = (&run.catalog, run.id(command), access.extent());
        let (operation, at_ns) = (run.operation(command), run.call_of(command).begin_ns);
        let process = &catalog.processes[run.process_of(command)];
        let blocks = catalog.fingerprint(id).filter(|blocks| Some(blocks.bytes) == operation.bytes);
        let rows = access.rect.map(|rect| (access.length_bytes, rect));
        let new = Held {
            command_id: Some(id),
            at_ns,
            blocks: blocks.cloned(),
            start_bytes: extent.start,
            rows,
        };
        let mut likeness = Likeness::default();
        self.pieces(catalog, access.root)?.update(extent.clone(), |piece, held| {
            // Rows with gaps stand for their whole extent, and compare only with the very same rows.
            let is_alike = |old: &Held| {
                old.rows == rows
                    && (rows.is_none() || (piece == extent && old.start_bytes == extent.start))
            };
            let old = held.replace(new.clone()).filter(is_alike);
            let old = old.filter(|old| !process.has_hole_in(Span::new(old.at_ns, at_ns)));
            if let (Some(blocks), Some(Held { blocks: Some(old), start_bytes, .. })) = (blocks, old)
            {
                likeness += blocks.compare(&old, [extent.start, start_bytes], piece);
            }
        });
        Some(likeness)
    }

    /// `None` for memory whose content cannot be known.
    fn pieces(
        &mut self,
        catalog: &Catalog,
        root: MemoryIndex,
    ) -> Option<&mut RangeMap<Option<Held>>> {
        let memory = &catalog.memories[root];
        let all = match memory.kind {
            _ if memory.flags & format::Memory::USE_HOST_PTR != 0 => return None,
            MemoryKind::Buffer | MemoryKind::Image { .. } => {
                let initial = |blocks: &Arc<Blocks>| Held {
                    command_id: None,
                    at_ns: catalog.memories.lifetime(root).created_ns,
                    blocks: Some(blocks.clone()),
                    start_bytes: 0,
                    rows: None,
                };
                self.buffers.entry(root).or_insert_with(|| {
                    // A sub-buffer can outlive its parent, whose first content is then long gone.
                    let released_ns = catalog.memories.lifetime(root).released_ns;
                    let is_forgotten =
                        released_ns.is_some_and(|at_ns| at_ns < self.forgotten_until_ns);
                    let blocks =
                        if is_forgotten { None } else { catalog.initial_fingerprint(root) };
                    RangeMap::new(memory.size_bytes, blocks.map(initial))
                })
            }
            MemoryKind::Svm | MemoryKind::UsmDevice if memory.flags & FINE_GRAINED == 0 => {
                self.pointers.entry(root).or_insert_with(|| RangeMap::new(memory.size_bytes, None))
            }
            _ => return None,
        };
        if all.boundaries() > MAX_PIECES {
            *all = RangeMap::new(memory.size_bytes, None);
        }
        Some(all)
    }
}
