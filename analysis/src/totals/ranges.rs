//! Sums by the name of an NVTX range. A range includes those inside it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::trace::run::{Class, Command, Outcome, Run};

/// The summed device time of some commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkTotals {
    pub count: u64,
    /// Some have an estimated time, or none.
    pub is_estimated: bool,
    timed_count: u64,
    sum_ns: i64,
}

impl WorkTotals {
    /// `None` where there are commands, and none has a time.
    pub fn total_ns(&self) -> Option<i64> {
        (self.count == 0 || self.timed_count > 0).then_some(self.sum_ns)
    }

    fn add(&mut self, command: &Command) {
        self.count += 1;
        self.is_estimated |= command.outcome != Outcome::Timed;
        self.timed_count += u64::from(command.span().is_some());
        self.sum_ns = self.sum_ns.saturating_add(command.known_duration_ns());
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RangeTotals {
    pub count: u64,
    /// On the host, between the trace's first call and its last.
    pub total_ns: i64,
    /// Of the commands that were enqueued in it, whenever they ran.
    pub kernels: WorkTotals,
    pub transfers: WorkTotals,
}

pub(super) fn add(totals: &mut BTreeMap<Arc<str>, RangeTotals>, run: &Run) {
    let all = run.catalog.ranges();
    if all.is_empty() {
        return;
    }
    let begun = &all[..all.partition_point(|range| range.span.start_ns <= run.span.end_ns)];
    for range in begun.iter().filter(|range| !range.is_mark) {
        let is_new = run.owns(range.span.start_ns);
        let inside_ns = range.span.clip(run.span).duration_ns();
        if is_new || inside_ns > 0 {
            let totals = totals.entry(range.name.clone()).or_default();
            totals.count += u64::from(is_new);
            totals.total_ns = totals.total_ns.saturating_add(inside_ns);
        }
    }
    let mut names = Vec::new();
    for (index, command) in run.commands.entries() {
        let is_work = matches!(command.class, Class::Kernel | Class::Transfer(_));
        if !is_work || run.operation(index).forwarded || !run.owns_command(index) {
            continue;
        }
        let around =
            run.catalog.ranges_at(run.site(command.call).thread, run.call_of(index).begin_ns);
        names.clear();
        for name in around.map(|range| &range.name) {
            // A range may lie inside another of its name.
            if names.contains(&name) {
                continue;
            }
            names.push(name);
            let totals = totals.entry(name.clone()).or_default();
            if command.class == Class::Kernel {
                totals.kernels.add(command);
            } else {
                totals.transfers.add(command);
            }
        }
    }
}
