//! Our own calls into the driver, and the conventions of its C interface.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use clscope_format::text_from_bytes;
use opencl_sys::{CL_DEVICE_TYPE_ALL, CL_INVALID_VALUE, CL_SUCCESS, cl_int, cl_uint};

use crate::api::Function;
use crate::entry::Route;

/// Any OpenCL object. We pass the driver only handles that it has made or just accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn non_null(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }
}

/// A type of which any bytes are a value.
pub trait Plain: Copy + Default {}
impl Plain for Handle {}
impl Plain for i32 {}
impl Plain for u8 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}

/// One of the `clGet*Info` functions, applied to one object.
#[derive(Clone, Copy)]
pub struct Query {
    target: *const c_void,
    object: Handle,
    /// The device or argument index, for the functions that take one.
    qualifier: Option<usize>,
}

impl Route {
    pub fn query(&self, function: Function, object: Handle) -> Query {
        Query { target: self.target(function), object, qualifier: None }
    }

    pub fn query_for(&self, function: Function, object: Handle, qualifier: usize) -> Query {
        Query { qualifier: Some(qualifier), ..self.query(function, object) }
    }

    /// The first devices of a platform.
    pub fn devices(&self, platform: Handle) -> Vec<Handle> {
        type List = Option<unsafe extern "C" fn(Handle, u64, u32, *mut Handle, *mut u32) -> cl_int>;
        let (mut devices, mut count) = (vec![Handle::NULL; 64], 0);
        // SAFETY: that is the function's type, and the vector has room for 64 handles.
        unsafe {
            let list: List = std::mem::transmute(self.target(Function::clGetDeviceIDs));
            list.map(|list| {
                list(platform, CL_DEVICE_TYPE_ALL, 64, devices.as_mut_ptr(), &mut count)
            });
        }
        devices.retain(|&device| device != Handle::NULL);
        devices
    }

    pub fn release_event(&self, event: Handle) {
        type Release = Option<unsafe extern "C" fn(Handle) -> cl_int>;
        // SAFETY: that is the function's type, and the caller gives up a reference that it holds.
        unsafe {
            let release: Release = std::mem::transmute(self.target(Function::clReleaseEvent));
            release.map(|release| release(event));
        }
    }
}

impl Query {
    /// Fills `values`, and returns the size of the whole answer in bytes.
    #[inline]
    pub fn fill<T: Plain>(self, name: cl_uint, values: &mut [T]) -> Option<usize> {
        type Unqualified = unsafe extern "C" fn(Handle, u32, usize, *mut u8, *mut usize) -> cl_int;
        type Qualified =
            unsafe extern "C" fn(Handle, usize, u32, usize, *mut u8, *mut usize) -> cl_int;
        let (size, mut needed) = (size_of_val(values), 0);
        let place = if size == 0 { null_mut() } else { values.as_mut_ptr().cast() };
        // SAFETY: every query has one of these two types, and writes at most `size` bytes.
        let status = unsafe {
            match self.qualifier {
                None => std::mem::transmute::<*const c_void, Option<Unqualified>>(self.target)?(
                    self.object,
                    name,
                    size,
                    place,
                    &mut needed,
                ),
                Some(qualifier) => {
                    let get = std::mem::transmute::<*const c_void, Option<Qualified>>(self.target)?;
                    get(self.object, qualifier, name, size, place, &mut needed)
                }
            }
        };
        (status == CL_SUCCESS).then_some(needed)
    }

    pub fn value<T: Plain>(self, name: cl_uint) -> Option<T> {
        let mut value = [T::default()];
        self.fill(name, &mut value).map(|_| value[0])
    }

    pub fn handle(self, name: cl_uint) -> Option<Handle> {
        self.value(name).and_then(Handle::non_null)
    }

    pub fn list<T: Plain>(self, name: cl_uint) -> Option<Vec<T>> {
        let bytes = self.fill::<T>(name, &mut [])?;
        let mut values = vec![T::default(); bytes.div_ceil(size_of::<T>())];
        (bytes == 0 || self.fill(name, &mut values).is_some()).then_some(values)
    }

    /// A string's bytes, without its terminator.
    pub fn bytes(self, name: cl_uint) -> Option<Vec<u8>> {
        let mut bytes = self.list::<u8>(name)?;
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        Some(bytes)
    }

    /// Empty where the driver does not tell.
    pub fn text(self, name: cl_uint) -> String {
        text_from_bytes(self.bytes(name).unwrap_or_default().trim_ascii())
    }
}

/// Where the caller of a `clGet*Info` function wants its answer.
#[derive(Clone, Copy)]
pub struct Answer {
    pub size: usize,
    pub value: *mut c_void,
    pub size_out: *mut usize,
}

impl Answer {
    /// # Safety
    /// The pointers are null or valid, as OpenCL asks of a query's caller.
    pub unsafe fn give(self, bytes: &[u8]) -> cl_int {
        if !self.value.is_null() && self.size < bytes.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: by this function's contract, and the check of the size.
        unsafe {
            if !self.value.is_null() {
                self.value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            if !self.size_out.is_null() {
                *self.size_out = bytes.len();
            }
        }
        CL_SUCCESS
    }

    /// Replaces the value that the driver gave, if it was asked for one, and returns the new one.
    ///
    /// # Safety
    /// As for [`Self::give`].
    pub unsafe fn amend<T: Plain>(self, change: impl FnOnce(T) -> T) -> Option<T> {
        let place = self.value.cast::<T>();
        // SAFETY: by this function's contract, and the check of the size.
        (!place.is_null() && self.size >= size_of::<T>()).then(|| unsafe {
            let value = change(place.read_unaligned());
            place.write_unaligned(value);
            value
        })
    }
}

/// The program's array; empty where it is null.
///
/// # Safety
/// `first` is null or points to `count` values.
pub unsafe fn array<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: by this function's contract.
        Ok(count) if !first.is_null() => unsafe { std::slice::from_raw_parts(first, count) },
        _ => &[],
    }
}

/// The bytes of the program's string; empty where it is null.
///
/// # Safety
/// `text` is null or a C string.
pub unsafe fn c_bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: by this function's contract.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// The program's sizes in up to three dimensions, padded with `unused`.
///
/// # Safety
/// `first` is null or points to `dimensions` values.
#[inline(always)]
pub unsafe fn triple(first: *const usize, dimensions: u32, unused: u64) -> [u64; 3] {
    // SAFETY: by this function's contract.
    let given = unsafe { array(first, dimensions.min(3)) };
    let size = |axis| given.get(axis).map_or(unused, |&size: &usize| size as u64);
    [size(0), size(1), size(2)]
}
