//! The calls that a budget only counted.

use std::sync::Arc;

use clscope_format::ReadError;

use super::Source;
use crate::base::span::Span;
use crate::base::table::ThreadIndex;
use crate::trace::catalog::Catalog;

/// It keeps the sums of a made-up file from overflowing.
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

pub(super) fn read(all: &mut Vec<FoldedCalls>, source: &mut Source) -> Result<(), ReadError> {
    let ids = source.ids();
    source.each(|thread, span, own: clscope_format::FoldedCalls| {
        all.extend(thread.map(|thread| FoldedCalls {
            thread,
            function: ids.function(own.function),
            span,
            count: own.count.min(MAX_COUNT),
            total_ns: own.total_ns.min(span.duration_ns() as u64) as i64,
        }));
    })
}

impl Catalog {
    /// Those that count for a span.
    pub fn folded_calls(&self, span: Span) -> &[FoldedCalls] {
        let all = &self.extras().folded;
        let before = |time_ns| all.partition_point(|own| own.span.start_ns < time_ns);
        &all[before(span.start_ns)..before(span.end_ns.max(span.start_ns))]
    }

    pub(crate) fn folded_call_count(&self, span: Span) -> u64 {
        self.folded_calls(span).iter().map(|own| own.count).sum()
    }
}
