//! Contexts.

use std::ffi::c_char;

use opencl_sys::{CL_CONTEXT_REFERENCE_COUNT, cl_int, cl_uint};

use super::Opaque;
use crate::driver::{Handle, array};
use crate::entry::Scope;
use crate::session::{guarded, keep_for_good};
use crate::timing::{Sweep, collect_everywhere};

type Notify = Option<unsafe extern "C-unwind" fn(*const c_char, Opaque, usize, Opaque)>;

/// Wraps the program's error callback, so that it hears of no query of ours that fails.
fn without_our_errors(notify: Notify, data: Opaque) -> (Notify, Opaque) {
    unsafe extern "C-unwind" fn filter(
        text: *const c_char,
        info: Opaque,
        size: usize,
        ours: Opaque,
    ) {
        // SAFETY: `ours` is the pair leaked below, and the rest is what the callback expects.
        unsafe {
            if let (Some(notify), data) = *(ours as *const (Notify, Opaque))
                && !matches!(Scope::current(), Scope::Recorder)
            {
                notify(text, info, size, data);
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
        call.create(status_out, real, |context| call.add_context(context, array(devices, count)))
    }
);

hook!(
    clCreateContextFromType(
        properties: Opaque, kind: u64, notify: Notify, data: Opaque, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let (notify, data) = without_our_errors(notify, data);
        let real = |status| real(properties, kind, notify, data, status);
        call.create(status_out, real, |context| call.add_context(context, &[]))
    }
);

hook!(
    clGetContextInfo(
        context: Handle, name: cl_uint, size: usize, value: Opaque, size_out: Opaque
    ) -> cl_int,
    |call, real| {
        if name == CL_CONTEXT_REFERENCE_COUNT {
            guarded(|| collect_everywhere(call.thread, Sweep::AFTER_WAIT));
        }
        call.plain(|| real(context, name, size, value, size_out))
    }
);
