//! The tables of `--kernels` and `--calls`, and that of the program's ranges.

use clscope_analysis::{DeviceIndex, LaunchSize, LaunchTotals, Report, units};

use crate::page::{DIM, PLAIN, Page, fitted, styled};
use crate::rows::{self, KERNEL_NAME_COLUMNS};

const TOP_RANGES: usize = 8;
const TOP_SIZES: usize = 3;
const TOP_FUNCTIONS: usize = 3;
/// Fewer say little of where the host ran.
const MIN_SAMPLES: u64 = 10;
/// A function with less of the host's running time is not worth its line.
const MIN_FUNCTION_SHARE: f64 = 0.05;

/// Each kernel on each device: its times, its launch sizes and what it needs.
pub fn kernels_by_device(page: &mut Page, report: &Report) {
    let mut times = Vec::new();
    let mut shapes = Vec::new();
    for (name, _) in report.totals.kernels_by_time() {
        let label = fitted(&report.catalog.kernel_name_label(name), KERNEL_NAME_COLUMNS);
        for (device, launches) in report.totals.launches_of(name) {
            let [name, count, total, min, median, max] =
                rows::kernel(label.clone(), &launches.times);
            times.push([name, device.0.to_string(), count, total, min, median, max]);
            shapes
                .push((format!("{label} on device {}", device.0), shape(report, device, launches)));
        }
    }
    page.table(["Kernels", "device", "count", "total", "min", "median", "max"], times);
    shapes.retain(|(_, lines)| !lines.is_empty());
    if !shapes.is_empty() {
        page.heading("Launch sizes and resources");
    }
    for (heading, lines) in shapes {
        page.line(format!("  {heading}"));
        for line in &lines {
            page.paragraph(PLAIN, "    ", line);
        }
    }
}

fn shape(report: &Report, device: DeviceIndex, launches: &LaunchTotals) -> Vec<String> {
    let sizes = launches.sizes();
    let counted = |&(size, count): &(_, u64)| {
        format!("{}: {}", units::counted(count, "launch"), launch_size(size))
    };
    let mut lines = Vec::from_iter(sizes.iter().take(TOP_SIZES).map(counted));
    let others =
        launches.times.count - sizes.iter().take(TOP_SIZES).map(|&(_, count)| count).sum::<u64>();
    if sizes.len() > TOP_SIZES {
        lines.push(format!("{} of other sizes", units::counted(others, "launch")));
    }
    let needs = launches.resources(&report.catalog, device);
    let known = [
        needs.max_group_size.map(|size| format!("groups of at most {}", units::count(size))),
        needs.preferred_group_multiple.map(|multiple| format!("best a multiple of {multiple}")),
        needs.local_bytes.map(|bytes| format!("local memory {}", units::bytes(bytes))),
        needs.private_bytes.map(|bytes| format!("private memory {}", units::bytes(bytes))),
    ];
    let known = Vec::from_iter(known.into_iter().flatten());
    if !known.is_empty() {
        lines.push(known.join(", "));
    }
    lines
}

fn launch_size(size: &LaunchSize) -> String {
    let axes =
        |sizes: &Vec<u64>| Vec::from_iter(sizes.iter().map(|&size| units::count(size))).join(" x ");
    let groups = size
        .local
        .as_ref()
        .map_or("that the driver chooses".into(), |local| format!("of {}", axes(local)));
    format!("{} work-items in groups {groups}", axes(&size.global))
}

pub fn calls(page: &mut Page, report: &Report) {
    let rows = report.totals.functions_by_time().into_iter().map(|(name, calls)| {
        let mean_ns = calls.total_ns / calls.count.clamp(1, i64::MAX as u64) as i64;
        let [total, mean, max] = [calls.total_ns, mean_ns, calls.max_ns].map(units::duration);
        let share = units::percent(calls.total_ns, report.totals.span.duration_ns());
        [fitted(name, 40), units::count(calls.count), total, share, mean, max]
    });
    page.table(["Calls", "count", "total", "of run", "mean", "max"], rows);
}

pub fn ranges(page: &mut Page, report: &Report, all: bool) {
    let ranges = report.totals.ranges_by_time();
    let shown = if all { ranges.len() } else { TOP_RANGES };
    page.table(
        rows::RANGE_COLUMNS,
        ranges.iter().take(shown).map(|&(name, range)| rows::range(fitted(name, 44), range)),
    );
    if let Some(more @ 1..) = ranges.len().checked_sub(shown) {
        page.line(styled(DIM, format!("  and {} more, shown by --all", units::count(more as u64))));
    }
}

/// What the fingerprints prove, below the table of transfers.
pub fn redundancy(page: &mut Page, report: &Report) {
    for (&(direction, inferred), transfers) in &report.totals.transfers {
        let Some(known) = report.totals.redundancy(direction) else { continue };
        if inferred || known.redundant_bytes == 0 {
            continue;
        }
        let among = match known.fingerprinted_bytes {
            bytes if bytes < transfers.bytes => {
                format!(" of the {} that were fingerprinted", units::bytes(bytes))
            }
            _ => String::new(),
        };
        let bytes = units::bytes(known.redundant_bytes);
        page.paragraph(
            PLAIN,
            "  ",
            &format!("From {}, {bytes}{among} were provably there already.", direction.label()),
        );
    }
}

/// What `--host` adds, below the host's line.
pub fn host(page: &mut Page, report: &Report) {
    let share = |ns| {
        format!(
            "{} ({})",
            units::duration(ns),
            units::percent(ns, report.totals.span.duration_ns())
        )
    };
    let Some(host) = &report.totals.host else { return };
    page.line(format!(
        "  between calls: running {}, sleeping {}",
        share(host.running_ns),
        share(host.sleeping_ns)
    ));
    if host.functions.sample_count() < MIN_SAMPLES {
        return;
    }
    let functions = host.functions.ranked(&report.catalog).into_iter().take(TOP_FUNCTIONS);
    for (site, part) in functions.filter(|&(_, part)| part >= MIN_FUNCTION_SHARE) {
        page.line(format!(
            "    ~{:.0}% of the running in {}",
            part * 100.0,
            fitted(&site.to_string(), 70)
        ));
    }
}
