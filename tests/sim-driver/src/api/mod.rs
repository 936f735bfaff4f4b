//! The entry points, one module for each kind of object or command.

// The signatures are OpenCL's.
#![allow(clippy::too_many_arguments)]

pub mod buffer;
pub mod command;
pub mod context;
pub mod device;
pub mod event;
pub mod kernel;
pub mod launch;
pub mod mapping;
pub mod marker;
pub mod partition;
pub mod platform;
pub mod program;
pub mod queue;
pub mod stamps;
pub mod transfer;
