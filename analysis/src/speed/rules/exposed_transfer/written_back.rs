//! Counts uploads of host memory that a read has only just filled. Such an upload needs the result of
//! the kernel before it, so no pipeline can hide it.
//!
//! The same holds where the host gathers a result from several devices, and sends one array to each of
//! the places that it read, as when it averages gradients.

use std::ops::Range;

use clscope_format::CommandKind;

use super::{Context, Transfer};
use crate::base::table::*;

/// An upload is compared with so many of the latest reads.
const MAX_READS: usize = 64;

struct HostMemory {
    process: ProcessIndex,
    addresses: Range<u64>,
    /// Rows with gaps can interleave with others, and share no byte.
    has_gaps: bool,
    /// The object on the device's side.
    memory: Option<MemoryIndex>,
}

impl HostMemory {
    fn of(context: &Context, command: CommandIndex) -> Option<Self> {
        let operation = context.run.operation(command);
        let process = context.catalog.queues[operation.queue].process;
        let has_gaps = context.catalog.host_rows(process, context.run.id(command)).is_some();
        let memory = operation.accesses.first().map(|access| access.memory);
        Some(Self { process, addresses: operation.host_range()?, has_gaps, memory })
    }

    fn shares_bytes_with(&self, other: &Self) -> bool {
        let (own, others) = (&self.addresses, &other.addresses);
        self.process == other.process
            && match self.has_gaps || other.has_gaps {
                true => own.start == others.start,
                false => own.start < others.end && others.start < own.end,
            }
    }
}

#[derive(Default)]
pub(super) struct WrittenBack {
    /// The reads from devices that have run no kernel since.
    reads: Vec<(DeviceIndex, HostMemory)>,
    /// The last upload into an object that had just been read, and whether it has been counted.
    last_reply: Option<(DeviceIndex, HostMemory, bool)>,
    /// The device of each such upload, and how many it got.
    counts: std::collections::BTreeMap<DeviceIndex, u64>,
}

impl WrittenBack {
    pub fn observe(&mut self, context: &Context) {
        if self.reads.is_empty() && context.all_transfers().next().is_none() {
            return;
        }
        for command in context.in_order(|_| true) {
            if let Some(device) = context.kernel_device(command) {
                self.reads.retain(|&(source, _)| source != device);
            } else if let Some(transfer) = context.transfer(command) {
                self.add(context, transfer);
            }
        }
    }

    fn add(&mut self, context: &Context, Transfer { command, device, .. }: Transfer) {
        let Some(memory) = HostMemory::of(context, command) else { return };
        match context.run.operation(command).kind {
            CommandKind::Read if self.reads.len() < MAX_READS => self.reads.push((device, memory)),
            CommandKind::Write if self.reads.iter().any(|own| own.1.shares_bytes_with(&memory)) => {
                *self.counts.entry(device).or_default() += 1;
            }
            CommandKind::Write if self.reads.iter().any(|own| own.1.memory == memory.memory) => {
                self.add_reply(device, memory);
            }
            _ => {}
        }
    }

    fn add_reply(&mut self, device: DeviceIndex, memory: HostMemory) {
        let twin = self.last_reply.take().filter(|(other_device, other, _)| {
            *other_device != device && other.addresses == memory.addresses
        });
        if let Some((other_device, _, is_counted)) = twin {
            *self.counts.entry(other_device).or_default() += u64::from(!is_counted);
            *self.counts.entry(device).or_default() += 1;
        }
        self.last_reply = Some((device, memory, twin.is_some()));
    }

    pub fn count(&self, device: DeviceIndex) -> u64 {
        self.counts.get(&device).copied().unwrap_or(0)
    }
}
