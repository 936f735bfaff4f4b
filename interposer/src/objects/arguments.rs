//! The arguments that a kernel has now.
//!
//! Programs set far more arguments than they launch kernels, so this takes no lock. OpenCL lets only
//! one thread at a time set a kernel's arguments. Where a program breaks that rule, a launch may be
//! recorded with a mixture of two values, as it may also run with either.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use clscope_format::Argument;
use clscope_format::journal::{Binding, KernelArguments, MAX_ARGUMENTS};
use rustc_hash::FxBuildHasher;

use crate::base::lock::Lock;
use crate::driver::Handle;
use crate::journal::Session;

const SLOTS_IN_CHUNK: usize = 8;

/// A handle as an argument. It means the same object for as long as the table of memory objects has
/// the same generation.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct GivenHandle {
    pub handle: Handle,
    pub generation: u64,
}

#[derive(Default)]
struct Slot {
    /// Of the arguments, when this one last changed; 0 while it is unset.
    version: AtomicU64,
    head: AtomicU64,
    body: [AtomicU64; 4],
    /// A [`GivenHandle`], or zeros.
    handle: AtomicUsize,
    generation: AtomicU64,
}

impl Slot {
    #[inline(always)]
    fn binding(&self) -> Binding {
        let body = [0, 1, 2, 3].map(|at| self.body[at].load(Relaxed));
        Binding { head: self.head.load(Relaxed), body }
    }
}

#[derive(Default)]
struct Chunk {
    slots: [Slot; SLOTS_IN_CHUNK],
    next: OnceLock<Box<Chunk>>,
}

#[derive(Default)]
#[repr(C)]
pub struct Arguments {
    version: AtomicU64,
    count: AtomicUsize,
    has_long_values: AtomicBool,
    first: Chunk,
    /// With `--keep-arguments`, the values that are too long for a [`Binding`], by their index.
    long_values: Lock<BTreeMap<usize, Vec<u8>>>,
}

impl Arguments {
    /// `None` where a driver accepts an absurd index.
    #[inline(always)]
    fn slot(&self, mut index: usize) -> Option<&Slot> {
        if index >= MAX_ARGUMENTS {
            return None;
        }
        let mut chunk = &self.first;
        while index >= SLOTS_IN_CHUNK {
            chunk = chunk.next.get_or_init(Box::default);
            index -= SLOTS_IN_CHUNK;
        }
        Some(&chunk.slots[index])
    }

    /// Whether the argument was last set to this.
    #[inline(always)]
    pub fn holds(&self, index: usize, given: GivenHandle) -> bool {
        self.slot(index).is_some_and(|slot| {
            slot.handle.load(Relaxed) == given.handle.0
                && slot.generation.load(Relaxed) == given.generation
        })
    }

    /// `is_shared` says that other threads may be setting arguments too.
    #[inline(always)]
    pub fn set(&self, index: usize, binding: Binding, given: GivenHandle, is_shared: bool) {
        let Some(slot) = self.slot(index) else { return };
        slot.handle.store(given.handle.0, Relaxed);
        slot.generation.store(given.generation, Relaxed);
        let old = slot.binding();
        let words = old.body.into_iter().zip(binding.body);
        if words.fold(old.head ^ binding.head, |bits, (old, new)| bits | old ^ new) == 0 {
            return;
        }
        slot.head.store(binding.head, Relaxed);
        for (place, word) in slot.body.iter().zip(binding.body) {
            place.store(word, Relaxed);
        }
        if index >= self.count.load(Relaxed) {
            self.count.store(index + 1, Relaxed);
        }
        if is_shared {
            slot.version.store(self.version.fetch_add(1, Release) + 1, Relaxed);
        } else {
            let version = self.version.load(Relaxed) + 1;
            slot.version.store(version, Relaxed);
            self.version.store(version, Release);
        }
    }

    /// Keeps the bytes of an argument that was set as a [`Binding::long_value`].
    #[cold]
    pub fn keep_long_value(&self, index: usize, value: &[u8]) {
        self.long_values.lock().insert(index, value.to_vec());
        self.has_long_values.store(true, Relaxed);
    }

    /// Whether the bindings lack something that [`Disclosed::spelled_out`] has.
    #[inline(always)]
    pub fn has_long_values(&self) -> bool {
        self.has_long_values.load(Relaxed)
    }

    pub fn hash(&self) -> u64 {
        let slots = (0..self.count.load(Relaxed)).filter_map(|index| self.slot(index));
        slots.fold(0, |hash, slot| FxBuildHasher.hash_one((hash, slot.binding())))
    }

    pub fn copy_from(&self, original: &Self) {
        for index in 0..original.count.load(Relaxed) {
            let binding = original.slot(index).map(Slot::binding).unwrap_or_default();
            self.set(index, binding, GivenHandle::default(), false);
        }
        let long_values = original.long_values.lock().clone();
        for (index, value) in long_values {
            self.keep_long_value(index, &value);
        }
    }

    /// As the trace may have them.
    #[inline(always)]
    pub fn disclosed<'a>(&'a self, session: &'a Session) -> Disclosed<'a> {
        Disclosed { arguments: self, session }
    }
}

pub struct Disclosed<'a> {
    arguments: &'a Arguments,
    session: &'a Session,
}

impl Disclosed<'_> {
    pub fn bindings(&self) -> Vec<Binding> {
        let mut bindings = vec![Binding::default(); self.count()];
        self.each_since(0, bindings.len(), |index, binding| bindings[index] = binding);
        bindings
    }

    pub fn spelled_out(&self) -> Vec<Argument> {
        let mut arguments = Vec::from_iter(self.bindings().iter().map(Binding::argument));
        for (&index, value) in &*self.arguments.long_values.lock() {
            if let Some(argument @ Argument::LongValue { .. }) = arguments.get_mut(index) {
                *argument = Argument::Value(value.clone());
            }
        }
        arguments
    }
}

impl KernelArguments for Disclosed<'_> {
    #[inline(always)]
    fn version(&self) -> u64 {
        self.arguments.version.load(Acquire)
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.arguments.count.load(Relaxed)
    }

    #[inline(always)]
    fn each_since(&self, version: u64, count: usize, mut visit: impl FnMut(usize, Binding)) {
        let first = &self.arguments.first;
        let chunks = std::iter::successors(Some(first), |chunk| chunk.next.get().map(Box::as_ref));
        for (chunk, first_index) in chunks.zip((0..count).step_by(SLOTS_IN_CHUNK)) {
            for (slot, index) in chunk.slots.iter().zip(first_index..count) {
                if slot.version.load(Relaxed) > version {
                    visit(index, self.session.disclosed(slot.binding()));
                }
            }
        }
    }
}
