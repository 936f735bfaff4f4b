//! Buffers, and the host memory that commands read and write.

use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, Range};
use std::ptr::null_mut;
use std::rc::Rc;

use opencl_sys::*;

use super::Context;
use super::loader::{Owned, create};
use crate::error::Result;

pub(super) const WORD_BYTES: usize = size_of::<u32>();

#[derive(Clone)]
pub struct Buffer {
    pub(super) handle: Owned,
    pub words: usize,
}

impl Buffer {
    pub fn new(context: &Context, words: usize) -> Result<Self> {
        Self::with_flags(context, words, CL_MEM_READ_WRITE)
    }

    /// In host memory that devices reach directly.
    pub fn pinned(context: &Context, words: usize) -> Result<Self> {
        Self::with_flags(context, words, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR)
    }

    fn with_flags(context: &Context, words: usize, flags: cl_mem_flags) -> Result<Self> {
        // SAFETY: no host pointer is passed, and the buffer comes with one reference.
        unsafe {
            let raw = create!(clCreateBuffer(
                context.handle.raw(),
                flags,
                words * WORD_BYTES,
                null_mut()
            ))?;
            Ok(Self { handle: Owned::new(raw, |cl| cl.clReleaseMemObject), words })
        }
    }

    pub fn sub_buffer(&self, words: Range<usize>) -> Result<Self> {
        let region =
            cl_buffer_region { origin: words.start * WORD_BYTES, size: words.len() * WORD_BYTES };
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
        // SAFETY: the region is of that kind, and the sub-buffer comes with one reference.
        unsafe {
            let raw = create!(clCreateSubBuffer(self.handle.raw(), 0, kind, region))?;
            Ok(Self { handle: Owned::new(raw, |cl| cl.clReleaseMemObject), words: words.len() })
        }
    }
}

/// Words on the host. Clones and parts share them, and a queue keeps them alive while it uses them.
/// As in C, they must not be touched until the commands that use them have ended.
#[derive(Clone)]
pub struct HostArray {
    words: *const [Cell<u32>],
    _owner: Rc<dyn Any>,
}

impl HostArray {
    /// In ordinary, pageable memory. Every page is touched, so no transfer pays for that.
    pub fn from_fn(words: usize, value: impl FnMut(usize) -> u32) -> Self {
        let owner: Rc<Vec<_>> = Rc::new((0..words).map(value).map(Cell::new).collect());
        Self { words: owner.as_slice(), _owner: owner }
    }

    /// Of a value that no sample computes.
    pub fn blank(words: usize) -> Self {
        Self::from_fn(words, |_| u32::MAX)
    }

    /// # Safety
    /// `address` is a mapping of all of `buffer`, and no clone is used after it is unmapped.
    pub(super) unsafe fn mapped(buffer: &Buffer, address: *mut u32) -> Self {
        let words = std::ptr::slice_from_raw_parts(address.cast(), buffer.words);
        Self { words, _owner: Rc::new(buffer.clone()) }
    }

    pub fn part(&self, words: Range<usize>) -> Self {
        Self { words: &self[words], ..self.clone() }
    }

    pub fn fill(&self, value: impl Fn(usize) -> u32) {
        self.iter().enumerate().for_each(|(index, word)| word.set(value(index)));
    }

    pub(super) fn address(&self) -> *mut std::ffi::c_void {
        self.words.cast_mut().cast()
    }
}

impl Deref for HostArray {
    type Target = [Cell<u32>];

    fn deref(&self) -> &Self::Target {
        // SAFETY: the owner keeps the words alive.
        unsafe { &*self.words }
    }
}
