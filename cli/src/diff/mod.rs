//! `clscope diff`.

mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};
use clscope_analysis::Summary;
use clscope_analysis::diff::Diff;
use serde_json::{Value, json};

use crate::input::open_trace;
use crate::{exit, json_output, summary};

/// Show where the time moved between two runs, and which findings came and went
#[derive(Args)]
#[command(after_help = "Examples:
  clscope diff before.clscope after.clscope
  clscope diff --fail-above 5 main.clscope branch.clscope")]
pub struct Options {
    /// Print JSON for scripts
    #[arg(long)]
    json: bool,
    /// Exit with 1 if AFTER takes more than this many percent longer
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_hyphen_values = true)]
    fail_above: Option<f64>,
    /// The trace to compare with
    #[arg(value_hint = ValueHint::FilePath)]
    before: PathBuf,
    /// The trace of the changed program
    #[arg(value_hint = ValueHint::FilePath)]
    after: PathBuf,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite())
        .ok_or("give a number of percent, such as 5 or 2.5")
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let summarise = |path: &Path| {
        let trace = open_trace(&[path])?;
        summary::summarise(&trace, trace.span())
    };
    let (before, after) = (summarise(&options.before)?, summarise(&options.after)?);
    let diff = Diff::of(&before, &after);
    let printed = if options.json {
        json_output::print(&document(&diff, &before, &after))
    } else {
        text::page(&diff, &before, &after).print()
    };
    if let Some(limit) = options.fail_above {
        // A cut trace is shorter than its run, and would pass any limit.
        if !after.is_complete() {
            return Ok(exit::check_failed(
                "--fail-above cannot pass: the second trace is incomplete",
            ));
        }
        if let Some(change) = diff.duration.change_percent().filter(|&change| change > limit) {
            return Ok(exit::check_failed(&format!(
                "the run's time changed by {change:+.1}%, which is above {limit}%"
            )));
        }
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

fn document(diff: &Diff, before: &Summary, after: &Summary) -> Value {
    let side = |summary: &Summary| {
        json!({
            "duration_ns": summary.totals.span.duration_ns(),
            "commands": summary.totals.commands,
            "complete": summary.is_complete(),
            "caveats": summary.caveats(),
        })
    };
    // Named as in a summary.
    let transfers = diff.transfers.iter().map(|(&(direction, inferred), shift)| {
        json!({
            "direction": direction.key(),
            "inferred": inferred,
            "before_count": shift.before_count,
            "after_count": shift.after_count,
            "before_ns": shift.total.before_ns,
            "after_ns": shift.total.after_ns,
        })
    });
    json!({
        "schema": 1,
        "before": side(before),
        "after": side(after),
        "change_ns": diff.duration.change_ns(),
        "change_percent": diff.duration.change_percent(),
        "devices": diff.devices,
        "kernels": diff.kernels,
        "transfers": Value::from_iter(transfers),
        "critical_path": diff.critical_path,
        "findings": {
            "gone": diff.findings_gone,
            "new": diff.findings_new,
            "kept": diff.findings_kept,
        },
    })
}
