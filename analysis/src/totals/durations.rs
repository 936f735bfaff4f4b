//! An exact histogram of durations, which adds up across windows and gives a true median.

use itertools::Itertools;

/// So many durations are sorted at once, which fit a core's cache.
const MIN_BATCH: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Durations {
    /// Each distinct duration and how often it occurred, by rising duration.
    counts: Vec<(i64, u64)>,
    /// Not yet counted. Sorting in batches misses the cache far less than a hash table.
    batch_ns: Vec<i64>,
}

impl Durations {
    pub fn counts(&self) -> impl Iterator<Item = (i64, u64)> + Clone {
        self.counts.iter().copied()
    }

    /// It counts after the next [`Self::flush`].
    #[inline]
    pub fn push(&mut self, duration_ns: i64) {
        self.batch_ns.push(duration_ns);
        // A batch as long as the histogram keeps the merging linear.
        if self.batch_ns.len() >= MIN_BATCH.max(self.counts.len()) {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let mut batch_ns = std::mem::take(&mut self.batch_ns);
        batch_ns.sort_unstable();
        self.add_counts(batch_ns.iter().dedup_with_count().map(|(count, &ns)| (ns, count as u64)));
        batch_ns.clear();
        self.batch_ns = batch_ns;
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_counts(other.counts());
    }

    /// `more` is sorted.
    fn add_counts(&mut self, more: impl Iterator<Item = (i64, u64)>) {
        let mut merged = Vec::<(i64, u64)>::with_capacity(self.counts.len() + more.size_hint().0);
        for (ns, count) in self.counts().merge_by(more, |a, b| a.0 <= b.0) {
            match merged.last_mut() {
                Some((last_ns, total)) if *last_ns == ns => *total += count,
                _ => merged.push((ns, count)),
            }
        }
        self.counts = merged;
    }

    /// The least, the median and the most.
    pub fn spread_ns(&self) -> Option<[i64; 3]> {
        let total: u64 = self.counts().map(|(_, count)| count).sum();
        let at_rank = |rank: u64| {
            let mut seen = 0;
            let reached = self.counts().find(|&(_, count)| {
                seen += count;
                seen > rank
            });
            reached.map(|(ns, _)| ns)
        };
        let last = total.checked_sub(1)?;
        Some([at_rank(0)?, at_rank(last / 2)?.midpoint(at_rank(total / 2)?), at_rank(last)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_exact_across_batches_and_merges() {
        let of = |durations_ns: &[i64]| {
            let mut durations = Durations::default();
            durations_ns.iter().for_each(|&ns| durations.push(ns));
            durations.flush();
            durations
        };
        let mut all_ns = Vec::from_iter((0..300_001).map(|number| number * number % 100_003));
        let mut merged = of(&all_ns[..200_000]);
        merged.merge(&of(&all_ns[200_000..]));
        all_ns.sort_unstable();
        assert_eq!(merged.spread_ns(), Some([all_ns[0], all_ns[150_000], all_ns[300_000]]));
        assert_eq!(of(&[4, 10]).spread_ns(), Some([4, 7, 10]));
        assert_eq!(of(&[]).spread_ns(), None);
    }
}
