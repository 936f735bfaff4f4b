//! Kernels, and what their arguments may do.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use clscope_format::{Access, AccessMode, Argument, ObjectId, Role};
use opencl_sys::*;

use super::kernel_state::KernelState;
use super::sharing::Sharing;
use super::table::{Life, object};
use crate::base::lock::Lock;

pub struct Kernel {
    pub life: Life,
    pub created_ns: u64,
    pub name_hash: OnceLock<u64>,
    pub context: OnceLock<ObjectId>,
    /// Empty where the driver does not describe them, and unset until we have been able to try.
    pub roles: OnceLock<Arc<[Role]>>,
    pub state: Lock<KernelState>,
    pub sharing: Sharing,
    /// Counts the changes of its arguments.
    version: AtomicU64,
}
object!(Kernel);

impl Kernel {
    pub fn new(life: Life, created_ns: u64) -> Self {
        let (name_hash, context, roles, state, sharing, version) = Default::default();
        Self { life, created_ns, name_hash, context, roles, state, sharing, version }
    }

    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub fn set(&self, index: usize, argument: Argument, access: Option<Access>) {
        let mut state = self.state.lock();
        if state.set(index, argument, access) {
            // The lock is held, so this needs no atomic addition.
            self.version.store(self.version() + 1, Relaxed);
        }
    }

    /// Sets an argument that was a value of this size already. False if it was anything else.
    #[inline(always)]
    pub fn replace_value(&self, index: usize, value: &[u8]) -> bool {
        let mut state = self.state.lock();
        let has_changed = state.replace_value(index, value);
        if has_changed == Some(true) {
            self.version.store(self.version() + 1, Relaxed);
        }
        has_changed.is_some()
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

    pub fn copy_arguments_from(&self, original: &Self) {
        let original = original.state.lock();
        self.state.lock().copy_arguments_from(&original);
    }
}
