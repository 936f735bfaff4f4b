//! The lasting ids of the items in a table that holds only some of them.
//!
//! An index is valid in one loaded span of a trace, and an id in all of them. Ids rise with indexes
//! and mostly without gaps, so only the stretches of consecutive ones are kept.

use std::ops::Range;

use roaring::RoaringTreemap;

use super::table::TableIndex;

/// Ids from anywhere in a trace. It takes a bit or two bytes for each, by how densely they lie.
pub(crate) type IdSet = RoaringTreemap;

#[derive(Default)]
pub(crate) struct Numbering {
    /// The first position of each stretch, and its ids.
    stretches: Vec<(usize, Range<u64>)>,
    count: usize,
}

impl Numbering {
    /// Numbers the next items.
    #[inline]
    pub fn push(&mut self, ids: Range<u64>) {
        let position = self.count;
        self.count += (ids.end - ids.start) as usize;
        match self.stretches.last_mut() {
            Some((_, last)) if last.end == ids.start => last.end = ids.end,
            _ => self.stretches.push((position, ids)),
        }
    }

    pub fn truncate(&mut self, count: usize) {
        self.stretches.retain(|&(position, _)| position < count);
        if let Some((position, ids)) = self.stretches.last_mut() {
            ids.end = ids.end.min(ids.start + (count - *position) as u64);
        }
        self.count = self.count.min(count);
    }

    pub fn stretches(&self) -> impl Iterator<Item = Range<u64>> {
        self.stretches.iter().map(|(_, ids)| ids.clone())
    }

    #[inline]
    pub fn id(&self, index: impl TableIndex) -> u64 {
        let after = self.stretches.partition_point(|&(first, _)| first <= index.position());
        let (first, ids) = &self.stretches[after - 1];
        ids.start + (index.position() - first) as u64
    }

    #[inline]
    pub fn index<I: TableIndex>(&self, id: u64) -> Option<I> {
        let after = self.stretches.partition_point(|(_, ids)| ids.start <= id);
        let (first, ids) = &self.stretches[after.checked_sub(1)?];
        (id < ids.end).then(|| I::new(first + (id - ids.start) as usize))
    }

    /// The indexes of those of `set` that the table holds.
    pub fn indexes<I: TableIndex>(&self, set: &IdSet) -> impl Iterator<Item = I> {
        self.stretches.iter().flat_map(|(first, ids)| {
            let mut members = set.iter();
            members.advance_to(ids.start);
            let held = members.take_while(|id| ids.contains(id));
            held.map(move |id| I::new(first + (id - ids.start) as usize))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::table::CallIndex;

    #[test]
    fn ids_and_indexes_lead_to_each_other_across_gaps() {
        const FAR: u64 = 1 << 40;
        let mut numbering = Numbering::default();
        for ids in [3..5, 5..6, 9..11, FAR..FAR + 3] {
            numbering.push(ids);
        }
        numbering.truncate(7);
        let ids = [3, 4, 5, 9, 10, FAR, FAR + 1];
        for (index, id) in (0..).map(CallIndex).zip(ids) {
            assert_eq!((numbering.id(index), numbering.index(id)), (id, Some(index)));
        }
        assert_eq!([2, 6, FAR + 2].map(|id| numbering.index::<CallIndex>(id)), [None; 3]);
        let set = IdSet::from_iter([0, 4, 7, 10, 1 << 33, FAR + 1, FAR + 2]);
        assert_eq!(Vec::from_iter(numbering.indexes::<CallIndex>(&set)), [1, 4, 6].map(CallIndex));
    }
}
