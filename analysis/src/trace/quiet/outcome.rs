//! How well a recording kept to its budget, by the recorder's account. The counts come from the
//! file's directory, so a trace of any length answers at once.

use clscope_format::{FoldedCalls, Spending, Stretch};

use crate::base::table::{Table, ThreadIndex};
use crate::base::units;
use crate::trace::Trace;
use crate::trace::blocks::Block;

/// How a recording kept to its budget. Of several processes, it is the one that was slowed most.
#[derive(Clone, Debug)]
pub struct BudgetOutcome {
    pub allowed_percent: f64,
    /// The slow-down by the recorder's account. It is an estimate.
    pub reached_percent: f64,
    pub timed_commands: u64,
    pub bursts: u64,
    /// Where the budget was not met, a printable sentence that says why.
    pub excuse: Option<String>,
}

impl Trace {
    /// For the whole run. `None` without a budget.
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
        let span_ns = self.catalog.processes[process].pacing.calls.duration_ns().max(1) as f64;
        let calls_ns = calls as f64 * f64::from(spending.call_ns);
        let timing_ns = timed_commands as f64 * f64::from(spending.timing_ns);
        let deep_ns = spending.deep_ns as f64;
        // The figure for timing is a guess until it has been measured, and may be far too high.
        let cost_ns = (calls_ns + timing_ns + deep_ns).min(0.9 * span_ns);
        let allowed_percent = f64::from(spending.budget_ppm) / 1e4;
        let reached_percent = 100.0 * cost_ns / (span_ns - cost_ns);
        let excuse = (reached_percent > allowed_percent).then(|| {
            let cause = if calls_ns >= timing_ns.max(deep_ns) {
                format!(
                    "it makes a call every {}, and recording one takes about {}",
                    units::duration(((span_ns - cost_ns) / calls.max(1) as f64) as i64),
                    units::duration(spending.call_ns.into())
                )
            } else if timing_ns >= deep_ns {
                format!(
                    "whole steps and the first commands of each kind are always timed, which here \
                     is {} at about {} each",
                    units::counted(timed_commands, "command"),
                    units::duration(spending.timing_ns.into())
                )
            } else {
                let taken = units::duration(deep_ns as i64);
                format!("stacks and fingerprints for a few whole steps took {taken}")
            };
            format!(
                "The budget of {allowed_percent}% could not be met. Recording slowed the program by \
                 about {reached_percent:.*}% (estimated): {cause}.",
                usize::from(reached_percent < 10.0)
            )
        });
        let stretches = self.catalog.stretches(process);
        let is_quiet = |(_, stretch): &(_, Stretch)| *stretch == Stretch::Quiet;
        let runs = stretches.chunk_by(|a, b| is_quiet(a) == is_quiet(b));
        let bursts = runs.filter(|run| !is_quiet(&run[0])).count() as u64;
        BudgetOutcome { allowed_percent, reached_percent, timed_commands, bursts, excuse }
    }
}
