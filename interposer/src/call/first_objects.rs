//! Decides which new objects get a stack outside deep stretches.
//!
//! Those that are made at the start live the longest, and a report names them by their line. A loop
//! that makes objects repeats its lines, and is to pay little.

use std::cell::Cell;

use clscope_format::StackId;

/// What may go on stacks that the thread has had before, and how many new ones it may have.
const MAX_REPEATED_NS: u64 = 500_000;
const MAX_NEW_STACKS: u32 = 500;
/// A capture that took longer was interrupted.
const MAX_STACK_NS: u64 = 100_000;

#[derive(Default)]
pub struct FirstObjects {
    newest: Cell<StackId>,
    new_stacks: Cell<u32>,
    repeated_ns: Cell<u64>,
    last_repeated_ns: Cell<u64>,
}

impl FirstObjects {
    pub fn get_stacks(&self) -> bool {
        self.repeated_ns.get() < MAX_REPEATED_NS && self.new_stacks.get() < MAX_NEW_STACKS
    }

    /// Takes each stack that was captured, and returns what it will cost to capture it again. That is
    /// not known of a new one, whose id is the highest so far.
    pub fn note_stack(&self, stack: StackId, taken_ns: u64) -> u64 {
        if stack > self.newest.get() {
            self.newest.set(stack);
            self.new_stacks.set(self.new_stacks.get().saturating_add(1));
            return self.last_repeated_ns.get();
        }
        self.last_repeated_ns.set(taken_ns.min(MAX_STACK_NS));
        self.repeated_ns.set(self.repeated_ns.get() + self.last_repeated_ns.get());
        self.last_repeated_ns.get()
    }
}
