//! How many bytes went from where to where.

use std::collections::{BTreeMap, BTreeSet};

use super::{counted_inferred, counted_transfers};
use crate::model::analysis::Analysis;
use crate::model::residency::Place;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    pub bytes: u64,
    /// The part of `bytes` that no event shows.
    pub inferred_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Matrix {
    /// Those that sent or received anything, the host first.
    pub places: Vec<Place>,
    /// By source and target. A copy within a device has it as both.
    pub flows: BTreeMap<(Place, Place), Flow>,
}

impl Matrix {
    pub(super) fn of(analysis: &Analysis) -> Self {
        let run = &*analysis.run;
        let mut flows = BTreeMap::<_, Flow>::new();
        let mut add = |route, bytes: u64, inferred_bytes: u64| {
            let flow = flows.entry(route).or_default();
            flow.bytes = flow.bytes.saturating_add(bytes);
            flow.inferred_bytes = flow.inferred_bytes.saturating_add(inferred_bytes);
        };
        for (index, direction) in counted_transfers(analysis) {
            let operation = run.operation(index);
            let Some(route) = super::moves::ends(analysis, index, direction) else { continue };
            add(route, operation.bytes.unwrap_or(0), 0);
        }
        for moved in counted_inferred(analysis) {
            add((moved.from, moved.to), moved.bytes, moved.bytes);
        }
        let places: BTreeSet<_> = flows.keys().flat_map(|&(from, to)| [from, to]).collect();
        Self { places: places.into_iter().collect(), flows }
    }
}
