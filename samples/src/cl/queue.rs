//! In-order queues and their commands. Only [`Queue::read_blocking`] and [`Queue::map`] block.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::loader::{Owned, call, create};
use super::memory::WORD_BYTES;
use super::{Buffer, Context, Device, HostArray, Kernel};
use crate::error::Result;

#[derive(Clone)]
pub struct Event(Owned);

/// The work-items of a launch: columns, then rows. A work-group lies within one row.
pub struct Grid {
    pub columns: usize,
    pub rows: usize,
    pub group: usize,
}

impl Grid {
    /// A size that every device takes.
    pub const GROUP: usize = 256;

    pub fn line(items: usize) -> Self {
        Self::rows(items, 1)
    }

    pub fn rows(columns: usize, rows: usize) -> Self {
        Self { columns, rows, group: Self::GROUP.min(columns) }
    }
}

pub struct Queue {
    handle: Owned,
    /// Host memory that commands may still use.
    in_use: RefCell<Vec<HostArray>>,
    next_wait_list: RefCell<Vec<Event>>,
}

/// A native kernel's arguments. The driver replaces the first with the address of the buffer.
#[repr(C)]
struct NativeCall {
    buffer: *mut c_void,
    words: usize,
    function: fn(&mut [u32]),
}

impl Queue {
    pub fn new(context: &Context, device: &Device) -> Result<Self> {
        // SAFETY: both are alive, and the queue comes with one reference.
        let handle = unsafe {
            let raw = create!(clCreateCommandQueue(context.handle.raw(), device.id, 0))?;
            Owned::new(raw, |cl| cl.clReleaseCommandQueue)
        };
        Ok(Self { handle, in_use: RefCell::default(), next_wait_list: RefCell::default() })
    }

    /// Makes the next command wait for `events`.
    pub fn after<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> &Self {
        self.next_wait_list.borrow_mut().extend(events.into_iter().cloned());
        self
    }

    pub fn launch(&self, kernel: &Kernel, grid: Grid) -> Result<Event> {
        let dimensions = if grid.rows == 1 { 1 } else { 2 };
        let sizes = [[grid.columns, grid.rows], [grid.group, 1]];
        let [global, local] = sizes.each_ref().map(|size| size.as_ptr());
        // SAFETY: each size has two dimensions, and the samples' kernels stay within their buffers.
        self.enqueue(|queue, count, waits, event| unsafe {
            call!(clEnqueueNDRangeKernel(
                queue,
                kernel.0.raw(),
                dimensions,
                null(),
                global,
                local,
                count,
                waits,
                event
            ))
        })
    }

    /// Runs `function` on the content of `buffer`, as a native kernel.
    pub fn launch_native(&self, function: fn(&mut [u32]), buffer: &Buffer) -> Result<Event> {
        unsafe extern "C" fn run(arguments: *mut c_void) {
            // SAFETY: this is the driver's copy of the `NativeCall` below.
            unsafe {
                let NativeCall { buffer, words, function } =
                    arguments.cast::<NativeCall>().read_unaligned();
                function(std::slice::from_raw_parts_mut(buffer.cast(), words));
            }
        }
        let memory = buffer.handle.raw();
        let mut arguments = NativeCall { buffer: memory, words: buffer.words, function };
        let (block, size) = ((&raw mut arguments).cast::<c_void>(), size_of::<NativeCall>());
        // SAFETY: the block starts with the one memory handle, and the driver copies it.
        self.enqueue(|queue, count, waits, event| unsafe {
            let places = &mut block.cast_const();
            call!(clEnqueueNativeKernel(
                queue,
                Some(run),
                block,
                size,
                1,
                &memory,
                places,
                count,
                waits,
                event
            ))
        })
    }

    pub fn write(&self, buffer: &Buffer, first_word: usize, from: &HostArray) -> Result<Event> {
        let (memory, offset, (host, size)) =
            (buffer.handle.raw(), first_word * WORD_BYTES, self.hold(from));
        // SAFETY: the queue holds the host memory until the command has ended.
        self.enqueue(|queue, count, waits, event| unsafe {
            call!(clEnqueueWriteBuffer(
                queue, memory, CL_FALSE, offset, size, host, count, waits, event
            ))
        })
    }

    pub fn read(&self, buffer: &Buffer, first_word: usize, into: &HostArray) -> Result<Event> {
        self.enqueue_read(buffer, first_word * WORD_BYTES, into, CL_FALSE)
    }

    pub fn read_blocking(&self, buffer: &Buffer, into: &HostArray) -> Result<Event> {
        self.enqueue_read(buffer, 0, into, CL_TRUE)
    }

    /// Lends the content of `buffer` to `visit`, which must not keep it.
    pub fn map<T>(
        &self,
        buffer: &Buffer,
        flags: cl_map_flags,
        visit: impl FnOnce(&HostArray) -> T,
    ) -> Result<T> {
        let (queue, memory, size) =
            (self.handle.raw(), buffer.handle.raw(), buffer.words * WORD_BYTES);
        // SAFETY: the map blocks, and the mapping outlives `visit`.
        unsafe {
            let address = create!(clEnqueueMapBuffer(
                queue,
                memory,
                CL_TRUE,
                flags,
                0,
                size,
                0,
                null(),
                null_mut()
            ))?;
            let visited = visit(&HostArray::mapped(buffer, address.cast()));
            call!(clEnqueueUnmapMemObject(queue, memory, address, 0, null(), null_mut()))?;
            Ok(visited)
        }
    }

    pub fn flush(&self) -> Result {
        // SAFETY: the queue is alive.
        unsafe { call!(clFlush(self.handle.raw())) }
    }

    pub fn finish(&self) -> Result {
        // SAFETY: the queue is alive.
        unsafe { call!(clFinish(self.handle.raw()))? };
        self.in_use.take();
        Ok(())
    }

    fn enqueue_read(
        &self,
        buffer: &Buffer,
        offset: usize,
        into: &HostArray,
        blocking: cl_bool,
    ) -> Result<Event> {
        let (memory, (host, size)) = (buffer.handle.raw(), self.hold(into));
        // SAFETY: the queue holds the host memory until the command has ended.
        self.enqueue(|queue, count, waits, event| unsafe {
            call!(clEnqueueReadBuffer(
                queue, memory, blocking, offset, size, host, count, waits, event
            ))
        })
    }

    /// Returns the address and the size in bytes.
    fn hold(&self, array: &HostArray) -> (*mut c_void, usize) {
        self.in_use.borrow_mut().push(array.clone());
        (array.address(), array.len() * WORD_BYTES)
    }

    fn enqueue(
        &self,
        call: impl FnOnce(cl_command_queue, u32, *const cl_event, *mut cl_event) -> Result,
    ) -> Result<Event> {
        let awaited = self.next_wait_list.take();
        let waits: Vec<_> = awaited.iter().map(|event| event.0.raw()).collect();
        let list = if waits.is_empty() { null() } else { waits.as_ptr() };
        let mut event = null_mut();
        call(self.handle.raw(), waits.len() as u32, list, &mut event)?;
        // SAFETY: the event comes with one reference.
        Ok(Event(unsafe { Owned::new(event, |cl| cl.clReleaseEvent) }))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.in_use.get_mut().is_empty() && self.finish().is_err() {
            std::mem::forget(self.in_use.take());
        }
    }
}
