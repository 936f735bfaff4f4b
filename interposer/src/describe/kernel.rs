//! Kernels, and what their arguments mean.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use clscope_format::{
    self as format, Access, AccessMode, Argument, Fact, GroupDependence, KernelResources, ObjectId,
    Parameter, ParameterUses, SideEffects, text_from_bytes,
};
use opencl_sys::*;
use rustc_hash::FxBuildHasher;

use super::used::Adoptable;
use crate::base::lock::Lock;
use crate::call::ActiveCall;
use crate::declaration::{Declaration, Role};
use crate::driver::scope::InCallback;
use crate::driver::{Handle, Live, Query, kind};
use crate::objects::{
    Allocation, Cache, Kernel, KernelTraits, Life, Local, Memory, Program, Table,
};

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

    /// Follows `clSetKernelArg`. There is no `value` for local memory and for a null buffer.
    pub fn set_argument(
        &self,
        kernel: LiveKernel,
        index: usize,
        size: usize,
        value: Option<&[u8]>,
    ) {
        let kernel = self.declared_kernel(kernel);
        let role = kernel.role(index);
        let handle =
            value.and_then(|value| Handle(usize::from_ne_bytes(value.try_into().ok()?)).non_null());
        let memory =
            handle.filter(|_| role != Role::Value).and_then(|handle| Memory::known(self, handle));
        let is_plain = memory.is_none() && kernel.sharing.is_own(self.thread.journal.thread);
        if is_plain && value.is_some_and(|value| kernel.replace_value(index, value)) {
            return;
        }
        let session = self.session();
        let argument = match (&memory, value) {
            (Some(memory), _) => Argument::Memory(memory.life.id),
            (None, None) if matches!(role, Role::Memory(_)) => {
                Argument::Value(vec![0; size_of::<Handle>()])
            }
            (None, None) => Argument::Local { bytes: size as u64 },
            (None, Some(value)) if session.keeps_arguments => {
                session.key.argument(value, Argument::MAX_KEPT_BYTES)
            }
            (None, Some(value)) => session.key.argument(value, Argument::MAX_PLAIN_BYTES),
        };
        memory.iter().for_each(|memory| self.note_binding(memory, &kernel, index));
        let access = memory.map(|memory| memory.whole(kernel.mode(index, memory.flags)));
        self.watch_setting(&kernel, index, &argument);
        kernel.set(index, argument, access);
    }

    /// `find` gets the kernel's context, and says what `address` points into.
    pub fn set_pointer_argument(
        &self,
        kernel: LiveKernel,
        index: usize,
        address: u64,
        find: impl FnOnce(Option<ObjectId>) -> Option<Allocation>,
    ) {
        let kernel = self.declared_kernel(kernel);
        let allocation = find(kernel.context.get().copied());
        if let Some(new) = allocation.filter(|own| self.objects.regions.is_first_binding(own.id)) {
            self.note_first_binding(new.id, &kernel, index);
        }
        let access =
            allocation.map(|allocation| allocation.access(kernel.mode(index, 0), address, None));
        let argument = match access {
            Some(Access { memory, offset_bytes, .. }) => Argument::Pointer { memory, offset_bytes },
            None => Argument::Value(address.to_ne_bytes().to_vec()),
        };
        self.watch_setting(&kernel, index, &argument);
        kernel.set(index, argument, access);
    }

    #[inline(always)]
    fn declared_kernel(&self, live: LiveKernel) -> Local<Kernel> {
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
            let traits = Arc::new(self.learn_traits(query, program, name));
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
        if let Some(mut uses) = traits.uses.as_ref().map(Lock::lock) {
            uses.kernel = kernel.life.id;
            self.describe_by(&*uses);
        }
        if let Some(depends) = traits.depends_on_group {
            self.describe_by(&GroupDependence { kernel: kernel.life.id, depends });
        }
        if traits.side_effects != SideEffects::default() {
            self.describe_by(&SideEffects { kernel: kernel.life.id, ..traits.side_effects });
        }
        let mut fact = traits.fact.lock();
        if let Fact::Kernel(own) = &mut *fact {
            (own.id, own.created_ns) = (kernel.life.id, kernel.created_ns);
        }
        self.fact(&*fact);
    }

    fn learn_traits(
        &self,
        kernel: Query<kind::Kernel>,
        program: Option<(Live<kind::Program>, &Program)>,
        name: &[u8],
    ) -> KernelTraits {
        let mut fact = format::Kernel { name: text_from_bytes(name), ..Default::default() };
        let (mut roles, mut resources, mut uses) = (Vec::new(), Vec::new(), None);
        let mut depends_on_group = None;
        let mut side_effects = SideEffects::default();
        if let Some((live, program)) = program {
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
            let source = self.source_of(live, program);
            side_effects = source.as_ref().map(|source| source.side_effects).unwrap_or_default();
            if !program.build.lock().is_partial {
                depends_on_group = source.as_ref().and_then(|source| source.depends_on_group(name));
            }
            let declared = kernel.value(CL_KERNEL_NUM_ARGS).and_then(|count: cl_uint| {
                let from_driver = |index| declaration(kernel.argument(index));
                (program.is_at_least_1_2() || count == 0)
                    .then(|| (0..count).map(from_driver).collect::<Option<Vec<_>>>())
                    .flatten()
                    .or_else(|| source.as_ref()?.parameters(name))
                    .filter(|declared| declared.len() == count as usize)
            });
            (fact.parameters, roles) =
                declared.into_iter().flatten().map(|own| (own.parameter, own.role)).unzip();
            let known = source
                .as_ref()
                .and_then(|own| own.uses(name))
                .filter(|own| own.len() == roles.len());
            uses = known.map(|own| {
                Lock::new(ParameterUses { kernel: ObjectId::default(), uses: own.to_vec() })
            });
        }
        KernelTraits {
            fact: Lock::new(Fact::Kernel(fact)),
            roles: roles.into(),
            resources,
            uses,
            depends_on_group,
            side_effects,
        }
    }
}

fn declaration(query: Query<kind::Kernel>) -> Option<Declaration> {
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
    Some(Declaration { parameter: Parameter { name, type_name }, role })
}
