//! Uploads that bring a device nothing new: data that was just read from it, or that it got before.
//!
//! No such fix is safe. Equal bytes in this run do not show what the host does on other input, and
//! under a budget they do not even show what it did in the other steps.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::uploads::{Needless, Proof, Upload, Verdict, Waste};
use crate::speed::cause::{Cause, NeedlessUploads};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (upload, needless) in model.uploads.iter().zip(&model.needless) {
        if let Some(Needless { waste, proof, share }) = *needless {
            groups.entry((waste, proof)).or_default().push((upload, share));
        }
    }
    let fixes = groups.into_iter().filter_map(|((waste, proof), uploads)| {
        // One array that is sent twice by address alone is too little to speak of.
        let is_chance = waste == Waste::Repeated && proof == Proof::Addresses && uploads.len() == 1;
        (!is_chance).then(|| fix(model, waste, proof, &uploads))
    });
    fixes.collect()
}

/// `uploads` come with the share of each that is needless.
fn fix(model: &Model, waste: Waste, proof: Proof, uploads: &[(&Upload, f64)]) -> Fix {
    let kinds =
        FxHashSet::from_iter(uploads.iter().map(|(upload, _)| (upload.shape, upload.memory)));
    let needed = model.uploads.iter().filter(|upload| {
        matches!(upload.verdict, Verdict::Needed) && kinds.contains(&(upload.shape, upload.memory))
    });
    let mut facts = NeedlessUploads {
        waste,
        proof,
        shares: Vec::new(),
        checked: 0,
        checked_bytes: 0,
        same_bytes: 0,
        needed: needed.count() as u64,
    };
    for &(upload, share) in uploads {
        facts.shares.push((upload.command, share));
        let reads = upload.sources.iter().map(|source| (source.read, source.share_of_read * share));
        facts.shares.extend(reads);
        if let Verdict::Needless { same_bytes, .. } = upload.verdict {
            facts.checked += 1;
            facts.checked_bytes = facts.checked_bytes.saturating_add(upload.shape.bytes);
            facts.same_bytes = facts.same_bytes.saturating_add(same_bytes);
        }
    }
    let is_every_instance_seen = facts.checked == uploads.len() as u64 && facts.needed == 0;
    let certainty = match proof {
        Proof::Samples | Proof::Chance | Proof::Addresses => Certainty::Possible,
        Proof::Fingerprints if is_every_instance_seen && waste != Waste::Restored => {
            Certainty::Proven
        }
        Proof::Fingerprints => Certainty::Likely,
    };
    let shares_memory =
        uploads.iter().all(|(upload, _)| model.catalog.own_memory(upload.shape.device).is_none());
    let standing = match proof {
        Proof::Addresses => Standing::Unproven,
        // A copy on the device is right whatever the bytes are, so it is told beside a cheaper fix.
        Proof::Chance if waste == Waste::Relayed => Standing::Unproven,
        Proof::Chance => Standing::Doubtful,
        // On shared memory, to restore the data from a copy costs as much as the upload.
        _ if waste == Waste::Restored && shares_memory => Standing::Doubtful,
        _ if uploads.len() == 1 => Standing::OneTime,
        Proof::Fingerprints | Proof::Samples => Standing::BySaving,
    };
    let kind = match waste {
        Waste::Returned => FixKind::SkipUploads,
        Waste::Repeated if proof == Proof::Addresses && is_overwritten(model, uploads) => {
            FixKind::RestoreOnDevice
        }
        Waste::Repeated => FixKind::SkipUploads,
        Waste::Relayed => FixKind::CopyOnDevice,
        Waste::Restored => FixKind::RestoreOnDevice,
        Waste::Unmapped => FixKind::MapForReading,
    };
    let commands = facts.shares.iter().map(|&(command, _)| command).collect();
    let fix = Fix::new(kind, Cause::NeedlessUploads(facts), commands);
    Fix { certainty, standing, ..fix.only_if(Condition::HostLeavesDataUnchanged) }
}

/// What came before the first of these uploads, such as a fill with zeros, overwrites none of them.
fn is_overwritten(model: &Model, uploads: &[(&Upload, f64)]) -> bool {
    let first = model.commands.iter().position(|&command| command == uploads[0].0.command);
    let written = model.written_on_devices(&model.commands[first.unwrap_or(0)..]);
    uploads.iter().any(|(upload, _)| written.has(upload.memory))
}
