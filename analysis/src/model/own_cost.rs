//! What tracing added to a run, and how a replay takes it out again.
//!
//! Under a budget it is measured: timed steps against quiet ones. Otherwise it is estimated from what
//! an event is known to cost each driver. A saving is the difference between two replays that both
//! lack this cost, so no fix is credited with it.

use super::replay::{Cut, Cuts};
use crate::base::hardware::{BLOCKING_EVENT_SHARE, MAX_USUAL_LATENCY_NS};
use crate::base::table::{CallIndex, TableIndex};
use crate::thresholds::MAX_TRACING_SHARE_OF_LAUNCH;
use crate::trace::catalog::{Catalog, TracingCost};
use crate::trace::run::{Operation, Role, Run};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OwnCost {
    pub spent: TracingCost,
    /// What recording calls adds to the time before each command.
    pub calls_per_command_ns: i64,
    /// What timing one command cost, where that was measured.
    pub measured_event_ns: Option<i64>,
    pub is_negligible: bool,
}

impl Operation {
    /// What timing it costs the driver.
    pub(crate) fn event_cost_ns(&self, catalog: &Catalog) -> i64 {
        let share = if self.blocking { BLOCKING_EVENT_SHARE } else { 1.0 };
        (catalog.event_cost_ns(self.queue) as f64 * share) as i64
    }
}

impl OwnCost {
    /// What takes the cost out of a run's calls and commands. `None` where it is negligible.
    pub fn cuts(&self, run: &Run) -> Option<Cuts> {
        if self.is_negligible {
            return None;
        }
        let mut cuts = Cuts::none(run);
        add_own_work(run, &mut cuts);
        let event_costs_ns = run.operations.map(|operation| {
            self.measured_event_ns.unwrap_or(operation.event_cost_ns(&run.catalog))
        });
        for command in run.commands.iter() {
            let cut = cuts.of_call_mut(command.call);
            cut.before_ns += self.calls_per_command_ns;
            if let Some(ran) = command.measured_span() {
                let (cost_ns, call) = (event_costs_ns[command.operation], &run.calls[command.call]);
                // A call that lasted until its command had ended has only the time after that to give.
                let from_ns = if ran.end_ns <= call.end_ns { ran.end_ns } else { call.begin_ns };
                let most_ns = (call.end_ns - from_ns) as f64 * MAX_TRACING_SHARE_OF_LAUNCH;
                cut.call_ns = cost_ns.min(most_ns as i64);
                // An event slows both the call and the command's start. Where the device was waiting
                // for the call, the two follow each other, and share the cost.
                let follows_call = ran.start_ns - call.end_ns < MAX_USUAL_LATENCY_NS;
                cut.lag_ns = if follows_call { cost_ns - cut.call_ns } else { cost_ns };
            }
        }
        Some(cuts)
    }
}

/// Takes the recorder's work on stacks and fingerprints out of the time before the thread's next
/// enqueue or wait.
fn add_own_work(run: &Run, cuts: &mut Cuts) {
    for thread in run.catalog.threads.indexes() {
        let is_step = |&call: &CallIndex| {
            matches!(run.site(call).role, Role::Enqueue(_) | Role::Finish(_) | Role::Wait)
        };
        let mut steps = run.calls_of(thread).map(CallIndex::new).filter(is_step).peekable();
        for work in run.catalog.own_work(thread).overlapping(run.span) {
            while steps.next_if(|&call| run.calls[call].begin_ns < work.end_ns).is_some() {}
            let Some(&call) = steps.peek() else { break };
            let cut = cuts.of_call_mut(call);
            cut.before_ns = cut.before_ns.saturating_add(work.duration_ns()).min(Cut::ALL_NS);
        }
    }
}
