//! What is in memory of one trace. Of a trace too large for that, it follows the view: the
//! overview, then a finer one, then every call and command.

use std::sync::Arc;

use clscope_analysis::timeline::{Excerpt, Raster, Timeline, overview};
use clscope_analysis::{OpenError, Span, Trace};
use egui::Context;

use crate::task::Task;

/// A range takes this part of the memory for calls at most, so that it loads in a moment.
const RANGE_DIVISOR: u64 = 6;
/// An overview is refined once one of its bins is this many points wide.
const MAX_BIN_POINTS: f64 = 2.0;

#[derive(Clone)]
pub enum Base {
    Overview(Arc<Timeline>),
    Excerpt(Arc<Excerpt>),
}

impl Base {
    /// Asks for one slack, which computes them all, so that no hover has to wait for that.
    pub(super) fn load(trace: &Trace, span: Span) -> Result<Self, OpenError> {
        let excerpt = Excerpt::load(trace, span)?;
        excerpt.run().commands.indexes().find_map(|command| excerpt.analysis.slack_ns(command));
        Ok(Self::Excerpt(Arc::new(excerpt)))
    }
}

pub struct Content {
    pub trace: Arc<Trace>,
    /// The program is still running.
    pub is_live: bool,
    max_calls: u64,
    base: Base,
    finer: Option<Arc<Timeline>>,
    range: Option<Arc<Excerpt>>,
    refining: Option<(Span, Task<Result<Base, OpenError>>)>,
}

impl Content {
    pub(super) fn new(trace: Arc<Trace>, base: Base, max_calls: u64) -> Self {
        Self { trace, is_live: false, max_calls, base, finer: None, range: None, refining: None }
    }

    pub fn whole(&self) -> &Timeline {
        match &self.base {
            Base::Overview(timeline) => timeline,
            Base::Excerpt(excerpt) => &excerpt.timeline,
        }
    }

    /// Whether `span` is small enough to load.
    pub fn fits(&self, span: Span) -> bool {
        self.trace.calls_in(span) <= self.max_calls
    }

    /// The calls and commands that are in memory: all, or those of the range last looked at.
    pub fn excerpt(&self) -> Option<&Arc<Excerpt>> {
        match &self.base {
            Base::Overview(_) => self.range.as_ref(),
            Base::Excerpt(excerpt) => Some(excerpt),
        }
    }

    /// The finest timeline for `view`, and its excerpt if it has one.
    pub fn shown(&self, view: Span) -> (&Timeline, Option<&Excerpt>) {
        let covers = |timeline: &Timeline| timeline.covers(view.clip(self.trace.span()));
        let is_base = matches!(self.base, Base::Excerpt(_));
        match self.excerpt().filter(|excerpt| is_base || covers(&excerpt.timeline)) {
            Some(excerpt) => (&excerpt.timeline, Some(excerpt)),
            None => {
                (self.finer.as_deref().filter(|finer| covers(finer)).unwrap_or(self.whole()), None)
            }
        }
    }

    /// How far the loading of more detail has come, in percent.
    pub(crate) fn refining(&self) -> Option<u32> {
        self.refining.as_ref().map(|(_, task)| task.percent_done())
    }

    /// Takes in what has been loaded.
    pub(super) fn poll(&mut self) -> Result<(), OpenError> {
        let Some((_, task)) = &mut self.refining else { return Ok(()) };
        let loaded = task.poll();
        if loaded.is_some() || task.is_finished() {
            self.refining = None;
        }
        match loaded.transpose()? {
            Some(Base::Overview(finer)) => self.finer = Some(finer),
            Some(Base::Excerpt(range)) => discard(self.range.replace(range)),
            None => {}
        }
        Ok(())
    }

    /// Starts to load what `view` needs. One load runs at a time, which bounds the memory.
    pub(super) fn refine(&mut self, ctx: &Context, view: Raster) {
        let view = Raster { span: view.span.clip(self.trace.span()), ..view };
        let widened = |share: f64| {
            let margin_ns =
                self.trace.duration_ns.min((view.span.duration_ns() as f64 * share) as i64);
            Span::new(view.span.start_ns - margin_ns, view.span.end_ns + margin_ns)
                .clip(self.trace.span())
        };
        if let Some((span, task)) = &self.refining {
            // Only an overview heeds this. It takes long, and the view may soon need another.
            if span.hull(view.span) != *span || span.duration_ns() > widened(2.0).duration_ns() {
                task.abandon();
            }
            return;
        }
        let (shown, None) = self.shown(view.span) else { return };
        let trace = self.trace.clone();
        let fits = |span: &Span| trace.calls_in(*span) <= self.max_calls / RANGE_DIVISOR;
        if let Some(span) = [1000.0, 100.0, 16.0, 4.0, 1.0, 0.1].map(widened).into_iter().find(fits)
        {
            let load = move || Base::load(&trace, span);
            self.refining = Some((span, Task::compute(ctx, load)));
        } else if overview::bins(shown.span).pixel_ns() > view.pixel_ns() * MAX_BIN_POINTS {
            let span = widened(0.25);
            if span.duration_ns() >= shown.span.duration_ns() / 4 * 3 {
                return;
            }
            let task = Task::spawn(ctx, move |worker| {
                let finer = overview::compute(&trace, span, |done| worker.report(done));
                if let Some(finer) = finer.transpose() {
                    worker.send(finer.map(|finer| Base::Overview(Arc::new(finer))));
                }
            });
            self.refining = Some((span, task));
        }
    }
}

/// Frees `value` on another thread, as a large one would cost a frame.
pub(super) fn discard(value: Option<impl Send + 'static>) {
    if let Some(value) = value {
        std::thread::spawn(move || drop(value));
    }
}
