//! The Python frames of the calling thread.
//!
//! They are read from memory. The interpreter is asked only for its version and for this thread's
//! state, neither of which needs its lock or changes anything.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use clscope_cpython::{FrameReader, Memory, PythonFrame, VERSIONS};
use clscope_format::{PythonInterpreter, PythonThread};

use super::{MAX_FRAMES, exported};
use crate::base::checked_copy::{CheckedCopier, Piece};
use crate::base::module::Module;
use crate::journal::Journal;

pub struct Python {
    pub interpreter: PythonInterpreter,
    state_of_this_thread: unsafe extern "C" fn() -> u64,
}

impl Python {
    /// `None` where the process has not loaded CPython.
    pub fn get() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Python>> = OnceLock::new();
        FOUND.get_or_init(Self::find).as_ref()
    }

    fn find() -> Option<Self> {
        // SAFETY: the types are those of CPython's documentation, and the version is a C string.
        unsafe {
            let version: unsafe extern "C" fn() -> *const c_char = exported(c"Py_GetVersion")?;
            let runtime: usize = exported(c"_PyRuntime")?;
            let module = Module::containing(runtime)?.addresses;
            let interpreter = PythonInterpreter {
                minor_version: minor_version(CStr::from_ptr(version()).to_str().ok()?)?,
                runtime: runtime as u64,
                code_type: exported(c"PyCode_Type")?,
                module: module.start as u64..module.end as u64,
            };
            let state_of_this_thread = exported(c"PyGILState_GetThisThreadState")?;
            Some(Self { interpreter, state_of_this_thread })
        }
    }

    /// `None` for a thread that the interpreter does not know.
    pub fn this_thread(&self) -> Option<PythonThread> {
        // SAFETY: both read a value of this thread's. The first gives null before the interpreter has
        // started, and after it has ended.
        let (state, pthread) = unsafe { ((self.state_of_this_thread)(), libc::pthread_self()) };
        (state != 0).then_some(PythonThread { state, pthread })
    }
}

/// Of a text such as `3.12.1 (main, …)`.
fn minor_version(version: &str) -> Option<u8> {
    version.strip_prefix("3.")?.split('.').next()?.parse().ok()
}

/// An interpreter that shuts down frees the frames of its daemon threads, even while one of them is
/// in an OpenCL call. So our own memory too is read through the kernel.
impl Memory for CheckedCopier {
    fn read(&mut self, address: u64, bytes: usize) -> Option<Vec<u8>> {
        let mut copy = Vec::new();
        self.append(&[Piece { address, bytes }], &mut copy).ok().map(|()| copy)
    }
}

/// One thread's reader, which keeps the code objects that it has met.
#[derive(Default)]
pub struct PythonFrames(Option<FrameReader>);

impl PythonFrames {
    /// The innermost comes first. Empty where this thread runs no Python code.
    pub fn here(&mut self, journal: &Journal) -> Vec<PythonFrame> {
        static UNREADABLE: OnceLock<String> = OnceLock::new();
        let Some((python, thread)) =
            Python::get().and_then(|python| Some((python, python.this_thread()?)))
        else {
            return Vec::new();
        };
        let mut memory = CheckedCopier::default();
        if self.0.is_none() {
            self.0 = FrameReader::new(&mut memory, &python.interpreter);
        }
        let frames =
            self.0.as_mut().and_then(|reader| reader.frames(&mut memory, thread, MAX_FRAMES));
        frames.unwrap_or_else(|| {
            journal.limitation(UNREADABLE.get_or_init(|| {
                let minor_version = python.interpreter.minor_version;
                format!(
                    "Some stacks have no Python frames, since those of this Python 3.{minor_version} \
                     could not be read. clscope reads {VERSIONS}."
                )
            }));
            Vec::new()
        })
    }
}
