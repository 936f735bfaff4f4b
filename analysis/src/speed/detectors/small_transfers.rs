//! Many transfers that are too small to reach the link's bandwidth.
//!
//! A *row* is the small transfers of one buffer, one way, with no other use of the buffer and no
//! kernel on the device between them. How its pieces lie decides how they can become one transfer.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{MIN_SMALL_TRANSFERS, MIN_TRANSFERS_IN_ROW, SMALL_BYTES};
use crate::trace::run::Direction;

/// The small transfers of one buffer since its last other use.
#[derive(Default)]
struct Rows {
    by_direction: BTreeMap<Direction, Vec<CommandIndex>>,
    last_direction: Option<Direction>,
    /// How often the direction changed. Pieces that take turns may depend on each other.
    turns: usize,
}

#[derive(Default)]
struct Group {
    transfers: Vec<CommandIndex>,
    kept: Vec<CommandIndex>,
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let small =
        |command| if model.bytes(command) < SMALL_BYTES { model.transfer(command) } else { None };
    let small_count = model.transfers.iter().filter_map(|transfer| small(transfer.command)).count();
    if small_count < MIN_SMALL_TRANSFERS {
        return Vec::new();
    }
    let mut open = BTreeMap::<(DeviceIndex, Option<MemoryIndex>), Rows>::new();
    let mut groups = BTreeMap::<(FixKind, Standing), Group>::new();
    for &command in &model.commands {
        let accesses = &model.run.operation(command).accesses;
        if let Some(transfer) = small(command) {
            let root = accesses.first().map(|access| access.root);
            let rows = open.entry((transfer.device, root)).or_default();
            rows.by_direction.entry(transfer.direction).or_default().push(command);
            let last = rows.last_direction.replace(transfer.direction);
            rows.turns += usize::from(last.is_some_and(|last| last != transfer.direction));
            continue;
        }
        let mut ended = Vec::new();
        if let Some(device) = model.kernel_device(command) {
            let of_device = (device, None)..=(device, Some(MemoryIndex(u32::MAX)));
            ended.extend(open.extract_if(of_device, |_, _| true));
        }
        for access in accesses {
            let keys = model.catalog.devices.indexes().map(|device| (device, Some(access.root)));
            ended.extend(keys.filter_map(|key| open.remove_entry(&key)));
        }
        for (_, rows) in ended {
            close(model, rows, &mut groups);
        }
    }
    for rows in open.into_values() {
        close(model, rows, &mut groups);
    }
    groups.retain(|_, group| group.transfers.len() >= MIN_SMALL_TRANSFERS);
    let fixes = groups.into_iter().map(|((kind, standing), Group { transfers, kept })| Fix {
        conditions: (kind == FixKind::BatchTransfers)
            .then_some(Condition::PiecesIndependent)
            .into_iter()
            .collect(),
        standing,
        ..Fix::new(kind, Cause::SmallTransfers { kept }, transfers.into_iter().collect())
    });
    fixes.collect()
}

fn close(model: &Model, rows: Rows, groups: &mut BTreeMap<(FixKind, Standing), Group>) {
    for row in rows.by_direction.into_values() {
        if row.len() < MIN_TRANSFERS_IN_ROW {
            let scattered =
                groups.entry((FixKind::BatchTransfers, Standing::Doubtful)).or_default();
            scattered.transfers.extend(row);
            continue;
        }
        let kind = if rows.turns > 1 { FixKind::BatchTransfers } else { way_to_merge(model, &row) };
        let group = groups.entry((kind, Standing::BySaving)).or_default();
        group.kept.extend(row.last());
        group.transfers.extend(row);
    }
}

/// One write over pieces with gaps between them would overwrite the gaps.
fn way_to_merge(model: &Model, row: &[CommandIndex]) -> FixKind {
    let pieces = row.iter().map(|&transfer| match &*model.run.operation(transfer).accesses {
        [access] if access.rect.is_none() => Some(access.extent()),
        _ => None,
    });
    let Some(mut pieces) = pieces.collect::<Option<Vec<Range<u64>>>>() else {
        return FixKind::BatchTransfers;
    };
    pieces.sort_by_key(|piece| piece.start);
    let neighbours = || pieces.iter().tuple_windows::<(_, _)>();
    if neighbours().all(|(piece, next)| piece.end == next.start) {
        return FixKind::MergeTransfers;
    }
    let is_regular = pieces.iter().map(|piece| piece.end - piece.start).all_equal()
        && neighbours().map(|(piece, next)| next.start - piece.start).all_equal()
        && pieces[0].end < pieces[1].start;
    if is_regular { FixKind::RectangularTransfer } else { FixKind::BatchTransfers }
}
