//! What the recorder knows of the program's objects. Nothing here asks the driver about them.

mod arguments;
mod command_buffer;
mod device;
mod headers;
mod kernel;
mod memory;
mod pins;
mod program;
mod queue;
mod region;
mod registry;
mod routine;
mod semaphores;
mod sharing;
mod table;

pub use arguments::GivenHandle;
pub use command_buffer::CommandBuffer;
pub use device::{Context, Device, Platform};
pub use headers::hash_headers;
pub use kernel::Kernel;
pub use memory::{Memory, Shape, rect_access};
pub use pins::Pin;
pub use program::{Content, KernelTraits, LastBuild, Program};
pub use queue::Queue;
pub use region::{Allocation, Mapping};
pub use registry::{Caches, Objects};
pub use routine::{Routine, RoutineKey};
pub use sharing::Setting;
pub use table::{Cache, Life, Local, Object, Table};
