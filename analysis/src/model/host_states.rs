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
        let parts = calls.chain(polls).map(|part| part.clip(span));
        let in_opencl = parts.chain(catalog.own_work(thread).within(span)).collect();
        let sleeping = SpanSet::from_iter(catalog.sleeps(thread)?.within(span)).without(&in_opencl);
        let running = sleeping.uncovered(in_opencl.gaps(span)).collect();
        Some(Self { running, sleeping, in_opencl })
    }
}
