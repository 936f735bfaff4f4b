//! Making kernels, and setting their arguments.

use std::ffi::c_char;

use clscope_format::Detail;
use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use super::Opaque;
use crate::base::guard::guarded;
use crate::driver::{Handle, Live, array, c_bytes};
use crate::objects::Kernel;

create_hook!(clCreateKernel(program: Handle, name: *const c_char), |call, kernel| {
    call.add_kernel(Live::new(kernel), (Some(Live::new(program)), Some(c_bytes(name))))
});

create_hook!(clCloneKernel(original: Handle), |call, kernel| {
    let id = call.add_kernel(Live::new(kernel), (None, None));
    let [clone, original] = [kernel, original].map(|each| call.object::<Kernel>(Live::new(each)));
    clone.arguments.copy_from(&original.arguments);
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
            let add = |&kernel| call.add_kernel(Live::new(kernel), (Some(Live::new(program)), None));
            kernels.iter().map(add).min().map(Detail::Create)
        })
    }
);

/// # Safety
/// The driver has accepted these as a kernel's argument.
#[inline(always)]
unsafe fn bytes<'a>(value: *const u8, size: usize) -> Option<&'a [u8]> {
    // SAFETY: by this function's contract.
    (!value.is_null()).then(|| unsafe { array(value, size) })
}

hook!(
    clSetKernelArg(kernel: Handle, index: cl_uint, size: usize, value: *const u8) -> cl_int,
    |call, real| {
        call.record_if_ok(call.forward(|| real(kernel, index, size, value)), || {
            let (kernel, value) = (call.declared_kernel(Live::new(kernel)), bytes(value, size));
            call.thread.set_argument(&kernel, index as usize, size, value);
            None
        })
    },
    counted {
        let thread = call.thread;
        let known = thread.caches.kernels.get(&thread.process.objects.kernels, kernel)?;
        known.roles.get()?;
        let status = call.forward(|| real(kernel, index, size, value));
        if status == CL_SUCCESS {
            guarded(
                #[inline(always)]
                || thread.set_argument(&known, index as usize, size, bytes(value, size)),
            );
        }
        Some(status)
    }
);

hook!(
    clSetKernelArgSVMPointer | clSetKernelArgSVMPointerARM | clSetKernelArgMemPointerINTEL(
        kernel: Handle, index: cl_uint, pointer: Opaque
    ) -> cl_int,
    |call, real| call.record_if_ok(call.forward(|| real(kernel, index, pointer)), || {
        let kernel = call.declared_kernel(Live::new(kernel));
        let allocation = call.objects.regions.allocation(pointer as u64);
        call.thread.set_pointer_argument(&kernel, index as usize, pointer as u64, allocation);
        None
    })
);

hook!(
    clSetKernelArgDevicePointerEXT(kernel: Handle, index: cl_uint, address: u64) -> cl_int,
    |call, real| call.record_if_ok(call.forward(|| real(kernel, index, address)), || {
        let kernel = call.declared_kernel(Live::new(kernel));
        let find = |&context| call.objects.regions.addressed_buffer(context, address);
        let allocation = kernel.context.get().and_then(find);
        call.thread.set_pointer_argument(&kernel, index as usize, address, allocation);
        None
    })
);
