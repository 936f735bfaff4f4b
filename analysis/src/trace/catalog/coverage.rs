//! What the recorder knew that it could not see, and what its calls and facts have no place for.
//!
//! It is read when the trace opens, so that no answer that rests on it depends on the span that is
//! loaded.

use std::collections::BTreeSet;

use clscope_format::{BuildInputs, Hole, HostRows, ObjectId, Rect, UnitClusters, UnseenFunction};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::source::Source;
use super::{Catalog, Process};
use crate::base::span::Span;
use crate::base::table::{DeviceIndex, ProcessIndex};
use crate::base::units;

/// Times are as in the file.
#[derive(Debug, Default)]
pub(super) struct Coverage {
    unseen_functions: BTreeSet<String>,
    /// Sorted.
    holes_ns: Vec<u64>,
    /// By the command's id.
    host_rows: FxHashMap<u64, (u64, Rect)>,
    /// By the time at which the build began.
    build_inputs: FxHashMap<u64, Option<u64>>,
    units_per_cluster: FxHashMap<ObjectId, u32>,
}

impl Coverage {
    pub fn read(source: &Source) -> Self {
        let unseen = source.evidence().map(|UnseenFunction { name }| units::shortened(&name, 80));
        let host_rows = source.evidence().filter_map(|rows: HostRows| {
            Some((source.command_id(rows.command)?, (rows.row_bytes, rows.rect)))
        });
        let inputs = source.records::<BuildInputs>();
        let clusters = source.evidence::<UnitClusters>();
        Self {
            unseen_functions: unseen.collect(),
            holes_ns: source.records::<Hole>().map(|hole| hole.begin_ns).sorted().collect(),
            host_rows: host_rows.collect(),
            build_inputs: inputs.map(|record| (record.begin_ns, record.evidence.hash)).collect(),
            units_per_cluster: clusters.map(|told| (told.device, told.units_per_cluster)).collect(),
        }
    }
}

impl Process {
    /// The extension functions that it called and the recorder does not know, in printable form.
    pub fn unseen_functions(&self) -> impl Iterator<Item = &str> {
        self.coverage.unseen_functions.iter().map(String::as_str)
    }

    pub(crate) fn has_holes(&self) -> bool {
        !self.coverage.holes_ns.is_empty()
    }

    /// Whether a call in this span may have ordered commands unseen.
    pub(crate) fn has_hole_in(&self, span: Span) -> bool {
        let holes_ns = &self.coverage.holes_ns;
        let next = holes_ns.partition_point(|&ns| ns < self.file_ns(span.start_ns));
        holes_ns.get(next).is_some_and(|&ns| ns <= self.file_ns(span.end_ns))
    }

    /// A hash of the headers and constants of the build that began then; `None` if they are unknown.
    pub(crate) fn build_inputs(&self, begin_ns: i64) -> Option<u64> {
        self.coverage.build_inputs.get(&self.file_ns(begin_ns)).copied().unwrap_or(Some(0))
    }
}

impl Catalog {
    /// The length and the layout of the rows on a transfer's host side, where they have gaps.
    pub(crate) fn host_rows(&self, process: ProcessIndex, command_id: u64) -> Option<(u64, Rect)> {
        self.processes[process].coverage.host_rows.get(&command_id).copied()
    }

    /// How many of the device's compute units share one work-group.
    pub(crate) fn units_per_cluster(&self, index: DeviceIndex) -> u32 {
        /// The most on any of Intel's GPUs. Assuming it never makes a launch look too small.
        const MOST_UNITS_PER_SUB_SLICE: u32 = 16;
        let device = &self.devices[index];
        let info = &device.info;
        let told = self.processes[device.process].coverage.units_per_cluster.get(&info.id);
        let is_intels = info.kind == clscope_format::DeviceKind::Gpu
            && info.vendor.starts_with("Intel")
            && device.platform.is_some_and(|at| self.platforms[at].vendor.starts_with("Intel"));
        told.copied().unwrap_or(if is_intels { MOST_UNITS_PER_SUB_SLICE } else { 1 }).max(1)
    }
}
