//! The sums by function, by range and by kernel and device, and those of redundancy.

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
use crate::trace::run::{Direction, Run};

#[derive(Clone, Debug, Default)]
pub(super) struct Breakdown {
    functions: BTreeMap<Arc<str>, FunctionTotals>,
    ranges: BTreeMap<Arc<str>, RangeTotals>,
    launches: Launches,
    /// `None` without fingerprints.
    redundancy: Option<RunningRedundancy>,
}

impl Breakdown {
    pub fn add_redundancy(&mut self, analysis: &Analysis) {
        if analysis.run.catalog.has_fingerprints() {
            self.redundancy.get_or_insert_default().add(analysis);
        }
    }
}

fn by_falling<T>(all: &BTreeMap<Arc<str>, T>, time_ns: fn(&T) -> i64) -> Vec<(&str, &T)> {
    let mut all = Vec::from_iter(all.iter().map(|(name, totals)| (&**name, totals)));
    all.sort_by_key(|(_, totals)| Reverse(time_ns(totals)));
    all
}

impl Totals {
    /// The same passes also give [`Self::kernels`], and count the recorded calls.
    pub(super) fn add_breakdown(&mut self, run: &Run) {
        let breakdown = &mut self.breakdown;
        rayon::join(
            || launches::add(&mut self.kernels, &mut breakdown.launches, run),
            || {
                let calls = functions::add(&mut breakdown.functions, run);
                self.calls = self.calls.saturating_add(calls);
                ranges::add(&mut breakdown.ranges, run);
            },
        );
    }

    /// The OpenCL functions, by falling total time.
    pub fn functions_by_time(&self) -> Vec<(&str, &FunctionTotals)> {
        by_falling(&self.breakdown.functions, |totals| totals.total_ns)
    }

    /// The names of the NVTX ranges, by falling total time.
    pub fn ranges_by_time(&self) -> Vec<(&str, &RangeTotals)> {
        by_falling(&self.breakdown.ranges, |totals| totals.total_ns)
    }

    /// The launches of one of [`Self::kernels`] on each device that ran any.
    pub fn launches_of(&self, name: &str) -> impl Iterator<Item = (DeviceIndex, &LaunchTotals)> {
        self.breakdown
            .launches
            .get(name)
            .into_iter()
            .flatten()
            .map(|(&device, totals)| (device, totals))
    }

    /// `None` in a trace without fingerprints.
    pub fn redundancy(&self, direction: Direction) -> Option<Redundancy> {
        Some(self.breakdown.redundancy.as_ref()?.by_direction[direction as usize])
    }
}
