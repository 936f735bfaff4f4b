//! A lock that nobody sleeps on: see [`super::exit`].
//!
//! With no sleeper to wake, unlocking is a plain store. In a process with one thread, so is locking.
//! The standard mutex has two atomic instructions, which cost more than most of what we do under one.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use super::threads::is_single_threaded;

#[derive(Default)]
pub struct TryLock<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the one guard reaches the value.
unsafe impl<T: Send> Sync for TryLock<T> {}

pub struct Held<'a, T>(&'a TryLock<T>, PhantomData<&'a mut T>);

impl<T> TryLock<T> {
    pub const fn new(value: T) -> Self {
        Self { is_held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<Held<'_, T>> {
        if self.is_held.load(Relaxed) {
            return None;
        }
        if is_single_threaded() {
            self.is_held.store(true, Relaxed);
            // A signal handler is to see the lock held before it sees any change.
            compiler_fence(SeqCst);
        } else if self.is_held.swap(true, Acquire) {
            return None;
        }
        Some(Held(self, PhantomData))
    }
}

impl<T> Drop for Held<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.is_held.store(false, Release);
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the lock's one guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Held<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the lock's one guard.
        unsafe { &mut *self.0.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::exit::wait_for_lock;
    use crate::base::threads::find_flag;

    #[test]
    fn threads_never_hold_it_together() {
        find_flag();
        let lock = TryLock::new(0);
        let add = || (0..100_000).for_each(|_| *wait_for_lock(|| lock.try_lock()).unwrap() += 1);
        std::thread::scope(|scope| [(); 4].map(|()| drop(scope.spawn(add))));
        let held = lock.try_lock().unwrap();
        assert!(*held == 400_000 && lock.try_lock().is_none());
    }
}
