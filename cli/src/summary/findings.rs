//! The findings, as text.

use clscope_analysis::{Finding, Report, Severity, units};

use crate::page::{DIM, GOOD, PLAIN, Page, severity_style, styled};
use crate::rows::saving;

const TOP_FAULTS: usize = 4;
const TOP_ON_SPEED: usize = 3;

/// `warning round-trip: data that travels back and forth`.
fn title_line(finding: &Finding) -> String {
    let tag = format!("{} {}", finding.severity.key(), finding.rule);
    format!("{}: {}", styled(severity_style(finding.severity), tag), finding.title)
}

pub fn section(page: &mut Page, summary: &Report, all: bool) {
    let (ignored, heeded): (Vec<_>, Vec<_>) =
        summary.findings.iter().partition(|finding| finding.ignored);
    if summary.findings.is_empty() {
        return;
    }
    page.heading("Findings");
    let mut room = [TOP_FAULTS, TOP_ON_SPEED];
    let (in_full, rest): (Vec<_>, Vec<_>) =
        heeded.iter().copied().enumerate().partition(|(index, finding)| {
            let room = &mut room[usize::from(finding.is_about_speed)];
            let fits = *room > 0 && (*index == 0 || finding.severity != Severity::Note);
            *room -= usize::from(fits);
            all || fits
        });
    for (index, finding) in in_full {
        if index > 0 {
            page.line("");
        }
        page.line(format!("  {}", title_line(finding)));
        page.paragraph(PLAIN, "    ", &finding.message);
        page.paragraph(PLAIN, "    Fix: ", &finding.fix);
        if let Some(ns) = finding.saving_ns {
            let style = if ns == 0 { PLAIN } else { GOOD };
            page.paragraph(style, "    Predicted saving: ", &saving(summary, ns, Some(finding)));
        }
        let entry = summary.ignore_entry(finding);
        page.line(styled(DIM, format!("    To set it aside: --ignore {}", quoted(&entry))));
    }
    let warnings = heeded
        .iter()
        .filter(|finding| finding.severity == Severity::Warning && finding.saving_ns.is_some())
        .count();
    let is_of_these = warnings > 1 && ignored.iter().all(|finding| finding.saving_ns.is_none());
    if is_of_these && let Some(ns) = summary.combined_saving_ns() {
        page.line("");
        page.line(styled(
            GOOD,
            format!("  Predicted saving of these warnings together: {}", saving(summary, ns, None)),
        ));
    }
    let mut named: Vec<_> = rest
        .iter()
        .map(|(_, finding)| format!("{} ({})", finding.rule, finding.severity.key()))
        .collect();
    named.dedup();
    if !rest.is_empty() {
        page.paragraph(
            DIM,
            "  ",
            &format!("{} more, shown by --all: {}.", rest.len(), named.join(", ")),
        );
    }
    if !ignored.is_empty() {
        let mut rules = Vec::from_iter(ignored.iter().map(|finding| finding.rule));
        rules.dedup();
        let count = units::counted(ignored.len() as u64, "finding");
        page.paragraph(DIM, "  ", &format!("Set aside: {count} ({}).", rules.join(", ")));
    }
}

/// For a shell. An entry holds no quote of its own.
fn quoted(entry: &str) -> String {
    let is_plain = entry.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c));
    if is_plain { entry.into() } else { format!("'{entry}'") }
}
