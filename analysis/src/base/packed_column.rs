//! Integers that lie near their neighbours, such as times in order, in a few bytes each.

/// Neighbours share a base, and the width of their differences from it.
pub(crate) const PAGE_SLOTS: usize = 256;

/// A value, or none, for each position. Values are not negative.
#[derive(Clone, Debug, Default)]
pub(crate) struct PackedColumn {
    pages: Vec<Page>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Page {
    /// The first value that was set.
    base: i64,
    /// A little-endian code for each slot: 0 for none, or else 1 plus the zigzag difference from
    /// `base`. All have the width of the largest.
    codes: Box<[u8]>,
}

impl PackedColumn {
    #[inline]
    pub fn get(&self, position: usize) -> Option<i64> {
        self.pages.get(position / PAGE_SLOTS)?.get(position % PAGE_SLOTS)
    }

    pub fn set(&mut self, position: usize, value: i64) {
        let page = position / PAGE_SLOTS;
        if page >= self.pages.len() {
            self.pages.resize_with(page + 1, Page::default);
        }
        self.pages[page].set(position % PAGE_SLOTS, value);
    }
}

impl Page {
    #[inline]
    fn width(&self) -> usize {
        self.codes.len() / PAGE_SLOTS
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<i64> {
        let bytes = &self.codes[slot * self.width()..][..self.width()];
        let code = bytes.iter().rfold(0, |code, &byte| code << 8 | u64::from(byte));
        let zigzag = code.checked_sub(1)?;
        Some(self.base + ((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)))
    }

    pub fn set(&mut self, slot: usize, value: i64) {
        debug_assert!(value >= 0);
        if self.codes.is_empty() {
            self.base = value;
        }
        let difference = value - self.base;
        let code = ((difference << 1) ^ (difference >> 63)) as u64 + 1;
        let needed = code.ilog2() as usize / 8 + 1;
        if needed > self.width() {
            self.widen(needed);
        }
        let width = self.width();
        self.codes[slot * width..][..width].copy_from_slice(&code.to_le_bytes()[..width]);
    }

    fn widen(&mut self, width: usize) {
        let mut codes = vec![0; width * PAGE_SLOTS];
        if self.width() > 0 {
            for (new, old) in codes.chunks_mut(width).zip(self.codes.chunks(self.width())) {
                new[..old.len()].copy_from_slice(old);
            }
        }
        self.codes = codes.into();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::with_cases(64)
        })]

        #[test]
        fn agrees_with_a_plain_vector(
            writes in prop::collection::vec((0..600usize, prop_oneof![0..=i64::MAX, Just(i64::MAX)], 0..64u32), 0..100)
        ) {
            let (mut column, mut plain) = (PackedColumn::default(), vec![None; 1000]);
            for (position, bits, shift) in writes {
                column.set(position, bits >> shift);
                plain[position] = Some(bits >> shift);
            }
            prop_assert_eq!(Vec::from_iter((0..1000).map(|position| column.get(position))), plain);
        }
    }
}
