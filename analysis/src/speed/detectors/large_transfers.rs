//! Large reads and writes that another kind of host memory would make cheaper.
//!
//! The gain of pinning is a guess where the trace has no pinned transfer to measure it by.

use clscope_format::CommandKind;

use super::standing_of_transfers;
use crate::base::marks::Marks;
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;
use crate::thresholds::SMALL_BYTES;

/// For a device with memory of its own.
pub(super) fn propose_pinning(model: &Model) -> Vec<Fix> {
    let commands = model.transfers.iter().map(|transfer| transfer.command);
    let slow: Marks = commands.filter(|&command| model.pinned_rate(command).is_some()).collect();
    let rates = slow.iter().filter_map(|command| model.pinned_rate(command));
    let Some(least_sure) = rates.max_by_key(|rate| rate.source) else { return Vec::new() };
    // A driver stages pageable memory at once, which hides a host that refills it too early.
    let is_refilled_early = model.catalog.changed_sources().next().is_some()
        || slow.iter().any(|write| model.catalog.changed_in_flight(model.run.id(write)) > Some(0));
    vec![Fix {
        conditions: is_refilled_early.then_some(Condition::SourceLeftAlone).into_iter().collect(),
        standing: standing_of_transfers(model, &slow),
        ..Fix::new(FixKind::PinMemory, Cause::PageableMemory(least_sure), slow)
    }]
}

/// For a device that works on the host's memory, where a map would copy nothing.
pub(super) fn propose_mapping(model: &Model) -> Vec<Fix> {
    let copies = model.transfers.iter().filter(|transfer| {
        let kind = model.run.operation(transfer.command).kind;
        matches!(kind, CommandKind::Read | CommandKind::Write)
            && model.catalog.own_memory(transfer.device).is_none()
            && model.bytes(transfer.command) >= SMALL_BYTES
            && !model.is_needless(transfer.command)
    });
    let copies: Marks = copies.map(|transfer| transfer.command).collect();
    if copies.is_empty() {
        return Vec::new();
    }
    let standing = standing_of_transfers(model, &copies);
    let fix = Fix::new(FixKind::MapBuffers, Cause::CopiesInSharedMemory, copies);
    vec![Fix { standing, ..fix.only_if(Condition::HostCanWorkInBuffer) }]
}
