//! Keeps the interposer ahead of a preloaded OpenCL runtime, which would take the program's calls.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::journal::with_runtime_last;

use super::lookup::quietly;
use crate::base::module::Module;
use crate::base::settings::Settings;
use crate::driver::Function;

type Setenv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;

fn real_setenv() -> *const c_void {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if REAL.load(Relaxed).is_null() {
        REAL.store(quietly(libc::RTLD_NEXT, c"setenv").cast_mut(), Relaxed);
    }
    REAL.load(Relaxed)
}

/// Oclgrind's launcher puts its runtime first with this function, and then starts the program.
#[unsafe(no_mangle)]
unsafe extern "C" fn setenv(name: *const c_char, value: *const c_char, overwrite: c_int) -> c_int {
    // SAFETY: the arguments are those of `setenv`, which is the function that they go on to.
    unsafe {
        let is_preload =
            !name.is_null() && !value.is_null() && CStr::from_ptr(name) == c"LD_PRELOAD";
        let reordered = if is_preload { reordered(CStr::from_ptr(value)) } else { None };
        let value = reordered.as_ref().map_or(value, |list| list.as_ptr());
        transmute::<*const c_void, Setenv>(real_setenv())(name, value, overwrite)
    }
}

fn reordered(preload: &CStr) -> Option<CString> {
    Settings::get()?;
    CString::new(with_runtime_last(preload.to_bytes())?).ok()
}

/// Tells `record` of a library that is ahead of us all the same, so that it can name the cause if no
/// call arrives.
fn note_library_ahead() -> Option<()> {
    let settings = Settings::get()?;
    let first = quietly(libc::RTLD_DEFAULT, Function::clGetPlatformIDs.name());
    let library = Module::containing(first.addr())?.path;
    if !Module::is_own(first) && !library.is_empty() {
        settings.folder.note_library_ahead(library.to_bytes());
    }
    Some(())
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // Looked up now, so that a later `setenv` takes no lock and clears no `dlerror`.
        real_setenv();
        note_library_ahead();
        crate::base::lead_in::note_loading();
    }
    at_load
};
