//! What to do, for each kind of fix. Each text opens in lower case, to follow its condition.
//!
//! Someone who writes pyopencl never calls `clCreateBuffer`, so a fix is first put in the terms of the
//! library that the trace shows.

use clscope_format::Memory;
use itertools::Itertools;

use super::amount::{Amount, said_if};
use super::launches::part_noun;
use super::{devices, waits};
use crate::base::units;
use crate::findings::fix_kind::FixKind;
use crate::model::library::Library;
use crate::model::repeats::SetUp;
use crate::model::uploads::Waste;
use crate::speed::cause::{Cause, RepeatedSetUp};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::trace::catalog::Object;
use crate::trace::run::Role;

pub(super) fn of(model: &Model, fix: &Fix) -> String {
    let advice = in_opencl_terms(model, fix);
    match model.library.and_then(|library| in_terms_of(library, model, fix)) {
        Some(in_library) if model.library == Some(Library::StarPu) => in_library.into(),
        Some(in_library) => format!("{in_library} In OpenCL's terms: {advice}"),
        None => advice,
    }
}

fn in_terms_of(library: Library, model: &Model, fix: &Fix) -> Option<&'static str> {
    use FixKind::*;
    let queues = fix.commands.iter().map(|command| model.run.operation(command).queue);
    Some(match (library, fix.kind) {
        (Library::PyOpenCl, PoolBuffers) if queues.dedup().count() > 1 => {
            "in pyopencl, make a MemoryPool(ImmediateAllocator(queue)), from pyopencl.tools, for each \
             queue. Pass it as allocator= to that queue's arrays, or call it in place of Buffer. \
             Never share a pool: it hands out a block while another queue still uses it."
        }
        (Library::PyOpenCl, PoolBuffers) => {
            "in pyopencl, make a MemoryPool(ImmediateAllocator(queue)), from pyopencl.tools. Pass it as \
             allocator= to this queue's arrays, whose results inherit it, or call it in place of Buffer."
        }
        (Library::PyOpenCl, KeepObjects)
            if remakes(fix, SetUp::Kernel) || remakes(fix, SetUp::Build) =>
        {
            "in pyopencl, keep each kernel in a variable: every program.name makes a new one."
        }
        (Library::PyOpenCl, ReadLessOften) => {
            "in pyopencl, fetch the value less often, be it by .get() or by enqueue_copy; a scalar can \
             stay an Array in further arithmetic."
        }
        (Library::PyOpenCl, DropWaits) => "in pyopencl, take out the .wait() or queue.finish().",
        (Library::PyOpenCl, DropLock) => {
            "in Python, the lock can be the GIL: feed all the queues from one thread, or start a \
             process for each device."
        }
        (Library::OpenCv, PoolBuffers) => {
            "in OpenCV, pass UMats that you keep, as inputs and as dst. Its own scratch buffers are \
             reused if you set OPENCV_OPENCL_BUFFERPOOL_LIMIT and \
             OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT, as to 1024MB."
        }
        (
            Library::OpenCv,
            SkipUploads | CopyOnDevice | OverlapTransfers | MapBuffers | ReadLessOften,
        ) => {
            "in OpenCV, keep the image a UMat from the first operation to the last: each .get() or \
             getMat() downloads it, and each Mat that is passed in is uploaded to a new buffer."
        }
        (Library::OpenCv, Device) => "in OpenCV, set OPENCV_OPENCL_DEVICE=:GPU:.",
        (Library::PyOpenCl, Device) => {
            "in pyopencl, pass the GPU to Context; with create_some_context, set PYOPENCL_CTX."
        }
        (Library::PyOpenCl, UpdateInKernel) => {
            "in pyopencl, do that arithmetic on pyopencl Arrays or in an ElementwiseKernel, and not in numpy."
        }
        (Library::StarPu, WaitForEvent) => {
            "start fewer of StarPU's workers, with STARPU_NCPU and STARPU_NOPENCL, where they take cores \
             that kernels need. They poll by design."
        }
        _ => return None,
    })
}

fn in_opencl_terms(model: &Model, fix: &Fix) -> String {
    let is_of_pointers = || Amount::of(model, fix.commands.iter()).is_of_pointers();
    let advice = match (fix.kind, &fix.cause) {
        (FixKind::PinMemory, _) if is_of_pointers() => {
            "keep the host's data in memory that the driver allocated, from clHostMemAllocINTEL, a host-owned \
             SVM type, or a mapped CL_MEM_ALLOC_HOST_PTR buffer. Copy from and to that."
        }
        (FixKind::PinMemory, _) => {
            "create a buffer with CL_MEM_ALLOC_HOST_PTR, map it once, and keep the host's data in that \
             mapping; read and write the other buffers through that pointer. No kernel may use the \
             mapped buffer."
        }
        (FixKind::MapBuffers, _) if is_of_pointers() => {
            "let the host work on the allocation itself: shared or host USM, or SVM between \
             clEnqueueSVMMap and clEnqueueSVMUnmap. Device USM cannot be reached from the host."
        }
        (FixKind::MapBuffers, _) => {
            "work on the pointer from clEnqueueMapBuffer, and unmap before a kernel uses the buffer. That \
             copies nothing for a buffer with CL_MEM_ALLOC_HOST_PTR. With CL_MEM_USE_HOST_PTR it depends \
             on the driver, and Intel's needs an address and a size that are multiples of 64 bytes."
        }
        (FixKind::SkipUploads, Cause::NeedlessUploads(facts)) if facts.waste == Waste::Returned => {
            "leave it on its device between steps. Write it only when and where the host has changed it, \
             and read it only when the host uses it. The saving assumes that both are seldom."
        }
        (FixKind::SkipUploads, _) => {
            "upload it once, before the loop. After that, write it only when and where the host has \
             changed it."
        }
        (FixKind::CopyOnDevice, Cause::Relays(facts)) => {
            return format!(
                "{}copy it with clEnqueueCopyBuffer, in place of each read and write. Put the event of \
                 the source's kernel in the wait list, and call clFlush on its queue.{} Still read what \
                 the host uses.",
                said_if(!facts.share_context, "create both buffers in one context, and "),
                said_if(
                    !facts.are_whole,
                    " Let the kernel write that part to a small buffer of its own, since a driver may \
                     move the whole source."
                ),
            );
        }
        (FixKind::MapToOverwrite, _) => {
            "map with CL_MAP_WRITE_INVALIDATE_REGION in place of CL_MAP_WRITE, so that nothing is \
             downloaded first."
        }
        (FixKind::UpdateInKernel, Cause::FrequentWaits(_)) => {
            "work it out in a kernel, and let the next one read it from a buffer. An argument changes \
             unevenly from step to step, so to fetch the value less often would probably change the result."
        }
        (FixKind::UpdateInKernel, _) => {
            "move that update into a kernel, and keep its data on the device. Fetch it only when the host \
             needs it. Overlap cannot help where each step needs the last."
        }
        (FixKind::CopyOnDevice, _) => {
            "copy it on the device, with clEnqueueCopyBuffer or clEnqueueCopyImage, in place of each read \
             and write; where both ends are overwritten meanwhile, as in a swap, copy through a spare \
             buffer. Wait or pass events between queues as the transfers did. Still read what the host \
             uses, and write what it changes."
        }
        (FixKind::RestoreOnDevice, _) => {
            "upload it once, to a second buffer, and restore it from there with clEnqueueCopyBuffer in \
             place of each upload. Upload it again when the host changes it. For a constant, use \
             clEnqueueFillBuffer."
        }
        (FixKind::MapForReading, _) => {
            "map with CL_MAP_READ alone, and for writing only the part that the host changes."
        }
        (FixKind::MergeTransfers, _) => {
            "gather each row of pieces in one host array, and move that with one call. The pieces adjoin \
             in the buffer."
        }
        (FixKind::RectangularTransfer, _) => {
            "gather each row of pieces in one host array, and move that with one clEnqueueWriteBufferRect \
             or clEnqueueReadBufferRect. The pieces are evenly spaced, and one plain write would overwrite \
             the gaps."
        }
        (FixKind::BatchTransfers, _) => {
            "gather the pieces in one array, move that at once, and let a kernel put each in its place or \
             collect them. One plain write over scattered pieces would overwrite what lies between them."
        }
        (FixKind::UploadEarly, _) => {
            "upload it earlier, while other work runs, on a second queue, with \
             clEnqueueMigrateMemObjects or a non-blocking clEnqueueWriteBuffer from pinned memory. Call \
             clFlush on that queue, and put the event in the kernel's wait list."
        }
        (FixKind::CopyPerDevice, _) => {
            "give each device its own copy of this data, which kernels only read, and write each copy \
             when the host changes it."
        }
        (FixKind::KeepOnOneDevice, _) if is_of_pointers() => {
            "give each device an allocation of its own. Otherwise keep these kernels on one device, or \
             move the data ahead of its use, with clEnqueueSVMMigrateMem or clEnqueueMigrateMemINTEL."
        }
        (FixKind::KeepOnOneDevice, _) => {
            "give each device its own buffer or sub-buffer. Otherwise keep the kernels that share this \
             data on one device."
        }
        (FixKind::OverlapTransfers, cause) => return overlap(cause),
        (FixKind::DropWaits, _) => {
            "take these waits out, but for one at the end of the loop. Each buffer is used on one in-order \
             queue, which keeps the order by itself."
        }
        (FixKind::InOrderQueue, _) => {
            "create the queue without CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, and only then take these \
             waits out, but for one at the end of the loop. On an out-of-order queue they are what orders \
             the commands."
        }
        (FixKind::OrderByEvents, _) => {
            "use one in-order queue; or, in place of each wait, call clFlush and put the last command's \
             event in the wait list of each later command that uses its buffers. The waits order commands \
             on different queues, so they cannot simply go."
        }
        (FixKind::ReadLessOften, Cause::FrequentWaits(facts)) => {
            let limit = facts.solve_length.map(|length| {
                format!("; a longer gap would overshoot, since the work changes or ends after about {length}")
            });
            return format!(
                "fetch it, and wait, only once in {} iterations{}. If the next kernel needs the value, \
                 leave it in its buffer and let that kernel read it there.",
                facts.interval,
                limit.unwrap_or_default()
            );
        }
        (FixKind::ReadLessOften, _) => "fetch it, and wait, less often.",
        (FixKind::PassAsArgument, _) => {
            "pass the value as a kernel argument, which needs no transfer and no wait. Kernels only read it."
        }
        (FixKind::FillBuffer, _) => {
            "set the value with clEnqueueFillBuffer, which copies it in the call, and so needs no wait."
        }
        (FixKind::NonBlockingWrite, _) => {
            "make the writes non-blocking, each from host memory of its own, and wait only once many \
             are under way."
        }
        (FixKind::EnqueueBeforeWaiting, cause) => return enqueue_first(model, cause),
        (FixKind::ArrayPerQueue, _) => {
            "give each queue host arrays of its own, for its input and for its result. Then enqueue the \
             work of every queue with CL_FALSE and a clFlush, and wait for them all."
        }
        (FixKind::KeepAlive, _) => return waits::how_to_keep_alive(model, fix),
        (FixKind::PipelineDevices, _) => {
            "keep several items in flight: start the next on the first device before you wait for this \
             one on the last. Use two sets of the buffers and host arrays that items pass through, order \
             the stages with events, and call clFlush on each queue."
        }
        (FixKind::BufferPerTask | FixKind::FreeQueue | FixKind::MarkReadOnly, cause) => {
            let Cause::HeldTasks(facts) = cause else { return String::new() };
            return devices::how_to_free_tasks(model, facts);
        }
        (FixKind::Device, Cause::WrongDevice(facts)) => {
            return devices::how_to_pick_gpu(model.catalog, facts);
        }
        (FixKind::Device, _) => "pick the GPU.",
        (FixKind::BuildOptions, Cause::DebugBuilds(facts)) => {
            return format!("take {} out of the build options.", facts.options.join(" and "));
        }
        (FixKind::BuildOptions, _) => "build without the options for debugging.",
        (FixKind::WorkBeforeWaiting, Cause::HostTurns(facts)) if facts.protect_write => {
            "call clFlush in place of the wait, do the work, and wait after it. The wait also protects \
             the source of a non-blocking write: wait for that write's event before you change its \
             memory, or use two arrays in turn."
        }
        (FixKind::WorkBeforeWaiting, _) => {
            "call clFlush in place of the wait, do the work, and wait after it."
        }
        (FixKind::DropEvent, _) => {
            "leave that event out of the wait list, and call clFlush on each queue before you wait for \
             any. Wait for each queue whose results you need."
        }
        (FixKind::DropLock, _) => {
            "do not hold a lock while a thread waits for its device. OpenCL calls need none, as long as \
             each thread has its own kernel objects."
        }
        (FixKind::ChangeScheduler, _) => {
            "choose a scheduler that knows what tasks and transfers cost, since StarPU picks the device \
             of each task and moves its data: STARPU_SCHED=dmda, calibrated by a run with \
             STARPU_CALIBRATE=1. It can only spread tasks that do not depend on each other."
        }
        (FixKind::WaitForEvent, Cause::Oversleeps(oversleeps))
            if oversleeps.iter().all(|oversleep| model.run.blocks(oversleep.call)) =>
        {
            "take out the sleep before the wait. If it is there because the driver spins in its waits, \
             sleep for less than the kernel takes."
        }
        (FixKind::WaitForEvent, Cause::FixedSleeps { .. }) => {
            "call clFinish in place of the sleep. If that is there because the driver spins in its waits, \
             sleep for less than the work takes, and then wait."
        }
        (FixKind::WaitForEvent, Cause::Oversleeps(_)) => {
            "wait in clWaitForEvents or clFinish, in place of polling. Where the driver spins in those, \
             sleep for less than the kernel takes, and then wait."
        }
        (FixKind::WaitForEvent, _) => {
            "wait in clWaitForEvents, or set a callback with clSetEventCallback."
        }
        (FixKind::MergeLaunches, _) => {
            "do the work of many launches in one. Cover the whole range with one NDRange, or use your \
             library's batched call."
        }
        (FixKind::LoopInKernel, _) => {
            "move the loop into the kernel. Work-groups cannot wait for each other within one launch."
        }
        (FixKind::GroupSize | FixKind::MoreWorkItems, _) => return fill_device(fix),
        (FixKind::SplitRange, Cause::DuplicateWork(facts)) => {
            let how = if facts.is_on_copies {
                "Launch only the range of the part that is read from it, with a global offset."
            } else {
                "Pass it sub-buffers, whose origins are aligned to CL_DEVICE_MEM_BASE_ADDR_ALIGN bits, \
                 and launch only that part's range."
            };
            return format!("give each its {}. {how}", part_noun(facts));
        }
        (FixKind::SplitRange, _) => "give each device its own part of the range.",
        (FixKind::BalanceWork, Cause::Imbalance(facts)) => {
            return devices::how_to_balance(model.catalog, facts);
        }
        (FixKind::BalanceWork, _) => "even out the work.",
        (FixKind::UseIdleDevice, _) => {
            "give each device its own part of the range and of the buffers, through a queue of its own, \
             since a queue feeds one device only. Call clFlush on each before you wait for any."
        }
        (FixKind::PassConstants, _) => {
            "pass those as kernel arguments, and build once, before the loop."
        }
        (FixKind::KeepObjects | FixKind::PoolBuffers, Cause::RepeatedSetUp(facts)) => {
            return keep_objects(model, fix, facts);
        }
        (FixKind::KeepObjects | FixKind::PoolBuffers, _) => {
            "make the objects once, before the loop."
        }
    };
    advice.into()
}

fn overlap(cause: &Cause) -> String {
    let Cause::ExposedTransfers(facts) = cause else { return String::new() };
    let how = if facts.are_chained {
        "give each upload a host array of its own, and overlap it with kernels through a second queue. \
         If the uploads do depend on the reads, move the host's part of the work into a kernel."
    } else if facts.share_a_queue {
        "use one queue each for uploads, kernels and downloads, with two sets of buffers, non-blocking \
         calls and events, so that one step's data moves while another computes."
    } else {
        "look for the event, barrier or wait that holds the queues in turn. Use two sets of buffers and \
         non-blocking calls, and let a command wait only for the last use of its own buffers."
    };
    format!("{how} Call clFlush on a queue before another waits for its events.")
}

fn enqueue_first(model: &Model, cause: &Cause) -> String {
    let Cause::BlockingCalls(facts) = cause else { return String::new() };
    let kept = facts.protecting.map(|wait| {
        format!(
            " Keep the wait in {} as it is: its host array is used again, and unless that only sends the \
             same bytes, it would need a second array first.",
            model.run.call_phrase(wait)
        )
    });
    format!(
        "enqueue the work of every queue first, with a clFlush after each, and then wait for them all. A \
         read or write may become CL_FALSE only if the host leaves its memory alone until then.{}",
        kept.unwrap_or_default()
    )
}

fn fill_device(fix: &Fix) -> String {
    let Cause::Underfilled { occupancy, .. } = &fix.cause else { return String::new() };
    let least_groups = occupancy.compute_units.div_ceil(occupancy.cluster_units);
    let wastes_lanes = occupancy.lane_share() < occupancy.unit_share();
    let no_size = "or pass no local size, and let the driver choose.";
    let is_spread = occupancy.is_spread();
    match fix.kind {
        FixKind::GroupSize if is_spread => {
            format!("use a work-group size of 64 or more that divides the global size; {no_size}")
        }
        _ if is_spread && occupancy.is_on_cpu => {
            "rewrite the kernel for work-groups of 64 or more. It relies on its work-group, so another \
             local size alone can change its result."
                .into()
        }
        _ if is_spread => format!(
            "launch {} work-items or more at a time: split each item's work, take larger batches, or run \
             independent launches at once, on queues of their own with a clFlush after each.",
            units::count(occupancy.filling_items())
        ),
        FixKind::GroupSize if wastes_lanes => format!(
            "make the work-group size a multiple of {} that divides the global size; {no_size}",
            occupancy.lanes
        ),
        FixKind::GroupSize => format!(
            "use a smaller work-group size that divides the global size, so that there are at least \
             {least_groups} groups; {no_size}"
        ),
        _ if wastes_lanes || occupancy.has_enough_items() => format!(
            "rewrite the kernel for at least {least_groups} work-groups{}. It relies on its work-group, so \
             another local size alone can change its result.",
            said_if(occupancy.lanes > 1, &format!(", each a multiple of {}", occupancy.lanes))
        ),
        _ => {
            "split the work over more work-items, or run several independent launches at once, on \
              queues of their own with a clFlush after each."
                .into()
        }
    }
}

fn remakes(fix: &Fix, wanted: SetUp) -> bool {
    let Cause::RepeatedSetUp(facts) = &fix.cause else { return false };
    facts.calls.iter().any(|&(_, set_up)| set_up == wanted)
}

fn keep_objects(model: &Model, fix: &Fix, facts: &RepeatedSetUp) -> String {
    let has = |wanted| remakes(fix, wanted);
    let mut sentences = Vec::new();
    if has(SetUp::Context) {
        sentences.push("open one context and its queues before the loop, build the program once, and keep them.");
    } else if has(SetUp::Build) {
        sentences.push("build the program once, before the loop, and keep its kernels.");
    } else if has(SetUp::Kernel) {
        sentences.push("create the kernel objects once, before the loop, one for each thread.");
    }
    if has(SetUp::Queue) && !has(SetUp::Context) {
        sentences.push("create the queue once, before the loop. Releasing it flushes it, so call clFlush there instead.");
    }
    if facts.buffers_grow {
        sentences.push(
            "create each buffer once at its largest size, or double it when it is full, and reuse it \
             when the commands that use it have ended.",
        );
    } else if has(SetUp::Buffer) {
        sentences.push("create the buffers once before the loop, and reuse each when the commands that use it have ended.");
    }
    let copies_host_memory = facts.calls.iter().any(|&(call, _)| match model.run.site(call).role {
        Role::Create(Object::Memory(buffer)) => {
            model.catalog.memories[buffer].flags & Memory::COPY_HOST_PTR != 0
        }
        _ => false,
    });
    if copies_host_memory {
        sentences
            .push("write what CL_MEM_COPY_HOST_PTR copied with a blocking clEnqueueWriteBuffer.");
    }
    sentences.join(" Also ")
}
