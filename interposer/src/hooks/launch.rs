//! Kernel launches: the hot path.

use std::hash::BuildHasher;

use clscope_format::journal::{LaunchCall, launch_command};
use clscope_format::{AccessMode, Command, CommandKind, Detail, EventId, Launch, ObjectId, codec};
use opencl_sys::{CL_MEM_READ_ONLY, CL_SUCCESS, cl_int, cl_uint};
use rustc_hash::FxBuildHasher;

use super::enqueue::{Enqueue, Recorded};
use super::{Opaque, Sizes};
use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::driver::{Handle, Live, triple};
use crate::objects::Kernel;
use crate::timing::sampling::Verdict;

/// The work sizes of a launch; its kernel is left to fill in.
///
/// # Safety
/// Each pointer is null or points to `dimensions` sizes.
#[inline(always)]
pub(super) unsafe fn work_sizes(
    dimensions: cl_uint,
    offset: Sizes,
    global: Sizes,
    local: Sizes,
) -> Launch {
    // SAFETY: by this function's contract.
    let read = |sizes, unused| unsafe { triple(sizes, dimensions, unused) };
    Launch {
        kernel: ObjectId::default(),
        dimensions: dimensions.min(3) as u8,
        offset: read(offset, 0),
        global: read(global, 1),
        local: (!local.is_null()).then(|| read(local, 1)),
    }
}

impl ActiveCall {
    /// # Safety
    /// `real` passes the kernel `handle` to the driver.
    #[inline(always)]
    unsafe fn launch(
        &self,
        enqueue: Enqueue,
        handle: Handle,
        sizes: impl Fn() -> Launch,
        real: impl Fn(*mut Handle) -> cl_int,
    ) -> cl_int {
        // SAFETY: by this function's contract.
        unsafe {
            // The commonest launch gets a copy of the code from which all else is compiled out.
            if self.session().sample_every <= 1 && enqueue.is_bare() {
                self.launch_as::<true>(enqueue, handle, sizes, real)
            } else {
                self.launch_as::<false>(enqueue, handle, sizes, real)
            }
        }
    }

    /// # Safety
    /// As for [`Self::launch`].
    #[inline(always)]
    unsafe fn launch_as<const IS_BARE: bool>(
        &self,
        enqueue: Enqueue,
        handle: Handle,
        sizes: impl Fn() -> Launch,
        real: impl Fn(*mut Handle) -> cl_int,
    ) -> cl_int {
        let every = if IS_BARE { 0 } else { self.session().sample_every };
        let kernel = self.uses::<Kernel>(handle);
        let sampled = kernel.known().filter(|_| every > 1 && !enqueue.has_programs_event());
        let verdict =
            sampled.and_then(|kernel| guarded(|| self.sample(kernel, enqueue.queue(), &sizes())));
        let (skipped_by_sampling, streak) = match verdict {
            Some(Verdict::Skip) => (true, None),
            Some(Verdict::Time(streak)) => (false, streak),
            None => (false, None),
        };
        let work = kernel.known().filter(|_| self.thread.is_paced).map(|kernel| {
            let items = sizes().global.into_iter().fold(1, u64::wrapping_mul);
            (kernel.name_hash.get().copied().unwrap_or(0), items)
        });
        self.enqueue_with(
            enqueue.skipped(skipped_by_sampling).doing(work.unwrap_or_default()),
            real,
            #[inline(always)]
            |queue, waits, skipped| {
                // SAFETY: by this function's contract.
                let (kernel, stack) = (unsafe { kernel.accepted(self) }, self.stack());
                self.watch_launch(kernel);
                if !kernel.life.is_stale() {
                    // SAFETY: no callback inside the call has released it.
                    self.catch_up_on(kernel, unsafe { Live::new(handle) });
                }
                let call = LaunchCall {
                    function: self.function() as u16,
                    stack,
                    begin_ns: self.begin_ns(),
                    end_ns: self.end_ns(),
                    queue: queue.life.id,
                    launch: Launch { kernel: kernel.life.id, ..sizes() },
                    skipped_by_sampling: skipped,
                    events: waits,
                };
                let id = self.record_launch(&call, kernel);
                self.note_launch(id, queue, waits);
                Recorded { id, has_ended: false, streak }
            },
        )
    }

    #[inline(always)]
    fn record_launch(&self, call: &LaunchCall, kernel: &Kernel) -> Option<EventId> {
        if !self.is_recorded() {
            return None;
        } else if kernel.arguments.has_long_values() {
            return self.record_whole_launch(call, kernel);
        }
        self.note_unknown_events(call.events);
        self.thread.journal.launch(call, &kernel.arguments.disclosed(self.session()))
    }

    #[cold]
    fn record_whole_launch(&self, call: &LaunchCall, kernel: &Kernel) -> Option<EventId> {
        let arguments = kernel.arguments.disclosed(self.session());
        let mut command = launch_command(call.queue, call.launch, &arguments.bindings());
        command.skipped_by_sampling = call.skipped_by_sampling;
        let detail = codec::encode(&Detail::Enqueue(command));
        let arguments = codec::encode(&arguments.spelled_out());
        let written =
            self.write_encoded(CL_SUCCESS, call.stack, (&detail, &arguments), call.events);
        written.map(|(id, _)| id)
    }

    fn sample(&self, kernel: &Kernel, queue: Handle, launch: &Launch) -> Verdict {
        let shape = FxBuildHasher.hash_one((queue, launch.global, launch.local));
        let arguments = kernel.arguments.hash();
        kernel.sampler.lock().decide(self.session().sample_every, shape, arguments)
    }
}

hook!(
    clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: cl_uint, offset: Sizes, global: Sizes,
        local: Sizes, wait_count: cl_uint, wait_list: *const Handle, event_out: *mut Handle
    ) -> cl_int,
    |call, real| call.launch(
        Enqueue::new(queue, wait_count, wait_list, event_out),
        kernel,
        #[inline(always)]
        || work_sizes(dimensions, offset, global, local),
        #[inline(always)]
        |event| {
            real(queue, kernel, dimensions, offset, global, local, wait_count, wait_list, event)
        },
    )
);

hook!(
    clEnqueueTask(
        queue: Handle, kernel: Handle, wait_count: cl_uint, wait_list: *const Handle,
        event_out: *mut Handle
    ) -> cl_int,
    |call, real| call.launch(
        Enqueue::new(queue, wait_count, wait_list, event_out),
        kernel,
        || work_sizes(1, std::ptr::null(), &1, &1),
        |event| real(queue, kernel, wait_count, wait_list, event),
    )
);

enqueue_hook!(
    clEnqueueNativeKernel(
        function: Opaque, arguments: Opaque, size: usize, count: cl_uint, list: *const Handle,
        places: Opaque
    ),
    |call, list[count]| {
        let accesses = list.map(|memory| {
            let is_read_only = memory.flags & CL_MEM_READ_ONLY != 0;
            memory.whole(if is_read_only { AccessMode::Read } else { AccessMode::Unknown })
        });
        let kind = CommandKind::NativeKernel;
        Command { kind, accesses: accesses.collect(), ..Command::default() }
    }
);
