//! Quantiles, even samples, and a bounded random sample of commands.
//!
//! Whether a command is drawn depends on its id and on how many there are, and never on their order.
//! The sample is therefore the same however a trace is cut into windows.

use super::table::CommandIndex;

const MAX_ITEMS: usize = 4096;

/// Multiplying by the golden ratio spreads numbers evenly, whatever period a loop has.
#[inline]
pub(crate) fn even_hash(number: u64) -> u64 {
    number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The same for a share from 0 to 1.
pub(crate) fn even_share(number: usize) -> f64 {
    (number as f64 * 0.618_033_988_749_895).fract()
}

/// The value that `percent` of the others lie below, or the lower of two. `None` without any.
pub(crate) fn percentile<T: Ord + Copy>(
    values: impl Iterator<Item = T>,
    percent: usize,
) -> Option<T> {
    let mut values = Vec::from_iter(values);
    let rank = values.len().checked_sub(1)? * percent / 100;
    Some(*values.select_nth_unstable(rank).1)
}

pub(crate) struct Sample<T> {
    /// Each with the hash of its command's id.
    items: Vec<(u64, T)>,
    /// Drawn, and not yet measured. Later commands displace most of these, which saves measuring them.
    drawn: Vec<(u64, CommandIndex)>,
    /// A command is drawn if its id hashes to at most this. Halved when the sample is full, so the
    /// result does not depend on input order.
    max_hash: u64,
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self { items: Vec::new(), drawn: Vec::new(), max_hash: u64::MAX }
    }
}

impl<T> Sample<T> {
    #[inline]
    pub fn offer(&mut self, id: u64, command: CommandIndex) {
        let hash = even_hash(id);
        if hash <= self.max_hash {
            self.drawn.push((hash, command));
            while self.items.len() + self.drawn.len() > MAX_ITEMS {
                self.max_hash /= 2;
                self.items.retain(|&(hash, _)| hash <= self.max_hash);
                self.drawn.retain(|&(hash, _)| hash <= self.max_hash);
            }
        }
    }

    /// Must follow the offers of each window, while their indexes are valid.
    pub fn measure(&mut self, item: impl Fn(CommandIndex) -> T) {
        self.items.extend(self.drawn.drain(..).map(|(hash, command)| (hash, item(command))));
    }

    pub fn lower_quartile(&self, value: impl Fn(&T) -> i64) -> Option<i64> {
        percentile(self.items.iter().map(|(_, item)| value(item)), 25)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quartile_of(ids: impl Iterator<Item = u64>) -> i64 {
        let mut sample = Sample::<i64>::default();
        for id in ids {
            sample.offer(id, CommandIndex(id as u32));
        }
        sample.measure(|command| command.0.into());
        assert!(sample.items.len() <= MAX_ITEMS);
        sample.lower_quartile(|&value| value).unwrap()
    }

    #[test]
    fn a_small_quartile_is_exact_and_a_large_one_is_close_in_any_order() {
        assert_eq!(quartile_of([9, 1, 5, 7, 3].into_iter()), 3);
        let forward = quartile_of((0..1_000_000).step_by(7));
        assert_eq!(forward, quartile_of((0..1_000_000 / 7 + 1).rev().map(|step| step * 7)));
        assert!((245_000..255_000).contains(&forward), "{forward}");
    }
}
