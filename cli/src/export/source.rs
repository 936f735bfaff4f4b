//! The part of a trace that is exported, one window at a time.

use std::collections::BTreeSet;

use anyhow::Result;
use clscope_analysis::{Run, Span, Trace};

use crate::progress::Progress;

/// How many calls are held at a time.
const WINDOW_CALLS: u64 = 500_000;

pub struct Source<'a> {
    pub trace: &'a Trace,
    pub span: Span,
    /// They tile `span`.
    pub windows: Vec<Span>,
    /// What has been found missing so far.
    pub losses: BTreeSet<String>,
}

impl<'a> Source<'a> {
    pub fn new(trace: &'a Trace, span: Span) -> Self {
        let losses = trace.losses.clone();
        Self { trace, span, windows: trace.windows(span, WINDOW_CALLS), losses }
    }

    /// Loads one window after another, so that any length of trace fits in memory.
    pub fn each_run(
        &mut self,
        doing: &'static str,
        mut visit: impl FnMut(Run) -> Result<()>,
    ) -> Result<()> {
        let progress = Progress::new(doing);
        for (done, &window) in self.windows.iter().enumerate() {
            progress.reached(done as f64 / self.windows.len() as f64);
            let run = self.trace.load(window)?;
            self.losses.extend(run.losses.iter().cloned());
            visit(run)?;
        }
        Ok(())
    }
}
