//! A diff, as text.

use clscope_analysis::diff::{Diff, Shift, WorkShift};
use clscope_analysis::{Summary, units};

use crate::page::{BOLD, CAUTION, DIM, EXPOSED, GOOD, Page, fitted, styled};
use crate::rows;
use crate::summary::title_line;

const TOP_KERNELS: usize = 10;

pub fn page(diff: &Diff, before: &Summary, after: &Summary) -> Page {
    let mut page = Page::default();
    page.line(headline(diff.duration));
    for (side, summary) in [("Before", before), ("After", after)] {
        summary
            .caveats()
            .iter()
            .for_each(|caveat| page.paragraph(CAUTION, "! ", &format!("{side}: {caveat}")));
    }
    let groups = [
        ("gone", GOOD, &diff.findings_gone),
        ("new ", EXPOSED, &diff.findings_new),
        ("kept", DIM, &diff.findings_kept),
    ];
    if groups.iter().any(|group| !group.2.is_empty()) {
        page.heading("Findings");
    }
    for (fate, style, findings) in groups {
        findings.iter().for_each(|finding| {
            page.line(format!("  {}  {}", styled(style, fate), title_line(finding)))
        });
    }

    let header = |title| [title, "before", "after", "change", ""];
    let path = diff.critical_path;
    let path = [
        ("kernels", path.kernel),
        ("transfers", path.transfer),
        ("host", path.host),
        ("latency, other", path.other),
    ];
    page.table(header("Critical path"), path.map(|(name, shift)| row(name.into(), shift, false)));
    let devices = diff.devices.iter().flat_map(|device| {
        let name = format!(
            "{} {}",
            device.after_id.or(device.before_id).unwrap_or(0),
            fitted(&device.name, 28)
        );
        let parts = [
            ("kernels", device.kernel),
            ("exposed transfers", device.exposed_transfer),
            ("idle", device.idle),
        ];
        let is_zero = |shift: Shift| shift.before_ns.max(shift.after_ns).unwrap_or(0) == 0;
        let worked = !is_zero(device.kernel) || !is_zero(device.transfer);
        let parts = parts.into_iter().filter(move |&(_, shift)| worked && !is_zero(shift));
        parts.map(move |(part, shift)| row(format!("{name}: {part}"), shift, false))
    });
    page.table(header("Devices"), devices);
    let kernels = diff.kernels.iter().take(TOP_KERNELS);
    page.table(
        header("Kernels"),
        kernels.map(|kernel| work_row(&fitted(&kernel.name, 28), kernel)),
    );
    let transfers = diff.transfers.iter().map(|(&(direction, inferred), shift)| {
        work_row(&rows::transfer_name(direction, inferred), shift)
    });
    page.table(header("Transfers"), transfers);
    page
}

fn headline(duration: Shift) -> String {
    let [before, after] = [duration.before_ns, duration.after_ns].map(|ns| time_cell(ns, false));
    let outcome = match duration.change_ns().zip(duration.change_percent()) {
        Some((ns @ ..=-1, percent)) => {
            styled(GOOD.bold(), format!("{} faster ({percent:+.1}%)", units::duration(-ns)))
        }
        Some((ns @ 1.., percent)) => {
            styled(EXPOSED.bold(), format!("{} slower ({percent:+.1}%)", units::duration(ns)))
        }
        Some(_) => styled(BOLD, "no change"),
        None => styled(BOLD, "nothing to compare"),
    };
    format!("{before} before, {after} after: {outcome}")
}

/// A dash where the run lacks the thing, or has no time for it.
fn time_cell(ns: Option<i64>, estimated: bool) -> String {
    ns.map_or("-".into(), |_| rows::time(ns, estimated))
}

fn work_row(name: &str, shift: &WorkShift) -> [String; 5] {
    let [before, after] = [shift.before_count, shift.after_count].map(units::count);
    let counts = if before == after { before } else { format!("{before}, then {after}") };
    row(format!("{name} ({counts})"), shift.total, shift.estimated)
}

fn row(name: String, shift: Shift, estimated: bool) -> [String; 5] {
    let signed = |ns: i64| format!("{}{}", if ns > 0 { "+" } else { "" }, units::duration(ns));
    [
        name,
        time_cell(shift.before_ns, estimated),
        time_cell(shift.after_ns, estimated),
        shift.change_ns().map_or("-".into(), signed),
        shift.change_percent().map(|percent| format!("{percent:+.0}%")).unwrap_or_default(),
    ]
}
