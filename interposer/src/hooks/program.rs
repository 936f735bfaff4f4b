//! Making and building programs.

use std::ffi::c_char;
use std::ptr::null;

use clscope_format::{Detail, ObjectId, ProgramOrigin};
use opencl_sys::*;

use super::Opaque;
use super::callback::{OnObject, wrap_for_good};
use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::driver::{Handle, Live, array, c_bytes, kind};
use crate::objects::{Content, Program};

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
        let content = call.content_of(ProgramOrigin::Source, parts);
        call.add_program(program, Live::new(context), content).life.id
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
        let content = call.content_of(ProgramOrigin::Binary, parts);
        call.add_program(program, Live::new(context), content).life.id
    }
);
create_hook!(
    clCreateProgramWithIL | clCreateProgramWithILKHR(
        context: Handle, code: *const u8, length: usize
    ),
    |call, program| {
        let content = call.content_of(ProgramOrigin::Il, [array(code, length)]);
        call.add_program(program, Live::new(context), content).life.id
    }
);
create_hook!(
    clCreateProgramWithBuiltInKernels(
        context: Handle, count: cl_uint, devices: Opaque, names: *const c_char
    ),
    |call, program| {
        let content = Content::of(ProgramOrigin::BuiltIn, [c_bytes(names)]);
        call.add_program(program, Live::new(context), content).life.id
    }
);

hook!(
    clSetProgramSpecializationConstant(
        program: Handle, id: cl_uint, size: usize, value: *const u8
    ) -> cl_int,
    |call, real| call.record_if_ok(call.forward(|| real(program, id, size, value)), || {
        call.program(Live::new(program)).constants.lock().insert(id, array(value, size).to_vec());
        None
    })
);

/// What building, compiling and linking share.
struct Build {
    count: cl_uint,
    devices: *const Handle,
    options: *const c_char,
    /// The count, programs and names of the headers that are passed.
    headers: (cl_uint, *const Handle, *const *const c_char),
    /// The program has a callback, so the build may go on after the call.
    is_asynchronous: bool,
}

const NO_HEADERS: (cl_uint, *const Handle, *const *const c_char) = (0, null(), null());

/// After any other error the handles may be invalid.
const ATTEMPTED: [cl_int; 7] = [
    CL_SUCCESS,
    CL_BUILD_PROGRAM_FAILURE,
    CL_COMPILE_PROGRAM_FAILURE,
    CL_LINK_PROGRAM_FAILURE,
    CL_INVALID_BUILD_OPTIONS,
    CL_INVALID_COMPILER_OPTIONS,
    CL_INVALID_LINKER_OPTIONS,
];

impl ActiveCall {
    /// Forwards and records the building or compiling of `handle`.
    ///
    /// # Safety
    /// `real` passes the driver `handle` and all that is in `build`.
    unsafe fn build(&self, handle: Handle, build: Build, real: impl FnOnce() -> cl_int) -> cl_int {
        // The build's callback may release the program.
        let _pin = self.pin(handle);
        let status = self.forward(real);
        // SAFETY: by this function's contract, and the pin.
        let add = || unsafe {
            let live = Live::new(handle);
            // A query would wait for a build that is still running.
            let is_over = !build.is_asynchronous || status != CL_SUCCESS;
            self.add_attempt((&self.program(live), is_over.then_some(live)), &build, status)
        };
        self.record_build(status, handle, add);
        status
    }

    /// # Safety
    /// The driver has attempted `build`.
    unsafe fn add_attempt(
        &self,
        program: (&Program, Option<Live<kind::Program>>),
        build: &Build,
        status: cl_int,
    ) -> ObjectId {
        let (count, headers, names) = build.headers;
        // SAFETY: by this function's contract.
        unsafe {
            let options = c_bytes(build.options);
            if status == CL_SUCCESS {
                let names = array(names, count).iter().map(|&name| c_bytes(name));
                let headers = Vec::from_iter(names.zip(array(headers, count).iter().copied()));
                self.add_build_inputs(program.0, options, &headers);
            }
            self.add_build(program, Live::all(array(build.devices, build.count)), options, status)
        }
    }

    fn record_build(&self, status: cl_int, program: Handle, add: impl FnOnce() -> ObjectId) {
        let was_attempted = program != Handle::NULL && ATTEMPTED.contains(&status);
        let built = was_attempted.then(|| guarded(add)).flatten();
        self.record(status, &built.map_or(Detail::Plain, Detail::Build), &[]);
    }
}

hook!(
    clBuildProgram(
        program: Handle, count: cl_uint, devices: *const Handle, options: *const c_char,
        notify: Option<OnObject>, data: Opaque
    ) -> cl_int,
    |call, real| {
        let (notify, data) = wrap_for_good(notify, data);
        let is_asynchronous = notify.is_some();
        let build = Build { count, devices, options, headers: NO_HEADERS, is_asynchronous };
        call.build(program, build, || real(program, count, devices, options, notify, data))
    }
);

hook!(
    clCompileProgram(
        program: Handle, count: cl_uint, devices: *const Handle, options: *const c_char,
        header_count: cl_uint, headers: *const Handle, names: *const *const c_char,
        notify: Option<OnObject>, data: Opaque
    ) -> cl_int,
    |call, real| {
        let (notify, data) = wrap_for_good(notify, data);
        let (headers_given, is_asynchronous) = ((header_count, headers, names), notify.is_some());
        let build = Build { count, devices, options, headers: headers_given, is_asynchronous };
        call.build(program, build, || {
            real(program, count, devices, options, header_count, headers, names, notify, data)
        })
    }
);

hook!(
    clLinkProgram(
        context: Handle, count: cl_uint, devices: *const Handle, options: *const c_char,
        input_count: cl_uint, inputs: Opaque, notify: Option<OnObject>, data: Opaque,
        status_out: *mut cl_int
    ) -> Handle,
    |call, real| {
        let (notify, data) = wrap_for_good(notify, data);
        let is_asynchronous = notify.is_some();
        let build = Build { count, devices, options, headers: NO_HEADERS, is_asynchronous };
        let (handle, status) = call.forward_with_status(status_out, |status| {
            real(context, count, devices, options, input_count, inputs, notify, data, status)
        });
        call.record_build(status, handle, || {
            let content = Content::of(ProgramOrigin::Linked, []);
            let program = call.add_program(handle, Live::new(context), content);
            // The callback has had the new program before us, and may have released it.
            let live = (!build.is_asynchronous).then(|| Live::new(handle));
            call.add_attempt((&program, live), &build, status)
        });
        handle
    }
);
