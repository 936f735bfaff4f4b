//! The machine code that every way in jumps through. All that depends on the processor is here.
//!
//! A stub loads its number and jumps to the trampoline, which asks [`super::dispatch`] where the
//! call should go, and jumps there with the arguments and the return address untouched. Rust cannot
//! say this: the return address tells which loader a caller is linked to, and the real `dlsym`
//! needs it for `RTLD_NEXT`. No OpenCL function takes a floating-point argument.

use std::arch::naked_asm;
use std::ffi::c_void;

use super::route::MAX_ROUTES;

/// A stub's number is its route times this, plus its function.
pub const STUBS_PER_ROUTE: usize = 256;
// The last stub of route 0 stands for `dlsym`.
const _: () = assert!(crate::api::Function::COUNT < STUBS_PER_ROUTE);

pub fn address(number: usize) -> *const c_void {
    (all_stubs as *const c_void).wrapping_byte_add(number * STUB_BYTES)
}

#[cfg(target_arch = "x86_64")]
const STUB_BYTES: usize = 11;
#[cfg(target_arch = "aarch64")]
const STUB_BYTES: usize = 8;

#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    ($number:literal) => {
        concat!("mov r11d, ", $number, "\n jmp {trampoline}")
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    ($number:literal) => {
        concat!("mov w9, #", $number, "\n b {trampoline}")
    };
}

/// Exports a stub under the name of a C function.
macro_rules! export {
    ($name:ident, $number:expr) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                $crate::entry::stub!("{number}"),
                number = const $number,
                trampoline = sym $crate::entry::trampoline,
            )
        }
    };
}
pub(crate) use {export, stub};

#[unsafe(naked)]
unsafe extern "C" fn all_stubs() {
    naked_asm!(
        ".set .Lclscope_stub, 0",
        ".rept {count}",
        stub!(".Lclscope_stub"),
        ".set .Lclscope_stub, .Lclscope_stub + 1",
        ".endr",
        count = const MAX_ROUTES * STUBS_PER_ROUTE,
        trampoline = sym trampoline,
    )
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    naked_asm!(
        // The seventh push aligns the stack.
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
        "mov rdx, r11",
        "mov rcx, [rsp + 56]",
        "call {dispatch}",
        "mov r11, rax",
        "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp r11",
        dispatch = sym super::dispatch,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    naked_asm!(
        "stp x29, x30, [sp, #-80]!",
        "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
        "mov x2, x9",
        "mov x3, x30",
        "bl {dispatch}",
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]",
        "ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
        "ldp x29, x30, [sp], #80",
        "br x16",
        dispatch = sym super::dispatch,
    )
}
