//! One file a cause. Each opens with what it proposes, and says when that can be wrong.

mod blocking_call;
mod build_options;
mod duplicate_work;
mod exposed_transfer;
mod fixed_sleep;
mod frequent_wait;
mod hidden_transfer;
mod host_update;
mod idle_device;
mod imbalance;
mod large_transfers;
mod launch_bound;
mod overwritten_map;
mod relay;
mod repeated_set_up;
mod round_trip;
mod slow_wait;
mod small_transfers;
mod taking_turns;
mod underfilled_launch;
mod wrong_device;

use std::cmp::Reverse;

use rayon::prelude::*;

use super::cause::Cause;
use super::destructors::{self, Destructor};
use super::fix::{Condition, Fix, Standing};
use super::model::Model;
use crate::base::marks::Marks;
use crate::findings::fix_kind::FixKind;
use crate::model::library::Library;
use crate::thresholds::WARNING_SHARE_OF_RUN;

/// A detector that proposes a fix for each kernel keeps those of the costliest kernels.
const MAX_KERNEL_FIXES: usize = 5;

const DETECTORS: [fn(&Model) -> Vec<Fix>; 22] = [
    blocking_call::propose,
    build_options::propose,
    duplicate_work::propose,
    exposed_transfer::propose,
    fixed_sleep::propose,
    frequent_wait::propose,
    hidden_transfer::propose,
    host_update::propose,
    idle_device::propose,
    imbalance::propose,
    large_transfers::propose_mapping,
    large_transfers::propose_pinning,
    launch_bound::propose,
    overwritten_map::propose,
    relay::propose,
    repeated_set_up::propose,
    round_trip::propose,
    slow_wait::propose,
    small_transfers::propose,
    taking_turns::propose,
    underfilled_launch::propose,
    wrong_device::propose,
];

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let mut fixes: Vec<_> = DETECTORS.par_iter().flat_map_iter(|detect| detect(model)).collect();
    if model.library == Some(Library::StarPu) {
        for fix in fixes.iter_mut().filter(|fix| is_left_to_scheduler(fix.kind)) {
            fix.kind = FixKind::ChangeScheduler;
            fix.conditions.clear();
        }
    }
    if model.has_forwarding_platform() {
        fixes.retain(|fix| match fix.cause {
            Cause::Scheduler(_) => true,
            // The real waits and transfers are the platform's own.
            _ if fix.kind == FixKind::ChangeScheduler => false,
            Cause::FrequentWaits(_)
            | Cause::PageableMemory(_)
            | Cause::CopiesInSharedMemory
            | Cause::SmallTransfers { .. } => false,
            _ => true,
        });
    }
    for fix in &mut fixes {
        blame_destructor(model, fix);
    }
    fixes
}

/// A wait that is not in the source cannot be taken out or moved. The object that makes it can be kept.
fn blame_destructor(model: &Model, fix: &mut Fix) {
    use FixKind::*;
    if !matches!(fix.kind, DropWaits | EnqueueBeforeWaiting | NonBlockingWrite | WorkBeforeWaiting)
    {
        return;
    }
    let Some(destructor) = destructors::behind(model, &fix.cause.waits()) else { return };
    fix.kind = KeepAlive;
    fix.conditions.insert(match destructor {
        Destructor::PyOpenClEvent => Condition::HostMemoryLeftAlone,
        Destructor::Named(_) => Condition::DestructorCanWait,
    });
}

/// Where a runtime places each task and moves its data, the program cannot make these fixes itself.
fn is_left_to_scheduler(kind: FixKind) -> bool {
    use FixKind::*;
    matches!(
        kind,
        ArrayPerQueue
            | BalanceWork
            | CopyOnDevice
            | CopyPerDevice
            | EnqueueBeforeWaiting
            | KeepOnOneDevice
            | OverlapTransfers
            | RestoreOnDevice
            | SkipUploads
            | UploadEarly
            | UseIdleDevice
            | WorkBeforeWaiting
    )
}

fn of_costliest_kernels(model: &Model, fixes: impl Iterator<Item = Fix>) -> Vec<Fix> {
    let mut fixes = Vec::from_iter(fixes);
    fixes.sort_by_cached_key(|fix| Reverse(model.total_ns(fix.commands.iter())));
    fixes.truncate(MAX_KERNEL_FIXES);
    fixes
}

/// Loading the input and fetching the result is paid once, unless the transfers between kernels
/// are most of these, or worth a warning by themselves.
fn standing_of_transfers(model: &Model, transfers: &Marks) -> Standing {
    let steady_ns = model.total_ns(transfers.iter().filter(|&transfer| model.is_steady(transfer)));
    let least_ns = model.run.span.duration_ns() as f64 * WARNING_SHARE_OF_RUN;
    if steady_ns > model.total_ns(transfers.iter()) / 2 || steady_ns as f64 >= least_ns {
        Standing::BySaving
    } else {
        Standing::OneTime
    }
}
