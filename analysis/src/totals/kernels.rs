//! Counts and times by kernel name.

use std::sync::{Arc, LazyLock};

use clscope_format::CommandKind;

use super::durations::Durations;
use super::margins::widened_ns;
use crate::base::table::CommandIndex;
use crate::trace::run::{Operation, Outcome, Run};

#[derive(Clone, Debug, Default)]
pub struct KernelTotals {
    pub count: u64,
    /// Launches with no time, which the total leaves out.
    pub untimed_count: u64,
    /// Launches whose time in the total is estimated from sampled repeats.
    pub estimated_count: u64,
    sum_ns: i64,
    margin_ns: Option<i64>,
    measured: Durations,
    estimated: Durations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchTime {
    pub ns: i64,
    pub is_estimated: bool,
}

impl KernelTotals {
    /// Its time counts for the spread once these totals are merged into others.
    #[inline]
    pub(super) fn add(&mut self, run: &Run, index: CommandIndex) {
        let command = &run.commands[index];
        let duration_ns = command.known_duration_ns();
        self.count += 1;
        self.sum_ns = self.sum_ns.saturating_add(duration_ns);
        match command.outcome {
            Outcome::Timed => self.measured.push(duration_ns),
            Outcome::Estimated => {
                self.estimated_count += 1;
                self.estimated.push(duration_ns);
                self.add_margin(run.margin_ns(index));
            }
            Outcome::Untimed(_) | Outcome::Unfinished => self.untimed_count += 1,
        }
    }

    pub(super) fn merge(&mut self, other: &mut Self) {
        self.count += other.count;
        self.untimed_count += other.untimed_count;
        self.estimated_count += other.estimated_count;
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
        self.add_margin(other.margin_ns);
        other.measured.flush();
        self.measured.merge(&other.measured);
        other.estimated.flush();
        self.estimated.merge(&other.estimated);
    }

    fn add_margin(&mut self, more_ns: Option<i64>) {
        if let Some(more_ns) = more_ns {
            self.margin_ns = Some(more_ns.saturating_add(self.margin_ns.unwrap_or(0)));
        }
    }

    pub fn total_ns(&self) -> Option<i64> {
        (self.count > self.untimed_count).then_some(self.sum_ns)
    }

    /// Half the width of the 95% interval around a total that holds estimates.
    pub fn margin_ns(&self) -> Option<i64> {
        Some(widened_ns(self.margin_ns?, self.sum_ns))
    }

    /// Each time that a measured launch took, and how many did.
    pub(crate) fn measured_ns(&self) -> impl Iterator<Item = (i64, u64)> + Clone {
        self.measured.counts()
    }

    /// The least, the median and the most, of the measured launches.
    pub fn spread_ns(&self) -> Option<[i64; 3]> {
        self.measured.spread_ns()
    }

    /// The least, the median and the most, of the launches in the total. One estimate says little, so the
    /// extremes are measured ones unless the median or the mean lies beyond them.
    pub fn spread_with_estimates(&self) -> Option<[LaunchTime; 3]> {
        let mut all = self.measured.clone();
        all.merge(&self.estimated);
        let [_, median_ns, _] = all.spread_ns()?;
        let mean_ns = self.sum_ns / (self.count - self.untimed_count) as i64;
        let measured_ns = self.spread_ns().map(|[least_ns, _, most_ns]| [least_ns, most_ns]);
        let extremes_ns = measured_ns.into_iter().flatten();
        let extreme = |pick: fn(i64, i64) -> i64| {
            let ns = extremes_ns.clone().fold(pick(median_ns, mean_ns), pick);
            LaunchTime { ns, is_estimated: !extremes_ns.clone().any(|seen_ns| seen_ns == ns) }
        };
        let median = LaunchTime { ns: median_ns, is_estimated: self.estimated_count > 0 };
        Some([extreme(i64::min), median, extreme(i64::max)])
    }
}

/// The name under which a command counts as a kernel, if it does.
pub(super) fn name_of<'a>(run: &'a Run, operation: &Operation) -> Option<&'a Arc<str>> {
    static NAMELESS: LazyLock<[Arc<str>; 3]> = LazyLock::new(|| {
        ["(unknown kernel)", "(native kernel)", "(command buffer)"].map(Arc::from)
    });
    if operation.forwarded {
        return None;
    }
    match (operation.launch, operation.kind) {
        (Some(launch), _) => Some(&run.catalog.kernels[launch.kernel].name),
        (_, CommandKind::Kernel) => Some(&NAMELESS[0]),
        (_, CommandKind::NativeKernel) => Some(&NAMELESS[1]),
        (_, CommandKind::CommandBuffer) => Some(&NAMELESS[2]),
        _ => None,
    }
}

impl Run {
    /// The name under which [`super::Totals::kernels`] counts such a command, if it does.
    pub fn kernel_name(&self, operation: &Operation) -> Option<&str> {
        name_of(self, operation).map(|name| &**name)
    }
}
