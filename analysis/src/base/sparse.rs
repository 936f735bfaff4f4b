//! A window's own value for each object. A window names few of the objects of a long trace, and the
//! others take no memory.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::table::TableIndex;

/// So many of the first indexes are in a plain vector. Most traces have no more objects of a kind.
const PLAIN_VALUES: usize = 16_384;

#[derive(Clone, Debug)]
pub(crate) struct Sparse<I, T> {
    plain: Vec<T>,
    later: BTreeMap<usize, T>,
    /// The value of each later index that has not been written.
    initial: T,
    index: PhantomData<I>,
}

impl<I: TableIndex, T: Clone> Sparse<I, T> {
    pub fn new(len: usize, initial: T) -> Self {
        let plain = vec![initial.clone(); len.min(PLAIN_VALUES)];
        Self { plain, later: BTreeMap::new(), initial, index: PhantomData }
    }

    /// In rising order. Indexes that were never written may be left out.
    pub fn entries(&self) -> impl Iterator<Item = (I, &T)> {
        let later = self.later.iter().map(|(&position, value)| (position, value));
        self.plain
            .iter()
            .enumerate()
            .chain(later)
            .map(|(position, value)| (I::new(position), value))
    }

    /// As [`Self::entries`].
    pub fn entries_mut(&mut self) -> impl Iterator<Item = (I, &mut T)> {
        let later = self.later.iter_mut().map(|(&position, value)| (position, value));
        let all = self.plain.iter_mut().enumerate().chain(later);
        all.map(|(position, value)| (I::new(position), value))
    }

    /// The values of [`Self::entries`].
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.plain.iter().chain(self.later.values())
    }

    pub fn map<U>(&self, value: impl Fn(&T) -> U) -> Sparse<I, U> {
        Sparse {
            plain: self.plain.iter().map(&value).collect(),
            later: self.later.iter().map(|(&position, old)| (position, value(old))).collect(),
            initial: value(&self.initial),
            index: PhantomData,
        }
    }

    /// Frees the memory of indexes that will not be asked for again.
    pub fn forget(&mut self, mut is_gone: impl FnMut(I) -> bool) {
        self.later.retain(|&position, _| !is_gone(I::new(position)));
    }
}

impl<I: TableIndex, T: Clone + Default> Default for Sparse<I, T> {
    fn default() -> Self {
        Self::new(0, T::default())
    }
}

impl<I: TableIndex, T> Index<I> for Sparse<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: I) -> &T {
        let position = index.position();
        self.plain
            .get(position)
            .unwrap_or_else(|| self.later.get(&position).unwrap_or(&self.initial))
    }
}

impl<I: TableIndex, T: Clone> IndexMut<I> for Sparse<I, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut T {
        let position = index.position();
        match self.plain.get_mut(position) {
            Some(value) => value,
            None => self.later.entry(position).or_insert_with(|| self.initial.clone()),
        }
    }
}
