//! How long the host ran and slept between its calls, and in which functions it ran.

use crate::base::span::SpanSet;
use crate::model::host_states::HostStates;
use crate::trace::catalog::HostFunctions;
use crate::trace::run::Run;

#[derive(Clone, Debug, Default)]
pub struct HostTotals {
    /// While any thread ran the program's own code.
    pub running_ns: i64,
    /// While a thread slept, and none ran or was in OpenCL.
    pub sleeping_ns: i64,
    pub functions: HostFunctions,
}

/// The totals stay `None` in a trace without `--host`.
pub(super) fn add(totals: &mut Option<HostTotals>, run: &Run) {
    let states = |thread| Some((thread, HostStates::of(run, thread)?));
    let threads = Vec::from_iter(run.catalog.threads.indexes().filter_map(states));
    if threads.is_empty() {
        return;
    }
    let of_any = |state: fn(&HostStates) -> &SpanSet| {
        SpanSet::from_iter(threads.iter().flat_map(|(_, states)| state(states).spans()).copied())
    };
    let totals = totals.get_or_insert_default();
    let running = of_any(|states| &states.running);
    totals.running_ns += running.total_ns();
    totals.sleeping_ns += of_any(|states| &states.sleeping)
        .without(&running)
        .without(&of_any(|states| &states.in_opencl))
        .total_ns();
    for (thread, states) in &threads {
        // A sample may lie where the sleep of its pause was assumed to be.
        for pause in states.in_opencl.gaps(run.span) {
            totals.functions.add(&run.catalog, *thread, pause);
        }
    }
}
