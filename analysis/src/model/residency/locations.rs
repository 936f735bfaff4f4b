//! Where each object that owns storage was last used, through time.

use std::borrow::Cow;

use clscope_format::Memory;

use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::trace::catalog::Catalog;
use crate::trace::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    /// Also the memory of every device that shares the host's.
    Host,
    Device(DeviceIndex),
}

/// From `since_ns` until the next location, the buffer was last used in `place`. Inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferLocation {
    pub since_ns: i64,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Locations {
    /// Empty until an object's first use.
    used: Sparse<MemoryIndex, Vec<BufferLocation>>,
    /// Nothing is known of the time before.
    from_ns: i64,
}

impl Locations {
    pub(super) fn new(catalog: &Catalog, from_ns: i64) -> Self {
        Self { used: catalog.memories.sparse(Vec::new()), from_ns }
    }

    /// In order of time.
    pub fn of(&self, catalog: &Catalog, memory: MemoryIndex) -> Cow<'_, [BufferLocation]> {
        match &self.used[memory][..] {
            [] => Cow::Owned(Vec::from_iter(self.when_made(catalog, memory))),
            used => Cow::Borrowed(used),
        }
    }

    /// An object that is made from the host's data starts there.
    pub(super) fn when_made(
        &self,
        catalog: &Catalog,
        memory: MemoryIndex,
    ) -> Option<BufferLocation> {
        let is_filled =
            catalog.memories[memory].flags & (Memory::COPY_HOST_PTR | Memory::USE_HOST_PTR) != 0;
        let since_ns = catalog.memories.lifetime(memory).created_ns;
        (is_filled && catalog.owns_storage(memory) && since_ns >= self.from_ns)
            .then_some(BufferLocation { since_ns, place: Place::Host })
    }

    pub(super) fn is_used(&self, memory: MemoryIndex) -> bool {
        !self.used[memory].is_empty()
    }

    #[inline]
    pub(super) fn note(&mut self, run: &Run, command: CommandIndex, place: Place) {
        for access in &run.operation(command).accesses {
            if !self.is_used(access.root) {
                let first = self.when_made(&run.catalog, access.root);
                self.used[access.root].extend(first);
            }
            let stays = &mut self.used[access.root];
            if stays.last().is_none_or(|last| last.place != place) {
                let ran = run.commands[command].span();
                let at_ns = ran.map_or(run.call_of(command).end_ns, |ran| ran.start_ns);
                let since_ns = at_ns.max(stays.last().map_or(0, |last| last.since_ns));
                stays.push(BufferLocation { since_ns, place });
            }
        }
    }

    pub(super) fn last_two(&self) -> Self {
        let used = self.used.map(|all| all[all.len().saturating_sub(2)..].to_vec());
        Self { used, from_ns: self.from_ns }
    }

    pub(super) fn forget(&mut self, is_gone: impl Fn(MemoryIndex) -> bool) {
        self.used.forget(is_gone);
    }
}
