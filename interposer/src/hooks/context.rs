//! Contexts.

use std::ffi::c_char;

use opencl_sys::{CL_CONTEXT_REFERENCE_COUNT, cl_int, cl_uint};

use super::Opaque;
use super::callback::as_callback;
use crate::base::guard::{guarded, keep_for_good};
use crate::call::Thread;
use crate::driver::scope::Scope;
use crate::driver::{Handle, Live, array};
use crate::timing::Depth;

type Notify = Option<unsafe extern "C-unwind" fn(*const c_char, Opaque, usize, Opaque)>;

/// Wraps the program's error callback, so that it hears of no call of ours that fails.
fn without_our_errors(notify: Notify, data: Opaque) -> (Notify, Opaque) {
    unsafe extern "C-unwind" fn filter(
        text: *const c_char,
        info: Opaque,
        size: usize,
        ours: Opaque,
    ) {
        let is_ours = matches!(Scope::current(), Scope::Recorder)
            || Thread::existing().is_some_and(|thread| thread.is_retrying.get());
        // SAFETY: `ours` is the pair leaked below, and the rest is what the callback expects.
        unsafe {
            if let (Some(notify), data) = *(ours as *const (Notify, Opaque))
                && !is_ours
            {
                as_callback(|| notify(text, info, size, data));
            }
        }
    }
    match notify {
        // No call tells when a context has gone for good, so these two words are never freed.
        Some(_) => (Some(filter), std::ptr::from_ref(keep_for_good((notify, data))) as Opaque),
        None => (notify, data),
    }
}

hook!(
    clCreateContext(
        properties: Opaque, count: cl_uint, devices: *const Handle, notify: Notify, data: Opaque,
        status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let (notify, data) = without_our_errors(notify, data);
        let real = |status| real(properties, count, devices, notify, data, status);
        call.create(status_out, real, |context| {
            call.add_context(Live::new(context), Live::all(array(devices, count)))
        })
    }
);

hook!(
    clCreateContextFromType(
        properties: Opaque, kind: u64, notify: Notify, data: Opaque, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let (notify, data) = without_our_errors(notify, data);
        let real = |status| real(properties, kind, notify, data, status);
        call.create(status_out, real, |context| call.add_context(Live::new(context), &[]))
    }
);

hook!(
    clGetContextInfo(
        context: Handle, name: cl_uint, size: usize, value: Opaque, size_out: Opaque
    ) -> cl_int,
    |call, real| {
        if name == CL_CONTEXT_REFERENCE_COUNT {
            guarded(|| call.thread.sweep_everywhere(Depth::AfterWait));
        }
        call.plain(|| real(context, name, size, value, size_out))
    },
    counted {
        let is_plain = name != CL_CONTEXT_REFERENCE_COUNT;
        is_plain.then(|| call.forward(|| real(context, name, size, value, size_out)))
    }
);
