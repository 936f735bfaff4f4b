//! What crosses the edges of windows. A pass that writes nothing finds it, since a slice is written
//! with its end and with the arrows that leave it.

use clscope_analysis::timeline::{Anchor, Item, Leg, LinkKind};
use clscope_analysis::{DeviceIndex, Span};
use rustc_hash::FxHashMap;

use super::bars;

#[derive(Default)]
pub struct Crossings {
    /// The arrows that will leave each slice for a later window.
    departures: FxHashMap<Anchor, Vec<LinkKind>>,
    /// The ids of those that have left.
    under_way: FxHashMap<(Anchor, LinkKind), Vec<u64>>,
    /// The end of each exposed stretch that starts at an edge.
    exposed_ends_ns: FxHashMap<(DeviceIndex, i64), i64>,
}

impl Crossings {
    /// Notes what reaches this window from earlier ones.
    pub fn survey(&mut self, leg: &Leg) {
        if leg.is_first {
            return;
        }
        let targets = bars::owned(leg).filter_map(|(_, bar)| bar.item());
        for (kind, source) in targets.flat_map(|target| leg.sources(target)) {
            if source.item(&leg.analysis).is_none_or(|item| bars::is_past(leg, item)) {
                self.departures.entry(source).or_default().push(kind);
            }
        }
        let edge_ns = leg.analysis.run.span.start_ns;
        for (device, span) in bars::exposed(leg).filter(|(_, span)| span.start_ns == edge_ns) {
            self.exposed_ends_ns.insert((device, edge_ns), span.end_ns);
        }
    }

    /// Starts the arrows from `item` to later windows. `new_id` numbers each.
    pub fn depart(&mut self, leg: &Leg, item: Item, mut new_id: impl FnMut(LinkKind) -> u64) {
        let Some(source) = Anchor::of(&leg.analysis, item) else { return };
        for kind in self.departures.remove(&source).into_iter().flatten() {
            self.under_way.entry((source, kind)).or_default().push(new_id(kind));
        }
    }

    /// The id of an arrow that left `source`. `None` where that lies outside the export.
    pub fn arrive(&mut self, source: Anchor, kind: LinkKind) -> Option<u64> {
        self.under_way.get_mut(&(source, kind))?.pop()
    }

    /// The whole stretch of exposed time that starts with `span`. `None` for a later piece of one.
    pub fn join_exposed(&mut self, leg: &Leg, device: DeviceIndex, mut span: Span) -> Option<Span> {
        let is_at_edge = !leg.is_first && span.start_ns == leg.analysis.run.span.start_ns;
        if is_at_edge && !self.exposed_ends_ns.contains_key(&(device, span.start_ns)) {
            return None;
        }
        while let Some(end_ns) = self.exposed_ends_ns.remove(&(device, span.end_ns)) {
            span.end_ns = end_ns;
        }
        Some(span)
    }
}
