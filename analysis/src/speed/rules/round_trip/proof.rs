//! What fingerprints say of one upload.

use std::collections::VecDeque;
use std::sync::Arc;

use clscope_format::CommandKind;

use super::host_reads::{Origin, Place, place_of};
use crate::base::table::*;
use crate::trace::catalog::{Blocks, Likeness};
use crate::trace::run::Run;

/// An upload is needless if the host changed no more than one part in this many, in so few places
/// that each could be written by itself.
const MAX_CHANGED_SHARE: u64 = 8;
const MAX_CHANGED_PLACES: u64 = 16;
/// An upload is compared with so many of the latest downloads, wherever the host kept their bytes.
const RECENT_DOWNLOADS: usize = 16;

/// Why an upload is needless. Each has its own fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Waste {
    /// It puts back what was read from there, and is still there.
    Returned,
    /// It brings what was read from elsewhere on the same device.
    Relayed,
    /// The device holds it from an earlier upload.
    Repeated,
    /// It equals the last upload to that range, which a kernel may have overwritten since.
    Restored,
    /// It ends a mapping for writing in which nothing was written.
    Unmapped,
}

#[derive(Clone, Copy)]
pub(super) enum Proof {
    /// With the download that it repeats, where addresses do not show that.
    Needless(Waste, Likeness, Option<u64>),
    Needed,
    /// It has no fingerprint, or what it would be compared with has none.
    Lacking,
}

/// What an upload can be compared with.
pub(super) struct Precedents<'a> {
    /// How it compares with what the device provably held.
    pub held: Likeness,
    pub origin: &'a Origin,
    /// The id of the last upload to the same range, and when that began.
    pub last_upload: Option<(u64, i64)>,
}

#[derive(Default)]
pub(super) struct Prover {
    downloads: VecDeque<(Place, Arc<Blocks>, u64)>,
}

impl Prover {
    pub fn add_download(&mut self, run: &Run, command: CommandIndex) {
        let id = run.id(command);
        // Zeros equal zeros by chance.
        let blocks = run.catalog.fingerprint(id).filter(|blocks| !blocks.is_uniform());
        if let Some((place, blocks)) = place_of(run, command).zip(blocks) {
            self.downloads.push_front((place, blocks.clone(), id));
            self.downloads.truncate(RECENT_DOWNLOADS);
        }
    }

    pub fn judge(&mut self, run: &Run, upload: CommandIndex, earlier: Precedents) -> Proof {
        let (catalog, operation) = (&run.catalog, run.operation(upload));
        let Some(blocks) = catalog.fingerprint(run.id(upload)) else { return Proof::Lacking };
        let Precedents { held, origin, last_upload } = earlier;
        let place = place_of(run, upload);
        let same = self.downloads.iter().position(|own| Some(own.0) == place && own.1 == *blocks);
        let download = same.and_then(|at| self.downloads.remove(at)).map(|(.., id)| id);
        let was_read = download.is_some() || !origin.returning.is_empty();
        // Bytes that another device sent are news, even where they happen to be the same as before.
        let is_forwarded = (!was_read || (origin.is_from_elsewhere && origin.returning.is_empty()))
            && origin.filled_ns > last_upload.map(|(_, ns)| ns);
        let whole = Likeness { same_bytes: blocks.bytes, ..Likeness::default() };
        if is_forwarded {
            return Proof::Needed;
        }
        if is_nearly_same(held, blocks) {
            return match operation.kind {
                CommandKind::Unmap => Proof::Needless(Waste::Unmapped, held, None),
                _ if was_read => Proof::Needless(Waste::Returned, held, download),
                _ => Proof::Needless(Waste::Repeated, held, None),
            };
        }
        if download.is_some() {
            return Proof::Needless(Waste::Relayed, whole, download);
        }
        if let Some(host) = operation.host_range().filter(|_| was_read) {
            let mut likeness = Likeness::default();
            for returned in &origin.returning {
                let Some(read) = catalog.fingerprint(returned.read_id) else {
                    return Proof::Lacking;
                };
                likeness += blocks.compare(read, [host.start, returned.address], host.clone());
            }
            return match is_nearly_same(likeness, blocks) {
                true => Proof::Needless(Waste::Relayed, likeness, None),
                false => Proof::Needed,
            };
        }
        match last_upload.map(|(id, _)| catalog.fingerprint(id)) {
            Some(Some(last)) if last == blocks => Proof::Needless(Waste::Restored, whole, None),
            Some(Some(_)) => Proof::Needed,
            None | Some(None) => Proof::Lacking,
        }
    }
}

/// Blocks that could not be compared count as changed.
fn is_nearly_same(likeness: Likeness, upload: &Blocks) -> bool {
    upload.bytes.saturating_sub(likeness.same_bytes) <= upload.bytes / MAX_CHANGED_SHARE
        && likeness.changed_places <= MAX_CHANGED_PLACES
}
