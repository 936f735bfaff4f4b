//! `summary --markdown`: the verdict, the step, the findings and the main tables.

use clscope_analysis::{Report, units};

use super::findings::is_shown_in_full;
use super::text::{Arguments, program, untraced};
use crate::markdown::{Document, Markdown};
use crate::page::{BOLD, PLAIN, fitted};
use crate::rows;

const TOP_ROWS: usize = 8;

pub fn document(report: &Report, all: bool) -> Markdown {
    let mut page = Markdown::default();
    let totals = &report.totals;
    let duration = units::duration(totals.span.duration_ns()) + &untraced(report);
    let commands = units::counted(totals.commands, "command");
    page.heading(&format!(
        "{} ran for {duration}: {commands}",
        program(&report.catalog, Arguments::LeftOut)
    ));
    page.paragraph(BOLD, "", &report.verdict);
    if let Some(caveats) = report.caveats_in_brief(usize::MAX) {
        page.paragraph(PLAIN, "!", &caveats);
    }
    if totals.commands > 0 {
        for (lead, text) in rows::step_lines(report) {
            page.paragraph(PLAIN, &format!("{lead}:"), &text);
        }
    }
    let top = if all { usize::MAX } else { TOP_ROWS };
    let heeded = report.heeded().filter(|finding| all || is_shown_in_full(report, finding));
    let heeded = Vec::from_iter(heeded.take(top));
    for &finding in &heeded {
        page.heading(&format!("{} {}: {}", finding.severity.key(), finding.rule, finding.title));
        page.paragraph(PLAIN, "Fix:", &finding.fix);
        if let Some(ns) = finding.saving_ns {
            page.paragraph(PLAIN, "Predicted saving:", &rows::saving(report, ns, Some(finding)));
        }
        page.paragraph(PLAIN, "Evidence:", &finding.message);
        page.paragraph(PLAIN, "To set it aside, ignore:", &report.ignore_entry(finding));
    }
    let ignored = report.findings.iter().filter(|finding| finding.ignored).count();
    for (count, fate) in [
        (report.findings.len() - ignored - heeded.len(), "left out, and shown by --all"),
        (ignored, "set aside"),
    ] {
        if count > 0 {
            page.paragraph(
                PLAIN,
                "",
                &format!("{} {fate}.", units::counted(count as u64, "finding")),
            );
        }
    }
    let kernels = totals.kernels_by_time().into_iter().take(top).map(|(name, kernel)| {
        rows::kernel(
            fitted(&report.catalog.kernel_name_label(name), rows::KERNEL_NAME_COLUMNS),
            kernel,
        )
    });
    page.table(rows::KERNEL_COLUMNS, kernels);
    page.table(rows::TRANSFER_COLUMNS, rows::transfers(report));
    for caveat in report.caveats() {
        page.paragraph(PLAIN, "Caveat:", &caveat);
    }
    page
}
