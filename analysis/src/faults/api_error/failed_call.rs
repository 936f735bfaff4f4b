//! The failed calls of a range, in bounded memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::Refusal;

use crate::base::span::Span;
use crate::base::table::{CallIndex, ProcessIndex, StackIndex, ThreadIndex};
use crate::trace::run::Run;

pub(super) struct FailedCall {
    pub function: Arc<str>,
    pub code: i32,
    pub process: ProcessIndex,
    pub thread: ThreadIndex,
    pub span: Span,
    pub stack: Option<StackIndex>,
    /// How many like failures it stands for, itself included.
    pub count: u64,
    /// So many like it came before that the recorder has not kept its parameters.
    pub is_past_records: bool,
}

impl FailedCall {
    pub fn new(run: &Run, call: CallIndex) -> Self {
        let site = run.site(call);
        Self {
            function: site.function.clone(),
            code: site.result,
            process: run.catalog.threads[site.thread].process,
            thread: site.thread,
            span: run.calls[call].span(),
            stack: site.stack,
            count: 1,
            is_past_records: false,
        }
    }
}

/// Of the calls that fail alike in a process, it keeps those whose parameters the recorder kept, and
/// the latest, which may be the one that the program did not get over.
#[derive(Default)]
pub(super) struct FailedCalls(BTreeMap<(ProcessIndex, Arc<str>, i32), Vec<FailedCall>>);

impl FailedCalls {
    /// Calls come in order of time.
    pub fn add(&mut self, mut call: FailedCall) {
        const DESCRIBED: usize = Refusal::MAX_RECORDS as usize;
        let alike = self.0.entry((call.process, call.function.clone(), call.code)).or_default();
        if alike.len() > DESCRIBED {
            alike.pop();
            alike[DESCRIBED - 1].count += 1;
        }
        call.is_past_records = alike.len() == DESCRIBED;
        alike.push(call);
    }

    /// Like calls come together, in order of time.
    pub fn iter(&self) -> impl Iterator<Item = &FailedCall> {
        self.0.values().flatten()
    }
}
