//! Paints egui's triangles on the CPU, so that snapshots need no GPU and are the same everywhere.

use std::collections::HashMap;

use egui::epaint::{ImageData, Primitive, Vertex};
use egui::{Color32, ColorImage, Context, FullOutput, Pos2, Rect, TextureId, TexturesDelta, pos2};
use egui_kittest::TestRenderer;
use image::{Rgba, RgbaImage};

#[derive(Default)]
pub struct SoftwareRenderer {
    textures: HashMap<TextureId, ColorImage>,
}

impl TestRenderer for SoftwareRenderer {
    fn handle_delta(&mut self, delta: &mut TexturesDelta) {
        for (id, changes) in delta.set.drain() {
            for change in changes {
                let ImageData::Color(patch) = &change.image;
                let (Some([left, top]), Some(texture)) = (change.pos, self.textures.get_mut(&id))
                else {
                    self.textures.insert(id, ColorImage::clone(patch));
                    continue;
                };
                for (y, row) in patch.pixels().chunks(patch.width().max(1)).enumerate() {
                    let start = (top + y) * texture.width() + left;
                    texture.pixels_mut()[start..start + row.len()].copy_from_slice(row);
                }
            }
        }
        delta.clear();
    }

    fn render(&mut self, ctx: &Context, output: &FullOutput) -> Result<RgbaImage, String> {
        let scale = ctx.pixels_per_point();
        let screen = ctx.content_rect() * scale;
        let black = Rgba([0, 0, 0, 255]);
        let mut image = RgbaImage::from_pixel(screen.width() as u32, screen.height() as u32, black);
        for clipped in ctx.tessellate(output.shapes.clone(), scale) {
            let Primitive::Mesh(mesh) = clipped.primitive else { continue };
            let texture = self.textures.get(&mesh.texture_id).ok_or("a texture is missing")?;
            for corners in mesh.triangles() {
                let mut corners = corners.map(|index| mesh.vertices[index as usize]);
                corners.iter_mut().for_each(|corner| corner.pos *= scale);
                fill(&mut image, (clipped.clip_rect * scale).intersect(screen), corners, texture);
            }
        }
        Ok(image)
    }
}

fn fill(image: &mut RgbaImage, clip: Rect, corners: [Vertex; 3], texture: &ColorImage) {
    let [a, b, c] = corners.map(|corner| corner.pos);
    let bounds = Rect::from_points(&[a, b, c]).intersect(clip);
    let area = twice_area(a, b, c);
    let texel = |uv: Pos2| {
        let along = |share: f32, size: usize| ((share * size as f32) as usize).min(size - 1);
        texture.pixels()
            [along(uv.y, texture.height()) * texture.width() + along(uv.x, texture.width())]
    };
    let [first, second, third] = corners;
    let is_flat =
        [second, third].iter().all(|other| (other.color, other.uv) == (first.color, first.uv));
    let flat_colour = is_flat.then(|| first.color * texel(first.uv));
    for y in first_pixel(bounds.top())..first_pixel(bounds.bottom()) {
        // Half-open spans, so that a pixel on a shared edge is painted once.
        let middle = y as f32 + 0.5;
        let (mut left, mut right) = (f32::INFINITY, f32::NEG_INFINITY);
        for (from, to) in [(a, b), (b, c), (c, a)] {
            let (upper, lower) = if from.y < to.y { (from, to) } else { (to, from) };
            if (upper.y..lower.y).contains(&middle) {
                let x = upper.x + (lower.x - upper.x) * (middle - upper.y) / (lower.y - upper.y);
                (left, right) = (left.min(x), right.max(x));
            }
        }
        for x in first_pixel(left.max(clip.left()))..first_pixel(right.min(clip.right())) {
            let colour = flat_colour.unwrap_or_else(|| {
                let at = pos2(x as f32 + 0.5, middle);
                let (u, v) = (twice_area(at, b, c) / area, twice_area(a, at, c) / area);
                let mix = |p: f32, q: f32, r: f32| p * u + q * v + r * (1.0 - u - v);
                let channel = |i| {
                    mix(first.color[i].into(), second.color[i].into(), third.color[i].into())
                        .round() as u8
                };
                let uv = |i| mix(first.uv[i], second.uv[i], third.uv[i]);
                Color32::from_rgba_premultiplied(channel(0), channel(1), channel(2), channel(3))
                    * texel(pos2(uv(0), uv(1)))
            });
            blend(image.get_pixel_mut(x, y), colour);
        }
    }
}

/// The first pixel whose middle is at or after `edge`.
fn first_pixel(edge: f32) -> u32 {
    (edge - 0.5).ceil() as u32
}

fn twice_area(a: Pos2, b: Pos2, c: Pos2) -> f32 {
    (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)
}

fn blend(pixel: &mut Rgba<u8>, colour: Color32) {
    let [red, green, blue, alpha] = colour.to_array();
    let over = |top: u8, below: u8| top.saturating_add((below as u16 * !alpha as u16 / 255) as u8);
    pixel.0 = [over(red, pixel.0[0]), over(green, pixel.0[1]), over(blue, pixel.0[2]), 255];
}
