//! How long each thread has spent in its own code, outside OpenCL, up to each of its writes.

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use crate::base::table::*;
use crate::trace::run::{Role, Run};

/// A thread's latest call, and its own time until then.
#[derive(Clone, Copy, Default)]
struct Clock {
    next_call_id: u64,
    end_ns: i64,
    own_ns: i64,
}

#[derive(Default)]
pub(super) struct OwnTimes {
    clocks: FxHashMap<ThreadIndex, Clock>,
    /// For the calls of the writes that the latest window holds, by rising id.
    writes_ns: Vec<(u64, i64)>,
}

impl OwnTimes {
    pub fn add(&mut self, run: &Run) {
        self.writes_ns.retain(|&(id, _)| run.call_ids.index::<CallIndex>(id).is_some());
        let writes = run.sites.map(|site| {
            matches!(site.role, Role::Enqueue(own) if run.operations[own].kind == CommandKind::Write)
        });
        let mut ids = run.call_ids.stretches().flatten();
        for calls in run.calls.chunk_by(|a, b| run.sites[a.site].thread == run.sites[b.site].thread)
        {
            let clock = self.clocks.entry(run.sites[calls[0].site].thread).or_default();
            let first_id = clock.next_call_id;
            for (call, id) in calls.iter().zip(&mut ids).filter(|&(_, id)| id >= first_id) {
                let own_ns = clock.own_ns.saturating_add((call.begin_ns - clock.end_ns).max(0));
                *clock = Clock { next_call_id: id + 1, end_ns: call.end_ns, own_ns };
                self.writes_ns.extend(writes[call.site].then_some((id, own_ns)));
            }
        }
        self.writes_ns.sort();
    }

    /// Only the difference between two writes of one thread means anything.
    pub fn until_ns(&self, run: &Run, write: CommandIndex) -> i64 {
        let id = run.call_ids.id(run.commands[write].call);
        let position = self.writes_ns.binary_search_by_key(&id, |&(id, _)| id);
        position.map_or(0, |position| self.writes_ns[position].1)
    }
}
