//! Learns about the program's objects, enters them in their tables, and writes their facts.
//!
//! Each kind has two ways into its table: its creation, and its adoption when the driver accepts a
//! handle whose creation we did not see.

mod argument;
mod conduct;
mod context;
mod device;
mod image;
mod kernel;
mod memory;
mod naming;
mod pci;
mod program;
mod queue;
mod refusal;
mod used;

pub use image::stated_image;
pub use memory::Stated;
pub use queue::Requested;
pub use refusal::word;
