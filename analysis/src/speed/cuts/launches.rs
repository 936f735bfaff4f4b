//! Cuts in kernels, and in what launching them costs.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::hardware::{
    LOOP_AROUND_CALL_NS, MAX_PREPARATION_NS, OPTIMISER_SPEED_UP, SETTING_ARGUMENTS_NS,
    SHORTEST_WORKING_KERNEL_NS,
};
use crate::base::table::{CallIndex, CommandIndex, TableIndex};
use crate::findings::fix_kind::FixKind;
use crate::model::kernel::Occupancy;
use crate::model::replay::{Cut, Cuts};
use crate::speed::cause::{Cause, CostlyLaunches};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::MAX_LAUNCH_COST_FACTOR;
use crate::trace::run::{Role, Run};

/// Scales what is left of each kernel by the share of its work that the fixes leave to its device.
pub(super) fn share_out(model: &Model, fixes: &[&Fix], cuts: &mut Cuts) {
    let mut factors = FxHashMap::<CommandIndex, f64>::default();
    for fix in fixes {
        for (kernel, factor) in share_factors(fix) {
            let known = factors.entry(kernel).or_insert(1.0);
            // Two fixes that take work off one kernel take the same work.
            *known = if known.max(factor) > 1.0 { *known * factor } else { known.min(factor) };
        }
    }
    for (kernel, factor) in factors {
        let cut = cuts.of_call_mut(model.run.commands[kernel].call);
        let left_ns = (model.duration_ns(kernel) - cut.run_ns).max(0) as f64;
        cut.run_ns += ((left_ns * (1.0 - factor)) as i64).max(-Cut::ALL_NS);
    }
}

/// Each kernel whose work a fix changes, and how many times as long it would then run.
fn share_factors(fix: &Fix) -> Vec<(CommandIndex, f64)> {
    let for_all = |factor| fix.commands.iter().map(|kernel| (kernel, factor)).collect();
    match &fix.cause {
        Cause::Imbalance(imbalance) => imbalance.factors.clone(),
        Cause::IdleDevices(idle) => for_all(idle.left_share),
        Cause::WrongDevice(facts) => facts.factors.clone().unwrap_or_default(),
        Cause::HeldTasks(facts) => for_all(facts.left_share),
        // The slowest stage sets the pace, and the others only have to fill the pipeline.
        Cause::Stages(facts) => {
            let hidden = facts.stages.iter().sorted_by_key(|stage| stage.busy_ns).rev().skip(1);
            let launches = hidden.flat_map(|stage| &stage.launches);
            launches.map(|&launch| (launch, 1.0 / facts.items as f64)).collect()
        }
        Cause::Scheduler(facts) => {
            for_all(facts.useful_devices / (facts.useful_devices + facts.lost_devices))
        }
        Cause::DuplicateWork(duplicates) => {
            let groups = duplicates.groups.iter();
            groups
                .flat_map(|group| group.iter().map(|&launch| (launch, 1.0 / group.len() as f64)))
                .collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn fill_device(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    let occupancies = model.run.operations.map(|operation| Occupancy::of(model.catalog, operation));
    for launch in fix.commands.iter::<CommandIndex>() {
        let Some(occupancy) = occupancies[model.run.commands[launch].operation] else { continue };
        let divisible_ns = (model.duration_ns(launch) - SHORTEST_WORKING_KERNEL_NS).max(0);
        let mut used_share =
            occupancy.used_share() * (1.0 - occupancy.overhead_share(model.duration_ns(launch)));
        if fix.kind == FixKind::MoreWorkItems {
            used_share = used_share.min(occupancy.item_share());
        }
        let cut_ns = (divisible_ns as f64 * (1.0 - used_share)) as i64;
        cuts.add_to_command(model.run, launch, Cut::run(cut_ns));
    }
}

/// SOCL times the commands of a queue that has a device. Those times would keep the program waiting
/// as long as before, however soon the real commands ended.
pub(super) fn follow_real_commands(model: &Model, cuts: &mut Cuts) {
    let gone = Cut { lag_ns: Cut::ALL_NS, run_ns: Cut::ALL_NS, ..Cut::default() };
    for &command in model.commands.iter().filter(|&&at| model.run.operation(at).forwarded) {
        cuts.add_to_command(model.run, command, gone);
    }
}

/// Speeds up what other fixes leave of each kernel.
pub(super) fn optimise(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    for launch in fix.commands.iter::<CommandIndex>() {
        let cut = cuts.of_call_mut(model.run.commands[launch].call);
        let left_ns = model.duration_ns(launch) - cut.run_ns - SHORTEST_WORKING_KERNEL_NS;
        cut.run_ns += (left_ns.max(0) as f64 * (1.0 - 1.0 / OPTIMISER_SPEED_UP)) as i64;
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
