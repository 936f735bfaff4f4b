//! Reads the facts about contexts, queues, memory, programs, kernels and user events.
//!
//! There can be millions, so none is kept. A first reading notes which ids there are, and a second
//! describes each object once all have their indexes.

use clscope_format::{self as format, Fact, Malformed, ObjectId};

use super::objects::{ObjectsBuilder, ObjectsById};
use super::{Catalog, Context, Kernel, Memory, Object, Program, Queue, Resolver};
use crate::base::packed_column::PackedColumn;
use crate::base::table::{
    ContextIndex, DeviceIndex, KernelIndex, MemoryIndex, PlatformIndex, ProcessIndex, ProgramIndex,
    QueueIndex, TableIndex, UserEventIndex,
};

/// Sub-devices and views nest at most this deep, which also rules out cycles.
pub(super) const MAX_NESTING: usize = 32;
pub(super) const CHANGED: Malformed = Malformed("it changed while it was read");
const MEMORY_CYCLE: Malformed = Malformed("its sub-buffers form a cycle");

/// The id of the object that a fact describes, and its kind. Its index is still to be given.
pub(super) fn described_object(fact: &Fact) -> Option<(ObjectId, Object)> {
    Some(match fact {
        Fact::Platform(platform) => (platform.id, Object::Platform(PlatformIndex(0))),
        Fact::Device(device) => (device.id, Object::Device(DeviceIndex(0))),
        Fact::Context(context) => (context.id, Object::Context(ContextIndex(0))),
        Fact::Queue(queue) => (queue.id, Object::Queue(QueueIndex(0))),
        Fact::Memory(memory) => (memory.id, Object::Memory(MemoryIndex(0))),
        Fact::Program(program) => (program.id, Object::Program(ProgramIndex(0))),
        Fact::Kernel(kernel) => (kernel.id, Object::Kernel(KernelIndex(0))),
        Fact::UserEvent { id, .. } => (*id, Object::UserEvent(UserEventIndex(0))),
        Fact::CommandBuffer(buffer) => (buffer.id, Object::CommandBuffer),
        _ => return None,
    })
}

#[derive(Default)]
pub(super) struct AllObjects {
    contexts: ObjectsBuilder<ContextIndex, Context>,
    queues: ObjectsBuilder<QueueIndex, Queue>,
    memories: ObjectsBuilder<MemoryIndex, Memory>,
    programs: ObjectsBuilder<ProgramIndex, Program>,
    kernels: ObjectsBuilder<KernelIndex, Kernel>,
    user_events: ObjectsBuilder<UserEventIndex, ()>,
    /// The parent of each memory object, or the object itself; and after [`Self::finish`], its root.
    roots: PackedColumn,
}

impl AllObjects {
    /// Gives a process's objects their indexes, in the order of their ids.
    pub fn number(&mut self, kinds: &ObjectsById, catalog: &Catalog) -> ObjectsById {
        let mut platforms = (catalog.platforms.len()..).map(PlatformIndex::new);
        let mut devices = (catalog.devices.len()..).map(DeviceIndex::new);
        let mut numbered = ObjectsById::default();
        for (id, kind) in kinds.iter() {
            let object = match kind {
                Object::Platform(_) => platforms.next().map_or(kind, Object::Platform),
                Object::Device(_) => devices.next().map_or(kind, Object::Device),
                Object::Context(_) => Object::Context(self.contexts.reserve_index()),
                Object::Queue(_) => Object::Queue(self.queues.reserve_index()),
                Object::Memory(_) => Object::Memory(self.memories.reserve_index()),
                Object::Program(_) => Object::Program(self.programs.reserve_index()),
                Object::Kernel(_) => Object::Kernel(self.kernels.reserve_index()),
                Object::UserEvent(_) => Object::UserEvent(self.user_events.reserve_index()),
                Object::CommandBuffer => kind,
            };
            numbered.insert(id, object);
        }
        numbered
    }

    /// `catalog` has the process's devices. Facts about no such object are passed over.
    pub fn add(
        &mut self,
        fact: Fact,
        process: ProcessIndex,
        ids: Resolver,
        catalog: &Catalog,
    ) -> Result<(), Malformed> {
        if let Fact::Released { id, at_ns } = fact {
            self.release(ids.process.object(id), ids.time(at_ns));
            return Ok(());
        }
        let object = described_object(&fact).and_then(|(id, _)| ids.process.object(id));
        match (fact, object) {
            (Fact::Context(fact), Some(Object::Context(index))) => {
                let context = Context { devices: ids.devices(&fact.devices)? };
                self.contexts.describe(index, ids.time(fact.created_ns), context);
            }
            (Fact::Queue(fact), Some(Object::Queue(index))) => {
                let device = ids.device(fact.device.unwrap_or_default())?;
                let queue = Queue {
                    process,
                    context: ids.context(fact.context)?,
                    device,
                    out_of_order: fact.properties & format::Queue::OUT_OF_ORDER != 0,
                    profiling: fact.properties & format::Queue::PROFILING != 0,
                    forwards: fact.device.is_none()
                        || device.is_some_and(|device| catalog.devices[device].forwards),
                };
                self.queues.describe(index, ids.time(fact.created_ns), queue);
            }
            (Fact::Memory(fact), Some(Object::Memory(index))) => {
                self.add_memory(index, &fact, ids)?
            }
            (Fact::Program(fact), Some(Object::Program(index))) => {
                let context = ids.context(fact.context)?;
                let program = Program { context, content_hash: fact.content_hash };
                self.programs.describe(index, ids.time(fact.created_ns), program);
            }
            (Fact::Kernel(fact), Some(Object::Kernel(index))) => {
                let multiples = fact.group_multiples.into_iter();
                let multiples = multiples
                    .filter_map(|(device, multiple)| Some((ids.device(device).ok()??, multiple)));
                let kernel = Kernel {
                    name: fact.name.into(),
                    program: ids.program(fact.program).ok().flatten(),
                    parameters: fact.parameters,
                    group_multiples: multiples.collect(),
                };
                self.kernels.describe(index, ids.time(fact.created_ns), kernel);
            }
            (Fact::UserEvent { created_ns, .. }, Some(Object::UserEvent(index))) => {
                self.user_events.describe(index, ids.time(created_ns), ());
            }
            _ => {}
        }
        Ok(())
    }

    fn add_memory(
        &mut self,
        index: MemoryIndex,
        fact: &format::Memory,
        ids: Resolver,
    ) -> Result<(), Malformed> {
        let (parent, offset_bytes) = fact.parent.unwrap_or_default();
        let parent = ids.memory(parent)?;
        if parent == Some(index) {
            return Err(MEMORY_CYCLE);
        }
        // An earlier fact may have given it a parent.
        if parent.is_some() || self.parent(index).is_some() {
            self.roots.set(index.position(), parent.unwrap_or(index).0.into());
        }
        let is_only_copied = fact.flags & format::Memory::COPY_HOST_PTR != 0;
        let memory = Memory {
            host_address: if is_only_copied { None } else { fact.address },
            context: ids.context(fact.context)?,
            kind: fact.kind,
            flags: fact.flags,
            size_bytes: fact.size_bytes,
            root_offset_bytes: if parent.is_some() { offset_bytes } else { 0 },
        };
        self.memories.describe(index, ids.time(fact.created_ns), memory);
        Ok(())
    }

    fn release(&mut self, object: Option<Object>, at_ns: i64) {
        match object {
            Some(Object::Context(index)) => self.contexts.release(index, at_ns),
            Some(Object::Queue(index)) => self.queues.release(index, at_ns),
            Some(Object::Memory(index)) => self.memories.release(index, at_ns),
            Some(Object::Program(index)) => self.programs.release(index, at_ns),
            Some(Object::Kernel(index)) => self.kernels.release(index, at_ns),
            Some(Object::UserEvent(index)) => self.user_events.release(index, at_ns),
            _ => {}
        }
    }

    fn parent(&self, index: MemoryIndex) -> Option<MemoryIndex> {
        let parent = MemoryIndex(self.roots.get(index.position())? as u32);
        (parent != index).then_some(parent)
    }

    /// Follows a view's parents up to the object that owns the storage.
    fn find_root(&mut self, index: MemoryIndex) -> Result<(), Malformed> {
        let Some(mut root) = self.parent(index) else { return Ok(()) };
        let descriptions = &self.memories.descriptions;
        let mut memory = descriptions.get(index).ok_or(CHANGED)?.clone();
        for _ in 0..MAX_NESTING {
            let Some(parent) = self.parent(root) else {
                self.roots.set(index.position(), root.0.into());
                self.memories.descriptions.set(index, memory);
                return Ok(());
            };
            let offset_bytes = descriptions.get(root).ok_or(CHANGED)?.root_offset_bytes;
            memory.root_offset_bytes = memory.root_offset_bytes.saturating_add(offset_bytes);
            root = parent;
        }
        Err(MEMORY_CYCLE)
    }

    pub fn finish(mut self, catalog: &mut Catalog) -> Result<(), Malformed> {
        for position in 0..self.memories.len() {
            self.find_root(MemoryIndex::new(position))?;
        }
        catalog.contexts = self.contexts.finish().ok_or(CHANGED)?;
        catalog.queues = self.queues.finish().ok_or(CHANGED)?;
        catalog.memories = self.memories.finish().ok_or(CHANGED)?;
        catalog.programs = self.programs.finish().ok_or(CHANGED)?;
        catalog.kernels = self.kernels.finish().ok_or(CHANGED)?;
        catalog.user_events = self.user_events.finish().ok_or(CHANGED)?;
        catalog.roots = self.roots;
        Ok(())
    }
}
