//! The names of memory objects, where objects were made, and what kernels need.

use std::collections::BTreeMap;

use clscope_format::{self as format, CreatedAt, FirstBinding, MappedBothWays};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::folded::Interned;
use crate::base::table::{DeviceIndex, KernelIndex, MemoryIndex, StackIndex};
use crate::trace::catalog::Catalog;
use crate::trace::catalog::source::Source;

/// What a kernel needs of one device. Each is `None` where the driver did not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct KernelResources {
    pub max_group_size: Option<u64>,
    pub preferred_group_multiple: Option<u32>,
    /// What the kernel declares; `local` arguments come on top.
    pub local_bytes: Option<u64>,
    /// Of each work item.
    pub private_bytes: Option<u64>,
}

/// What a memory object is known by, besides its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Origin {
    /// Of like kernels, this names the first.
    parameter: Option<(KernelIndex, u32)>,
    stack: Option<StackIndex>,
}

#[derive(Debug, Default)]
pub(super) struct ObjectEvidence {
    memories: Interned<MemoryIndex, Origin>,
    /// The origins and sizes of the memory objects that share their name, size and source line with
    /// another.
    twins: FxHashSet<(Origin, u64)>,
    resources: Interned<KernelIndex, BTreeMap<DeviceIndex, KernelResources>>,
    /// The objects that own the storage of those that a map asked both to read and to write.
    mapped_both_ways: FxHashSet<MemoryIndex>,
}

impl ObjectEvidence {
    pub fn read(&mut self, source: &Source) {
        let ids = source.ids;
        for FirstBinding { memory, kernel, parameter } in source.evidence() {
            if let (Ok(Some(memory)), Ok(Some(kernel))) = (ids.memory(memory), ids.kernel(kernel)) {
                let mut origin = self.origin(memory);
                origin
                    .parameter
                    .get_or_insert((source.catalog.kernels.first_alike(kernel), parameter));
                self.memories.set(memory, origin);
            }
        }
        for CreatedAt { object, stack } in source.evidence() {
            if let Ok(Some(memory)) = ids.memory(object) {
                let stack = ids.process.stacks.get(&stack).copied();
                self.memories.set(memory, Origin { stack, ..self.origin(memory) });
            }
        }
        for MappedBothWays { memory } in source.evidence() {
            if let Ok(Some(memory)) = ids.memory(memory) {
                self.mapped_both_ways.insert(source.catalog.root_of(memory));
            }
        }
        for told in source.evidence::<format::KernelResources>() {
            if let Ok(Some(kernel)) = ids.kernel(told.kernel)
                && let Ok(Some(device)) = ids.device(told.device)
            {
                let resources = KernelResources {
                    max_group_size: told.max_group_size,
                    preferred_group_multiple: None,
                    local_bytes: told.local_bytes,
                    private_bytes: told.private_bytes,
                };
                let mut by_device = self.resources.get(kernel).cloned().unwrap_or_default();
                by_device.insert(device, resources);
                self.resources.set(kernel, by_device);
            }
        }
    }

    fn origin(&self, memory: MemoryIndex) -> Origin {
        self.memories.get(memory).copied().unwrap_or_default()
    }
}

impl Catalog {
    pub(super) fn find_twins(&mut self) {
        let mut counts = FxHashMap::<_, u32>::default();
        for (index, memory) in self.memories.entries() {
            if let Some(&origin) = self.extras.objects.memories.get(index) {
                *counts.entry((origin, memory.size_bytes)).or_default() += 1;
            }
        }
        let mut lines = FxHashMap::default();
        let labelled = counts.keys().map(|&(origin, size_bytes)| {
            let line = origin.stack.and_then(|stack| {
                lines.entry(stack).or_insert_with(|| self.source_line(stack)).clone()
            });
            ((self.parameter_name(origin), size_bytes, line), (origin, size_bytes))
        });
        let by_label = labelled.into_group_map().into_values();
        let alike = by_label.filter(|alike| alike.len() > 1 || counts[&alike[0]] > 1);
        self.extras.objects.twins = alike.flatten().collect();
    }

    fn origin(&self, memory: MemoryIndex) -> Origin {
        self.extras.objects.origin(memory)
    }

    /// The first kernel parameter that it was bound to, as the program spelled it.
    pub fn memory_name(&self, memory: MemoryIndex) -> Option<&str> {
        self.parameter_name(self.origin(memory))
    }

    fn parameter_name(&self, origin: Origin) -> Option<&str> {
        let (kernel, position) = origin.parameter?;
        let parameter = self.kernels[kernel].parameters.get(position as usize)?;
        Some(parameter.name.trim()).filter(|name| !name.is_empty())
    }

    /// Where the program made it, with `--stacks`.
    pub fn memory_stack(&self, memory: MemoryIndex) -> Option<StackIndex> {
        self.origin(memory).stack
    }

    /// Whether a map of this storage for writing also asked to read. Traces of early releases never say so.
    pub(crate) fn is_mapped_both_ways(&self, root: MemoryIndex) -> bool {
        self.extras.objects.mapped_both_ways.contains(&root)
    }

    /// Whether only its number tells it from another.
    pub(in crate::trace::catalog) fn memory_has_twin(&self, memory: MemoryIndex) -> bool {
        self.extras.objects.twins.contains(&(self.origin(memory), self.memories[memory].size_bytes))
    }

    pub(crate) fn kernel_resources(
        &self,
        kernel: KernelIndex,
        device: DeviceIndex,
    ) -> KernelResources {
        // A program that was built for a device runs on its sub-devices too.
        let resources = self.extras.objects.resources.get(kernel);
        let told = self.ancestry(device).find_map(|ancestor| resources?.get(&ancestor));
        let multiples = &self.kernels[kernel].group_multiples;
        let multiple = self
            .ancestry(device)
            .find_map(|ancestor| multiples.iter().find(|(at, _)| *at == ancestor));
        KernelResources {
            preferred_group_multiple: multiple.map(|&(_, multiple)| multiple),
            ..told.copied().unwrap_or_default()
        }
    }
}
