//! One page with the verdict, the findings, the charts and the tables. It runs no script and fetches
//! nothing, and its own security policy holds the browser to that.

mod figures;
mod tables;

use std::io::Write;

use clscope_analysis::{Finding, Report, units};
use clscope_format::privacy::CommandLine;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::figures::Figures;
use crate::rows;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:";
const MAX_COMMAND_LINE_CHARS: usize = 2000;

pub fn write(summary: &Report, figures: &Figures, out: &mut dyn Write) -> std::io::Result<()> {
    out.write_all(page(summary, figures).0.as_bytes())
}

fn page(summary: &Report, figures: &Figures) -> Markup {
    let catalog = &summary.catalog;
    let totals = &summary.totals;
    let program = catalog.users_processes().first().map(|&first| catalog.process_label(first));
    let title = program.unwrap_or_else(|| "Empty trace".into());
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content="clscope";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) " – clscope report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                p.weak { (extent(summary)) }
                p.verdict { (summary.verdict) }
                @for caveat in summary.caveats() { p.caveat { (caveat) } }
                @for (lead, text) in rows::step_lines(summary) { p { b { (lead.trim()) } " " (text) } }
                (figures.step)
                (findings(summary))
                (figures.prediction)
                (figures.run)
                (tables::devices(summary))
                (tables::idle_reasons(summary))
                (tables::critical_path(totals))
                (tables::ranges(summary))
                (tables::kernels(summary))
                (tables::transfers(summary))
                (figures.buffers)
                (tables::errors(totals))
                h2 { "Processes" }
                @for process in catalog.processes.iter().map(|process| &process.info) {
                    p {
                        span.weak { "pid " (process.pid) " " }
                        code { (units::shortened(&CommandLine::new(&process.command_line).without_arguments().join(" "), MAX_COMMAND_LINE_CHARS)) }
                    }
                }
                footer.weak { "Made by clscope " (env!("CARGO_PKG_VERSION")) }
            }
        }
    }
}

fn extent(summary: &Report) -> String {
    let totals = &summary.totals;
    let span = totals.span;
    let time = if span.duration_ns() == summary.trace_duration_ns {
        units::duration(span.duration_ns())
    } else {
        let [from, until, whole] =
            [span.start_ns, span.end_ns, summary.trace_duration_ns].map(units::duration);
        format!("{from} to {until} of a run of {whole}")
    };
    let [blocked, building] =
        [totals.host_blocked_ns, totals.host_building_ns].map(units::duration);
    let commands = units::counted(totals.commands, "command");
    format!("{time} · {commands} · the host was blocked for {blocked}, and building for {building}")
}

fn findings(summary: &Report) -> Markup {
    let card = |finding: &Finding| {
        html! {
            article class=(finding.severity.key()) {
                h3 {
                    span.severity { (finding.severity.key()) } " " code { (finding.rule) } " " (finding.title)
                    @if let Some(saving_ns) = finding.saving_ns {
                        span.saving { "predicted saving: " (rows::saving(summary, saving_ns, Some(finding))) }
                    }
                }
                p { (finding.message) }
                p { b { "Fix: " } (finding.fix) }
            }
        }
    };
    html! {
        h2 { "Findings" }
        @if summary.findings.is_empty() { p { "None." } }
        @for finding in &summary.findings { (card(finding)) }
    }
}
