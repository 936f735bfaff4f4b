//! Shared virtual memory, and Intel's unified shared memory.

use clscope_format::{Command, Detail, Fact, MemoryKind, ObjectId};
use opencl_sys::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_SUCCESS, cl_bool, cl_int, cl_uint};

use super::Opaque;
use super::transfer::migration;
use crate::call::ActiveCall;
use crate::driver::{Handle, array};
use crate::session::guarded;
use crate::timing::{Sweep, collect_everywhere};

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
            self.thread.fact(Fact::Released { id, at_ns: self.end_ns() });
        }
    }
}

hook!(
    clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: cl_uint) -> Handle,
    |call, real| {
        let pointer = call.forward(|| real(context, flags, size, alignment));
        // This function tells of a failure, but not of its cause.
        let status = pointer.non_null().map_or(CL_MEM_OBJECT_ALLOCATION_FAILURE, |_| CL_SUCCESS);
        call.record_if_ok(status, || {
            let id = call.add_allocation(pointer, context, MemoryKind::Svm, flags, size);
            Some(Detail::Create(id))
        });
        pointer
    }
);
create_hook!(
    clHostMemAllocINTEL(context: Handle, properties: Opaque, size: usize, alignment: cl_uint),
    |call, pointer| call.add_allocation(pointer, context, MemoryKind::UsmHost, 0, size)
);
create_hook!(
    clDeviceMemAllocINTEL(
        context: Handle, device: Handle, properties: Opaque, size: usize, alignment: cl_uint
    ),
    |call, pointer| call.add_allocation(pointer, context, MemoryKind::UsmDevice, 0, size)
);
create_hook!(
    clSharedMemAllocINTEL(
        context: Handle, device: Handle, properties: Opaque, size: usize, alignment: cl_uint
    ),
    |call, pointer| call.add_allocation(pointer, context, MemoryKind::UsmShared, 0, size)
);

hook!(clSVMFree(context: Handle, pointer: Opaque), |call, real| {
    call.free(pointer, || {
        real(context, pointer);
        CL_SUCCESS
    });
});
hook!(clMemFreeINTEL(context: Handle, pointer: Opaque) -> cl_int, |call, real| {
    call.free(pointer, || real(context, pointer))
});
hook!(clMemBlockingFreeINTEL(context: Handle, pointer: Opaque) -> cl_int, |call, real| {
    let status = call.free(pointer, || real(context, pointer));
    guarded(|| collect_everywhere(call.thread, Sweep::AFTER_WAIT));
    status
});
enqueue_hook!(
    clEnqueueSVMFree(count: cl_uint, pointers: *const Opaque, callback: Opaque, data: Opaque),
    |call| {
        // With a callback, freeing is up to the program.
        for &pointer in array(pointers, count).iter().filter(|_| callback == 0) {
            call.announce_freed(call.objects.regions.free(pointer as u64));
        }
        Command::default()
    }
);

enqueue_hook!(
    clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL(
        blocking: cl_bool, target: Opaque, source: Opaque, size: usize
    ),
    |call| call.copy_pointers(blocking, target, source, size)
);
enqueue_hook!(
    clEnqueueSVMMemFill | clEnqueueMemFillINTEL(
        target: Opaque, pattern: Opaque, pattern_size: usize, size: usize
    ),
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
