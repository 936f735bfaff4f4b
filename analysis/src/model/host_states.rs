//! What a thread did between its OpenCL calls, where it was recorded with `--host`.
//!
//! From its first call to its last, a thread is in a call, polling, working for the recorder, asleep
//! or running. The trace has the first four, so running is what they leave. It includes time in which
//! the thread was ready to run and had no processor.

use crate::base::span::SpanSet;
use crate::base::table::ThreadIndex;
use crate::trace::run::Run;

/// Within the span of one run.
pub(crate) struct HostStates {
    pub running: SpanSet,
    pub sleeping: SpanSet,
    /// In a call, polling, or working for the recorder.
    pub in_opencl: SpanSet,
}

impl HostStates {
    /// `None` where the thread was not watched. It takes a pass over the thread's calls.
    pub fn of(run: &Run, thread: ThreadIndex) -> Option<Self> {
        let catalog = &run.catalog;
        let span = catalog.watched_span(thread)?.clip(run.span);
        let calls = (*run.calls)[run.calls_of(thread)].iter().map(|call| call.span());
        let polls = catalog.polls_touching(thread, span).iter().map(|polls| polls.span);
        let recording = catalog.own_work(thread).overlapping(span).iter().copied();
        let in_opencl = SpanSet::union_of(
            calls.chain(polls).chain(recording).map(|part| part.clip(span)).collect(),
        );
        let sleeps = catalog.sleeps(thread)?.overlapping(span).iter().map(|part| part.clip(span));
        let sleeping = SpanSet::union_of(sleeps.collect()).without(&in_opencl);
        let running = SpanSet::union_of(sleeping.uncovered(in_opencl.gaps(span)).collect());
        Some(Self { running, sleeping, in_opencl })
    }
}
