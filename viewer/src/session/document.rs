//! One open trace, and what the user has picked out in it.

use std::sync::Arc;

use clscope_analysis::statistics::Statistics;
use clscope_analysis::timeline::{Excerpt, Filter, Item, Listing, Note, Raster, Timeline};
use clscope_analysis::{MemoryIndex, Span, StepTime, Trace, units};
use clscope_chart::{Folding, Layout, Marks, Options, Predicted, Remarks, Scene, Theme};
use egui::Context;

use super::content::{Content, discard};
use super::derived::{Derivations, Wanted};
use super::loader::{Source, Update};
use crate::task::{Derived, Task, Worker};

/// How many calls are in memory at a time while a range that is too large is tabulated.
const STREAMED_CALLS: u64 = 200_000;

/// The statistics of a span, or why there are none.
pub type Tabulated = Result<Arc<Statistics>, String>;

pub struct Document {
    pub source: Source,
    pub name: String,
    pub content: Option<Content>,
    pub error: Option<String>,
    pub selected: Option<Item>,
    /// A position among the excerpt's findings.
    pub finding: Option<usize>,
    pub folding: Folding,
    pub scroll: f32,
    /// As last drawn.
    pub layout: Option<Layout>,
    /// The trace's time at the session's time 0. It aligns stacked traces.
    pub offset_ns: i64,
    /// The lanes are to scroll to this.
    pub(crate) reveal: Option<Item>,
    /// A position among the excerpt's steps. `None` is the typical one.
    pub(crate) chosen_step: Option<usize>,
    /// These two are about the chosen finding.
    pub(crate) note: Option<Note>,
    pub(crate) shows_prediction: bool,
    pub(crate) buffer: Option<MemoryIndex>,
    pub(crate) derived: Derivations,
    loader: Option<Task<Update>>,
    /// Counts excerpts. Items and all that is derived belong to one.
    generation: u64,
    highlight: Derived<(u64, Filter), Timeline>,
    statistics: Derived<(u64, Option<Span>), Tabulated>,
}

impl Document {
    pub(super) fn open(ctx: &Context, source: Source, max_calls: u64) -> Self {
        let file_name =
            source.paths().first().and_then(|path| path.file_name()).unwrap_or_default();
        let file_name = units::shortened(&file_name.to_string_lossy(), 60);
        Self {
            name: match source.paths().len() {
                _ if matches!(source, Source::Live(_)) => "live recording".into(),
                0 | 1 => file_name,
                files => format!("{file_name} and {} more", files - 1),
            },
            loader: Some(Task::spawn(ctx, source.loader(max_calls))),
            source,
            content: None,
            error: None,
            selected: None,
            finding: None,
            folding: Folding::default(),
            scroll: 0.0,
            layout: None,
            offset_ns: 0,
            reveal: None,
            chosen_step: None,
            note: None,
            shows_prediction: false,
            buffer: None,
            derived: Derivations::default(),
            generation: 0,
            highlight: Derived::default(),
            statistics: Derived::default(),
        }
    }

    pub fn excerpt(&self) -> Option<&Arc<Excerpt>> {
        self.content.as_ref()?.excerpt()
    }

    pub fn is_live(&self) -> bool {
        let is_running = self.content.as_ref().is_none_or(|content| content.is_live);
        matches!(self.source, Source::Live(_)) && self.error.is_none() && is_running
    }

    /// How far the reading has come, in percent; 0 where that is not known.
    pub(crate) fn loading(&self) -> Option<u32> {
        let loader = self.loader.as_ref().filter(|_| !self.is_live());
        loader.map(Task::percent_done).or_else(|| self.content.as_ref()?.refining())
    }

    pub(super) fn is_busy(&self) -> bool {
        self.loading().or(self.highlight.progress()).or(self.statistics.progress()).is_some()
            || self.derived.is_busy()
    }

    /// Of the step that the panels describe. A running program has none yet.
    pub(crate) fn step_position(&self) -> Option<usize> {
        let excerpt = self.excerpt().filter(|_| !self.is_live())?;
        self.chosen_step.or_else(|| {
            excerpt.step_position(excerpt.report.time_use.steps.as_ref()?.typical_timed.index)
        })
    }

    pub fn step(&self) -> Option<StepTime> {
        self.excerpt()?.steps.get(self.step_position()?).copied()
    }

    /// The predicted timeline, once it is asked for and ready.
    pub fn predicted(&self) -> Option<Predicted<'_>> {
        let finding = self.finding.filter(|_| self.shows_prediction)?;
        Some(Predicted {
            prediction: self.derived.prediction.of(&finding)?.as_ref()?,
            rule: self.excerpt()?.findings()[finding].rule,
            step: self.step().map(|step| step.span),
        })
    }

    /// The bars that pass the search, the chosen finding and the critical path switch.
    pub fn highlight(&self) -> Option<&Timeline> {
        let ((generation, _), highlight) = self.highlight.latest()?;
        (*generation == self.generation).then_some(highlight)
    }

    /// The latest statistics, and what tells them from the ones before.
    pub(crate) fn statistics(&self) -> Option<(egui::Id, &Tabulated)> {
        self.statistics.latest().map(|(key, tabulated)| (egui::Id::unique(key), tabulated))
    }

    /// How far the tabulating of a large range has come, in percent.
    pub(crate) fn tabulating(&self) -> Option<u32> {
        self.statistics.progress().filter(|&percent| percent > 0)
    }

    /// From the session's time to the trace's.
    pub(crate) fn own(&self, span: Span) -> Span {
        Span::new(span.start_ns + self.offset_ns, span.end_ns + self.offset_ns)
    }

    /// From the trace's time to the session's.
    pub(crate) fn shared(&self, span: Span) -> Span {
        Span::new(span.start_ns - self.offset_ns, span.end_ns - self.offset_ns)
    }

    /// `view` and `range` are in the session's time.
    pub fn scene(
        &self,
        view: Span,
        range: Option<Span>,
        options: Options,
        theme: &'static Theme,
    ) -> Option<Scene<'_>> {
        let content = self.content.as_ref()?;
        let (shown, excerpt) = content.shown(self.own(view));
        let marks = Marks {
            highlight: excerpt.and(self.highlight()),
            selected: self.selected,
            range: range.map(|range| self.own(range)),
            ..Marks::default()
        };
        let shows_note = self.finding.is_some() && !self.shows_prediction;
        let remarks = Remarks {
            note: if shows_note { self.note.as_ref() } else { None },
            predicted: self.predicted(),
            folding: Some(&self.folding),
            other: None,
        };
        Some(Scene { whole: content.whole(), shown, excerpt, theme, options, marks, remarks })
    }

    /// Takes in what has been loaded. Returns whether the trace has just become visible.
    pub(super) fn poll(&mut self) -> bool {
        let (was_visible, old) = (self.content.is_some(), self.excerpt().cloned());
        while let Some(update) = self.loader.as_mut().and_then(Task::poll) {
            match update {
                Ok(content) => {
                    discard(self.content.replace(content));
                    self.layout = None;
                }
                Err(error) => self.error = Some(error.to_string()),
            }
        }
        self.loader.take_if(|loader| loader.is_finished());
        if let Some(Err(error)) = self.content.as_mut().map(Content::poll) {
            self.error = Some(error.to_string());
        }
        let new = self.excerpt().cloned();
        if old.as_ref().map(Arc::as_ptr) != new.as_ref().map(Arc::as_ptr) {
            self.generation += 1;
            let both = old.as_deref().zip(new.as_deref());
            self.selected =
                both.zip(self.selected).and_then(|((old, new), item)| new.find(old, item));
            self.finding = both.zip(self.finding).and_then(|((old, new), finding)| {
                new.findings().iter().position(|other| other.rule == old.findings()[finding].rule)
            });
            (self.reveal, self.chosen_step, self.note) = (None, None, None);
            self.derived = Derivations::default();
            discard(old);
        }
        !was_visible && self.content.is_some()
    }

    /// Starts whatever the view, the filter and the range now need, all in the session's time.
    pub(super) fn start_work(
        &mut self,
        ctx: &Context,
        view: Span,
        filter: Filter,
        range: Option<Span>,
        listing: Option<Listing>,
    ) {
        let (view, range) = (self.own(view), range.map(|range| self.own(range)));
        let (prediction, step) = (self.finding.filter(|_| self.shows_prediction), self.step());
        let Some(content) = &mut self.content else { return };
        if let (None, None, Some(layout)) = (&self.loader, &self.error, &self.layout) {
            content.refine(ctx, Raster { span: view, pixels: layout.scale.x.span() as u32 });
        }
        let (trace, excerpt) = (content.trace.clone(), content.excerpt().cloned());
        // A prediction is compared with all of the real timeline, so nothing there fades.
        let filter = Filter { finding: self.finding.filter(|_| prediction.is_none()), ..filter };
        if let Some(excerpt) = &excerpt {
            let list = listing.map(|own| (own, filter.clone(), range));
            let wanted = Wanted { prediction, step, buffer: self.buffer, list };
            self.derived.update(ctx, &trace, excerpt, wanted);
        }
        if let Some(excerpt) = excerpt.as_ref().filter(|_| filter.is_active()) {
            self.highlight.update(ctx, (self.generation, filter), |(_, filter)| {
                let (excerpt, filter) = (excerpt.clone(), filter.clone());
                move |_: &_| Some(filter.apply(&excerpt))
            });
        } else {
            self.highlight = Derived::default();
        }
        // Only the loader reads a live trace.
        let range = range.filter(|_| !content.is_live).map(|range| range.clip(trace.span()));
        let fits = range.is_some_and(|range| content.fits(range));
        if range.is_some() || excerpt.is_some() {
            // A range is read from the file, so its statistics outlast the excerpt.
            let key = (range.map_or(self.generation, |_| 0), range);
            self.statistics.update(ctx, key, |_| {
                move |worker: &_| match range {
                    Some(range) => tabulate(&trace, range, fits, worker),
                    None => excerpt.map(|excerpt| {
                        Ok(Statistics::of(&excerpt.analysis, excerpt.report.totals.clone()).into())
                    }),
                }
            });
        } else {
            self.statistics = Derived::default();
        }
    }
}

fn tabulate(
    trace: &Trace,
    range: Span,
    fits: bool,
    worker: &Worker<Tabulated>,
) -> Option<Tabulated> {
    let statistics = if fits {
        Statistics::load(trace, range)
    } else {
        Statistics::stream(trace, range, STREAMED_CALLS, |done| worker.report(done)).transpose()?
    };
    Some(statistics.map(Arc::new).map_err(|error| error.to_string()))
}
