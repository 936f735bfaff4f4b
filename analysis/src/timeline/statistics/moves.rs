//! Where the data goes: each move of one buffer, and what a step sends over each route.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{counted_inferred, counted_transfers};
use crate::base::span::Span;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::model::analysis::Analysis;
use crate::model::contents::Contents;
use crate::model::residency::Place;
use crate::timeline::{Excerpt, Item};
use crate::totals::each_fingerprinted;
use crate::trace::run::{Direction, Outcome};

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub item: Item,
    pub at_ns: i64,
    pub from: Place,
    pub to: Place,
    pub bytes: u64,
    /// What its destination provably held already. `None` without a fingerprint.
    pub redundant_bytes: Option<u64>,
}

/// What goes from one place to another in a mean step; in the whole run where nothing repeats.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub from: Place,
    pub to: Place,
    pub bytes: u64,
    /// `None` where a transfer has no time.
    pub time_ns: Option<i64>,
    /// Some of it is inferred, or has an estimated time.
    pub is_estimate: bool,
}

/// A copy within a device has it at both ends.
pub(super) fn ends(
    analysis: &Analysis,
    command: CommandIndex,
    direction: Direction,
) -> Option<(Place, Place)> {
    let device = Place::Device(analysis.run.operation(command).device?);
    let source = analysis.residency.source_of_migration(command).map_or(device, Place::Device);
    Some(match direction {
        Direction::HostToDevice => (Place::Host, device),
        Direction::DeviceToHost => (device, Place::Host),
        Direction::DeviceToDevice => (source, device),
    })
}

/// For each transfer that has a fingerprint.
pub(super) fn redundant_bytes(analysis: &Analysis) -> FxHashMap<CommandIndex, u64> {
    let mut all = FxHashMap::default();
    if analysis.run.catalog.has_fingerprints() {
        each_fingerprinted(&mut Contents::default(), analysis, |command, _, proof| {
            all.insert(command, proof.redundant_bytes);
        });
    }
    all
}

impl Excerpt {
    /// In order of time. Those of its sub-buffers count.
    pub fn moves_of(&self, memory: MemoryIndex) -> Vec<Move> {
        let run = self.run();
        let redundant = redundant_bytes(&self.analysis);
        let asked = counted_transfers(&self.analysis).filter_map(|(command, direction)| {
            let operation = run.operation(command);
            operation.accesses.iter().find(|access| access.root == memory)?;
            let (from, to) = ends(&self.analysis, command, direction)?;
            let item = Item::Command(command);
            let at_ns = self.place(item)?.1.span.start_ns;
            let redundant_bytes = redundant.get(&command).copied();
            Some(Move { item, at_ns, from, to, bytes: operation.bytes?, redundant_bytes })
        });
        let inferred = (0..).zip(&self.analysis.residency.transfers);
        let inferred = inferred.filter(|(_, moved)| run.catalog.root_of(moved.memory) == memory);
        let mut moves = Vec::from_iter(asked.chain(inferred.map(|(position, moved)| Move {
            item: Item::Inferred(position),
            at_ns: moved.span.start_ns,
            from: moved.from,
            to: moved.to,
            bytes: moved.bytes,
            redundant_bytes: None,
        })));
        moves.sort_by_key(|moved| moved.at_ns);
        moves
    }

    pub fn routes(&self) -> Vec<Route> {
        let run = self.run();
        let steps = self.report.time_use.steps.as_ref();
        let within = steps.map_or(run.span, |steps| steps.span);
        let count = steps.map_or(1, |steps| steps.count.max(1));
        let mut routes = BTreeMap::new();
        let mut add = |(from, to), at_ns: i64, bytes: u64, ran: Option<Span>, is_estimate: bool| {
            if within.contains(at_ns) {
                let empty = Route { from, to, bytes: 0, time_ns: Some(0), is_estimate };
                let route = routes.entry((from, to)).or_insert(empty);
                route.bytes = route.bytes.saturating_add(bytes);
                route.time_ns =
                    route.time_ns.zip(ran).map(|(ns, ran)| ns.saturating_add(ran.duration_ns()));
                route.is_estimate |= is_estimate;
            }
        };
        for (index, direction) in counted_transfers(&self.analysis) {
            let command = &run.commands[index];
            let operation = run.operation(index);
            if let Some((ends, bytes)) = ends(&self.analysis, index, direction).zip(operation.bytes)
            {
                let is_estimate = command.outcome == Outcome::Estimated;
                add(ends, run.counts_at_ns(index), bytes, command.span(), is_estimate);
            }
        }
        for moved in counted_inferred(&self.analysis) {
            add((moved.from, moved.to), moved.span.start_ns, moved.bytes, Some(moved.span), true);
        }
        let mean = |route: Route| Route {
            bytes: route.bytes.div_ceil(count),
            time_ns: route.time_ns.map(|ns| ns / count as i64),
            ..route
        };
        routes.into_values().map(mean).collect()
    }
}
