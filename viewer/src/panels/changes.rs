//! What changed between two stacked traces.

use clscope_analysis::diff::{Cause, Shift, WorkShift, signed_duration};
use clscope_analysis::units;
use egui::{Label, RichText, Sides, Ui};

use super::step::section;
use super::table::Cell;
use crate::Session;
use crate::style::{bold, theme, weak};

const MAX_KERNELS: usize = 12;

pub fn show(ui: &mut Ui, session: &Session) {
    let changes = match session.changes.of(&()) {
        Some(Ok(changes)) => changes,
        Some(Err(reason)) => {
            ui.label(weak(reason));
            return;
        }
        None => {
            if session.documents.iter().all(|document| document.error.is_none()) {
                ui.label(weak(format!("Comparing: {}%", session.changes.progress().unwrap_or(0))));
            }
            return;
        }
    };
    ui.spacing_mut().item_spacing.y = 3.0;
    ui.spacing_mut().interact_size.y = 16.0;
    let colour = if changes.mismatches.is_empty() { theme(ui).text } else { theme(ui).warning };
    ui.label(bold(&changes.verdict).color(colour));

    let (in_step, around): (Vec<_>, Vec<_>) =
        changes.causes.iter().partition(|cause| cause.step_change_ns.is_some());
    let rest = if in_step.is_empty() { "Causes" } else { "Outside the loop" };
    for (title, causes) in [("Causes in a step", &in_step), (rest, &around)] {
        if !causes.is_empty() {
            section(ui, title);
        }
        for cause in causes {
            line(ui, &cause.part, cause.step_change_ns.or(Some(cause.change_ns)), "");
            if let Some(detail) = &cause.detail {
                ui.label(weak(detail).small());
            }
        }
    }
    for (title, findings) in [
        ("Findings that are gone", &changes.findings.gone),
        ("New findings", &changes.findings.new),
    ] {
        if !findings.is_empty() {
            section(ui, title);
            ui.label(Vec::from_iter(findings.iter().map(|finding| finding.rule)).join(", "));
        }
    }
    section(ui, "Kernels, in the whole run");
    for kernel in changes.kernels.iter().take(MAX_KERNELS) {
        show_kernel(ui, session, kernel);
    }
    ui.add_space(6.0);
    if ui.button("Copy the causes").clicked() {
        let row = |cause: &Cause| {
            let times =
                [cause.step_change_ns, Some(cause.change_ns)].map(|ns| Cell::time(ns, false));
            [Cell::Numbered(0, cause.cause.clone())].into_iter().chain(times).collect()
        };
        ui.copy_text(super::tsv::text(
            &["Cause", "A step", "The run"],
            changes.causes.iter().map(row).collect(),
        ));
    }
}

fn show_kernel(ui: &mut Ui, session: &Session, kernel: &WorkShift) {
    let content = session.active().and_then(|document| document.content.as_ref());
    let catalog = content.map(|content| &content.trace.catalog);
    let name = catalog.map(|catalog| catalog.kernel_name_label(&kernel.name)).unwrap_or_default();
    let [before, after] = [kernel.before_count, kernel.after_count].map(units::count);
    let name = if before == after { name } else { format!("{name}, {before} to {after} launches") };
    // A kernel that was never launched took no time.
    let known_ns = |ns: Option<i64>, count: u64| if count == 0 { ns.or(Some(0)) } else { ns };
    let total = Shift {
        before_ns: known_ns(kernel.total.before_ns, kernel.before_count),
        after_ns: known_ns(kernel.total.after_ns, kernel.after_count),
    };
    line(ui, &name, total.change_ns(), if kernel.estimated { "about " } else { "" });
}

fn line(ui: &mut Ui, name: &str, change_ns: Option<i64>, mark: &str) {
    let theme = theme(ui);
    let change = change_ns.map_or(weak("unknown"), |ns| {
        let colour = match ns {
            ..0 => theme.gain(),
            0 => theme.weak_text,
            1.. => theme.error,
        };
        RichText::new(format!("{mark}{}", signed_duration(ns))).color(colour)
    });
    Sides::new().shrink_left().show(
        ui,
        |ui| ui.add(Label::new(name).truncate()),
        |ui| ui.label(change),
    );
}
