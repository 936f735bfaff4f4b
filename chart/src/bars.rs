//! Draws a lane: bars where they are wide enough, and columns of true density where they are not.

use clscope_analysis::timeline::{Bar, BarKind, Column, Item, Lane, Piece, Track};
use clscope_analysis::{CommandIndex, DeviceIndex, units};
use ecolor::Color32;
use emath::{Align, Rangef, Rect, vec2};

use crate::{Band, Font, Layer, Scale, Scene};

/// How much of its colour a bar keeps when others are highlighted.
const DIMMED: f32 = 0.2;
/// The tint behind a column, which says that something is there however little.
const PRESENCE: f32 = 0.24;
const EXPOSED_WASH: f32 = 0.2;
const WASH_LEVELS: f32 = 6.0;
const MIN_LABELLED_WIDTH: f32 = 26.0;
const LABEL_PADDING: f32 = 4.0;

pub(crate) struct Bars<'a> {
    pub scene: &'a Scene<'a>,
    pub scale: Scale,
    pub layer: &'a mut Layer,
    /// Collects the commands that are drawn as bars of their own.
    pub wide_commands: &'a mut Vec<CommandIndex>,
}

impl Bars<'_> {
    pub(crate) fn lane(&mut self, lane: Lane, band: &Band) {
        let (shown, highlight) = (self.scene.shown, self.scene.marks.highlight);
        let strength = if highlight.is_some() { DIMMED } else { 1.0 };
        let mut rows_y: Vec<_> = (0..band.rows.max(1)).map(|row| band.row_y(row)).collect();
        if let (Some(device), None) = (lane.device(&shown.catalog), highlight) {
            match lane {
                Lane::Exposed(_) | Lane::Untimed(_) => {}
                // A collapsed device has no lane of exposed transfers, so they go on top of this.
                Lane::Transfers(_) => {
                    let strip = Rangef::new(rows_y[0].min, rows_y[0].min + 5.0);
                    self.wash(device, band.y);
                    self.rows(shown.rows(Lane::Exposed(device)), &[strip], strength);
                    rows_y[0].min = strip.max;
                }
                _ => self.wash(device, band.y),
            }
        }
        self.rows(shown.rows(lane), &rows_y, strength);
        if let Some(highlight) = highlight {
            self.rows(highlight.rows(lane), &rows_y, 1.0);
        }
    }

    pub(crate) fn rows(&mut self, rows: &[Track], rows_y: &[Rangef], strength: f32) {
        let clip = self.layer.clip.y_range();
        for (row, &y) in rows.iter().zip(rows_y).filter(|(_, y)| y.intersects(clip)) {
            row.sample(self.scale.raster(), &mut |piece| match piece {
                Piece::Bar(bar) => self.bar(bar, y, strength),
                Piece::Column(column) => self.column(column, y, strength),
                Piece::Standout(bar) => self.standout(bar, y, strength),
            });
        }
    }

    /// Tints the time in which `device` waits for its transfers.
    fn wash(&mut self, device: DeviceIndex, y: Rangef) {
        let (scale, exposed) = (self.scale, self.scene.theme.kind(BarKind::Exposed));
        for row in self.scene.shown.rows(Lane::Exposed(device)) {
            row.sample(scale.raster(), &mut |piece| {
                let (rect, share) = match piece {
                    Piece::Bar(bar) => (scale.rect(bar.span, y, 0.0), 1.0),
                    Piece::Column(column) => (
                        Rect::from_x_y_ranges(scale.pixel_x(column.pixel), y),
                        (column.shares[BarKind::Exposed as usize] * WASH_LEVELS).round()
                            / WASH_LEVELS,
                    ),
                    Piece::Standout(_) => return,
                };
                if share > 0.0 {
                    self.layer.fill(rect, exposed.gamma_multiply(EXPOSED_WASH * share));
                }
            });
        }
    }

    fn colour(&self, kind: BarKind, item: Option<Item>, strength: f32) -> Color32 {
        let theme = self.scene.theme;
        let colour = match (self.scene.categories().zip(self.scene.excerpt), item) {
            (Some((categories, excerpt)), Some(Item::Command(command))) if !kind.is_fault() => {
                let category = categories.of_operation[excerpt.run().commands[command].operation];
                category.map_or(theme.kind(BarKind::Call), |index| theme.category(index as usize))
            }
            _ => theme.kind(kind),
        };
        if strength < 1.0 { theme.faded(colour, strength) } else { colour }
    }

    fn bar(&mut self, bar: Bar, y: Rangef, strength: f32) {
        let mut rect = self.scale.rect(bar.span, y, self.scale.pixel());
        let colour = self.colour(bar.kind, bar.item(), strength);
        let face = draw_face(self.layer, self.scene, rect, bar.kind, colour);
        if rect.width() >= 5.0 && bar.kind != BarKind::Exposed {
            // A seam and not a gap, which would read as idle time.
            let seam = rect.with_min_x(rect.right() - self.scale.pixel());
            self.layer.fill(seam, self.scene.theme.faded(colour, 0.45));
        }
        if strength < 1.0 {
            return;
        }
        if let Some(Item::Command(command)) = bar.item() {
            self.wide_commands.push(command);
        }
        rect = rect.intersect(Rect::from_x_y_ranges(self.scale.x, y));
        if rect.width() >= MIN_LABELLED_WIDTH && rect.height() >= Font::SMALL.size + 2.0 {
            self.label(bar, rect.shrink2(vec2(LABEL_PADDING, 0.0)), self.scene.theme.ink_on(face));
        }
    }

    fn label(&mut self, bar: Bar, room: Rect, ink: Color32) {
        let length = units::duration(bar.span.duration_ns());
        let Some((excerpt, item)) = self.scene.excerpt.zip(bar.item()) else {
            if bar.kind == BarKind::Exposed && Font::SMALL.width(&length) <= room.width() {
                self.layer.text(room, Align::Center, &length, Font::SMALL, ink);
            }
            return;
        };
        let used = self.layer.text(room, Align::Min, &excerpt.label(item), Font::SMALL, ink);
        let rest = room.with_min_x(room.left() + used + 7.0);
        // A bar that was cut to share a row is shorter than its command.
        let is_measured =
            !bar.kind.is_guess() && excerpt.place(item).is_some_and(|(_, own)| own == bar);
        if is_measured && Font::SMALL.width(&length) <= rest.width() {
            self.layer.text(rest, Align::Min, &length, Font::SMALL, ink.gamma_multiply(0.7));
        }
    }

    /// Stacks each kind up from the bottom, as high as it is busy.
    fn column(&mut self, column: &Column, y: Rangef, strength: f32) {
        let (x, pixel) = (self.scale.pixel_x(column.pixel), self.scale.pixel());
        let (mut busy, mut floor, mut top_colour) = (0.0, y.max, Color32::TRANSPARENT);
        for (&kind, &share) in
            BarKind::ALL.iter().zip(&column.shares).filter(|(_, share)| **share > 0.0)
        {
            let longest = column.longest.filter(|longest| longest.kind == kind);
            top_colour = self.colour(kind, longest.and_then(|bar| bar.item()), strength);
            busy += share;
            let top = match kind {
                BarKind::Failed | BarKind::Unfinished => y.min,
                _ => (y.max - self.scale.snap(busy * y.span())).min(floor - pixel).max(y.min),
            };
            self.layer.fill(Rect::from_x_y_ranges(x, top..=floor), top_colour);
            floor = top;
        }
        if floor > y.min {
            let tint = top_colour.gamma_multiply(PRESENCE);
            self.layer.fill(Rect::from_x_y_ranges(x, y.min..=floor), tint);
        }
    }

    fn standout(&mut self, bar: Bar, y: Rangef, strength: f32) {
        let colour = self.colour(bar.kind, bar.item(), strength);
        // Brighter than its kind, to be seen in a row that is full.
        let colour = colour.lerp_to_gamma(self.scene.theme.text, 0.35 * strength);
        self.layer.fill(self.scale.rect(bar.span, y, self.scale.pixel().max(1.0)), colour);
    }
}

/// Solid for what was measured, hatched for what was inferred, and hollow for what has no time.
/// Returns the colour that a label will stand on.
pub(crate) fn draw_face(
    layer: &mut Layer,
    scene: &Scene,
    rect: Rect,
    kind: BarKind,
    colour: Color32,
) -> Color32 {
    if !matches!(kind, BarKind::Inferred | BarKind::Failed | BarKind::Unfinished | BarKind::Untimed)
    {
        layer.fill(rect, colour);
        return colour;
    }
    let face = scene.theme.faded(colour, if kind == BarKind::Failed { 0.7 } else { 0.18 });
    layer.fill(rect, face);
    layer.outline(
        rect,
        1.0,
        if kind == BarKind::Failed { colour.lerp_to_gamma(scene.theme.text, 0.4) } else { colour },
    );
    if kind == BarKind::Inferred {
        layer.hatch(rect.shrink(0.5), scene.theme.faded(colour, 0.6));
    }
    face
}
