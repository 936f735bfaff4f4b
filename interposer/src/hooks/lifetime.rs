//! Retains and releases.

use clscope_format::Fact;
use opencl_sys::{CL_SUCCESS, cl_int};

use crate::base::guard::guarded;
use crate::call::{ActiveCall, CountedCall};
use crate::driver::Handle;
use crate::objects::{Life, Local, Object};
use crate::timing::Depth;

impl ActiveCall {
    pub(super) fn retain<T: Object>(
        &self,
        find: impl FnOnce() -> Option<Local<T>>,
        real: impl FnOnce() -> cl_int,
    ) -> cl_int {
        self.record_if_ok(self.forward(real), || {
            find()?.life().retain();
            None
        })
    }

    /// `before_last` runs ahead of the last release: after it, the handle may be reused at once.
    ///
    /// # Safety
    /// `real` is the program's call, with `handle`.
    pub(super) unsafe fn release<T: Object>(
        &self,
        object: Option<Local<T>>,
        handle: Handle,
        real: impl FnOnce() -> cl_int,
        before_last: impl FnOnce(&T),
    ) -> cl_int {
        // SAFETY: by this function's contract.
        let is_put_off = unsafe { self.objects.pins.put_off(self.route, self.function(), handle) };
        let released = object.filter(|object| object.life().release());
        if let Some(object) = &released {
            guarded(|| before_last(object));
        }
        let status = self.plain(|| if is_put_off { CL_SUCCESS } else { real() });
        if let Some(object) = released.filter(|object| object.life().is_counted) {
            self.fact(Fact::Released { id: object.life().id, at_ns: self.end_ns() });
        }
        status
    }
}

impl CountedCall {
    #[inline(always)]
    pub(super) fn retain(&self, life: &Life, real: impl FnOnce() -> cl_int) -> cl_int {
        let status = self.forward(real);
        if status == CL_SUCCESS {
            life.retain();
        }
        status
    }

    /// `None` for a release that may end its object, or that may have to be put off.
    #[inline(always)]
    pub(super) fn release(&self, life: &Life, real: impl FnOnce() -> cl_int) -> Option<cl_int> {
        let is_plain = self.thread.process.objects.pins.are_none() && life.release_unless_last();
        is_plain.then(|| self.forward(real))
    }
}

macro_rules! lifetime_hooks {
    (
        $($retain:ident)|+, $($release:ident)|+, $table:ident,
        |$call:ident, $handle:ident, $object:pat_param| $before_last:expr
    ) => {
        hook!(
            $($retain)|+ (handle: Handle) -> cl_int,
            |call, real| {
                let find = || call.thread.caches.$table.get(&call.objects.$table, handle);
                call.retain(find, || real(handle))
            },
            counted {
                let thread = call.thread;
                let object = thread.caches.$table.get(&thread.process.objects.$table, handle)?;
                Some(call.retain(&object.life, || real(handle)))
            }
        );
        hook!(
            $($release)|+ ($handle: Handle) -> cl_int,
            |$call, real| {
                let object = $call.thread.caches.$table.get(&$call.objects.$table, $handle);
                $call.release(object, $handle, || real($handle), |$object| $before_last)
            },
            counted {
                let thread = $call.thread;
                let object = thread.caches.$table.get(&thread.process.objects.$table, $handle)?;
                $call.release(&object.life, || real($handle))
            }
        );
    };
}
pub(super) use lifetime_hooks;

// A query on another object can hand a released device, context, queue or program back to the
// program, so those stay in their tables until the driver reuses the handle.
lifetime_hooks!(
    clRetainDevice | clRetainDeviceEXT,
    clReleaseDevice | clReleaseDeviceEXT,
    devices,
    |call, handle, _| ()
);
lifetime_hooks!(clRetainProgram, clReleaseProgram, programs, |call, handle, _| ());
lifetime_hooks!(clRetainContext, clReleaseContext, contexts, |call, handle, _| {
    call.thread.sweep_everywhere(Depth::AfterWait)
});
hook!(
    clRetainCommandQueue(handle: Handle) -> cl_int,
    |call, real| {
        let queue = call.thread.queue(handle);
        let _in_queue = queue.as_ref().and_then(|queue| queue.enter(call.thread.journal.thread));
        call.retain(|| queue.clone(), || real(handle))
    },
    counted {
        let queue = call.thread.queue(handle)?;
        let _in_queue = queue.enter(call.thread.journal.thread);
        Some(call.retain(&queue.life, || real(handle)))
    }
);
hook!(
    clReleaseCommandQueue(handle: Handle) -> cl_int,
    |call, real| {
        let queue = call.thread.queue(handle);
        let _in_queue = queue.as_ref().and_then(|queue| queue.enter(call.thread.journal.thread));
        let sweep = |_: &_| call.thread.sweep_everywhere(Depth::Quick);
        call.release(queue.clone(), handle, || real(handle), sweep)
    },
    counted {
        let queue = call.thread.queue(handle)?;
        let _in_queue = queue.enter(call.thread.journal.thread);
        call.release(&queue.life, || real(handle))
    }
);
lifetime_hooks!(clRetainKernel, clReleaseKernel, kernels, |call, handle, _| {
    call.objects.kernels.remove(handle)
});
lifetime_hooks!(clRetainMemObject, clReleaseMemObject, memory, |call, handle, memory| {
    call.objects.memory.remove(handle);
    call.objects.regions.forget(memory);
    call.thread.sweep_everywhere(Depth::Quick);
});
