//! The entry points of an OpenCL layer, old and new.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::transmute;

use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use opencl_sys::{CL_INVALID_VALUE, CL_OUT_OF_RESOURCES, CL_SUCCESS, cl_int, cl_uint};

use super::linked::add_route;
use super::lookup::quietly;
use crate::base::guard::keep_for_good;
use crate::base::module::Module;
use crate::call::retire;
use crate::driver::{Answer, CORE, Route, Source};

type Table = *const *const c_void;
type GetInfo = unsafe extern "C" fn(cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
type Init = unsafe extern "C" fn(cl_uint, Table, *mut cl_uint, *mut Table, *const c_void) -> cl_int;

const GET_INFO: &CStr = c"clGetLayerInfo";
const INIT: &CStr = c"clInitLayer";
const INIT_WITH_PROPERTIES: &CStr = c"clInitLayerWithProperties";

thread_local! {
    /// The layer whose entry points a loader looked up last, and is about to call.
    static STARTING: Cell<Option<*mut c_void>> = const { Cell::new(None) };
}

pub fn note_lookup(library: *mut c_void, name: &CStr) {
    if [GET_INFO, INIT, INIT_WITH_PROPERTIES].contains(&name) {
        STARTING.set(Some(library));
        if meant_instead(name).is_some() {
            Route::forbid_shortcuts();
        }
    }
}

/// Another layer's own function of this name. When we are preloaded, a call from one of its entry
/// points to another is bound to ours, and must go back.
fn meant_instead(name: &CStr) -> Option<*const c_void> {
    let found = quietly(STARTING.get()?, name);
    (!found.is_null() && !Module::is_own(found)).then_some(found)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_uint,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    if let Some(other) = meant_instead(GET_INFO) {
        // SAFETY: every layer's function of this name has this type.
        return unsafe { transmute::<*const c_void, GetInfo>(other)(name, size, value, size_out) };
    }
    let bytes = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes()[..],
        CL_LAYER_NAME => b"clscope\0",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the loader passes these as to any OpenCL query.
    unsafe { Answer { size, value, size_out }.give(bytes) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    below: Table,
    entries_out: *mut cl_uint,
    table_out: *mut Table,
) -> cl_int {
    // SAFETY: the arguments are the loader's, and a C function ignores one too many.
    unsafe { initialiser(INIT)(entries, below, entries_out, table_out, std::ptr::null()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: cl_uint,
    below: Table,
    entries_out: *mut cl_uint,
    table_out: *mut Table,
    properties: *const c_void,
) -> cl_int {
    // SAFETY: the arguments are the loader's.
    unsafe { initialiser(INIT_WITH_PROPERTIES)(entries, below, entries_out, table_out, properties) }
}

fn initialiser(name: &CStr) -> Init {
    // SAFETY: every layer's function of this name takes these parameters, or the first four.
    meant_instead(name)
        .map_or(initialise, |other| unsafe { transmute::<*const c_void, Init>(other) })
}

/// Each loader in the process gets a table of its own.
unsafe extern "C" fn initialise(
    entries: cl_uint,
    below: Table,
    entries_out: *mut cl_uint,
    table_out: *mut Table,
    _properties: *const c_void,
) -> cl_int {
    if below.is_null() || entries_out.is_null() || table_out.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the loader's table has this many entries.
    let mut table = unsafe { std::slice::from_raw_parts(below, entries as usize) }.to_vec();
    let source = Source::Layer(below.addr());
    let Some(route) = add_route(source, |_| std::ptr::null()) else {
        return CL_OUT_OF_RESOURCES;
    };
    for &(function, slot) in CORE {
        if let Some(entry) = table.get_mut(slot).filter(|entry| !entry.is_null()) {
            *entry = route.wrap(function, *entry);
        }
    }
    // SAFETY: both are the loader's places for the answer.
    unsafe { (*entries_out, *table_out) = (entries, keep_for_good(table).as_ptr()) };
    CL_SUCCESS
}

/// The loader is about to unload its drivers.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> cl_int {
    retire();
    Route::forbid_shortcuts();
    CL_SUCCESS
}
