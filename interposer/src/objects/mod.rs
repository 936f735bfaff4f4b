//! What the recorder knows of the program's objects.
//!
//! Each kind has two ways into its table: its creation, and its adoption when the driver accepts a
//! handle whose creation we did not see.

mod command_buffer;
mod context;
mod device;
mod event;
mod kernel;
mod kernel_state;
mod memory;
mod pci;
mod program;
mod queue;
mod region;
mod table;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::ObjectId;
pub use command_buffer::CommandBuffer;
pub use context::Context;
pub use device::{Device, Platform};
pub use event::{Event, Events, Release};
pub use kernel::Kernel;
pub use memory::{Memory, rect_access};
pub use program::{Content, Program};
pub use queue::{Queue, Requested};
pub use region::{Mapping, Regions};
pub use table::{Cache, Life, Object, Table};

#[derive(Default)]
pub struct Objects {
    last_id: AtomicU32,
    pub platforms: Table<Platform>,
    pub devices: Table<Device>,
    pub contexts: Table<Context>,
    pub queues: Table<Queue>,
    pub memory: Table<Memory>,
    pub programs: Table<Program>,
    pub kernels: Table<Kernel>,
    pub command_buffers: Table<CommandBuffer>,
    pub events: Events,
    pub regions: Regions,
}

impl Objects {
    /// Id 0 is left for an owner that the driver does not name.
    pub fn next_id(&self) -> ObjectId {
        ObjectId(self.last_id.fetch_add(1, Relaxed).wrapping_add(1))
    }
}

/// One thread's view of the tables that every launch needs.
#[derive(Default)]
pub struct Caches {
    pub queues: Cache<Queue>,
    pub memory: Cache<Memory>,
    pub kernels: Cache<Kernel>,
}
