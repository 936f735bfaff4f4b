//! What is under the pointer, and the tooltip that explains it.

use clscope_analysis::timeline::{BarKind, HostState, Item, Lane, Piece, Raster};
use clscope_analysis::{DeviceIndex, HostFunctions, IdleGap, Span, ThreadIndex, units};
use clscope_chart::{Content, Gauge, Group, Layout, Marks, Scene, exact_time};
use egui::{CursorIcon, PopupAnchor, Pos2, Rangef, Response, Tooltip, Ui};

use crate::panels::Sheet;
use crate::style::theme;

/// How far from a narrow bar the pointer may be.
const REACH_POINTS: f64 = 2.0;
const MAX_FUNCTIONS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Heading {
        group: Group,
        is_open: bool,
    },
    Name(Lane),
    Item(Item),
    Exposed(Span),
    /// A device's lane where it has no bar.
    Gap {
        device: DeviceIndex,
        at_ns: i64,
        y: Rangef,
    },
    /// A thread's time between two calls.
    State {
        thread: ThreadIndex,
        state: HostState,
        span: Span,
    },
    /// A position among the catalog's NVTX ranges.
    Range(usize),
    /// A lane of an overview.
    Density {
        lane: Lane,
        at_ns: i64,
    },
    Gauge {
        gauge: Gauge,
        at_ns: i64,
    },
}

pub fn target(scene: &Scene, layout: &Layout, pointer: Pos2) -> Option<Target> {
    let band = layout.band_at(pointer)?;
    let (scale, at_ns) = (layout.scale, layout.scale.time_at(pointer.x));
    match band.content {
        Content::Heading { group, is_open } => Some(Target::Heading { group, is_open: is_open? }),
        Content::Lane(lane) if pointer.x < scale.x.min => Some(Target::Name(lane)),
        _ if !scale.x.contains(pointer.x) || !scene.shown.span.contains(at_ns) => None,
        Content::Gauge(gauge) => Some(Target::Gauge { gauge, at_ns }),
        Content::Lane(lane) if scene.excerpt.is_none() => Some(Target::Density { lane, at_ns }),
        Content::Lane(lane) => {
            let row =
                scene.shown.rows(lane).get(band.row_at(pointer.y)).and_then(|row| row.exact());
            let reach_ns = (scale.point_ns() * REACH_POINTS) as i64 + 1;
            if let Some(depth) = band.row_at(pointer.y).checked_sub(scene.shown.row_count(lane)) {
                let ranges = scene.range_rows(lane).get(depth).and_then(|row| row.exact());
                if let Some(ranges) = ranges {
                    return ranges.hit(at_ns, reach_ns)?.range().map(Target::Range);
                }
            }
            match row.and_then(|row| row.hit(at_ns, reach_ns)) {
                Some(bar) => Some(bar.item().map_or(Target::Exposed(bar.span), Target::Item)),
                None if let Lane::Thread(thread) = lane => {
                    scene.excerpt?.host.states(thread).iter().find_map(|&(state, ref row)| {
                        Some(Target::State {
                            thread,
                            state,
                            span: row.exact()?.hit(at_ns, 0)?.span,
                        })
                    })
                }
                None => Some(Target::Gap {
                    device: lane.device(&scene.shown.catalog)?,
                    at_ns,
                    y: band.y,
                }),
            }
        }
    }
}

impl Target {
    pub fn mark(&self, marks: &mut Marks) {
        match *self {
            Self::Item(item) => marks.hovered = Some(item),
            Self::Name(lane) => marks.hovered_lane = Some(lane),
            _ => {}
        }
    }

    pub fn show(&self, ui: &Ui, lanes: &Response, scene: &Scene, layout: &Layout) {
        if matches!(self, Self::Heading { .. } | Self::Name(_)) {
            ui.set_cursor_icon(CursorIcon::PointingHand);
        }
        if let Some(sheet) = self.sheet(ui, scene, layout) {
            let tooltip = Tooltip::always_open(
                ui.ctx().clone(),
                ui.layer_id(),
                lanes.id,
                PopupAnchor::Pointer,
            );
            tooltip.gap(14.0).show(|ui| sheet.show_brief(ui));
        }
    }

    fn sheet(&self, ui: &Ui, scene: &Scene, layout: &Layout) -> Option<Sheet> {
        Some(match *self {
            Self::Heading { .. } | Self::Name(_) => return None,
            Self::Item(item) => Sheet::of(scene.excerpt?, item)?,
            Self::Exposed(span) => {
                let title = format!("Exposed transfer, {}", units::duration(span.duration_ns()));
                let mut sheet = Sheet::new(title, Some(BarKind::Exposed));
                sheet.note =
                    Some("Data moves to or from this device, or is staged for it, while it runs no kernel.".into());
                sheet
            }
            Self::Gap { device, at_ns, y } => {
                let IdleGap { span: gap, is_quiet, sentence, .. } =
                    scene.excerpt?.analysis.idle_gap(device, at_ns)?;
                let painter =
                    ui.painter().with_clip_rect(layout.plot(layout.pinned.union(layout.body)));
                let rect = layout.scale.rect(gap, y.shrink(2.0), 1.0);
                painter.rect_filled(rect, 0, theme(ui).text.gamma_multiply(0.09));
                let title = if is_quiet {
                    "Not timed".into()
                } else if scene.excerpt?.run().losses.is_empty() {
                    format!("Idle for {}", units::duration(gap.duration_ns()))
                } else {
                    format!("Nothing recorded for {}", units::duration(gap.duration_ns()))
                };
                let mut sheet = Sheet::new(title, None);
                sheet.note = Some(sentence);
                sheet
            }
            Self::State { thread, state, span } => {
                let (catalog, mut functions) = (&scene.shown.catalog, HostFunctions::default());
                let title =
                    format!("Host {} for {}", state.name(), units::duration(span.duration_ns()));
                let mut sheet = Sheet::new(title, None);
                functions.add(catalog, thread, span);
                for (site, share) in functions.ranked(catalog).into_iter().take(MAX_FUNCTIONS) {
                    sheet.row(&format!("~{:.0}%", share * 100.0), site.to_string());
                }
                let samples = Some(functions.sample_count()).filter(|&count| count > 0);
                sheet.note =
                    samples.map(|count| format!("From {}.", units::counted(count, "sample")));
                sheet
            }
            Self::Range(position) => {
                let range = &scene.shown.catalog.ranges()[position];
                let mut sheet = Sheet::new(units::shortened(&range.name, 120), None);
                sheet.row("Began", exact_time(range.span.start_ns));
                match range.is_mark {
                    true => sheet.note = Some("An NVTX mark.".into()),
                    false => sheet.row("NVTX range of", units::duration(range.span.duration_ns())),
                }
                sheet
            }
            Self::Gauge { gauge, at_ns } => {
                let mut sheet = Sheet::new(format!("At {}", exact_time(at_ns)), None);
                for (name, value) in gauge.readings(&scene.excerpt?.gauges, at_ns) {
                    sheet.row(name, value);
                }
                sheet
            }
            Self::Density { lane, at_ns } => {
                density(scene, lane, at_ns, layout.scale.point_ns() as i64)
            }
        })
    }
}

fn density(scene: &Scene, lane: Lane, at_ns: i64, point_ns: i64) -> Sheet {
    let mut sheet = Sheet::new(lane.label(&scene.shown.catalog), None);
    let raster = Raster { span: Span::new(at_ns, at_ns + point_ns.max(1)), pixels: 1 };
    for row in scene.shown.rows(lane) {
        row.sample(raster, &mut |piece| match piece {
            Piece::Bar(bar) | Piece::Standout(bar) => {
                sheet.row(bar.kind.name(), units::duration(bar.span.duration_ns()));
            }
            Piece::Column(column) => {
                for (kind, share) in column.busy_kinds() {
                    sheet.row(kind.name(), format!("about {:.0}% of the time", share * 100.0));
                }
            }
        });
    }
    sheet.note = Some("Zoom in for single commands.".into());
    sheet
}
