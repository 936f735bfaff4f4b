//! What lets a report name a buffer.

use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{FirstBinding, ObjectId};

use crate::call::Thread;
use crate::objects::{Kernel, Memory};

impl Thread {
    #[inline(always)]
    pub(super) fn note_binding(&self, memory: &Memory, kernel: &Kernel, index: usize) {
        if !memory.was_bound.load(Relaxed) {
            memory.was_bound.store(true, Relaxed);
            self.note_first_binding(memory.life.id, kernel, index);
        }
    }

    #[cold]
    pub(super) fn note_first_binding(&self, memory: ObjectId, kernel: &Kernel, index: usize) {
        if !self.journal.session.has_closed() {
            let binding = FirstBinding { memory, kernel: kernel.life.id, parameter: index as u32 };
            self.journal.evidence(self.clock.last_ns(), self.clock.last_ns(), &binding);
        }
    }
}
