//! Cuts in transfers.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::hardware::{
    DUPLEX_COST, LEAST_PINNING_NS, LOOP_AROUND_CALL_NS, MAX_HANDOVER_NS, PINNING_BYTES_PER_NS,
};
use crate::base::marks::Marks;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CommandIndex, DeviceIndex};
use crate::model::driver_work::most_staging_ns;
use crate::model::replay::{Cut, Cuts, Schedule};
use crate::model::residency::InferredTransfer;
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::{MIN_OVERLAP_SHARE, PIPELINE_PARTS};
use crate::trace::run::Direction;

/// `moves` are sorted by command.
pub(super) fn drop_moves(model: &Model, moves: &[InferredTransfer], cuts: &mut Cuts) {
    for of_command in moves.chunk_by(|one, other| one.command == other.command) {
        cuts.add_to_command(model.run, of_command[0].command, Cut::of_moves(of_command));
    }
}

/// Takes a share out of each transfer, out of its call, and out of its staging.
pub(super) fn drop_shares(model: &Model, shares: &[(CommandIndex, f64)], cuts: &mut Cuts) {
    let run = model.run;
    let mut staged_bytes = run.commands.map(|_| 0);
    for &(transfer, share) in shares {
        let part = |ns: i64| (ns as f64 * share) as i64;
        let run_ns = part(model.duration_ns(transfer));
        let call_ns = if run.operation(transfer).blocking {
            0
        } else {
            part(run.call_of(transfer).span().duration_ns())
        };
        cuts.add_to_command(run, transfer, Cut { run_ns, call_ns, ..Cut::default() });
        if model.pinned_rate(transfer).is_some() {
            staged_bytes[transfer] = (model.bytes(transfer) as f64 * share) as u64;
        }
    }
    drop_staging(model, |transfer| staged_bytes[transfer], cuts);
}

pub(super) fn pin(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    for transfer in fix.commands.iter() {
        cuts.add_to_command(model.run, transfer, Cut::run(pinned_gain_ns(model, transfer)));
    }
    let staged_bytes = |command| if fix.commands.has(command) { model.bytes(command) } else { 0 };
    drop_staging(model, staged_bytes, cuts);
}

/// How much shorter a transfer would be on the device, from pinned memory.
fn pinned_gain_ns(model: &Model, transfer: CommandIndex) -> i64 {
    let Some(rate) = model.pinned_rate(transfer) else { return 0 };
    (model.duration_ns(transfer) - rate.time_ns(model.bytes(transfer))).max(0)
}

/// Adds the time that pinning takes to the first transfers of each piece of host memory. Nobody would pin
/// where that loses, so each pays at most what it gains.
pub(super) fn charge_pinning(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    let mut stagings_ns = FxHashMap::<CommandIndex, i64>::default();
    for staging in &model.analysis.stagings {
        *stagings_ns.entry(staging.transfer).or_default() += staging.span.duration_ns();
    }
    let mut owed_ns = FxHashMap::default();
    for transfer in fix.commands.iter() {
        let bytes = model.bytes(transfer);
        // A loop would use one pinned buffer again, wherever its memory lies now.
        let is_repeated = model.overall.structure.looping.is_some() && model.is_in_loop(transfer);
        if is_repeated && model.run.span.start_ns > model.overall.range.start_ns {
            continue;
        }
        let host = model.run.operation(transfer).host.map(|host| host.address);
        let memory = (if is_repeated { None } else { host }, bytes);
        let cost_ns = LEAST_PINNING_NS + (bytes / PINNING_BYTES_PER_NS) as i64;
        let owed_ns = owed_ns.entry(memory).or_insert(cost_ns);
        let gain_ns = pinned_gain_ns(model, transfer) + stagings_ns.get(&transfer).unwrap_or(&0);
        let paid_ns = gain_ns.min(*owed_ns);
        *owed_ns -= paid_ns;
        cuts.of_call_mut(model.run.commands[transfer].call).run_ns -= paid_ns;
    }
}

/// Drivers copy pageable memory through a staging buffer, outside the transfer's own time: in its
/// call, before a write starts, or after a read has ended, which delays the next command.
fn drop_staging(model: &Model, staged_bytes: impl Fn(CommandIndex) -> u64, cuts: &mut Cuts) {
    let (run, graph) = (model.run, model.graph);
    let staging_ns = |command| most_staging_ns(staged_bytes(command));
    for command in run.commands.indexes() {
        let Some(device) = run.operation(command).device else { continue };
        let before = graph.binding_edge(command).and_then(|(edge, _)| graph.command(edge.from()));
        let delay_ns = staging_ns(command) + before.map_or(0, staging_ns);
        if delay_ns == 0 {
            continue;
        }
        let usual = model.shared.latencies[device];
        let call_ns = run.call_of(command).span().duration_ns() - usual.call_ns;
        let cut = Cut {
            call_ns: call_ns.clamp(0, staging_ns(command)),
            lag_ns: (graph.lag_ns(command) - usual.start_ns).clamp(0, delay_ns),
            ..Cut::default()
        };
        cuts.add_to_command(run, command, cut);
    }
}

/// Leaves the `kept` transfers, and of the others only the time that their bytes take.
pub(super) fn merge(model: &Model, fix: &Fix, kept: &[CommandIndex], cuts: &mut Cuts) {
    let kept: Marks = kept.iter().copied().collect();
    for command in fix.commands.iter().filter(|&command| !kept.has(command)) {
        let Some(transfer) = model.transfer(command) else { continue };
        let rate = model.overall.hardware.link_rate(transfer.device, transfer.direction);
        let cut = Cut {
            before_ns: LOOP_AROUND_CALL_NS,
            call_ns: Cut::ALL_NS,
            lag_ns: Cut::ALL_NS,
            run_ns: (model.duration_ns(command) - rate.time_ns(model.bytes(command))).max(0),
            ..Cut::default()
        };
        cuts.add_to_command(model.run, command, cut);
    }
}

/// One device's work, as it would run after the other fixes.
#[derive(Default)]
struct Pipeline {
    kernels: Vec<Span>,
    uploads: Vec<Span>,
    downloads: Vec<Span>,
    transfers: Vec<CommandIndex>,
}

impl Pipeline {
    /// The share of the transfers' time that overlapping would take off the critical path. A pipeline
    /// runs at the pace of its slowest stage, and has to fill once.
    fn hidden_share(&self) -> f64 {
        let total_ns = |spans: &[Span]| spans.iter().map(|span| span.duration_ns() as f64).sum();
        let (up_ns, down_ns): (f64, f64) = (total_ns(&self.uploads), total_ns(&self.downloads));
        let kernels = SpanSet::union_of(self.kernels.clone());
        let moving = SpanSet::union_of([&self.uploads[..], &self.downloads].concat());
        let kernel_ns = kernels.total_ns() as f64;
        let exposed_ns = moving.without(&kernels).total_ns() as f64;
        let link_ns = up_ns.max(down_ns) + DUPLEX_COST * up_ns.min(down_ns);
        let slowest_ns = kernel_ns.max(link_ns);
        let steps = self.uploads.len().max(self.downloads.len()).min(self.kernels.len());
        let steps = if steps > 1 { steps as f64 } else { PIPELINE_PARTS as f64 };
        let filling_ns = (kernel_ns + up_ns + down_ns - slowest_ns) / steps;
        let hidden_ns = exposed_ns - (slowest_ns + filling_ns - kernel_ns);
        if self.kernels.is_empty() || hidden_ns <= MIN_OVERLAP_SHARE * (kernel_ns + exposed_ns) {
            return 0.0;
        }
        (hidden_ns / (up_ns + down_ns)).min(1.0)
    }
}

/// Hides transfers behind kernels. Staging keeps those from pageable memory from overlapping, unless
/// another fix pins it.
pub(super) fn overlap(model: &Model, fix: &Fix, is_pinned: bool, cuts: Cuts) -> Cuts {
    let schedule = Schedule::of(model.analysis, cuts);
    let mut pipelines = BTreeMap::<DeviceIndex, Pipeline>::new();
    for command in fix.commands.iter() {
        let (Some(transfer), Some(span)) = (model.transfer(command), schedule.command(command))
        else {
            continue;
        };
        if is_pinned || model.pinned_rate(command).is_none() {
            let pipeline = pipelines.entry(transfer.device).or_default();
            pipeline.transfers.push(command);
            match transfer.direction {
                Direction::HostToDevice => pipeline.uploads.push(span),
                _ => pipeline.downloads.push(span),
            }
        }
    }
    for &kernel in &model.kernels {
        let pipeline = model.kernel_device(kernel).and_then(|device| pipelines.get_mut(&device));
        if let Some(pipeline) = pipeline {
            pipeline.kernels.extend(schedule.command(kernel));
        }
    }
    let mut cuts = schedule.into_cuts();
    for pipeline in pipelines.values() {
        let share = pipeline.hidden_share();
        for &transfer in &pipeline.transfers {
            let cut = cuts.of_call_mut(model.run.commands[transfer].call);
            let hidden_ns = |ns: i64, cut_ns: i64| ((ns - cut_ns).max(0) as f64 * share) as i64;
            let handover_ns = model.graph.lag_ns(transfer).min(cut.lag_ns + MAX_HANDOVER_NS);
            cut.run_ns += hidden_ns(model.duration_ns(transfer), cut.run_ns);
            cut.lag_ns += hidden_ns(handover_ns, cut.lag_ns);
        }
    }
    cuts
}
