//! Which untimed commands are known to have ended at all.

use clscope_format::Exit;
use rustc_hash::FxHashMap;

use crate::base::table::{CallIndex, ProcessIndex, QueueIndex};
use crate::trace::catalog::Catalog;
use crate::trace::run::{Operation, Outcome, Role, Run};

#[derive(Default)]
pub(super) struct Endings {
    /// When each process was last told that commands had ended.
    last_waits_ns: FxHashMap<ProcessIndex, i64>,
    /// For each queue, when the last call began that proves its earlier commands to have ended.
    last_proofs_ns: FxHashMap<QueueIndex, i64>,
}

fn keep_latest<Key: Eq + std::hash::Hash>(times_ns: &mut FxHashMap<Key, i64>, key: Key, ns: i64) {
    let latest_ns = times_ns.entry(key).or_default();
    *latest_ns = ns.max(*latest_ns);
}

impl Endings {
    /// `run` is one block.
    pub fn of(run: &Run) -> Self {
        let mut endings = Self::default();
        let tells_of_end = |&call: &CallIndex| {
            run.blocks(call) || matches!(run.site(call).role, Role::SawEnd | Role::Callback)
        };
        if let Some(last) = run.calls.indexes().rev().find(tells_of_end) {
            let process = run.catalog.threads[run.site(last).thread].process;
            endings.last_waits_ns.insert(process, run.calls[last].end_ns);
        }
        if !run.catalog.processes.iter().all(|process| process.has_budget()) {
            endings.add_proofs(run);
        }
        endings
    }

    fn add_proofs(&mut self, run: &Run) {
        for call in run.calls.iter() {
            if let Role::Finish(queue) = run.sites[call.site].role {
                keep_latest(&mut self.last_proofs_ns, queue, call.begin_ns);
            }
        }
        for (index, command) in run.commands.entries() {
            if command.outcome != Outcome::Unfinished && !run.is_out_of_order(index) {
                let (queue, call) = (run.operation(index).queue, run.call_of(index));
                keep_latest(&mut self.last_proofs_ns, queue, call.begin_ns);
            }
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (process, ns) in other.last_waits_ns {
            keep_latest(&mut self.last_waits_ns, process, ns);
        }
        for (queue, ns) in other.last_proofs_ns {
            keep_latest(&mut self.last_proofs_ns, queue, ns);
        }
        self
    }

    /// The operation's untimed commands from this time on were never seen to end. Under a budget that is said
    /// only where the process hung or died, since they may then be the cause.
    pub fn doubtful_from_ns(&self, catalog: &Catalog, operation: &Operation) -> i64 {
        if operation.skipped_by_sampling {
            return self.last_proofs_ns.get(&operation.queue).copied().unwrap_or(0);
        }
        let process = catalog.queues[operation.queue].process;
        let has_died = catalog.exits.iter().any(|exit| matches!(exit, Exit::Signal(_)));
        let mut stuck = catalog.stuck_calls.iter();
        let has_hung = stuck.any(|call| catalog.threads[call.thread].process == process);
        if (has_hung || has_died) && !catalog.processes[process].is_partial() {
            self.last_waits_ns.get(&process).copied().unwrap_or(0)
        } else {
            i64::MAX
        }
    }
}
