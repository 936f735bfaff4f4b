//! Devices are the stages of a pipeline, and only one item is in it at a time.
//!
//! Data must flow one way between them. Where any comes back, a stage needs a later one's result, and
//! nothing can overlap.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::findings::fix_kind::FixKind;
use crate::model::effect::loads;
use crate::speed::cause::{Cause, Stage, Stages};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;
use crate::thresholds::{MIN_TOGETHER_SHARE, MIN_TURNS};

/// The commands that take in another device's result, by that device and their own.
type HandOvers = BTreeMap<(DeviceIndex, DeviceIndex), Vec<CommandIndex>>;

pub(super) fn propose(model: &Model) -> Option<Fix> {
    let hand_overs = hand_overs(model);
    let order = in_order_of_flow(&hand_overs)?;
    let items = hand_overs.values().map(Vec::len).min().filter(|&items| items >= MIN_TURNS)?;
    if order.iter().all(|&device| model.catalog.devices[device].shares_cores) {
        return None;
    }
    let stages = order.into_iter().map(|device| {
        let is_its = |&launch: &CommandIndex| {
            model.kernel_device(launch) == Some(device) && model.is_in_loop(launch)
        };
        let launches = Vec::from_iter(model.kernels.iter().copied().filter(is_its));
        let busy_ns = model.busy_spans(launches.iter().copied()).total_ns();
        Stage { device, busy_ns, launches }
    });
    let stages = Vec::from_iter(stages.filter(|stage| !stage.launches.is_empty()));
    let launches = || stages.iter().flat_map(|stage| &stage.launches).copied();
    let total_ns = stages.iter().map(|stage| stage.busy_ns).fold(0, i64::saturating_add);
    let together_ns = total_ns - model.busy_spans(launches()).total_ns();
    let hideable_ns = total_ns - stages.iter().map(|stage| stage.busy_ns).max()?;
    // A pipeline that works still has to fill and drain.
    if stages.len() < 2 || together_ns as f64 >= hideable_ns as f64 * MIN_TOGETHER_SHARE {
        return None;
    }
    let commands = launches().collect();
    let takers = hand_overs.into_values().flatten().collect();
    let cause = Cause::Stages(Stages { stages, items, takers });
    Some(Fix::new(FixKind::PipelineDevices, cause, commands).only_if(Condition::ItemsIndependent))
}

fn hand_overs(model: &Model) -> HandOvers {
    let run = model.run;
    let mut hand_overs = HandOvers::new();
    // The device whose result each buffer holds. The host's new input is no device's.
    let mut makers = FxHashMap::<MemoryIndex, DeviceIndex>::default();
    for &command in model.commands.iter().filter(|&&command| model.is_in_loop(command)) {
        let operation = run.operation(command);
        let Some(device) = operation.real_device() else { continue };
        let reads = model.host_history.filled_by(command).iter();
        let mut sources = BTreeSet::from_iter(reads.filter_map(|&at| run.operation(at).device));
        let is_upload = matches!(operation.kind, CommandKind::Write | CommandKind::Unmap);
        let is_input = operation.kind == CommandKind::Fill || (is_upload && sources.is_empty());
        for ((access, effect), loads) in model.uses(command).zip(loads(run, command)) {
            if loads != Some(false) && !is_upload {
                sources.extend(makers.get(&access.root));
            }
            if is_input && access.length_bytes == model.catalog.memories[access.root].size_bytes {
                makers.remove(&access.root);
            } else if effect.may_write() && !is_input {
                makers.insert(access.root, device);
            }
        }
        for source in sources.into_iter().filter(|&source| source != device) {
            hand_overs.entry((source, device)).or_default().push(command);
        }
    }
    hand_overs
}

/// `None` where data flows in a circle.
fn in_order_of_flow(hand_overs: &HandOvers) -> Option<Vec<DeviceIndex>> {
    let mut left = BTreeSet::from_iter(hand_overs.keys().flat_map(|&(from, to)| [from, to]));
    let mut order = Vec::new();
    while !left.is_empty() {
        let is_fed = |device| left.iter().any(|&from| hand_overs.contains_key(&(from, device)));
        let first = left.iter().copied().find(|&device| !is_fed(device))?;
        left.remove(&first);
        order.push(first);
    }
    Some(order)
}
