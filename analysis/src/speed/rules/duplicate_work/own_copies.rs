//! Devices with buffers of their own each compute the whole result, and the host reads a part from each.
//!
//! Every buffer carries a number that stands for how its contents came about. Equal numbers on several
//! devices do not suffice, since one staging array can serve different data, and replicas are kept alike
//! on purpose. The reads decide it: their parts of the equal buffers must add up to one whole.

use std::hash::{BuildHasher, Hash};

use clscope_format::{CommandKind, Memory};
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::*;
use crate::speed::rules::frequent_wait::TINY_BYTES;
use crate::trace::run::Operation;

/// Past so many results of which only some parts were read, those are forgotten.
const MAX_OPEN_RESULTS: usize = 1024;

#[derive(Clone)]
struct Contents {
    origin: u64,
    /// The launch that wrote them.
    launch: Option<(Member, KernelIndex, [u64; 3])>,
}

#[derive(Default)]
pub(super) struct OwnCopies {
    contents: FxHashMap<MemoryIndex, Contents>,
    /// By origin: the parts that have been read, each with the launch behind it.
    parts: FxHashMap<u64, Vec<(Range<u64>, Member)>>,
    pub found: BTreeMap<Arc<str>, Duplicates>,
}

fn number(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// The object of which this reads only a part.
pub(super) fn partly_read(catalog: &Catalog, operation: &Operation) -> Option<Access> {
    let &[access] = &*operation.accesses else { return None };
    let is_part =
        (TINY_BYTES..catalog.memories[access.root].size_bytes).contains(&access.length_bytes);
    (operation.kind == CommandKind::Read && access.rect.is_none() && is_part).then_some(access)
}

impl OwnCopies {
    pub fn observe(&mut self, context: &Context) {
        let (run, catalog) = (context.run, context.catalog);
        // A program that is built for each device may be told its part by an option.
        let are_builds_alike = catalog.builds.iter().map(|build| &build.options).all_equal();
        for command in context.in_order(|own| !run.operation(own).forwarded) {
            let operation = run.operation(command);
            if let Some(access) = partly_read(catalog, operation) {
                self.add_part(catalog, access);
            }
            let (begin_ns, id) = run.enqueue_order(command);
            let cause = match (operation.launch, operation.host_range()) {
                (Some(launch), _) => {
                    let values = run
                        .arguments(command)
                        .iter()
                        .filter(|own| !matches!(own, Argument::Memory(_)));
                    let inputs = operation
                        .accesses
                        .iter()
                        .map(|own| (self.origin(catalog, own.root), own.extent()));
                    let kernel = (
                        &catalog.kernels[launch.kernel].name,
                        (!are_builds_alike).then_some(launch.kernel),
                    );
                    number((
                        kernel,
                        launch.offset,
                        launch.global,
                        values.collect_vec(),
                        inputs.collect_vec(),
                    ))
                }
                // A small upload is often one variable, which names each device's part in turn.
                (_, Some(source)) if source.end - source.start >= TINY_BYTES => number(source),
                _ => number(id),
            };
            let member = Member { id, begin_ns, device: operation.device };
            let launch = operation.launch.map(|own| (member, own.kernel, own.global));
            for (role, access) in
                operation.accesses.iter().enumerate().filter(|own| own.1.mode != AccessMode::Read)
            {
                let is_whole = access.length_bytes == catalog.memories[access.root].size_bytes;
                let rest = (!is_whole).then(|| self.origin(catalog, access.root));
                let origin = number((cause, role, access.extent(), rest));
                self.contents.insert(access.root, Contents { origin, launch });
            }
        }
    }

    fn origin(&self, catalog: &Catalog, memory: MemoryIndex) -> u64 {
        let is_filled =
            catalog.memories[memory].flags & (Memory::COPY_HOST_PTR | Memory::USE_HOST_PTR) != 0;
        match (self.contents.get(&memory), catalog.initial_fingerprint(memory)) {
            (Some(contents), _) => contents.origin,
            (_, Some(blocks)) => number(blocks),
            _ => number(is_filled.then_some(memory)),
        }
    }

    fn add_part(&mut self, catalog: &Catalog, access: Access) {
        let Some(&Contents { origin, launch: Some((member, kernel, global)) }) =
            self.contents.get(&access.root)
        else {
            return;
        };
        if self.parts.len() == MAX_OPEN_RESULTS {
            self.parts.clear();
        }
        let (parts, bytes) = (self.parts.entry(origin).or_default(), access.extent());
        parts.retain(|(other, launch)| {
            launch.device != member.device && (other.end <= bytes.start || bytes.end <= other.start)
        });
        parts.push((bytes, member));
        let read_bytes: u64 = parts.iter().map(|(own, _)| own.end - own.start).sum();
        if read_bytes == catalog.memories[access.root].size_bytes {
            let group = parts.iter().map(|own| own.1).collect_vec();
            self.parts.remove(&origin);
            close(&mut self.found, &catalog.kernels[kernel].name, global, &group);
        }
    }
}
