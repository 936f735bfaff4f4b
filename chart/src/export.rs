//! The chart of a trace as an image, in one call.

use clscope_analysis::timeline::{Excerpt, Timeline, overview};
use clscope_analysis::{OpenError, Span, Trace};
use emath::{Pos2, Rect, vec2};

use crate::{
    Folding, Layout, Marks, Options, Picture, Placement, Predicted, Remarks, Scene, Theme,
};

const HEADER_WIDTH: f32 = 190.0;
/// Density is drawn finely enough for a sharp screen.
const PIXELS_PER_POINT: f32 = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// In points. The height follows from the lanes.
    pub width: f32,
    pub theme: &'static Theme,
}

impl Default for Style {
    fn default() -> Self {
        Self { width: 1400.0, theme: &Theme::LIGHT }
    }
}

/// The chart of `span`, or without one, of the part of the run in which devices work. A span too
/// large for memory is drawn from an overview, without labels.
pub fn gantt(trace: &Trace, span: Option<Span>, style: Style) -> Result<Picture, OpenError> {
    let covered = span.map_or(trace.span(), |span| span.clip(trace.span()));
    if trace.calls_in(covered) <= Excerpt::MAX_CALLS {
        let excerpt = Excerpt::load(trace, covered)?;
        return Ok(style.draw(&excerpt, span.map(|_| excerpt.timeline.span), None));
    }
    let timeline = overview::of(trace, covered)?;
    Ok(style.picture(&timeline, None, span.map(|_| timeline.span), None))
}

impl Style {
    /// The chart of `view`, or without one, of the part of the excerpt in which devices work.
    pub fn draw(
        self,
        excerpt: &Excerpt,
        view: Option<Span>,
        predicted: Option<Predicted>,
    ) -> Picture {
        self.picture(&excerpt.timeline, Some(excerpt), view, predicted)
    }

    fn picture(
        self,
        timeline: &Timeline,
        excerpt: Option<&Excerpt>,
        view: Option<Span>,
        predicted: Option<Predicted>,
    ) -> Picture {
        let placement = Placement {
            rect: Rect::from_min_size(Pos2::ZERO, vec2(self.width, f32::INFINITY)),
            header_width: HEADER_WIDTH,
            pixels_per_point: PIXELS_PER_POINT,
            span: view.unwrap_or_else(|| timeline.opening_view()),
            scroll: 0.0,
        };
        let mut folding = Folding::default();
        folding.is_compact = predicted.is_some();
        let scene = Scene {
            whole: timeline,
            shown: timeline,
            excerpt,
            theme: self.theme,
            options: Options::default(),
            marks: Marks::default(),
            remarks: Remarks { predicted, folding: Some(&folding), ..Remarks::default() },
        };
        let gap = predicted.map_or(0.0, |predicted| predicted.height(f32::INFINITY));
        let layout = Layout::new(&scene, &folding, placement).with_gap(gap);
        Picture { rect: layout.rect, layers: scene.draw(&layout) }
    }
}
