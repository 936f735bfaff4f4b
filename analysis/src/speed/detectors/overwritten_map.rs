//! A map for writing first downloads what the host is about to replace.
//!
//! This is wrong where the host reads what it maps, or leaves a part of it as it is. Fingerprints
//! show the second, and the map's flags hint at the first.

use clscope_format::{AccessMode, CommandKind};
use rustc_hash::FxHashMap;

use super::standing_of_transfers;
use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;
use crate::thresholds::{MIN_TURNS, SMALL_BYTES};

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let run = model.run;
    let written = model.written_on_devices(&model.commands);
    let mut maps = FxHashMap::<MemoryIndex, Vec<CommandIndex>>::default();
    // The buffers of which the host left some part as it was.
    let mut partly_kept = Marks::default();
    for unmap in model.transfers.iter().map(|transfer| transfer.command) {
        let operation = run.operation(unmap);
        let (CommandKind::Unmap, [access], &[map]) =
            (operation.kind, &*operation.accesses, model.host_history.filled_by(unmap))
        else {
            continue;
        };
        // A host that asks to read is taken to, if there is anything new to read.
        let may_read = model.catalog.is_mapped_both_ways(access.root) && written.has(access.root);
        let downloads =
            run.operation(map).kind == CommandKind::Map && model.transfer(map).is_some();
        if access.mode != AccessMode::ReadWrite
            || may_read
            || !downloads
            || model.bytes(map) < SMALL_BYTES
        {
            continue;
        }
        maps.entry(access.root).or_default().push(map);
        if keeps_bytes(model, map, unmap) {
            partly_kept.add(access.root);
        }
    }
    let overwritten = maps.into_iter().filter(|&(buffer, _)| !partly_kept.has(buffer));
    let maps: Marks = overwritten.flat_map(|(_, maps)| maps).collect();
    if maps.count() < MIN_TURNS {
        return Vec::new();
    }
    let standing = standing_of_transfers(model, &maps);
    let fix = Fix::new(FixKind::MapToOverwrite, Cause::OverwrittenMaps, maps);
    vec![Fix { standing, ..fix.only_if(Condition::HostOverwritesMapping) }]
}

/// Whether fingerprints show a block that went back as it came. Zeros over zeros show nothing.
fn keeps_bytes(model: &Model, map: CommandIndex, unmap: CommandIndex) -> bool {
    let Some((before, after)) = model.fingerprints([map, unmap]) else {
        return false;
    };
    !after.is_uniform() && after.compare(before, [0, 0], 0..after.bytes).same_bytes > 0
}
