//! Whether the process has ever had a second thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU8};

static UNKNOWN: AtomicU8 = AtomicU8::new(0);
static FLAG: AtomicPtr<AtomicU8> = AtomicPtr::new((&raw const UNKNOWN).cast_mut());

/// Looks up the C library's flag, which it has from glibc 2.32 on.
pub fn find_flag() {
    // SAFETY: the name is a C string. A failure is cleared, so that the program never sees it.
    unsafe {
        let flag = libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr());
        if flag.is_null() {
            libc::dlerror();
        } else {
            FLAG.store(flag.cast(), Relaxed);
        }
    }
}

/// Only the caller itself can make a true answer false, by starting a thread.
#[inline(always)]
pub fn is_single_threaded() -> bool {
    // SAFETY: it points to one byte of a static, ours or the C library's.
    unsafe { &*FLAG.load(Relaxed) }.load(Relaxed) != 0
}
