//! From handles to objects, such that threads with objects of their own share no cache line.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use clscope_format::ObjectId;
use crossbeam::utils::CachePadded;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::driver::Handle;
use crate::lock::Lock;

const SHARDS: usize = 128;
const CACHE_SLOTS: usize = 64;

/// An object's id, and the references that the program holds to it.
pub struct Life {
    pub id: ObjectId,
    references: AtomicU32,
    /// Its handle now means another object, or none.
    is_stale: AtomicBool,
}

impl Life {
    pub fn created(id: ObjectId) -> Self {
        Self { id, references: AtomicU32::new(1), is_stale: AtomicBool::new(false) }
    }

    /// We cannot count the references to an adopted object, so it is never seen to be released.
    pub fn adopted(id: ObjectId) -> Self {
        Self { references: AtomicU32::new(u32::MAX / 2), ..Self::created(id) }
    }

    pub fn retain(&self) {
        self.references.fetch_add(1, Relaxed);
    }

    /// Whether that was the last reference.
    pub fn release(&self) -> bool {
        self.references.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)) == Ok(1)
    }

    pub fn is_held(&self) -> bool {
        self.references.load(Acquire) > 0
    }
}

pub trait Object {
    fn life(&self) -> &Life;
}

/// Implements [`Object`] for a struct with a field `life`.
macro_rules! object {
    ($type:ty) => {
        impl $crate::objects::Object for $type {
            fn life(&self) -> &$crate::objects::Life {
                &self.life
            }
        }
    };
}
pub(super) use object;

type Shard<T> = Lock<FxHashMap<Handle, T>>;

pub(super) struct Shards<T>(Box<[CachePadded<Shard<T>>]>);

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self((0..SHARDS).map(|_| CachePadded::default()).collect())
    }
}

impl<T> Shards<T> {
    /// Allocators give each thread memory of its own, so neighbours belong in one shard.
    pub fn of(&self, handle: Handle) -> &Shard<T> {
        &self.0[FxBuildHasher.hash_one(handle.0 >> 22) as usize % SHARDS]
    }
}

pub struct Table<T>(Shards<Arc<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Shards::default())
    }
}

impl<T: Object> Table<T> {
    pub fn get(&self, handle: Handle) -> Option<Arc<T>> {
        self.0.of(handle).lock().get(&handle).cloned()
    }

    /// For a table that `fork` copied.
    pub fn get_without_waiting(&self, handle: Handle) -> Option<Arc<T>> {
        self.0.of(handle).lock_within(Duration::ZERO)?.get(&handle).cloned()
    }

    /// Enters a new object, in place of whatever had its handle before.
    pub fn insert(&self, handle: Handle, object: T) -> Arc<T> {
        let object = Arc::new(object);
        mark_stale(self.0.of(handle).lock().insert(handle, Arc::clone(&object)));
        object
    }

    /// Enters an object and announces it, unless another thread has just done so.
    pub fn adopt(&self, handle: Handle, object: T, announce: impl FnOnce(&T)) -> Arc<T> {
        let object = Arc::new(object);
        let entered = Arc::clone(
            self.0.of(handle).lock().entry(handle).or_insert_with(|| Arc::clone(&object)),
        );
        if Arc::ptr_eq(&entered, &object) {
            announce(&entered);
        }
        entered
    }

    pub fn remove(&self, handle: Handle) {
        mark_stale(self.0.of(handle).lock().remove(&handle));
    }
}

fn mark_stale<T: Object>(object: Option<Arc<T>>) {
    if let Some(object) = object {
        object.life().is_stale.store(true, Release);
    }
}

/// An object as one thread holds it: copies of this count references without atomics.
pub type Local<T> = Rc<Arc<T>>;

type Slot<T> = RefCell<Option<(Handle, Local<T>)>>;

/// The objects that one thread used last.
pub struct Cache<T>([Slot<T>; CACHE_SLOTS]);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self([const { RefCell::new(None) }; CACHE_SLOTS])
    }
}

impl<T: Object> Cache<T> {
    #[inline(always)]
    pub fn get(&self, table: &Table<T>, handle: Handle) -> Option<Local<T>> {
        let slot = &self.0[FxBuildHasher.hash_one(handle) as usize % CACHE_SLOTS];
        match slot.try_borrow().as_deref() {
            Ok(Some((known, object)))
                if *known == handle && !object.life().is_stale.load(Acquire) =>
            {
                return Some(Rc::clone(object));
            }
            _ => {}
        }
        Self::refill(slot, table, handle)
    }

    #[inline(never)]
    fn refill(slot: &Slot<T>, table: &Table<T>, handle: Handle) -> Option<Local<T>> {
        let object = table.get(handle).map(Rc::new);
        slot.replace(object.clone().map(|object| (handle, object)));
        object
    }
}
