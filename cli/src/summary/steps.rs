//! The program's loop, as text.

use anyhow::Result;
use clscope_analysis::{Report, StepCommand, StepDetail, Trace, units};

use crate::page::{BOLD, DIM, PLAIN, Page, fitted, styled};
use crate::rows;

const TOP_ROWS: usize = 60;

/// How long a step takes and what it is made of, and a line on the start-up.
pub fn overview(page: &mut Page, report: &Report) {
    if report.totals.commands == 0 {
        return;
    }
    page.line("");
    for (index, (lead, text)) in rows::step_lines(report).into_iter().enumerate() {
        page.paragraph(if index == 0 { BOLD } else { PLAIN }, &format!("{lead:<10}"), &text);
    }
}

/// What `--steps` adds.
pub fn listing(page: &mut Page, trace: &Trace, report: &Report, all: bool) -> Result<()> {
    let Some(steps) = &report.time_use.steps else {
        page.line("");
        page.line("Nothing repeats, so there is no step to list.");
        return Ok(());
    };
    let typical = steps.detail(trace, steps.typical)?;
    commands(page, &typical, all);
    let has_tracing = steps.slowest.iter().any(|step| step.tracing_ns > 0);
    let among = if steps.measured_count == steps.count {
        ""
    } else if steps.slowest.iter().all(|step| step.is_timed) {
        " timed"
    } else if steps.has_spread {
        " untimed"
    } else {
        ""
    };
    let without = if has_tracing { ", without clscope's own work" } else { "" };
    if !steps.slowest.is_empty() {
        page.heading(&format!("Slowest{among} steps{without}"));
    }
    for &step in &steps.slowest {
        let differences = steps.detail(trace, step)?.differences(&typical);
        let [length, start] = [step.untraced_ns(), step.span.start_ns].map(units::duration);
        let why = if differences.is_empty() {
            "nothing stands out".into()
        } else {
            differences.join("; ")
        };
        page.paragraph(
            PLAIN,
            &format!("  {length:>8}  "),
            &format!("step {}, at {start}: {why}", units::count(step.index + 1)),
        );
    }
    Ok(())
}

fn commands(page: &mut Page, typical: &StepDetail, all: bool) {
    let step = typical.step;
    let title = format!(
        "Step {}, a typical one ({})",
        units::count(step.index + 1),
        units::duration(step.span.duration_ns())
    );
    let is_repeat = |a: &StepCommand, b: &StepCommand| (&a.label, a.device) == (&b.label, b.device);
    let runs: Vec<_> = typical
        .commands
        .chunk_by(|a, b| !all && is_repeat(a, b) && typical.commands.len() > TOP_ROWS)
        .collect();
    let shown = if all { runs.len() } else { TOP_ROWS };
    let rows = runs.iter().take(shown).map(|run| {
        let first = &run[0];
        let is_estimated = run.iter().any(|command| command.is_estimated);
        let times = if run.len() > 1 {
            format!("{} x ", units::count(run.len() as u64))
        } else {
            String::new()
        };
        let total_ns = run
            .iter()
            .try_fold(0_i64, |ns, command| Some(ns.saturating_add(command.ran?.duration_ns())));
        let bytes =
            run.iter().try_fold(0_u64, |bytes, command| Some(bytes.saturating_add(command.bytes?)));
        let placed = if step.is_even_share { None } else { first.ran };
        [
            times + &fitted(&first.label, rows::KERNEL_NAME_COLUMNS),
            first.device.map(|device| device.0.to_string()).unwrap_or_default(),
            rows::time(placed.map(|ran| ran.start_ns - step.span.start_ns), is_estimated),
            rows::time(total_ns, is_estimated),
            bytes.map(units::bytes).unwrap_or_default(),
            fitted(first.source_line.as_deref().unwrap_or_default(), 20),
        ]
    });
    let has_lines = typical.commands.iter().any(|command| command.source_line.is_some());
    page.table(
        [&title, "device", "starts", "takes", "bytes", if has_lines { "source" } else { "" }],
        rows,
    );
    if let Some(more @ 1..) = runs.len().checked_sub(shown) {
        page.line(styled(DIM, format!("  and {} more, shown by --all", units::count(more as u64))));
    }
}
