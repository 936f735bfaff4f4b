//! Kernels and their arguments.

use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::buffer::Region;
use super::device::{Device, MAX_GROUP_SIZE};
use super::program::Program;
use crate::abi::{In, Info, Out, answer, created, require, status};
use crate::handles::{self, Handle, Object};
use crate::source::Declaration;

pub struct Kernel {
    handle: Handle,
    program: Arc<Program>,
    pub declaration: Declaration,
    pub arguments: Mutex<Vec<Option<Argument>>>,
}

#[derive(Clone)]
pub enum Argument {
    /// A handle, which keeps nothing alive until the launch.
    Buffer(usize),
    Value(Vec<u8>),
}

impl Kernel {
    /// One with a parameter `sim_registers` needs so many that only small groups fit.
    pub fn max_group_size(&self) -> usize {
        let parameters = &self.declaration.parameters;
        let is_heavy = parameters.iter().any(|parameter| parameter.name == "sim_registers");
        if is_heavy { MAX_GROUP_SIZE / 4 } else { MAX_GROUP_SIZE }
    }
}

impl Object for Kernel {
    const INVALID: cl_int = CL_INVALID_KERNEL;
}

fn make(program: &Arc<Program>, declaration: Declaration) -> usize {
    let arguments = Mutex::new(vec![None; declaration.parameters.len()]);
    handles::create(|handle| Kernel { handle, program: program.clone(), declaration, arguments })
}

pub extern "C" fn create(program: usize, name: In<u8>, error: Out<cl_int>) -> usize {
    created(error, || {
        let program = handles::find::<Program>(program)?;
        let name = name.text().ok_or(CL_INVALID_VALUE)?;
        let declaration = program.kernels()?.into_iter().find(|kernel| kernel.name == name);
        Ok(make(&program, declaration.ok_or(CL_INVALID_KERNEL_NAME)?))
    })
}

pub extern "C" fn create_all(
    program: usize,
    room: u32,
    out: Out<usize>,
    count: Out<u32>,
) -> cl_int {
    status(|| {
        let program = handles::find::<Program>(program)?;
        let kernels = program.kernels()?;
        require(out.is_null() || room as usize >= kernels.len(), CL_INVALID_VALUE)?;
        count.set(kernels.len() as u32);
        if !out.is_null() {
            out.fill(&kernels.into_iter().map(|kernel| make(&program, kernel)).collect::<Vec<_>>());
        }
        Ok(())
    })
}

pub extern "C" fn set_argument(raw: usize, index: u32, size: usize, value: In<u8>) -> cl_int {
    status(|| {
        let kernel = handles::find::<Kernel>(raw)?;
        let parameter = kernel.declaration.parameters.get(index as usize);
        let value = value.read(size);
        let argument = match parameter.ok_or(CL_INVALID_ARG_INDEX)?.address_space {
            CL_KERNEL_ARG_ADDRESS_GLOBAL | CL_KERNEL_ARG_ADDRESS_CONSTANT
                if value.iter().any(|&byte| byte != 0) =>
            {
                let buffer = usize::from_ne_bytes(value.try_into().or(Err(CL_INVALID_ARG_SIZE))?);
                Region::find_whole(buffer)?;
                Argument::Buffer(buffer)
            }
            _ => Argument::Value(value),
        };
        kernel.arguments.lock().unwrap()[index as usize] = Some(argument);
        Ok(())
    })
}

pub extern "C" fn info(
    raw: usize,
    key: u32,
    room: usize,
    out: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer(room, out, size, || {
        let kernel = handles::find::<Kernel>(raw)?;
        Ok(match key {
            CL_KERNEL_FUNCTION_NAME => Info::text(&kernel.declaration.name),
            CL_KERNEL_NUM_ARGS => Info::of(kernel.declaration.parameters.len() as u32),
            CL_KERNEL_REFERENCE_COUNT => Info::of(kernel.handle.references()),
            CL_KERNEL_CONTEXT => Info::of(kernel.program.context.handle.raw()),
            CL_KERNEL_PROGRAM => Info::of(kernel.program.handle.raw()),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn argument_info(
    raw: usize,
    index: u32,
    key: u32,
    room: usize,
    out: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer(room, out, size, || {
        let kernel = handles::find::<Kernel>(raw)?;
        let parameters = &kernel.declaration.parameters;
        let parameter = parameters.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
        require(kernel.program.has_argument_info(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE)?;
        Ok(match key {
            CL_KERNEL_ARG_NAME => Info::text(&parameter.name),
            CL_KERNEL_ARG_TYPE_NAME => Info::text(&parameter.type_name),
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => Info::of(parameter.address_space),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => Info::of(CL_KERNEL_ARG_ACCESS_NONE),
            CL_KERNEL_ARG_TYPE_QUALIFIER if parameter.read_only => {
                Info::of(CL_KERNEL_ARG_TYPE_CONST)
            }
            CL_KERNEL_ARG_TYPE_QUALIFIER => Info::of(CL_KERNEL_ARG_TYPE_NONE),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn work_group_info(
    raw: usize,
    device: usize,
    key: u32,
    room: usize,
    out: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer(room, out, size, || {
        let kernel = handles::find::<Kernel>(raw)?;
        let device = match &kernel.program.context.devices[..] {
            [only] if device == 0 => only.clone(),
            _ => handles::find::<Device>(device)?,
        };
        Ok(match key {
            CL_KERNEL_WORK_GROUP_SIZE => Info::of(kernel.max_group_size()),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                Info::of(device.settings.lanes as usize)
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}
