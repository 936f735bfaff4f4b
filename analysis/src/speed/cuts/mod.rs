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
use crate::model::replay::{Cut, Cuts};

pub(super) fn of(model: &Model, fixes: &[&Fix]) -> Cuts {
    let mut cuts = Cuts::none(model.run);
    for fix in fixes {
        add(model, fix, &mut cuts);
    }
    launches::share_out(model, fixes, &mut cuts);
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
        Cause::ExposedTransfers(_)
        | Cause::IdleDevices(_)
        | Cause::Imbalance(_)
        | Cause::Scheduler(_)
        | Cause::Spinning { .. } => {}
    }
}
