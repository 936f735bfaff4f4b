//! Who has used some bytes, for the next command that uses them.

use clscope_format::AccessMode;

use super::order::Order;
use crate::base::table::CommandIndex;
use crate::model::effect::Effect;

/// A list of fewer commands is pruned whenever one joins it.
const ALWAYS_PRUNED: usize = 8;

pub(super) type Touch = (CommandIndex, AccessMode);

/// The last writer, and who has read or accumulated since: by index in a window, and by id between.
#[derive(Clone, PartialEq)]
pub(super) struct History<C = CommandIndex> {
    writer: Option<(C, AccessMode)>,
    readers: Vec<C>,
    /// These do not take each other's place as writers do, since they need no order among them.
    accumulators: Vec<C>,
}

impl<C: Copy> History<C> {
    pub const EMPTY: Self = Self { writer: None, readers: Vec::new(), accumulators: Vec::new() };

    /// With each command renamed, and without those that have no new name.
    pub fn filter_map<D>(&self, name: impl Fn(C) -> Option<D>) -> History<D> {
        let renamed =
            |commands: &[C]| commands.iter().filter_map(|&command| name(command)).collect();
        History {
            writer: self.writer.and_then(|(command, mode)| Some((name(command)?, mode))),
            readers: renamed(&self.readers),
            accumulators: renamed(&self.accumulators),
        }
    }

    pub fn commands(&self) -> impl Iterator<Item = C> {
        let others = self.readers.iter().chain(&self.accumulators).copied();
        self.writer.map(|(command, _)| command).into_iter().chain(others)
    }

    pub fn listed(&self) -> usize {
        self.readers.len() + self.accumulators.len()
    }
}

impl History {
    /// Adds a use, and reports each earlier one that nothing puts before it.
    pub fn touch(
        &mut self,
        (command, mode): Touch,
        effect: Effect,
        order: &mut Order,
        report: &mut impl FnMut(Touch),
    ) {
        if let Some(writer @ (earlier, _)) = self.writer
            && !order.precedes(earlier)
        {
            report(writer);
        }
        // The latest comes first, as it is the one that no pruning can have removed.
        let mut check = |earlier: &[CommandIndex], mode| {
            for &earlier in earlier.iter().rev() {
                if order.spend(1) && !order.precedes(earlier) {
                    report((earlier, mode));
                }
            }
        };
        match effect {
            Effect::Reads => {
                check(&self.accumulators, AccessMode::ReadWrite);
                join(&mut self.readers, command, order);
            }
            Effect::Accumulates => {
                check(&self.readers, AccessMode::Read);
                // These pairs are only worth a note, so one is enough.
                check(&self.accumulators[self.accumulators.len().saturating_sub(1)..], mode);
                join(&mut self.accumulators, command, order);
            }
            _ => {
                check(&self.accumulators, AccessMode::ReadWrite);
                check(&self.readers, AccessMode::Read);
                self.accumulators.clear();
                self.readers.clear();
                self.writer = Some((command, mode));
            }
        }
    }
}

/// A command that precedes the newcomer can be forgotten. Pruning only a full list, and then leaving as
/// much room again, keeps many independent commands linear.
fn join(commands: &mut Vec<CommandIndex>, newcomer: CommandIndex, order: &mut Order) {
    if commands.len() < ALWAYS_PRUNED || commands.len() == commands.capacity() {
        commands.retain(|&earlier| !order.precedes_without_search(earlier));
        commands.reserve(commands.len());
    }
    commands.push(newcomer);
}
