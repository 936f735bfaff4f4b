//! The Java frames of a thread, through the JVM Tool Interface.
//!
//! A binding may hold an array in a critical region while it calls OpenCL, and no JNI function may
//! be called there. None is: the tool interface allocates nothing on the Java heap, and the few
//! local references that it makes end with the binding's native method.

use std::ffi::c_char;
use std::ptr::null_mut;

use clscope_format::{Frame, JAVA_MODULE, text_from_bytes};

use super::MAX_FRAMES;
use super::jvm::{Interface, Jvm, invoke};
use crate::driver::{array, c_bytes};
use crate::journal::Journal;

const DEALLOCATE: usize = 47;
const GET_CLASS_SIGNATURE: usize = 48;
const GET_SOURCE_FILE_NAME: usize = 50;
const GET_METHOD_NAME: usize = 64;
const GET_METHOD_DECLARING_CLASS: usize = 65;
const GET_LINE_NUMBER_TABLE: usize = 70;
const GET_STACK_TRACE: usize = 104;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Place {
    method: usize,
    location: i64,
}

#[repr(C)]
struct LineStart {
    location: i64,
    line: i32,
}

pub struct JavaStack {
    tools: Interface,
    /// The innermost comes first.
    places: Vec<Place>,
}

impl JavaStack {
    /// `None` where this thread runs no Java code.
    pub fn here(journal: &Journal) -> Option<Self> {
        Self::of_thread(Jvm::of_this_thread(journal)?.tools, 0)
    }

    /// `thread` is a reference to a `java.lang.Thread`, or 0 for the calling one.
    pub fn of_thread(tools: Interface, thread: usize) -> Option<Self> {
        let (mut places, mut count) = (vec![Place::default(); MAX_FRAMES], 0);
        // SAFETY: the types are those of the specification, and the list has room for so many frames.
        let is_read = unsafe {
            invoke!(
                tools, GET_STACK_TRACE, thread => usize, 0 => i32, MAX_FRAMES as i32 => i32,
                places.as_mut_ptr() => *mut Place, &mut count => *mut i32
            )
        };
        places.truncate(count as usize);
        is_read.then_some(Self { tools, places })
    }

    pub fn identity(&self) -> impl Iterator<Item = usize> {
        self.places.iter().flat_map(|place| [place.method, place.location as usize])
    }

    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        self.places.iter().filter_map(|&place| self.frame(place))
    }

    fn frame(&self, place: Place) -> Option<Frame> {
        type Text = *mut *mut c_char;
        let (tools, method, mut class) = (self.tools, place.method, 0);
        // SAFETY: the types are those of the specification. The tool interface refuses a method whose
        // class has been unloaded.
        unsafe {
            invoke!(tools, GET_METHOD_DECLARING_CLASS, method => usize, &mut class => *mut usize)
                .then_some(())?;
            let name = self.text(|out| {
                invoke!(tools, GET_METHOD_NAME, method => usize, out => Text, null_mut() => Text, null_mut() => Text)
            })?;
            let signature = self.text(|out| {
                invoke!(tools, GET_CLASS_SIGNATURE, class => usize, out => Text, null_mut() => Text)
            })?;
            let class_name = signature.strip_prefix('L')?.strip_suffix(';')?.replace('/', ".");
            Some(Frame {
                module: JAVA_MODULE.into(),
                address: 0,
                function: Some(format!("{class_name}.{name}")),
                file: self
                    .text(|out| invoke!(tools, GET_SOURCE_FILE_NAME, class => usize, out => Text)),
                line: self.line(place),
            })
        }
    }

    /// # Safety
    /// Where `ask` succeeds, it has stored a C string that the tool interface allocated.
    unsafe fn text(&self, ask: impl FnOnce(*mut *mut c_char) -> bool) -> Option<String> {
        let mut text = null_mut();
        // SAFETY: by this function's contract.
        ask(&mut text).then(|| unsafe {
            let copy = text_from_bytes(c_bytes(text));
            let _ = invoke!(self.tools, DEALLOCATE, text => *mut c_char);
            copy
        })
    }

    /// `None` for a native method, and for a class that was compiled without lines.
    fn line(&self, place: Place) -> Option<u32> {
        let (mut count, mut table) = (0, null_mut());
        // SAFETY: the types are those of the specification, and the table is read before it is freed.
        unsafe {
            invoke!(
                self.tools, GET_LINE_NUMBER_TABLE, place.method => usize, &mut count => *mut u32,
                &mut table => *mut *mut LineStart
            )
            .then_some(())?;
            let before =
                array(table, count).iter().filter(|start| start.location <= place.location);
            let line = before.max_by_key(|start| start.location).map(|start| start.line);
            let _ = invoke!(self.tools, DEALLOCATE, table => *mut LineStart);
            line?.try_into().ok()
        }
    }
}
