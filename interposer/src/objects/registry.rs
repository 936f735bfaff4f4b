//! All the tables of one process.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::ObjectId;

use super::command_buffer::CommandBuffer;
use super::device::{Context, Device, Platform};
use super::kernel::Kernel;
use super::memory::Memory;
use super::pins::Pins;
use super::program::Program;
use super::queue::Queue;
use super::region::Regions;
use super::routine::Routines;
use super::semaphores::Semaphores;
use super::table::{Cache, Table};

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
    pub semaphores: Semaphores,
    pub pins: Pins,
    pub regions: Regions,
}

impl Objects {
    /// Id 0 is left for an owner that the driver does not name.
    pub fn next_id(&self) -> ObjectId {
        ObjectId(self.last_id.fetch_add(1, Relaxed).wrapping_add(1))
    }
}

/// One thread's view of the tables that launches, retains and releases need.
#[derive(Default)]
pub struct Caches {
    pub queues: Cache<Queue>,
    pub memory: Cache<Memory>,
    pub kernels: Cache<Kernel>,
    pub devices: Cache<Device>,
    pub contexts: Cache<Context>,
    pub programs: Cache<Program>,
    pub command_buffers: Cache<CommandBuffer>,
    pub routines: Routines,
}
