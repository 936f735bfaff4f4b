//! Captures call stacks, and gives each distinct one an id.
//!
//! Native frames are stored as addresses, which the packer turns into names. Where the call comes
//! from Python or Java, the interpreter's own native frames say nothing of the program, so the
//! interpreter's frames take their place.

mod java;
pub mod jvm;
mod modules;
mod python;

use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering::Relaxed;

use clscope_cpython::PythonFrame;
use clscope_format::journal::Uncancellable;
use clscope_format::{Fact, Frame, StackId};
use rustc_hash::FxHashMap;

pub use self::java::JavaStack;
use self::modules::ModuleNames;
pub use self::python::Python;
use self::python::PythonFrames;
use crate::journal::Journal;

/// Of native frames, and again of an interpreter's.
const MAX_FRAMES: usize = 40;

#[derive(Default)]
pub struct Stacks {
    /// By the addresses of the native frames, followed by what identifies the interpreter's.
    known: FxHashMap<Box<[usize]>, StackId>,
    modules: ModuleNames,
    python: PythonFrames,
}

impl Stacks {
    /// Where the program made the call that this thread is in.
    pub fn capture(&mut self, journal: &Journal) -> StackId {
        // The first backtrace loads a library.
        let _opens_files = Uncancellable::begin();
        let mut returns = [std::ptr::null_mut(); MAX_FRAMES];
        // SAFETY: the array has room for this many frames.
        let depth = unsafe { libc::backtrace(returns.as_mut_ptr(), MAX_FRAMES as i32) };
        // One byte back lies within the call instruction, and so on the caller's line.
        let callers = returns[..depth as usize].iter().map(|at| at.addr().wrapping_sub(1));
        let mut key = Vec::from_iter(callers);
        let native_count = key.len();
        let python = self.python.here(journal);
        key.extend(python.iter().flat_map(PythonFrame::identity).map(|word| word as usize));
        let java = if python.is_empty() { JavaStack::here(journal) } else { None };
        key.extend(java.iter().flat_map(JavaStack::identity));
        self.id_of(journal, &key, |modules| {
            let is_replaced = |address: &usize| {
                let module = Python::get().map(|python| &python.interpreter.module);
                !python.is_empty()
                    && module.is_some_and(|module| module.contains(&(*address as u64)))
            };
            let native = key[..native_count].iter().copied().take_while(|at| !is_replaced(at));
            let mut frames = modules.frames(native);
            frames.extend(python.iter().map(PythonFrame::to_frame));
            frames.extend(java.iter().flat_map(JavaStack::frames));
            frames
        })
    }

    /// `frames` runs only where the key is new.
    pub fn id_of(
        &mut self,
        journal: &Journal,
        key: &[usize],
        frames: impl FnOnce(&mut ModuleNames) -> Vec<Frame>,
    ) -> StackId {
        if let Some(&id) = self.known.get(key) {
            return id;
        }
        let frames = frames(&mut self.modules);
        let id = StackId(journal.session.next_stack.fetch_add(1, Relaxed));
        self.known.insert(key.into(), id);
        journal.fact(Fact::Stack { id, frames });
        id
    }
}

/// A function or a variable of an interpreter that the process has loaded.
///
/// # Safety
/// `F` is the type of a pointer to it, or an integer of that size.
unsafe fn exported<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string. The failure is cleared, so that the program never sees it.
    let found: *mut c_void = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if found.is_null() {
        // SAFETY: it takes no arguments.
        unsafe { libc::dlerror() };
        return None;
    }
    // SAFETY: by this function's contract.
    Some(unsafe { std::mem::transmute_copy(&found) })
}
