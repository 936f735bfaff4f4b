//! What is kept of one rank, and how its times are made comparable with the others'.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::median;
use crate::base::span::Span;
use crate::base::table::ProcessIndex;
use crate::base::units;
use crate::findings::finding::Severity;
use crate::report::Report;
use crate::thresholds::{RANK_STEP_SLACK, RANK_STEP_SLACK_SHARE};
use crate::totals::time_use::{Part, TimeSplit};

/// The parts in which a rank may only be waiting for the others.
const OUTSIDE_OPENCL: [Part; 3] = [Part::Running, Part::Sleeping, Part::Host];

/// All its text is printable.
#[derive(Clone, Debug)]
pub struct Rank {
    pub number: u32,
    pub process: ProcessIndex,
    pub pid: u32,
    pub host: String,
    /// The names of the devices that it used.
    pub device: String,
    /// `None` where nothing repeats.
    pub step_count: Option<u64>,
    /// Its loop; or where nothing repeats, all between start-up and shutdown.
    pub main: TimeSplit,
    pub is_estimated: bool,
    /// How much of `main` it ran inside MPI, estimated from samples. `None` without any.
    pub in_mpi_ns: Option<i64>,
    /// The largest standard error that so few samples can have.
    pub(super) mpi_error_ns: f64,
    /// From its first call to its last, on the wall clock.
    pub(super) alive: Span,
    pub(super) kernels: BTreeMap<String, KernelWork>,
    pub(super) transfer_bytes: u64,
    /// The rule and the title of each of its own warnings about speed.
    pub(super) warnings: Vec<(&'static str, &'static str)>,
    /// Where most of its time on the host goes, as in `in decode (video.c:80)`.
    pub(super) host_place: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KernelWork {
    pub count: u64,
    pub total_ns: i64,
    /// Of its most frequent launch.
    pub work_items: u64,
}

impl Rank {
    pub(super) fn new(number: u32, process: ProcessIndex, report: &Report) -> Self {
        let Report { catalog, totals, time_use, .. } = report;
        let only_process = &catalog.processes[ProcessIndex(0)];
        let used = totals.devices.entries().filter(|(_, device)| device.commands > 0);
        let names = used.map(|(at, _)| units::shortened(catalog.devices[at].info.name.trim(), 40));
        let kernels = totals.kernels.iter().map(|(name, kernel)| {
            let sizes = report.totals.launches_of(name).flat_map(|(_, launches)| launches.sizes());
            let global = sizes.max_by_key(|&(_, count)| count).map(|(size, _)| &size.global);
            let work = KernelWork {
                count: kernel.count,
                total_ns: kernel.total_ns().unwrap_or(0),
                work_items: global.into_iter().flatten().copied().fold(1, u64::saturating_mul),
            };
            (catalog.kernel_name_label(name), work)
        });
        let warnings = report
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Warning && finding.is_about_speed);
        let share_in_mpi = totals.host.as_ref().map(|host| host.functions.share_in_mpi(catalog));
        let samples = totals.host.as_ref().map_or(0, |host| host.functions.sample_count());
        let running_ns = time_use.main[Part::Running] as f64;
        let bytes = totals.transfers.values().map(|transfers| transfers.bytes);
        let origin_ns = only_process.wall_origin_ns();
        Self {
            number,
            process,
            pid: only_process.info.pid,
            host: units::shortened(&only_process.info.host, 40),
            device: names.sorted().dedup().join(", "),
            step_count: time_use.steps.as_ref().map(|steps| steps.count),
            main: time_use.main,
            is_estimated: time_use.main_is_estimated,
            in_mpi_ns: share_in_mpi.map(|share| (share * running_ns) as i64),
            mpi_error_ns: running_ns / 2.0 / (samples.max(1) as f64).sqrt(),
            alive: Span::new(origin_ns, origin_ns.saturating_add(report.trace_duration_ns)),
            kernels: kernels.collect(),
            transfer_bytes: bytes.fold(0, u64::saturating_add),
            warnings: warnings.map(|finding| (finding.rule, finding.title)).collect(),
            host_place: time_use.host_places.first().map(|place| place.phrase.clone()),
        }
    }

    pub fn outside_opencl_ns(&self) -> i64 {
        OUTSIDE_OPENCL.iter().map(|&part| self.main[part]).sum()
    }

    pub(super) fn ran_like(&self, usual_steps: u64) -> bool {
        let slack = RANK_STEP_SLACK + (RANK_STEP_SLACK_SHARE * usual_steps as f64) as u64;
        self.step_count.is_some_and(|steps| steps.abs_diff(usual_steps) <= slack)
    }

    /// Its times for the usual number of steps, unless it really made more or fewer.
    pub(super) fn times(&self, usual_steps: Option<u64>) -> Times {
        let counts = usual_steps.filter(|&usual| self.ran_like(usual)).zip(self.step_count);
        let factor = counts.map_or(1.0, |(usual, steps)| usual as f64 / steps.max(1) as f64);
        let scaled = |ns: i64| (ns as f64 * factor) as i64;
        Times {
            parts: self.main.scaled_to(scaled(self.main.total_ns())),
            in_mpi_ns: scaled(self.in_mpi_ns.unwrap_or(0)),
        }
    }
}

/// `None` where most ranks have no loop.
pub(super) fn usual_steps(all: &[Rank]) -> Option<u64> {
    let count = median(all.iter().map(|rank| rank.step_count.unwrap_or(0) as i64));
    (count > 0).then_some(count as u64)
}

/// None of them includes what tracing added.
pub(super) struct Times {
    parts: TimeSplit,
    in_mpi_ns: i64,
}

impl Times {
    pub fn total_ns(&self) -> i64 {
        self.parts.untraced_ns()
    }

    pub fn in_opencl_ns(&self) -> i64 {
        self.total_ns() - OUTSIDE_OPENCL.iter().map(|&part| self.parts[part]).sum::<i64>()
    }

    pub fn outside_mpi_ns(&self) -> i64 {
        self.total_ns() - self.in_mpi_ns
    }

    /// Without the time in MPI.
    pub fn part_ns(&self, part: Part) -> i64 {
        match part {
            Part::Tracing => 0,
            Part::Running => self.parts[part] - self.in_mpi_ns,
            _ => self.parts[part],
        }
    }
}
