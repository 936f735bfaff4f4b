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

pub(super) fn add(functions: &mut BTreeMap<Arc<str>, FunctionTotals>, run: &Run) {
    let mut by_site = run.sites.map(|_| FunctionTotals::default());
    for call in run.calls.iter().filter(|call| run.owns(call.begin_ns)) {
        let ns = call.span().duration_ns();
        by_site[call.site].add(FunctionTotals { count: 1, total_ns: ns, max_ns: ns });
    }
    for (site, &own) in run.sites.iter().zip(by_site.iter()) {
        if own.count > 0 && site.role != Role::Callback {
            functions.entry(site.function.clone()).or_default().add(own);
        }
    }
    for folded in run.catalog.folded_calls(run.span) {
        let own = FunctionTotals { count: folded.count, total_ns: folded.total_ns, max_ns: 0 };
        functions.entry(folded.function.clone()).or_default().add(own);
    }
    let polls =
        run.catalog.threads.indexes().flat_map(|own| run.catalog.polls_touching(own, run.span));
    for polls in polls.filter(|polls| run.owns(polls.span.start_ns)) {
        let own =
            FunctionTotals { count: polls.count, total_ns: polls.span.duration_ns(), max_ns: 0 };
        functions.entry(POLL.into()).or_default().add(own);
    }
}
