//! Calls of extension functions that we do not know. The trace names them, and marks its holes.

use std::sync::atomic::Ordering::Relaxed;

use clscope_format::journal::Binding;
use clscope_format::{Hole, UnseenFunction, text_from_bytes};

use crate::base::clock::now_ns;
use crate::call::Thread;
use crate::driver::{Handle, Unseen};

/// By OpenCL's conventions, functions with these names neither enqueue nor wait.
const ORDER_NOTHING: [&str; 5] = ["clGet", "clCreate", "clRetain", "clRelease", "clSetKernel"];

/// `first` and `second` are the call's arguments, or junk where it has none.
pub fn note_call(function: &Unseen, first: usize, second: usize) {
    let (thread, now_ns) = (Thread::current(), now_ns());
    let (journal, objects, name) =
        (&thread.journal, &thread.process.objects, function.name.to_bytes());
    let pid = journal.session.pid();
    if function.named_in_pid.swap(pid, Relaxed) != pid {
        journal.evidence(now_ns, now_ns, &UnseenFunction { name: text_from_bytes(name) });
    }
    if name.starts_with(b"clSetKernelArg")
        && let Some(kernel) = objects.kernels.get(Handle(first))
    {
        // What the argument was before no longer holds.
        thread.bind_without_handle(&kernel, second as u32 as usize, Binding::default());
    }
    if !ORDER_NOTHING.iter().any(|prefix| name.starts_with(prefix.as_bytes())) {
        journal.evidence(now_ns, now_ns, &Hole);
        if let Some(changed) = objects.command_buffers.get(Handle(first)) {
            changed.has_hole.store(true, Relaxed);
        }
    }
}
