//! The recorder's locks. They outlive a panic: the program runs on after one, and so do the hooks.
//!
//! With assertions on, each thread counts those that it holds, so that [`assert_none_held`] can
//! stand before every call into the driver. Debug builds of clscope embed such a library, and so
//! every end-to-end test checks the rule.
//!
//! A thread that [gives up on a lock](super::exit) cannot have the value, which may be half changed.
//! It gets a default one in its place, and so finishes its call.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};

use super::exit::wait_for_lock;
use super::try_lock::{Held, TryLock};

const COUNTS: bool = cfg!(any(debug_assertions, feature = "assertions"));

thread_local! {
    static HELD: Cell<u32> = const { Cell::new(0) };
}

#[inline(always)]
#[track_caller]
pub fn assert_none_held() {
    assert!(!COUNTS || HELD.get() == 0, "a lock is held while the driver runs");
}

pub struct Guard<G>(G);

impl<G> Guard<G> {
    #[inline(always)]
    fn new(guard: G) -> Self {
        if COUNTS {
            HELD.set(HELD.get() + 1);
        }
        Self(guard)
    }
}

/// `None` where the lock is held.
#[inline(always)]
fn acquired<G>(attempt: TryLockResult<G>) -> Option<G> {
    match attempt {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

#[inline(always)]
fn acquire<'a, L, G>(
    lock: &'a L,
    try_lock: fn(&'a L) -> Option<G>,
    stand_in: &Option<fn() -> L>,
) -> Guard<G> {
    let guard = try_lock(lock);
    Guard::new(guard.unwrap_or_else(|| acquire_contended(lock, try_lock, *stand_in)))
}

#[cold]
#[inline(never)]
fn acquire_contended<'a, L, G>(
    mut lock: &'a L,
    try_lock: fn(&'a L) -> Option<G>,
    stand_in: Option<fn() -> L>,
) -> G {
    loop {
        if let Some(guard) = wait_for_lock(|| try_lock(lock)) {
            return guard;
        }
        let Some(stand_in) = stand_in else { std::panic::resume_unwind(Box::new(())) };
        lock = Box::leak(Box::new(stand_in()));
    }
}

impl<G> Drop for Guard<G> {
    #[inline(always)]
    fn drop(&mut self) {
        if COUNTS {
            HELD.set(HELD.get() - 1);
        }
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.0
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.0
    }
}

pub type Locked<'a, T> = Guard<Held<'a, T>>;

pub struct Lock<T> {
    mutex: TryLock<T>,
    stand_in: Option<fn() -> TryLock<T>>,
}

impl<T: Default> Default for Lock<T> {
    fn default() -> Self {
        Self { mutex: TryLock::default(), stand_in: Some(TryLock::default) }
    }
}

impl<T> Lock<T> {
    /// For a value that has no default. A thread that gives up on this lock unwinds, so it is to be
    /// taken only inside [`guarded`](super::guard::guarded).
    pub const fn new(value: T) -> Self {
        Self { mutex: TryLock::new(value), stand_in: None }
    }

    #[inline(always)]
    pub fn lock(&self) -> Locked<'_, T> {
        acquire(&self.mutex, TryLock::try_lock, &self.stand_in)
    }

    /// For a lock that `fork` copied, whose holder may not exist.
    pub fn try_lock(&self) -> Option<Locked<'_, T>> {
        self.mutex.try_lock().map(Guard::new)
    }
}

/// For what many threads read, and few change.
#[derive(Default)]
pub struct SharedLock<T>(RwLock<T>);

impl<T: Default> SharedLock<T> {
    pub fn read(&self) -> Guard<RwLockReadGuard<'_, T>> {
        acquire(&self.0, |lock| acquired(lock.try_read()), &Some(RwLock::default))
    }

    pub fn write(&self) -> Guard<RwLockWriteGuard<'_, T>> {
        acquire(&self.0, |lock| acquired(lock.try_write()), &Some(RwLock::default))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(debug_assertions)]
    fn a_held_lock_trips_the_assertion() {
        let holds = || std::panic::catch_unwind(assert_none_held).is_err();
        let (lock, shared) = (Lock::new(()), SharedLock::<()>::default());
        assert!((lock.lock(), holds()).1 && (shared.read(), holds()).1);
        assert!((shared.write(), holds()).1 && (lock.try_lock(), holds()).1);
        assert!(!holds());
    }
}
