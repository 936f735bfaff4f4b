//! Cuts in kernels, and in what launching them costs.

use std::ops::Range;

use super::transfers::drop_moves;
use crate::base::hardware::{
    LOOP_AROUND_CALL_NS, MAX_PREPARATION_NS, SETTING_ARGUMENTS_NS, SHORTEST_WORKING_KERNEL_NS,
};
use crate::base::table::{CallIndex, CommandIndex, TableIndex};
use crate::model::kernel::Occupancy;
use crate::model::replay::{Cut, Cuts};
use crate::speed::cause::CostlyLaunches;
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::MAX_LAUNCH_COST_FACTOR;
use crate::trace::run::{Role, Run};

/// Makes a kernel run `factor` times as long.
pub(super) fn scale(model: &Model, kernel: CommandIndex, factor: f64, cuts: &mut Cuts) {
    let cut_ns = (model.duration_ns(kernel) as f64 * (1.0 - factor)) as i64;
    cuts.add_to_command(model.run, kernel, Cut::run(cut_ns.max(-Cut::ALL_NS)));
}

/// Gives each launch of a group its share. Buffers then no longer move between their devices.
pub(super) fn split(model: &Model, groups: &[Vec<CommandIndex>], cuts: &mut Cuts) {
    for group in groups {
        for &launch in group {
            scale(model, launch, 1.0 / group.len() as f64, cuts);
            let moves = model.analysis.residency.transfers_for(launch);
            if !moves.iter().any(|moved| moved.first_upload) {
                drop_moves(model, moves, cuts);
            }
        }
    }
}

pub(super) fn fill_device(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    let occupancies = model.run.operations.map(|operation| Occupancy::of(model.catalog, operation));
    for launch in fix.commands.iter::<CommandIndex>() {
        let Some(occupancy) = occupancies[model.run.commands[launch].operation] else { continue };
        let divisible_ns = (model.duration_ns(launch) - SHORTEST_WORKING_KERNEL_NS).max(0);
        let cut_ns = (divisible_ns as f64 * (1.0 - occupancy.used_share())) as i64;
        cuts.add_to_command(model.run, launch, Cut::run(cut_ns));
    }
}

/// Of each launch but the first, only the work of its kernel is left.
pub(super) fn merge(model: &Model, costly: &CostlyLaunches, cuts: &mut Cuts) {
    let run = model.run;
    let gone = |before_ns| Cut { before_ns, call_ns: Cut::ALL_NS, ..Cut::default() };
    let loop_ns = LOOP_AROUND_CALL_NS + SETTING_ARGUMENTS_NS;
    let lag_ns = costly.launch_ns.saturating_mul(MAX_LAUNCH_COST_FACTOR);
    for &wait in &costly.waits {
        cuts.add(wait, gone(loop_ns));
    }
    for &launch in &costly.launches[1..] {
        let Some(device) = run.operation(launch).device else { continue };
        let duration_ns = model.duration_ns(launch);
        let working_ns = (duration_ns - model.overall.hardware.empty_kernel_ns(device)).max(0);
        let run_ns = duration_ns - (working_ns as f64 * costly.filled_share) as i64;
        cuts.add_to_command(run, launch, Cut { lag_ns, run_ns, ..gone(loop_ns) });
        for call in preparation(run, launch) {
            cuts.add(CallIndex::new(call), gone(MAX_PREPARATION_NS));
        }
    }
}

/// The positions of a launch's call and of those since the last command or wait, where they take so
/// little time that the host can have done nothing else.
fn preparation(run: &Run, launch: CommandIndex) -> Range<usize> {
    let call = run.commands[launch].call;
    let earlier = (0..call.position()).rev().map(CallIndex::new);
    let mut recent = earlier.take_while(|&other| {
        run.calls[call].begin_ns - run.calls[other].end_ns <= MAX_PREPARATION_NS
            && run.site(other).thread == run.site(call).thread
    });
    let last = recent.find(|&other| {
        matches!(run.site(other).role, Role::Enqueue(_) | Role::Finish(_) | Role::Wait)
    });
    last.map_or(0..0, |last| last.position() + 1..call.position() + 1)
}
