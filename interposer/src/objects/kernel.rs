//! Kernels, and what their arguments mean.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{
    self as format, Access, AccessMode, Argument, Fact, ObjectId, text_from_bytes,
};
use opencl_sys::*;
use rustc_hash::FxBuildHasher;

use super::kernel_state::KernelState;
use super::table::{Local, object};
use super::{Life, Program};
use crate::api::Function;
use crate::call::ActiveCall;
use crate::declaration::{Declaration, Role};
use crate::driver::Handle;
use crate::lock::Lock;

#[repr(align(128))]
pub struct Kernel {
    pub life: Life,
    /// Empty where the declaration could not be learned.
    roles: Vec<Role>,
    pub state: Lock<KernelState>,
    /// Counts the changes of its arguments.
    version: AtomicU64,
}
object!(Kernel);

impl Kernel {
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    fn set(&self, index: usize, argument: Argument, access: Option<Access>) {
        let mut state = self.state.lock();
        if state.set(index, argument, access) {
            // The lock is held, so this needs no atomic addition.
            self.version.store(self.version() + 1, Relaxed);
        }
    }

    fn role(&self, index: usize) -> Role {
        self.roles.get(index).copied().unwrap_or(Role::Unknown)
    }

    /// What the declaration and the object's flags together allow the kernel to do.
    fn mode(&self, index: usize, flags: cl_mem_flags) -> AccessMode {
        match self.role(index) {
            Role::Memory(AccessMode::Read) => AccessMode::Read,
            _ if flags & CL_MEM_READ_ONLY != 0 => AccessMode::Read,
            _ if flags & CL_MEM_WRITE_ONLY != 0 => AccessMode::Write,
            Role::Memory(mode) => mode,
            _ => AccessMode::Unknown,
        }
    }

    pub fn copy_arguments_from(&self, original: &Self) {
        let original = original.state.lock();
        self.state.lock().copy_arguments_from(&original);
    }
}

impl ActiveCall {
    /// Follows `clSetKernelArg`. There is no `value` for local memory and for a null buffer.
    pub fn set_argument(&self, kernel: Handle, index: usize, size: usize, value: Option<&[u8]>) {
        let kernel = self.kernel(kernel);
        let role = kernel.role(index);
        let handle =
            value.and_then(|value| Handle(usize::from_ne_bytes(value.try_into().ok()?)).non_null());
        let memory =
            handle.filter(|_| role != Role::Value).and_then(|handle| self.known_memory(handle));
        let argument = match (&memory, value) {
            (Some(memory), _) => Argument::Memory(memory.life.id),
            (None, None) if matches!(role, Role::Memory(_)) => {
                Argument::Value(vec![0; size_of::<Handle>()])
            }
            (None, None) => Argument::Local { bytes: size as u64 },
            (None, Some(value)) if size <= Argument::MAX_VALUE_BYTES => {
                Argument::Value(value.to_vec())
            }
            (None, Some(value)) => {
                Argument::LongValue { bytes: size as u64, hash: FxBuildHasher.hash_one(value) }
            }
        };
        let access = memory.map(|memory| memory.whole(kernel.mode(index, memory.flags)));
        kernel.set(index, argument, access);
    }

    pub fn set_pointer_argument(&self, kernel: Handle, index: usize, address: u64) {
        let kernel = self.kernel(kernel);
        let allocation = self.objects.regions.allocation(address);
        let access =
            allocation.map(|allocation| allocation.access(kernel.mode(index, 0), address, None));
        let argument = match access {
            Some(Access { memory, offset_bytes, .. }) => Argument::Pointer { memory, offset_bytes },
            None => Argument::Value(address.to_ne_bytes().to_vec()),
        };
        kernel.set(index, argument, access);
    }

    pub fn add_kernel(
        &self,
        handle: Handle,
        program: Option<Handle>,
        name: Option<&[u8]>,
    ) -> ObjectId {
        let (kernel, fact) = self.describe_kernel(handle, program, name, Life::created);
        self.thread.fact(Fact::Kernel(fact));
        self.objects.kernels.insert(handle, kernel).life.id
    }

    #[inline]
    pub fn known_kernel(&self, handle: Handle) -> Option<Local<Kernel>> {
        self.thread.caches.kernels.get(&self.objects.kernels, handle)
    }

    #[inline]
    pub fn kernel(&self, handle: Handle) -> Local<Kernel> {
        self.known_kernel(handle).unwrap_or_else(|| self.adopt_kernel(handle))
    }

    #[cold]
    fn adopt_kernel(&self, handle: Handle) -> Local<Kernel> {
        let (new, fact) = self.describe_kernel(handle, None, None, Life::adopted);
        Rc::new(self.objects.kernels.adopt(handle, new, |_| self.thread.fact(Fact::Kernel(fact))))
    }

    /// Asks the driver for the program and the name, where the caller does not know them.
    fn describe_kernel(
        &self,
        handle: Handle,
        program: Option<Handle>,
        name: Option<&[u8]>,
        life: fn(ObjectId) -> Life,
    ) -> (Kernel, format::Kernel) {
        let query = self.route.query(Function::clGetKernelInfo, handle);
        let name = name
            .map(Vec::from)
            .or_else(|| query.bytes(CL_KERNEL_FUNCTION_NAME))
            .unwrap_or_default();
        let mut fact = format::Kernel {
            name: text_from_bytes(&name),
            created_ns: self.end_ns(),
            ..Default::default()
        };
        let mut roles = Vec::new();
        if let Some(program_handle) = program.or_else(|| query.handle(CL_KERNEL_PROGRAM)) {
            let program = self.program(program_handle);
            fact.program = program.life.id;
            fact.group_multiples = self.group_multiples(handle, &program);
            let count: cl_uint = query.value(CL_KERNEL_NUM_ARGS).unwrap_or(0);
            let from_driver = |index| Declaration::from_driver(self.route, handle, index);
            let declared = (program.is_at_least_1_2() || count == 0)
                .then(|| (0..count).map(from_driver).collect::<Option<Vec<_>>>())
                .flatten()
                .or_else(|| self.declared_in_source(program_handle, &program, &name))
                .filter(|declared| declared.len() == count as usize);
            (fact.parameters, roles) =
                declared.into_iter().flatten().map(|d| (d.parameter, d.role)).unzip();
        }
        fact.id = self.objects.next_id();
        (
            Kernel {
                life: life(fact.id),
                roles,
                state: Lock::default(),
                version: AtomicU64::new(0),
            },
            fact,
        )
    }

    fn group_multiples(&self, kernel: Handle, program: &Program) -> Vec<(ObjectId, u32)> {
        let devices = program.built_devices().into_iter().filter(|device| !device.forwards);
        let multiples = devices.filter_map(|device| {
            let query =
                self.route.query_for(Function::clGetKernelWorkGroupInfo, kernel, device.handle.0);
            let multiple: usize = query.value(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?;
            Some((device.life.id, multiple as u32))
        });
        multiples.collect()
    }
}
