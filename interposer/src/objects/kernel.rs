//! Kernels, and what their arguments may do.

use std::sync::{Arc, OnceLock};

use clscope_format::{AccessMode, ObjectId, Role};
use opencl_sys::*;

use super::arguments::Arguments;
use super::sharing::Sharing;
use super::table::{Life, object};
use crate::base::lock::Lock;
use crate::timing::sampling::Sampler;

/// What every call reads comes first, in one cache line.
#[repr(C)]
pub struct Kernel {
    pub life: Life,
    /// Empty where the driver does not describe them, and unset until we have been able to try.
    pub roles: OnceLock<Arc<[Role]>>,
    pub name_hash: OnceLock<u64>,
    pub sharing: Sharing,
    pub arguments: Arguments,
    pub created_ns: u64,
    pub context: OnceLock<ObjectId>,
    pub sampler: Lock<Sampler>,
}
object!(Kernel);

impl Kernel {
    pub fn new(life: Life, created_ns: u64) -> Self {
        let (name_hash, context, roles, arguments, sampler, sharing) = Default::default();
        Self { life, created_ns, name_hash, context, roles, arguments, sampler, sharing }
    }

    pub fn role(&self, index: usize) -> Role {
        self.roles.get().and_then(|roles| roles.get(index).copied()).unwrap_or(Role::Unknown)
    }

    /// What the declaration and the object's flags together allow the kernel to do.
    pub fn mode(&self, index: usize, flags: cl_mem_flags) -> AccessMode {
        let by_flags = if flags & CL_MEM_READ_ONLY != 0 {
            AccessMode::Read
        } else if flags & CL_MEM_WRITE_ONLY != 0 {
            AccessMode::Write
        } else {
            AccessMode::Unknown
        };
        self.role(index).limit(by_flags)
    }
}
