//! `clscope diff`.

mod gate;
mod json;
mod text;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use clscope_analysis::diff::{Diff, Profile};

use crate::input::open_trace;
use crate::markdown::{Document, Markdown};
use crate::message::say;
use crate::page::{BOLD, PLAIN, Page};
use crate::summary::ignore;
use crate::{exit, json_output, summary};

/// Say why one run takes longer than another, and whether that is more than noise
#[derive(Args)]
#[command(
    override_usage = "clscope diff [OPTIONS] <BEFORE> <AFTER>
       clscope diff [OPTIONS] --before <TRACE>... --after <TRACE>...",
    after_help = "Examples:
  clscope diff before.clscope after.clscope
  clscope diff --fail-on-growth launches,transfers main.clscope branch.clscope
  clscope diff --fail-above 5 --before main-*.clscope --after branch-*.clscope"
)]
pub struct Options {
    /// Print JSON for scripts
    #[arg(long)]
    json: bool,
    /// Print Markdown for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    gates: gate::Options,
    #[command(flatten)]
    ignored: ignore::Options,
    /// Several runs to compare with, a trace each; five tell a change from noise well
    #[arg(long = "before", value_name = "TRACE", num_args = 1.., requires = "later", conflicts_with = "before")]
    #[arg(value_hint = ValueHint::FilePath)]
    earlier: Vec<PathBuf>,
    /// Several runs of the changed program
    #[arg(long = "after", value_name = "TRACE", num_args = 1.., requires = "earlier", conflicts_with = "before")]
    #[arg(value_hint = ValueHint::FilePath)]
    later: Vec<PathBuf>,
    /// The trace to compare with
    #[arg(value_hint = ValueHint::FilePath, required_unless_present_any = ["earlier", "later"])]
    before: Option<PathBuf>,
    /// The trace of the changed program
    #[arg(value_hint = ValueHint::FilePath, required_unless_present_any = ["earlier", "later"])]
    after: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut ignored = options.ignored.read()?;
    let before = profiles(options.before.iter().chain(&options.earlier), &mut ignored)?;
    let after = profiles(options.after.iter().chain(&options.later), &mut ignored)?;
    ignored.report_unmatched();
    let diff = Diff::of(&before, &after).context("give a trace for each side")?;
    let is_pair = options.before.is_some();
    let outcome = options.gates.judge(&diff, [&before, &after], is_pair);
    let printed = if options.json {
        json_output::print(&json::document(&diff, [before.len(), after.len()]))
    } else if options.markdown {
        let mut page = Markdown::default();
        page.heading(&text::headline(diff.duration, false));
        for failure in &outcome.failures {
            page.paragraph(BOLD, "Failed:", failure);
        }
        for doubt in &outcome.doubts {
            page.paragraph(PLAIN, "Note:", doubt);
        }
        text::body(&mut page, &diff);
        page.print()
    } else {
        let mut page = Page::default();
        page.line(text::headline(diff.duration, diff.significant != Some(false)));
        text::body(&mut page, &diff);
        page.print()
    };
    // A closed pipe must not hide a failed check.
    let mut failed = None;
    for failure in &outcome.failures {
        failed = Some(exit::check_failed(failure));
    }
    for doubt in &outcome.doubts {
        say(doubt);
    }
    match failed {
        Some(status) => Ok(status),
        None => Ok(printed.map(|()| ExitCode::SUCCESS)?),
    }
}

fn profiles<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
    ignored: &mut ignore::Entries,
) -> Result<Vec<Profile>> {
    let mut seen = BTreeSet::new();
    let profiles = paths.map(|path| {
        let trace = open_trace(&[path])?;
        let mut report = summary::summarise(&trace, trace.kept_span())?;
        // One run that counted twice would pass for a steady machine.
        let pids = Vec::from_iter(report.catalog.processes.iter().map(|process| process.info.pid));
        ensure!(
            seen.insert((trace.duration_ns, pids)),
            "{} holds the same run as another trace on its side; record each run to a file of its own",
            path.display()
        );
        ignored.set_aside(&mut report);
        Ok(Profile::of(&trace, report)?)
    });
    profiles.collect()
}
