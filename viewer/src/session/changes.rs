//! What `clscope diff` says of two stacked traces.

use std::sync::Arc;

use clscope_analysis::diff::{Diff, Profile};
use clscope_analysis::{OpenError, Report, Trace};
use egui::Context;

use super::{Document, Session};
use crate::task::Worker;

/// How many calls are in memory at a time of a trace that is too large to load.
const STREAMED_CALLS: u64 = 500_000;

/// The diff, or why there is none.
pub(crate) type Compared = Result<Diff, String>;

/// Each trace comes with how many of its calls to hold at a time.
fn compare(
    runs: [(Arc<Trace>, u64); 2],
    worker: &Worker<Compared>,
) -> Result<Option<Diff>, OpenError> {
    let mut profiles = Vec::new();
    for (trace, window_calls) in runs.into_iter().take_while(|_| worker.is_wanted()) {
        let done = profiles.len() as f64;
        let mut progress = |share: f64| _ = worker.report(((done + share) / 2.0) as f32);
        let report = Report::in_windows(&trace, trace.kept_span(), window_calls, &mut progress)?;
        profiles.push(Profile::of(&trace, report)?);
    }
    let sides = profiles.split_at_checked(1);
    Ok(sides.and_then(|(before, after)| Diff::of(before, after)))
}

impl Session {
    /// Starts only once both traces are shown, so that the diff does not hold up their loading.
    pub(super) fn start_comparing(&mut self, ctx: &Context) {
        let [before, after] = &self.documents[..] else { return self.changes.clear() };
        let is_started = self.changes.progress().is_some();
        let run = |document: &Document| {
            let content = document.content.as_ref().filter(|content| !content.is_live)?;
            let window_calls =
                if content.fits(content.trace.span()) { u64::MAX } else { STREAMED_CALLS };
            let is_shown = is_started || document.loading().is_none();
            is_shown.then(|| (content.trace.clone(), window_calls))
        };
        if let Some(runs) = run(before).zip(run(after)) {
            self.changes.update(ctx, (), |()| {
                move |worker: &_| {
                    compare(runs.into(), worker).map_err(|error| error.to_string()).transpose()
                }
            });
        }
    }
}
