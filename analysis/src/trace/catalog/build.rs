//! Turns each process's facts into catalog entries.

use std::collections::BTreeMap;

use clscope_format::{self as format, Fact, Malformed, ObjectId, ThreadId};

use super::*;

/// Sub-devices and views nest at most this deep, which also rules out cycles.
const MAX_NESTING: usize = 32;

/// What a file says about one process.
#[derive(Default)]
pub(crate) struct ProcessFacts {
    pub info: format::Process,
    pub facts: Vec<Fact>,
    pub commands_by_thread: BTreeMap<ThreadId, u64>,
    pub shift_ns: i64,
    pub coverage: Coverage,
    pub pacing: PacingRecords,
}

fn described_object(fact: &Fact) -> Option<ObjectId> {
    match fact {
        Fact::Platform(format::Platform { id, .. })
        | Fact::Device(format::Device { id, .. })
        | Fact::Context(format::Context { id, .. })
        | Fact::Queue(format::Queue { id, .. })
        | Fact::Memory(format::Memory { id, .. })
        | Fact::Program(format::Program { id, .. })
        | Fact::Kernel(format::Kernel { id, .. })
        | Fact::CommandBuffer(format::CommandBuffer { id, .. })
        | Fact::UserEvent { id, .. } => Some(*id),
        _ => None,
    }
}

impl Catalog {
    pub(crate) fn build(processes: Vec<ProcessFacts>, strict: bool) -> Result<Self, Malformed> {
        let mut catalog = Self::default();
        for process in processes {
            catalog.add_process(process, strict)?;
        }
        catalog.builds.sort_by_key(|build| (build.process, build.begin_ns));
        catalog.label_devices();
        Ok(catalog)
    }

    fn add_process(&mut self, mut source: ProcessFacts, strict: bool) -> Result<(), Malformed> {
        let index = ProcessIndex::new(self.processes.len());
        let mut process = Process {
            info: source.info,
            shift_ns: source.shift_ns,
            coverage: source.coverage,
            pacing: Pacing::default(),
            extras: None,
            functions: Vec::new(),
            objects: FxHashMap::default(),
            stacks: FxHashMap::default(),
            threads: FxHashMap::default(),
        };
        let (mut objects, mut released) = (BTreeMap::new(), FxHashMap::default());
        let (mut threads, mut others) = (FxHashMap::default(), Vec::new());
        for fact in source.facts {
            match (described_object(&fact), fact) {
                (Some(id), fact) => drop(objects.insert(id, fact)),
                (_, Fact::Functions(names)) => {
                    process.functions = names.into_iter().map(Arc::from).collect();
                }
                (_, Fact::Thread(thread)) => drop(threads.insert(thread.id, thread)),
                (_, Fact::Released { id, at_ns }) => drop(released.insert(id, at_ns)),
                (_, Fact::Stack { id, frames }) => {
                    process.stacks.insert(id, self.stacks.push(frames));
                }
                (_, fact) => {
                    if let Fact::StuckCall { thread, .. } = fact {
                        source.commands_by_thread.entry(thread).or_default();
                    }
                    others.push(fact);
                }
            }
        }
        for (id, commands) in source.commands_by_thread {
            let format::Thread { os_id, name, .. } = threads.remove(&id).unwrap_or_default();
            let previous = self.threads.last();
            let first_command_id = previous.map_or(0, |last| last.first_command_id + last.commands);
            if first_command_id > 1 << 60 {
                return Err(Malformed("it claims an absurd number of commands"));
            }
            let thread = Thread { process: index, os_id, name, first_command_id, commands };
            process.threads.insert(id, self.threads.push(thread));
        }
        self.number_commands(&mut process);
        process.pacing = source.pacing.resolve(Resolver { process: &process, strict });
        process.objects = self.number_objects(&objects);
        process.number_kernel_uses();
        process.note_lifetimes(&objects, &released);
        let resolver = Resolver { process: &process, strict };
        self.add_objects(index, resolver, objects, &released)?;
        for fact in others {
            self.add_happening(index, resolver, fact)?;
        }
        self.processes.push(process);
        Ok(())
    }

    /// The index that each object is about to get, so that objects can name later ones.
    fn number_objects(&self, objects: &BTreeMap<ObjectId, Fact>) -> FxHashMap<ObjectId, Object> {
        let mut added = FxHashMap::default();
        let numbered = objects.iter().map(|(&id, fact)| {
            let earlier: &mut usize = added.entry(std::mem::discriminant(fact)).or_default();
            *earlier += 1;
            fn next<I: TableIndex, T>(table: &Table<I, T>, added: usize) -> I {
                I::new(table.len() + added - 1)
            }
            let object = match fact {
                Fact::Platform(_) => Object::Platform(next(&self.platforms, *earlier)),
                Fact::Device(_) => Object::Device(next(&self.devices, *earlier)),
                Fact::Context(_) => Object::Context(next(&self.contexts, *earlier)),
                Fact::Queue(_) => Object::Queue(next(&self.queues, *earlier)),
                Fact::Memory(_) => Object::Memory(next(&self.memories, *earlier)),
                Fact::Program(_) => Object::Program(next(&self.programs, *earlier)),
                Fact::Kernel(_) => Object::Kernel(next(&self.kernels, *earlier)),
                Fact::UserEvent { .. } => Object::UserEvent(next(&self.user_events, *earlier)),
                _ => Object::CommandBuffer,
            };
            (id, object)
        });
        numbered.collect()
    }

    fn add_objects(
        &mut self,
        process: ProcessIndex,
        ids: Resolver,
        objects: BTreeMap<ObjectId, Fact>,
        released: &FxHashMap<ObjectId, u64>,
    ) -> Result<(), Malformed> {
        let (first_device, first_queue) = (self.devices.len(), self.queues.len());
        let mut views = Vec::new();
        for (id, fact) in objects {
            let lifetime = |created_ns| Lifetime {
                created_ns: ids.time(created_ns),
                released_ns: released.get(&id).map(|&at_ns| ids.time(at_ns)),
            };
            match fact {
                Fact::Platform(platform) => drop(self.platforms.push(platform)),
                Fact::Device(info) => drop(self.devices.push(Device {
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
                })),
                Fact::Context(context) => {
                    self.contexts.push(Context { devices: ids.devices(&context.devices)? });
                }
                Fact::Queue(queue) => drop(self.queues.push(Queue {
                    process,
                    context: ids.context(queue.context)?,
                    device: ids.device(queue.device.unwrap_or_default())?,
                    out_of_order: queue.properties & format::Queue::OUT_OF_ORDER != 0,
                    profiling: queue.properties & format::Queue::PROFILING != 0,
                    forwards: queue.device.is_none(),
                    lifetime: lifetime(queue.created_ns),
                })),
                Fact::Memory(memory) => {
                    let index = MemoryIndex::new(self.memories.len());
                    let (parent, offset_bytes) = memory.parent.unwrap_or_default();
                    let parent = ids.memory(parent)?;
                    views.extend(parent.map(|_| index));
                    self.memories.push(Memory {
                        context: ids.context(memory.context)?,
                        kind: memory.kind,
                        flags: memory.flags,
                        size_bytes: memory.size_bytes,
                        root: parent.unwrap_or(index),
                        root_offset_bytes: parent.map_or(0, |_| offset_bytes),
                        lifetime: lifetime(memory.created_ns),
                    });
                }
                Fact::Program(program) => drop(self.programs.push(Program {
                    context: ids.context(program.context)?,
                    content_hash: program.content_hash,
                })),
                Fact::Kernel(kernel) => drop(
                    self.kernels.push(Kernel {
                        name: kernel.name.into(),
                        program: ids.program(kernel.program).ok().flatten(),
                        parameters: kernel.parameters,
                        group_multiples: (kernel.group_multiples.into_iter())
                            .filter_map(|(device, multiple)| {
                                Some((ids.device(device).ok()??, multiple))
                            })
                            .collect(),
                    }),
                ),
                Fact::UserEvent { created_ns, .. } => {
                    self.user_events.push(lifetime(created_ns));
                }
                _ => {}
            }
        }
        self.link_devices(first_device)?;
        self.mark_shared_cores(first_device, ids.process.info.host_cpus);
        for queue in &mut self.queues.items[first_queue..] {
            queue.forwards |= queue.device.is_some_and(|device| self.devices[device].forwards);
        }
        views.into_iter().try_for_each(|view| self.find_root(view))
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

    fn find_root(&mut self, view: MemoryIndex) -> Result<(), Malformed> {
        for _ in 0..MAX_NESTING {
            let parent = self.memories[view].root;
            let Memory { root, root_offset_bytes, .. } = self.memories[parent];
            if parent == view {
                break;
            }
            if root == parent {
                return Ok(());
            }
            let memory = &mut self.memories[view];
            memory.root = root;
            memory.root_offset_bytes = memory.root_offset_bytes.saturating_add(root_offset_bytes);
        }
        Err(Malformed("its sub-buffers form a cycle"))
    }

    fn add_happening(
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
