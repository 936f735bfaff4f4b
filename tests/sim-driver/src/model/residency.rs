//! Which memories hold the current content of each part of a buffer. The bytes themselves exist
//! only once, so this decides nothing but how long commands take.

use std::ops::Range;

/// A set of memories: one bit for the host, and one for each device with its own.
pub type Places = u64;
pub const HOST: Places = 1;
pub const NOWHERE: Places = 0;

#[derive(Clone)]
struct Part {
    bytes: Range<usize>,
    holders: Places,
    written_until_ns: u64,
}

pub struct Residency(Vec<Part>);

impl Residency {
    pub fn new(size_bytes: usize, holders: Places) -> Self {
        Self(vec![Part { bytes: 0..size_bytes, holders, written_until_ns: 0 }])
    }

    /// Copies to `place` what it lacks of `bytes`, and returns how much that is.
    pub fn fetch(&mut self, bytes: &Range<usize>, place: Places) -> usize {
        self.fetch_where(bytes, place, |part| part.holders != NOWHERE)
    }

    /// Like [`Self::fetch`], but only what lies ready on the host.
    pub fn fetch_from_host(&mut self, bytes: &Range<usize>, place: Places, now_ns: u64) -> usize {
        self.fetch_where(bytes, place, |part| {
            part.holders & HOST != 0 && part.written_until_ns <= now_ns
        })
    }

    /// Makes `place` the only holder of `bytes`.
    pub fn write(&mut self, bytes: &Range<usize>, place: Places, until_ns: u64) {
        for part in self.parts(bytes) {
            (part.holders, part.written_until_ns) = (place, until_ns);
        }
    }

    fn fetch_where(
        &mut self,
        bytes: &Range<usize>,
        place: Places,
        available: impl Fn(&Part) -> bool,
    ) -> usize {
        let mut moved_bytes = 0;
        for part in self.parts(bytes).filter(|part| part.holders & place == 0 && available(part)) {
            part.holders |= place;
            moved_bytes += part.bytes.len();
        }
        moved_bytes
    }

    fn parts(&mut self, bytes: &Range<usize>) -> impl Iterator<Item = &mut Part> {
        let (first, end) = (self.split_at(bytes.start), self.split_at(bytes.end));
        self.0[first..end].iter_mut()
    }

    /// Returns the index of the part that starts at `offset`.
    fn split_at(&mut self, offset: usize) -> usize {
        let index = self.0.partition_point(|part| part.bytes.end <= offset);
        let Some(part) = self.0.get_mut(index).filter(|part| part.bytes.start < offset) else {
            return index;
        };
        let upper = Part { bytes: offset..part.bytes.end, ..part.clone() };
        part.bytes.end = offset;
        self.0.insert(index + 1, upper);
        index + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stale_bytes_move() {
        let mut residency = Residency::new(100, HOST);
        assert_eq!(residency.fetch(&(0..60), 2), 60);
        residency.write(&(50..70), 4, 10);
        assert_eq!(residency.fetch_from_host(&(0..100), 2, 0), 30);
        assert_eq!(residency.fetch(&(0..100), 2), 20);
        assert_eq!(residency.fetch(&(0..100), 2), 0);
    }
}
