//! Tells how long a loop goes on unchanged, which limits how seldom it can look at a small result.
//!
//! An *iteration* is the commands from one tiny read of a thread to its next. A solver that converges
//! after nine iterations shows eight like ones, and then an unusual one in which it is given new work.

use std::hash::BuildHasher;

use clscope_format::CommandKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::speed::model::Model;
use crate::thresholds::{LOOKS_PER_SOLVE, REGULAR_SOLVE_SHARE, UNUSUAL_ITERATION_SHARE};

pub(super) struct Solves {
    /// The mean number of iterations until one is unusual, or the loop ends.
    pub iterations: u64,
    are_of_one_length: bool,
}

impl Solves {
    /// The most iterations that can pass between two looks at little cost.
    pub fn longest_interval(&self) -> u64 {
        if self.are_of_one_length { self.iterations } else { self.iterations / LOOKS_PER_SOLVE }
    }
}

/// The iterations that have the same commands.
#[derive(Default)]
struct Alike {
    count: u64,
    /// The number of the last one, and how long after the one before that came.
    last: u64,
    gap: u64,
    /// How many came straight after their like, as in a warm-up, which is no further change.
    in_a_row: u64,
    /// How many others came after the same gap as the one before.
    evenly_spaced: u64,
}

pub(super) fn of(model: &Model) -> Solves {
    let run = model.run;
    // A hash of each thread's commands since its last tiny read.
    let mut open = FxHashMap::default();
    let mut by_hash = FxHashMap::<u64, Alike>::default();
    let mut count = 0;
    for &command in model.commands.iter().filter(|&&command| model.is_in_loop(command)) {
        let operation = run.operation(command);
        let thread = run.site(run.commands[command].call).thread;
        if operation.kind != CommandKind::Read || !model.is_tiny_transfer(command) {
            let kernel = operation.launch.map(|launch| model.shared.first_kernels[launch.kernel]);
            if let Some(hash) = open.get_mut(&thread) {
                *hash = FxBuildHasher.hash_one((*hash, operation.kind, kernel));
            }
        } else if let Some(hash) = open.insert(thread, 0) {
            count += 1;
            let alike = by_hash.entry(hash).or_default();
            let gap = count - alike.last;
            alike.count += 1;
            alike.in_a_row += u64::from(gap == 1);
            alike.evenly_spaced += u64::from(gap > 1 && gap == alike.gap);
            alike.last = count;
            alike.gap = gap;
        }
    }
    let most = by_hash.values().map(|alike| alike.count).max().unwrap_or(0);
    let unusual = || {
        by_hash.values().filter(|alike| alike.count as f64 <= most as f64 * UNUSUAL_ITERATION_SHARE)
    };
    let changes: u64 = unusual().map(|alike| alike.count - alike.in_a_row).sum();
    let evenly_spaced: u64 = unusual().map(|alike| alike.evenly_spaced).sum();
    Solves {
        iterations: (count as f64 / (changes + 1) as f64).round() as u64,
        are_of_one_length: evenly_spaced as f64 > changes as f64 * REGULAR_SOLVE_SHARE,
    }
}
