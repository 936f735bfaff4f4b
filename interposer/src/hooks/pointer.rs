//! Shared virtual memory in its three spellings, and Intel's unified shared memory.

use clscope_format::{Call, Command, Detail, Fact, MemoryKind, ObjectId};
use opencl_sys::{CL_SUCCESS, cl_bool, cl_int, cl_uint};

use super::Opaque;
use super::callback::{as_callback, register};
use super::enqueue::Enqueue;
use super::transfer::migration;
use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::driver::{Handle, Live, array};
use crate::timing::Depth;

impl ActiveCall {
    /// Forgets the allocation first, since another thread may get its address at once.
    fn free(&self, pointer: Opaque, real: impl FnOnce() -> cl_int) -> cl_int {
        let freed = self.objects.regions.free(pointer as u64);
        let status = self.plain(real);
        self.announce_freed(freed);
        status
    }

    fn announce_freed(&self, allocation: Option<ObjectId>) {
        if let Some(id) = allocation {
            self.fact(Fact::Released { id, at_ns: self.end_ns() });
        }
    }
}

hook!(
    clSVMAlloc | clSVMAllocARM(
        context: Handle, flags: u64, size: usize, alignment: cl_uint
    ) -> Handle,
    |call, real| {
        let pointer = call.forward(|| real(context, flags, size, alignment));
        let status = pointer.non_null().map_or(Call::RETURNED_NULL, |_| CL_SUCCESS);
        call.record_if_ok(status, || {
            let id = call.add_allocation(pointer, Live::new(context), MemoryKind::Svm, flags, size);
            Some(Detail::Create(id))
        });
        pointer
    }
);
create_hook!(
    clSVMAllocWithPropertiesKHR(context: Handle, properties: Opaque, index: cl_uint, size: usize),
    |call, pointer| {
        let context = Live::new(context);
        call.add_allocation(pointer, context, call.unified_svm_kind(context, index), 0, size)
    }
);
create_hook!(
    clHostMemAllocINTEL(context: Handle, properties: Opaque, size: usize, alignment: cl_uint),
    |call, pointer| call.add_allocation(pointer, Live::new(context), MemoryKind::UsmHost, 0, size)
);
create_hook!(
    clDeviceMemAllocINTEL(
        context: Handle, device: Handle, properties: Opaque, size: usize, alignment: cl_uint
    ),
    |call, pointer| call.add_allocation(pointer, Live::new(context), MemoryKind::UsmDevice, 0, size)
);
create_hook!(
    clSharedMemAllocINTEL(
        context: Handle, device: Handle, properties: Opaque, size: usize, alignment: cl_uint
    ),
    |call, pointer| call.add_allocation(pointer, Live::new(context), MemoryKind::UsmShared, 0, size)
);

hook!(clSVMFree | clSVMFreeARM(context: Handle, pointer: Opaque), |call, real| {
    call.free(pointer, || {
        real(context, pointer);
        CL_SUCCESS
    });
});
hook!(
    clSVMFreeWithPropertiesKHR(
        context: Handle, properties: Opaque, flags: u64, pointer: Opaque
    ) -> cl_int,
    |call, real| call.free(pointer, || real(context, properties, flags, pointer))
);
hook!(clMemFreeINTEL(context: Handle, pointer: Opaque) -> cl_int, |call, real| {
    call.free(pointer, || real(context, pointer))
});
hook!(clMemBlockingFreeINTEL(context: Handle, pointer: Opaque) -> cl_int, |call, real| {
    let status = call.free(pointer, || real(context, pointer));
    guarded(|| call.thread.sweep_everywhere(Depth::AfterWait));
    status
});

type OnFree = unsafe extern "C-unwind" fn(Handle, cl_uint, *const Opaque, Opaque);

unsafe extern "C-unwind" fn on_free(
    queue: Handle,
    count: cl_uint,
    list: *const Opaque,
    wrapped: Opaque,
) {
    // SAFETY: `register` made this box, and the driver passes it back once. The call is the one
    // that the program asked the driver for.
    as_callback(|| unsafe {
        let (callback, data) = *Box::from_raw(wrapped as *mut (OnFree, Opaque));
        callback(queue, count, list, data);
    });
}

hook!(
    clEnqueueSVMFree | clEnqueueSVMFreeARM(
        queue: Handle, count: cl_uint, pointers: *const Opaque, callback: Option<OnFree>,
        data: Opaque, wait_count: cl_uint, wait_list: *const Handle, event_out: *mut Handle
    ) -> cl_int,
    |call, real| {
        let enqueue = |notify: Option<OnFree>, data| call.enqueue(
            Enqueue::new(queue, wait_count, wait_list, event_out),
            |event| real(queue, count, pointers, notify, data, wait_count, wait_list, event),
            || {
                // With a callback, freeing is up to the program.
                for &pointer in array(pointers, count).iter().filter(|_| callback.is_none()) {
                    call.announce_freed(call.objects.regions.free(pointer as u64));
                }
                Command::default()
            },
        );
        match callback {
            Some(callback) => register((callback, data), |data| enqueue(Some(on_free), data)),
            None => enqueue(None, data),
        }
    }
);

enqueue_hook!(
    clEnqueueSVMMemcpy | clEnqueueSVMMemcpyARM | clEnqueueMemcpyINTEL(
        blocking: cl_bool, target: Opaque, source: Opaque, size: usize
    ) blocks if blocking sized size,
    |call| call.copy_pointers(target, source, size)
);
enqueue_hook!(
    clEnqueueSVMMemFill | clEnqueueSVMMemFillARM | clEnqueueMemFillINTEL(
        target: Opaque, pattern: Opaque, pattern_size: usize, size: usize
    ) sized size,
    |call| call.fill_pointer(target, size)
);
enqueue_hook!(clEnqueueMemsetINTEL(target: Opaque, value: cl_int, size: usize), |call| {
    call.fill_pointer(target, size)
});
enqueue_hook!(clEnqueueMemAdviseINTEL(pointer: Opaque, size: usize, advice: cl_uint), |call| {
    Command::default()
});
enqueue_hook!(clEnqueueMigrateMemINTEL(pointer: Opaque, size: usize, flags: u64), |call| {
    migration(flags, call.pointed(pointer, size))
});
enqueue_hook!(
    clEnqueueSVMMigrateMem(
        count: cl_uint, pointers: *const Opaque, sizes: *const usize, flags: u64
    ),
    |call| {
        let sizes = array(sizes, count).iter().copied().chain(std::iter::repeat(0));
        let ranges = array(pointers, count).iter().zip(sizes);
        migration(flags, ranges.filter_map(|(&pointer, size)| call.pointed(pointer, size)))
    }
);
