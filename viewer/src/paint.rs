//! Paints the chart's draw list into the window.

use clscope_chart::{DrawList, Layer};
use egui::epaint::Vertex;
use egui::{Align, Align2, Color32, Mesh, Painter, Rect, Shape, Stroke};

use crate::style::font_id;

fn mesh(fills: &[(Rect, Color32)]) -> Mesh {
    let corners = |&(rect, colour): &(Rect, Color32)| {
        let corners = [rect.left_top(), rect.right_top(), rect.left_bottom(), rect.right_bottom()];
        corners.map(|corner| Vertex::untextured(corner, colour))
    };
    let triangles = |fill: u32| [0, 1, 2, 2, 1, 3].map(|corner| fill * 4 + corner);
    Mesh {
        vertices: fills.iter().map(corners).collect::<Vec<_>>().into_flattened(),
        indices: (0..fills.len() as u32).map(triangles).collect::<Vec<_>>().into_flattened(),
        ..Mesh::default()
    }
}

pub fn paint(painter: &Painter, layers: DrawList) {
    for Layer { clip, fills, paths, texts } in layers {
        let painter = painter.with_clip_rect(clip);
        painter.add(mesh(&fills));
        painter.extend(paths.into_iter().map(|path| match path.stroke {
            Some(width) => Shape::line(path.points, Stroke::new(width, path.colour)),
            None => Shape::convex_polygon(path.points, path.colour, Stroke::NONE),
        }));
        for text in texts {
            let align = Align2([text.align, Align::Center]);
            painter.text(text.anchor, align, text.text, font_id(text.font), text.colour);
        }
    }
}
