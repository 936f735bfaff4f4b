//! Turns each process's facts into catalog entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::{self as format, ChunkHeader, Fact, Malformed, ObjectId, Reader, ThreadId};
use rustc_hash::FxHashMap;

use super::build_objects::{AllObjects, CHANGED, MAX_NESTING, described_object};
use super::objects::ObjectsById;
use super::roles::CommandBuffers;
use super::{Build, Catalog, Device, Object, Process, Resolver, StuckCall, Thread};
use crate::base::table::{ProcessIndex, TableIndex};

/// What a file says about one process.
#[derive(Default)]
pub(crate) struct ProcessFacts<'a> {
    pub info: format::Process,
    pub commands_by_thread: BTreeMap<ThreadId, u64>,
    pub shift_ns: i64,
    /// Its intact chunks of facts, from which its objects are read.
    pub chunks: Vec<(&'a Reader, &'a ChunkHeader)>,
    kinds: ObjectsById,
    command_buffers: CommandBuffers,
    platforms_and_devices: BTreeMap<ObjectId, Fact>,
    /// Those about no object.
    others: Vec<Fact>,
}

impl ProcessFacts<'_> {
    pub fn add(&mut self, fact: Fact) {
        if let Fact::CommandBuffer(buffer) = &fact {
            self.command_buffers.note(buffer);
        }
        match described_object(&fact) {
            Some((id, kind)) => {
                self.kinds.insert(id, kind);
                if matches!(kind, Object::Platform(_) | Object::Device(_)) {
                    self.platforms_and_devices.insert(id, fact);
                } else {
                    self.platforms_and_devices.remove(&id);
                }
            }
            None if matches!(fact, Fact::Released { .. }) => {}
            None => self.others.push(fact),
        }
    }
}

impl Catalog {
    /// With `strict`, nothing was lost, and so an id that names nothing is an error.
    pub(crate) fn build(processes: Vec<ProcessFacts>, strict: bool) -> Result<Self, Malformed> {
        let mut catalog = Self::default();
        let mut objects = AllObjects::default();
        for process in processes {
            catalog.add_process(process, &mut objects, strict)?;
        }
        objects.finish(&mut catalog)?;
        catalog.builds.sort_by_key(|build| (build.process, build.begin_ns));
        catalog.label_devices();
        catalog.label_kernels();
        Ok(catalog)
    }

    fn add_process(
        &mut self,
        mut source: ProcessFacts,
        objects: &mut AllObjects,
        strict: bool,
    ) -> Result<(), Malformed> {
        let index = ProcessIndex::new(self.processes.len());
        let mut process = Process {
            recorded_command_line: source.info.command_line.clone(),
            info: source.info,
            shift_ns: source.shift_ns,
            command_buffers: source.command_buffers,
            ..Process::default()
        };
        let mut threads = FxHashMap::default();
        let mut others = Vec::new();
        for fact in source.others {
            match fact {
                Fact::Functions(names) => {
                    process.functions = names.into_iter().map(Arc::from).collect();
                }
                Fact::Thread(thread) => _ = threads.insert(thread.id, thread),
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
        process.objects = objects.number(&source.kinds, self);

        let ids = Resolver { process: &process, strict };
        let first_device = self.devices.len();
        for fact in source.platforms_and_devices.into_values() {
            self.add_platform_or_device(index, ids, fact)?;
        }
        self.link_devices(first_device)?;
        self.mark_shared_cores(first_device, process.info.host_cpus);
        for (file, chunk) in source.chunks {
            for fact in file.facts(chunk).map_err(|_| CHANGED)? {
                objects.add(fact, index, ids, self)?;
            }
        }
        for fact in others {
            self.add_build_or_stuck_call(index, ids, fact)?;
        }
        self.processes.push(process);
        Ok(())
    }

    fn add_platform_or_device(
        &mut self,
        process: ProcessIndex,
        ids: Resolver,
        fact: Fact,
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
