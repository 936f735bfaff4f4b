//! What a set of fixes takes out of the replay.
//!
//! Where two fixes take time out of the same part of a command, the larger cut holds.

mod launches;
mod set_up;
mod transfers;
mod waits;

use super::cause::Cause;
use super::fix::Fix;
use super::model::Model;
use crate::model::replay::{Cut, Cuts};

pub(super) fn of(model: &Model, fixes: &[&Fix]) -> Cuts {
    let mut cuts = Cuts::none(model.run);
    for fix in fixes {
        add(model, fix, &mut cuts);
    }
    // A pipeline hides only what all the other fixes leave exposed.
    for fix in fixes.iter().filter(|fix| matches!(fix.cause, Cause::ExposedTransfers(_))) {
        let is_pinned = fixes.iter().any(|fix| matches!(fix.cause, Cause::PageableMemory(_)));
        cuts = transfers::overlap(model, fix, is_pinned, cuts);
    }
    cuts
}

fn add(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    let run = model.run;
    match &fix.cause {
        Cause::HiddenMoves(moves) => transfers::drop_moves(model, moves, cuts),
        Cause::NeedlessUploads(uploads) => transfers::drop_shares(model, &uploads.shares, cuts),
        Cause::SmallTransfers { kept } => transfers::merge(model, fix, kept, cuts),
        Cause::CopiesInSharedMemory => {
            for copy in fix.commands.iter() {
                cuts.add_to_command(run, copy, Cut::run(Cut::ALL_NS));
            }
        }
        Cause::PageableMemory(_) => transfers::pin(model, fix, cuts),
        Cause::ExposedTransfers(_) | Cause::Spinning { .. } => {}
        Cause::FrequentWaits(frequent) => waits::thin_out(model, fix.kind, frequent, cuts),
        Cause::BlockingCalls(blocking) => {
            waits::defer(blocking.waits.iter().map(|&(wait, _)| wait), cuts);
        }
        Cause::HostTurns(turns) => waits::defer(turns.waits.iter().copied(), cuts),
        Cause::DeviceTurns(ties) => {
            for tie in ties {
                cuts.add(tie.call, Cut { unties: true, ..Cut::default() });
            }
        }
        Cause::Oversleeps(oversleeps) => waits::wake_in_time(oversleeps, cuts),
        Cause::Scheduler(scheduler) => {
            let all_devices = scheduler.useful_devices + scheduler.lost_devices;
            for kernel in fix.commands.iter() {
                launches::scale(model, kernel, scheduler.useful_devices / all_devices, cuts);
            }
        }
        Cause::CostlyLaunches(kernels) => {
            for costly in kernels {
                launches::merge(model, costly, cuts);
            }
        }
        Cause::Underfilled { .. } => launches::fill_device(model, fix, cuts),
        Cause::DuplicateWork(duplicates) => launches::split(model, &duplicates.groups, cuts),
        Cause::Imbalance(imbalance) => {
            for &(launch, factor) in &imbalance.factors {
                launches::scale(model, launch, factor, cuts);
            }
        }
        Cause::IdleDevices(idle) => {
            for kernel in fix.commands.iter() {
                launches::scale(model, kernel, idle.left_share, cuts);
            }
        }
        Cause::RepeatedSetUp(repeated) => set_up::keep(model, fix, repeated, cuts),
    }
}
