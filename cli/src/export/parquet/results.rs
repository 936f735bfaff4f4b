//! The tables of what the analysis found in a process: its kernels' totals, its steps and findings.

use anyhow::Result;
use clscope_analysis::{Finding, KernelTotals, Report, StepTime, Steps};

use super::file::{TableFile, flag, integer, real, text};
use super::partition::{IdKind, Partition};

pub fn kernels(partition: &Partition, report: &Report) -> Result<TableFile> {
    struct Row<'a> {
        name: &'a str,
        totals: &'a KernelTotals,
        spread_ns: Option<[i64; 3]>,
    }
    let kernels = report.totals.kernels_by_time().into_iter();
    let rows = kernels.map(|(name, totals)| Row { name, totals, spread_ns: totals.spread_ns() });
    let rows = Vec::from_iter(rows);
    let columns = [
        text("name", |row: &Row| Some(row.name.into())),
        integer("count", |row: &Row| Some(row.totals.count)),
        integer("estimated_count", |row: &Row| Some(row.totals.estimated_count)),
        integer("untimed_count", |row: &Row| Some(row.totals.untimed_count)),
        integer("total_ns", |row: &Row| row.totals.total_ns()),
        integer("margin_ns", |row: &Row| row.totals.margin_ns()),
        integer("min_ns", |row: &Row| Some(row.spread_ns?[0])),
        integer("median_ns", |row: &Row| Some(row.spread_ns?[1])),
        integer("max_ns", |row: &Row| Some(row.spread_ns?[2])),
    ];
    TableFile::with_rows(partition.path("kernels"), &rows, &columns)
}

pub fn steps(partition: &Partition, steps: Option<&Steps>) -> Result<TableFile> {
    let (rows, count) = steps.map_or((&[][..], 0), |steps| (&steps.sample[..], steps.count));
    let columns = [
        integer("step", |step: &StepTime| Some(step.index)),
        integer("start_ns", |step: &StepTime| Some(partition.time(step.span.start_ns))),
        integer("duration_ns", |step: &StepTime| Some(step.span.duration_ns())),
        integer("commands", |step: &StepTime| Some(step.commands)),
        flag("timed", |step: &StepTime| step.is_timed),
        real("weight", |_| count as f64 / rows.len() as f64),
    ];
    TableFile::with_rows(partition.path("steps"), rows, &columns)
}

pub fn findings(partition: &Partition, report: &Report) -> Result<TableFile> {
    let command_id = partition.ids(IdKind::Command);
    let columns = [
        text("rule", |row: &Finding| Some(row.rule.into())),
        text("severity", |row: &Finding| Some(row.severity.key().into())),
        text("certainty", |row: &Finding| Some(row.certainty.key().into())),
        text("title", |row: &Finding| Some(row.title.into())),
        text("message", |row: &Finding| Some(row.message.as_str().into())),
        text("fix", |row: &Finding| Some(row.fix.as_str().into())),
        text("fix_kind", |finding: &Finding| Some(finding.fix_kind?.key().into())),
        text("safety", |finding: &Finding| Some(finding.safety?.key().into())),
        flag("estimated", |finding: &Finding| finding.estimated),
        integer("saving_ns", |row: &Finding| row.saving_ns),
        integer("saving_low_ns", |row: &Finding| row.saving_low_ns),
        integer("saving_high_ns", |row: &Finding| row.saving_high_ns),
        integer("command_count", |row: &Finding| Some(row.command_count)),
        integer("first_command", |row: &Finding| row.commands.first().copied().map(command_id)),
        text("source", |row: &Finding| Some(row.sites.first()?.source.brief()?.as_str().into())),
    ];
    TableFile::with_rows(partition.path("findings"), &report.findings, &columns)
}
