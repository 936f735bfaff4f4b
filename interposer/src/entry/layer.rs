//! The entry points of an OpenCL layer, old and new.

use std::ffi::c_void;

use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use opencl_sys::{CL_INVALID_VALUE, CL_OUT_OF_RESOURCES, CL_SUCCESS, cl_int, cl_uint};

use super::{Route, Source};
use crate::api::{CORE, CommandBufferAbi};
use crate::driver::Answer;
use crate::timing::collector;

type Table = *const *const c_void;

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_uint,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    let bytes = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes()[..],
        CL_LAYER_NAME => b"clscope\0",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the loader passes these as to any OpenCL query.
    unsafe { Answer { size, value, size_out }.give(bytes) }
}

/// Each loader in the process calls this, and gets a table of its own.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    below: Table,
    entries_out: *mut cl_uint,
    table_out: *mut Table,
) -> cl_int {
    if below.is_null() || entries_out.is_null() || table_out.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the loader's table has this many entries.
    let mut table = unsafe { std::slice::from_raw_parts(below, entries as usize) }.to_vec();
    let source = Source::Layer(below.addr());
    let Some(route) = Route::add(source, CommandBufferAbi::Unknown, |_| std::ptr::null()) else {
        return CL_OUT_OF_RESOURCES;
    };
    for &(function, slot) in CORE {
        if let Some(entry) = table.get_mut(slot).filter(|entry| !entry.is_null()) {
            *entry = route.wrap(function, *entry);
        }
    }
    // SAFETY: both are the loader's places for the answer.
    unsafe { (*entries_out, *table_out) = (entries, table.leak().as_ptr()) };
    CL_SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: cl_uint,
    below: Table,
    entries_out: *mut cl_uint,
    table_out: *mut Table,
    _properties: *const c_void,
) -> cl_int {
    // SAFETY: the first four parameters mean the same.
    unsafe { clInitLayer(entries, below, entries_out, table_out) }
}

/// The loader is about to unload its drivers.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> cl_int {
    collector::retire();
    CL_SUCCESS
}
