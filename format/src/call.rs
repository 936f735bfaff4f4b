//! The frequent records: API calls, the commands that they enqueue, and their completions.
//!
//! Host times are nanoseconds of `CLOCK_MONOTONIC`. Variant and field order is the encoding.

use serde::{Deserialize, Serialize};

use crate::{EventId, ObjectId, StackId};

/// One API call that returned. A thread's calls are stored in the order in which they returned,
/// so a call comes after the calls nested in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    /// An index into the process's [`crate::Fact::Functions`].
    pub function: u16,
    /// The OpenCL error code; 0 is success.
    pub result: i32,
    pub stack: StackId,
    pub begin_ns: u64,
    pub end_ns: u64,
    /// An encoded [`Detail`]. Equal bytes are stored once, so what changes on every call is kept
    /// out of it.
    pub detail: &'a [u8],
    /// For a kernel launch, the encoded `Vec<`[`Argument`]`>`; otherwise empty.
    pub arguments: &'a [u8],
    /// The wait list, or the events that the [`Detail`] speaks of.
    pub events: &'a [EventId],
}

impl Call<'_> {
    /// The `result` of a failed `clSVMAlloc`, which has no error code. No OpenCL code is positive.
    pub const RETURNED_NULL: i32 = 1;

    /// Whether this call takes its thread's next command ordinal.
    pub fn enqueues(&self) -> bool {
        Detail::is_enqueue(self.detail)
    }
}

/// What a call did.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Detail {
    /// Queued a command. A refused enqueue is [`Detail::Plain`].
    Enqueue(Command),
    /// Nothing that orders work.
    Plain,
    /// Made this object, which a [`crate::Fact`] describes.
    Create(ObjectId),
    /// Built, compiled or linked this program.
    Build(ObjectId),
    /// `clFlush` on this queue.
    Flush(ObjectId),
    /// `clFinish` on this queue.
    Finish(ObjectId),
    /// `clWaitForEvents` on the call's events.
    Wait,
    /// A query told the program that the call's event had ended.
    SawEnd,
    /// Set the status of the call's user event.
    SetUserEvent { status: i32 },
    /// The program's own callback ran, because the call's event had ended. Calls made in the
    /// callback are nested in this one.
    Callback,
}

impl Detail {
    pub(crate) fn is_enqueue(encoded: &[u8]) -> bool {
        encoded.first() == Some(&0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    pub queue: ObjectId,
    pub kind: CommandKind,
    pub blocking: bool,
    /// Sampling left this command without an event, so it has no [`Completion`].
    pub skipped_by_sampling: bool,
    /// The exact size of a transfer, fill, mapping or migration.
    pub bytes: Option<u64>,
    pub launch: Option<Launch>,
    /// The memory touched. A copy lists its source first. A map lists the mode that the program
    /// asked for, and its unmap the same range and mode.
    pub accesses: Vec<Access>,
    /// The host side of a read, write, map or unmap.
    pub host: Option<HostMemory>,
    pub command_buffer: Option<ObjectId>,
}

impl Command {
    /// Sampling skips no launch that is known to last this long: beside it, an event costs little.
    pub const ALWAYS_TIMED_NS: u64 = 100_000;
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub enum CommandKind {
    Kernel,
    NativeKernel,
    Write,
    Read,
    Copy,
    Fill,
    Map,
    Unmap,
    /// To the queue's device. Its accesses read, or write where the content is left undefined.
    Migrate,
    MigrateToHost,
    Marker,
    Barrier,
    CommandBuffer,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: ObjectId,
    pub dimensions: u8,
    /// 0 in unused dimensions.
    pub offset: [u64; 3],
    /// 1 in unused dimensions.
    pub global: [u64; 3],
    /// `None` where the driver chooses.
    pub local: Option<[u64; 3]>,
}

/// Part of a memory object that a command touches. An image is addressed as tightly packed rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub memory: ObjectId,
    pub mode: AccessMode,
    /// From the start of `memory`, not of its parent.
    pub offset_bytes: u64,
    /// The contiguous length: of one row where there is a `rect`.
    pub length_bytes: u64,
    pub rect: Option<Rect>,
}

/// How the row of an [`Access`] repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rect {
    pub rows: u64,
    pub row_pitch_bytes: u64,
    pub slices: u64,
    pub slice_pitch_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AccessMode {
    /// Cannot write: a transfer's source, a `const`, `constant` or `read_only` argument, or a
    /// `CL_MEM_READ_ONLY` object in a kernel.
    Read,
    /// Writes and does not need the old content: a transfer's target, a `write_only` argument, a
    /// `CL_MEM_WRITE_ONLY` object in a kernel, or `CL_MAP_WRITE_INVALIDATE_REGION`.
    Write,
    /// May do both: an argument that is known not to be `const`, or `CL_MAP_WRITE`.
    ReadWrite,
    /// A kernel argument whose declaration could not be learned.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostMemory {
    pub address: u64,
    /// Inside a mapping of a buffer, or a host allocation made by the driver.
    pub pinned: bool,
}

/// The value of one kernel argument at launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    Unset,
    Memory(ObjectId),
    /// A pointer into an SVM or USM allocation.
    Pointer {
        memory: ObjectId,
        offset_bytes: u64,
    },
    Local {
        bytes: u64,
    },
    /// Passed by value, up to [`Argument::MAX_PLAIN_BYTES`] or [`Argument::MAX_KEPT_BYTES`].
    Value(Vec<u8>),
    /// A longer value. The hash tells equal values of one recording from different ones.
    LongValue {
        bytes: u64,
        hash: u64,
    },
}

impl Argument {
    /// The widest scalar. A wider value may be a key.
    pub const MAX_PLAIN_BYTES: usize = 8;
    /// With `--keep-arguments`. Few devices take more for all of a kernel's arguments together.
    pub const MAX_KEPT_BYTES: usize = 4096;
}

/// The end of a command, as the driver reported it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    pub event: EventId,
    /// 0 (`CL_COMPLETE`) or an error code.
    pub status: i32,
    /// A host time by which the command had ended. The tighter, the better the clock fit.
    pub observed_ns: u64,
    pub stamps: Stamps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamps {
    /// QUEUED, SUBMIT, START and END on the device's clock, however odd.
    Read([u64; 4]),
    /// The driver returned an error.
    Refused,
    /// The driver returned success and wrote nothing.
    Untouched,
}
