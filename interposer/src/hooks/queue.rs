//! Queues. Each gets profiling, and the program is not to notice.

use std::ffi::c_void;

use clscope_format::{self as format, Detail, Fact};
use opencl_sys::*;

use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::describe::Requested;
use crate::driver::{Answer, Handle, Live, property_pairs};
use crate::objects::Queue;
use crate::timing::Depth;

impl ActiveCall {
    /// `real` makes the queue, with profiling added or not. A failure is always that of the
    /// program's own request.
    ///
    /// # Safety
    /// `real` passes the driver this context and device, and `status_out` is null or valid.
    unsafe fn create_queue(
        &self,
        (context, device): (Handle, Handle),
        (properties, array): (u64, Option<Vec<u64>>),
        status_out: *mut cl_int,
        real: impl Fn(bool, *mut cl_int) -> Handle,
    ) -> Handle {
        let adds = properties & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0
            && !self.session().is_stopped();
        // SAFETY: by this function's contract.
        let attempt =
            |adds| unsafe { self.forward_with_status(status_out, |status| real(adds, status)) };
        let profiled = adds.then(|| attempt(true)).filter(|&(queue, _)| queue != Handle::NULL);
        let profiling_added = profiled.is_some();
        let replaced_array = array.filter(|_| profiling_added);
        let (queue, status) = profiled.unwrap_or_else(|| attempt(false));
        self.record_if_ok(status, || {
            // SAFETY: by this function's contract.
            let owners = unsafe { (Live::new(context).non_null(), Live::new(device).non_null()) };
            let requested = Requested { properties, replaced_array, profiling_added };
            Some(Detail::Create(self.add_queue(queue.non_null()?, owners, requested)))
        });
        queue
    }
}

hook!(
    clCreateCommandQueue(
        context: Handle, device: Handle, properties: u64, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let profiled = properties | CL_QUEUE_PROFILING_ENABLE;
        call.create_queue((context, device), (properties, None), status_out, |adds, status| {
            real(context, device, if adds { profiled } else { properties }, status)
        })
    }
);

hook!(
    clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR(
        context: Handle, device: Handle, properties: *const u64, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let mut own = property_pairs(properties).concat();
        let (bits, profiled) = with_profiling(&own);
        own.extend((!properties.is_null()).then_some(0));
        call.create_queue((context, device), (bits, Some(own)), status_out, |adds, status| {
            real(context, device, if adds { profiled.as_ptr() } else { properties }, status)
        })
    }
);

/// The bits among the names and values in `pairs`, and a terminated array with profiling added.
fn with_profiling(pairs: &[u64]) -> (u64, Vec<u64>) {
    let (name, mut array) = (u64::from(CL_QUEUE_PROPERTIES), pairs.to_vec());
    let at =
        array.iter().step_by(2).position(|&other| other == name).map_or(pairs.len(), |at| at * 2);
    if at == pairs.len() {
        array.extend([name, 0]);
    }
    let bits = array[at + 1];
    array[at + 1] |= CL_QUEUE_PROFILING_ENABLE;
    array.push(0);
    (bits, array)
}

hook!(
    clGetCommandQueueInfo(
        handle: Handle, name: cl_uint, size: usize, value: *mut c_void, size_out: *mut usize
    ) -> cl_int,
    |call, real| {
        if name == CL_QUEUE_REFERENCE_COUNT {
            guarded(|| call.thread.sweep_everywhere(Depth::AfterWait));
        }
        let known = call.thread.queue(handle);
        let _in_queue = known.as_ref().and_then(|queue| queue.enter(call.thread.journal.thread));
        let answer = Answer { size, value, size_out };
        // The driver's array is longer than the program's, so it gets to fill none of its memory.
        let is_array = name == CL_QUEUE_PROPERTIES_ARRAY;
        let mut status = call.forward(|| match is_array {
            true => real(handle, name, 0, std::ptr::null_mut(), &mut 0),
            false => real(handle, name, size, value, size_out),
        });
        let asks_for_properties = status == CL_SUCCESS && (is_array || name == CL_QUEUE_PROPERTIES);
        let find = || guarded(|| call.object::<Queue>(Live::new(handle)));
        let queue = asks_for_properties.then(find).flatten();
        if is_array {
            status = match queue.as_ref().and_then(|queue| queue.replaced_array.as_ref()) {
                Some(array) => answer.give(array.align_to().1),
                None => call.forward(|| real(handle, name, size, value, size_out)),
            };
        } else if queue.is_some_and(|queue| queue.backlog.hides_profiling()) {
            answer.amend(|bits: u64| bits & !CL_QUEUE_PROFILING_ENABLE);
        }
        call.record_plain(status);
        status
    },
    counted {
        if ![CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE].contains(&name) {
            return None;
        }
        let queue = call.thread.queue(handle)?;
        let _in_queue = queue.enter(call.thread.journal.thread);
        Some(call.forward(|| real(handle, name, size, value, size_out)))
    }
);

hook!(
    clSetCommandQueueProperty(
        handle: Handle, bits: u64, on: cl_bool, before_out: *mut u64
    ) -> cl_int,
    |call, real| {
        let queue = call.uses::<Queue>(handle);
        let (in_queue, queue) = (queue.enter(&call), queue.known());
        if let Some(Queue { switch: Some(switch), backlog, .. }) = queue.map(|queue| &***queue)
            && let Some(in_queue) = &in_queue
        {
            switch.leave_on();
            in_queue.prepare(Live::new(handle), backlog, true, || ());
        }
        let kept = if on == CL_FALSE && queue.is_some() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let status = call.forward(|| real(handle, bits & !kept, on, before_out));
        call.record_if_ok(status, || {
            let queue = queue?;
            if let Some(before) = before_out.as_mut().filter(|_| queue.backlog.hides_profiling()) {
                *before &= !CL_QUEUE_PROFILING_ENABLE;
            }
            let properties = queue.backlog.switch(bits, on != CL_FALSE);
            call.fact(Fact::Queue(format::Queue { properties, ..queue.fact.clone() }));
            None
        })
    }
);
