//! What is drawn over the bars: tails, arrows, and the frames of the selected and hovered bars.

use clscope_analysis::CommandIndex;
use clscope_analysis::timeline::{BarKind, Excerpt, Item, Link, LinkKind};
use emath::{Pos2, Rect, Vec2, pos2, vec2};

use crate::{Layer, Layout, Scene};

/// More than this would hide the bars.
const MAX_ARROWS: usize = 1500;
/// Narrower bars get no arrows or tails of their own, as these could not be told apart.
const MIN_BAR_WIDTH: f32 = 3.0;
const CURVE_SEGMENTS: usize = 14;
const MAX_REACH: f32 = 90.0;
const MIN_LEVEL_WIDTH: f32 = 24.0;
const HEAD_LENGTH: f32 = 6.0;

pub(crate) fn draw(scene: &Scene, layout: &Layout, wide_commands: &[CommandIndex]) -> Layer {
    let layer = Layer::new(layout.plot(layout.pinned.union(layout.body)));
    let Some(excerpt) = scene.excerpt else { return layer };
    let mut overlay = Overlay { scene, excerpt, layout, layer };
    let least_ns = (layout.scale.point_ns() * f64::from(MIN_BAR_WIDTH)) as i64;
    let is_wide = |&command: &CommandIndex| {
        excerpt.run().commands[command].span().is_some_and(|span| span.duration_ns() >= least_ns)
    };
    let in_view = wide_commands.iter().copied().filter(is_wide);
    if scene.options.tails {
        in_view.clone().take(MAX_ARROWS).for_each(|command| overlay.tail(command));
    }
    if scene.options.all_arrows {
        let links = in_view.flat_map(|command| excerpt.links_into(Item::Command(command)));
        links.take(MAX_ARROWS).for_each(|link| overlay.arrow(link, false));
    }
    if let Some(item) = scene.marks.hovered {
        overlay.frame(item, 1.0);
    }
    if let Some(item) = scene.marks.selected {
        overlay.frame(item, 2.0);
        let links = excerpt.links_into(item).into_iter().chain(excerpt.links_from(item));
        links.take(MAX_ARROWS).for_each(|link| overlay.arrow(link, true));
    }
    overlay.layer
}

struct Overlay<'a> {
    scene: &'a Scene<'a>,
    excerpt: &'a Excerpt,
    layout: &'a Layout,
    layer: Layer,
}

impl Overlay<'_> {
    /// Where `item` is, or the edge beyond which it was scrolled; and whether it is in sight.
    fn locate(&self, item: Item) -> Option<(Rect, bool)> {
        let (band, rect) = self.scene.locate(self.layout, item)?;
        let region = self.layout.region(band).y_range();
        let shift = region.clamp(rect.center().y) - rect.center().y;
        Some((rect.translate(vec2(0.0, shift)), shift == 0.0))
    }

    fn frame(&mut self, item: Item, width: f32) {
        if let Some((rect, true)) = self.locate(item) {
            self.layer.outline(rect.expand(1.0), width, self.scene.theme.text);
        }
    }

    fn tail(&mut self, command: CommandIndex) {
        let Some((rect, true)) = self.locate(Item::Command(command)) else { return };
        let scale = self.layout.scale;
        let enqueued_x = scale.snap(scale.x_of(self.excerpt.run().call_of(command).begin_ns));
        // Staggered, so that the tails of commands that wait together can be followed.
        let y = rect.bottom() - 1.0 - (command.0 % 3) as f32 * 2.0;
        let tail = Rect::from_x_y_ranges(enqueued_x..=rect.left(), y..=y + 1.0);
        let colour = self.scene.theme.text.gamma_multiply(0.65);
        self.layer.fill(tail, colour);
        self.layer.fill(tail.with_max_x(enqueued_x + 1.0).with_min_y(y - 3.0), colour);
    }

    fn arrow(&mut self, link: Link, is_selected: bool) {
        let Some(((from, _), (to, _))) = self.locate(link.from).zip(self.locate(link.to)) else {
            return;
        };
        let theme = self.scene.theme;
        let colour = match link.kind {
            LinkKind::Enqueue => theme.weak_text,
            LinkKind::Order => theme.text,
            LinkKind::Data => theme.kind(BarKind::Inferred),
        };
        let x_of = |at_ns| self.layout.scale.x_of(at_ns);
        let (width, opacity) = if is_selected { (1.5f32, 1.0) } else { (1.0, 0.55) };
        let colour = colour.gamma_multiply(opacity);
        let points = curve(from, x_of(link.span.start_ns), to, x_of(link.span.end_ns));
        let end = points[CURVE_SEGMENTS];
        let heading = (end - points[CURVE_SEGMENTS - 1]).normalized() * HEAD_LENGTH * width.sqrt();
        self.layer.line(points, width, colour);
        if heading != Vec2::ZERO {
            let (base, side) = (end - heading, heading.rot90() * 0.45);
            self.layer.polygon([end, base - side, base + side], colour);
        }
    }
}

/// Leaves and arrives level where there is room for that, and otherwise through the facing edges,
/// so that it crosses no label.
fn curve(from: Rect, from_x: f32, to: Rect, to_x: f32) -> Vec<Pos2> {
    let (across, down) = (to_x - from_x, to.center().y - from.center().y);
    let end_of = |rect: Rect, x: f32, is_level: bool, side: f32| match is_level || down == 0.0 {
        true => (pos2(x, rect.center().y), vec2(side * (across / 2.0).min(MAX_REACH), 0.0)),
        false => {
            let edge_y = rect.center().y + side * down.signum() * rect.height() / 2.0;
            (pos2(x, edge_y), vec2(0.0, side * (down / 3.0).clamp(-MAX_REACH, MAX_REACH)))
        }
    };
    let has_room = across >= MIN_LEVEL_WIDTH;
    let (start, leaving) =
        end_of(from, from_x, has_room && from.width() > 4.0 && from_x > from.right() - 1.0, 1.0);
    let (end, arriving) = end_of(to, to_x, has_room && to_x < to.left() + 1.0, -1.0);
    let (first, second) = (start + leaving, end + arriving);
    let point = |segment: usize| {
        let along = segment as f32 / CURVE_SEGMENTS as f32;
        let [a, b, c] =
            [(start, first), (first, second), (second, end)].map(|(from, to)| from.lerp(to, along));
        a.lerp(b, along).lerp(b.lerp(c, along), along)
    };
    (0..=CURVE_SEGMENTS).map(point).collect()
}
