//! Data goes down from a buffer of one device, and up to a buffer of another: a copy through the host.
//!
//! `round_trip` has such copies within one device. Between two, the data must still travel once, and
//! a driver may move the whole source to copy a part. So only whole buffers are sure to gain.

use std::collections::BTreeMap;

use clscope_format::CommandKind;

use crate::base::table::{CommandIndex, MemoryIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::host_memory::HostBytes;
use crate::speed::cause::{Cause, Relay, Relays};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{MIN_TURNS, TINY_BYTES};

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    if model.catalog.queues.len() < 2 {
        return Vec::new();
    }
    let mut by_target = BTreeMap::<MemoryIndex, Vec<Relay>>::new();
    for transfer in &model.transfers {
        if let Some((target, relay)) = relay(model, transfer.command) {
            by_target.entry(target).or_default().push(relay);
        }
    }
    let fingerprints = |relay: &Relay| model.fingerprints([relay.read, relay.write]);
    by_target.retain(|_, relays| {
        relays.iter().filter_map(fingerprints).all(|(read, written)| read == written)
    });
    let relays = Vec::from_iter(by_target.into_values().flatten());
    if relays.len() < MIN_TURNS {
        return Vec::new();
    }
    let checked = Vec::from_iter(relays.iter().filter_map(fingerprints));
    let is_shown = checked.iter().any(|(read, _)| !read.is_uniform());
    let is_likely = is_shown && checked.iter().any(|(read, _)| !read.is_sample);
    let facts = Relays {
        checked: checked.len() as u64,
        are_whole: relays.iter().all(|relay| is_whole(model, relay)),
        share_context: relays.iter().all(|relay| shares_context(model, relay)),
        relays,
    };
    let is_sure = is_shown && facts.are_whole && facts.share_context;
    let commands = facts.relays.iter().flat_map(|relay| [relay.read, relay.write]).collect();
    let fix = Fix::new(FixKind::CopyOnDevice, Cause::Relays(facts), commands);
    vec![Fix {
        certainty: if is_likely { Certainty::Likely } else { Certainty::Possible },
        standing: if is_sure { Standing::BySaving } else { Standing::Unproven },
        ..fix.only_if(Condition::HostLeavesDataUnchanged)
    }]
}

/// With the buffer that it writes. No command copies between platforms, and the halos that two
/// contexts swap are not worth joining them for.
fn relay(model: &Model, write: CommandIndex) -> Option<(MemoryIndex, Relay)> {
    let run = model.run;
    let &[read] = model.host_history.filled_by(write) else { return None };
    let (down, up) = (run.operation(read), run.operation(write));
    let (source, target) = (down.accesses.first()?.root, up.accesses.first()?.root);
    let platform = |device| model.catalog.devices[device].platform;
    let relay = Relay { read, write };
    let is_relay = (down.kind, up.kind) == (CommandKind::Read, CommandKind::Write)
        && model.bytes(write) >= TINY_BYTES
        && source != target
        && HostBytes::of(run, read) == HostBytes::of(run, write)
        && platform(down.device?) == platform(up.device?)
        && model.is_in_loop(write);
    let can_be_copied = if shares_context(model, &relay) {
        down.device != up.device
    } else {
        is_whole(model, &relay)
    };
    (is_relay && can_be_copied).then_some((target, relay))
}

fn shares_context(model: &Model, relay: &Relay) -> bool {
    let context = |command| model.catalog.queues[model.run.operation(command).queue].context;
    context(relay.read) == context(relay.write)
}

fn is_whole(model: &Model, relay: &Relay) -> bool {
    let mut accesses = model.run.operation(relay.read).accesses.iter();
    accesses.all(|access| access.length_bytes == model.catalog.memories[access.memory].size_bytes)
}
