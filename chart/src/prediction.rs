//! The predicted timeline, under the real one and on its scale.

use std::collections::BTreeMap;

use clscope_analysis::timeline::{Lane, Prediction};
use clscope_analysis::{Catalog, Span, units};
use emath::{Align, Rangef, Rect, vec2};

use crate::bars::Bars;
use crate::outline::MAX_COMPACT_QUEUES;
use crate::{DrawList, Font, Layer, Layout, Scene};

const HEADING_HEIGHT: f32 = 28.0;
const RULE_HEIGHT: f32 = 20.0;
const ROW_HEIGHTS: Rangef = Rangef { min: 16.0, max: 48.0 };
/// A row leaves room for so many in the whole chart, so that the real lanes get their share.
const ROWS_IN_CHART: f32 = 22.0;
const NATURAL_ROW_HEIGHT: f32 = 23.0;
const MARGIN: f32 = 10.0;
const NAME_INDENT: f32 = 24.0;
const TAG: &str = "PREDICTED, not measured";

#[derive(Clone, Copy)]
pub struct Predicted<'a> {
    pub prediction: &'a Prediction,
    /// The name of the rule whose fix it has.
    pub rule: &'a str,
    /// The real step that it lines up with. Without one, it lines up at the left edge.
    pub step: Option<Span>,
}

impl<'a> Predicted<'a> {
    /// How tall it is in a chart of this height, which may be infinite.
    pub fn height(&self, chart_height: f32) -> f32 {
        let (rows, fixed) = (self.lanes().len().max(1) as f32, HEADING_HEIGHT + RULE_HEIGHT + 2.0);
        let room = chart_height * 0.45 - fixed;
        let row_height = ROW_HEIGHTS.clamp((room / rows).min(chart_height / ROWS_IN_CHART).floor());
        match room.is_finite() {
            true => fixed + (row_height * rows).min(room.max(0.0)).floor(),
            false => fixed + NATURAL_ROW_HEIGHT * rows,
        }
    }

    /// The threads that enqueue, and then the queues by device, or a device with many as two lanes.
    fn lanes(&self) -> Vec<Lane> {
        let (timeline, catalog) = (&self.prediction.timeline, &self.prediction.timeline.catalog);
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for lane in timeline.lanes().filter(|lane| matches!(lane, Lane::Queue(_))) {
            queues.entry(lane.device(catalog)).or_default().push(lane);
        }
        let of_devices = queues.into_iter().flat_map(|(device, lanes)| match device {
            Some(own) if lanes.len() > MAX_COMPACT_QUEUES => {
                vec![Lane::Compute(own), Lane::Transfers(own)]
            }
            _ => lanes,
        });
        let enqueues =
            |lane: &Lane| matches!(*lane, Lane::Thread(own) if catalog.threads[own].commands > 0);
        timeline.lanes().filter(enqueues).chain(of_devices).collect()
    }

    pub(crate) fn draw(&self, scene: &Scene, layout: &Layout) -> DrawList {
        let (theme, rect, view) = (scene.theme, layout.gap(), layout.scale.span);
        let (heading, rest) = rect.split_top_bottom_at_y(rect.top() + HEADING_HEIGHT);
        let (rule, rest) = rest.split_top_bottom_at_y(rest.top() + RULE_HEIGHT);
        let (mut frame, mut plot) = (Layer::new(rect), Layer::new(layout.plot(rect)));
        frame.fill(rect, theme.panel.lerp_to_gamma(theme.gain(), 0.05));
        frame.fill(layout.plot(rule.union(rest)), theme.faded(theme.gain(), 0.06));

        let step = self.step.filter(|step| step.touches(view));
        let lead_ns = self.prediction.lead_ns(step.map_or(view.start_ns, |step| step.start_ns));
        let scale = layout.scale.showing(Span::new(view.start_ns - lead_ns, view.end_ns - lead_ns));
        let mut lanes = self.lanes();
        let room_for = (rest.height() / ROW_HEIGHTS.min) as usize;
        if lanes.len() > room_for {
            lanes.retain(|lane| !matches!(lane, Lane::Thread(_)));
            lanes.truncate(room_for);
        }
        let pitch = ((rest.height() - 2.0) / lanes.len().max(1) as f32).floor();
        for (&lane, position) in lanes.iter().zip(0u16..) {
            let top = rest.top() + f32::from(position) * pitch;
            let y = Rangef::new(top + 1.0, top + pitch - 1.0);
            let name = Rect::from_x_y_ranges(rect.left() + NAME_INDENT..=scale.x.min - 8.0, y);
            frame.text(
                name,
                Align::Min,
                &name_of(lane, &scene.shown.catalog),
                Font::BODY,
                theme.text,
            );
            let mut bars = Bars { scene, scale, layer: &mut plot, wide_commands: &mut Vec::new() };
            bars.rows(self.prediction.timeline.rows(lane), &[y], 1.0);
        }
        self.draw_heading(scene, &mut frame, heading, self.lanes().len() - lanes.len());
        let (real, noun) = step.map_or((view, "what is in view"), |step| (step, "this step"));
        let name = rule.with_min_x(rect.left() + NAME_INDENT).with_max_x(scale.x.min - 8.0);
        frame.text(name, Align::Min, noun, Font::SMALL, theme.weak_text);
        self.draw_saving(scene, &mut plot, layout, real, rule.union(rest));
        vec![frame, plot]
    }

    fn draw_heading(&self, scene: &Scene, layer: &mut Layer, rect: Rect, left_out: usize) {
        let (theme, mut room) = (scene.theme, rect.shrink2(vec2(MARGIN, 5.0)));
        layer.fill(rect, theme.raised.lerp_to_gamma(theme.gain(), 0.14));
        layer.fill(rect.with_max_y(rect.top() + 2.0), theme.gain());
        let tag = room
            .with_max_x(room.left() + Font::HEADING.width(TAG) + 14.0)
            .translate(vec2(0.0, 1.0));
        layer.fill(tag, theme.gain());
        layer.text(tag, Align::Center, TAG, Font::HEADING, theme.ink_on(theme.gain()));
        room = room.with_min_x(tag.right() + MARGIN).translate(vec2(0.0, 1.0));
        let title = format!("The same run with {} fixed", self.rule);
        room.min.x += layer.text(room, Align::Min, &title, Font::HEADING, theme.text) + MARGIN;
        let remark = match left_out as u64 {
            0 => "What the fix removes or hides is left out.".into(),
            count => format!("No room for {}.", units::counted(count, "lane")),
        };
        layer.text(room, Align::Min, &remark, Font::SMALL, theme.weak_text);
    }

    /// A rule as long as the `real` time, of which the part that is saved is coloured.
    fn draw_saving(
        &self,
        scene: &Scene,
        layer: &mut Layer,
        layout: &Layout,
        real: Span,
        rect: Rect,
    ) {
        let (theme, new_ns) = (scene.theme, self.prediction.duration_ns(real));
        let y = Rangef::new(rect.top() + 3.0, rect.top() + RULE_HEIGHT - 2.0);
        let end_ns = real.start_ns.saturating_add(new_ns);
        let kept = layout.scale.rect(Span::new(real.start_ns, end_ns), y, 1.0);
        let saved = layout.scale.rect(Span::new(end_ns, real.end_ns.max(end_ns)), y, 0.0);
        layer.fill(kept, theme.border);
        layer.fill(saved, theme.faded(theme.gain(), 0.35));
        for x in [kept.left(), kept.right() - 1.0] {
            layer.fill(Rect::from_x_y_ranges(x..=x + 1.0, y.min..=rect.bottom()), theme.gain());
        }
        let [old, new] = [real.duration_ns(), new_ns].map(units::duration);
        let saving = units::duration(real.duration_ns() - new_ns);
        let (change, saves) = (format!("~{new}, from {old}"), format!("saves ~{saving}"));
        let [kept, saved] = [kept, saved].map(|part| part.intersect(layer.clip));
        let fits = |text: &str, room: Rect| Font::HEADING.width(text) + 4.0 < room.width();
        let labels = match (fits(&change, kept), fits(&saves, saved)) {
            (true, true) => vec![(kept, change), (saved, saves)],
            _ if new_ns >= real.duration_ns() => vec![(kept, change)],
            (true, false) => vec![(kept, format!("{change}: {saves}"))],
            (false, _) => vec![(saved, format!("{change}: {saves}"))],
        };
        for (room, text) in labels {
            layer.text(room, Align::Center, &text, Font::HEADING, theme.text);
        }
    }
}

fn name_of(lane: Lane, catalog: &Catalog) -> String {
    match lane.device(catalog) {
        Some(device) => format!("device {}, {}", device.0, lane.label(catalog)),
        None => lane.label(catalog),
    }
}
