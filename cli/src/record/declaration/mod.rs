//! Reads OpenCL C, to learn how a kernel declares its parameters and what it does with them.
//!
//! Most drivers answer `clGetKernelArgInfo` only after a build with `-cl-kernel-arg-info`. Adding
//! that option would change the program's binaries and miss the driver's cache of builds. So where
//! the driver does not answer, we read the source, and what that leaves in doubt stays unknown.
//!
//! No driver tells what a kernel does through a pointer, or whether it depends on its work-group, so
//! those always come from the source.

mod body;
mod condition;
mod functions;
mod group;
mod preprocess;
mod side_effects;
mod signature;
mod token;

pub use signature::Source;
