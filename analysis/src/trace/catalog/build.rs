//! Turns each process's facts into catalog entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::{self as format, Fact, Malformed, ObjectId, ThreadId};
use rustc_hash::FxHashMap;

use super::{
    Build, Catalog, Context, Device, Kernel, Lifetime, Memory, Object, Process, Program, Queue,
    Resolver, StuckCall, Thread,
};
use crate::base::table::{MemoryIndex, ProcessIndex, Table, TableIndex};

/// Sub-devices and views nest at most this deep, which also rules out cycles.
const MAX_NESTING: usize = 32;
const MEMORY_CYCLE: Malformed = Malformed("its sub-buffers form a cycle");

/// What a file says about one process.
#[derive(Default)]
pub(crate) struct ProcessFacts {
    pub info: format::Process,
    pub facts: Vec<Fact>,
    pub commands_by_thread: BTreeMap<ThreadId, u64>,
    pub shift_ns: i64,
}

fn described_object(fact: &Fact) -> Option<ObjectId> {
    match fact {
        Fact::Platform(format::Platform { id, .. })
        | Fact::Device(format::Device { id, .. })
        | Fact::CommandBuffer(format::CommandBuffer { id, .. })
        | Fact::UserEvent { id, .. } => Some(*id),
        _ => leakable_object(fact).map(|(id, _)| id),
    }
}

/// The id and the creation time of an object of a kind that a program can leak.
fn leakable_object(fact: &Fact) -> Option<(ObjectId, u64)> {
    match fact {
        Fact::Context(format::Context { id, created_ns, .. })
        | Fact::Queue(format::Queue { id, created_ns, .. })
        | Fact::Memory(format::Memory { id, created_ns, .. })
        | Fact::Program(format::Program { id, created_ns, .. })
        | Fact::Kernel(format::Kernel { id, created_ns, .. }) => Some((*id, *created_ns)),
        _ => None,
    }
}

impl Catalog {
    /// With `strict`, nothing was lost, and so an id that names nothing is an error.
    pub(crate) fn build(processes: Vec<ProcessFacts>, strict: bool) -> Result<Self, Malformed> {
        let mut catalog = Self::default();
        for process in processes {
            catalog.add_process(process, strict)?;
        }
        catalog.builds.sort_by_key(|build| (build.process, build.begin_ns));
        catalog.label_devices();
        catalog.label_kernels();
        Ok(catalog)
    }

    fn add_process(&mut self, mut source: ProcessFacts, strict: bool) -> Result<(), Malformed> {
        let index = ProcessIndex::new(self.processes.len());
        let mut process = Process {
            recorded_command_line: source.info.command_line.clone(),
            info: source.info,
            shift_ns: source.shift_ns,
            ..Process::default()
        };
        let mut objects = BTreeMap::new();
        let mut released_ns = FxHashMap::default();
        let mut threads = FxHashMap::default();
        let mut others = Vec::new();
        for fact in source.facts {
            if let Fact::CommandBuffer(buffer) = &fact {
                process.command_buffers.note(buffer);
            }
            if let Some(id) = described_object(&fact) {
                objects.insert(id, fact);
                continue;
            }
            match fact {
                Fact::Functions(names) => {
                    process.functions = names.into_iter().map(Arc::from).collect();
                }
                Fact::Thread(thread) => _ = threads.insert(thread.id, thread),
                Fact::Released { id, at_ns } => _ = released_ns.insert(id, at_ns),
                Fact::Stack { id, frames } => {
                    _ = process.stacks.insert(id, self.stacks.push(frames))
                }
                Fact::StuckCall { thread, .. } => {
                    source.commands_by_thread.entry(thread).or_default();
                    others.push(fact);
                }
                _ => others.push(fact),
            }
        }
        for (id, commands) in source.commands_by_thread {
            let format::Thread { os_id, name, .. } = threads.remove(&id).unwrap_or_default();
            let previous = self.threads.last();
            let first_command_id = previous.map_or(0, |last| last.first_command_id + last.commands);
            if first_command_id > 1 << 60 {
                return Err(Malformed("it claims an absurd number of commands"));
            }
            let thread =
                Thread { process: index, os_id, name, first_command_id, commands, active: None };
            process.threads.insert(id, self.threads.push(thread));
        }
        process.objects = self.number_objects(&objects);

        let ids = Resolver { process: &process, strict };
        let first_device = self.devices.len();
        let first_queue = self.queues.len();
        let first_memory = self.memories.len();
        let mut lifetimes = Vec::new();
        for (id, fact) in objects {
            let lifetime = |created_ns| Lifetime {
                created_ns: ids.time(created_ns),
                released_ns: released_ns.get(&id).map(|&at_ns| ids.time(at_ns)),
            };
            if let Some((_, created_ns)) = leakable_object(&fact) {
                lifetimes.push((process.objects[&id], lifetime(created_ns)));
            }
            self.add_object(index, ids, fact, lifetime)?;
        }
        self.link_devices(first_device)?;
        self.mark_shared_cores(first_device, process.info.host_cpus);
        for queue in &mut self.queues.items[first_queue..] {
            queue.forwards |= queue.device.is_some_and(|device| self.devices[device].forwards);
        }
        for memory in self.memories.indexes().skip(first_memory) {
            self.find_root(memory)?;
        }
        for fact in others {
            self.add_build_or_stuck_call(index, ids, fact)?;
        }
        self.processes.push(Process { lifetimes, ..process });
        Ok(())
    }

    /// The index that each object is about to get, so that objects can name later ones.
    fn number_objects(&self, objects: &BTreeMap<ObjectId, Fact>) -> FxHashMap<ObjectId, Object> {
        fn after<I: TableIndex, T>(table: &Table<I, T>, earlier: usize) -> I {
            I::new(table.len() + earlier)
        }
        let mut counts = FxHashMap::default();
        let numbered = objects.iter().map(|(&id, fact)| {
            let count: &mut usize = counts.entry(std::mem::discriminant(fact)).or_default();
            let object = match fact {
                Fact::Platform(_) => Object::Platform(after(&self.platforms, *count)),
                Fact::Device(_) => Object::Device(after(&self.devices, *count)),
                Fact::Context(_) => Object::Context(after(&self.contexts, *count)),
                Fact::Queue(_) => Object::Queue(after(&self.queues, *count)),
                Fact::Memory(_) => Object::Memory(after(&self.memories, *count)),
                Fact::Program(_) => Object::Program(after(&self.programs, *count)),
                Fact::Kernel(_) => Object::Kernel(after(&self.kernels, *count)),
                Fact::UserEvent { .. } => Object::UserEvent(after(&self.user_events, *count)),
                _ => Object::CommandBuffer,
            };
            *count += 1;
            (id, object)
        });
        numbered.collect()
    }

    /// `lifetime` gives the object's lifetime from the time at which it was made.
    fn add_object(
        &mut self,
        process: ProcessIndex,
        ids: Resolver,
        fact: Fact,
        lifetime: impl Fn(u64) -> Lifetime,
    ) -> Result<(), Malformed> {
        match fact {
            Fact::Platform(platform) => _ = self.platforms.push(platform),
            Fact::Device(info) => {
                self.devices.push(Device {
                    process,
                    platform: ids.platform(info.platform)?,
                    parent: ids.device(info.parent.unwrap_or_default())?,
                    children: Vec::new(),
                    label: String::new(),
                    forwards: false,
                    clock: None,
                    shares_cores: false,
                    constant_stamps: false,
                    info,
                });
            }
            Fact::Context(context) => {
                self.contexts.push(Context { devices: ids.devices(&context.devices)? });
            }
            Fact::Queue(queue) => {
                self.queues.push(Queue {
                    process,
                    context: ids.context(queue.context)?,
                    device: ids.device(queue.device.unwrap_or_default())?,
                    out_of_order: queue.properties & format::Queue::OUT_OF_ORDER != 0,
                    profiling: queue.properties & format::Queue::PROFILING != 0,
                    forwards: queue.device.is_none(),
                    lifetime: lifetime(queue.created_ns),
                });
            }
            Fact::Memory(memory) => {
                let index = MemoryIndex::new(self.memories.len());
                let (parent, offset_bytes) = memory.parent.unwrap_or_default();
                let parent = ids.memory(parent)?;
                if parent == Some(index) {
                    return Err(MEMORY_CYCLE);
                }
                let is_only_copied = memory.flags & format::Memory::COPY_HOST_PTR != 0;
                self.memories.push(Memory {
                    host_address: if is_only_copied { None } else { memory.address },
                    context: ids.context(memory.context)?,
                    kind: memory.kind,
                    flags: memory.flags,
                    size_bytes: memory.size_bytes,
                    root: parent.unwrap_or(index),
                    root_offset_bytes: if parent.is_some() { offset_bytes } else { 0 },
                    lifetime: lifetime(memory.created_ns),
                });
            }
            Fact::Program(format::Program { context, content_hash, .. }) => {
                self.programs.push(Program { context: ids.context(context)?, content_hash });
            }
            Fact::Kernel(kernel) => {
                let multiples = kernel.group_multiples.into_iter();
                let multiples = multiples
                    .filter_map(|(device, multiple)| Some((ids.device(device).ok()??, multiple)));
                self.kernels.push(Kernel {
                    name: kernel.name.into(),
                    program: ids.program(kernel.program).ok().flatten(),
                    parameters: kernel.parameters,
                    group_multiples: multiples.collect(),
                });
            }
            Fact::UserEvent { created_ns, .. } => _ = self.user_events.push(lifetime(created_ns)),
            _ => {}
        }
        Ok(())
    }

    fn link_devices(&mut self, first_device: usize) -> Result<(), Malformed> {
        for index in self.devices.indexes().skip(first_device) {
            if self.ancestry(index).nth(MAX_NESTING).is_some() {
                return Err(Malformed("its sub-devices form a cycle"));
            }
            let device = &mut self.devices[index];
            device.forwards = device.platform.is_some_and(|at| self.platforms[at].forwards);
            if let Some(parent) = device.parent {
                self.devices[parent].children.push(index);
            }
        }
        Ok(())
    }

    fn mark_shared_cores(&mut self, first_device: usize, host_cpus: u32) {
        let devices = &mut self.devices.items[first_device..];
        let on_cores = |device: &Device| {
            device.info.kind == format::DeviceKind::Cpu
                && device.children.is_empty()
                && !device.forwards
        };
        let units = devices.iter().filter(|device| on_cores(device));
        let units: u64 = units.map(|device| u64::from(device.info.compute_units)).sum();
        for device in devices.iter_mut().filter(|device| on_cores(device)) {
            device.shares_cores =
                host_cpus > 0 && device.info.compute_units >= host_cpus && units > host_cpus.into();
        }
    }

    /// Moves the memory's `root` from its parent up to the object that owns the storage.
    fn find_root(&mut self, index: MemoryIndex) -> Result<(), Malformed> {
        for _ in 0..MAX_NESTING {
            let parent = self.memories[index].root;
            let Memory { root, root_offset_bytes, .. } = self.memories[parent];
            if root == parent {
                return Ok(());
            }
            if root == index {
                break;
            }
            let memory = &mut self.memories[index];
            memory.root = root;
            memory.root_offset_bytes = memory.root_offset_bytes.saturating_add(root_offset_bytes);
        }
        Err(MEMORY_CYCLE)
    }

    fn add_build_or_stuck_call(
        &mut self,
        process: ProcessIndex,
        ids: Resolver,
        fact: Fact,
    ) -> Result<(), Malformed> {
        match fact {
            Fact::Build(build) => self.builds.push(Build {
                process,
                begin_ns: ids.time(build.begin_ns),
                program: ids.program(build.program)?,
                devices: ids.devices(&build.devices)?,
                recorded_options: build.options.clone(),
                options: build.options,
                result: build.result,
                log: build.log,
            }),
            Fact::StuckCall { thread, function, begin_ns } => self.stuck_calls.push(StuckCall {
                thread: ids.process.threads[&thread],
                function: ids.function(function),
                begin_ns: ids.time(begin_ns),
            }),
            _ => {}
        }
        Ok(())
    }
}
