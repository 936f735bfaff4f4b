//! How well a recording kept to its budget.
//!
//! The recorder's account comes from the file's directory, so a trace of any length answers at once. A
//! report has the better figure of its ledger, and puts that in its place.

use clscope_format::{FoldedCalls, Spending, Stretch};

use crate::base::table::{Table, ThreadIndex};
use crate::base::units;
use crate::trace::Trace;
use crate::trace::blocks::Block;
use crate::trace::catalog::TracingCost;

/// How a recording kept to its budget. Of several processes, it is the one that was slowed most.
#[derive(Clone, Debug)]
pub struct BudgetOutcome {
    pub allowed_percent: f64,
    /// The slow-down of the run, or of its loop where that is greater. It is an estimate.
    pub reached_percent: f64,
    pub timed_commands: u64,
    pub bursts: u64,
    /// Where the budget was not met, a printable sentence that says why.
    pub excuse: Option<String>,
}

impl TracingCost {
    /// Completes "mostly for".
    fn largest_cause(self) -> &'static str {
        if self.calls_ns >= self.timing_ns.max(self.own_work_ns) {
            "recording the program's many calls"
        } else if self.timing_ns >= self.own_work_ns {
            "timing whole steps and the first commands of each kind"
        } else {
            "stacks and fingerprints"
        }
    }
}

/// Some time as it was recorded, and the part of it that tracing added.
#[derive(Clone, Copy)]
pub(crate) struct SlowDown {
    pub traced_ns: i64,
    pub added_ns: i64,
}

impl SlowDown {
    fn percent(self) -> f64 {
        100.0 * self.added_ns as f64 / (self.traced_ns - self.added_ns).max(1) as f64
    }
}

impl BudgetOutcome {
    /// The outcome where tracing cost this much of a run. A long start-up must not hide what the loop paid.
    pub(crate) fn at_cost(self, cost: TracingCost, run_ns: i64, looping: Option<SlowDown>) -> Self {
        let run = SlowDown { traced_ns: run_ns, added_ns: cost.total_ns() };
        let (slowed, reached_percent) = match looping {
            Some(looping) if looping.percent() > run.percent() => ("loop", looping.percent()),
            _ => ("run", run.percent()),
        };
        let excuse = (reached_percent > self.allowed_percent).then(|| {
            // A near miss is rounded up, or it would read as the budget itself.
            let reached_percent = (reached_percent * 10.0).ceil() / 10.0;
            format!(
                "The budget of {}% could not be met in the {slowed}, which recording slowed by about \
                 {reached_percent:.*}% (estimated). It added {} to the run, mostly for {}.",
                self.allowed_percent,
                usize::from(reached_percent < 10.0),
                units::duration(cost.total_ns()),
                cost.largest_cause(),
            )
        });
        Self { reached_percent, excuse, ..self }
    }
}

impl Trace {
    /// For the whole run, by the recorder's account. `None` without a budget.
    pub fn budget(&self) -> Option<BudgetOutcome> {
        let mut folded = self.catalog.threads.map(|_| 0);
        for calls in self.catalog.folded_calls(self.span()) {
            folded[calls.thread] += calls.count;
        }
        let each = self.blocks.chunk_by(|a, b| a.process == b.process).filter_map(|blocks| {
            let spending = self.catalog.processes[blocks[0].process].pacing.spending?;
            Some(self.budget_of(
                blocks,
                self.paid_calls(blocks, &folded, spending.call_ns),
                spending,
            ))
        });
        each.max_by(|a, b| a.reached_percent.total_cmp(&b.reached_percent))
    }

    /// The calls of the process's busiest thread, since threads pay for theirs side by side.
    fn paid_calls(&self, blocks: &[Block], folded: &Table<ThreadIndex, u64>, call_ns: u32) -> u64 {
        let by_thread = blocks.chunk_by(|a, b| a.thread == b.thread).map(|blocks| {
            let thread = self.catalog.processes[blocks[0].process].threads[&blocks[0].thread];
            let chunks = blocks.iter().flat_map(|block| &block.calls);
            chunks.map(|chunk| u64::from(chunk.rows)).sum::<u64>()
                + FoldedCalls::as_recorded(folded[thread], call_ns)
        });
        by_thread.max().unwrap_or(0)
    }

    /// `blocks` are those of one process.
    fn budget_of(&self, blocks: &[Block], calls: u64, spending: Spending) -> BudgetOutcome {
        let process = blocks[0].process;
        let timed_commands: u64 = blocks.iter().map(Block::completion_count).sum();
        let span = self.catalog.processes[process].pacing.calls;
        // The figure for timing is a guess until it has been measured, and may be far too high.
        let most_ns = 0.9 * span.duration_ns() as f64;
        let calls_ns = (calls as f64 * f64::from(spending.call_ns)).min(most_ns);
        let own_work_ns = (spending.deep_ns as f64).min(most_ns - calls_ns);
        let timing_ns = timed_commands as f64 * f64::from(spending.timing_ns);
        let accounted = self.catalog.processes[process].pacing.account.cost_in(&[span]);
        let cost = accounted.unwrap_or(TracingCost {
            own_work_ns: own_work_ns as i64,
            timing_ns: timing_ns.min(most_ns - calls_ns - own_work_ns) as i64,
            calls_ns: calls_ns as i64,
        });
        let stretches = self.catalog.stretches(process);
        let is_quiet = |(_, stretch): &(_, Stretch)| *stretch == Stretch::Quiet;
        let runs = stretches.chunk_by(|a, b| is_quiet(a) == is_quiet(b));
        let bursts = runs.filter(|run| !is_quiet(&run[0])).count() as u64;
        let allowed_percent = f64::from(spending.budget_ppm) / 1e4;
        BudgetOutcome {
            allowed_percent,
            reached_percent: 0.0,
            timed_commands,
            bursts,
            excuse: None,
        }
        .at_cost(cost, span.duration_ns(), None)
    }
}
