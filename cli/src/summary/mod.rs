//! `clscope summary`.

mod detail_json;
mod detail_tables;
mod devices;
mod findings;
pub mod ignore;
mod json;
mod markdown;
mod ranks;
mod steps;
mod steps_json;
mod tables;
mod text;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use clscope_analysis::{Finding, Report, Severity, Span, Trace, rule_names};

pub use self::text::ending;
use crate::input::Input;
use crate::message::say;
use crate::progress::Progress;
use crate::spelling::AnySpelling;
use crate::{exit, json_output};

/// Say where the time went, what to change, and what that should save
#[derive(Args)]
#[command(after_help = "Examples:
  clscope summary solver.clscope
  clscope summary --from 2s --until 2.5s solver.clscope
  clscope summary --json --fail-on race rank-*.clscope")]
pub struct Options {
    /// Print JSON for scripts
    #[arg(long)]
    json: bool,
    /// Print Markdown for a pull request
    #[arg(long, conflicts_with_all = ["json", "kernels", "calls", "steps"])]
    markdown: bool,
    #[command(flatten)]
    shown: text::Shown,
    /// Exit with 1 if this rule, or any, gives a warning or an error; may be repeated
    #[arg(long, value_name = "RULE|any", value_delimiter = ',', value_parser = gates())]
    fail_on: Vec<String>,
    #[command(flatten)]
    ignored: ignore::Options,
    #[command(flatten)]
    input: Input,
}

fn gates() -> AnySpelling<PossibleValuesParser> {
    AnySpelling(PossibleValuesParser::new(["any"].into_iter().chain(rule_names())))
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut ignored = options.ignored.read()?;
    let (trace, span) = options.input.open()?;
    let mut summary = summarise(&trace, span)?;
    ignored.set_aside(&mut summary);
    ignored.report_unmatched();
    let printed = if options.json {
        json_output::print(&json::document(&summary))
    } else if options.markdown {
        markdown::document(&summary, options.shown.all).print()
    } else {
        let mut page = text::full(&summary, options.shown);
        if options.shown.steps {
            steps::listing(&mut page, &trace, &summary, options.shown.all)?;
        }
        page.print()
    };
    let trips = |finding: &&Finding| {
        finding.severity != Severity::Note
            && options.fail_on.iter().any(|gate| gate == "any" || gate == finding.rule)
    };
    // A closed pipe must not hide a failed check.
    if let Some(finding) = summary.heeded().flat_map(Finding::with_symptoms).find(trips) {
        return Ok(exit::check_failed(&format!(
            "--fail-on tripped on {}: {}",
            finding.rule, finding.title
        )));
    }
    let gated = |rule: &&str| options.fail_on.iter().any(|gate| gate == "any" || gate == rule);
    let blind_spots: BTreeSet<_> =
        rule_names().filter(gated).filter_map(|rule| summary.blind_spot(rule)).collect();
    for blind_spot in blind_spots {
        say(format_args!("--fail-on passed, but could not check everything. {blind_spot}"));
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

pub fn summarise(trace: &Trace, span: Span) -> Result<Report> {
    let progress = Progress::new("Analysing");
    Ok(Report::of(trace, span, &mut |share| progress.reached(share))?)
}

/// Prints the summary of a whole trace, as `clscope summary` does.
pub fn print(path: &Path) -> Result<()> {
    let trace = Trace::open(&[path])?;
    Ok(text::full(&summarise(&trace, trace.span())?, text::Shown::default()).print()?)
}

/// Prints the summary that follows `explain` to standard error.
pub fn print_explanation(path: &Path) -> Result<()> {
    let progress = Progress::after_recording(&format!("analysing {}", path.display()), false);
    let trace = Trace::open(&[path])?;
    let report = Report::of(&trace, trace.span(), &mut |share| progress.reached(share))?;
    drop(progress);
    let mut page = text::full(&report, text::Shown::default());
    text::where_to_go_on(&mut page, path);
    Ok(page.print_to_stderr()?)
}

/// Prints the few lines that follow a recording to standard error.
pub fn print_brief(path: &Path) -> Result<()> {
    /// The analysis of more would take `record` past the memory that it promises.
    const MAX_CALLS: u64 = 200_000;
    let trace = Trace::open(&[path])?;
    let is_small = trace.calls_in(trace.span()) <= MAX_CALLS;
    let summary = is_small.then(|| summarise(&trace, trace.span())).transpose()?;
    Ok(text::brief(path, &trace, summary.as_ref()).print_to_stderr()?)
}
