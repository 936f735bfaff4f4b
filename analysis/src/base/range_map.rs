//! A value for every byte of a memory object.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug)]
pub(crate) struct RangeMap<T> {
    size_bytes: u64,
    /// The value from byte 0 to the first key of `rest`. Most objects are only ever used whole.
    first: T,
    /// The value from each key to the next.
    rest: BTreeMap<u64, T>,
}

impl<T: Clone + PartialEq> RangeMap<T> {
    pub fn new(size_bytes: u64, value: T) -> Self {
        // An object of unknown size still has bytes.
        let size_bytes = if size_bytes == 0 { u64::MAX } else { size_bytes };
        Self { size_bytes, first: value, rest: BTreeMap::new() }
    }

    /// How often the value changes from one byte to the next.
    pub fn boundaries(&self) -> usize {
        self.rest.len()
    }

    /// Calls `change` on each stretch of `range` that has one value. Returns how many there were.
    pub fn update(&mut self, range: Range<u64>, mut change: impl FnMut(Range<u64>, &mut T)) -> u64 {
        let Range { start, end } = range.start..range.end.min(self.size_bytes);
        if start >= end {
            return 0;
        }
        if self.rest.is_empty() && (start, end) == (0, self.size_bytes) {
            change(start..end, &mut self.first);
            return 1;
        }
        self.split_at(start);
        self.split_at(end);
        let first = (start == 0).then_some((0, &mut self.first));
        let rest = self.rest.range_mut(start..end).map(|(&at, value)| (at, value));
        let mut stretches = first.into_iter().chain(rest).peekable();
        let mut count = 0;
        let mut previous = None::<&T>;
        let mut merged = Vec::new();
        while let Some((at, value)) = stretches.next() {
            change(at..stretches.peek().map_or(end, |next| next.0), value);
            if previous == Some(&*value) {
                merged.push(at);
            }
            previous = Some(&*value);
            count += 1;
        }
        let at_edges = [start, end]
            .into_iter()
            .filter(|&at| at > 0 && self.rest.get(&at) == Some(self.at(at - 1)));
        merged.extend(at_edges);
        for at in merged {
            self.rest.remove(&at);
        }
        count
    }

    fn at(&self, byte: u64) -> &T {
        self.rest.range(..=byte).next_back().map_or(&self.first, |(_, value)| value)
    }

    fn split_at(&mut self, byte: u64) {
        if (1..self.size_bytes).contains(&byte) && !self.rest.contains_key(&byte) {
            self.rest.insert(byte, self.at(byte).clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_one_value_a_byte(writes in prop::collection::vec((0..20u64, 0..24u64, 0..3u8), 0..20)) {
            let (mut map, mut bytes) = (RangeMap::new(16, 0), [0u8; 16]);
            for (start, end, add) in writes {
                map.update(start..end, |_, value| *value = (*value + add) % 3);
                for at in start..end.min(16) {
                    bytes[at as usize] = (bytes[at as usize] + add) % 3;
                }
            }
            let mut seen = Vec::new();
            map.update(0..16, |range, value| seen.extend(range.map(|_| *value)));
            prop_assert_eq!(seen, bytes);
        }
    }
}
