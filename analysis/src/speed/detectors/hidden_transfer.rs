//! The driver moved a buffer by itself.
//!
//! This rests on inference, and is wrong where a driver spends that time on something else, such as
//! allocating the buffer.

use clscope_format::CommandKind;
use itertools::Itertools;

use crate::findings::fix_kind::FixKind;
use crate::model::residency::InferredTransfer;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let run = model.run;
    let unasked = model.analysis.residency.transfers.iter().filter(|moved| {
        let kind = run.operation(moved.command).kind;
        !matches!(kind, CommandKind::Migrate | CommandKind::MigrateToHost)
            && run.owns(moved.span.start_ns)
    });
    let (uploads, migrations): (Vec<InferredTransfer>, Vec<_>) =
        unasked.partition(|moved| moved.first_upload);
    let mut fixes = Vec::new();
    if !uploads.is_empty() {
        // The driver takes these from the program's own memory, as that is at the time of the move.
        let is_hosts =
            uploads.iter().any(|moved| model.catalog.memories[moved.memory].is_shared_with_host());
        let early = Fix { standing: Standing::OneTime, ..fix(FixKind::UploadEarly, uploads) };
        fixes.push(if is_hosts {
            early.only_if(Condition::HostLeavesDataUnchanged)
        } else {
            early
        });
    }
    if migrations.is_empty() {
        return fixes;
    }
    let written = model.written_on_devices(&model.commands);
    if migrations.iter().any(|moved| written.has(moved.memory)) {
        fixes
            .push(fix(FixKind::KeepOnOneDevice, migrations).only_if(Condition::DevicesKeepToParts));
    } else {
        fixes.push(fix(FixKind::CopyPerDevice, migrations));
    }
    fixes
}

fn fix(kind: FixKind, moves: Vec<InferredTransfer>) -> Fix {
    let commands = moves.iter().map(|moved| moved.command).dedup().collect();
    Fix::new(kind, Cause::HiddenMoves(moves), commands)
}
