//! The sums by function, by range and by kernel and device, and those of the host and of redundancy.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Totals;
use super::functions::{self, FunctionTotals};
use super::launches::{self, LaunchTotals, Launches};
use super::ranges::{self, RangeTotals};
use super::redundancy::{Redundancy, RunningRedundancy};
use crate::base::table::DeviceIndex;
use crate::model::analysis::Analysis;
use crate::trace::run::Direction;

#[derive(Clone, Debug, Default)]
pub(super) struct Breakdown {
    functions: BTreeMap<Arc<str>, FunctionTotals>,
    ranges: BTreeMap<Arc<str>, RangeTotals>,
    launches: Launches,
    /// `None` without fingerprints.
    redundancy: Option<RunningRedundancy>,
}

impl Breakdown {
    pub fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        functions::add(&mut self.functions, run);
        ranges::add(&mut self.ranges, run);
        launches::add(&mut self.launches, run);
        if run.catalog.has_fingerprints() {
            self.redundancy.get_or_insert_default().add(analysis);
        }
    }
}

fn by_falling<T>(all: &BTreeMap<Arc<str>, T>, time_ns: fn(&T) -> i64) -> Vec<(&str, &T)> {
    let mut all = Vec::from_iter(all.iter().map(|(name, own)| (&**name, own)));
    all.sort_by_key(|(_, own)| Reverse(time_ns(own)));
    all
}

impl Totals {
    /// The OpenCL functions, by falling total time.
    pub fn functions_by_time(&self) -> Vec<(&str, &FunctionTotals)> {
        by_falling(&self.breakdown.functions, |own| own.total_ns)
    }

    /// The names of the NVTX ranges, by falling total time.
    pub fn ranges_by_time(&self) -> Vec<(&str, &RangeTotals)> {
        by_falling(&self.breakdown.ranges, |own| own.total_ns)
    }

    /// The launches of one of [`Self::kernels`] on each device that ran any.
    pub fn launches_of(&self, name: &str) -> impl Iterator<Item = (DeviceIndex, &LaunchTotals)> {
        self.breakdown.launches.get(name).into_iter().flatten().map(|(&device, own)| (device, own))
    }

    /// `None` in a trace without fingerprints.
    pub fn redundancy(&self, direction: Direction) -> Option<Redundancy> {
        Some(self.breakdown.redundancy.as_ref()?.by_direction[direction as usize])
    }
}
