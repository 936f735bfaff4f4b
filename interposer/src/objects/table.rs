//! From handles to objects, such that threads with objects of their own share no cache line.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use clscope_format::ObjectId;
use rustc_hash::FxHashMap;

use crate::driver::{Handle, HandleMap};

/// A cache that has grown to this many objects starts afresh.
pub(super) const MAX_CACHED: usize = 896;

/// An object's id, and the references that the program holds to it.
pub struct Life {
    pub id: ObjectId,
    references: AtomicU32,
    /// We saw it made, so the count is right.
    pub is_counted: bool,
    /// Its handle now means another object, or none.
    is_stale: AtomicBool,
}

impl Life {
    pub fn created(id: ObjectId) -> Self {
        Self {
            id,
            references: AtomicU32::new(1),
            is_counted: true,
            is_stale: AtomicBool::new(false),
        }
    }

    /// The program may hold more references to an adopted object than we know of. We forget it at
    /// the first release that could be the last, since the driver may then reuse its handle.
    pub fn adopted(id: ObjectId) -> Self {
        Self { is_counted: false, ..Self::created(id) }
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Acquire)
    }

    /// Whether the program still holds a reference, as far as we know.
    pub fn is_held(&self) -> bool {
        self.references.load(Relaxed) > 0
    }

    pub fn retain(&self) {
        self.references.fetch_add(1, Relaxed);
    }

    /// False, with no change, where the reference is the last.
    #[inline(always)]
    pub fn release_unless_last(&self) -> bool {
        let fewer = |count: u32| (count > 1).then(|| count - 1);
        self.references.fetch_update(AcqRel, Acquire, fewer).is_ok()
    }

    /// Whether that was the last reference.
    pub fn release(&self) -> bool {
        self.references.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)) == Ok(1)
    }
}

pub trait Object {
    fn life(&self) -> &Life;
}

/// Implements [`Object`] for a struct with a field `life`.
macro_rules! object {
    ($type:ty) => {
        impl $crate::objects::table::Object for $type {
            fn life(&self) -> &$crate::objects::table::Life {
                &self.life
            }
        }
    };
}
pub(super) use object;

pub struct Table<T> {
    objects: HandleMap<Arc<T>>,
    /// Grows after each change.
    generation: AtomicU64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { objects: HandleMap::default(), generation: AtomicU64::new(1) }
    }
}

impl<T: Object> Table<T> {
    pub fn get(&self, handle: Handle) -> Option<Arc<T>> {
        self.objects.shard(handle).lock().get(&handle).cloned()
    }

    /// While it is the same, each handle has the same meaning. It is never 0.
    #[inline(always)]
    pub fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }

    /// For a table that `fork` copied.
    pub fn get_without_waiting(&self, handle: Handle) -> Option<Arc<T>> {
        self.objects.shard(handle).try_lock()?.get(&handle).cloned()
    }

    /// Enters a new object, in place of whatever had its handle before.
    pub fn insert(&self, handle: Handle, object: T) -> Arc<T> {
        let object = Arc::new(object);
        mark_stale(self.objects.shard(handle).lock().insert(handle, Arc::clone(&object)));
        self.generation.fetch_add(1, Release);
        object
    }

    /// Enters an object and announces it, unless another thread has just done so.
    pub fn adopt(&self, handle: Handle, object: T, announce: impl FnOnce(&T)) -> Arc<T> {
        let object = Arc::new(object);
        let entered = Arc::clone(
            self.objects.shard(handle).lock().entry(handle).or_insert_with(|| Arc::clone(&object)),
        );
        if Arc::ptr_eq(&entered, &object) {
            announce(&entered);
            self.generation.fetch_add(1, Release);
        }
        entered
    }

    pub fn remove(&self, handle: Handle) {
        mark_stale(self.objects.shard(handle).lock().remove(&handle));
        self.generation.fetch_add(1, Release);
    }
}

fn mark_stale<T: Object>(object: Option<Arc<T>>) {
    if let Some(object) = object {
        object.life().is_stale.store(true, Release);
    }
}

/// An object as one thread holds it: copies of this count references without atomics.
pub type Local<T> = Rc<Arc<T>>;

/// The objects that one thread used last.
pub struct Cache<T>(RefCell<FxHashMap<Handle, Local<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Object> Cache<T> {
    #[inline(always)]
    pub fn get(&self, table: &Table<T>, handle: Handle) -> Option<Local<T>> {
        if let Ok(cached) = self.0.try_borrow()
            && let Some(object) = cached.get(&handle)
            && !object.life().is_stale()
        {
            return Some(Rc::clone(object));
        }
        self.refill(table, handle)
    }

    #[inline(never)]
    fn refill(&self, table: &Table<T>, handle: Handle) -> Option<Local<T>> {
        let object = Rc::new(table.get(handle)?);
        if let Ok(mut cached) = self.0.try_borrow_mut() {
            if cached.len() >= MAX_CACHED {
                cached.clear();
            }
            cached.insert(handle, Rc::clone(&object));
        }
        Some(object)
    }
}
