//! Everything in a trace that is not a call or a command: who ran, on what, with which objects.

mod build;
mod build_objects;
mod conduct;
mod coverage;
mod extras;
mod helpers;
mod kernel_names;
mod labels;
mod objects;
mod overhead;
mod pacing;
mod privacy;
mod resolver;
mod roles;
mod source;
mod title;
mod user_frame;

use std::sync::{Arc, OnceLock};

use clscope_format::{self as format, EventId, KeptArguments, LeadIn, ReadError, Reader};
use rustc_hash::FxHashMap;

pub(crate) use self::build::ProcessFacts;
use self::conduct::Conduct;
pub(crate) use self::conduct::{HeldEvents, OverwrittenArgument};
use self::coverage::Coverage;
use self::extras::Extras;
pub(crate) use self::extras::{Blocks, Likeness};
pub use self::extras::{HostFunctions, KernelResources, NamedRange};
use self::helpers::Helpers;
use self::kernel_names::KernelNames;
pub use self::kernel_names::demangled;
use self::objects::{Objects, ObjectsById};
pub(crate) use self::overhead::TracingCost;
use self::pacing::Pacing;
pub(crate) use self::privacy::MacroValues;
pub(crate) use self::resolver::Resolver;
use self::source::Source;
pub(crate) use self::user_frame::SiteCosts;
pub use self::user_frame::{CallSite, SourceSite};
use crate::base::packed_column::PackedColumn;
use crate::base::span::Span;
use crate::base::table::{
    ContextIndex, DeviceIndex, KernelIndex, MemoryIndex, PlatformIndex, ProcessIndex, ProgramIndex,
    QueueIndex, StackIndex, Table, TableIndex, ThreadIndex, UserEventIndex,
};
use crate::trace::clock::ClockFit;

#[derive(Debug, Default)]
pub struct Catalog {
    pub processes: Table<ProcessIndex, Process>,
    /// Sorted by process.
    pub threads: Table<ThreadIndex, Thread>,
    pub platforms: Table<PlatformIndex, format::Platform>,
    pub devices: Table<DeviceIndex, Device>,
    pub contexts: Objects<ContextIndex, Context>,
    pub queues: Objects<QueueIndex, Queue>,
    pub memories: Objects<MemoryIndex, Memory>,
    pub programs: Objects<ProgramIndex, Program>,
    /// Sorted by process, then by time.
    pub builds: Vec<Build>,
    pub kernels: Objects<KernelIndex, Kernel>,
    pub(crate) user_events: Objects<UserEventIndex, ()>,
    /// See [`Self::root_of`].
    roots: PackedColumn,
    pub stacks: Table<StackIndex, Vec<format::Frame>>,
    pub(crate) stuck_calls: Vec<StuckCall>,
    /// How each program that `record` started ended.
    pub exits: Vec<format::Exit>,
    kernel_names: KernelNames,
    /// Found when first asked for, which is after the last stack has been read.
    helpers: OnceLock<Helpers>,
    extras: Extras,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifetime {
    pub created_ns: i64,
    pub released_ns: Option<i64>,
}

impl Lifetime {
    /// It never ends for an object that was not released.
    pub(crate) fn span(self) -> Span {
        Span::new(self.created_ns, self.released_ns.unwrap_or(i64::MAX))
    }
}

#[derive(Debug, Default)]
pub struct Process {
    /// Its command line has arguments only where the user asked to keep them.
    pub info: format::Process,
    recorded_command_line: Vec<String>,
    pub(crate) keeps_arguments: bool,
    lead_in: Option<LeadIn>,
    /// Added to the process's host times, this gives the trace's clock.
    pub(crate) shift_ns: i64,
    pub(crate) pacing: Pacing,
    coverage: Coverage,
    command_buffers: roles::CommandBuffers,
    conduct: Conduct,
    pub(crate) functions: Vec<Arc<str>>,
    objects: ObjectsById,
    pub(crate) stacks: FxHashMap<format::StackId, StackIndex>,
    pub(crate) threads: FxHashMap<format::ThreadId, ThreadIndex>,
}

impl Process {
    /// When the trace's clock read 0, in nanoseconds since 1970 on this process's wall clock.
    pub fn wall_origin_ns(&self) -> i64 {
        (self.info.wall_ns.wrapping_sub(self.info.monotonic_ns) as i64).wrapping_sub(self.shift_ns)
    }

    /// A time of the trace, as this process's records have it in the file.
    fn file_ns(&self, trace_ns: i64) -> u64 {
        trace_ns.saturating_sub(self.shift_ns).max(0) as u64
    }

    pub(crate) fn object(&self, id: format::ObjectId) -> Option<Object> {
        self.objects.get(id)
    }

    /// Resolves an id that names nothing to `None`, and not to an error.
    pub(crate) fn lenient_ids(&self) -> Resolver<'_> {
        Resolver { process: self, strict: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Platform(PlatformIndex),
    Device(DeviceIndex),
    Context(ContextIndex),
    Queue(QueueIndex),
    Memory(MemoryIndex),
    Program(ProgramIndex),
    Kernel(KernelIndex),
    UserEvent(UserEventIndex),
    CommandBuffer,
}

#[derive(Debug)]
pub struct Thread {
    pub process: ProcessIndex,
    pub os_id: u32,
    pub name: String,
    /// The thread's commands have the ids from `first_command_id` on.
    pub(crate) first_command_id: u64,
    pub commands: u64,
    /// From its first call to its last. `None` where no call of it returned.
    pub(crate) active: Option<Span>,
}

#[derive(Debug)]
pub struct Device {
    pub process: ProcessIndex,
    pub platform: Option<PlatformIndex>,
    pub parent: Option<DeviceIndex>,
    /// Its sub-devices.
    pub children: Vec<DeviceIndex>,
    /// The name, made printable and different from every other device's.
    pub label: String,
    /// Stands for real devices on a platform that forwards its commands, such as SOCL.
    pub forwards: bool,
    /// `None` where no command has usable timestamps.
    pub clock: Option<ClockFit>,
    /// It can fill every processor of the host, and another device runs on them too.
    pub(crate) shares_cores: bool,
    /// The driver gives every command the same timestamps.
    pub(crate) constant_stamps: bool,
    /// The ids in it are those of the file, and are no indexes.
    pub info: format::Device,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    pub devices: Vec<DeviceIndex>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Queue {
    pub process: ProcessIndex,
    pub context: Option<ContextIndex>,
    /// `None` where the platform picks a device for each command.
    pub device: Option<DeviceIndex>,
    pub out_of_order: bool,
    /// The program asked for timestamps itself.
    pub profiling: bool,
    /// Its commands run again on another queue, and totals count them there.
    pub forwards: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub context: Option<ContextIndex>,
    pub kind: format::MemoryKind,
    pub flags: u64,
    pub size_bytes: u64,
    /// From the start of [`Catalog::root_of`] it.
    pub(crate) root_offset_bytes: u64,
    /// Where the program itself sees its bytes: of an allocation, or with `CL_MEM_USE_HOST_PTR`.
    pub(crate) host_address: Option<u64>,
}

impl Memory {
    /// An SVM or USM allocation.
    pub(crate) fn is_pointer(&self) -> bool {
        use format::MemoryKind::{Buffer, Image, Pipe};
        !matches!(self.kind, Buffer | Image { .. } | Pipe)
    }

    /// Whether the host may use its storage with no command.
    pub(crate) fn is_shared_with_host(&self) -> bool {
        self.is_pointer() || self.flags & clscope_format::Memory::USE_HOST_PTR != 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub context: Option<ContextIndex>,
    pub content_hash: u64,
}

#[derive(Debug)]
pub struct Build {
    pub process: ProcessIndex,
    pub begin_ns: i64,
    pub program: Option<ProgramIndex>,
    pub devices: Vec<DeviceIndex>,
    /// Unless the user asked to keep them, the values of each macro are numbered: `-DN=#1`.
    pub options: String,
    /// As the trace has them. They may be secret, so they are for the user's own screen.
    pub recorded_options: String,
    pub result: i32,
    pub log: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// As the program spelled it; pass it through [`crate::base::units::printable`] to show it.
    pub name: Arc<str>,
    /// `None` where the trace does not hold the program that the kernel was made from.
    pub program: Option<ProgramIndex>,
    pub parameters: Vec<format::Parameter>,
    pub group_multiples: Vec<(DeviceIndex, u32)>,
}

/// A call that had not returned when its process ended.
#[derive(Debug)]
pub struct StuckCall {
    pub thread: ThreadIndex,
    pub function: Arc<str>,
    pub begin_ns: i64,
}

impl Catalog {
    /// Reads a process's evidence from its file. Returns false where a part is damaged.
    /// [`Self::finish_evidence`] must follow the last process.
    pub(crate) fn read_evidence(
        &mut self,
        process: ProcessIndex,
        file: &Reader,
        number_in_file: u32,
    ) -> Result<bool, ReadError> {
        let mut extras = std::mem::take(&mut self.extras);
        let source = Source::new(self, process, file, number_in_file);
        extras.read(&source);
        let coverage = Coverage::read(&source);
        let conduct = Conduct::read(&source);
        let pacing = Pacing::read(&source);
        let keeps_arguments = source.evidence::<KeptArguments>().next().is_some();
        let lead_in = source.evidence::<LeadIn>().next();
        let is_intact = source.finish()?;
        self.extras = extras;
        let process = &mut self.processes[process];
        process.coverage = coverage;
        process.conduct = conduct;
        process.pacing = pacing;
        process.keeps_arguments = keeps_arguments;
        process.lead_in = lead_in;
        Ok(is_intact)
    }

    /// That of the process which made the trace's first call, where it was recorded from then on.
    pub(crate) fn lead_in(&self) -> Option<LeadIn> {
        let starts = self
            .threads
            .iter()
            .filter_map(|thread| Some((thread.active?.start_ns, thread.process)));
        let first = &self.processes[starts.min()?.1];
        first.lead_in.filter(|_| !first.is_partial())
    }

    pub(crate) fn id_of_command(&self, process: &Process, event: EventId) -> Option<u64> {
        let (thread, ordinal) = event.as_command()?;
        let thread = &self.threads[*process.threads.get(&thread)?];
        (ordinal < thread.commands).then(|| thread.first_command_id + ordinal)
    }

    pub(crate) fn process_of(&self, thread: ThreadIndex) -> &Process {
        &self.processes[self.threads[thread].process]
    }

    /// The object that owns the storage: this one, unless it is a sub-buffer or a view.
    #[inline]
    pub fn root_of(&self, memory: MemoryIndex) -> MemoryIndex {
        self.roots.get(memory.position()).map_or(memory, |root| MemoryIndex(root as u32))
    }

    pub fn owns_storage(&self, memory: MemoryIndex) -> bool {
        self.root_of(memory) == memory
    }

    /// The process's contexts, queues, memory objects, programs and kernels, in the order of their ids.
    pub(crate) fn lifetimes(
        &self,
        process: ProcessIndex,
    ) -> impl Iterator<Item = (Object, Lifetime)> {
        self.processes[process].objects.iter().filter_map(|(_, object)| {
            let lifetime = match object {
                Object::Context(index) => self.contexts.lifetime(index),
                Object::Queue(index) => self.queues.lifetime(index),
                Object::Memory(index) => self.memories.lifetime(index),
                Object::Program(index) => self.programs.lifetime(index),
                Object::Kernel(index) => self.kernels.lifetime(index),
                _ => return None,
            };
            Some((object, lifetime))
        })
    }

    /// Of the kinds that commands name.
    pub(crate) fn object_count(&self) -> usize {
        self.queues.len() + self.memories.len() + self.kernels.len() + self.user_events.len()
    }

    /// How many objects that own storage were alive then in the device's contexts, and their bytes.
    pub(crate) fn live_memory(&self, device: DeviceIndex, at_ns: i64) -> (u64, u64) {
        let has_device = self.contexts.map_distinct(|_, context| context.devices.contains(&device));
        let live = self.memories.entries().filter(|&(index, memory)| {
            self.owns_storage(index)
                && memory.context.is_some_and(|context| has_device[context])
                && self.memories.lifetime(index).span().contains(at_ns)
        });
        live.fold((0, 0), |(count, bytes), (_, memory)| {
            (count + 1, memory.size_bytes.saturating_add(bytes))
        })
    }

    /// The device and the devices that it was split from, innermost first.
    pub fn ancestry(&self, device: DeviceIndex) -> impl Iterator<Item = DeviceIndex> {
        std::iter::successors(Some(device), |&device| self.devices[device].parent)
    }

    /// The device whose memory this one works on; `None` for the host's.
    pub(crate) fn own_memory(&self, device: DeviceIndex) -> Option<DeviceIndex> {
        self.ancestry(device).last().filter(|&root| !self.devices[root].info.unified_memory)
    }

    /// Whether the memory is made again on the real devices behind a platform such as SOCL.
    pub(crate) fn memory_is_forwarded(&self, memory: MemoryIndex) -> bool {
        let devices = self.memories[memory].context.map(|context| &self.contexts[context].devices);
        devices
            .and_then(|devices| devices.first())
            .is_some_and(|&first| self.devices[first].forwards)
    }

    /// The build that a call beginning at `begin_ns` made.
    pub fn build_at(&self, process: ProcessIndex, begin_ns: i64) -> Option<&Build> {
        let key = |build: &Build| (build.process, build.begin_ns);
        self.builds.binary_search_by_key(&(process, begin_ns), key).ok().map(|at| &self.builds[at])
    }
}
