//! Where each buffer lives, and so the transfers that no event shows.
//!
//! Drivers move buffers between the host and devices by themselves. Following every access tells
//! when a command needs bytes that live elsewhere. A transfer is inferred only if time also went
//! missing: in a slow enqueue call, or between the command being ready and starting.

pub(super) mod fetch;
mod locations;
pub(super) mod tracker;

pub(crate) use self::locations::Locations;
pub use self::locations::{BufferLocation, Place};
use crate::base::span::Span;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::trace::run::{Direction, Run};

/// A move of data that the driver made by itself. Its time is an estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InferredTransfer {
    /// The command that needed the data.
    pub command: CommandIndex,
    pub memory: MemoryIndex,
    pub from: Place,
    pub to: Place,
    pub bytes: u64,
    pub span: Span,
    /// It lay inside the enqueue call, and not in the wait before the command's start.
    pub in_call: bool,
    /// The buffer had not been on any device before.
    pub first_upload: bool,
}

impl InferredTransfer {
    pub fn direction(&self) -> Direction {
        match (self.from, self.to) {
            (Place::Host, _) => Direction::HostToDevice,
            (_, Place::Host) => Direction::DeviceToHost,
            _ => Direction::DeviceToDevice,
        }
    }

    /// The devices that the data left or reached.
    pub fn devices(&self, run: &Run) -> impl Iterator<Item = DeviceIndex> + use<> {
        let running = run.operation(self.command).device;
        let memory_owner = running.and_then(|device| run.catalog.own_memory(device));
        [self.from, self.to].into_iter().filter_map(move |place| match place {
            Place::Host => None,
            // The wait counts for a sub-device, though the memory is its parent's.
            Place::Device(device) if Some(device) == memory_owner => running,
            Place::Device(device) => Some(device),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Migration {
    pub command: CommandIndex,
    pub from: DeviceIndex,
}

#[derive(Debug, Default)]
pub struct Residency {
    /// Sorted by command.
    pub transfers: Vec<InferredTransfer>,
    /// The timed migrations whose data lay on another device. Sorted by command.
    pub(crate) migrations: Vec<Migration>,
    pub(crate) stays: Locations,
    /// Following the buffers ran out of its budget, so later transfers are missing.
    pub(crate) cut_short: bool,
}

impl Residency {
    /// The device from which a timed migration took its data, if from any.
    pub(crate) fn source_of_migration(&self, command: CommandIndex) -> Option<DeviceIndex> {
        let position = self.migrations.binary_search_by_key(&command, |moved| moved.command);
        Some(self.migrations[position.ok()?].from)
    }

    /// The transfers inferred for one command.
    pub(crate) fn transfers_for(&self, command: CommandIndex) -> &[InferredTransfer] {
        let rest = &self.transfers
            [self.transfers.partition_point(|transfer| transfer.command < command)..];
        &rest[..rest.partition_point(|transfer| transfer.command == command)]
    }
}
