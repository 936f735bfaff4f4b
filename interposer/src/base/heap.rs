//! The recorder's own heap.
//!
//! Small blocks of ours in the program's heap would lodge between its large aligned ones, and keep
//! `malloc` from using those again. A loop that makes an image for each frame then takes fresh pages
//! every time, and runs at half its speed.
//!
//! No lock is held across `fork`, since other libraries' handlers may call OpenCL or wait for a
//! thread that does. The child starts a new heap, and leaves the blocks of the old one where they are.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use dlmalloc::Dlmalloc;

use super::exit::wait_for_lock;
use super::try_lock::{Held, TryLock};

/// Stands before each block, and counts the forks that led to the process which made it.
type Generation = u64;
/// Of a block that no heap takes back.
const NO_GENERATION: Generation = Generation::MAX;

struct Heap {
    blocks: TryLock<Dlmalloc>,
    generation: Generation,
}

struct OwnHeap {
    current: UnsafeCell<Heap>,
    follows_forks: AtomicBool,
}

// SAFETY: `current` is only written in a forked child, while that has one thread.
unsafe impl Sync for OwnHeap {}

#[global_allocator]
static HEAP: OwnHeap =
    OwnHeap { current: UnsafeCell::new(Heap::new(0)), follows_forks: AtomicBool::new(false) };

impl Heap {
    const fn new(generation: Generation) -> Self {
        Self { blocks: TryLock::new(Dlmalloc::new()), generation }
    }

    /// `None` where its holder has [exited](super::exit).
    fn lock(&self) -> Option<Held<'_, Dlmalloc>> {
        let try_lock = || self.blocks.try_lock();
        try_lock().or_else(|| wait_for_lock(try_lock))
    }
}

impl OwnHeap {
    fn current(&self) -> &Heap {
        extern "C" fn in_forked_child() {
            let heap = HEAP.current.get();
            // SAFETY: the only thread is here, and so is not allocating.
            unsafe { heap.write(Heap::new((*heap).generation + 1)) };
        }
        // Two threads may both get here, and a second handler does no harm.
        if !self.follows_forks.load(Acquire) {
            // SAFETY: the handler lives as long as the process.
            unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
            self.follows_forks.store(true, Release);
        }
        // SAFETY: see `Sync` above.
        unsafe { &*self.current.get() }
    }
}

/// The layout of a block with its generation, and where the caller's part begins.
fn with_generation(layout: Layout) -> Option<(Layout, usize)> {
    Layout::new::<Generation>().extend(layout).ok()
}

// SAFETY: each block comes from `Dlmalloc` under its lock, and returns only to the one that made it.
unsafe impl GlobalAlloc for OwnHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((whole, offset)) = with_generation(layout) else { return ptr::null_mut() };
        let heap = self.current();
        // SAFETY: the layout is valid, and has room for the generation and for the offset.
        unsafe {
            let (block, generation) = match heap.lock() {
                Some(mut blocks) => (blocks.malloc(whole.size(), whole.align()), heap.generation),
                None => (Dlmalloc::new().malloc(whole.size(), whole.align()), NO_GENERATION),
            };
            if block.is_null() {
                return block;
            }
            block.cast::<Generation>().write(generation);
            block.add(offset)
        }
    }

    unsafe fn dealloc(&self, own: *mut u8, layout: Layout) {
        let Some((whole, offset)) = with_generation(layout) else { return };
        let heap = self.current();
        // SAFETY: `alloc` made this block for the same layout.
        unsafe {
            let block = own.sub(offset);
            if block.cast::<Generation>().read() == heap.generation
                && let Some(mut blocks) = heap.lock()
            {
                blocks.free(block, whole.size(), whole.align());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_child_can_allocate_though_the_heap_was_locked_when_it_was_forked() {
        let inherited = black_box(vec![7_u8; 100]);
        let held = HEAP.current().lock();
        // SAFETY: the child only uses this heap, and leaves through `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: the alarm ends a child that hangs.
            unsafe { libc::alarm(60) };
            let copy = black_box(inherited.clone());
            drop(inherited);
            let other = black_box(vec![9_u8; 100]);
            // SAFETY: it ends the child.
            unsafe { libc::_exit(i32::from(copy != [7; 100] || other != [9; 100])) };
        }
        drop(held);
        let mut status = -1;
        // SAFETY: `status` is valid for writing.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 0);
    }
}
