//! Evidence of what a kernel's parameters take.

use serde::{Deserialize, Serialize};

use crate::{AccessMode, ObjectId};

/// From the source of a kernel that the driver did not describe. Its launches were recorded without
/// this knowledge, and `CallTable::apply_roles` completes them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredRoles {
    pub kernel: ObjectId,
    pub roles: Vec<Role>,
}

/// Of one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// A buffer, image or pipe.
    Memory(AccessMode),
    /// Anything else.
    Value,
    Unknown,
}

impl Role {
    /// What a kernel may do through this parameter, with an object whose flags allow `by_flags`.
    pub fn limit(self, by_flags: AccessMode) -> AccessMode {
        match (self, by_flags) {
            (Self::Memory(AccessMode::Read), _) => AccessMode::Read,
            (Self::Memory(declared), AccessMode::Unknown) => declared,
            _ => by_flags,
        }
    }

    pub fn takes_memory(self) -> Option<bool> {
        (self != Self::Unknown).then_some(self != Self::Value)
    }
}
