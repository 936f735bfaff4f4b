//! One file a cause. Each opens with what it proposes, and says when that can be wrong.

mod blocking_call;
mod duplicate_work;
mod exposed_transfer;
mod frequent_wait;
mod hidden_transfer;
mod idle_device;
mod imbalance;
mod large_transfers;
mod launch_bound;
mod repeated_set_up;
mod round_trip;
mod slow_wait;
mod small_transfers;
mod taking_turns;
mod underfilled_launch;

use std::cmp::Reverse;

use rayon::prelude::*;

use super::fix::{Fix, Standing};
use super::model::Model;
use crate::base::marks::Marks;
use crate::findings::fix_kind::FixKind;
use crate::model::library::Library;
use crate::thresholds::WARNING_SHARE_OF_RUN;

/// A detector that proposes a fix for each kernel keeps those of the costliest kernels.
const MAX_KERNEL_FIXES: usize = 5;

const DETECTORS: [fn(&Model) -> Vec<Fix>; 16] = [
    blocking_call::propose,
    duplicate_work::propose,
    exposed_transfer::propose,
    frequent_wait::propose,
    hidden_transfer::propose,
    idle_device::propose,
    imbalance::propose,
    large_transfers::propose_mapping,
    large_transfers::propose_pinning,
    launch_bound::propose,
    repeated_set_up::propose,
    round_trip::propose,
    slow_wait::propose,
    small_transfers::propose,
    taking_turns::propose,
    underfilled_launch::propose,
];

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let mut fixes: Vec<_> = DETECTORS.par_iter().flat_map_iter(|detect| detect(model)).collect();
    if model.library == Some(Library::StarPu) {
        for fix in fixes.iter_mut().filter(|fix| is_left_to_scheduler(fix.kind)) {
            fix.kind = FixKind::ChangeScheduler;
            fix.conditions.clear();
        }
    }
    fixes
}

/// Where a runtime places each task and moves its data, the program cannot make these fixes itself.
fn is_left_to_scheduler(kind: FixKind) -> bool {
    use FixKind::*;
    matches!(
        kind,
        BalanceWork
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
