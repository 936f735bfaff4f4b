//! The rare records: what the objects of a process are, and what happened to the recording.
//!
//! Facts may come in any order, and after the calls that name them. Where two describe one object,
//! the later holds. Variant and field order is the encoding.

use serde::{Deserialize, Serialize};

use crate::{Command, ObjectId, StackId, ThreadId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact {
    Process(Process),
    /// The names that [`crate::Call::function`] indexes.
    Functions(Vec<String>),
    Thread(Thread),
    Platform(Platform),
    Device(Device),
    Context(Context),
    Queue(Queue),
    Memory(Memory),
    Program(Program),
    Build(Build),
    Kernel(Kernel),
    UserEvent {
        id: ObjectId,
        context: ObjectId,
        created_ns: u64,
    },
    CommandBuffer(CommandBuffer),
    /// The program gave up its last reference.
    Released {
        id: ObjectId,
        at_ns: u64,
    },
    /// Innermost frame first, starting at the program's call into OpenCL.
    Stack {
        id: StackId,
        frames: Vec<Frame>,
    },
    /// A call that had not returned when the process ended.
    StuckCall {
        thread: ThreadId,
        function: u16,
        begin_ns: u64,
    },
    /// Records are missing, which makes the trace incomplete. A sentence for the user.
    Loss(String),
    /// How the program that `record` started ended.
    Exit(Exit),
}

/// One process image: `fork` and `exec` each start a new one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub command_line: Vec<String>,
    pub host: String,
    /// Processes with the same boot id share `CLOCK_MONOTONIC`.
    pub boot_id: String,
    /// The same instant on `CLOCK_MONOTONIC` and on the wall clock.
    pub monotonic_ns: u64,
    pub wall_ns: u64,
    /// The `N` of `--sample N`; 0 or 1 where every command is timed.
    pub sample_every: u32,
    /// Processors that the process may run on; 0 where unknown.
    pub host_cpus: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub id: ThreadId,
    pub os_id: u32,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub id: ObjectId,
    pub name: String,
    pub vendor: String,
    pub version: String,
    /// Runs nothing itself, and hands each command to another platform, as SOCL does.
    pub forwards: bool,
}

/// A device that the program used, or that a query offered to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub id: ObjectId,
    pub platform: ObjectId,
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub driver_version: String,
    pub kind: DeviceKind,
    pub parent: Option<ObjectId>,
    /// How a sub-device was split off, in words: "equally, 2 compute units".
    pub partition: Option<String>,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub max_work_group_size: u64,
    pub memory_bytes: u64,
    /// Works on host memory: `CL_DEVICE_HOST_UNIFIED_MEMORY`, or a CPU.
    pub unified_memory: bool,
    /// `0000:3b:00.0`, where the driver tells.
    pub pci_address: Option<String>,
    /// The raw rate of the PCI Express link in one direction, where the system tells.
    pub link_bytes_per_second: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeviceKind {
    Cpu,
    Gpu,
    Accelerator,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub id: ObjectId,
    pub devices: Vec<ObjectId>,
    pub created_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    pub id: ObjectId,
    pub context: ObjectId,
    /// `None` where the platform picks a device for each command.
    pub device: Option<ObjectId>,
    /// The `cl_command_queue_properties` that the program asked for.
    pub properties: u64,
    pub created_ns: u64,
}

impl Queue {
    pub const OUT_OF_ORDER: u64 = 1;
    pub const PROFILING: u64 = 2;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    pub id: ObjectId,
    pub context: ObjectId,
    pub kind: MemoryKind,
    /// `cl_mem_flags`.
    pub flags: u64,
    pub size_bytes: u64,
    /// The object whose storage a sub-buffer or image shares, and the offset in it.
    pub parent: Option<(ObjectId, u64)>,
    /// The program's host pointer, or the address of an SVM or USM allocation.
    pub address: Option<u64>,
    pub created_ns: u64,
}

impl Memory {
    pub const WRITE_ONLY: u64 = 1 << 1;
    pub const READ_ONLY: u64 = 1 << 2;
    pub const USE_HOST_PTR: u64 = 1 << 3;
    pub const ALLOC_HOST_PTR: u64 = 1 << 4;
    pub const COPY_HOST_PTR: u64 = 1 << 5;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MemoryKind {
    #[default]
    Buffer,
    /// `size` is width, height and depth or array length, each at least 1.
    Image {
        size: [u64; 3],
        element_bytes: u32,
    },
    Pipe,
    Svm,
    UsmHost,
    UsmDevice,
    UsmShared,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub id: ObjectId,
    pub context: ObjectId,
    pub origin: ProgramOrigin,
    /// Of the source, binary or IL, which is not stored. 0 where unknown.
    pub content_hash: u64,
    pub content_bytes: u64,
    pub created_ns: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramOrigin {
    Source,
    Binary,
    Il,
    BuiltIn,
    Linked,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub program: ObjectId,
    /// The devices that it was built for.
    pub devices: Vec<ObjectId>,
    /// As the program passed them, but for the [values of macros](crate::privacy).
    pub options: String,
    pub result: i32,
    /// Kept where the build failed.
    pub log: Option<String>,
    /// Equal to the `begin_ns` of the call.
    pub begin_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub id: ObjectId,
    pub program: ObjectId,
    pub name: String,
    /// Empty where the declaration could not be learned.
    pub parameters: Vec<Parameter>,
    /// `CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE` on each device that tells.
    pub group_multiples: Vec<(ObjectId, u32)>,
    pub created_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    /// As OpenCL spells it: `float*`, `uint`.
    pub type_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandBuffer {
    pub id: ObjectId,
    pub commands: Vec<Command>,
    pub created_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The path of the executable or library, and the address within it.
    pub module: String,
    pub address: u64,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// The [`Frame::module`] of an interpreter's frames, which have names and no address.
pub const PYTHON_MODULE: &str = "[python]";
pub const JAVA_MODULE: &str = "[java]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}
