//! The objects that a program can make in any number, at a few bytes each.
//!
//! Each keeps its own index and lifetime, so no rule can take one for another. Like objects share
//! the rest.

use std::hash::Hash;

use clscope_format::ObjectId;
use derive_more::Deref;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Lifetime, Object};
use crate::base::folded::{Folded, Interned};
use crate::base::packed_column::{PAGE_SLOTS, PackedColumn, Page};
use crate::base::sparse::Sparse;
use crate::base::table::TableIndex;

/// All objects of one kind. An index gives an object's description.
#[derive(Debug, Deref)]
pub struct Objects<I, T> {
    #[deref]
    descriptions: Folded<I, T>,
    lifetimes: Lifetimes,
}

#[derive(Debug, Default)]
struct Lifetimes {
    created_ns: PackedColumn,
    released_ns: PackedColumn,
}

impl<I, T> Default for Objects<I, T> {
    fn default() -> Self {
        Self { descriptions: Folded::default(), lifetimes: Lifetimes::default() }
    }
}

impl<I: TableIndex, T> Objects<I, T> {
    #[inline]
    pub fn lifetime(&self, index: I) -> Lifetime {
        Lifetime {
            created_ns: self.lifetimes.created_ns.get(index.position()).unwrap_or(0),
            released_ns: self.lifetimes.released_ns.get(index.position()),
        }
    }

    /// How many were made by then. It takes them to be in order of time, as those of one process are.
    pub(crate) fn count_made_by(&self, at_ns: i64) -> usize {
        let mut unknown = 0..self.len();
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            if self.lifetime(I::new(middle)).created_ns <= at_ns {
                unknown.start = middle + 1;
            } else {
                unknown.end = middle;
            }
        }
        unknown.start
    }

    /// A value for each object, which takes memory only where it is written.
    pub(crate) fn sparse<U: Clone>(&self, initial: U) -> Sparse<I, U> {
        Sparse::new(self.len(), initial)
    }
}

/// [`Objects`] while their facts are read, which may come in any order.
pub(super) struct ObjectsBuilder<I, T> {
    pub descriptions: Interned<I, T>,
    lifetimes: Lifetimes,
    len: usize,
}

impl<I, T> Default for ObjectsBuilder<I, T> {
    fn default() -> Self {
        Self { descriptions: Interned::default(), lifetimes: Lifetimes::default(), len: 0 }
    }
}

impl<I: TableIndex, T: Clone + Hash + Eq> ObjectsBuilder<I, T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn reserve_index(&mut self) -> I {
        self.len += 1;
        I::new(self.len - 1)
    }

    pub fn describe(&mut self, index: I, created_ns: i64, description: T) {
        self.descriptions.set(index, description);
        self.lifetimes.created_ns.set(index.position(), created_ns);
    }

    pub fn release(&mut self, index: I, at_ns: i64) {
        self.lifetimes.released_ns.set(index.position(), at_ns);
    }

    /// `None` where an object was never described.
    pub fn finish(self) -> Option<Objects<I, T>> {
        Some(Objects {
            descriptions: self.descriptions.finish(self.len)?,
            lifetimes: self.lifetimes,
        })
    }
}

/// The object behind each id of one process. A recorder counts its ids up, but a file can hold any.
#[derive(Debug, Default)]
pub(crate) struct ObjectsById {
    pages: FxHashMap<u32, Page>,
}

/// A code is an object's index, followed by this many bits for its kind.
const KIND_BITS: u32 = 4;

impl ObjectsById {
    #[inline]
    pub fn get(&self, ObjectId(id): ObjectId) -> Option<Object> {
        let code = self.pages.get(&(id / PAGE_SLOTS as u32))?.get(id as usize % PAGE_SLOTS)?;
        let position = (code >> KIND_BITS) as usize;
        Some(match code & ((1 << KIND_BITS) - 1) {
            0 => Object::Platform(TableIndex::new(position)),
            1 => Object::Device(TableIndex::new(position)),
            2 => Object::Context(TableIndex::new(position)),
            3 => Object::Queue(TableIndex::new(position)),
            4 => Object::Memory(TableIndex::new(position)),
            5 => Object::Program(TableIndex::new(position)),
            6 => Object::Kernel(TableIndex::new(position)),
            7 => Object::UserEvent(TableIndex::new(position)),
            _ => Object::CommandBuffer,
        })
    }

    pub fn insert(&mut self, ObjectId(id): ObjectId, object: Object) {
        let (kind, index) = match object {
            Object::Platform(index) => (0, index.0),
            Object::Device(index) => (1, index.0),
            Object::Context(index) => (2, index.0),
            Object::Queue(index) => (3, index.0),
            Object::Memory(index) => (4, index.0),
            Object::Program(index) => (5, index.0),
            Object::Kernel(index) => (6, index.0),
            Object::UserEvent(index) => (7, index.0),
            Object::CommandBuffer => (8, 0),
        };
        let page = self.pages.entry(id / PAGE_SLOTS as u32).or_default();
        page.set(id as usize % PAGE_SLOTS, i64::from(index) << KIND_BITS | kind);
    }

    /// By rising id.
    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, Object)> {
        let firsts = self.pages.keys().sorted().map(|page| page * PAGE_SLOTS as u32);
        let ids = firsts.flat_map(|first| first..=first + (PAGE_SLOTS as u32 - 1)).map(ObjectId);
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }
}
