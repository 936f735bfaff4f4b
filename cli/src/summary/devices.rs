//! Each device's shares and timeline, as text.

use anstyle::Style;
use clscope_analysis::{DeviceIndex, DeviceTotals, Report, STRIP_BINS, Span, StripBin, units};
use unicode_width::UnicodeWidthStr;

use crate::page::{BOLD, DIM, EXPOSED, KERNEL, OVERLAPPED, PLAIN, Page, WIDTH, fitted, styled};

const TOP_DEVICES: usize = 16;
const BAR_COLUMNS: usize = 36;
const NAME_COLUMNS: usize = WIDTH - STRIP_BINS - 4;

/// Told apart by shape too, for terminals and pipes without colour.
const GLYPHS: [(char, Style, &str); 6] = [
    ('█', KERNEL, "kernel"),
    ('▓', OVERLAPPED, "kernel and transfer"),
    ('▒', EXPOSED, "exposed transfer"),
    ('░', PLAIN, "fill or map"),
    ('·', DIM, "idle"),
    ('~', DIM, "not timed"),
];
const IDLE: usize = 4;
const NOT_TIMED: usize = 5;

fn parts_ns(bin: &StripBin) -> [i64; 5] {
    let alone_ns = bin.kernel_ns - bin.overlapped_transfer_ns;
    [alone_ns, bin.overlapped_transfer_ns, bin.exposed_transfer_ns, bin.other_ns, bin.idle_ns]
}

fn draw(cells: impl Iterator<Item = usize>) -> String {
    let cells: Vec<_> = cells.collect();
    let stretches = cells.chunk_by(|a, b| a == b).map(|stretch| {
        let (glyph, style, _) = GLYPHS[stretch[0]];
        styled(style, String::from(glyph).repeat(stretch.len()))
    });
    stretches.collect()
}

/// The devices that were used, or put in a context and left idle. A parent that only stands for
/// its sub-devices is not idle, and is left out.
pub fn shown(summary: &Report, all: bool) -> Vec<DeviceIndex> {
    let catalog = &summary.catalog;
    let totals = &summary.totals.devices;
    let mut in_context = catalog.devices.map(|_| all);
    for &device in catalog.contexts.iter().flat_map(|context| &context.devices) {
        in_context[device] = true;
    }
    let matters = |&index: &DeviceIndex| {
        let device = &catalog.devices[index];
        totals[index].commands > 0
            || (in_context[index] && device.children.is_empty() && !device.forwards)
    };
    let mut shown: Vec<_> = catalog.devices.indexes().filter(matters).collect();
    if !all {
        shown.sort_by_key(|&device| totals[device].idle_ns);
        shown.truncate(TOP_DEVICES);
        shown.sort();
    }
    shown
}

fn name(summary: &Report, index: DeviceIndex) -> String {
    let device = &summary.catalog.devices[index];
    let parent = device.parent.map(|parent| format!(" (of {})", parent.0)).unwrap_or_default();
    let id = format!("{} ", index.0);
    let room = NAME_COLUMNS.saturating_sub(id.len() + parent.len());
    let name = format!("{id}{}{parent}", fitted(device.info.name.trim(), room));
    format!("  {name}{}", " ".repeat(NAME_COLUMNS + 2 - name.width().min(NAME_COLUMNS)))
}

pub fn shares(page: &mut Page, summary: &Report, shown: &[DeviceIndex], all: bool) {
    if shown.is_empty() {
        return;
    }
    let in_loop = summary.time_use.steps.is_some();
    let run_ns = summary.totals.span.duration_ns();
    let whole_ns = if in_loop { summary.time_use.main.untraced_ns() } else { run_ns };
    let columns = |[kernels, exposed, overlapped, idle]: [&str; 4]| {
        format!("{kernels:>9}{exposed:>9}{overlapped:>12}{idle:>6}")
    };
    let title_columns = NAME_COLUMNS + 4 + BAR_COLUMNS;
    page.heading(&format!(
        "{:title_columns$}{}",
        if in_loop { "Devices, in the loop" } else { "Devices" },
        columns(["kernels", "exposed", "overlapped", "idle"])
    ));
    for &index in shown {
        let device = &summary.totals.devices[index];
        let name = name(summary, index);
        if device.is_unknown() {
            page.line(format!("{name}unknown: none of its commands has a device time"));
            continue;
        }
        let times = if in_loop {
            summary.time_use.devices[index]
        } else {
            StripBin {
                kernel_ns: device.kernel_ns,
                exposed_transfer_ns: device.exposed_transfer_ns,
                overlapped_transfer_ns: device.overlapped_transfer_ns(),
                other_ns: device.other_ns,
                idle_ns: device.idle_ns,
            }
        };
        let shares_ns = [
            times.kernel_ns,
            times.exposed_transfer_ns,
            times.overlapped_transfer_ns,
            times.idle_ns,
        ];
        let mut shares = shares_ns.map(|ns| units::percent(ns, whole_ns));
        if device.estimated {
            let is_rounded = |share: &&mut String| !share.starts_with(['<', '>', '0']);
            for share in shares.iter_mut().filter(is_rounded) {
                share.insert(0, '~');
            }
        }
        page.line(format!(
            "{name}{}{}",
            bar(&times, whole_ns),
            columns(shares.each_ref().map(String::as_str))
        ));
        if all || !in_loop {
            idle_reasons(page, device, run_ns, in_loop);
        }
    }
    let hidden = summary
        .totals
        .devices
        .entries()
        .filter(|(at, device)| device.commands > 0 && !shown.contains(at));
    if let count @ 1.. = hidden.count() as u64 {
        page.line(styled(DIM, format!("  and {} more, shown by --all", units::count(count))));
    }
    let legend = GLYPHS.map(|(glyph, style, meaning)| {
        format!("{} {}", styled(style, glyph), styled(DIM, meaning))
    });
    let catalog = &summary.catalog;
    let span = summary.totals.span;
    let is_quiet = |process| catalog.quiet_spans(process, span).next().is_some();
    let count = if catalog.processes.indexes().any(is_quiet) { GLYPHS.len() } else { NOT_TIMED };
    page.line(format!("  {}", legend[..count].join("   ")));
}

fn bar(times: &StripBin, run_ns: i64) -> String {
    let parts_ns = parts_ns(times);
    draw((0..BAR_COLUMNS).map(|column| {
        let mut left_ns = (run_ns as f64 * (column as f64 + 0.5) / BAR_COLUMNS as f64) as i64;
        let reaches = |part_ns: &i64| {
            left_ns -= part_ns;
            left_ns < 0
        };
        parts_ns.iter().position(reaches).unwrap_or(IDLE)
    }))
}

fn idle_reasons(page: &mut Page, device: &DeviceTotals, run_ns: i64, has_loop: bool) {
    const TOP_REASONS: usize = 3;
    let mut parts = device.idle.parts();
    parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
    let large = parts.iter().take(TOP_REASONS).filter(|&&(_, ns)| ns > run_ns / 50);
    let reasons: Vec<_> =
        large.map(|&(why, ns)| format!("{why} {}", units::percent(ns, run_ns))).collect();
    if !reasons.is_empty() && device.commands > 0 {
        let scope = if has_loop { " in the whole run" } else { "" };
        let opening =
            format!("    idle{scope}{}: ", if device.estimated { " (estimated)" } else { "" });
        page.paragraph(DIM, &opening, &reasons.join(", "));
    }
}

pub fn timeline(page: &mut Page, summary: &Report, shown: &[DeviceIndex]) {
    let devices = &summary.totals.devices;
    let worked: Vec<_> =
        shown.iter().filter(|&&device| devices[device].timed_commands > 0).collect();
    if worked.is_empty() {
        return;
    }
    let span = summary.totals.span;
    let [from, until] = [span.start_ns, span.end_ns].map(units::duration);
    let title_columns = NAME_COLUMNS + 4;
    let rest = STRIP_BINS - from.width();
    page.line("");
    page.line(
        styled(BOLD, format!("{:title_columns$}", "Timeline"))
            + &styled(DIM, format!("{from}{until:>rest$}")),
    );
    for &device in worked {
        // Each cell goes to the part that is owed most so far. A device that alternates faster than
        // the cells then shows its true mix, and not only its largest part.
        let mut owed_ns = [0; 5];
        let cells = devices[device].strip.iter().zip(0..).map(|(bin, column)| {
            let parts_ns = parts_ns(bin);
            for (owed_ns, part_ns) in owed_ns.iter_mut().zip(parts_ns) {
                *owed_ns += part_ns;
            }
            let present = (0..=IDLE).filter(|&part| parts_ns[part] > 0);
            let part = present.max_by_key(|&part| owed_ns[part]).unwrap_or(IDLE);
            owed_ns[part] -= parts_ns.iter().sum::<i64>();
            let share = (f64::from(column) + 0.5) / STRIP_BINS as f64;
            let at_ns = span.start_ns + (span.duration_ns() as f64 * share) as i64;
            let process = summary.catalog.devices[device].process;
            let mut quiet = summary.catalog.quiet_spans(process, Span::new(at_ns, at_ns + 1));
            if part == IDLE && quiet.next().is_some() { NOT_TIMED } else { part }
        });
        page.line(name(summary, device) + &draw(cells));
    }
}
