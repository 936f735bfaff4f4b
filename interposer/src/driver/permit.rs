//! Every call into the driver that the program did not ask for is made here.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::null_mut;

use clscope_format::journal::Uncancellable;
use opencl_sys::*;

use super::function::Function;
use super::handle::{Handle, Live, kind};
use super::route::Route;
use super::scope::InCallback;
use crate::base::exit::is_abandoned;
use crate::base::lock::assert_none_held;

/// The right to call the driver. There is none inside a callback, where the driver may hold the
/// lock that the call needs. While a thread has one it cannot be cancelled, since the program
/// expects no cancellation point where it made no call.
pub struct Permit(#[expect(dead_code, reason = "it acts when it is dropped")] Uncancellable);

type GetInfo<Object> = unsafe extern "C" fn(Object, u32, usize, *mut u8, *mut usize) -> cl_int;
type GetPartInfo = unsafe extern "C" fn(Handle, usize, u32, usize, *mut u8, *mut usize) -> cl_int;

impl Permit {
    #[inline(always)]
    pub fn take() -> Option<Self> {
        (!InCallback::now() && !is_abandoned()).then(|| Self(Uncancellable::begin()))
    }

    /// Fills `answer`, and returns the size of the whole answer in bytes.
    ///
    /// # Safety
    /// `target` is null or the `clGet*Info` function for `object`, which exists. `part` is the
    /// device or the argument index, if and only if that function takes one.
    pub(super) unsafe fn get_info(
        &self,
        target: *const c_void,
        (object, part): (Handle, Option<usize>),
        name: cl_uint,
        answer: &mut [u8],
    ) -> Option<usize> {
        assert_none_held();
        let (object, size, mut needed) = (object.non_null()?, answer.len(), 0);
        let place = if size == 0 { null_mut() } else { answer.as_mut_ptr() };
        // SAFETY: by this function's contract; a query writes at most `size` bytes.
        let status = unsafe {
            let whole: Option<GetInfo<Handle>> = transmute(target);
            let of_part: Option<GetPartInfo> = transmute(target);
            match part {
                None => whole?(object, name, size, place, &mut needed),
                Some(part) => of_part?(object, part, name, size, place, &mut needed),
            }
        };
        (status == CL_SUCCESS).then_some(needed)
    }

    /// `None` where the driver refuses. Some drivers answer without writing.
    #[inline(always)]
    pub fn stamp(
        &self,
        route: &Route,
        event: Live<kind::Event>,
        name: u32,
        stamp: &mut u64,
    ) -> Option<()> {
        Self::event_value(route.target(Function::clGetEventProfilingInfo), event, name, stamp)
    }

    /// On AMD's and Intel's GPUs this flushes the queue, unless the command has ended.
    pub fn execution_status(&self, route: &Route, event: Live<kind::Event>) -> Option<cl_int> {
        let (target, mut status) = (route.target(Function::clGetEventInfo), CL_QUEUED);
        Self::event_value(target, event, CL_EVENT_COMMAND_EXECUTION_STATUS, &mut status)?;
        Some(status)
    }

    #[inline(always)]
    fn event_value<T>(
        target: *const c_void,
        event: Live<kind::Event>,
        name: u32,
        value: &mut T,
    ) -> Option<()> {
        assert_none_held();
        // SAFETY: both callers pass a query on events, and an integer for its answer.
        let status = unsafe {
            let get: Option<GetInfo<Live<kind::Event>>> = transmute(target);
            get?(event, name, size_of::<T>(), std::ptr::from_mut(value).cast(), null_mut())
        };
        (status == CL_SUCCESS).then_some(())
    }

    /// False where the driver refuses.
    pub fn set_profiling(&self, route: &Route, queue: Live<kind::Queue>, on: bool) -> bool {
        type Set = unsafe extern "C" fn(Handle, u64, cl_bool, *mut u64) -> cl_int;
        assert_none_held();
        let target = route.shortest().target(Function::clSetCommandQueueProperty);
        // SAFETY: that is the function's type, and the queue exists.
        let status = unsafe {
            let set: Option<Set> = transmute(target);
            set.map(|set| set(queue.handle(), CL_QUEUE_PROFILING_ENABLE, on.into(), &mut 0))
        };
        status == Some(CL_SUCCESS)
    }

    /// The first devices of a platform.
    pub fn devices<'a>(
        &self,
        route: &Route,
        platform: Live<'a, kind::Platform>,
    ) -> Vec<Live<'a, kind::Device>> {
        type List = unsafe extern "C" fn(Handle, u64, u32, *mut Handle, *mut u32) -> cl_int;
        assert_none_held();
        let (mut devices, mut count) = ([Handle::NULL; 64], 0);
        // SAFETY: that is the function's type, the array has room for 64 handles, and a platform's
        // devices last as long as it does.
        unsafe {
            let list: Option<List> = transmute(route.target(Function::clGetDeviceIDs));
            list.map(|list| {
                list(platform.handle(), CL_DEVICE_TYPE_ALL, 64, devices.as_mut_ptr(), &mut count)
            });
            devices.into_iter().filter_map(Handle::non_null).map(|d| Live::new(d)).collect()
        }
    }

    /// # Safety
    /// `function` is the `clRelease*` for `object`, and the caller gives up a reference to it.
    #[inline(always)]
    pub unsafe fn release(&self, route: &Route, function: Function, object: Handle) {
        assert_none_held();
        // SAFETY: by this function's contract.
        unsafe {
            let release: Option<unsafe extern "C" fn(Handle) -> cl_int> =
                transmute(route.target(function));
            release.map(|release| release(object));
        }
    }
}
