//! Carries what fingerprints show of some uploads over to those that a budget left without.
//!
//! Uploads of one size to one place in one buffer come from the same line of the program, step after
//! step. One without a fingerprint is taken to be like those of its kind that have one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Shape, Upload, Verdict, Waste};
use crate::base::table::MemoryIndex;
use crate::thresholds::MIN_NEEDLESS_SHARE;

/// What shows an upload to be needless, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Proof {
    /// Its fingerprint, or those of its kind.
    Fingerprints,
    /// The same, of a sample of its bytes.
    Samples,
    /// Equal bytes that may be so by chance.
    Chance,
    Addresses,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Needless {
    pub waste: Waste,
    pub proof: Proof,
    /// The share of the upload's bytes that need not travel.
    pub share: f64,
}

/// The checked uploads of one kind.
#[derive(Default)]
struct Tally {
    count: u64,
    /// The sum of the needless shares of the uploads.
    shares: BTreeMap<(Waste, Proof), f64>,
}

impl Tally {
    /// What most of them wasted, and which share on average.
    fn usual_waste(&self) -> Option<Needless> {
        let share = self.shares.values().sum::<f64>() / self.count as f64;
        let (&(waste, proof), _) = self.shares.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        (share >= MIN_NEEDLESS_SHARE).then_some(Needless { waste, proof, share })
    }
}

#[derive(Default)]
pub(crate) struct Checks {
    by_shape: FxHashMap<Shape, Tally>,
    by_buffer: FxHashMap<(Shape, MemoryIndex), Tally>,
}

impl Checks {
    pub fn of<'a>(uploads: impl Iterator<Item = &'a Upload>) -> Self {
        let mut checks = Self::default();
        for upload in uploads.filter(|upload| !matches!(upload.verdict, Verdict::Unchecked { .. }))
        {
            let needless = by_itself(upload);
            let of_shape = checks.by_shape.entry(upload.shape).or_default();
            let of_buffer = checks.by_buffer.entry((upload.shape, upload.memory)).or_default();
            for tally in [of_shape, of_buffer] {
                tally.count += 1;
                if let Some(Needless { waste, proof, share }) = needless {
                    *tally.shares.entry((waste, proof)).or_default() += share;
                }
            }
        }
        checks
    }

    pub fn needless(&self, upload: &Upload) -> Option<Needless> {
        let shape = upload.shape;
        let tally = self.by_buffer.get(&(shape, upload.memory)).or(self.by_shape.get(&shape));
        let Verdict::Unchecked { suspicion } = upload.verdict else {
            // The first upload of data at rest has none before it to show that.
            let usual_proof = tally.and_then(Tally::usual_waste).map(|usual| usual.proof);
            let needless = by_itself(upload)?;
            return Some(Needless { proof: usual_proof.unwrap_or(needless.proof), ..needless });
        };
        if !shape.follows_read && !upload.has_forerunner {
            return None;
        }
        match tally {
            Some(tally) => tally.usual_waste(),
            None => {
                suspicion.map(|(waste, share)| Needless { waste, proof: Proof::Addresses, share })
            }
        }
    }
}

/// What an upload's own fingerprint shows.
fn by_itself(upload: &Upload) -> Option<Needless> {
    let Verdict::Needless { waste, same_bytes, may_be_chance, is_sample } = upload.verdict else {
        return None;
    };
    let proof = if may_be_chance {
        Proof::Chance
    } else if is_sample {
        Proof::Samples
    } else {
        Proof::Fingerprints
    };
    Some(Needless { waste, proof, share: same_bytes as f64 / upload.shape.bytes as f64 })
}
