//! The view as an image.

use std::path::Path;

use clscope_chart::{Layout, Picture, Placement, Theme};
use clscope_output::{Destination, Kind};
use egui::{Pos2, Rect, pos2, vec2};

use crate::Session;

const PIXELS_PER_POINT: f32 = 2.0;

/// The time in view, with every lane, also those that are scrolled away.
pub fn picture(session: &Session, theme: &'static Theme) -> Picture {
    let mut picture =
        Picture { rect: Rect::from_min_max(Pos2::ZERO, Pos2::ZERO), layers: Vec::new() };
    for document in &session.documents {
        let scene = document.scene(session.camera.shown(), session.range, session.options, theme);
        let Some((scene, shown)) = scene.zip(document.layout.as_ref()) else { continue };
        let size = vec2(shown.rect.width().round(), f32::INFINITY);
        let placement = Placement {
            rect: Rect::from_min_size(pos2(0.0, picture.rect.bottom()), size),
            header_width: shown.scale.x.min - shown.rect.left(),
            pixels_per_point: PIXELS_PER_POINT,
            span: document.own(session.camera.shown()),
            scroll: 0.0,
        };
        let gap = document.predicted().map_or(0.0, |own| own.height(f32::INFINITY));
        let layout = Layout::new(&scene, &document.folding, placement).with_gap(gap);
        picture.rect = picture.rect.union(layout.rect);
        picture.layers.extend(scene.draw(&layout));
    }
    picture
}

pub fn save(picture: &Picture, path: &Path, as_png: bool) -> Result<(), String> {
    let (kind, bytes) = if as_png {
        (Kind::Png, picture.to_png(PIXELS_PER_POINT).map_err(|error| error.to_string())?)
    } else {
        (Kind::Svg, picture.to_svg().into_bytes())
    };
    Destination::check(path, kind)
        .and_then(|destination| destination.write(|out| out.write_all(&bytes)))
        .map_err(|error| format!("Cannot write {}: {error}. Choose another name.", path.display()))
}
