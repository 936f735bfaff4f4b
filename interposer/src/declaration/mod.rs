//! Learns how a kernel declares its parameters, without the program being able to tell.
//!
//! Most drivers answer `clGetKernelArgInfo` only after a build with `-cl-kernel-arg-info`. Adding
//! that option would change the program's binaries and miss the driver's cache of builds. So where
//! the driver does not answer, we read the source, and what that leaves in doubt stays unknown.

mod condition;
mod preprocess;
mod signature;
mod token;

use clscope_format::{AccessMode, Parameter};
use opencl_sys::*;
pub use signature::Source;

use crate::api::Function;
use crate::driver::Handle;
use crate::entry::Route;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A buffer, image or pipe.
    Memory(AccessMode),
    /// Anything else.
    Value,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub parameter: Parameter,
    pub role: Role,
}

impl Declaration {
    pub fn from_driver(route: &Route, kernel: Handle, index: cl_uint) -> Option<Self> {
        let query = route.query_for(Function::clGetKernelArgInfo, kernel, index as usize);
        let space = query.value(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?;
        let qualifiers: u64 = query.value(CL_KERNEL_ARG_TYPE_QUALIFIER)?;
        let role = match (query.value(CL_KERNEL_ARG_ACCESS_QUALIFIER)?, space) {
            (CL_KERNEL_ARG_ACCESS_READ_ONLY, _) => Role::Memory(AccessMode::Read),
            (CL_KERNEL_ARG_ACCESS_WRITE_ONLY, _) => Role::Memory(AccessMode::Write),
            (CL_KERNEL_ARG_ACCESS_READ_WRITE, _) => Role::Memory(AccessMode::ReadWrite),
            (_, CL_KERNEL_ARG_ADDRESS_CONSTANT) => Role::Memory(AccessMode::Read),
            (_, CL_KERNEL_ARG_ADDRESS_GLOBAL)
                if qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0 =>
            {
                Role::Memory(AccessMode::Read)
            }
            (_, CL_KERNEL_ARG_ADDRESS_GLOBAL) => Role::Memory(AccessMode::ReadWrite),
            _ => Role::Value,
        };
        let (name, type_name) =
            (query.text(CL_KERNEL_ARG_NAME), query.text(CL_KERNEL_ARG_TYPE_NAME));
        Some(Self { parameter: Parameter { name, type_name }, role })
    }
}
