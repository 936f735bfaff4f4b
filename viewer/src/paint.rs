//! Paints the chart's draw list into the window.

use clscope_chart::{DrawList, Layer};
use egui::{Align, Align2, Mesh, Painter, Shape, Stroke};

use crate::style::font_id;

pub fn paint(painter: &Painter, layers: DrawList) {
    for Layer { clip, fills, paths, texts } in layers {
        let painter = painter.with_clip_rect(clip);
        let mut mesh = Mesh::default();
        mesh.reserve_vertices(fills.len() * 4);
        mesh.reserve_triangles(fills.len() * 2);
        fills.into_iter().for_each(|(rect, colour)| mesh.add_colored_rect(rect, colour));
        painter.add(mesh);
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
