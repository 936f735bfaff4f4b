//! What to paint, in points. The window and the image exports paint the same list.

use ecolor::Color32;
use emath::{Align, Pos2, Rect, pos2};

use crate::Font;

const HATCH_SPACING: f32 = 6.0;

/// Layers, from the back.
pub type DrawList = Vec<Layer>;

/// Painted in the order of its fields, so that all of its rectangles make one mesh.
#[derive(Clone, Debug)]
pub struct Layer {
    pub clip: Rect,
    pub fills: Vec<(Rect, Color32)>,
    pub paths: Vec<Path>,
    pub texts: Vec<Text>,
}

#[derive(Clone, Debug)]
pub struct Path {
    pub points: Vec<Pos2>,
    pub colour: Color32,
    /// The width of the line, or `None` to fill a convex shape.
    pub stroke: Option<f32>,
}

#[derive(Clone, Debug)]
pub struct Text {
    /// On the middle of the line's height.
    pub anchor: Pos2,
    pub align: Align,
    pub text: String,
    pub font: Font,
    pub colour: Color32,
}

impl Layer {
    pub fn new(clip: Rect) -> Self {
        Self { clip, fills: Vec::new(), paths: Vec::new(), texts: Vec::new() }
    }

    /// Extends the last rectangle where this one continues it.
    #[inline]
    pub(crate) fn fill(&mut self, rect: Rect, colour: Color32) {
        const LOOK_BACK: usize = 3;
        let continued = self.fills.iter_mut().rev().take(LOOK_BACK).find(|(last, last_colour)| {
            last.max.x == rect.min.x && *last_colour == colour && last.y_range() == rect.y_range()
        });
        match continued {
            Some((last, _)) => last.max.x = rect.max.x,
            None => self.fills.push((rect, colour)),
        }
    }

    /// A frame along the inside of `rect`.
    pub(crate) fn outline(&mut self, rect: Rect, width: f32, colour: Color32) {
        let sides = [
            rect.with_max_y(rect.top() + width),
            rect.with_min_y(rect.bottom() - width),
            rect.with_max_x(rect.left() + width),
            rect.with_min_x(rect.right() - width),
        ];
        self.fills.extend(sides.map(|side| (side, colour)));
    }

    pub(crate) fn line(&mut self, points: impl Into<Vec<Pos2>>, width: f32, colour: Color32) {
        self.paths.push(Path { points: points.into(), colour, stroke: Some(width) });
    }

    pub(crate) fn polygon(&mut self, points: impl Into<Vec<Pos2>>, colour: Color32) {
        self.paths.push(Path { points: points.into(), colour, stroke: None });
    }

    /// Diagonals that run on from one rectangle into its neighbour.
    pub(crate) fn hatch(&mut self, rect: Rect, colour: Color32) {
        let mut foot = ((rect.left() - rect.height()) / HATCH_SPACING).ceil() * HATCH_SPACING;
        while foot < rect.right() {
            let at = |x: f32| pos2(x, rect.bottom() - (x - foot));
            let ends = [foot.max(rect.left()), (foot + rect.height()).min(rect.right())];
            self.line(ends.map(at), 1.3, colour);
            foot += HATCH_SPACING;
        }
    }

    /// Writes as much of `text` as fits `room`, and returns the width taken.
    pub(crate) fn text(
        &mut self,
        room: Rect,
        align: Align,
        text: &str,
        font: Font,
        colour: Color32,
    ) -> f32 {
        let Some(text) = font.fit(text, room.width()) else { return 0.0 };
        let anchor = pos2(emath::lerp(room.x_range(), align.to_factor()), room.center().y);
        let width = font.width(&text);
        self.texts.push(Text { anchor, align, text: text.into_owned(), font, colour });
        width
    }
}
