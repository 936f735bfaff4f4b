//! The names of memory objects, where objects were made, and what kernels need.

use clscope_format::{self as format, CreatedAt, FirstBinding};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::table::{DeviceIndex, KernelIndex, MemoryIndex, StackIndex};
use crate::trace::catalog::Catalog;
use crate::trace::catalog::source::Source;

/// What a kernel needs of one device. Each is `None` where the driver did not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct KernelResources {
    pub max_group_size: Option<u64>,
    pub preferred_group_multiple: Option<u32>,
    /// What the kernel declares; `local` arguments come on top.
    pub local_bytes: Option<u64>,
    /// Of each work item.
    pub private_bytes: Option<u64>,
}

/// What a memory object is known by, besides its number.
#[derive(Clone, Copy, Debug, Default)]
struct Origin {
    parameter: Option<(KernelIndex, u32)>,
    stack: Option<StackIndex>,
}

#[derive(Debug, Default)]
pub(super) struct ObjectEvidence {
    memories: FxHashMap<MemoryIndex, Origin>,
    /// The memory objects that share their name, size and source line with another.
    twins: FxHashSet<MemoryIndex>,
    resources: FxHashMap<(KernelIndex, DeviceIndex), format::KernelResources>,
}

impl ObjectEvidence {
    pub fn read(&mut self, source: &Source) {
        let ids = source.ids;
        for FirstBinding { memory, kernel, parameter } in source.evidence() {
            if let (Ok(Some(memory)), Ok(Some(kernel))) = (ids.memory(memory), ids.kernel(kernel)) {
                let origin = self.memories.entry(memory).or_default();
                origin.parameter.get_or_insert((kernel, parameter));
            }
        }
        for CreatedAt { object, stack } in source.evidence() {
            if let Ok(Some(memory)) = ids.memory(object) {
                let origin = self.memories.entry(memory).or_default();
                origin.stack = ids.process.stacks.get(&stack).copied();
            }
        }
        for told in source.evidence::<format::KernelResources>() {
            if let Ok(Some(kernel)) = ids.kernel(told.kernel)
                && let Ok(Some(device)) = ids.device(told.device)
            {
                self.resources.insert((kernel, device), told);
            }
        }
    }
}

impl Catalog {
    pub(super) fn find_twins(&mut self) {
        let mut lines = FxHashMap::default();
        let keyed = self.extras.objects.memories.iter().map(|(&memory, origin)| {
            let line = origin.stack.and_then(|stack| {
                lines.entry(stack).or_insert_with(|| self.source_line(stack)).clone()
            });
            ((self.memory_name(memory), self.memories[memory].size_bytes, line), memory)
        });
        let alike = keyed.into_group_map().into_values().filter(|alike| alike.len() > 1);
        self.extras.objects.twins = alike.flatten().collect();
    }

    fn origin(&self, memory: MemoryIndex) -> Origin {
        self.extras.objects.memories.get(&memory).copied().unwrap_or_default()
    }

    /// The first kernel parameter that it was bound to, as the program spelled it.
    pub fn memory_name(&self, memory: MemoryIndex) -> Option<&str> {
        let (kernel, position) = self.origin(memory).parameter?;
        let parameter = self.kernels[kernel].parameters.get(position as usize)?;
        Some(parameter.name.trim()).filter(|name| !name.is_empty())
    }

    /// Where the program made it, with `--stacks`.
    pub fn memory_stack(&self, memory: MemoryIndex) -> Option<StackIndex> {
        self.origin(memory).stack
    }

    /// Whether only its number tells it from another.
    pub(in crate::trace::catalog) fn memory_has_twin(&self, memory: MemoryIndex) -> bool {
        self.extras.objects.twins.contains(&memory)
    }

    pub(crate) fn kernel_resources(
        &self,
        kernel: KernelIndex,
        device: DeviceIndex,
    ) -> KernelResources {
        // A program that was built for a device runs on its sub-devices too.
        let resources = &self.extras.objects.resources;
        let told = self.ancestry(device).find_map(|ancestor| resources.get(&(kernel, ancestor)));
        let multiples = &self.kernels[kernel].group_multiples;
        let multiple = self
            .ancestry(device)
            .find_map(|ancestor| multiples.iter().find(|(at, _)| *at == ancestor));
        KernelResources {
            max_group_size: told.and_then(|told| told.max_group_size),
            preferred_group_multiple: multiple.map(|&(_, multiple)| multiple),
            local_bytes: told.and_then(|told| told.local_bytes),
            private_bytes: told.and_then(|told| told.private_bytes),
        }
    }
}
