//! Kernel launches: the hot path.

use std::ffi::c_void;
use std::hash::BuildHasher;
use std::sync::Arc;

use clscope_format::journal::{LaunchCall, launch_command};
use clscope_format::{AccessMode, Command, CommandKind, Detail, EventId, Launch, ObjectId, codec};
use opencl_sys::{CL_MEM_READ_ONLY, CL_SUCCESS, cl_int, cl_uint};
use rustc_hash::FxBuildHasher;

use super::enqueue::{Enqueue, Recorded};
use super::quiet_launch::Forwarded;
use super::{Opaque, Sizes, quiet_launch};
use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::describe::word;
use crate::driver::{Function, Handle, Live, triple};
use crate::objects::{Kernel, Routine, RoutineKey};
use crate::timing::budget::{KindIndex, size_class};
use crate::timing::sampling::Verdict;

const MIN_ROUTINE_AGE_NS: u64 = 200_000;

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
        let (queue_handle, mut work) = (enqueue.queue(), (0, 0));
        if let Some(kernel) = kernel.known()
            && self.thread.is_paced
        {
            work =
                (kernel.name_hash.get().copied().unwrap_or(0), quiet_launch::work_items(&sizes()));
        }
        self.enqueue_with(
            enqueue.skipped(skipped_by_sampling).doing(work),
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
                if skipped && let Some(kind) = self.kind.get() {
                    let key = RoutineKey {
                        queue: queue_handle,
                        kernel: handle,
                        size_class: size_class(work.1),
                    };
                    self.learn_routine(key, kernel, kind);
                }
                Recorded { id, has_ended: false, streak }
            },
        )
    }

    /// Lets the launch take [`quiet_launch`] from now on.
    #[inline(never)]
    fn learn_routine(&self, key: RoutineKey, kernel: &Arc<Kernel>, kind: KindIndex) {
        // Some libraries make a kernel for each launch.
        let is_kept = self.begin_ns() >= kernel.created_ns + MIN_ROUTINE_AGE_NS;
        if is_kept
            && self.function() == Function::clEnqueueNDRangeKernel
            && self.thread.window.is_none()
            && kernel.roles.get().is_some()
            && let Some(queue) = self.thread.queue(key.queue)
        {
            let routine = Routine { queue: Arc::clone(&queue), kernel: Arc::clone(kernel), kind };
            self.thread.caches.routines.learn(key, routine);
        }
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

type Launcher = unsafe extern "C-unwind" fn(
    Handle,
    Handle,
    cl_uint,
    Sizes,
    Sizes,
    Sizes,
    cl_uint,
    *const Handle,
    *mut Handle,
) -> cl_int;

pub unsafe extern "C-unwind" fn clEnqueueNDRangeKernel(
    queue: Handle,
    kernel: Handle,
    dimensions: cl_uint,
    offset: Sizes,
    global: Sizes,
    local: Sizes,
    wait_count: cl_uint,
    wait_list: *const Handle,
    event_out: *mut Handle,
) -> cl_int {
    // SAFETY: as in `hook!`.
    unsafe {
        let call = |launcher: Launcher, event| {
            launcher(queue, kernel, dimensions, offset, global, local, wait_count, wait_list, event)
        };
        let Some(Forwarded { status, arrival }) = quiet_launch::launch(
            &Enqueue::new(queue, wait_count, wait_list, event_out),
            kernel,
            || work_sizes(dimensions, offset, global, local),
            |real, event| call(std::mem::transmute::<*const c_void, Launcher>(real), event),
        ) else {
            return call(any_launch, event_out);
        };
        if status != CL_SUCCESS {
            let parameters = [
                word(queue),
                word(kernel),
                word(dimensions),
                word(offset),
                word(global),
                word(local),
                word(wait_count),
                word(wait_list),
                word(event_out),
            ];
            ActiveCall::of_failure(arrival, status, |call| call.describe_refusal(&parameters));
        }
        status
    }
}

hook!(
    @as any_launch of clEnqueueNDRangeKernel(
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
