//! The middle of the window: for each trace its banner, its overview strip and its chart.

mod banner;
mod hover;
mod input;
mod lanes;
mod step_strip;

use clscope_analysis::units;
use clscope_chart::{ColourBy, Layout, Placement, Scale, minimap};
use egui::{
    Align, Label, Rangef, Rect, Role, Sense, Shape, Stroke, Ui, UiBuilder, WidgetInfo, pos2, vec2,
};

use crate::paint::paint;
use crate::style::{bold, theme, weak};
use crate::{Session, Settings};

const STRIP_HEIGHT: f32 = 36.0;
/// Below this, a chart has no room for a lane.
const MIN_CHART_HEIGHT: f32 = 52.0;

pub fn show(ui: &mut Ui, session: &mut Session, settings: &mut Settings) {
    let (all, count) = (ui.max_rect(), session.documents.len());
    ui.painter().rect_filled(all, 0, theme(ui).panel);
    session.pointer_share = None;
    for index in 0..count {
        let edge = |index: usize| (all.top() + all.height() * index as f32 / count as f32).round();
        let rect = Rect::from_x_y_ranges(all.x_range(), edge(index)..=edge(index + 1));
        let ui = &mut ui.new_child(UiBuilder::new().id_salt(index).max_rect(rect));
        ui.shrink_clip_rect(rect);
        ui.spacing_mut().item_spacing.y = 0.0;
        banner::show(ui, session, index);
        let has_steps = session.documents[index].step().is_some();
        let below = |rect: Rect, height: f32, is_shown: bool| {
            let (own, rest) =
                rect.split_top_bottom_at_y(rect.top() + if is_shown { height } else { 0.0 });
            (is_shown.then_some(own), rest)
        };
        // Stacked traces have room for only one strip.
        let (strip, rest) = below(
            rect.with_min_y(ui.cursor().top().round()),
            STRIP_HEIGHT,
            count == 1 || !has_steps,
        );
        let (steps, chart) = below(rest, step_strip::HEIGHT, has_steps);
        // Stacked traces that are coloured by kind share the lower one's legend.
        let shares_legend = index + 1 < count && session.options.colour_by == ColourBy::Kind;
        let chart = chart
            .with_max_y(chart.bottom() + if shares_legend { Layout::LEGEND_HEIGHT } else { 0.0 });
        if session.documents[index].content.is_some() && chart.height() > MIN_CHART_HEIGHT {
            let mut pane = Pane { ui, session, settings, index, rect: chart };
            pane.show(strip, steps);
        }
        if count > 1 {
            let colour = if index == session.active { theme(ui).accent } else { theme(ui).border };
            ui.painter().rect_filled(rect.with_max_x(rect.left() + 2.0), 0, colour);
            ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, (1.0, theme(ui).border));
        }
    }
}

/// The chart of one trace, during one frame.
struct Pane<'a> {
    ui: &'a mut Ui,
    session: &'a mut Session,
    settings: &'a mut Settings,
    index: usize,
    rect: Rect,
}

impl Pane<'_> {
    fn show(&mut self, strip: Option<Rect>, steps: Option<Rect>) -> Option<()> {
        let before = self.layout()?;
        strip.into_iter().for_each(|strip| _ = self.show_strip(strip, before.scale));
        steps.into_iter().for_each(|steps| _ = self.show_steps(steps, before.scale.x));
        let lanes = self.handle_input(&before);
        self.resize_lanes(&before);
        self.reveal(&before);

        let layout = self.layout()?;
        let pointer = lanes.hover_pos().filter(|_| !lanes.dragged() && !self.session.is_measuring);
        let mut scene = self.scene()?;
        let target = pointer.and_then(|at| hover::target(&scene, &layout, at));
        target.iter().for_each(|target| target.mark(&mut scene.marks));
        scene.remarks.other = self.other().and_then(|other| other.excerpt()).map(AsRef::as_ref);
        paint(self.ui.painter(), scene.draw(&layout));
        self.paint_scroll_bar(&layout);
        if let Some(target) = &target {
            target.show(self.ui, &lanes, &scene, &layout);
        }
        self.show_lane_menu(&lanes, target);
        if lanes.clicked() {
            self.click(target, lanes.double_clicked());
        }
        let document = &mut self.session.documents[self.index];
        document.scroll = layout.scroll;
        document.layout = Some(layout);
        Some(())
    }

    fn show_strip(&mut self, strip: Rect, scale: Scale) -> Option<()> {
        let scale = scale.showing(self.document().own(self.session.camera.everything()));
        let y = Rangef::new(strip.top() + 6.0, strip.bottom() - 2.0);
        self.drag_strip(scale, y);
        let view = self.document().own(self.session.camera.shown());
        paint(self.ui.painter(), minimap(&self.scene()?, scale, y, view));
        for &bookmark in &self.session.bookmarks {
            let x = scale.rect(self.document().own(bookmark), y, 0.0).center().x;
            let corners =
                vec![pos2(x - 4.0, y.min - 4.0), pos2(x + 4.0, y.min - 4.0), pos2(x, y.min + 4.0)];
            self.ui.painter().add(Shape::convex_polygon(
                corners,
                theme(self.ui).warning,
                Stroke::NONE,
            ));
        }
        self.show_title(strip.with_max_x(scale.x.min).shrink2(vec2(10.0, 0.0)));
        Some(())
    }

    /// The trace that this one is compared with.
    fn other(&self) -> Option<&crate::Document> {
        self.session.documents.get(1 - self.index)
    }

    fn document(&self) -> &crate::Document {
        &self.session.documents[self.index]
    }

    fn scene(&self) -> Option<clscope_chart::Scene<'_>> {
        let session = &self.session;
        self.document().scene(
            session.camera.shown(),
            session.range,
            session.options,
            theme(self.ui),
        )
    }

    fn layout(&self) -> Option<Layout> {
        let gap = self.document().predicted().map_or(0.0, |own| own.height(self.rect.height()));
        let placement = Placement {
            rect: self.rect.with_max_y(self.rect.bottom() - gap),
            header_width: self.settings.header_width,
            pixels_per_point: self.ui.pixels_per_point(),
            span: self.document().own(self.session.camera.shown()),
            scroll: self.document().scroll,
        };
        Some(Layout::new(&self.scene()?, &self.document().folding, placement).with_gap(gap))
    }

    /// An area that takes the pointer, under a name that assistive tools read.
    fn area(&self, rect: Rect, name: &str, sense: Sense) -> egui::Response {
        let response = self.ui.interact(rect, self.ui.make_persistent_id(name), sense);
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, name));
        response
    }

    /// Scrolls to the item that was asked for.
    fn reveal(&mut self, layout: &Layout) -> Option<()> {
        let item = self.session.documents[self.index].reveal.take()?;
        let mut scene = self.scene()?;
        let excerpt = self.document().excerpt()?;
        (scene.shown, scene.excerpt) = (&excerpt.timeline, Some(excerpt.as_ref()));
        let (band, rect) = scene.locate(layout, item)?;
        if !band.is_pinned
            && !layout.body.y_range().shrink(rect.height() / 2.0).contains(rect.center().y)
        {
            self.session.documents[self.index].scroll += rect.center().y - layout.body.center().y;
        }
        Some(())
    }

    fn show_title(&mut self, rect: Rect) {
        let Some(trace) = self.document().content.as_ref().map(|content| &content.trace) else {
            return;
        };
        let size = format!(
            "{}, {}",
            units::duration(trace.duration_ns),
            match trace.command_count() {
                many @ 10_000_000.. => format!("{} M commands", many / 1_000_000),
                count => units::counted(count, "command"),
            }
        );
        let name = self.document().name.trim_end_matches(".clscope").to_owned();
        let builder = UiBuilder::new().max_rect(rect.with_min_y(rect.top() + 4.0));
        let mut ui = self.ui.new_child(builder.layout(egui::Layout::top_down(Align::Min)));
        ui.add(Label::new(bold(name)).truncate());
        ui.add(Label::new(weak(size).small()).truncate());
    }
}
