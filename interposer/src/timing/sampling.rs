//! `--sample N`: decides which launches of one kernel get an event.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{Command, Stamps};
use rustc_hash::FxHashMap;

const LONG_NS: u64 = Command::ALWAYS_TIMED_NS;
/// How many short launches in a row earn a launch its sampling, and how many after a long one.
const FIRST_STREAK: u32 = 16;
const STREAK_AFTER_LONG: u32 = 64;
/// Timed launches come in bursts: the first of each finds the driver's timing code cold, which
/// costs the program time and lengthens the measurement.
const BURST: u64 = 4;
/// Once a kernel has had this many different arguments, new ones count as repeats of their shape.
const MAX_EXACT_LAUNCHES: usize = 256;
const MAX_LAUNCHES: usize = 4096;

/// How many more times a launch must prove short before it is sampled.
pub struct Streak(AtomicU32);

impl Streak {
    pub fn observe(&self, stamps: Stamps) {
        let is_short = matches!(stamps, Stamps::Read([_, _, start, end])
            if start != 0 && end.checked_sub(start).is_some_and(|ns| ns < LONG_NS));
        let missing = self.0.load(Relaxed);
        self.0.store(if is_short { missing.saturating_sub(1) } else { STREAK_AFTER_LONG }, Relaxed);
    }
}

pub enum Verdict {
    Skip,
    Time(Option<Arc<Streak>>),
}

struct Repeats {
    streak: Arc<Streak>,
    /// Counts down through the launches to skip, and then through the next burst.
    left: u64,
}

#[derive(Default)]
pub struct Sampler {
    launches: FxHashMap<(u64, Option<u64>), Repeats>,
    random: u64,
}

impl Sampler {
    /// `shape` is a hash of the queue and the work sizes, and `arguments` one of the arguments.
    pub fn decide(&mut self, every: u32, shape: u64, arguments: u64) -> Verdict {
        let count = self.launches.len();
        let mut key = (shape, Some(arguments));
        if count >= MAX_EXACT_LAUNCHES && !self.launches.contains_key(&key) {
            key = (shape, None);
            if count >= MAX_LAUNCHES && !self.launches.contains_key(&key) {
                return Verdict::Time(None);
            }
        }
        let new = || Repeats { streak: Arc::new(Streak(AtomicU32::new(FIRST_STREAK))), left: 0 };
        let repeats = self.launches.entry(key).or_insert_with(new);
        if repeats.streak.0.load(Relaxed) == 0 {
            if repeats.left == 0 {
                // A random gap with the right mean cannot fall into step with a loop.
                self.random =
                    self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(shape | 1);
                let mean_gap = BURST * u64::from(every - 1);
                repeats.left = BURST + (self.random >> 24) % (2 * mean_gap + 1);
            }
            repeats.left -= 1;
            if repeats.left >= BURST {
                return Verdict::Skip;
            }
        }
        Verdict::Time(Some(Arc::clone(&repeats.streak)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The indexes of the launches that are timed, where launch `i` has `launch(i)` for its
    /// arguments and its duration.
    fn timed(count: u64, launch: impl Fn(u64) -> (u64, u64)) -> Vec<u64> {
        let mut sampler = Sampler::default();
        let is_timed = |&index: &u64| {
            let (arguments, ns) = launch(index);
            let Verdict::Time(streak) = sampler.decide(64, 7, arguments) else { return false };
            streak.inspect(|streak| streak.observe(Stamps::Read([1, 1, 1, 1 + ns])));
            true
        };
        (0..count).filter(is_timed).collect()
    }

    #[test]
    fn one_short_launch_in_n_is_timed_at_every_phase_of_a_loop() {
        let timed = timed(640_000, |_| (0, 2_000));
        assert!((9_500..10_500).contains(&timed.len()), "{}", timed.len());
        for phase in 0..64 {
            let count = timed.iter().filter(|&&index| index % 64 == phase).count();
            assert!((100..220).contains(&count), "{count} at phase {phase}");
        }
    }

    #[test]
    fn long_launches_and_new_arguments_are_timed() {
        assert_eq!(timed(1000, |_| (0, LONG_NS)).len(), 1000);
        let timed = timed(5000, |index| if index % 1000 == 999 { (1, LONG_NS) } else { (0, 10) });
        assert!([999, 1999, 2999, 3999, 4999].iter().all(|index| timed.contains(index)));
    }

    #[test]
    fn a_counter_among_the_arguments_does_not_defeat_sampling() {
        assert!(timed(64_000, |index| (index, 10)).len() < 1500);
    }
}
