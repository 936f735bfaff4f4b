//! A command of a script, before and after it is enqueued.

use clscope_format::{
    Access, AccessMode, Argument, Command, CommandKind, EventId, HostMemory, Launch, ObjectId,
    Stamps,
};

/// A command or user event that can be waited for.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    pub event: EventId,
    pub start_ns: u64,
    /// `u64::MAX` for what never ends.
    pub end_ns: u64,
}

impl Handle {
    /// The command's id in a trace with one thread.
    pub fn id(&self) -> u64 {
        self.event.as_command().map_or(u64::MAX, |(_, ordinal)| ordinal)
    }
}

/// A command that is not yet enqueued.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub command: Command,
    pub duration_ns: u64,
    pub waits: Vec<Handle>,
    pub arguments: Vec<Argument>,
    /// Extra time inside the enqueue call, and between being ready and starting.
    pub slow_call_ns: u64,
    pub delay_ns: u64,
    pub status: i32,
    /// What the driver reports in place of the true stamps.
    pub stamps: Option<Stamps>,
}

impl Step {
    pub fn new(queue: ObjectId, kind: CommandKind, duration_ns: u64) -> Self {
        Self {
            command: Command { queue, kind, ..Command::default() },
            duration_ns,
            ..Self::default()
        }
    }

    /// A launch of a million work-items.
    pub fn kernel(queue: ObjectId, kernel: ObjectId, duration_ns: u64) -> Self {
        let mut step = Self::new(queue, CommandKind::Kernel, duration_ns);
        let global = [1 << 20, 1, 1];
        step.command.launch = Some(Launch { kernel, dimensions: 1, global, ..Launch::default() });
        step
    }

    /// A write from, or a read into, pinned host memory at an address that only this buffer uses.
    pub fn transfer(
        queue: ObjectId,
        kind: CommandKind,
        memory: ObjectId,
        bytes: u64,
        ns: u64,
    ) -> Self {
        let mode = if kind == CommandKind::Read { AccessMode::Read } else { AccessMode::Write };
        let mut step = Self::new(queue, kind, ns).touching(memory, mode, 0..bytes);
        step.command.bytes = Some(bytes);
        step.host(u64::from(memory.0) << 32, true)
    }

    pub fn touching(
        mut self,
        memory: ObjectId,
        mode: AccessMode,
        bytes: std::ops::Range<u64>,
    ) -> Self {
        let offset_bytes = bytes.start;
        let length_bytes = bytes.end - bytes.start;
        self.command.accesses.push(Access { memory, mode, offset_bytes, length_bytes, rect: None });
        self
    }

    pub fn host(mut self, address: u64, pinned: bool) -> Self {
        self.command.host = Some(HostMemory { address, pinned });
        self
    }

    pub fn range(mut self, offset: u64, global: u64, local: Option<u64>) -> Self {
        if let Some(launch) = &mut self.command.launch {
            launch.offset[0] = offset;
            launch.global[0] = global;
            launch.local = local.map(|local| [local, 1, 1]);
        }
        self
    }

    pub fn after(mut self, handle: Handle) -> Self {
        self.waits.push(handle);
        self
    }

    pub fn blocking(mut self) -> Self {
        self.command.blocking = true;
        self
    }
}
