//! The names of memory objects, where objects were made, and what kernels need.

use clscope_format::{self as format, CreatedAt, FirstBinding, ReadError};
use rustc_hash::FxHashMap;

use super::Source;
use crate::base::table::*;
use crate::trace::catalog::Catalog;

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
    /// Another has the same name, size and source line.
    has_twin: bool,
}

#[derive(Debug, Default)]
pub(super) struct ObjectEvidence {
    memories: FxHashMap<MemoryIndex, Origin>,
    resources: FxHashMap<(KernelIndex, DeviceIndex), format::KernelResources>,
}

impl ObjectEvidence {
    pub fn read(&mut self, source: &mut Source) -> Result<(), ReadError> {
        let ids = source.ids();
        source.each(|_, _, FirstBinding { memory, kernel, parameter }| {
            if let (Ok(Some(memory)), Ok(Some(kernel))) = (ids.memory(memory), ids.kernel(kernel)) {
                self.memories
                    .entry(memory)
                    .or_default()
                    .parameter
                    .get_or_insert((kernel, parameter));
            }
        })?;
        source.each(|_, _, CreatedAt { object, stack }| {
            if let Ok(Some(memory)) = ids.memory(object) {
                self.memories.entry(memory).or_default().stack =
                    ids.process.stacks.get(&stack).copied();
            }
        })?;
        source.each(|_, _, told: format::KernelResources| {
            if let (Ok(Some(kernel)), Ok(Some(device))) =
                (ids.kernel(told.kernel), ids.device(told.device))
            {
                self.resources.insert((kernel, device), told);
            }
        })
    }

    pub fn finish(&mut self, catalog: &Catalog) {
        let mut lines = FxHashMap::default();
        let mut alike = FxHashMap::<_, Vec<&mut bool>>::default();
        for (&memory, origin) in &mut self.memories {
            let line = origin
                .stack
                .map(|own| lines.entry(own).or_insert_with(|| catalog.source_line(own)).clone());
            let key = (origin.name(catalog), catalog.memories[memory].size_bytes, line.flatten());
            alike.entry(key).or_default().push(&mut origin.has_twin);
        }
        alike
            .into_values()
            .filter(|all| all.len() > 1)
            .flatten()
            .for_each(|has_twin| *has_twin = true);
    }
}

impl Origin {
    fn name<'a>(&self, catalog: &'a Catalog) -> Option<&'a str> {
        let (kernel, position) = self.parameter?;
        let parameter = catalog.kernels[kernel].parameters.get(position as usize)?;
        Some(parameter.name.trim()).filter(|name| !name.is_empty())
    }
}

impl Catalog {
    fn origin(&self, memory: MemoryIndex) -> Origin {
        self.extras().objects.memories.get(&memory).copied().unwrap_or_default()
    }

    /// The first kernel parameter that it was bound to, as the program spelled it.
    pub fn memory_name(&self, memory: MemoryIndex) -> Option<&str> {
        self.origin(memory).name(self)
    }

    /// Where the program made it, with `--stacks`.
    pub fn memory_stack(&self, memory: MemoryIndex) -> Option<StackIndex> {
        self.origin(memory).stack
    }

    /// Whether only its number tells it from another.
    pub(in crate::trace::catalog) fn memory_has_twin(&self, memory: MemoryIndex) -> bool {
        self.origin(memory).has_twin
    }

    pub fn kernel_resources(&self, kernel: KernelIndex, device: DeviceIndex) -> KernelResources {
        // A program that was built for a device runs on its sub-devices too.
        let resources = &self.extras().objects.resources;
        let told = self.ancestry(device).find_map(|own| resources.get(&(kernel, own)));
        let multiples = &self.kernels[kernel].group_multiples;
        let multiple =
            self.ancestry(device).find_map(|own| multiples.iter().find(|(at, _)| *at == own));
        KernelResources {
            max_group_size: told.and_then(|told| told.max_group_size),
            preferred_group_multiple: multiple.map(|&(_, multiple)| multiple),
            local_bytes: told.and_then(|told| told.local_bytes),
            private_bytes: told.and_then(|told| told.private_bytes),
        }
    }
}
