//! The one loop that takes a trace window by window.

use std::sync::Arc;

use super::carry::{Analysed, Carry, Successor};
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::model::analysis::Analysis;
use crate::model::late_facts::{LateFacts, RerunReason};
use crate::trace::feed::{Delivery, Feed};
use crate::trace::run::{Run, Stages};
use crate::trace::{OpenError, Trace};

/// A rerun can only bring a milder reason for another to light, so this many passes are enough.
const MAX_PASSES: usize = 5;
/// A window that is handed more calls than this grows to take in twice as many new ones. Commands that
/// stay pending, or that nothing waits for, then cost time in proportion, and not by the square.
const MAX_USUAL_HANDED_ON: usize = 20_000;

/// How many calls are read on each side of a range.
const SURROUNDING_CALLS: u64 = 100_000;

/// Goes through a span of a trace of any length, with one window in memory at a time.
pub struct Pass<'a> {
    trace: &'a Trace,
    /// Consecutive. They tile the range, and any time that is read around it.
    windows: Vec<Span>,
    range: Span,
    stages: Stages,
    /// Whether to search for races, which only a diagnosis needs, and only once.
    pub(crate) searches_races: bool,
    late_facts: LateFacts,
    passes_made: usize,
    /// The last pass met something that depends on more of the trace than it read.
    pub(crate) depends_on_whole_trace: bool,
}

/// The state of a pass between two windows.
struct Progress<'a> {
    feed: Feed<'a>,
    carry: Carry,
    /// The next window, and how many have been taken for it and before it.
    run: Run,
    windows_taken: usize,
    /// The commands that some window has held.
    loaded: IdSet,
}

impl<'a> Pass<'a> {
    /// Over `span`, with about `window_calls` calls in a window.
    pub fn new(trace: &'a Trace, span: Span, window_calls: u64) -> Self {
        Self::in_windows(trace, trace.windows(span, window_calls))
    }

    /// Over `windows`, each of which must begin where the one before it ends.
    pub fn in_windows(trace: &'a Trace, windows: Vec<Span>) -> Self {
        Self {
            trace,
            range: windows.iter().copied().reduce(Span::hull).unwrap_or_default(),
            windows,
            stages: Stages::Without,
            searches_races: false,
            late_facts: LateFacts::default(),
            passes_made: 0,
            depends_on_whole_trace: false,
        }
    }

    /// Also loads when each command was queued and submitted.
    pub fn with_stages(self) -> Self {
        Self { stages: Stages::With, ..self }
    }

    /// Also goes through a little of the trace on each side of the range, which is mostly all that
    /// the range depends on.
    pub(crate) fn with_surroundings(self, window_calls: u64) -> Self {
        let calls = window_calls.min(SURROUNDING_CALLS);
        let extent = self.trace.widened(self.range, calls);
        self.within(extent, calls)
    }

    pub(crate) fn reads_whole_trace(&self) -> bool {
        let extent = self.windows.iter().copied().fold(self.range, Span::hull);
        extent.hull(self.trace.span()) == extent
    }

    /// Also goes through the rest of `extent`, which holds the range.
    pub(crate) fn within(mut self, extent: Span, window_calls: u64) -> Self {
        let windows = |start_ns, end_ns| {
            let span = Span::new(start_ns, end_ns);
            if span.is_empty() { Vec::new() } else { self.trace.windows(span, window_calls) }
        };
        let before = windows(extent.start_ns, self.range.start_ns);
        self.windows =
            [before, self.windows.clone(), windows(self.range.end_ns, extent.end_ns)].concat();
        self
    }

    /// The share of the pass that is done once `analysis` has been taken.
    pub fn share_done(&self) -> impl Fn(&Analysis) -> f32 + use<> {
        let ends_ns: Vec<_> = self.windows.iter().map(|window| window.end_ns).collect();
        move |analysis| {
            let done = ends_ns.partition_point(|&end_ns| end_ns <= analysis.run.span.end_ns);
            done as f32 / ends_ns.len() as f32
        }
    }

    /// Each window in turn. [`Run::owns`] gives each call and command to exactly one of them.
    pub fn windows(&mut self) -> impl Iterator<Item = Result<Analysis, OpenError>> {
        self.passes_made += 1;
        let mut progress = None;
        let mut is_over = self.windows.is_empty();
        std::iter::from_fn(move || {
            if is_over {
                return None;
            }
            let next = self.next_window(&mut progress);
            is_over = progress.is_none();
            Some(next)
        })
    }

    /// Adds every window to an `empty` sum, and starts over for each reason at least as grave as
    /// `least`. `go_on` hears the share that is done, and ends the pass with `None` by returning false.
    pub(crate) fn fold<T>(
        &mut self,
        least: RerunReason,
        mut go_on: impl FnMut(f32) -> bool,
        mut empty: impl FnMut() -> T,
        mut add: impl FnMut(&mut T, Analysis),
    ) -> Result<Option<T>, OpenError> {
        let share_done = self.share_done();
        loop {
            let mut sum = empty();
            for analysis in self.windows() {
                let analysis = analysis?;
                let done = share_done(&analysis);
                add(&mut sum, analysis);
                if !go_on(done) {
                    return Ok(None);
                }
            }
            if self.late_facts.take_rerun_reason() < Some(least) || self.passes_made >= MAX_PASSES {
                return Ok(Some(sum));
            }
        }
    }

    /// Goes through the range once more, after [`Self::fold`] has learned all that there is.
    pub(crate) fn each_window_of_range(
        &mut self,
        mut progress: impl FnMut(f32) -> bool,
        mut visit: impl FnMut(&Analysis),
    ) -> Result<(), OpenError> {
        let share_done = self.share_done();
        let end_ns = self.range.end_ns;
        for analysis in self.windows() {
            let analysis = analysis?;
            if analysis.is_in_range() {
                visit(&analysis);
            }
            let is_last = analysis.run.span.end_ns == end_ns;
            if !progress(if is_last { 1.0 } else { share_done(&analysis) }) || is_last {
                break;
            }
        }
        Ok(())
    }

    /// Leaves `slot` empty after the last window, and after an error.
    fn next_window(&mut self, slot: &mut Option<Progress<'a>>) -> Result<Analysis, OpenError> {
        let mut progress = match slot.take() {
            Some(progress) => progress,
            None if self.windows == [self.trace.span()] => {
                let run = Arc::new(self.trace.load_run(self.range, self.stages)?);
                return Ok(Analysis::alone(run, self.searches_races));
            }
            None => self.start()?,
        };
        let run = Arc::new(progress.run);
        let Some(next) = self.next_span(&run, &mut progress.windows_taken) else {
            let is_end = run.span.end_ns >= self.trace.duration_ns;
            let successor = if is_end { Successor::Nothing } else { Successor::Unread };
            let carry = &mut progress.carry;
            let late_facts = &mut self.late_facts;
            let Analysed { analysis, .. } =
                carry.analyse(run, self.range, successor, &Marks::default(), late_facts);
            self.depends_on_whole_trace = carry.depends_on_whole_trace();
            if self.windows.len() > 1 {
                carry.buffers.finish(late_facts);
            }
            return Ok(analysis);
        };
        let deliveries = progress.feed.deliver(next.end_ns)?;
        for ids in run.command_ids.stretches() {
            progress.loaded.insert_range(ids);
        }
        let (awaited, is_all_known) = self.awaited(&run, &deliveries, &progress.loaded);
        let late_facts = &mut self.late_facts;
        let Analysed { analysis, kept, .. } =
            progress.carry.analyse(run, self.range, Successor::Window, &awaited, late_facts);
        if !is_all_known {
            progress.carry.lose_order();
        }
        progress.run = progress.feed.join(next, Some((&analysis.run, &kept)), deliveries)?;
        self.trace.estimate_untimed(&mut progress.run, next.start_ns)?;
        *slot = Some(progress);
        Ok(analysis)
    }

    fn start(&self) -> Result<Progress<'a>, OpenError> {
        let span = self.windows[0];
        let mut feed = Feed::new(self.trace, span.start_ns, self.stages);
        let deliveries = feed.deliver(span.end_ns)?;
        let mut run = feed.join(span, None, deliveries)?;
        self.trace.estimate_untimed(&mut run, i64::MIN)?;
        let carry = Carry::before(&run, self.searches_races);
        Ok(Progress { feed, carry, run, windows_taken: 1, loaded: IdSet::new() })
    }

    /// The window after that of `run`. No window straddles an end of the range.
    fn next_span(&self, run: &Run, windows_taken: &mut usize) -> Option<Span> {
        let pending =
            run.commands.iter().filter(|command| command.end_ns >= run.span.end_ns).count();
        // What the next window is handed is not known yet. It is about what this one was, or more.
        let earlier = run.calls.iter().filter(|call| call.end_ns < run.span.start_ns).count();
        let handed_on = pending.max(earlier);
        let mut span = *self.windows.get(*windows_taken)?;
        *windows_taken += 1;
        while let Some(&more) = self.windows.get(*windows_taken)
            && handed_on > MAX_USUAL_HANDED_ON
            && ![self.range.start_ns, self.range.end_ns].contains(&more.start_ns)
            && self.trace.calls_in(span) < 2 * handed_on as u64
        {
            span = span.hull(more);
            *windows_taken += 1;
        }
        Some(span)
    }

    /// The commands of `run` that the delivered calls name, and whether the next pass will hold all
    /// those that they name and that are gone.
    fn awaited(&mut self, run: &Run, deliveries: &[Delivery], loaded: &IdSet) -> (Marks, bool) {
        let mut awaited = Marks::default();
        let mut is_all_known = true;
        for Delivery { calls, .. } in deliveries {
            if calls.events.is_empty() {
                continue;
            }
            for (index, call) in calls.calls.entries() {
                let ids = calls.events(index).iter().filter_map(|event| event.command_id());
                for id in ids.filter(|&id| calls.command_with_id(id).is_none()) {
                    match run.command_with_id(id) {
                        Some(command) => awaited.add(command),
                        None if loaded.contains(id) => {
                            is_all_known &= self.late_facts.learn_late_wait(id, call.begin_ns);
                        }
                        None => {}
                    }
                }
            }
        }
        (awaited, is_all_known)
    }
}
