//! What a set of fixes takes out of the replay.
//!
//! Where two fixes take time out of the same part of a command, the larger cut holds. What is then left
//! of kernels is shared out over devices, and what is left of transfers is overlapped.

mod launches;
mod set_up;
mod transfers;
mod waits;

use super::cause::Cause;
use super::fix::Fix;
use super::model::Model;
use crate::base::table::CommandIndex;
use crate::model::device_speed::worth_in_cores;
use crate::model::replay::{Cut, Cuts};

pub(super) fn of(model: &Model, fixes: &[&Fix]) -> Cuts {
    let mut cuts = Cuts::none(model.run);
    for fix in fixes {
        add(model, fix, &mut cuts);
    }
    if !fixes.is_empty() && model.has_forwarding_platform() {
        launches::follow_real_commands(model, &mut cuts);
    }
    launches::share_out(model, fixes, &mut cuts);
    for fix in fixes.iter().filter(|fix| matches!(fix.cause, Cause::DebugBuilds(_))) {
        launches::optimise(model, fix, &mut cuts);
    }
    for fix in fixes.iter().filter(|fix| matches!(fix.cause, Cause::ExposedTransfers(_))) {
        let is_pinned = fixes.iter().any(|fix| matches!(fix.cause, Cause::PageableMemory(_)));
        cuts = transfers::overlap(model, fix, is_pinned, cuts);
    }
    for fix in fixes.iter().filter(|fix| matches!(fix.cause, Cause::PageableMemory(_))) {
        transfers::charge_pinning(model, fix, &mut cuts);
    }
    cuts
}

fn add(model: &Model, fix: &Fix, cuts: &mut Cuts) {
    let run = model.run;
    match &fix.cause {
        Cause::HiddenMoves(moves) => transfers::drop_moves(model, moves, cuts),
        Cause::NeedlessUploads(uploads) => transfers::drop_shares(model, &uploads.shares, cuts),
        // The data still crosses once.
        Cause::Relays(facts) => drop_transfers(model, facts.relays.iter().map(|at| at.read), cuts),
        Cause::OverwrittenMaps => drop_transfers(model, fix.commands.iter(), cuts),
        Cause::HostUpdates(facts) => {
            drop_transfers(model, fix.commands.iter(), cuts);
            let saved_share = 1.0 - 1.0 / worth_in_cores(model.catalog, facts.device).max(1.0);
            for work in &facts.work {
                let before_ns = (work.ns as f64 * saved_share) as i64;
                cuts.add(work.call, Cut { before_ns, ..Cut::default() });
            }
        }
        Cause::SmallTransfers { kept } => transfers::merge(model, fix, kept, cuts),
        Cause::CopiesInSharedMemory => {
            for copy in fix.commands.iter() {
                cuts.add_to_command(run, copy, Cut::run(Cut::ALL_NS));
            }
        }
        Cause::PageableMemory(_) => transfers::pin(model, fix, cuts),
        Cause::FrequentWaits(frequent) => waits::thin_out(model, fix.kind, frequent, cuts),
        Cause::BlockingCalls(blocking) => {
            waits::defer(blocking.waits.iter().map(|&(wait, _)| wait), cuts);
            waits::defer(blocking.last_uploads.iter().copied(), cuts);
        }
        Cause::HostTurns(turns) => waits::defer(turns.waits.iter().copied(), cuts),
        Cause::DeviceTurns(ties) => {
            for tie in ties {
                cuts.add(tie.call, Cut { unties: true, ..Cut::default() });
            }
        }
        Cause::Oversleeps(oversleeps) | Cause::FixedSleeps { oversleeps, .. } => {
            waits::wake_in_time(oversleeps, cuts);
        }
        Cause::CostlyLaunches(kernels) => {
            for costly in kernels {
                launches::merge(model, costly, cuts);
            }
        }
        Cause::Underfilled { .. } => launches::fill_device(model, fix, cuts),
        // Buffers no longer move between devices that each have their own part.
        Cause::DuplicateWork(_) => {
            for launch in fix.commands.iter() {
                let moves = model.analysis.residency.transfers_for(launch);
                if !moves.iter().any(|moved| moved.first_upload) {
                    transfers::drop_moves(model, moves, cuts);
                }
            }
        }
        Cause::RepeatedSetUp(repeated) => set_up::keep(model, fix, repeated, cuts),
        Cause::DebugBuilds(_)
        | Cause::ExposedTransfers(_)
        | Cause::HeldTasks(_)
        | Cause::IdleDevices(_)
        | Cause::Imbalance(_)
        | Cause::Scheduler(_)
        | Cause::Spinning { .. }
        | Cause::Stages(_)
        | Cause::WrongDevice(_) => {}
    }
}

fn drop_transfers(model: &Model, all: impl Iterator<Item = CommandIndex>, cuts: &mut Cuts) {
    transfers::drop_shares(model, &Vec::from_iter(all.map(|transfer| (transfer, 1.0))), cuts);
}
