//! The host's side of transfers: which bytes they use, and which transfer used those last.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_format::{CommandKind, Rect};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::table::{CommandIndex, ProcessIndex};
use crate::trace::run::Run;

pub(crate) fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// The host memory that a read, a write, a map or an unmap uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostBytes {
    pub process: ProcessIndex,
    /// Where the rows have gaps, only the start is a true address, and the length counts the bytes moved.
    pub addresses: Range<u64>,
    /// The length and the layout of the rows, where they have gaps.
    pub rows: Option<(u64, Rect)>,
}

impl HostBytes {
    /// `None` for a command that uses no host memory.
    pub fn of(run: &Run, command: CommandIndex) -> Option<Self> {
        let addresses = run.operation(command).host_range().filter(|range| !range.is_empty())?;
        let process = run.process_of(command);
        Some(Self { process, addresses, rows: run.catalog.host_rows(process, run.id(command)) })
    }

    pub fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// Whether the two may have a byte in common.
    pub fn may_meet(&self, other: &Self) -> bool {
        self.process == other.process && overlap(&self.addresses, &other.addresses)
    }

    /// How many bytes the two certainly have in common. Rows with gaps can interleave, and so count
    /// only where both have the very same rows.
    pub fn shared_bytes(&self, other: &Self) -> u64 {
        let are_solid = self.rows.is_none() && other.rows.is_none();
        if !self.may_meet(other) || !(are_solid || self == other) {
            return 0;
        }
        let start = self.addresses.start.max(other.addresses.start);
        self.addresses.end.min(other.addresses.end) - start
    }
}

/// The last use of each stretch of host memory. A new use displaces those that it covers, and keeps
/// only the uncovered parts of the others.
pub(crate) struct HostMap<T> {
    /// By process and first address, with the end address. No two stretches overlap.
    stretches: BTreeMap<(ProcessIndex, u64), (u64, T)>,
}

impl<T> Default for HostMap<T> {
    fn default() -> Self {
        Self { stretches: BTreeMap::new() }
    }
}

impl<T: Clone> HostMap<T> {
    /// The last uses of any of these bytes, from the highest address down.
    pub fn under(&self, bytes: &HostBytes) -> impl Iterator<Item = &T> + use<'_, T> {
        self.stretches_under(bytes).map(|(_, (_, last_use))| last_use)
    }

    /// Likewise, from the lowest address up.
    pub fn under_mut(&mut self, bytes: &HostBytes) -> impl Iterator<Item = &mut T> {
        let first = self.stretches_under(bytes).last().map(|(&(_, start), _)| start);
        let start = first.unwrap_or(bytes.addresses.end);
        let keys = (bytes.process, start)..(bytes.process, bytes.addresses.end);
        self.stretches.range_mut(keys).map(|(_, (_, last_use))| last_use)
    }

    /// One for each stretch, so a use that another has split comes twice.
    pub fn values_mut(&mut self) -> impl ExactSizeIterator<Item = &mut T> {
        self.stretches.values_mut().map(|(_, last_use)| last_use)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.stretches.retain(|_, (_, last_use)| keep(last_use));
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    fn stretches_under(
        &self,
        bytes: &HostBytes,
    ) -> impl Iterator<Item = (&(ProcessIndex, u64), &(u64, T))> + use<'_, T> {
        let Range { start, end } = bytes.addresses;
        let process = bytes.process;
        let below_end = self.stretches.range(..(process, end)).rev();
        below_end
            .take_while(move |(key, (stretch_end, _))| key.0 == process && *stretch_end > start)
    }

    pub fn insert(&mut self, bytes: &HostBytes, new_use: T) {
        let key = (bytes.process, bytes.addresses.start);
        let end = bytes.addresses.end;
        // Most programs use the very same array again.
        if let Some(stretch) = self.stretches.get_mut(&key).filter(|stretch| stretch.0 == end) {
            stretch.1 = new_use;
            return;
        }
        self.remove(bytes);
        self.stretches.insert(key, (end, new_use));
    }

    pub fn remove(&mut self, bytes: &HostBytes) {
        let Range { start, end } = bytes.addresses;
        let keys = Vec::from_iter(self.stretches_under(bytes).map(|(&key, _)| key));
        for (process, old_start) in keys {
            let Some((old_end, old_use)) = self.stretches.remove(&(process, old_start)) else {
                continue;
            };
            if old_start < start {
                self.stretches.insert((process, old_start), (start, old_use.clone()));
            }
            if old_end > end {
                self.stretches.insert((process, end), (old_end, old_use));
            }
        }
    }
}

/// For each transfer of a run, the earlier ones that used its host memory.
#[derive(Default)]
pub(crate) struct HostHistory {
    previous: FxHashMap<CommandIndex, Vec<CommandIndex>>,
    filled_by: FxHashMap<CommandIndex, Vec<CommandIndex>>,
}

impl HostHistory {
    /// A transfer that gathers more pieces is linked to only this many of them.
    const MAX_LINKS: usize = 64;

    /// `commands` come in the order that the program guarantees.
    pub fn of(run: &Run, commands: impl Iterator<Item = CommandIndex>) -> Self {
        let mut history = Self::default();
        let mut last_uses = HostMap::default();
        let mut last_fills = HostMap::default();
        for command in commands {
            let Some(bytes) = HostBytes::of(run, command) else { continue };
            let links = |map: &HostMap<CommandIndex>| {
                map.under(&bytes).take(Self::MAX_LINKS).copied().sorted().dedup().collect()
            };
            history.previous.insert(command, links(&last_uses));
            match run.operation(command).kind {
                CommandKind::Read | CommandKind::Map => last_fills.insert(&bytes, command),
                _ => _ = history.filled_by.insert(command, links(&last_fills)),
            }
            last_uses.insert(&bytes, command);
        }
        history
    }

    /// The transfers, either way, that last used any of this one's host memory.
    pub fn previous(&self, transfer: CommandIndex) -> &[CommandIndex] {
        self.previous.get(&transfer).map_or(&[], Vec::as_slice)
    }

    /// The reads and maps that last filled any of the host memory that this upload sends.
    pub fn filled_by(&self, upload: CommandIndex) -> &[CommandIndex] {
        self.filled_by.get(&upload).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(addresses: Range<u64>) -> HostBytes {
        HostBytes { process: ProcessIndex(0), addresses, rows: None }
    }

    #[test]
    fn a_new_use_displaces_only_the_bytes_that_it_covers() {
        let mut map = HostMap::default();
        map.insert(&bytes(0..100), "whole");
        map.insert(&bytes(40..60), "middle");
        let under = |addresses| Vec::from_iter(map.under(&bytes(addresses)).copied());
        assert_eq!(under(45..50), ["middle"]);
        assert_eq!(under(30..70), ["whole", "middle", "whole"]);
        assert_eq!(under(100..200), [""; 0]);
    }
}
