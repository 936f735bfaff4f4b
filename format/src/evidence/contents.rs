//! Evidence of the bytes that transfers carried.

use serde::{Deserialize, Serialize};

use crate::{EventId, ObjectId};

/// Hashes of the host's side of a transfer, block by block. Rows with gaps are hashed as if they had
/// none. The hashes are keyed with a secret of the process, which is not stored, so they say only
/// which blocks of that process were equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub subject: Fingerprinted,
    pub bytes: u64,
    /// The blocks are aligned within the memory object, so that transfers of different parts of it
    /// can be compared. The first and the last may therefore be shorter.
    pub block_bytes: u64,
    pub first_block_bytes: u64,
    pub hashes: Vec<u64>,
}

/// A fingerprint of a transfer that was too large for the budget. Each hash covers only the start of
/// its block, so it can show that bytes changed, and never that they did not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampledFingerprint {
    pub fingerprint: Fingerprint,
    /// Of each block.
    pub hashed_bytes: u64,
}

/// Which bytes a [`Fingerprint`] is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fingerprinted {
    /// The source of a write or an unmap, during its call.
    Sent(EventId),
    /// The source of a non-blocking write again, as the program first learned that it had ended.
    SentAtEnd(EventId),
    /// What a read or a map had delivered, as the program first learned that it had ended.
    Received(EventId),
    /// What the target of a read held before its call.
    Overwritten(EventId),
    /// What `CL_MEM_COPY_HOST_PTR` put into a new object.
    Initial(ObjectId),
}

/// A map asked for `CL_MAP_READ` as well as `CL_MAP_WRITE`. Its command looks like one for writing alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MappedBothWays {
    pub memory: ObjectId,
}
