//! What the text summary and the HTML report say alike.

use clscope_analysis::{
    Direction, Finding, KernelTotals, Part, RangeTotals, Report, TimeSplit, TimeUse, Totals,
    WorkTotals, units,
};

const UNKNOWN: &str = "unknown";
const NAMED_SHARE_OF_STEP: f64 = 0.02;
const NAMED_SHARE_OF_RUN: f64 = 0.05;

pub const KERNEL_COLUMNS: [&str; 6] = ["Kernels", "count", "total", "min", "median", "max"];
/// How wide a kernel's name may be in a text table.
pub const KERNEL_NAME_COLUMNS: usize = 44;
pub const RANGE_COLUMNS: [&str; 5] = ["Ranges", "count", "on the host", "kernels", "transfers"];
pub const TRANSFER_COLUMNS: [&str; 5] = ["Transfers", "count", "bytes", "total", "bandwidth"];

fn cell(value: Option<String>, is_estimate: bool) -> String {
    value.map_or(UNKNOWN.into(), |value| if is_estimate { format!("~{value}") } else { value })
}

pub fn time(ns: Option<i64>, is_estimate: bool) -> String {
    cell(ns.map(units::duration), is_estimate)
}

/// `name` must be printable.
pub fn kernel(name: String, kernel: &KernelTotals) -> [String; 6] {
    let [min, median, max] = match kernel.spread_with_estimates() {
        Some(spread) => spread.map(|launch| time(Some(launch.ns), launch.is_estimated)),
        None => [UNKNOWN; 3].map(String::from),
    };
    let total = total(kernel.total_ns(), kernel.estimated_count > 0, kernel.margin_ns());
    [name, units::count(kernel.count), total, min, median, max]
}

/// `~1.20 ms ±4%`, where there is an interval.
fn total(ns: Option<i64>, is_estimate: bool, margin_ns: Option<i64>) -> String {
    let margin =
        ns.zip(margin_ns).map(|(ns, margin_ns)| 100.0 * margin_ns as f64 / ns.max(1) as f64);
    let margin = margin.map(|percent| format!(" ±{:.0}%", percent.max(1.0)));
    time(ns, is_estimate) + &margin.unwrap_or_default()
}

/// How far the total time of a direction's transfers may be off. Inferred transfers have no margin.
pub fn transfer_margin_ns(summary: &Report, direction: Direction, inferred: bool) -> Option<i64> {
    if inferred { None } else { summary.totals.transfer_margin_ns(direction) }
}

/// A row for each direction, and one after it for the driver's staging, where that shows in the run.
pub fn transfers(summary: &Report) -> impl Iterator<Item = [String; 5]> {
    summary.totals.transfers.iter().flat_map(|(&(direction, inferred), transfers)| {
        let margin_ns = transfer_margin_ns(summary, direction, inferred);
        let is_estimate = inferred || margin_ns.is_some();
        let row = [
            transfer_name(direction, inferred),
            units::count(transfers.count),
            units::bytes(transfers.bytes),
            total(transfers.total_ns(), is_estimate, margin_ns),
            cell(transfers.bytes_per_second().map(units::rate), is_estimate),
        ];
        let is_shown = transfers.staging_ns > summary.time_use.run.untraced_ns() / 1000;
        let staging = is_shown.then(|| {
            let (name, time) = ("  staging (inferred)", time(Some(transfers.staging_ns), true));
            [name.into(), String::new(), String::new(), time, String::new()]
        });
        std::iter::once(row).chain(staging)
    })
}

/// `name` must be printable.
pub fn range(name: String, range: &RangeTotals) -> [String; 5] {
    let work = |work: WorkTotals| match work.count {
        0 => "none".into(),
        _ => time(work.total_ns(), work.is_estimated),
    };
    [
        name,
        units::count(range.count),
        units::duration(range.total_ns),
        work(range.kernels),
        work(range.transfers),
    ]
}

pub fn transfer_name(direction: Direction, inferred: bool) -> String {
    format!("{}{}", direction.label(), if inferred { " (inferred)" } else { "" })
}

pub fn critical_path(totals: &Totals) -> [(&'static str, i64); 4] {
    let path = totals.critical_path;
    [
        ("kernels", path.kernel_ns),
        ("transfers", path.transfer_ns),
        ("host", path.host_ns),
        ("other", path.other_ns),
    ]
}

/// `about 1.20 s (900 ms to 1.50 s), 30% of the run; 45% of the loop`.
pub fn saving(report: &Report, ns: i64, finding: Option<&Finding>) -> String {
    if ns == 0 {
        return format!("none{}", on_top_of(report, finding));
    }
    let range = finding.and_then(|finding| finding.saving_low_ns.zip(finding.saving_high_ns));
    let range = range.map(|(low_ns, high_ns)| {
        format!(" ({} to {})", units::duration(low_ns), units::duration(high_ns))
    });
    let in_loop = finding
        .filter(|finding| report.time_use.steps.is_some() && finding.saving_share >= Some(0.01));
    let in_loop = in_loop.and_then(Finding::saving_in_loop).map(|part| format!("; {part}"));
    let share = report.share_of_run(ns) + &in_loop.unwrap_or_default();
    format!(
        "{}{}, {share}{}",
        units::duration(ns),
        range.unwrap_or_default(),
        on_top_of(report, finding)
    )
}

/// `, after the fix for pageable-transfer; 1.20 s alone`, where other fixes change what this one saves.
fn on_top_of(report: &Report, finding: Option<&Finding>) -> String {
    let Some(Finding { rule: its_rule, after, saving_alone_ns: Some(alone_ns), .. }) = finding
    else {
        return String::new();
    };
    let alone = if *alone_ns == 0 { "none".into() } else { units::duration(*alone_ns) };
    let earlier = after
        .iter()
        .filter_map(|&kind| report.findings.iter().find(|other| other.fix_kind == Some(kind)));
    match &Vec::from_iter(earlier.map(|other| other.rule))[..] {
        [] => String::new(),
        [rule] if rule == its_rule => format!(", after the other fix for {rule}; {alone} alone"),
        [rule] => format!(", after the fix for {rule}; {alone} alone"),
        [rules @ .., last] => {
            format!(", after the fixes for {} and {last}; {alone} alone", rules.join(", "))
        }
    }
}

/// `kernels 1.20 ms (80%), exposed transfers 300 µs (20%)`, for one of `count` equal shares.
/// A part with less than `least_share` of the time is not named.
fn parts(split: &TimeSplit, count: u64, least_share: f64, is_estimate: bool) -> String {
    let whole_ns = split.untraced_ns();
    let count = count.max(1) as i64;
    let least_ns = (whole_ns as f64 * least_share) as i64;
    let large = split.ranked().into_iter().filter(|&(_, ns)| ns >= least_ns);
    let named = large.map(|(part, ns)| {
        format!(
            "{} {} ({})",
            part.label(),
            time(Some(ns / count), is_estimate),
            units::percent(ns, whole_ns)
        )
    });
    let tracing_ns = split[Part::Tracing];
    let tracing = (tracing_ns > least_ns)
        .then(|| format!("; tracing adds {}", time(Some(tracing_ns / count), true)));
    Vec::from_iter(named).join(", ") + &tracing.unwrap_or_default()
}

/// The step, its parts, the start-up and the whole run: a word that leads each line, and its text.
pub fn step_lines(report: &Report) -> Vec<(&'static str, String)> {
    let TimeUse { steps, run, main, main_is_estimated, start_up, .. } = &report.time_use;
    let heading = steps.as_ref().map_or("none: nothing repeats".into(), |steps| {
        let [median, low, high] =
            [steps.median_ns, steps.spread_ns[0], steps.spread_ns[1]].map(units::duration);
        let name =
            steps.name.as_ref().map(|name| format!(" ranges \"{name}\"")).unwrap_or_default();
        let quiet = if steps.measured_count < steps.count { " untimed" } else { "" };
        let length = if steps.has_spread {
            format!("the median{quiet} step takes {median}, and most {low} to {high}")
        } else {
            format!("the mean{quiet} step takes {}", units::duration(steps.mean_ns))
        };
        format!(
            "{}{name} of {}; {length}",
            units::count(steps.count),
            units::counted(steps.commands_per_step, "command"),
        )
    });
    let made_of = parts(
        main,
        steps.as_ref().map_or(1, |steps| steps.count),
        NAMED_SHARE_OF_STEP,
        *main_is_estimated,
    );
    let mut lines = vec![("Steps", heading)];
    lines.extend(
        (!made_of.is_empty())
            .then_some((if steps.is_some() { "  mean" } else { "  work" }, made_of)),
    );
    if let total_ns @ 1.. = start_up.total_ns() {
        let share = units::percent(total_ns, report.totals.span.duration_ns());
        let large = start_up.ranked().into_iter().filter(|&(_, ns)| ns >= total_ns / 5);
        let large = large.map(|(part, ns)| format!(", {} {}", part.label(), units::duration(ns)));
        let large = String::from_iter(large).replacen(',', ":", 1);
        lines.push((
            "Start-up",
            format!("{}, {share} of the run{large}", units::duration(total_ns)),
        ));
    }
    if main.total_ns() < run.total_ns() {
        lines.push(("Whole run", parts(run, 1, NAMED_SHARE_OF_RUN, *main_is_estimated)));
    }
    lines
}
