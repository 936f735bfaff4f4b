//! Hands over the calls of a long trace in order of time, each exactly once.
//!
//! A window holds every call that began before its end, and looks a little further: each thread
//! that has begun gets some more calls, so that whatever asks "what came next" finds the answer.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::blocks::CallChunk;
use super::{OpenError, Trace};
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CallIndex, ThreadIndex};
use crate::trace::run::{Run, Stages};

/// How many of its thread's next calls are loaded with any call of a window.
pub(crate) const LOOK_AHEAD_CALLS: usize = 64;
/// The place of a launch that sampling skipped depends on the next timed one, which lies further.
const SAMPLED_LOOK_AHEAD_CALLS: usize = 4096;

pub(crate) struct Feed<'a> {
    trace: &'a Trace,
    stages: Stages,
    threads: Vec<ThreadFeed<'a>>,
}

/// The next calls of one thread.
pub(crate) struct Delivery {
    thread: ThreadIndex,
    pub calls: Run,
}

struct ThreadFeed<'a> {
    thread: ThreadIndex,
    /// Still to decode, each with the earliest begin of a call in it or in a later one.
    chunks: VecDeque<(CallChunk<'a>, i64)>,
    /// Decoded, and not yet handed over.
    decoded: Run,
    /// When the latest calls that were handed over began, as far back as the feed looks ahead.
    latest_begins_ns: Vec<i64>,
    look_ahead_calls: usize,
}

impl<'a> Feed<'a> {
    /// Leaves out the calls and commands that were over before `from_ns`.
    pub fn new(trace: &'a Trace, from_ns: i64, stages: Stages) -> Self {
        let span = Span::new(from_ns, i64::MAX);
        let chunks = trace.chunks_touching(span);
        let by_thread =
            chunks.chunk_by(|(a, _), (b, _)| a.process == b.process && a.thread == b.thread);
        let threads = by_thread.map(|of_thread| {
            let (first_block, _) = of_thread[0];
            let process = &trace.catalog.processes[first_block.process];
            let mut chunks = VecDeque::new();
            let mut earliest_ns = i64::MAX;
            for &(block, position) in of_thread.iter().rev() {
                let first_ns = block.calls[position].first_ns as i64 + process.shift_ns;
                earliest_ns = earliest_ns.min(first_ns);
                chunks.push_front(((block, position), earliest_ns));
            }
            ThreadFeed {
                thread: process.threads[&first_block.thread],
                chunks,
                decoded: trace.empty_run(span),
                latest_begins_ns: Vec::new(),
                look_ahead_calls: LOOK_AHEAD_CALLS,
            }
        });
        Self { trace, stages, threads: threads.collect() }
    }

    /// The calls that a window which ends at `until_ns` needs, and that no earlier one got.
    pub fn deliver(&mut self, until_ns: i64) -> Result<Vec<Delivery>, OpenError> {
        let deliveries = self.threads.par_iter_mut().map(|feed| {
            let calls = feed.deliver(self.trace, until_ns, self.stages)?;
            Ok(Delivery { thread: feed.thread, calls })
        });
        let mut deliveries = deliveries.collect::<Result<Vec<_>, _>>()?;
        deliveries
            .retain(|Delivery { calls: run, .. }| !run.calls.is_empty() || !run.losses.is_empty());
        self.threads.retain(|feed| !feed.chunks.is_empty() || !feed.decoded.calls.is_empty());
        Ok(deliveries)
    }

    /// The run of the next window: the `kept` calls of the last one, and the new ones.
    pub fn join(
        &self,
        span: Span,
        last: Option<(&Run, &Marks)>,
        deliveries: Vec<Delivery>,
    ) -> Result<Run, OpenError> {
        let mut parts = Vec::new();
        if let Some((last, kept)) = last {
            let kept: Vec<CallIndex> = kept.iter().collect();
            for of_thread in kept.chunk_by(|&a, &b| last.site(a).thread == last.site(b).thread) {
                let calls = last.copy_of(of_thread.iter().copied());
                parts.push(Delivery { thread: last.site(of_thread[0]).thread, calls });
            }
        }
        parts.extend(deliveries);
        parts.sort_by_key(|part| part.thread);
        let parts = Vec::from_iter(parts.into_iter().map(|part| part.calls));
        let mut run = self.trace.empty_run(span);
        run.calls.items.reserve(parts.iter().map(|part| part.calls.len()).sum());
        run.commands.items.reserve(parts.iter().map(|part| part.commands.len()).sum());
        for part in parts {
            run.append(part);
        }
        self.trace.verify(&mut run)?;
        Ok(run)
    }
}

impl ThreadFeed<'_> {
    fn deliver(&mut self, trace: &Trace, until_ns: i64, stages: Stages) -> Result<Run, OpenError> {
        let begun = self.chunks.partition_point(|&(_, earliest_ns)| earliest_ns <= until_ns);
        let chunks: Vec<_> = self.chunks.drain(..begun).map(|(chunk, _)| chunk).collect();
        trace.load_chunks(&mut self.decoded, &chunks, stages)?;
        if self.decoded.operations.iter().any(|operation| operation.is_left_untimed()) {
            self.look_ahead_calls = SAMPLED_LOOK_AHEAD_CALLS;
        }
        let count = self.wanted_calls(until_ns);
        while self.decoded.calls.len() < count
            && let Some((chunk, _)) = self.chunks.pop_front()
        {
            trace.load_chunks(&mut self.decoded, &[chunk], stages)?;
        }
        if count == 0 && self.decoded.losses.is_empty() {
            return Ok(self.decoded.emptied(self.decoded.span));
        }
        let rest = self.decoded.split_off(count);
        let delivered = std::mem::replace(&mut self.decoded, rest);
        let latest =
            &(*delivered.calls)[delivered.calls.len().saturating_sub(self.look_ahead_calls)..];
        self.latest_begins_ns.extend(latest.iter().map(|call| call.begin_ns));
        self.latest_begins_ns
            .drain(..self.latest_begins_ns.len().saturating_sub(self.look_ahead_calls));
        Ok(delivered)
    }

    /// How many more calls it takes to look ahead from the last one that began by `until_ns`.
    fn wanted_calls(&self, until_ns: i64) -> usize {
        let undelivered = self.decoded.calls.iter().rposition(|call| call.begin_ns <= until_ns);
        let seen_ahead = self.latest_begins_ns.iter().rev().position(|&ns| ns <= until_ns);
        match (undelivered, seen_ahead) {
            (Some(last), _) => last + 1 + self.look_ahead_calls,
            (None, Some(seen)) => self.look_ahead_calls - seen,
            (None, None) => 0,
        }
    }
}
