//! Tells the transfers in a loop from those that load the input or fetch the result.
//!
//! A transfer is steady if it lies between its device's kernels, or moves the same range the same
//! way as an earlier one.

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use super::context::{Context, Transfer};
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::*;
use crate::totals::overall::Overall;
use crate::trace::run::Access;

/// Past so many different moves outside the kernels, no more are remembered.
const MAX_MOVES: usize = 100_000;

type Move = (CommandKind, DeviceIndex, Box<[Access]>);

/// It serves one pass over the windows of the range.
pub(crate) struct Steadiness {
    kernel_spans: Table<DeviceIndex, Option<Span>>,
    /// The id of the command that first made each move.
    first_ids: FxHashMap<Move, u64>,
}

impl Steadiness {
    pub fn new(overall: &Overall) -> Self {
        let kernel_spans = overall.devices.map(|device| device.kernel_span);
        Self { kernel_spans, first_ids: FxHashMap::default() }
    }

    /// The steady transfers of the next window.
    pub fn of(&mut self, context: &Context) -> Marks {
        let run = context.run;
        let move_outside_kernels = |&Transfer { command, device, .. }: &Transfer| {
            let spans = self.kernel_spans[device].zip(run.commands[command].span());
            let operation = run.operation(command);
            (spans.is_none_or(|(kernels, ran)| ran.clip(kernels).is_empty()))
                .then(|| (operation.kind, device, operation.accesses.clone()))
        };
        for transfer in context.transfers_in_order() {
            if let Some(key) = move_outside_kernels(&transfer)
                && self.first_ids.len() < MAX_MOVES
            {
                self.first_ids.entry(key).or_insert(run.id(transfer.command));
            }
        }
        let is_steady = |transfer: &Transfer| {
            move_outside_kernels(transfer).is_none_or(|key| {
                self.first_ids.get(&key).is_some_and(|&id| id != run.id(transfer.command))
            })
        };
        context.all_transfers().filter(is_steady).map(|transfer| transfer.command).collect()
    }
}
