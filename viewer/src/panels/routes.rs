//! A diagram of the host and the devices, with the bytes and the time on each link.

use std::collections::BTreeMap;

use clscope_analysis::statistics::Route;
use clscope_analysis::timeline::{BarKind, Excerpt};
use clscope_analysis::{Place, units};
use egui::{
    Align2, Label, Rect, RichText, ScrollArea, Sense, Shape, Stroke, TextStyle, Ui, pos2, vec2,
};

use super::describe::place_name;
use crate::style::{theme, weak};

const LINK_HEIGHT: f32 = 26.0;
const BOX_WIDTH: f32 = 74.0;

pub fn show(ui: &mut Ui, excerpt: &Excerpt, routes: &[Route]) {
    let mut pairs = BTreeMap::<_, Vec<_>>::new();
    for route in routes {
        pairs.entry((route.from.min(route.to), route.from.max(route.to))).or_default().push(route);
    }
    ui.label(weak(match (excerpt.report.time_use.steps.is_some(), pairs.is_empty()) {
        (true, true) => "Nothing moves in the loop.",
        (true, false) => "In a mean step",
        (false, true) => "",
        (false, false) => "In the whole run",
    }));
    let most_bytes = routes.iter().map(|route| route.bytes).max().unwrap_or(0).max(1);
    ScrollArea::vertical().id_salt("routes").min_scrolled_height(0.0).show(ui, |ui| {
        for ((left, right), routes) in pairs {
            let size = vec2(ui.available_width().min(460.0), LINK_HEIGHT * routes.len() as f32);
            let rect = ui.allocate_exact_size(size, Sense::hover()).0;
            show_place(ui, rect.with_max_x(rect.left() + BOX_WIDTH), left);
            show_place(ui, rect.with_min_x(rect.right() - BOX_WIDTH), right);
            let mut link =
                rect.shrink2(vec2(BOX_WIDTH + 4.0, 0.0)).with_max_y(rect.top() + LINK_HEIGHT);
            for route in routes {
                show_link(ui, link, route, route.from == left, most_bytes);
                link = link.translate(vec2(0.0, LINK_HEIGHT));
            }
        }
    });
}

fn show_place(ui: &Ui, rect: Rect, place: Place) {
    let (theme, font) = (theme(ui), TextStyle::Body.resolve(ui.style()));
    ui.painter().rect(rect, 5, theme.raised, (1.0, theme.border), egui::StrokeKind::Inside);
    ui.painter().text(rect.center(), Align2::CENTER_CENTER, place_name(place), font, theme.text);
}

/// An arrow whose width follows its bytes.
fn show_link(ui: &mut Ui, rect: Rect, route: &Route, points_right: bool, most_bytes: u64) {
    let colour = theme(ui).kind(match (route.from, route.to) {
        (Place::Host, _) => BarKind::Upload,
        (_, Place::Host) => BarKind::Download,
        _ => BarKind::DeviceCopy,
    });
    let (y, width) = (rect.bottom() - 6.0, 1.0 + 4.0 * route.bytes as f32 / most_bytes as f32);
    let (tail, tip) =
        if points_right { (rect.left(), rect.right()) } else { (rect.right(), rect.left()) };
    let neck = tip + if points_right { -9.0 } else { 9.0 };
    ui.painter().line_segment([pos2(tail, y), pos2(neck, y)], (width, colour));
    let head = vec![pos2(tip, y), pos2(neck, y - 5.5), pos2(neck, y + 5.5)];
    ui.painter().add(Shape::convex_polygon(head, colour, Stroke::NONE));
    let mark = if route.is_estimate { "~" } else { "" };
    let time = route
        .time_ns
        .map_or("an unknown time".into(), |ns| format!("{mark}{}", units::duration(ns)));
    let text = RichText::new(format!("{} in {time}", units::bytes(route.bytes))).small();
    ui.place(rect.with_max_y(y - 3.0), Label::new(text).truncate());
}
