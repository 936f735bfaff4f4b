//! The OpenCL functions, and ownership of the objects that they make.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::LazyLock;

use libloading::Library;
use opencl_sys::cl_function_types as types;
use opencl_sys::{CL_SUCCESS, cl_int};

use crate::error::{Error, Result};

macro_rules! functions {
    ($($name:ident: $type:ident,)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: types::$type,)*
            _library: Library,
        }

        fn load() -> Option<Functions> {
            // SAFETY: a loader is made to be opened, and each symbol gets the type of its header.
            unsafe {
                let library = Library::new("libOpenCL.so.1").ok()?;
                Some(Functions {
                    $($name: library.get(stringify!($name)).ok().and_then(|symbol| *symbol),)*
                    _library: library,
                })
            }
        }
    };
}

functions! {
    clBuildProgram: clBuildProgram_t,
    clCreateBuffer: clCreateBuffer_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clCreateContext: clCreateContext_t,
    clCreateKernel: clCreateKernel_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clCreateSubBuffer: clCreateSubBuffer_t,
    clCreateSubDevices: clCreateSubDevices_t,
    clEnqueueMapBuffer: clEnqueueMapBuffer_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueNativeKernel: clEnqueueNativeKernel_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueUnmapMemObject: clEnqueueUnmapMemObject_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clFinish: clFinish_t,
    clFlush: clFlush_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clGetPlatformIDs: clGetPlatformIDs_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clReleaseCommandQueue: clReleaseCommandQueue_t,
    clReleaseContext: clReleaseContext_t,
    clReleaseEvent: clReleaseEvent_t,
    clReleaseKernel: clReleaseKernel_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clReleaseProgram: clReleaseProgram_t,
    clSetKernelArg: clSetKernelArg_t,
}

static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(load);

pub fn functions() -> Result<&'static Functions> {
    FUNCTIONS.as_ref().ok_or(Error::NoDevice)
}

pub fn check(call: &'static str, code: cl_int) -> Result {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error::Call { call, code }) }
}

/// The function of that name.
macro_rules! function {
    ($name:ident) => {
        $crate::cl::loader::functions()?
            .$name
            .ok_or($crate::Error::Needs(concat!("a loader with ", stringify!($name))))?
    };
}

/// Calls a function that returns an error code.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::loader::check(stringify!($name), $crate::cl::loader::function!($name)($($argument),*))
    };
}

/// Calls a function whose last parameter takes the error code.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 0;
        let made = $crate::cl::loader::function!($name)($($argument,)* &mut code);
        $crate::cl::loader::check(stringify!($name), code).map(|()| made)
    }};
}

pub(super) use {call, create, function};

type Release = Option<unsafe extern "C" fn(*mut c_void) -> cl_int>;

/// A handle that is released with its last clone.
#[derive(Clone)]
pub struct Owned(Rc<Reference>);

struct Reference(*mut c_void, Release);

impl Owned {
    /// # Safety
    /// The caller gives up a reference to `raw`, and `release` picks the function for its kind.
    pub unsafe fn new(raw: *mut c_void, release: fn(&Functions) -> Release) -> Self {
        Self(Rc::new(Reference(raw, FUNCTIONS.as_ref().and_then(release))))
    }

    pub fn raw(&self) -> *mut c_void {
        self.0.0
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        if let Some(release) = self.1 {
            // SAFETY: promised to `Owned::new`.
            unsafe { release(self.0) };
        }
    }
}

/// The text of a query that is called once for its size and once for its value.
pub fn text(query: impl Fn(usize, *mut c_void, *mut usize) -> Result) -> Result<String> {
    let mut size = 0;
    query(0, std::ptr::null_mut(), &mut size)?;
    let mut bytes = vec![0_u8; size];
    query(size, bytes.as_mut_ptr().cast(), std::ptr::null_mut())?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
}
