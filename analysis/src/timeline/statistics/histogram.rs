//! How durations are distributed.

use itertools::{Itertools, chain};

use crate::base::span::Span;

const BINS: usize = 36;

/// Bins are equally wide on a logarithmic scale, from the shortest duration to the longest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    pub counts: Vec<u64>,
    /// One more than there are bins.
    edges_ns: Vec<i64>,
}

impl Histogram {
    /// From durations, and how often each occurs.
    pub(super) fn of(durations_ns: impl Iterator<Item = (i64, u64)> + Clone) -> Self {
        let extremes_ns = durations_ns.clone().map(|(ns, _)| ns).minmax().into_option();
        let Some((least_ns, most_ns)) = extremes_ns else { return Self::default() };
        let (low, high) = (least_ns.max(1) as f64, (most_ns + 1) as f64);
        let edge_ns = |bin: usize| (low * (high / low).powf(bin as f64 / BINS as f64)) as i64;
        let inner_ns = (1..BINS).map(|bin| edge_ns(bin).clamp(least_ns, most_ns));
        let edges_ns = chain!([least_ns], inner_ns, [most_ns + 1]).dedup().collect_vec();
        let mut counts = vec![0; edges_ns.len() - 1];
        for (ns, count) in durations_ns {
            counts[edges_ns.partition_point(|&edge_ns| edge_ns <= ns) - 1] += count;
        }
        Self { counts, edges_ns }
    }

    /// The durations that fall into a bin.
    pub fn bin(&self, bin: usize) -> Span {
        Span::new(self.edges_ns[bin], self.edges_ns[bin + 1])
    }
}
