//! Making kernels, and setting their arguments.

use std::ffi::c_char;

use clscope_format::Detail;
use opencl_sys::{cl_int, cl_uint};

use super::Opaque;
use crate::driver::{Handle, array, c_bytes};

create_hook!(clCreateKernel(program: Handle, name: *const c_char), |call, kernel| {
    call.add_kernel(kernel, Some(program), Some(c_bytes(name)))
});

create_hook!(clCloneKernel(original: Handle), |call, kernel| {
    let id = call.add_kernel(kernel, None, None);
    call.kernel(kernel).copy_arguments_from(&call.kernel(original));
    id
});

hook!(
    clCreateKernelsInProgram(
        program: Handle, capacity: cl_uint, list: *mut Handle, count_out: *mut cl_uint
    ) -> cl_int,
    |call, real| {
        let real = |count| real(program, capacity, list, count);
        let (status, kernels) = call.forward_for_list((capacity, list), count_out, real);
        call.record_if_ok(status, || {
            let add = |&kernel| call.add_kernel(kernel, Some(program), None);
            kernels.iter().map(add).min().map(Detail::Create)
        })
    }
);

hook!(
    clSetKernelArg(kernel: Handle, index: cl_uint, size: usize, value: *const u8) -> cl_int,
    |call, real| {
        call.record_if_ok(call.forward(|| real(kernel, index, size, value)), || {
            let value = (!value.is_null()).then(|| array(value, size));
            call.set_argument(kernel, index as usize, size, value);
            None
        })
    }
);

hook!(
    clSetKernelArgSVMPointer | clSetKernelArgMemPointerINTEL(
        kernel: Handle, index: cl_uint, pointer: Opaque
    ) -> cl_int,
    |call, real| call.record_if_ok(call.forward(|| real(kernel, index, pointer)), || {
        call.set_pointer_argument(kernel, index as usize, pointer as u64);
        None
    })
);
