//! The calls that a budget only counted.

use std::sync::Arc;

use crate::base::span::Span;
use crate::base::table::ThreadIndex;
use crate::trace::catalog::Catalog;
use crate::trace::catalog::source::Source;

/// Keeps the sums of a made-up file from overflowing.
const MAX_COUNT: u64 = 1 << 32;

/// Calls of one function that are in no [`crate::Run`]. They count where their span starts.
#[derive(Clone, Debug)]
pub struct FoldedCalls {
    pub thread: ThreadIndex,
    pub function: Arc<str>,
    pub span: Span,
    pub count: u64,
    /// Estimated.
    pub total_ns: i64,
}

pub(super) fn read(source: &Source) -> impl Iterator<Item = FoldedCalls> {
    source.by_threads::<clscope_format::FoldedCalls>().map(|(thread, span, calls)| FoldedCalls {
        thread,
        function: source.ids.function(calls.function),
        span,
        count: calls.count.min(MAX_COUNT),
        total_ns: calls.total_ns.min(span.duration_ns() as u64) as i64,
    })
}

impl Catalog {
    /// Those that count for a span.
    pub fn folded_calls(&self, span: Span) -> &[FoldedCalls] {
        let all = &self.extras.folded;
        let before = |time_ns| all.partition_point(|calls| calls.span.start_ns < time_ns);
        &all[before(span.start_ns)..before(span.end_ns.max(span.start_ns))]
    }

    pub(crate) fn folded_call_count(&self, span: Span) -> u64 {
        self.folded_calls(span).iter().map(|calls| calls.count).sum()
    }
}
