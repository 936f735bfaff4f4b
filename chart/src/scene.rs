//! What a chart shows, and the order in which its parts are drawn.

use clscope_analysis::timeline::{Categories, Excerpt, Item, Lane, Note, Timeline, Track};
use clscope_analysis::{Span, units};
use emath::{Align, Rangef, Rect, pos2, vec2};

use crate::bars::Bars;
use crate::ruler::Ruler;
use crate::{
    Band, Content, DrawList, Folding, Font, Group, Layer, Layout, Predicted, Theme, arrows,
    headings, host, legend, note, quiet,
};

/// Steps that are narrower than this many points get no lines between them.
const MIN_STEP_WIDTH: f64 = 40.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColourBy {
    #[default]
    Kind,
    Kernel,
    Buffer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub colour_by: ColourBy,
    /// Arrows for every command in view, and not just the selected one.
    pub all_arrows: bool,
    /// A line from each command's enqueue call to its start.
    pub tails: bool,
}

/// What the user has picked out.
#[derive(Clone, Copy, Default)]
pub struct Marks<'a> {
    /// These bars keep their colour, and all others fade.
    pub highlight: Option<&'a Timeline>,
    pub selected: Option<Item>,
    pub hovered: Option<Item>,
    pub hovered_lane: Option<Lane>,
    pub range: Option<Span>,
}

/// What a chart says besides its bars.
#[derive(Clone, Copy, Default)]
pub struct Remarks<'a> {
    pub note: Option<&'a Note>,
    /// It goes into the layout's gap.
    pub predicted: Option<Predicted<'a>>,
    /// So that headings can say what is hidden.
    pub folding: Option<&'a Folding>,
    /// The run that this one is compared with. Like curves of the two get one scale.
    pub other: Option<&'a Excerpt>,
}

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    /// Decides which lanes there are, so that they stay put while `shown` changes.
    pub whole: &'a Timeline,
    /// The finest timeline that covers the view.
    pub shown: &'a Timeline,
    /// Where `shown` is an excerpt's.
    pub excerpt: Option<&'a Excerpt>,
    pub theme: &'a Theme,
    pub options: Options,
    pub marks: Marks<'a>,
    pub remarks: Remarks<'a>,
}

impl<'a> Scene<'a> {
    pub fn draw(&self, layout: &Layout) -> DrawList {
        let ruler = Ruler::new(layout.scale);
        let lanes = layout.pinned.union(layout.body);
        let mut frame = Layer::new(layout.rect);
        frame.fill(layout.rect, self.theme.panel);
        frame.fill(lanes.with_min_x(layout.scale.x.min), self.theme.canvas);
        ruler.draw_grid(&mut frame, lanes.y_range(), self.theme);
        ruler.draw(&mut frame, layout.ruler, self.theme);
        legend::draw(self, &mut frame, layout.legend);

        let mut layers = vec![frame];
        let mut wide_commands = Vec::new();
        for (region, is_pinned) in [(layout.pinned, true), (layout.body, false)] {
            let bands: Vec<_> =
                layout.visible_bands().filter(|band| band.is_pinned == is_pinned).collect();
            let (mut names, mut plot) = (Layer::new(region), Layer::new(layout.plot(region)));
            for band in &bands {
                headings::draw(self, &mut names, band, layout);
            }
            let (layer, wide_commands) = (&mut plot, &mut wide_commands);
            self.draw_bands(
                Bars { scene: self, scale: layout.scale, layer, wide_commands },
                &bands,
            );
            layers.extend([plot, names]);
        }
        layers.push(arrows::draw(self, layout, &wide_commands));
        layers.push(self.draw_rules(layout));
        if let Some(predicted) = self.remarks.predicted {
            layers.extend(predicted.draw(self, layout));
        }
        layers.extend(self.remarks.note.and_then(|note| note::draw(self, layout, note)));
        layers.extend(self.marks.range.map(|range| self.draw_range(layout, range)));
        layers
    }

    /// The band that shows `item`, and the rectangle of its bar there.
    pub fn locate<'b>(&self, layout: &'b Layout, item: Item) -> Option<(&'b Band, Rect)> {
        let (lane, bar) = self.excerpt?.place(item)?;
        let catalog = &self.shown.catalog;
        let folded = lane.folded(bar.kind, catalog);
        let showing =
            |lane: Lane| layout.bands.iter().find(|band| band.content == Content::Lane(lane));
        let heading = |band: &&Band| matches!(band.content, Content::Heading { group, .. } if group == Group::of(lane, catalog));
        let band = (showing(lane).or_else(|| showing(folded?)))
            .or_else(|| layout.bands.iter().find(heading))?;
        let row = if band.rows > 1 { self.shown.row_of(lane, bar).unwrap_or(0) } else { 0 };
        Some((band, layout.scale.rect(bar.span, band.row_y(row), 1.0)))
    }

    /// The rows of NVTX ranges, which come after a lane's own.
    pub fn range_rows(&self, lane: Lane) -> &'a [Track] {
        match (lane, self.excerpt) {
            (Lane::Thread(thread), Some(excerpt)) => excerpt.host.ranges(thread),
            _ => &[],
        }
    }

    pub(crate) fn categories(&self) -> Option<&'a Categories> {
        match self.options.colour_by {
            ColourBy::Kind => None,
            ColourBy::Kernel => Some(&self.excerpt?.by_kernel),
            ColourBy::Buffer => Some(&self.excerpt?.by_buffer),
        }
    }

    fn draw_bands(&self, mut bars: Bars, bands: &[&Band]) {
        let device_of = |band: &Band| match band.content {
            Content::Lane(lane) if self.marks.highlight.is_none() => {
                lane.device(&self.shown.catalog)
            }
            _ => None,
        };
        for together in bands.chunk_by(|above, below| device_of(above) == device_of(below)) {
            if let Some(device) = device_of(together[0]) {
                bars.wash(
                    device,
                    Rangef::new(together[0].y.min, together[together.len() - 1].y.max),
                );
            }
        }
        for band in bands {
            if let Content::Lane(lane) = band.content
                && let Some(device) = lane.device(&self.shown.catalog)
            {
                quiet::draw(self, bars.layer, bars.scale, device, band.y);
            }
            match band.content {
                Content::Heading { .. } => {}
                Content::Gauge(gauge) => gauge.draw(self, bars.layer, band.row_y(0), bars.scale),
                Content::Lane(lane) => {
                    host::draw(self, bars.layer, bars.scale, lane, band);
                    bars.lane(lane, band);
                }
            }
        }
    }

    fn draw_rules(&self, layout: &Layout) -> Layer {
        let mut layer = Layer::new(layout.rect);
        for y in [layout.ruler.bottom(), layout.body.top(), layout.legend.top()] {
            let rule = Rect::from_x_y_ranges(layout.rect.x_range(), y - 1.0..=y);
            let ends_pinned = y == layout.body.top() && layout.pinned.height() > 0.0;
            layer.fill(rule, if ends_pinned { self.theme.accent } else { self.theme.border });
        }
        self.draw_step_edges(&mut layer, layout);
        self.draw_unloaded(&mut layer, layout);
        layer
    }

    fn draw_step_edges(&self, layer: &mut Layer, layout: &Layout) {
        let (scale, steps) = (layout.scale, self.excerpt.map_or(&[][..], |own| &own.steps));
        let first = steps.partition_point(|step| step.span.end_ns < scale.span.start_ns);
        let end = steps.partition_point(|step| step.span.start_ns <= scale.span.end_ns).max(first);
        if (end - first) as f64 * MIN_STEP_WIDTH > f64::from(scale.x.span()) {
            return;
        }
        let edges = steps[first..end].iter().flat_map(|own| [own.span.start_ns, own.span.end_ns]);
        for at_ns in std::collections::BTreeSet::from_iter(edges) {
            let lanes = layout.pinned.union(layout.body).y_range();
            let line = scale.rect(Span::new(at_ns, at_ns), lanes, 1.0);
            // Headings are left clear, as their text runs across.
            for band in layout.visible_bands().filter(|_| scale.span.contains(at_ns)) {
                let y = band.y.intersection(layout.region(band).y_range());
                if !matches!(band.content, Content::Heading { .. }) {
                    let colour = self.theme.accent.gamma_multiply(0.6);
                    layer.fill(Rect::from_x_y_ranges(line.x_range(), y), colour);
                }
            }
        }
    }

    /// Covers the time that the timeline knows nothing about, which must not look idle.
    fn draw_unloaded(&self, layer: &mut Layer, layout: &Layout) {
        let (view, known) = (layout.scale.span, self.shown.span);
        let before = (Span::new(view.start_ns, known.start_ns), "not loaded");
        for (span, reason) in [before, (Span::new(known.end_ns, view.end_ns), "ended")] {
            if !span.is_empty() {
                let lanes = layout.plot(layout.pinned.union(layout.body));
                let rect = layout.scale.rect(span, lanes.y_range(), 0.0).intersect(lanes);
                for band in layout
                    .visible_bands()
                    .filter(|band| !matches!(band.content, Content::Heading { .. }))
                {
                    let y = band.y.intersection(layout.region(band).y_range());
                    layer.fill(Rect::from_x_y_ranges(rect.x_range(), y), self.theme.panel);
                }
                let first_lane = rect.with_min_y(rect.top() + 28.0).with_max_y(rect.top() + 48.0);
                layer.text(first_lane, Align::Center, reason, Font::SMALL, self.theme.weak_text);
            }
        }
    }

    fn draw_range(&self, layout: &Layout, range: Span) -> Layer {
        let (theme, scale) = (self.theme, layout.scale);
        let mut layer = Layer::new(layout.plot(layout.ruler.union(layout.body)));
        if !range.touches(scale.span) {
            return layer;
        }
        let rect = scale.rect(range, layer.clip.y_range(), 1.0);
        layer.fill(rect, theme.accent.gamma_multiply(0.12));
        layer.outline(rect.expand2(vec2(0.0, 2.0)), 1.0, theme.accent);
        let label = units::duration(range.duration_ns());
        let size = vec2(Font::HEADING.width(&label) + 14.0, layout.ruler.height() - 6.0);
        let visible = rect.x_range().intersection(scale.x);
        let room = Rangef::new(
            scale.x.min + size.x / 2.0,
            (scale.x.max - size.x / 2.0).max(scale.x.min + size.x),
        );
        let tag = Rect::from_center_size(
            pos2(room.clamp(visible.center()), layout.ruler.center().y),
            size,
        );
        layer.fill(tag, theme.accent);
        layer.text(tag, Align::Center, &label, Font::HEADING, theme.ink_on(theme.accent));
        layer
    }
}
