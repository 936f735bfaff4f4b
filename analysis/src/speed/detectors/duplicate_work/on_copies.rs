//! Devices with buffers of their own each compute the whole result, and the host reads a part from each.
//!
//! Every buffer carries a hash of how its contents came about. Equal hashes on several devices do not
//! suffice, since one staging array can serve different data, and replicas are kept alike on purpose.
//! The reads decide it: their parts of the equal buffers must add up to one whole.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use clscope_format::{AccessMode, Argument, CommandKind, Memory};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::table::{CommandIndex, MemoryIndex};
use crate::model::host_memory::{HostBytes, overlap};
use crate::speed::model::Model;
use crate::thresholds::TINY_BYTES;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Access, Operation};

#[derive(Clone, Copy)]
struct Contents {
    origin: u64,
    /// The launch that wrote them.
    launch: Option<CommandIndex>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// The access of a read that takes only a part of its object.
fn partial_read(catalog: &Catalog, operation: &Operation) -> Option<Access> {
    let &[access] = &*operation.accesses else { return None };
    let is_part =
        (TINY_BYTES..catalog.memories[access.root].size_bytes).contains(&access.length_bytes);
    (operation.kind == CommandKind::Read && access.rect.is_none() && is_part).then_some(access)
}

pub(super) fn groups(model: &Model) -> Vec<Vec<CommandIndex>> {
    let (run, catalog) = (model.run, model.catalog);
    let reads =
        run.operations.iter().filter(|operation| partial_read(catalog, operation).is_some());
    if reads.map(|read| read.device).all_equal() {
        return Vec::new();
    }
    let mut groups = Vec::new();
    let mut contents = FxHashMap::<MemoryIndex, Contents>::default();
    // By origin: the parts that have been read, each with the launch behind it.
    let mut read_parts = FxHashMap::<u64, Vec<(Range<u64>, CommandIndex)>>::default();
    for &command in model.commands.iter().filter(|&&command| !run.operation(command).forwarded) {
        let operation = run.operation(command);
        if let Some(access) = partial_read(catalog, operation)
            && let Some(&Contents { origin, launch: Some(launch) }) = contents.get(&access.root)
        {
            let parts = read_parts.entry(origin).or_default();
            parts.retain(|(part, other)| {
                run.operation(*other).device != run.operation(launch).device
                    && !overlap(part, &access.extent())
            });
            parts.push((access.extent(), launch));
            let read_bytes: u64 = parts.iter().map(|(part, _)| part.end - part.start).sum();
            if read_bytes == catalog.memories[access.root].size_bytes {
                groups.push(parts.drain(..).map(|(_, launch)| launch).collect());
            }
        }
        let maker = hash_of_command(model, &contents, command);
        let accesses = operation.accesses.iter().enumerate();
        for (position, access) in accesses.filter(|(_, access)| access.mode != AccessMode::Read) {
            let is_whole = access.length_bytes == catalog.memories[access.root].size_bytes;
            let rest = (!is_whole).then(|| origin(catalog, &contents, access.root));
            let origin = hash((maker, position, access.extent(), rest));
            contents.insert(
                access.root,
                Contents { origin, launch: operation.launch.map(|_| command) },
            );
        }
    }
    groups
}

/// Equal for commands that write equal bytes.
fn hash_of_command(
    model: &Model,
    contents: &FxHashMap<MemoryIndex, Contents>,
    command: CommandIndex,
) -> u64 {
    let operation = model.run.operation(command);
    let Some(launch) = operation.launch else {
        // A tiny upload is often one variable, which names each device's part in turn.
        let source = HostBytes::of(model.run, command).filter(|source| source.len() >= TINY_BYTES);
        return source.map_or_else(|| hash(command), hash);
    };
    let arguments = model.run.arguments(command).iter();
    let values = arguments.filter(|argument| !matches!(argument, Argument::Memory(_)));
    let inputs = (operation.accesses.iter())
        .map(|access| (origin(model.catalog, contents, access.root), access.extent()));
    let kernel = model.shared.first_kernels[launch.kernel];
    hash((kernel, launch.offset, launch.global, values.collect_vec(), inputs.collect_vec()))
}

fn origin(
    catalog: &Catalog,
    contents: &FxHashMap<MemoryIndex, Contents>,
    memory: MemoryIndex,
) -> u64 {
    let is_filled =
        catalog.memories[memory].flags & (Memory::COPY_HOST_PTR | Memory::USE_HOST_PTR) != 0;
    match (contents.get(&memory), catalog.initial_fingerprint(memory)) {
        (Some(contents), _) => contents.origin,
        (None, Some(blocks)) => hash(blocks),
        (None, None) => hash(is_filled.then_some(memory)),
    }
}
