//! The transferred bytes that their destination provably held already.

use crate::base::table::CommandIndex;
use crate::model::analysis::Analysis;
use crate::model::contents::Contents;
use crate::trace::run::{Class, Direction};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Redundancy {
    /// Nothing is known of the other bytes. Under a budget, those are most.
    pub fingerprinted_bytes: u64,
    /// An upload counts block by block. A download counts only whole, since a read that brings
    /// anything new is needed to find out what.
    pub redundant_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RunningRedundancy {
    contents: Contents,
    /// For each of [`Direction::ALL`].
    pub by_direction: [Redundancy; 3],
}

impl RunningRedundancy {
    pub fn add(&mut self, analysis: &Analysis) {
        self.contents.forget_released(&analysis.run);
        each_fingerprinted(&mut self.contents, analysis, |_, direction, more| {
            let total = &mut self.by_direction[direction as usize];
            total.fingerprinted_bytes =
                total.fingerprinted_bytes.saturating_add(more.fingerprinted_bytes);
            total.redundant_bytes = total.redundant_bytes.saturating_add(more.redundant_bytes);
        });
    }
}

/// Hands `take` each transfer of a window that has a fingerprint.
pub(crate) fn each_fingerprinted(
    contents: &mut Contents,
    analysis: &Analysis,
    mut take: impl FnMut(CommandIndex, Direction, Redundancy),
) {
    let run = &*analysis.run;
    for command in analysis.commands_in_order() {
        let held = contents.add(run, command);
        let id = run.id(command);
        let Class::Transfer(direction) = run.class(command) else { continue };
        if run.operation(command).forwarded || run.commands[command].status != 0 {
            continue;
        }
        let Some(blocks) = run.catalog.fingerprint(id).filter(|blocks| !blocks.is_sample) else {
            continue;
        };
        let redundant_bytes = match direction {
            Direction::HostToDevice => held.map_or(0, |held| held.same_bytes),
            _ if run.catalog.brought_nothing_new(id) == Some(true) => blocks.bytes,
            _ => 0,
        };
        take(command, direction, Redundancy { fingerprinted_bytes: blocks.bytes, redundant_bytes });
    }
}
