//! Making and building programs.

use std::ffi::c_char;

use clscope_format::{Detail, ProgramOrigin};
use opencl_sys::*;

use super::Opaque;
use crate::call::ActiveCall;
use crate::driver::{Handle, array, c_bytes};
use crate::objects::Content;
use crate::session::guarded;

create_hook!(
    clCreateProgramWithSource(
        context: Handle, count: cl_uint, parts: *const *const c_char, lengths: *const usize
    ),
    |call, program| {
        let lengths = array(lengths, count);
        let parts = array(parts, count).iter().enumerate().map(|(at, &part)| match lengths.get(at) {
            None | Some(0) => c_bytes(part),
            Some(&length) => array(part.cast(), length),
        });
        call.add_program(program, context, Content::of(ProgramOrigin::Source, parts))
    }
);
create_hook!(
    clCreateProgramWithBinary(
        context: Handle, count: cl_uint, devices: Opaque, lengths: *const usize,
        binaries: *const *const u8, statuses_out: Opaque
    ),
    |call, program| {
        let binaries = array(binaries, count).iter().zip(array(lengths, count));
        let parts = binaries.map(|(&binary, &length)| array(binary, length));
        call.add_program(program, context, Content::of(ProgramOrigin::Binary, parts))
    }
);
create_hook!(
    clCreateProgramWithIL | clCreateProgramWithILKHR(
        context: Handle, code: *const u8, length: usize
    ),
    |call, program| {
        call.add_program(program, context, Content::of(ProgramOrigin::Il, [array(code, length)]))
    }
);
create_hook!(
    clCreateProgramWithBuiltInKernels(
        context: Handle, count: cl_uint, devices: Opaque, names: *const c_char
    ),
    |call, program| {
        call.add_program(program, context, Content::of(ProgramOrigin::BuiltIn, [c_bytes(names)]))
    }
);

impl ActiveCall {
    /// # Safety
    /// The pointers are those of a build that returned `status`.
    unsafe fn record_build(
        &self,
        status: cl_int,
        program: Handle,
        (count, devices): (cl_uint, *const Handle),
        options: *const c_char,
    ) -> cl_int {
        // After any other error the handles may be invalid.
        const ATTEMPTED: [cl_int; 7] = [
            CL_SUCCESS,
            CL_BUILD_PROGRAM_FAILURE,
            CL_COMPILE_PROGRAM_FAILURE,
            CL_LINK_PROGRAM_FAILURE,
            CL_INVALID_BUILD_OPTIONS,
            CL_INVALID_COMPILER_OPTIONS,
            CL_INVALID_LINKER_OPTIONS,
        ];
        // SAFETY: by this function's contract.
        let add =
            || unsafe { self.add_build(program, array(devices, count), c_bytes(options), status) };
        let was_attempted = program != Handle::NULL && ATTEMPTED.contains(&status);
        let built = was_attempted.then(|| guarded(add)).flatten();
        self.record(status, &built.map_or(Detail::Plain, Detail::Build), &[]);
        status
    }
}

hook!(
    clBuildProgram(
        program: Handle, count: cl_uint, devices: *const Handle, options: *const c_char,
        notify: Opaque, data: Opaque
    ) -> cl_int,
    |call, real| {
        let status = call.forward(|| real(program, count, devices, options, notify, data));
        call.record_build(status, program, (count, devices), options)
    }
);

hook!(
    clCompileProgram(
        program: Handle, count: cl_uint, devices: *const Handle, options: *const c_char,
        header_count: cl_uint, headers: Opaque, names: Opaque, notify: Opaque, data: Opaque
    ) -> cl_int,
    |call, real| {
        let status = call.forward(|| {
            real(program, count, devices, options, header_count, headers, names, notify, data)
        });
        call.record_build(status, program, (count, devices), options)
    }
);

hook!(
    clLinkProgram(
        context: Handle, count: cl_uint, devices: *const Handle, options: *const c_char,
        input_count: cl_uint, inputs: Opaque, notify: Opaque, data: Opaque, status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let (program, status) = call.forward_with_status(status_out, |status| {
            real(context, count, devices, options, input_count, inputs, notify, data, status)
        });
        if program != Handle::NULL {
            guarded(|| call.add_program(program, context, Content::of(ProgramOrigin::Linked, [])));
        }
        call.record_build(status, program, (count, devices), options);
        program
    }
);
