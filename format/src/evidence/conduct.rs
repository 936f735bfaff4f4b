//! Evidence of how a program behaved, for the faults that its calls alone do not show.

use serde::{Deserialize, Serialize};

use crate::{EventId, ObjectId, ThreadId};

/// What the [`crate::Fact::StuckCall`] of this thread was waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awaiting {
    /// Of `clFinish`, or of a blocking command.
    pub queue: Option<ObjectId>,
    /// One event of its list: a user event where there is one, and else the last.
    pub event: Option<EventId>,
    /// The length of that list, up to 255.
    pub event_count: u8,
    /// The call was made inside a callback.
    pub is_in_callback: bool,
}

/// The last time at which `record` saw the process running, which is just before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastSeen;

/// A signal ended the process. That of the program which `record` started is a [`crate::Exit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiedOf {
    pub signal: i32,
}

/// What a kernel's source does through each of its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParameterUses {
    pub kernel: ObjectId,
    pub uses: Vec<ParameterUse>,
}

/// Each says that the source has such a statement, and not that a launch runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ParameterUse {
    pub loads: bool,
    pub stores: bool,
    pub has_atomics: bool,
    /// The pointer goes where it could not be followed, so it may do more.
    pub escapes: bool,
}

/// Whether a kernel's result can depend on the size of its work-groups. A kernel whose source is
/// unknown, or leaves that in doubt, has no such record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupDependence {
    pub kernel: ObjectId,
    /// The kernel, or a function that it reaches, uses the ids or sizes of groups, local memory, a
    /// barrier or fence, a function of a work-group or sub-group, assembly, or a required size.
    pub depends: bool,
}

/// What a kernel may do apart from using its arguments, by its program's source. A kernel has this
/// record only where one of these holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SideEffects {
    pub kernel: ObjectId,
    pub prints: bool,
    /// Such variables last from launch to launch, until the program is built anew.
    pub has_global_variables: bool,
}

/// A thread set an argument, another thread gave it another value, and the first then launched the
/// kernel. The record spans the time from the first setting to the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverwrittenArgument {
    pub launch: EventId,
    pub kernel: ObjectId,
    pub index: u32,
    pub overwritten_by: ThreadId,
}

impl OverwrittenArgument {
    /// A kernel has no more of these records.
    pub const MAX_RECORDS: u32 = 1000;
}

/// The host memory that the non-blocking write `earlier` was given held other bytes when its thread
/// enqueued `later` from it, and that thread had made no blocking call in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedSource {
    pub earlier: EventId,
    pub later: EventId,
}

impl ChangedSource {
    /// A thread has no more of these records.
    pub const MAX_RECORDS: u32 = 1000;
}

/// The program's destructor callback for this memory object or context began. It tells the program
/// that every command which used the object has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destroyed {
    pub object: ObjectId,
}

/// How many more references to events this thread has been given than it has released. It is
/// written at each new extreme, in steps of a 64th, and on the way back from one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventBalance {
    pub references: i64,
    /// A few of the events that the program holds.
    pub examples: Vec<EventId>,
}
