//! The findings, as text.

use clscope_analysis::{Finding, Severity, Summary, units};

use crate::page::{DIM, GOOD, PLAIN, Page, severity_style, styled};

const TOP_FINDINGS: usize = 4;
const MAX_LOG_LINES: usize = 12;

/// `warning round-trip: data that travels back and forth`.
pub fn title_line(finding: &Finding) -> String {
    let tag = format!("{} {}", finding.severity.key(), finding.rule);
    format!("{}: {}", styled(severity_style(finding.severity), tag), finding.title)
}

pub fn section(page: &mut Page, summary: &Summary, all: bool) {
    let findings = &summary.diagnosis.findings;
    let run_ns = summary.findings_span.unwrap_or(summary.totals.span).duration_ns();
    let saving =
        |ns: i64| format!("{}, {} of the run", units::duration(ns), units::percent(ns, run_ns));
    if findings.is_empty() {
        return;
    }
    page.heading("Findings");
    let grave = findings.iter().filter(|finding| finding.severity != Severity::Note).count();
    let in_full = if all { findings.len() } else { grave.clamp(1, TOP_FINDINGS) };
    for (index, finding) in findings.iter().enumerate().take(in_full) {
        if index > 0 {
            page.line("");
        }
        page.line(format!("  {}", title_line(finding)));
        page.paragraph(PLAIN, "    ", &finding.message);
        page.paragraph(PLAIN, "    Fix: ", &finding.fix);
        match finding.saving_ns {
            Some(0) => page.line("    Predicted saving: none"),
            Some(ns) => page.line(styled(GOOD, format!("    Predicted saving: {}", saving(ns)))),
            None => {}
        }
    }
    let warnings = findings.iter().filter(|finding| finding.severity == Severity::Warning).count();
    if let Some(ns) = summary.diagnosis.combined_saving_ns.filter(|_| warnings > 1) {
        page.line("");
        page.line(styled(
            GOOD,
            format!("  Predicted saving of these warnings together: {}", saving(ns)),
        ));
    }
    let mut rest: Vec<_> =
        findings[in_full..].iter().map(|f| format!("{} ({})", f.rule, f.severity.key())).collect();
    rest.dedup();
    if !rest.is_empty() {
        page.line("");
        page.paragraph(DIM, "  ", &format!("Also, shown by --all: {}.", rest.join(", ")));
    }
}

pub fn build_log(page: &mut Page, log: &str) {
    let mut lines = log.lines().filter(|line| !line.trim().is_empty());
    for line in lines.by_ref().take(MAX_LOG_LINES) {
        page.line(format!(
            "  | {}",
            crate::page::fitted(&line.replace('\t', "  "), crate::page::WIDTH - 4)
        ));
    }
    if lines.next().is_some() {
        page.line(styled(DIM, "  | … --json has the whole log"));
    }
}
