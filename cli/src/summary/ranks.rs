//! The ranks of a job, with like ones folded together: as text and as JSON.

use clscope_analysis::{Part, Rank, Ranks, units};
use serde_json::{Value, json};

use super::steps_json;
use crate::page::{DIM, Page, fitted, styled};
use crate::rows;

const TOP_GROUPS: usize = 6;

pub fn section(page: &mut Page, ranks: &Ranks, all: bool) {
    let rows: Vec<_> = if all {
        ranks.all.iter().map(|rank| row(rank.number.to_string(), rank)).collect()
    } else {
        let groups = ranks.groups.iter().take(TOP_GROUPS);
        groups.map(|group| row(ranks.list(group), &ranks.all[group.typical])).collect()
    };
    page.table(
        ["Ranks", "device", "steps", "a step", "kernels", "transfers", "calls", "host"],
        rows,
    );
    if !all && let Some(hidden @ [_, ..]) = ranks.groups.get(TOP_GROUPS..) {
        let count = hidden.iter().map(|group| group.members.len() as u64).sum();
        page.line(styled(DIM, format!("  and {} more, shown by --all", units::count(count))));
    }
    let alike = if all { "" } else { "Like ranks share the row of their median. " };
    let none = if ranks.straggler.is_some() { "" } else { " No rank stands out." };
    page.paragraph(DIM, "  ", &format!("{alike}A wait in MPI counts for the host.{none}"));
}

/// A rank without a loop has all its work as one step.
fn row(title: String, rank: &Rank) -> [String; 8] {
    let each =
        |ns| rows::time(Some(ns / rank.step_count.unwrap_or(1).max(1) as i64), rank.is_estimated);
    let main = &rank.main;
    let host_ns = rank.outside_opencl_ns();
    let kernel_ns = main[Part::Kernels];
    let transfer_ns = main[Part::Transfers] + main[Part::Fills];
    let is_mostly_untimed = main[Part::Unknown] > kernel_ns + transfer_ns;
    let on_device = |ns| if is_mostly_untimed { rows::time(None, false) } else { each(ns) };
    [
        fitted(&title, 20),
        fitted(&rank.device, 14),
        rank.step_count.map_or("none".into(), units::count),
        each(main.untraced_ns()),
        on_device(kernel_ns),
        on_device(transfer_ns),
        on_device(main.untraced_ns() - kernel_ns - transfer_ns - host_ns),
        each(host_ns),
    ]
}

pub fn json(ranks: &Ranks) -> Value {
    let number = |&at: &usize| ranks.all[at].number;
    let each = ranks.all.iter().map(|rank| {
        json!({
            "rank": rank.number,
            "host": rank.host,
            "pid": rank.pid,
            "device": rank.device,
            "steps": rank.step_count,
            "main_parts": steps_json::parts(&rank.main),
            "main_parts_estimated": rank.is_estimated,
            "mpi_ns": rank.in_mpi_ns,
        })
    });
    let groups =
        ranks.groups.iter().map(|group| Value::from_iter(group.members.iter().map(number)));
    let straggler = ranks.straggler.as_ref().map(|straggler| {
        json!({
            "rank": number(&straggler.position),
            "excess_ns": straggler.excess_ns,
            "part": straggler.part.key(),
            "message": straggler.sentence,
        })
    });
    json!({ "each": Value::from_iter(each), "groups": Value::from_iter(groups), "straggler": straggler })
}
