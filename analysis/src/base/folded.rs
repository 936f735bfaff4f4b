//! Tables in which equal values are stored once. A loop can make millions of objects, and they
//! differ in little but their times.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::packed_column::PackedColumn;
use super::table::{Table, TableIndex};

/// So many of the first values are also kept in a plain vector. Most traces have no more, and the
/// passes look up a queue or a kernel for each command.
const PLAIN_VALUES: usize = 1024;

/// A value, or none, for each index. They can be set in any order.
#[derive(Debug)]
pub(crate) struct Interned<I, T> {
    /// Each index's position in `values`.
    numbers: PackedColumn,
    values: Vec<T>,
    numbers_by_hash: FxHashMap<u64, u32>,
    index: PhantomData<I>,
}

/// A value for each index.
#[derive(Debug)]
pub struct Folded<I, T> {
    plain: Vec<T>,
    /// In the order of their first indexes.
    distinct: Vec<T>,
    layout: Arc<Layout<I>>,
}

#[derive(Debug)]
struct Layout<I> {
    len: usize,
    /// Each index's position among the distinct values.
    numbers: PackedColumn,
    /// The first index of each distinct value.
    firsts: Vec<I>,
}

impl<I, T> Default for Interned<I, T> {
    fn default() -> Self {
        let (numbers, values, numbers_by_hash, index) = Default::default();
        Self { numbers, values, numbers_by_hash, index }
    }
}

impl<I: TableIndex, T: Hash + Eq> Interned<I, T> {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, index: I) -> Option<&T> {
        Some(&self.values[self.numbers.get(index.position())? as usize])
    }

    pub fn set(&mut self, index: I, value: T) {
        let next = self.values.len() as u32;
        let number = self.numbers_by_hash.entry(FxBuildHasher.hash_one(&value)).or_insert(next);
        if self.values.get(*number as usize) != Some(&value) {
            *number = next;
            self.values.push(value);
        }
        self.numbers.set(index.position(), (*number).into());
    }

    /// `None` unless each of the first `len` indexes has a value.
    pub fn finish(self, len: usize) -> Option<Folded<I, T>>
    where
        T: Clone,
    {
        let mut layout = Layout { len, numbers: PackedColumn::default(), firsts: Vec::new() };
        let mut new_numbers = vec![None; self.values.len()];
        let mut distinct = Vec::new();
        for position in 0..len {
            let old_number = self.numbers.get(position)? as usize;
            let number = *new_numbers[old_number].get_or_insert_with(|| {
                layout.firsts.push(I::new(position));
                distinct.push(self.values[old_number].clone());
                distinct.len() as u32 - 1
            });
            layout.numbers.set(position, number.into());
        }
        Some(Folded::new(distinct, Arc::new(layout)))
    }
}

impl<I: TableIndex, T: Hash + Eq> FromIterator<(I, T)> for Interned<I, T> {
    fn from_iter<Entries: IntoIterator<Item = (I, T)>>(entries: Entries) -> Self {
        let mut interned = Self::default();
        for (index, value) in entries {
            interned.set(index, value);
        }
        interned
    }
}

impl<I> Layout<I> {
    fn number(&self, position: usize) -> usize {
        self.numbers.get(position).expect("the index is one of this table") as usize
    }
}

impl<I, T> Default for Folded<I, T> {
    fn default() -> Self {
        let layout = Layout { len: 0, numbers: PackedColumn::default(), firsts: Vec::new() };
        Self { plain: Vec::new(), distinct: Vec::new(), layout: Arc::new(layout) }
    }
}

impl<I: TableIndex, T> Folded<I, T> {
    fn new(distinct: Vec<T>, layout: Arc<Layout<I>>) -> Self
    where
        T: Clone,
    {
        let positions = 0..layout.len.min(PLAIN_VALUES);
        let plain = positions.map(|position| distinct[layout.number(position)].clone()).collect();
        Self { plain, distinct, layout }
    }

    pub fn len(&self) -> usize {
        self.layout.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn indexes(&self) -> impl DoubleEndedIterator<Item = I> + Clone + use<I, T> {
        (0..self.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.indexes().map(|index| (index, &self[index]))
    }

    /// The value of each index. [`Self::distinct`] is quicker where repeats do not matter.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.indexes().map(|index| &self[index])
    }

    /// Each value once.
    pub fn distinct(&self) -> std::slice::Iter<'_, T> {
        self.distinct.iter()
    }

    /// The first index that has the same value.
    pub fn first_alike(&self, index: I) -> I {
        self.layout.firsts[self.layout.number(index.position())]
    }

    /// Asks `value` once for each distinct value, with its first index, and in their order.
    pub fn map_distinct<'a, U: Clone>(
        &'a self,
        mut value: impl FnMut(I, &'a T) -> U,
    ) -> Folded<I, U> {
        let firsts = self.layout.firsts.iter().zip(&self.distinct);
        Folded::new(firsts.map(|(&first, old)| value(first, old)).collect(), self.layout.clone())
    }

    /// A table that takes memory for each index.
    pub fn map<U>(&self, value: impl FnMut(&T) -> U) -> Table<I, U> {
        self.iter().map(value).collect()
    }
}

impl<I: TableIndex, T> Index<I> for Folded<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: I) -> &T {
        let position = index.position();
        self.plain.get(position).unwrap_or_else(|| &self.distinct[self.layout.number(position)])
    }
}
