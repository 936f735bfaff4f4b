//! Evidence of what a call that failed was given.
//!
//! These are facts, and no reason: which condition of the specification they break is worked out
//! when the trace is read.

use serde::{Deserialize, Serialize};

use crate::{Argument, EventId, ObjectId};

/// The parameters of the failed call that began at this time, and the limits that bear on them. Of
/// calls that fail again and again in one way, only the first ones have such a record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub given: Vec<Given>,
}

impl Refusal {
    /// Of one function with one error code. A program that fails in a loop then costs no more than one
    /// that does not.
    pub const MAX_RECORDS: u32 = 64;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Given {
    Handle(PassedHandle),
    /// Its events follow as handles.
    EventList {
        count: u32,
        is_null: bool,
    },
    Dimensions(u32),
    /// Unused dimensions are 1. `None` for a null pointer.
    WorkSizes {
        global: Option<[u64; 3]>,
        local: Option<[u64; 3]>,
    },
    /// What a launched kernel's arguments were, up to the last one that was set.
    Arguments(Vec<Argument>),
    /// For `clSetKernelArg`.
    Argument {
        index: u32,
        size_bytes: u64,
        is_null: bool,
        /// Whether the parameter is a buffer, image or pipe, where its declaration is known.
        takes_memory: Option<bool>,
    },
    /// Bytes of a buffer.
    Range {
        memory: ObjectId,
        offset_bytes: u64,
        size_bytes: u64,
    },
    /// A box in a buffer, in bytes, or in an image, in pixels and with no pitches.
    Region {
        memory: ObjectId,
        origin: [u64; 3],
        size: [u64; 3],
        pitches_bytes: [u64; 2],
    },
    /// A pointer that must not be null was, by its name in the specification.
    Null(String),
    /// What the host asked to do with the content.
    HostAccess {
        reads: bool,
        writes: bool,
    },
    PatternBytes(u64),
    /// The pointer to unmap is not among the object's mappings.
    NotMapped,
    /// `size_bytes` is `None` for an image.
    NewMemory {
        flags: u64,
        size_bytes: Option<u64>,
        has_host_pointer: bool,
    },
    /// The width, height and depth asked for, and the largest that a device of the context takes.
    ImageSize {
        size: [u64; 3],
        largest: [u64; 3],
    },
    /// The name asked for, and those that the program has, where the driver tells.
    KernelName {
        name: String,
        offered: Option<Vec<String>>,
    },
    EventStatus(i32),
    Limit(Limit, u64),
    /// From `reqd_work_group_size`.
    RequiredLocalSize([u64; 3]),
    LargestLocalSize([u64; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedHandle {
    /// What the function takes there.
    pub kind: HandleKind,
    /// Its place in a list, or the index of a kernel's argument.
    pub position: Option<u32>,
    pub identity: Identity,
    pub context: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HandleKind {
    Device,
    Context,
    Queue,
    Memory,
    Program,
    Kernel,
    Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    Null,
    /// The recorder never saw it made, or has forgotten it since its release.
    Unknown,
    /// An object that the program holds, perhaps of another kind than the function takes.
    Held(ObjectId),
    Released(ObjectId),
    Event(EventId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    KernelParameters,
    /// `CL_KERNEL_WORK_GROUP_SIZE`.
    KernelGroupItems,
    /// What the kernel needs, with the arguments that it has.
    KernelLocalBytes,
    DeviceLocalBytes,
    /// The highest `CL_DEVICE_MAX_MEM_ALLOC_SIZE` in the context.
    AllocationBytes,
    /// The lowest `CL_DEVICE_MEM_BASE_ADDR_ALIGN` in the context, in bytes.
    AlignmentBytes,
}
