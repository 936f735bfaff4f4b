//! Tells how long a loop goes on unchanged, which limits how seldom it can look at a small result.
//!
//! A *round* is the commands from one tiny read of a thread to its next. A solver that converges after
//! nine iterations shows eight like rounds, and then an unusual one in which it is given new work.

use std::hash::BuildHasher;

use clscope_format::CommandKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::TINY_BYTES;
use crate::base::table::*;
use crate::speed::context::Context;
use crate::trace::run::Operation;

/// Rounds of any further shape count as unusual.
const MAX_SHAPES: usize = 64;
/// A shape is unusual if the commonest one comes at least this many times as often.
const USUAL_FACTOR: u64 = 3;
/// A solver that looks so many times in a solve of unknown length overshoots by about an eighth.
const LOOKS_PER_SOLVE: u64 = 4;

#[derive(Default)]
struct Shape {
    count: u64,
    /// The number of its last round, and how long after the one before that came.
    last: u64,
    gap: u64,
    /// How many came straight after their like, as in a warm-up, which is no further change.
    repeats: u64,
    /// How many others came after the same gap as the one before.
    punctual: u64,
}

/// How a loop's work changes.
#[derive(Clone, Copy)]
pub(super) struct Course {
    /// The mean number of rounds until one is unusual, or the loop ends.
    pub rounds: u64,
    is_regular: bool,
}

impl Course {
    /// The most rounds that can pass between two looks at little cost.
    pub fn longest_interval(self) -> u64 {
        if self.is_regular { self.rounds } else { self.rounds / LOOKS_PER_SOLVE }
    }
}

#[derive(Default)]
pub(super) struct Rounds {
    /// A hash of each thread's commands since its last tiny read.
    open: FxHashMap<ThreadIndex, u64>,
    by_shape: FxHashMap<u64, Shape>,
    count: u64,
}

fn is_tiny_read(operation: &Operation) -> bool {
    operation.kind == CommandKind::Read && operation.bytes.is_some_and(|bytes| bytes < TINY_BYTES)
}

impl Rounds {
    pub fn add(&mut self, context: &Context) {
        let run = context.run;
        if self.open.is_empty() && !run.operations.iter().any(is_tiny_read) {
            return;
        }
        let kinds = run.operations.map(|own| {
            let name = own.launch.map(|launch| &run.catalog.kernels[launch.kernel].name);
            (FxBuildHasher.hash_one((own.kind, name)), is_tiny_read(own))
        });
        for command in context.in_order(|own| context.looping.touches(run.call_of(own).span())) {
            let command = &run.commands[command];
            let (thread, (kind, ends_round)) =
                (run.site(command.call).thread, kinds[command.operation]);
            if !ends_round {
                self.open
                    .entry(thread)
                    .and_modify(|own| *own = FxBuildHasher.hash_one((*own, kind)));
            } else if let Some(shape) = self.open.insert(thread, 0) {
                self.count += 1;
                if self.by_shape.len() < MAX_SHAPES || self.by_shape.contains_key(&shape) {
                    let own = self.by_shape.entry(shape).or_default();
                    let gap = self.count - own.last;
                    own.repeats += u64::from(gap == 1);
                    own.punctual += u64::from(gap > 1 && gap == own.gap);
                    (own.count, own.last, own.gap) = (own.count + 1, self.count, gap);
                }
            }
        }
    }

    pub fn course(&self) -> Course {
        let most = self.by_shape.values().map(|own| own.count).max().unwrap_or(0);
        let (usual, unusual): (Vec<_>, Vec<_>) =
            self.by_shape.values().partition(|own| own.count * USUAL_FACTOR > most);
        let unchanged =
            usual.iter().map(|own| own.count).chain(unusual.iter().map(|own| own.repeats));
        let changes = self.count - unchanged.sum::<u64>();
        let punctual: u64 = unusual.iter().map(|own| own.punctual).sum();
        let rounds = (self.count as f64 / (changes + 1) as f64).round() as u64;
        Course { rounds, is_regular: punctual * 5 > changes * 4 }
    }
}
