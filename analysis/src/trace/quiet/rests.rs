//! Finds the long times in which a process under a budget gave its devices nothing and waited for nothing.
//! They are the host's, so they are not shown as "not timed", though the recorder was quiet in them.

use std::sync::Arc;

use itertools::Itertools;

use crate::base::span::{Span, SpanSet};
use crate::thresholds::MIN_REST_SHARE;
use crate::trace::blocks::Block;
use crate::trace::run::{Role, Stages};
use crate::trace::{OpenError, Trace};

impl Trace {
    /// The last step of opening a trace.
    pub(in crate::trace) fn note_rests(&mut self) -> Result<(), OpenError> {
        let processes = self.blocks.chunk_by(|a, b| a.process == b.process);
        let rests: Vec<_> = processes.map(|blocks| self.rests_of(blocks)).try_collect()?;
        let catalog = Arc::get_mut(&mut self.catalog).expect("no run of a new trace is left");
        for (process, rests) in catalog.processes.iter_mut().zip(rests) {
            process.pacing.rests = rests;
        }
        Ok(())
    }

    /// `blocks` are those of one process. Only chunks that are long enough to hold a rest are read.
    fn rests_of(&self, blocks: &[Block]) -> Result<SpanSet, OpenError> {
        let process = &self.catalog.processes[blocks[0].process];
        if !process.has_budget() {
            return Ok(SpanSet::default());
        }
        let least_ns = (self.duration_ns as f64 * MIN_REST_SHARE) as i64;
        let mut working = Vec::new();
        for (block, position) in blocks.iter().flat_map(Block::call_chunks) {
            let chunk = &block.calls[position];
            let [first_ns, last_ns] =
                [chunk.first_ns, chunk.last_ns].map(|ns| ns as i64 + process.shift_ns);
            if last_ns - first_ns < least_ns {
                working.extend((chunk.commands > 0).then_some(Span::new(first_ns, last_ns)));
                continue;
            }
            let run = self.load_block(&[(block, position)], self.span(), Stages::Without)?;
            let works = |role| matches!(role, Role::Enqueue(_) | Role::Finish(_) | Role::Wait);
            for call in run.calls.iter().filter(|call| works(run.sites[call.site].role)) {
                match working.last_mut() {
                    Some(last) if (0..least_ns).contains(&(call.begin_ns - last.end_ns)) => {
                        last.end_ns = call.end_ns;
                    }
                    _ => working.push(call.span()),
                }
            }
        }
        let working = SpanSet::union_of(working);
        let is_rest = |gap: &Span| gap.duration_ns() >= least_ns || gap.end_ns == self.duration_ns;
        Ok(working.gaps(self.span()).filter(is_rest).collect())
    }
}
