//! Which commands stand for each other: those that do the same work on one device, at a like size.

use std::sync::Arc;

use clscope_format::CommandKind;

use crate::base::table::DeviceIndex;
use crate::trace::run::{Operation, Run};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Work {
    device: Option<DeviceIndex>,
    kind: CommandKind,
    kernel: Option<Arc<str>>,
    is_pinned: bool,
}

impl Work {
    pub fn of(run: &Run, operation: &Operation) -> Self {
        Self {
            device: operation.device,
            kind: operation.kind,
            kernel: operation.launch.map(|launch| run.catalog.kernels[launch.kernel].name.clone()),
            is_pinned: operation.host.is_some_and(|host| host.pinned),
        }
    }
}

/// How closely sizes must agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Size {
    Exactly {
        size: u64,
        local: Option<[u64; 3]>,
    },
    /// Within a factor of two.
    Class(u32),
}

impl Size {
    pub fn exact(operation: &Operation) -> Self {
        let local = operation.launch.and_then(|launch| launch.local);
        Self::Exactly { size: size_of(operation), local }
    }

    pub fn class(operation: &Operation) -> Self {
        Self::Class(size_of(operation).ilog2())
    }
}

/// In work-items or bytes.
pub(super) fn size_of(operation: &Operation) -> u64 {
    operation.launch.map(|launch| launch.work_items()).or(operation.bytes).unwrap_or(1).max(1)
}
