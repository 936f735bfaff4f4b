//! What the arguments that a program sets mean.

use std::hash::BuildHasher;

use clscope_format::journal::Binding;
use clscope_format::{Argument, Role};
use rustc_hash::FxBuildHasher;

use crate::call::Thread;
use crate::driver::Handle;
use crate::objects::{Allocation, GivenHandle, Kernel, Setting};

impl Thread {
    /// Follows `clSetKernelArg`. There is no `value` for local memory and for a null buffer.
    #[inline(always)]
    pub fn set_argument(&self, kernel: &Kernel, index: usize, size: usize, value: Option<&[u8]>) {
        let is_shared = !kernel.sharing.is_own(self.journal.thread);
        let handle =
            value.and_then(|value| Handle(usize::from_ne_bytes(value.try_into().ok()?)).non_null());
        let mut given = GivenHandle::default();
        if let Some(handle) = handle {
            let table = &self.process.objects.memory;
            given = GivenHandle { handle, generation: table.generation() };
            if !is_shared && kernel.arguments.holds(index, given) {
                return;
            }
            if kernel.role(index) != Role::Value
                && let Some(memory) = self.caches.memory.get(table, handle)
            {
                self.note_binding(&memory, kernel, index);
                let binding = Binding::memory(memory.whole(kernel.mode(index, memory.flags)));
                return self.bind(kernel, index, binding, given, is_shared);
            }
        }
        match value.and_then(Binding::value) {
            Some(binding) => self.bind(kernel, index, binding, given, is_shared),
            None => self.set_unusual_argument(kernel, index, size, value),
        }
    }

    /// A long value, a null buffer or local memory.
    #[inline(never)]
    fn set_unusual_argument(
        &self,
        kernel: &Kernel,
        index: usize,
        size: usize,
        value: Option<&[u8]>,
    ) {
        let session = self.journal.session;
        let binding = match value {
            Some(value) => {
                if session.keeps_arguments && size <= Argument::MAX_KEPT_BYTES {
                    kernel.arguments.keep_long_value(index, value);
                }
                Binding::long_value(size as u64, session.key.hash(value))
            }
            None if matches!(kernel.role(index), Role::Memory(_)) => Binding::address(0),
            None => Binding::local(size as u64),
        };
        self.bind_without_handle(kernel, index, binding);
    }

    /// `allocation` is what `address` points into.
    pub fn set_pointer_argument(
        &self,
        kernel: &Kernel,
        index: usize,
        address: u64,
        allocation: Option<Allocation>,
    ) {
        let Some(allocation) = allocation else {
            return self.bind_without_handle(kernel, index, Binding::address(address));
        };
        if self.process.objects.regions.is_first_binding(allocation.id) {
            self.note_first_binding(allocation.id, kernel, index);
        }
        let reach = allocation.access(kernel.mode(index, 0), address, None);
        self.bind_without_handle(kernel, index, Binding::pointer(reach));
    }

    pub fn bind_without_handle(&self, kernel: &Kernel, index: usize, binding: Binding) {
        let is_shared = !kernel.sharing.is_own(self.journal.thread);
        self.bind(kernel, index, binding, GivenHandle::default(), is_shared);
    }

    /// `is_shared` says that other threads have set arguments of this kernel too.
    #[inline(always)]
    fn bind(
        &self,
        kernel: &Kernel,
        index: usize,
        binding: Binding,
        given: GivenHandle,
        is_shared: bool,
    ) {
        if is_shared {
            self.watch_shared_setting(kernel, index, binding);
        }
        kernel.arguments.set(index, binding, given, is_shared);
    }

    #[cold]
    fn watch_shared_setting(&self, kernel: &Kernel, index: usize, binding: Binding) {
        let (index, value_hash) = (index as u32, FxBuildHasher.hash_one(binding));
        let (thread, set_ns) = (self.journal.thread, self.clock.last_ns());
        kernel.sharing.set(Setting { thread, index, value_hash, set_ns, overwritten_by: None });
    }
}
