//! Carries what fingerprints prove of some uploads over to those that a budget left without.
//!
//! Uploads of one size to one place in one buffer are a *habit*: the same line of the program, step
//! after step. An upload without proof is taken to be like those of its habit that have some.

use std::collections::BTreeMap;

use super::host_reads::Origin;
use super::proof::{Proof, Waste};
use super::shares::Shares;
use super::words::Proven;
use crate::base::table::*;

/// Proof carries over where at least this share of a habit's checked bytes were needless.
const MIN_NEEDLESS_SHARE: f64 = 0.8;
/// Past so many, the uploads of a new habit count only where they have proof of their own.
const MAX_HABITS: usize = 100_000;

/// What uploads have in common where a program takes its buffers from a pool, or makes new ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    pub device: DeviceIndex,
    pub offset_bytes: u64,
    pub bytes: u64,
    pub follows_read: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Upload<'a> {
    pub id: u64,
    pub shape: Shape,
    pub memory: MemoryIndex,
    pub origin: &'a Origin,
    /// It is not the first to its range.
    pub has_forerunner: bool,
    /// Its addresses and its timing suggest that it repeats the last one.
    pub seems_repeated: bool,
    pub has_own_memory: bool,
}

#[derive(Default)]
struct Checks {
    count: u64,
    needed: u64,
    /// The sum of the needless shares of the uploads.
    needless: BTreeMap<Waste, f64>,
}

impl Checks {
    /// What most of them wasted, and which share on average.
    fn usual_waste(&self) -> Option<(Waste, f64)> {
        let share = self.needless.values().sum::<f64>() / self.count as f64;
        let (&waste, _) = self.needless.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        (share >= MIN_NEEDLESS_SHARE).then_some((waste, share))
    }
}

/// The uploads of a habit that have no proof.
#[derive(Default)]
struct Unchecked {
    /// With the reads that they follow.
    all: Shares,
    /// Those that their addresses alone make suspect.
    round_trips: Shares,
    repeats: Shares,
}

#[derive(Default)]
pub(super) struct Habits {
    proven: BTreeMap<Waste, (Shares, Proven)>,
    by_shape: BTreeMap<Shape, Checks>,
    by_habit: BTreeMap<(Shape, MemoryIndex), (Checks, Unchecked)>,
}

pub(super) struct Outcome {
    pub proven: BTreeMap<Waste, (Shares, Proven)>,
    pub suspected_round_trips: Shares,
    pub suspected_repeats: Shares,
}

fn add_reads(shares: &mut Shares, origin: &Origin, factor: f64) {
    origin.returning.iter().for_each(|own| shares.add(own.read_id, own.share_of_read * factor));
}

impl Habits {
    pub fn add(&mut self, upload: Upload, proof: Proof) {
        let (Upload { id, shape, origin, .. }, mut needless) = (upload, None);
        if let Proof::Needless(waste, likeness, download) = proof {
            let (shares, proven) = self.proven.entry(waste).or_default();
            let share = likeness.same_bytes as f64 / shape.bytes as f64;
            shares.add(id, share);
            download.into_iter().for_each(|download| shares.add(download, share));
            add_reads(shares, origin, share);
            proven.count += 1;
            proven.bytes = proven.bytes.saturating_add(shape.bytes);
            proven.same_bytes = proven.same_bytes.saturating_add(likeness.same_bytes);
            proven.has_own_memory |= upload.has_own_memory;
            needless = Some((waste, share));
        }
        let habit = (shape, upload.memory);
        if self.by_habit.len() >= MAX_HABITS && !self.by_habit.contains_key(&habit) {
            return;
        }
        let (checks, unchecked) = self.by_habit.entry(habit).or_default();
        if !matches!(proof, Proof::Lacking) {
            for checks in [checks, self.by_shape.entry(shape).or_default()] {
                checks.count += 1;
                checks.needed += u64::from(needless.is_none());
                needless.iter().for_each(|own| *checks.needless.entry(own.0).or_default() += own.1);
            }
        } else if shape.follows_read {
            unchecked.all.add(id, 1.0);
            add_reads(&mut unchecked.all, origin, 1.0);
            if origin.returning.iter().any(|own| own.is_to_older_buffer) {
                let returned_bytes: u64 = origin.returning.iter().map(|own| own.bytes).sum();
                unchecked.round_trips.add(id, returned_bytes as f64 / shape.bytes as f64);
                add_reads(&mut unchecked.round_trips, origin, 1.0);
            }
        } else if upload.has_forerunner {
            unchecked.all.add(id, 1.0);
            if upload.seems_repeated {
                unchecked.repeats.add(id, 1.0);
            }
        }
    }

    pub fn finish(self) -> Outcome {
        let (suspected_round_trips, suspected_repeats) = Default::default();
        let mut outcome = Outcome { proven: self.proven, suspected_round_trips, suspected_repeats };
        for ((shape, _), (own, unchecked)) in &self.by_habit {
            for waste in own.needless.keys() {
                outcome.proven.entry(*waste).or_default().1.needed += own.needed;
            }
            let Some(checks) = Some(own).filter(|own| own.count > 0).or(self.by_shape.get(shape))
            else {
                outcome.suspected_round_trips.add_all(&unchecked.round_trips, 1.0);
                outcome.suspected_repeats.add_all(&unchecked.repeats, 1.0);
                continue;
            };
            if let Some((waste, share)) = checks.usual_waste() {
                outcome.proven.entry(waste).or_default().0.add_all(&unchecked.all, share);
            }
        }
        outcome
    }
}
