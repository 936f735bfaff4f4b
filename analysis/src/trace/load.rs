//! Reads the calls and commands of a span into a [`Run`].

use clscope_format::Malformed;
use rayon::prelude::*;

use super::block_loader::{BlockLoader, END_TOLERANCE_NS};
use super::blocks::{Block, CallChunk};
use super::{DAMAGED, OpenError, Trace};
use crate::base::span::Span;
use crate::trace::catalog::Resolver;
pub(crate) use crate::trace::run::Stages;
use crate::trace::run::{MAX_RUN_CALLS, Run};

/// So many blocks are decoded at once. Few decoded blocks then lie in memory beside the result.
const BATCH_BLOCKS: usize = 6;

impl Trace {
    /// Loads each call that touches `span`, and each command that was pending or running in it.
    pub fn load(&self, span: Span) -> Result<Run, OpenError> {
        self.load_run(span, Stages::With)
    }

    pub(crate) fn load_run(&self, span: Span, stages: Stages) -> Result<Run, OpenError> {
        let mut run = self.empty_run(span);
        let chunks = self.chunks_touching(span);
        if span == self.span() {
            let headers = chunks.iter().map(|&(block, position)| &block.calls[position]);
            run.calls.items.reserve(headers.clone().map(|chunk| chunk.rows as usize).sum());
            run.commands.items.reserve(headers.map(|chunk| chunk.commands as usize).sum());
        }
        self.load_chunks(&mut run, &chunks, stages)?;
        self.verify(&mut run)?;
        self.estimate_untimed(&mut run, i64::MIN)?;
        Ok(run)
    }

    pub(super) fn empty_run(&self, span: Span) -> Run {
        Run::empty(self.catalog.clone(), span, self.duration_ns)
    }

    /// The chunks that may hold a call or command that touches `span`, by thread and in order.
    pub(super) fn chunks_touching(&self, span: Span) -> Vec<CallChunk<'_>> {
        let chunks = self.blocks.iter().flat_map(Block::call_chunks);
        let may_touch = |&(block, position): &CallChunk| {
            let shift_ns = self.catalog.processes[block.process].shift_ns;
            let reach = block.reach(&block.calls[position]);
            Span::new(reach.start_ns + shift_ns, reach.end_ns + shift_ns + END_TOLERANCE_NS)
                .touches(span)
        };
        chunks.filter(may_touch).collect()
    }

    /// Appends the calls in `chunks` that touch the run's span.
    pub(super) fn load_chunks(
        &self,
        run: &mut Run,
        chunks: &[CallChunk],
        stages: Stages,
    ) -> Result<(), OpenError> {
        let blocks: Vec<_> = chunks.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).collect();
        let span = run.span;
        let mut decoded = Vec::<Run>::new();
        // Each batch is appended while the next is decoded.
        for batch in blocks.chunks(BATCH_BLOCKS) {
            let append = || decoded.drain(..).for_each(|part| run.append(part));
            let decode =
                || batch.par_iter().map(|chunks| self.load_block(chunks, span, stages)).collect();
            let ((), next): (_, Result<_, _>) = rayon::join(append, decode);
            decoded = next?;
            self.check_size(run)?;
        }
        decoded.into_iter().for_each(|part| run.append(part));
        self.check_size(run)
    }

    fn check_size(&self, run: &Run) -> Result<(), OpenError> {
        if run.calls.len() > MAX_RUN_CALLS {
            return Err(self.files[0].error(Malformed("too many calls fall in one moment")));
        }
        Ok(())
    }

    /// Refuses a run that no program could have made, and tells it what the trace has lost.
    pub(super) fn verify(&self, run: &mut Run) -> Result<(), OpenError> {
        self.check_size(run)?;
        run.losses.extend(self.losses.iter().cloned());
        if !run.waits_only_for_earlier_commands() {
            let cause = Malformed("its commands wait for each other in a cycle");
            return Err(self.files[0].error(cause));
        }
        Ok(())
    }

    /// `chunks` are all of one block.
    pub(super) fn load_block(
        &self,
        chunks: &[CallChunk],
        span: Span,
        stages: Stages,
    ) -> Result<Run, OpenError> {
        let block = chunks[0].0;
        let file = &self.files[block.file];
        let process = &self.catalog.processes[block.process];
        let mut loader = BlockLoader {
            catalog: &self.catalog,
            ids: Resolver { process, strict: self.losses.is_empty() },
            thread: process.threads[&block.thread],
            completions: block.read_completions(file)?,
            stages,
            run: self.empty_run(span),
        };
        let mut damaged = loader.completions.damaged;
        for &(_, position) in chunks {
            let (chunk, first_id) = (&block.calls[position], block.first_call_ids[position]);
            match file.salvage(file.reader.calls(chunk))? {
                Some(table) => loader.add(chunk, first_id, table).map_err(|e| file.error(e))?,
                None => damaged = true,
            }
        }
        if damaged {
            loader.run.losses.insert(DAMAGED.into());
        }
        Ok(loader.run)
    }
}
