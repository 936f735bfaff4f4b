//! Transfers that a pipeline would hide behind kernels.
//!
//! Nothing can overlap where each step needs the last one's result. Where the trace suggests that, as
//! memory that is read and written straight back, the fix is doubtful.

use std::collections::BTreeMap;

use clscope_format::{CommandKind, DeviceKind};
use itertools::Itertools;

use super::standing_of_transfers;
use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, DeviceIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::host_memory::HostBytes;
use crate::speed::cause::{Cause, ExposedTransfers};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::{Model, Transfer};
use crate::thresholds::{MIN_CHAINED_SHARE, MIN_OVERLAP_SHARE, TINY_BYTES};
use crate::trace::run::Direction;

/// An upload is compared with so many of the latest reads.
const MAX_READS: usize = 64;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let (run, totals) = (model.run, &model.shared.totals.devices);
    let stages = model.transfers.iter().filter(|transfer| is_stage(model, transfer)).collect_vec();
    let devices = stages.iter().map(|stage| stage.device);
    let Some(device) = devices.max_by_key(|&device| totals[device].exposed_transfer_ns) else {
        return Vec::new();
    };
    let on_device = || stages.iter().filter(|stage| stage.device == device);
    let uploads = on_device().filter(|stage| stage.direction == Direction::HostToDevice).count();
    let downloads = on_device().count() - uploads;
    let queues = on_device().map(|stage| run.operation(stage.command).queue);
    let only_queue = queues.into_iter().all_equal_value().ok();
    let facts = ExposedTransfers {
        device,
        are_chained: replies(model, device) as f64
            > uploads.min(downloads).max(1) as f64 * MIN_CHAINED_SHARE,
        share_a_queue: only_queue.is_some_and(|queue| !model.catalog.queues[queue].out_of_order),
    };
    let commands: Marks = stages.iter().map(|stage| stage.command).collect();
    let has_steady = commands.iter().any(|stage| model.is_steady(stage));
    let (certainty, standing) = if facts.are_chained {
        (Certainty::Possible, Standing::Doubtful)
    } else if has_steady {
        (Certainty::Likely, standing_of_transfers(model, &commands))
    } else {
        (Certainty::Likely, Standing::Doubtful)
    };
    let fix = Fix::new(FixKind::OverlapTransfers, Cause::ExposedTransfers(facts), commands);
    vec![Fix { certainty, standing, ..fix.only_if(Condition::StepsIndependent) }]
}

/// Whether a transfer could be a stage of a pipeline.
fn is_stage(model: &Model, &Transfer { command, device, direction }: &Transfer) -> bool {
    let totals = &model.shared.totals.devices[device];
    let maps = matches!(model.run.operation(command).kind, CommandKind::Map | CommandKind::Unmap);
    // On shared memory a copy runs on the same cores as the kernels.
    model.catalog.devices[device].info.kind != DeviceKind::Cpu
        && totals.kernel_ns > 0
        && totals.exposed_transfer_ns as f64 > totals.kernel_ns as f64 * MIN_OVERLAP_SHARE
        && direction != Direction::DeviceToDevice
        && model.bytes(command) >= TINY_BYTES
        && !model.is_needless(command)
        // Mapping the pinned memory at the start is no stage.
        && (!maps || model.is_steady(command))
}

/// How many uploads to a device need the result of the kernel before them: those of host memory that
/// a read has only just filled; and one array that goes back to each of the places that were read, as
/// when the host averages gradients.
fn replies(model: &Model, device: DeviceIndex) -> usize {
    let run = model.run;
    let memory = |command| run.operation(command).accesses.first().map(|access| access.memory);
    // The reads from each device since its last kernel.
    let mut fresh_reads = BTreeMap::<DeviceIndex, Vec<CommandIndex>>::new();
    let mut last_answer = None::<(Transfer, Option<HostBytes>)>;
    let mut replies = Marks::default();
    for &command in &model.commands {
        if let Some(device) = model.kernel_device(command) {
            fresh_reads.remove(&device);
        }
        let Some(transfer) = model.transfer(command) else { continue };
        if run.operation(command).kind == CommandKind::Read {
            let reads = fresh_reads.entry(transfer.device).or_default();
            reads.truncate(MAX_READS - 1);
            reads.push(command);
        } else if run.operation(command).kind == CommandKind::Write {
            let host = HostBytes::of(run, command);
            let fills_it = |read: &CommandIndex| {
                let both = || HostBytes::of(run, *read).zip(host.as_ref());
                model.host_history.filled_by(command).contains(read)
                    && both().is_some_and(|(read, write)| read.shared_bytes(write) > 0)
            };
            let reads = || fresh_reads.values().flatten();
            if reads().any(fills_it) {
                replies.add(command);
            } else if reads().any(|&read| memory(read) == memory(command)) {
                if let Some((other, other_host)) = &last_answer
                    && other.device != transfer.device
                    && *other_host == host
                {
                    replies.add(other.command);
                    replies.add(command);
                }
                last_answer = Some((transfer, host));
            }
        }
    }
    replies.iter().filter(|&reply| run.operation(reply).device == Some(device)).count()
}
