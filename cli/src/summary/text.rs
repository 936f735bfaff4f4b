//! The order of a summary's parts.

use std::path::Path;

use clscope_analysis::{Catalog, Report, Trace, units};
use clscope_format::Exit;

use super::{detail_tables, devices, findings, ranks, steps, tables};
use crate::page::{BOLD, CAUTION, DIM, PLAIN, Page, WIDTH, fitted, styled};
use crate::rows;

/// What a summary shows beyond the usual.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Shown {
    /// Show every finding, kernel and device, not only the top ones
    #[arg(long)]
    pub all: bool,
    /// Show each kernel on each device, with its launch sizes and the resources that it needs
    #[arg(long)]
    kernels: bool,
    /// Show the time in each OpenCL function
    #[arg(long)]
    calls: bool,
    /// List a typical step command by command, and the slowest steps
    #[arg(long)]
    pub steps: bool,
}

pub fn full(summary: &Report, Shown { all, kernels, calls, .. }: Shown) -> Page {
    let mut page = Page::default();
    headline(&mut page, summary);
    page.paragraph(BOLD, "", &summary.verdict);
    if let Some(caveats) = summary.caveats_in_brief(WIDTH - 2) {
        page.paragraph(CAUTION, "! ", &caveats);
    }
    // The devices of a job are too many to list, and its ranks say the same.
    let is_folded = summary.ranks.is_some() && !all;
    if !is_folded {
        steps::overview(&mut page, summary);
    }
    if let Some(ranks) = &summary.ranks {
        ranks::section(&mut page, ranks, all);
    }
    let shown = if is_folded { Vec::new() } else { devices::shown(summary, all) };
    devices::shares(&mut page, summary, &shown, all);
    findings::section(&mut page, summary, all);
    devices::timeline(&mut page, summary, &shown);
    detail_tables::ranges(&mut page, summary, all);
    if kernels {
        detail_tables::kernels_by_device(&mut page, summary);
    } else {
        tables::kernels(&mut page, summary, all);
    }
    page.table(rows::TRANSFER_COLUMNS, rows::transfers(summary));
    detail_tables::redundancy(&mut page, summary);
    if calls {
        detail_tables::calls(&mut page, summary);
    }
    tables::errors(&mut page, &summary.totals);
    tables::closing_lines(&mut page, summary);
    let caveats = summary.caveats();
    if !caveats.is_empty() {
        page.heading("Caveats");
    }
    for caveat in caveats {
        page.paragraph(PLAIN, "  ! ", &caveat);
    }
    page
}

pub fn where_to_go_on(page: &mut Page, path: &Path) {
    let name = units::printable(&path.to_string_lossy()).into_owned();
    page.line("");
    page.paragraph(
        PLAIN,
        "",
        &format!(
            "The trace is {name}. Pass it to `clscope view`, or to `clscope summary --steps`."
        ),
    );
}

/// `summary` is `None` for a trace too large to analyse in passing.
pub fn brief(path: &Path, trace: &Trace, summary: Option<&Report>) -> Page {
    let mut page = Page::default();
    let commands = summary.map_or(trace.command_count(), |summary| summary.totals.commands);
    let name = units::printable(&path.to_string_lossy()).into_owned();
    let commands = units::counted(commands, "command");
    let duration = units::duration(trace.duration_ns);
    page.line(format!("clscope: recorded {commands} over {duration} in {name}"));
    if let Some(summary) = summary {
        page.paragraph(BOLD, "  ", &summary.verdict);
    }
    let known =
        || trace.losses.iter().cloned().chain(trace.budget().and_then(|budget| budget.excuse));
    for caveat in summary.map_or_else(|| known().collect(), Report::caveats) {
        page.paragraph(CAUTION, "  ! ", &caveat);
    }
    page.paragraph(
        PLAIN,
        "  ",
        "Pass that file to `clscope summary` for the details, or to `clscope view`.",
    );
    page
}

/// Nobody misses a shorter time before the first OpenCL call.
const NAMED_LEAD_IN_NS: i64 = 1_000_000_000;

fn headline(page: &mut Page, summary: &Report) {
    let totals = &summary.totals;
    let span = summary.totals.span;
    let duration = styled(BOLD, units::duration(span.duration_ns())) + &untraced(summary);
    let used = totals.devices.iter().filter(|device| device.commands > 0).count() as u64;
    let work = format!(
        "{} on {}",
        units::counted(totals.commands, "command"),
        units::counted(used, "device")
    );
    page.line(format!(
        "{} ran for {duration}: {work}",
        program(&summary.catalog, Arguments::Shown)
    ));
    if span.duration_ns() < summary.trace_duration_ns {
        let [from, until, whole] =
            [span.start_ns, span.end_ns, summary.trace_duration_ns].map(units::duration);
        page.line(styled(
            DIM,
            format!("This is the part from {from} until {until} of a run of {whole}."),
        ));
    }
    if let Some(ns) =
        summary.lead_in_ns().filter(|&ns| ns >= NAMED_LEAD_IN_NS.max(span.duration_ns() / 10))
    {
        let line = format!(
            "That counts from its first OpenCL call, which came after {}.",
            units::duration(ns)
        );
        page.line(styled(DIM, line));
    }
    if let Some(ns) = summary.standstill_ns() {
        let line = format!("It then stood for {}, in which no call returned.", units::duration(ns));
        page.line(styled(CAUTION, line));
    }
    if let Some(&exit) = summary.catalog.exits.iter().find(|&&exit| exit != Exit::Status(0)) {
        page.line(styled(CAUTION, format!("It {}.", ending(exit))));
    }
}

/// ` (~1.20 s untraced)`, where that differs.
pub fn untraced(summary: &Report) -> String {
    if !summary.is_slowed_by_tracing() {
        return String::new();
    }
    format!(" (~{} untraced)", units::duration(summary.verdict_facts.run_ns))
}

/// Completes "the program ...".
pub fn ending(exit: Exit) -> String {
    match exit {
        Exit::Signal(signal) => format!("was ended by signal {signal}"),
        Exit::Status(status) => format!("exited with status {status}"),
    }
}

/// A report that is made for sharing leaves them out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arguments {
    Shown,
    LeftOut,
}

pub fn program(catalog: &Catalog, arguments: Arguments) -> String {
    let processes = catalog.users_processes();
    let name = processes.first().map(|&first| catalog.process_label(first)).unwrap_or_default();
    match processes[..] {
        _ if name.is_empty() => "The program".into(),
        [_] if arguments == Arguments::LeftOut => fitted(&name, 40),
        [only] => {
            fitted([name, catalog.process_arguments(only).join(" ")].join(" ").trim_end(), 40)
        }
        _ => format!("{} ({} processes)", fitted(&name, 24), processes.len()),
    }
}
