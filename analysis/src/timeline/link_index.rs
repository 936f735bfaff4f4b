//! The ends of arrows that cannot be read off one command, found once for a run.

use itertools::Itertools;

use super::Item;
use super::data_sources::DataSources;
use crate::base::table::{CallIndex, CommandIndex};
use crate::model::analysis::Analysis;

pub(super) struct LinkIndex {
    /// For each command, the calls that name it among their events.
    pub waiters: Pairs<CommandIndex, CallIndex>,
    /// Where the data of each item goes, and where it comes from.
    pub data_targets: Pairs<Item, Item>,
    pub data_sources: Pairs<Item, Item>,
}

impl LinkIndex {
    pub fn of(analysis: &Analysis) -> Self {
        let run = &*analysis.run;
        let waits = |call| run.awaited_commands(call).map(move |command| (command, call));
        let sources = DataSources::new(run).follow(analysis, &analysis.sequence).into_iter();
        let moves =
            sources.filter_map(|(id, to)| Some((Item::Command(run.command_with_id(id)?), to)));
        let deliveries = (0..).zip(&analysis.residency.transfers).map(|(position, transfer)| {
            (Item::Inferred(position), Item::Command(transfer.command))
        });
        let data_targets = Pairs::new(moves.chain(deliveries));
        Self {
            waiters: Pairs::new(run.calls.indexes().flat_map(waits)),
            data_sources: Pairs::new(data_targets.0.iter().map(|&(from, to)| (to, from))),
            data_targets,
        }
    }
}

/// A multimap as a sorted list, which takes no room beyond its pairs.
pub(super) struct Pairs<K, V>(Vec<(K, V)>);

impl<K: Ord + Copy, V: Ord + Copy> Pairs<K, V> {
    fn new(pairs: impl Iterator<Item = (K, V)>) -> Self {
        Self(pairs.sorted_unstable().collect())
    }

    pub fn get(&self, wanted: K) -> impl Iterator<Item = V> {
        let rest = &self.0[self.0.partition_point(|&(key, _)| key < wanted)..];
        rest.iter().take_while(move |&&(key, _)| key == wanted).map(|&(_, value)| value)
    }
}
