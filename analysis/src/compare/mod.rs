//! Why one run of a program takes longer than another, and whether that is more than noise.
//!
//! A [`Diff`] lists what moved (`shifts`), decides whether the runs and their steps compare
//! (`likeness`), splits the change into `causes`, tests it over several runs a side (`significance`),
//! and compares the counts of a `census`, which have no noise (`growth`).

mod causes;
mod census;
mod growth;
mod likeness;
mod pair;
mod profile;
mod shifts;
mod significance;
mod split;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

pub use self::causes::Cause;
use self::causes::Causes;
pub use self::census::Metric;
pub use self::growth::Growth;
pub use self::profile::Profile;
pub use self::shifts::{BufferShift, DeviceShift, FindingShifts, PathShift, Shift, WorkShift};
pub use self::significance::Estimate;
pub use self::verdict::signed_duration;
use crate::report::Report;
use crate::thresholds::{LEADING_CHANGE_SHARE, LEADING_NOISY_CHANGE_SHARE};
use crate::trace::run::Direction;

const MAX_MISMATCHES: usize = 4;

/// How the runs of a changed program differ from earlier runs.
pub struct Diff {
    /// The fastest run of each side. `estimates`, `significant`, `mismatches` and whether a count
    /// grew rest on all runs; everything else describes these two.
    pub reports: [Arc<Report>; 2],
    /// A few printable sentences.
    pub verdict: String,
    /// Why the runs are not comparable, as printable clauses.
    pub mismatches: Vec<String>,
    /// All runs have steps, and those hold like work.
    pub by_step: bool,
    /// What a step takes, or else all the work after the start-up, without the cost of tracing.
    pub unit_ns: [i64; 2],
    /// The causes add up to the change in `duration`.
    pub causes: Vec<Cause>,
    /// Empty for one run against one.
    pub estimates: Vec<Estimate>,
    /// `None` with too few runs.
    pub significant: Option<bool>,
    /// There are too few runs for a test, and their steps vary by more than they differ.
    pub is_noise: bool,
    /// One for each [`Metric`].
    pub growth: Vec<Growth>,
    pub duration: Shift,
    pub critical_path: PathShift,
    pub devices: Vec<DeviceShift>,
    /// The largest change first, as in `buffers`.
    pub kernels: Vec<WorkShift>,
    /// By direction, and by whether the transfers are inferred.
    pub transfers: BTreeMap<(Direction, bool), WorkShift>,
    pub buffers: Vec<BufferShift>,
    pub findings: FindingShifts,
}

impl Diff {
    /// `None` where a side is empty.
    pub fn of(before: &[Profile], after: &[Profile]) -> Option<Self> {
        let first = before.first()?;
        let runs = before.iter().chain(after);
        let by_step = runs.clone().all(|run| likeness::have_like_steps(first, run));
        let mismatches = runs.skip(1).flat_map(|run| likeness::mismatches(first, run));
        let time_ns = |run: &&Profile| match run.steps() {
            Some(steps) if by_step => steps.mean_ns,
            _ => run.duration_ns(),
        };
        let fastest = [before.iter().min_by_key(time_ns)?, after.iter().min_by_key(time_ns)?];
        let reports = fastest.map(|run| &*run.report);

        let estimates = Estimate::all(before, after, by_step);
        let is_tested = estimates.iter().any(|estimate| estimate.interval_percent.is_some());
        let is_noise = by_step && !is_tested && significance::steps_are_within_noise(fastest);

        let Causes { main, around, unit_ns } = Causes::of(fastest, by_step);
        let size_ns =
            |causes: &[Cause]| causes.iter().map(|cause| cause.change_ns as f64).sum::<f64>().abs();
        let leading_share =
            if is_noise { LEADING_NOISY_CHANGE_SHARE } else { LEADING_CHANGE_SHARE };
        let main_leads = fastest[0].working_devices() != fastest[1].working_devices()
            || size_ns(&main) >= size_ns(&around)
            || (unit_ns[1] - unit_ns[0]).abs() >= leading_share * unit_ns[0];

        let growth = |&metric| Growth::of(metric, before, after, fastest, by_step);
        let mut diff = Self {
            reports: fastest.map(|run| Arc::clone(&run.report)),
            verdict: String::new(),
            mismatches: mismatches.unique().take(MAX_MISMATCHES).collect(),
            by_step,
            unit_ns: unit_ns.map(|ns| ns.round() as i64),
            causes: if main_leads { [main, around] } else { [around, main] }.concat(),
            significant: is_tested.then(|| significance::any_change(&estimates).is_some()),
            estimates,
            is_noise,
            growth: Metric::ALL.iter().map(growth).collect(),
            duration: Shift::of(fastest, |run| Some(run.duration_ns())),
            critical_path: shifts::critical_path(reports),
            devices: shifts::devices(reports),
            kernels: shifts::kernels(reports),
            transfers: shifts::transfers(reports),
            buffers: shifts::buffers(fastest, by_step),
            findings: shifts::findings(reports),
        };
        diff.verdict = diff.sentences(fastest, main_leads);
        Some(diff)
    }

    /// The first measure that has risen by more than the limit, and by more than noise.
    pub fn regression(&self, limit_percent: f64) -> Option<&Estimate> {
        significance::first_past(&self.estimates, 1.0, limit_percent)
    }
}
