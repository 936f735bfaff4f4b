//! All the English about speed: what the trace shows, what to do, and on which condition.

mod advice;
mod amount;
mod condition;
mod devices;
mod host_bound;
mod host_update;
mod launches;
mod transfers;
mod waits;

use std::collections::BTreeSet;

pub(super) use self::host_bound::host_bound;
pub(super) use self::host_update::site_of_update;
pub(super) use self::launches::racing_duplicates;
pub(super) use self::transfers::proving_command;
use crate::findings::fix_kind::FixKind;
use crate::findings::phrases::capitalised;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;

pub(super) struct Words {
    pub message: String,
    /// It opens with its condition, if it has one.
    pub fix: String,
    /// A clause that follows "only if".
    pub condition: Option<String>,
}

pub(super) fn of(model: &Model, fix: &Fix, conditions: &BTreeSet<Condition>) -> Words {
    let clauses = conditions.iter().map(|&condition| condition::clause(model.catalog, condition));
    let condition = clauses.reduce(|earlier, clause| format!("{earlier}; and if {clause}"));
    let advice = advice::of(model, fix);
    let advice = match &condition {
        Some(condition) => format!("Only if {condition}: {advice}"),
        None => capitalised(&advice),
    };
    let mut message = message(model, fix);
    if fix.kind == FixKind::KeepAlive {
        message += &waits::destructor(model, fix);
    }
    Words { message, fix: advice, condition }
}

fn message(model: &Model, fix: &Fix) -> String {
    match &fix.cause {
        Cause::HiddenMoves(moves) => transfers::hidden_moves(model, moves),
        Cause::NeedlessUploads(facts) => transfers::needless(model, fix, facts),
        Cause::Relays(facts) => transfers::relays(model, fix, facts),
        Cause::OverwrittenMaps => transfers::overwritten_maps(model, fix),
        Cause::HostUpdates(facts) => host_update::message(model, fix, facts),
        Cause::SmallTransfers { .. } => transfers::small(model, fix),
        Cause::CopiesInSharedMemory => transfers::copies(model, fix),
        Cause::PageableMemory(rate) => transfers::pageable(model, fix, *rate),
        Cause::ExposedTransfers(facts) => transfers::exposed(model, fix, facts),
        Cause::FrequentWaits(facts) => waits::frequent(model, fix, facts),
        Cause::BlockingCalls(facts) => waits::blocking(model, fix, facts),
        Cause::HostTurns(facts) => waits::host_turns(model, fix, facts),
        Cause::DeviceTurns(ties) => waits::device_turns(model, ties),
        Cause::Scheduler(facts) => waits::scheduler(facts),
        Cause::HeldTasks(facts) => devices::held_tasks(model, fix, facts),
        Cause::Stages(facts) => devices::stages(model, fix, facts),
        Cause::FixedSleeps { oversleeps, usual_ns } => {
            waits::fixed_sleeps(model, fix, oversleeps, *usual_ns)
        }
        Cause::Oversleeps(oversleeps) => waits::oversleeps(model, fix, oversleeps),
        Cause::Spinning { span, polling_ns } => waits::spinning(model, *span, *polling_ns),
        Cause::CostlyLaunches(kernels) => launches::costly(model, fix, kernels),
        Cause::Underfilled { device, occupancy, .. } => {
            launches::underfilled(model, fix, *device, occupancy)
        }
        Cause::DuplicateWork(facts) => launches::duplicates(model, fix, facts),
        Cause::Imbalance(facts) => devices::imbalance(model, fix, facts),
        Cause::IdleDevices(facts) => devices::idle(model, facts),
        Cause::WrongDevice(facts) => devices::wrong_device(model, fix, facts),
        Cause::DebugBuilds(facts) => launches::debug_builds(model, fix, facts),
        Cause::RepeatedSetUp(facts) => launches::repeated_set_up(model, fix, facts),
    }
}
