//! Counts and times by OpenCL function.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::trace::run::{Role, Run};

const POLL: &str = "clGetEventInfo";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct FunctionTotals {
    pub count: u64,
    /// A sum over all threads. A run of status polls counts whole, with the moments between them.
    /// The time of calls that a budget only counted is estimated.
    pub total_ns: i64,
    /// Of the calls that were timed one by one, as those in a run of polls are not.
    pub max_ns: i64,
}

impl FunctionTotals {
    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }
}

/// Returns how many calls count for the run's span, with the callbacks and those that were folded.
pub(super) fn add(functions: &mut BTreeMap<Arc<str>, FunctionTotals>, run: &Run) -> u64 {
    let mut by_site = run.sites.map(|_| FunctionTotals::default());
    for call in run.calls.iter().filter(|call| run.owns(call.begin_ns)) {
        let ns = call.span().duration_ns();
        by_site[call.site].add(FunctionTotals { count: 1, total_ns: ns, max_ns: ns });
    }
    let mut call_count = 0u64;
    let mut add = |function: &Arc<str>, more: FunctionTotals| {
        call_count = call_count.saturating_add(more.count);
        functions.entry(function.clone()).or_default().add(more);
    };
    let mut callback_count = 0;
    for (site, &totals) in run.sites.iter().zip(by_site.iter()) {
        if site.role == Role::Callback {
            callback_count += totals.count;
        } else if totals.count > 0 {
            add(&site.function, totals);
        }
    }
    for folded in run.catalog.folded_calls(run.span) {
        let totals = FunctionTotals { count: folded.count, total_ns: folded.total_ns, max_ns: 0 };
        add(&folded.function, totals);
    }
    let poll = Arc::from(POLL);
    for thread in run.catalog.threads.indexes() {
        for polls in run.catalog.polls_touching(thread, run.span) {
            if run.owns(polls.span.start_ns) {
                let total_ns = polls.span.duration_ns();
                add(&poll, FunctionTotals { count: polls.count, total_ns, max_ns: 0 });
            }
        }
    }
    call_count.saturating_add(callback_count)
}
