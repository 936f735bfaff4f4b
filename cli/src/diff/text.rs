//! A diff, as text or as Markdown.

use clscope_analysis::diff::{Cause, Diff, Metric, Shift, WorkShift, signed_duration};
use clscope_analysis::units;

use crate::markdown::Document;
use crate::page::{BOLD, CAUTION, DIM, EXPOSED, GOOD, PLAIN, fitted, styled};
use crate::rows;

const TOP_KERNELS: usize = 10;
const TOP_DETAILS: usize = 2;
const TOP_BUFFERS: usize = 5;

pub fn body(page: &mut impl Document, diff: &Diff) {
    page.paragraph(BOLD, "", &diff.verdict);
    for (side, report) in ["Before", "After"].into_iter().zip(&diff.reports) {
        for caveat in report.caveats() {
            page.paragraph(CAUTION, "! ", &format!("{side}: {caveat}"));
        }
    }
    estimates(page, diff);
    causes(page, diff);
    counts(page, diff);
    findings(page, diff);
    times(page, diff);
}

fn estimates(page: &mut impl Document, diff: &Diff) {
    let rows = diff.estimates.iter().map(|estimate| {
        let interval =
            estimate.interval_percent.map(|[low, high]| format!("{low:+.1}% to {high:+.1}%"));
        [
            estimate.measure.label().into(),
            units::duration(estimate.before_ns),
            units::duration(estimate.after_ns),
            format!("{:+.1}%", estimate.change_percent),
            interval.unwrap_or("unknown".into()),
            format!("{:+.1}%", estimate.best_change_percent),
        ]
    });
    page.table(["Over all runs", "before", "after", "change", "95% interval", "at best"], rows);
    if !diff.estimates.is_empty() {
        page.paragraph(DIM, "  ", "The rest is of the fastest run on each side.");
    }
}

fn causes(page: &mut impl Document, diff: &Diff) {
    let row = |cause: &Cause| {
        [
            fitted(&cause.part, 52),
            cause.step_change_ns.map(signed_duration).unwrap_or_default(),
            signed_duration(cause.change_ns),
            cause.rule.unwrap_or_default().into(),
        ]
    };
    let header = ["Causes", if diff.by_step { "a step" } else { "" }, "the run", ""];
    page.table(header, diff.causes.iter().map(row));
    for cause in diff.causes.iter().take(TOP_DETAILS) {
        if let Some(detail) = &cause.detail {
            page.paragraph(DIM, "  ", &format!("For {}: {detail}.", cause.part));
        }
    }
}

fn counts(page: &mut impl Document, diff: &Diff) {
    let changed = diff.growth.iter().filter(|growth| growth.before != growth.after);
    let rows = changed.filter(|growth| growth.metric != Metric::Findings).map(|growth| {
        let cell =
            |value: Option<f64>| value.map(|value| growth.metric.amount(value)).unwrap_or_default();
        let [before, after] = [growth.before, growth.after].map(|count| cell(Some(count as f64)));
        [
            growth.metric.key().into(),
            before,
            after,
            cell(growth.before_per_step),
            cell(growth.after_per_step),
        ]
    });
    let [was, is] = if diff.by_step { ["a step before", "after"] } else { ["", ""] };
    page.table(["Counts", "before", "after", was, is], rows);
    let changed = diff.buffers.iter().filter(|buffer| buffer.has_changed());
    let rows = changed.take(TOP_BUFFERS).map(|buffer| {
        let cell = |count, bytes| {
            format!("{} in {}", Metric::Bytes.amount(bytes), Metric::Transfers.amount(count))
        };
        [
            fitted(&buffer.name, 40),
            cell(buffer.before_count, buffer.before_bytes),
            cell(buffer.after_count, buffer.after_bytes),
        ]
    });
    let title = if diff.by_step { "Transfers by buffer, a step" } else { "Transfers by buffer" };
    page.table([title, "before", "after"], rows);
}

fn findings(page: &mut impl Document, diff: &Diff) {
    let groups = [
        ("gone", GOOD, &diff.findings.gone),
        ("new ", EXPOSED, &diff.findings.new),
        ("kept", PLAIN, &diff.findings.kept),
    ];
    if groups.iter().any(|(_, _, findings)| !findings.is_empty()) {
        page.heading("Findings");
    }
    for (fate, style, findings) in groups {
        for finding in findings {
            let text = format!("{} {}: {}", finding.severity.key(), finding.rule, finding.title);
            page.paragraph(style, &format!("  {fate}  "), &text);
        }
    }
}

fn times(page: &mut impl Document, diff: &Diff) {
    let header = |title| [title, "before", "after", "change", ""];
    let path = diff.critical_path;
    let path = [
        ("kernels", path.kernel),
        ("transfers", path.transfer),
        ("host", path.host),
        ("latency, other", path.other),
    ];
    page.table(
        header("Critical path"),
        path.into_iter().map(|(name, shift)| row(name.into(), shift, false)),
    );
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
    let kernel_row = |kernel: &WorkShift| {
        let catalog = &diff.reports[usize::from(kernel.after_count > 0)].catalog;
        let label = fitted(&catalog.kernel_name_label(&kernel.name), rows::KERNEL_NAME_COLUMNS);
        work_row(&label, kernel)
    };
    page.table(header("Kernels"), kernels.map(kernel_row));
    let transfers = diff.transfers.iter().map(|(&(direction, inferred), shift)| {
        work_row(&rows::transfer_name(direction, inferred), shift)
    });
    page.table(header("Transfers"), transfers);
}

pub fn headline(duration: Shift, is_styled: bool) -> String {
    let styled = |style, text: &str| if is_styled { styled(style, text) } else { text.into() };
    let [before, after] = [duration.before_ns, duration.after_ns].map(|ns| time_cell(ns, false));
    let outcome = match duration.change_ns().zip(duration.change_percent()) {
        Some((ns @ ..=-1, percent)) => {
            styled(GOOD.bold(), &format!("{} faster ({percent:+.1}%)", units::duration(-ns)))
        }
        Some((ns @ 1.., percent)) => {
            styled(EXPOSED.bold(), &format!("{} slower ({percent:+.1}%)", units::duration(ns)))
        }
        Some(_) => styled(BOLD, "no change"),
        None => styled(BOLD, "nothing to compare"),
    };
    format!("{before} before, {after} after: {outcome}")
}

/// A dash where the run lacks the thing, or has no time for it.
fn time_cell(ns: Option<i64>, estimated: bool) -> String {
    if ns.is_some() { rows::time(ns, estimated) } else { "-".into() }
}

fn work_row(name: &str, shift: &WorkShift) -> [String; 5] {
    let [before, after] = [shift.before_count, shift.after_count].map(units::count);
    let counts = if before == after { before } else { format!("{before}, then {after}") };
    row(format!("{name} ({counts})"), shift.total, shift.estimated)
}

fn row(name: String, shift: Shift, estimated: bool) -> [String; 5] {
    [
        name,
        time_cell(shift.before_ns, estimated),
        time_cell(shift.after_ns, estimated),
        shift.change_ns().map_or("-".into(), signed_duration),
        shift.change_percent().map(signed_percent).unwrap_or_default(),
    ]
}

/// What rounds to nothing has no sign.
fn signed_percent(percent: f64) -> String {
    if percent.abs() <= 0.5 { "0%".into() } else { format!("{percent:+.0}%") }
}
