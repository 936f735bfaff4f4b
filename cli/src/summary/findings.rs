//! The findings, as text.

use clscope_analysis::{Certainty, Finding, Report, Severity, units};

use crate::page::{DIM, GOOD, PLAIN, Page, severity_style, styled};
use crate::rows::saving;

const TOP_FAULTS: usize = 4;
const TOP_ON_SPEED: usize = 3;
/// So many further findings get one line each.
const TOP_IN_BRIEF: usize = 6;

/// A note is, only where the verdict is about it.
pub fn is_shown_in_full(summary: &Report, finding: &Finding) -> bool {
    let lead = summary.verdict_facts.lead.as_ref();
    finding.severity != Severity::Note
        || lead.is_some_and(|lead| {
            (lead.rule, lead.fix_kind) == (Some(finding.rule), finding.fix_kind)
        })
}

fn in_full(page: &mut Page, summary: &Report, finding: &Finding) {
    page.line(format!("  {}", title_line(finding)));
    page.paragraph(PLAIN, "    Fix: ", &finding.fix);
    if let Some(ns) = finding.saving_ns {
        let style = if ns == 0 { PLAIN } else { GOOD };
        page.paragraph(style, "    Predicted saving: ", &saving(summary, ns, Some(finding)));
    }
    page.paragraph(PLAIN, "    Evidence: ", &finding.message);
    let entry = summary.ignore_entry(finding);
    page.line(styled(DIM, format!("    To set it aside: --ignore {}", quoted(&entry))));
}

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
    let mut room_in_brief = TOP_IN_BRIEF;
    let mut rest = Vec::new();
    let mut follows_full = false;
    for (index, &finding) in heeded.iter().enumerate() {
        let room = &mut room[usize::from(finding.is_about_speed)];
        let is_full =
            all || (*room > 0 && (heeded.len() == 1 || is_shown_in_full(summary, finding)));
        if !is_full && room_in_brief == 0 {
            rest.push(finding);
            continue;
        }
        if index > 0 && (is_full || follows_full) {
            page.line("");
        }
        follows_full = is_full;
        if is_full {
            *room = room.saturating_sub(1);
            in_full(page, summary, finding);
        } else {
            room_in_brief -= 1;
            let saving = finding.saving_ns.filter(|&ns| ns > 0);
            let saving = saving.map(|ns| format!("; may save {}", units::duration(ns)));
            let is_doubt = !finding.is_about_speed && finding.certainty == Certainty::Possible;
            let remark = if is_doubt { Some("; only possible".into()) } else { saving };
            page.line(format!("  {}{}", title_line(finding), remark.unwrap_or_default()));
        }
    }
    if room_in_brief < TOP_IN_BRIEF {
        let rules =
            rest.iter().map(|finding| format!("{} ({})", finding.rule, finding.severity.key()));
        let mut rules = Vec::from_iter(rules);
        rules.dedup();
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(", and {} more: {}", rest.len(), rules.join(", "))
        };
        page.paragraph(DIM, "  ", &format!("--all shows each finding in full{more}."));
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
