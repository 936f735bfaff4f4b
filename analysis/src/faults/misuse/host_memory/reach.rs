//! The host memory that a command may touch, apart from the host's side of a transfer.

use std::ops::Range;

use clscope_format::CommandKind;

use crate::base::table::CommandIndex;
use crate::faults::cited::pointers_by_value;
use crate::model::effect::{Effect, effects};
use crate::model::host_memory::HostBytes;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Access, Operation, Run};

pub(super) struct Reach {
    pub bytes: HostBytes,
    pub may_write: bool,
}

/// A native kernel runs the program's code, and the trace lacks the addresses of a copy or a fill
/// that lies wholly in host memory.
pub(super) fn reaches_anywhere(operation: &Operation) -> bool {
    match operation.kind {
        CommandKind::NativeKernel => true,
        CommandKind::Other | CommandKind::Fill => {
            operation.bytes.is_some() && operation.accesses.is_empty()
        }
        _ => false,
    }
}

pub(super) fn reaches_host(catalog: &Catalog, operation: &Operation) -> bool {
    reaches_anywhere(operation)
        || operation.accesses.iter().any(|access| addresses(catalog, access).is_some())
}

/// Where an access to SVM, USM or a `CL_MEM_USE_HOST_PTR` object lies in the program's memory.
fn addresses(catalog: &Catalog, access: &Access) -> Option<Range<u64>> {
    let address = catalog.memories[access.root].host_address?;
    let extent = access.extent();
    Some(address.saturating_add(extent.start)..address.saturating_add(extent.end))
}

pub(super) fn reach_of(run: &Run, command: CommandIndex) -> Vec<Reach> {
    let operation = run.operation(command);
    let process = run.catalog.queues[operation.queue].process;
    let reach = |addresses, may_write| Reach {
        bytes: HostBytes { process, addresses, rows: None },
        may_write,
    };
    if reaches_anywhere(operation) {
        return vec![reach(0..u64::MAX, true)];
    }
    let mut all = Vec::new();
    // A migration to the host brings the program's own array up to date.
    let refreshes = operation.kind == CommandKind::MigrateToHost;
    for (access, effect) in operation.accesses.iter().zip(effects(run, command)) {
        if let Some(addresses) = addresses(&run.catalog, access) {
            all.push(reach(
                addresses,
                refreshes || !matches!(effect, Effect::Reads | Effect::Nothing),
            ));
        }
    }
    let pointers = pointers_by_value(run, command).filter(|&address| address != 0);
    all.extend(pointers.map(|address| reach(address..u64::MAX, true)));
    all
}
