//! The headings of groups, with each device's shares, and the names of lanes.

use clscope_analysis::timeline::{BarKind, Lane, Shares};
use clscope_analysis::{Catalog, DeviceIndex, units};
use emath::{Align, Pos2, Rect, pos2, vec2};

use crate::{Band, Content, Font, Group, Layer, Layout, Scene};

const MARGIN: f32 = 10.0;
const INDENT: f32 = 14.0;
const METER_WIDTH: f32 = 84.0;
/// The room that a heading keeps for its name before it shows less of its shares.
const MIN_TITLE_WIDTH: f32 = 190.0;

pub(crate) fn draw(scene: &Scene, layer: &mut Layer, band: &Band, layout: &Layout) {
    let (theme, catalog) = (scene.theme, &*scene.whole.catalog);
    let rect = Rect::from_x_y_ranges(layout.rect.x_range(), band.y);
    let left = |group: Group| rect.left() + MARGIN + group.depth(catalog) as f32 * INDENT;
    let name_room =
        |group| rect.with_min_x(left(group) + INDENT).with_max_x(layout.scale.x.min - 8.0);
    match band.content {
        Content::Heading { group, is_open } => {
            layer.fill(rect, theme.raised);
            layer.fill(rect.with_max_y(rect.top() + layout.scale.pixel()), theme.border);
            if let Some(is_open) = is_open {
                draw_chevron(scene, layer, pos2(left(group) + 4.0, rect.center().y), is_open);
            }
            let room = rect.with_min_x(left(group) + INDENT).with_max_x(layout.scale.x.max);
            let hidden =
                scene.remarks.folding.and_then(|folding| folding.remark(group, scene.whole));
            draw_heading(scene, layer, room, group, is_open.is_some(), hidden);
        }
        Content::Lane(lane) => {
            let group = Group::of(lane, catalog);
            let y = band.row_y(0);
            let mut room = Rect::from_x_y_ranges(name_room(group).x_range(), y);
            if band.is_pinned || scene.marks.hovered_lane == Some(lane) {
                draw_pin(scene, layer, pos2(left(group) + 4.0, y.center()), band.is_pinned);
            }
            let mut name = lane.label(catalog);
            if let (true, Group::Device(Some(device))) = (band.is_pinned, group) {
                name = format!("device {}, {name}", device.0);
            }
            let is_exposed = matches!(lane, Lane::Exposed(_));
            let colour = if is_exposed { theme.kind(BarKind::Exposed) } else { theme.text };
            let font = if is_exposed { Font::SMALL } else { Font::BODY };
            room.min.x += layer.text(room, Align::Min, &name, font, colour) + 6.0;
            layer.text(room, Align::Min, &lane.remark(catalog), Font::SMALL, theme.weak_text);
            if !scene.range_rows(lane).is_empty() {
                let y = band.row_y(scene.shown.row_count(lane));
                let room = Rect::from_x_y_ranges(name_room(group).x_range(), y);
                layer.text(room, Align::Min, "NVTX ranges", Font::SMALL, theme.weak_text);
            }
            layer.fill(rect.with_min_y(rect.bottom() - layout.scale.pixel()), theme.grid);
        }
        Content::Gauge(gauge) => {
            let mut room = name_room(Group::Gauges);
            room.min.x += layer.text(room, Align::Min, gauge.label(), Font::BODY, theme.text) + 2.0;
            layer.text(room, Align::Max, &gauge.peak_label(scene), Font::SMALL, theme.weak_text);
            layer.fill(rect.with_min_y(rect.bottom() - layout.scale.pixel()), theme.grid);
        }
    }
}

fn draw_heading(
    scene: &Scene,
    layer: &mut Layer,
    mut room: Rect,
    group: Group,
    has_work: bool,
    hidden: Option<String>,
) {
    let (theme, catalog) = (scene.theme, &*scene.whole.catalog);
    if let Group::Device(Some(device)) = group {
        room.max.x -= match scene.whole.shares(device) {
            _ if !has_work => {
                layer.text(room, Align::Max, "no commands", Font::SMALL, theme.weak_text)
            }
            Some(shares) => {
                let (in_loop, is_exposed) =
                    (in_loop(scene, device, shares), scene.whole.is_exposed(device));
                let width = draw_shares(scene, layer, room, in_loop.unwrap_or(shares), is_exposed);
                let scope = if in_loop.is_some() { "in the loop" } else { "" };
                let rest = room.with_max_x(room.right() - width - 6.0);
                width + 6.0 + layer.text(rest, Align::Max, scope, Font::SMALL, theme.weak_text)
            }
            None => 0.0,
        } + MARGIN;
    }
    let (number, title, remark) = group.titles(catalog);
    let title_colour = if has_work { theme.text } else { theme.weak_text };
    let parts = [
        (number, Font::BODY, theme.weak_text),
        (title, Font::HEADING, title_colour),
        (remark, Font::SMALL, theme.weak_text),
        (hidden.unwrap_or_default(), Font::SMALL, theme.accent),
    ];
    for (text, font, colour) in parts.into_iter().filter(|part| !part.0.is_empty()) {
        room.min.x += layer.text(room, Align::Min, &text, font, colour) + 8.0;
    }
}

/// The shares of the steady phase, as the summary gives them. `None` where nothing repeats.
fn in_loop(scene: &Scene, device: DeviceIndex, mut shares: Shares) -> Option<Shares> {
    let time_use = &scene
        .excerpt
        .filter(|own| own.is_whole() && own.report.time_use.steps.is_some())?
        .report
        .time_use;
    let own = time_use.devices[device];
    (shares.kernel_ns, shares.exposed_ns, shares.idle_ns) =
        (own.kernel_ns, own.exposed_transfer_ns, own.idle_ns);
    shares.whole_ns = own.kernel_ns + own.exposed_transfer_ns + own.other_ns + own.idle_ns;
    shares.is_estimate |= time_use.main_is_estimated;
    Some(shares)
}

/// Draws at the right end of `room`, in columns that line up across devices. Returns their width.
fn draw_shares(
    scene: &Scene,
    layer: &mut Layer,
    room: Rect,
    shares: Shares,
    is_exposed: bool,
) -> f32 {
    let theme = scene.theme;
    let exposed = if is_exposed { theme.kind(BarKind::Exposed) } else { theme.weak_text };
    let is_narrow = room.width() < MIN_TITLE_WIDTH + 420.0;
    let has_losses = scene.excerpt.is_some_and(|own| !own.run().losses.is_empty());
    let columns = [
        (if has_losses { "idle or lost" } else { "idle" }, shares.idle_ns, theme.text),
        (if is_narrow { "exposed" } else { "exposed transfer" }, shares.exposed_ns, exposed),
        ("kernel", shares.kernel_ns, theme.text),
    ];
    let mut rest = room;
    for (name, part_ns, colour) in columns {
        let colour = if part_ns > 0 { colour } else { theme.weak_text };
        rest.max.x -= layer.text(rest, Align::Max, name, Font::SMALL, theme.weak_text) + 4.0;
        let mut share = units::percent(part_ns, shares.whole_ns);
        if shares.is_estimate && part_ns > 0 && !share.starts_with(['<', '>']) {
            share.insert(0, '~');
        }
        layer.text(rest, Align::Max, &share, Font::HEADING, colour);
        rest.max.x -= 44.0;
    }
    if rest.width() > MIN_TITLE_WIDTH + METER_WIDTH {
        let mut meter = Rect::from_min_size(
            pos2(rest.right() - METER_WIDTH, room.center().y - 4.0),
            vec2(METER_WIDTH, 8.0),
        );
        rest.max.x = meter.left();
        layer.fill(meter, theme.border);
        for (part_ns, colour) in
            [(shares.kernel_ns, theme.kind(BarKind::Kernel)), (shares.exposed_ns, exposed)]
        {
            let width = (METER_WIDTH * part_ns as f32 / shares.whole_ns.max(1) as f32).round();
            layer.fill(meter.with_max_x(meter.left() + width), colour);
            meter.min.x += width;
        }
    }
    room.right() - rest.right()
}

fn draw_chevron(scene: &Scene, layer: &mut Layer, centre: Pos2, is_open: bool) {
    let corners = [vec2(-3.5, -1.75), vec2(0.0, 1.75), vec2(3.5, -1.75)];
    let corners = corners.map(|corner| centre + if is_open { corner } else { corner.yx() });
    layer.line(corners, 1.5, scene.theme.weak_text);
}

fn draw_pin(scene: &Scene, layer: &mut Layer, centre: Pos2, is_pinned: bool) {
    let colour = if is_pinned { scene.theme.accent } else { scene.theme.weak_text };
    let head = [vec2(-2.0, -5.0), vec2(2.0, -5.0), vec2(4.0, 1.0), vec2(-4.0, 1.0)];
    layer.polygon(head.map(|corner| centre + corner), colour);
    layer.line([centre, centre + vec2(0.0, 5.5)], 1.2, colour);
}

impl Group {
    /// What it is, its name, and a remark.
    pub(crate) fn titles(self, catalog: &Catalog) -> (String, String, String) {
        match self {
            Self::Process(process) => {
                let info = &catalog.processes[process].info;
                let hosts_differ =
                    catalog.processes.iter().any(|other| other.info.host != info.host);
                let mut remark = format!("pid {}", info.pid);
                if hosts_differ {
                    remark = format!("{remark} on {}", units::shortened(&info.host, 40));
                }
                ("Host".into(), catalog.process_label(process), remark)
            }
            Self::Device(Some(index)) => {
                let device = &catalog.devices[index];
                let mut remarks = Vec::from_iter(
                    device.info.partition.as_deref().map(|how| units::shortened(how, 80)),
                );
                if device.forwards {
                    remarks.push("hands its commands to other devices".into());
                }
                if catalog.processes.len() > 1 {
                    remarks.push(format!("pid {}", catalog.processes[device.process].info.pid));
                }
                let noun = if device.parent.is_some() { "Sub-device" } else { "Device" };
                let name = units::shortened(device.info.name.trim(), 80);
                (format!("{noun} {}", index.0), name, remarks.join(", "))
            }
            Self::Device(None) => (
                String::new(),
                "Submitted".into(),
                "the platform picks a device for each command".into(),
            ),
            Self::Gauges => (String::new(), "Curves".into(), String::new()),
        }
    }
}
