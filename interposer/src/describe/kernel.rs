//! Kernels, and what their arguments mean.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use clscope_format::{
    self as format, AccessMode, KernelResources, NewKernel, ObjectId, Parameter, Role,
    text_from_bytes,
};
use opencl_sys::*;
use rustc_hash::FxBuildHasher;

use super::used::Adoptable;
use crate::base::clock::now_ns;
use crate::base::lock::Lock;
use crate::call::ActiveCall;
use crate::driver::scope::InCallback;
use crate::driver::{Live, Query, kind};
use crate::objects::{Cache, Kernel, KernelTraits, Life, Local, Program, Table};

type LiveKernel<'a> = Live<'a, kind::Kernel>;
/// A kernel's program and name, as the call that made it gave them.
type Given<'a> = (Option<Live<'a, kind::Program>>, Option<&'a [u8]>);

impl Adoptable for Kernel {
    type Kind = kind::Kernel;

    fn tables(call: &ActiveCall) -> (&Table<Self>, &Cache<Self>) {
        (&call.objects.kernels, &call.thread.caches.kernels)
    }

    #[cold]
    fn adopt(call: &ActiveCall, live: LiveKernel) -> Local<Self> {
        let new = Kernel::new(Life::adopted(call.objects.next_id()), call.end_ns());
        let describe = |kernel: &Kernel| call.describe_kernel(kernel, live, (None, None));
        Rc::new(call.objects.kernels.adopt(live.handle(), new, describe))
    }
}

impl ActiveCall {
    pub fn add_kernel(&self, live: LiveKernel, given: Given) -> ObjectId {
        let kernel = Kernel::new(Life::created(self.objects.next_id()), self.end_ns());
        self.describe_kernel(&kernel, live, given);
        self.objects.kernels.insert(live.handle(), kernel).life.id
    }

    #[inline(always)]
    pub fn declared_kernel(&self, live: LiveKernel) -> Local<Kernel> {
        let kernel = self.object::<Kernel>(live);
        self.catch_up_on(&kernel, live);
        kernel
    }

    /// A kernel that was made inside a callback is described at the first chance outside one.
    #[inline(always)]
    pub fn catch_up_on(&self, kernel: &Kernel, live: LiveKernel) {
        if kernel.roles.get().is_none() && !InCallback::now() {
            self.describe_kernel(kernel, live, (None, None));
        }
    }

    #[cold]
    fn describe_kernel(&self, kernel: &Kernel, live: LiveKernel, (program, name): Given) {
        let query = self.route.query(live);
        let is_new = name.is_some();
        let name =
            name.map(Cow::from).or_else(|| Some(query.bytes(CL_KERNEL_FUNCTION_NAME)?.into()));
        let name = &*name.unwrap_or_default();
        kernel.name_hash.get_or_init(|| FxBuildHasher.hash_one(name));
        let program = program.or_else(|| query.program()).map(|live| (live, self.program(live)));
        if let Some(context) = program.as_ref().and_then(|(_, own)| own.context.as_ref()) {
            kernel.context.get_or_init(|| context.life.id);
        }
        let build = program.as_ref().map(|(_, program)| &program.build);
        let known = build.and_then(|build| build.lock().kernels.get(name).cloned());
        let traits = known.unwrap_or_else(|| {
            let program = program.as_ref().map(|(live, program)| (*live, &**program));
            let begin_ns = now_ns();
            let traits = Arc::new(self.learn_traits(query, program, name));
            self.book_own_work(begin_ns);
            // A kernel that has arguments counts those in its local memory.
            if let Some(build) = build.filter(|_| is_new && !InCallback::now()) {
                build.lock().kernels.insert(name.into(), Arc::clone(&traits));
            }
            traits
        });
        if !InCallback::now() {
            kernel.roles.get_or_init(|| Arc::clone(&traits.roles));
        }
        for &resources in &traits.resources {
            self.describe_by(&KernelResources { kernel: kernel.life.id, ..resources });
        }
        let mut record = traits.record.lock();
        (record.fact.id, record.fact.created_ns) = (kernel.life.id, kernel.created_ns);
        self.describe_by(&*record);
    }

    fn learn_traits(
        &self,
        kernel: Query<kind::Kernel>,
        program: Option<(Live<kind::Program>, &Program)>,
        name: &[u8],
    ) -> KernelTraits {
        let fact = format::Kernel { name: text_from_bytes(name), ..Default::default() };
        let mut record = NewKernel { fact, ..NewKernel::default() };
        let (mut roles, mut resources) = (Vec::new(), Vec::new());
        if let Some((live, program)) = program {
            let fact = &mut record.fact;
            fact.program = program.life.id;
            for device in program.built_devices().into_iter().filter(|device| !device.forwards) {
                // SAFETY: a kernel keeps the devices of its program alive.
                let query = kernel.work_group(unsafe { Live::new(device.handle) });
                let multiple = query.value::<usize>(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
                fact.group_multiples.extend(multiple.map(|own| (device.life.id, own as u32)));
                resources.push(KernelResources {
                    kernel: ObjectId::default(),
                    device: device.life.id,
                    max_group_size: query.value(CL_KERNEL_WORK_GROUP_SIZE),
                    local_bytes: query.value(CL_KERNEL_LOCAL_MEM_SIZE),
                    private_bytes: query.value(CL_KERNEL_PRIVATE_MEM_SIZE),
                });
            }
            record.parameter_count = kernel.value(CL_KERNEL_NUM_ARGS);
            if program.is_at_least_1_2() {
                let indexes = 0..record.parameter_count.unwrap_or(0);
                let declared: Option<_> =
                    indexes.map(|index| declaration(kernel.argument(index))).collect();
                (fact.parameters, roles) = declared.unwrap_or_default();
            }
            record.source = self.hand_over_source(live, program);
            record.is_built_alike = !program.build.lock().is_partial;
        }
        KernelTraits { record: Lock::new(record), roles: roles.into(), resources }
    }
}

/// Most drivers answer only after a build with `-cl-kernel-arg-info`.
fn declaration(query: Query<kind::Kernel>) -> Option<(Parameter, Role)> {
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
    let (name, type_name) = (query.text(CL_KERNEL_ARG_NAME), query.text(CL_KERNEL_ARG_TYPE_NAME));
    Some((Parameter { name, type_name }, role))
}
