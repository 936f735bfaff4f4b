//! The machine code that every way in jumps through. All that depends on the processor is here.
//!
//! A stub loads its number and jumps to the trampoline, which asks [`dispatch`] where the
//! call should go, and jumps there with the arguments and the return address untouched. Rust cannot
//! say this: the return address tells which loader a caller is linked to, and the real `dlsym`
//! needs it for `RTLD_NEXT`. No function that we hook takes a floating-point argument, but one that
//! we do not know may.

use std::arch::{global_asm, naked_asm};
use std::mem::offset_of;

use super::direct::{DIRECT, Direct};
use super::dispatch::{dispatch, dispatch_unseen};
use crate::driver::{FIRST_UNSEEN_STUB, Function, STUB_BYTES, STUBS_PER_ROUTE, with_functions};

#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    ($number:literal, $trampoline:literal) => {
        concat!("mov r11d, ", $number, "\n jmp ", $trampoline)
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    ($number:literal, $trampoline:literal) => {
        concat!("mov w9, #", $number, "\n b ", $trampoline)
    };
}

/// Jumps to the function's hook if [`DIRECT`] has it, and the caller is of its module. The hook is
/// stored last, and so is loaded first.
#[cfg(target_arch = "x86_64")]
macro_rules! direct_jump {
    () => {
        "mov r10, [rip + {direct} + {hooks} + 8 * {number}]
         test r10, r10
         jz 2f
         mov r11, [rsp]
         sub r11, [rip + {direct} + {first_address}]
         cmp r11, [rip + {direct} + {length}]
         jae 2f
         jmp r10
         2:"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! direct_jump {
    () => {
        "adrp x17, {direct}
         add x17, x17, :lo12:{direct}
         add x16, x17, {hooks} + 8 * {number}
         ldar x16, [x16]
         cbz x16, 2f
         ldr x9, [x17, {first_address}]
         ldr x10, [x17, {length}]
         sub x9, x30, x9
         cmp x9, x10
         b.hs 2f
         br x16
         2:"
    };
}

/// Exports a stub under the name of a C function.
macro_rules! export {
    ($name:ident, $number:expr) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                direct_jump!(),
                stub!("{number}", "{trampoline}"),
                direct = sym DIRECT,
                first_address = const offset_of!(Direct, first_address),
                length = const offset_of!(Direct, length),
                hooks = const offset_of!(Direct, hooks),
                number = const $number,
                trampoline = sym trampoline,
            )
        }
    };
}

macro_rules! export_core {
    (core { $($module:ident::$name:ident,)* } $($others:tt)*) => {
        $(export!($name, Function::$name as usize);)*
    };
}
with_functions!(export_core);

// The last stub of route 0 stands for `dlsym`.
const _: () = assert!(Function::COUNT < STUBS_PER_ROUTE);
export!(dlsym, STUBS_PER_ROUTE - 1);

/// The stubs from `first` on, all of which jump to one trampoline.
macro_rules! stubs {
    ($first:literal, $count:literal, $trampoline:literal) => {
        concat!(
            ".set .Lclscope_stub, ",
            $first,
            "\n",
            ".rept ",
            $count,
            "\n",
            stub!(".Lclscope_stub", $trampoline),
            "\n",
            ".set .Lclscope_stub, .Lclscope_stub + 1\n",
            // This does not assemble if a stub is longer than `STUB_BYTES`.
            ".org clscope_stubs + .Lclscope_stub * {stub_bytes}\n",
            ".endr"
        )
    };
}

// The stubs whose addresses `driver` hands out.
global_asm!(
    ".pushsection .text.clscope_stubs, \"ax\"",
    ".balign 16",
    ".globl clscope_stubs",
    ".hidden clscope_stubs",
    "clscope_stubs:",
    stubs!("0", "{hooked}", "{trampoline}"),
    stubs!("{hooked}", "{unseen}", "{unseen_trampoline}"),
    ".popsection",
    hooked = const FIRST_UNSEEN_STUB,
    unseen = const STUBS_PER_ROUTE,
    stub_bytes = const STUB_BYTES,
    trampoline = sym trampoline,
    unseen_trampoline = sym unseen_trampoline,
);

/// Defines a trampoline. The two strings save and restore more registers.
#[cfg(target_arch = "x86_64")]
macro_rules! trampoline {
    ($name:ident, $dispatch:ident $(, $save:literal, $restore:literal)?) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                // The seventh push aligns the stack.
                "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                "mov rdx, r11",
                "mov rcx, [rsp + 56]",
                $($save,)?
                "call {dispatch}",
                $($restore,)?
                "mov r11, rax",
                "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                "jmp r11",
                dispatch = sym $dispatch,
            )
        }
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! trampoline {
    ($name:ident, $dispatch:ident $(, $save:literal, $restore:literal)?) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "stp x29, x30, [sp, #-80]!",
                "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]",
                "stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
                "mov x2, x9",
                "mov x3, x30",
                $($save,)?
                "bl {dispatch}",
                $($restore,)?
                "mov x16, x0",
                "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]",
                "ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
                "ldp x29, x30, [sp], #80",
                "br x16",
                dispatch = sym $dispatch,
            )
        }
    };
}

trampoline!(trampoline, dispatch);

#[cfg(target_arch = "x86_64")]
trampoline!(
    unseen_trampoline,
    dispatch_unseen,
    "sub rsp, 128\n .irp n, 0,1,2,3,4,5,6,7\n movups [rsp + 16 * \\n], xmm\\n\n .endr",
    ".irp n, 0,1,2,3,4,5,6,7\n movups xmm\\n, [rsp + 16 * \\n]\n .endr\n add rsp, 128"
);
#[cfg(target_arch = "aarch64")]
trampoline!(
    unseen_trampoline,
    dispatch_unseen,
    ".irp register, x8,q0,q1,q2,q3,q4,q5,q6,q7\n str \\register, [sp, #-16]!\n .endr",
    ".irp register, q7,q6,q5,q4,q3,q2,q1,q0,x8\n ldr \\register, [sp], #16\n .endr"
);
