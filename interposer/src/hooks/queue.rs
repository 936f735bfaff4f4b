//! Queues. Each gets profiling, and the program is not to notice.

use std::ffi::c_void;

use clscope_format::Detail;
use opencl_sys::*;

use crate::call::ActiveCall;
use crate::driver::{Answer, Handle};
use crate::objects::Requested;
use crate::session::guarded;
use crate::timing::{Sweep, collect_everywhere};

impl ActiveCall {
    /// `real` makes the queue, with profiling added or not. A failure is always that of the
    /// program's own request.
    ///
    /// # Safety
    /// `status_out` is null or valid.
    unsafe fn create_queue(
        &self,
        mut requested: Requested,
        status_out: *mut cl_int,
        real: impl Fn(bool, *mut cl_int) -> Handle,
    ) -> Handle {
        let adds = requested.properties & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0
            && !self.thread.session.is_stopped();
        // SAFETY: by this function's contract.
        let attempt =
            |adds| unsafe { self.forward_with_status(status_out, |status| real(adds, status)) };
        let profiled = adds.then(|| attempt(true)).filter(|&(queue, _)| queue != Handle::NULL);
        requested.profiling_added = profiled.is_some();
        requested.replaced_array.take_if(|_| profiled.is_none());
        let (queue, status) = profiled.unwrap_or_else(|| attempt(false));
        self.record_if_ok(status, || {
            Some(Detail::Create(self.add_queue(queue.non_null()?, requested)))
        });
        queue
    }
}

fn requested(
    context: Handle,
    device: Handle,
    properties: u64,
    array: Option<Vec<u64>>,
) -> Requested {
    let (context, device) = (context.non_null(), device.non_null());
    Requested { context, device, properties, replaced_array: array, profiling_added: false }
}

hook!(
    clCreateCommandQueue(
        context: Handle, device: Handle, properties: u64, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let profiled = properties | CL_QUEUE_PROFILING_ENABLE;
        call.create_queue(requested(context, device, properties, None), status_out, |adds, status| {
            real(context, device, if adds { profiled } else { properties }, status)
        })
    }
);

hook!(
    clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR(
        context: Handle, device: Handle, properties: *const u64, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let mut own = Vec::new();
        while !properties.is_null() && *properties.add(own.len()) != 0 {
            own.extend(*properties.add(own.len()).cast::<[u64; 2]>());
        }
        let (bits, profiled) = with_profiling(&own);
        own.extend((!properties.is_null()).then_some(0));
        call.create_queue(requested(context, device, bits, Some(own)), status_out, |adds, status| {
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
            guarded(|| collect_everywhere(call.thread, Sweep::AFTER_WAIT));
        }
        let answer = Answer { size, value, size_out };
        // The driver's array is longer than the program's, so it gets to fill none of its memory.
        let is_array = name == CL_QUEUE_PROPERTIES_ARRAY;
        let mut status = call.forward(|| match is_array {
            true => real(handle, name, 0, std::ptr::null_mut(), &mut 0),
            false => real(handle, name, size, value, size_out),
        });
        let asks_for_properties = status == CL_SUCCESS && (is_array || name == CL_QUEUE_PROPERTIES);
        let queue = asks_for_properties.then(|| guarded(|| call.queue(handle))).flatten();
        if is_array {
            status = match queue.as_ref().and_then(|queue| queue.replaced_array.as_ref()) {
                Some(array) => answer.give(array.align_to().1),
                None => call.forward(|| real(handle, name, size, value, size_out)),
            };
        } else if queue.is_some_and(|queue| queue.hides_profiling()) {
            answer.amend(|bits: u64| bits & !CL_QUEUE_PROFILING_ENABLE);
        }
        call.record(status, &Detail::Plain, &[]);
        status
    }
);

hook!(
    clSetCommandQueueProperty(
        handle: Handle, bits: u64, on: cl_bool, before_out: *mut u64
    ) -> cl_int,
    |call, real| {
        let queue = call.known_queue(handle);
        let kept = if on == CL_FALSE && queue.is_some() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let status = call.forward(|| real(handle, bits & !kept, on, before_out));
        call.record_if_ok(status, || {
            let queue = queue?;
            if let Some(before) = before_out.as_mut().filter(|_| queue.hides_profiling()) {
                *before &= !CL_QUEUE_PROFILING_ENABLE;
            }
            call.thread.fact(queue.switch(bits, on != CL_FALSE));
            None
        })
    }
);
