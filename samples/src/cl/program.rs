//! Programs and kernels.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::loader::{Owned, call, create, text};
use super::{Buffer, Context};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Program(Owned);

pub struct Kernel(pub(super) Owned);

pub enum Argument<'a> {
    Memory(&'a Buffer),
    /// Passed as a `uint`.
    Number(usize),
}

impl Program {
    pub fn build(context: &Context, source: &str, options: &CStr) -> Result<Self> {
        // SAFETY: one string and its length are passed, and the program comes with one reference.
        let program = unsafe {
            let mut text = source.as_ptr().cast();
            let raw = create!(clCreateProgramWithSource(
                context.handle.raw(),
                1,
                &mut text,
                &source.len()
            ))?;
            Owned::new(raw, |cl| cl.clReleaseProgram)
        };
        // SAFETY: the options are terminated, and there is no callback.
        match unsafe {
            call!(clBuildProgram(program.raw(), 0, null(), options.as_ptr(), None, null_mut()))
        } {
            Err(Error::Call { code: CL_BUILD_PROGRAM_FAILURE, .. }) => {
                let device = context.devices[0].id;
                // SAFETY: `text` passes a buffer and its size.
                let log = text(|room, out, size| unsafe {
                    call!(clGetProgramBuildInfo(
                        program.raw(),
                        device,
                        CL_PROGRAM_BUILD_LOG,
                        room,
                        out,
                        size
                    ))
                })?;
                Err(Error::Build { log })
            }
            built => built.map(|()| Self(program)),
        }
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        // SAFETY: the name is terminated, and the kernel comes with one reference.
        unsafe {
            let raw = create!(clCreateKernel(self.0.raw(), name.as_ptr()))?;
            Ok(Kernel(Owned::new(raw, |cl| cl.clReleaseKernel)))
        }
    }
}

impl Kernel {
    pub fn with(&self, arguments: &[Argument]) -> Result<&Self> {
        for (index, argument) in (0..).zip(arguments) {
            match argument {
                Argument::Memory(buffer) => self.set(index, buffer.handle.raw())?,
                Argument::Number(number) => self.set_number(index, *number)?,
            }
        }
        Ok(self)
    }

    pub fn set_number(&self, index: u32, number: usize) -> Result {
        self.set(index, number as u32)
    }

    fn set<T>(&self, index: u32, value: T) -> Result {
        // SAFETY: the driver copies the value, whose size it is told.
        unsafe {
            call!(clSetKernelArg(self.0.raw(), index, size_of::<T>(), (&raw const value).cast()))
        }
    }
}
