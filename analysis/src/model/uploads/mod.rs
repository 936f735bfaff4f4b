//! Whether each upload brought its device anything new.
//!
//! Only fingerprints can tell that. Addresses alone make an upload suspect, and equal bytes speak
//! only for the input of this run.

mod checks;
mod judge;

pub(crate) use self::checks::{Checks, Needless, Proof};
pub(crate) use self::judge::uploads;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};

/// Why an upload is needless. Each has its own fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Waste {
    /// It puts back what was read from there, and is still there.
    Returned,
    /// It brings what was read from another buffer on the same device.
    Relayed,
    /// The device holds it from an earlier upload.
    Repeated,
    /// It equals the last upload to that range, which a kernel may have overwritten since.
    Restored,
    /// It ends a mapping for writing in which nothing was written.
    Unmapped,
}

/// What the fingerprints say of one upload.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Verdict {
    Needless {
        waste: Waste,
        same_bytes: u64,
        /// The data is all zeros, or at rest, and so would be equal whatever the host does with it.
        may_be_chance: bool,
        /// Only a sample of the bytes was compared.
        is_sample: bool,
    },
    Needed,
    /// It has no fingerprint, or what it would be compared with has none. Its addresses may still
    /// suggest a waste, and the share of its bytes that this concerns.
    Unchecked {
        suspicion: Option<(Waste, f64)>,
    },
}

/// What uploads from one line of a program have in common, even if their buffers come from a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub device: DeviceIndex,
    pub offset_bytes: u64,
    pub bytes: u64,
    pub follows_read: bool,
}

/// A read whose bytes an upload takes back to the same device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub read: CommandIndex,
    /// The share of the read that has gone back, with this upload.
    pub share_of_read: f64,
}

pub(crate) struct Upload {
    pub command: CommandIndex,
    pub shape: Shape,
    pub memory: MemoryIndex,
    pub sources: Vec<Source>,
    /// An earlier upload went to the same range.
    pub has_forerunner: bool,
    pub verdict: Verdict,
}
