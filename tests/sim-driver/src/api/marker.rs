//! Commands that only order others.

use opencl_sys::*;

use super::command::{Command, Events, enqueue};
use crate::abi::{In, Out};

fn ordering(queue: usize, kind: cl_command_type, name: &'static str, events: Events) -> cl_int {
    enqueue(queue, events, |_| Ok(Command::new(kind, name)))
}

pub extern "C" fn marker(queue: usize, count: u32, waits: In<usize>, event: Out<usize>) -> cl_int {
    ordering(queue, CL_COMMAND_MARKER, "marker", Events(count, waits, event))
}

pub extern "C" fn barrier(queue: usize, count: u32, waits: In<usize>, event: Out<usize>) -> cl_int {
    ordering(queue, CL_COMMAND_BARRIER, "barrier", Events(count, waits, event))
}

pub extern "C" fn legacy_marker(queue: usize, event: Out<usize>) -> cl_int {
    marker(queue, 0, In::NULL, event)
}

pub extern "C" fn legacy_barrier(queue: usize) -> cl_int {
    barrier(queue, 0, In::NULL, Out::NULL)
}

pub extern "C" fn legacy_wait(queue: usize, count: u32, waits: In<usize>) -> cl_int {
    barrier(queue, count, waits, Out::NULL)
}

pub extern "C" fn acquire_gl(
    queue: usize,
    _object_count: u32,
    _objects: In<usize>,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
) -> cl_int {
    ordering(queue, CL_COMMAND_ACQUIRE_GL_OBJECTS, "other", Events(count, waits, event))
}

pub extern "C" fn release_gl(
    queue: usize,
    _object_count: u32,
    _objects: In<usize>,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
) -> cl_int {
    ordering(queue, CL_COMMAND_RELEASE_GL_OBJECTS, "other", Events(count, waits, event))
}
