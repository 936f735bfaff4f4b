//! Contexts.

use std::sync::Arc;

use opencl_sys::*;

use super::device::{self, Device};
use crate::abi::{In, Info, Out, answer, created, require};
use crate::handles::{self, Handle, Object};

pub struct Context {
    pub handle: Handle,
    pub devices: Vec<Arc<Device>>,
    properties: Vec<isize>,
}

impl Object for Context {
    const INVALID: cl_int = CL_INVALID_CONTEXT;
}

fn make(devices: Vec<Arc<Device>>, properties: In<isize>) -> usize {
    handles::create(|handle| Context { handle, devices, properties: properties.properties() })
}

pub extern "C" fn create(
    properties: In<isize>,
    count: u32,
    devices: In<usize>,
    _notify: usize,
    _user_data: usize,
    error: Out<cl_int>,
) -> usize {
    created(error, || {
        let devices = handles::find_all(devices.read(count as usize))?;
        require(!devices.is_empty(), CL_INVALID_VALUE)?;
        Ok(make(devices, properties))
    })
}

pub extern "C" fn create_from_type(
    properties: In<isize>,
    kinds: cl_device_type,
    _notify: usize,
    _user_data: usize,
    error: Out<cl_int>,
) -> usize {
    created(error, || Ok(make(device::of_type(kinds)?, properties)))
}

pub extern "C" fn info(
    raw: usize,
    key: u32,
    room: usize,
    out: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer(room, out, size, || {
        let context = handles::find::<Context>(raw)?;
        Ok(match key {
            CL_CONTEXT_REFERENCE_COUNT => Info::of(context.handle.references()),
            CL_CONTEXT_NUM_DEVICES => Info::of(context.devices.len() as u32),
            CL_CONTEXT_DEVICES => Info::list(device::raw_handles(&context.devices)),
            CL_CONTEXT_PROPERTIES => Info::list(context.properties.clone()),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}
