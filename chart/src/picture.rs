//! A finished chart, and the image files that it becomes. Neither needs a display or a GPU.

use emath::Rect;
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, FontData, FontKey, FontResolver};

use crate::svg::Svg;
use crate::{DrawList, FONT};

/// The longest side of a PNG. A taller chart is scaled down to it.
const MAX_SIDE_PIXELS: f32 = 16_384.0;
/// The signature and the header chunk, which come first in every PNG.
const PNG_HEADER_BYTES: usize = 33;
/// Names the maker of a PNG: a length, the chunk's type, a key, a text, and their CRC.
const PNG_SOFTWARE_CHUNK: &[u8] = b"\0\0\0\x10tEXtSoftware\0clscope\xb6\xeb\x82\x89";

#[derive(Clone, Debug)]
pub struct Picture {
    pub rect: Rect,
    pub layers: DrawList,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot make a PNG of the chart: {0}; SVG may still work")]
pub struct PngError(String);

impl Picture {
    /// One `<svg>` element, to save or to put into an HTML page.
    pub fn to_svg(&self) -> String {
        Svg(self).to_string()
    }

    /// A PNG file with `scale` pixels a point.
    pub fn to_png(&self, scale: f32) -> Result<Vec<u8>, PngError> {
        let fonts = usvg::Resolvers { font: &BundledFont, ..Default::default() };
        let tree = usvg::Tree::from_str(&self.to_svg(), &usvg::Options::default(), &fonts)
            .map_err(|error| PngError(error.to_string()))?;
        let scale = scale.min(MAX_SIDE_PIXELS / self.rect.size().max_elem());
        let size = (self.rect.size() * scale).round();
        let mut pixels = Pixmap::new(size.x as u32, size.y as u32)
            .ok_or_else(|| PngError("it has no area".into()))?;
        resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
        let png = pixels.encode_png().map_err(|error| PngError(error.to_string()))?;
        let (header, rest) = png.split_at(PNG_HEADER_BYTES);
        Ok([header, PNG_SOFTWARE_CHUNK, rest].concat())
    }
}

/// The same image on every machine, whatever fonts it has.
struct BundledFont;

impl FontResolver for BundledFont {
    fn select_font(&self, _: &usvg::Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(FONT, 0))
    }
}
