//! A set of indexes, at a bit each.

use fixedbitset::FixedBitSet;

use super::table::TableIndex;

#[derive(Clone, Default)]
pub(crate) struct Marks(FixedBitSet);

impl Marks {
    pub fn add(&mut self, index: impl TableIndex) {
        let position = index.position();
        if position >= self.0.len() {
            // Growing by doubling keeps a run of additions linear.
            self.0.grow((position + 1).next_power_of_two());
        }
        self.0.insert(position);
    }

    pub fn count(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn has(&self, index: impl TableIndex) -> bool {
        self.0.contains(index.position())
    }

    /// In rising order.
    pub fn iter<I: TableIndex>(&self) -> impl Iterator<Item = I> {
        self.0.ones().map(I::new)
    }
}

impl<I: TableIndex> FromIterator<I> for Marks {
    fn from_iter<Indexes: IntoIterator<Item = I>>(indexes: Indexes) -> Self {
        let mut marks = Self::default();
        for index in indexes {
            marks.add(index);
        }
        marks
    }
}
