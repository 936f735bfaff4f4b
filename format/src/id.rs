//! Identities inside one traced process. Drivers reuse handles, so handles are never stored.

use serde::{Deserialize, Serialize};

/// A platform, device, context, queue, memory object, program, kernel or command buffer.
/// One counter serves all kinds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct ObjectId(pub u32);

/// A host thread, numbered from 0 in order of first OpenCL call. Never reused.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct ThreadId(pub u32);

/// A call stack. 0 stands for none.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct StackId(pub u32);

/// Something that can be waited for: a command or a user event.
///
/// A command is named by the thread that enqueued it (the upper 24 bits) and by how many commands
/// that thread had recorded before, so threads share no counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventId(pub u64);

const ORDINAL_BITS: u32 = 40;
const ORDINAL_MASK: u64 = (1 << ORDINAL_BITS) - 1;
const USER_EVENT_THREAD: u32 = (1 << 24) - 1;

impl EventId {
    /// The most threads that one process can record.
    pub const MAX_THREADS: u32 = USER_EVENT_THREAD;
    /// The most commands that one thread can record.
    pub const MAX_COMMANDS: u64 = ORDINAL_MASK;
    /// An event whose origin the recorder did not see, such as one made from a GL fence.
    pub const UNKNOWN: Self = Self(u64::MAX);

    pub fn command(thread: ThreadId, ordinal: u64) -> Self {
        Self(u64::from(thread.0) << ORDINAL_BITS | ordinal & ORDINAL_MASK)
    }

    pub fn user(object: ObjectId) -> Self {
        Self::command(ThreadId(USER_EVENT_THREAD), object.0.into())
    }

    pub fn as_command(self) -> Option<(ThreadId, u64)> {
        let thread = (self.0 >> ORDINAL_BITS) as u32;
        (thread != USER_EVENT_THREAD).then_some((ThreadId(thread), self.0 & ORDINAL_MASK))
    }

    pub fn as_user(self) -> Option<ObjectId> {
        match self.as_command() {
            Some(_) => None,
            None => u32::try_from(self.0 & ORDINAL_MASK).ok().map(ObjectId),
        }
    }
}
