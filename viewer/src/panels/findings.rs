//! The list of findings.

use clscope_analysis::{Finding, Severity, units};
use clscope_chart::Theme;
use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Color32, CursorIcon, Frame, Label, Role, Sense, Sides, Stroke, TextStyle, Ui, UiBuilder,
    WidgetInfo,
};

use crate::Session;
use crate::style::{bold, theme, weak};

/// How much of its message a finding shows until it is chosen.
const FOLDED_LINES: usize = 3;

pub fn severity_colour(theme: &Theme, severity: Severity) -> Color32 {
    match severity {
        Severity::Error => theme.error,
        Severity::Warning => theme.warning,
        Severity::Note => theme.weak_text,
    }
}

pub fn show(ui: &mut Ui, session: &mut Session) {
    let Some(document) = session.active() else { return };
    let Some(excerpt) = document.excerpt().filter(|_| !document.is_live()) else {
        ui.label(weak(match document.loading() {
            _ if document.is_live() => "Findings come when the program ends.",
            Some(_) => "Analysing…",
            None => "This trace is too large to analyse at once. Zoom in, and findings are computed for that range.",
        }));
        return;
    };
    let (run, mut clicked) = (excerpt.run(), None);
    if run.span.duration_ns() < run.trace_duration_ns {
        let [length, start] = [run.span.duration_ns(), run.span.start_ns].map(units::duration);
        ui.label(weak(format!("For the {length} from {start} only.")));
    }
    if excerpt.findings().is_empty() {
        ui.label(weak("No findings."));
    }
    for (position, finding) in excerpt.findings().iter().enumerate() {
        let is_chosen = document.finding == Some(position);
        let is_open = is_chosen || (position == 0 && document.finding.is_none());
        if card(ui, position, finding, is_chosen, is_open) {
            clicked = Some(position);
        }
    }
    clicked.into_iter().for_each(|position| session.toggle_finding(position));
}

/// Returns whether it was clicked.
fn card(ui: &mut Ui, position: usize, finding: &Finding, is_chosen: bool, is_open: bool) -> bool {
    let (theme, builder) = (theme(ui), UiBuilder::new().id_salt(position).sense(Sense::click()));
    let card = ui.scope_builder(builder, |ui| {
        ui.style_mut().interaction.selectable_labels = false;
        let edge = match (is_chosen, ui.response().hovered()) {
            (true, _) => theme.accent,
            (false, true) => theme.weak_text,
            (false, false) => theme.border,
        };
        let fill = if theme.is_dark { theme.raised } else { theme.canvas };
        let frame =
            Frame::new().fill(fill).stroke(Stroke::new(1.0, edge)).corner_radius(6).inner_margin(9);
        frame.show(ui, |ui| {
            content(ui, finding, is_open);
            if is_chosen && finding.command_count > finding.commands.len() as u64 {
                let [listed, all] =
                    [finding.commands.len() as u64, finding.command_count].map(units::count);
                ui.label(
                    weak(format!("The first {listed} of its {all} commands are highlighted."))
                        .small(),
                );
            }
        });
    });
    let response = card.response.on_hover_cursor(CursorIcon::PointingHand);
    response.widget_info(|| {
        WidgetInfo::labeled(Role::Button, true, format!("Finding {}", finding.rule))
    });
    response.context_menu(|ui| {
        if ui.button("Copy").clicked() {
            ui.copy_text(format!("{}: {}\n{}", finding.rule, finding.message, finding.fix));
        }
    });
    response.clicked()
}

fn content(ui: &mut Ui, finding: &Finding, is_open: bool) {
    let (theme, severity) = (theme(ui), finding.severity);
    let title = |ui: &mut Ui| {
        ui.label(bold(severity.key()).small().color(severity_colour(theme, severity)));
        ui.add(Label::new(bold(finding.rule)).truncate());
    };
    let saving = |ui: &mut Ui| {
        if let Some(saving_ns) = finding.saving_ns.filter(|&ns| ns > 0) {
            let saving =
                bold(format!("saves ~{}", units::duration(saving_ns))).small().color(theme.accent);
            ui.label(saving).on_hover_text("Predicted, by replaying the run with this fixed.");
        }
    };
    Sides::new().shrink_left().show(ui, title, saving);
    let mut message = LayoutJob::simple(
        finding.message.clone(),
        TextStyle::Body.resolve(ui.style()),
        theme.text,
        ui.available_width(),
    );
    if !is_open {
        message.wrap = TextWrapping { max_rows: FOLDED_LINES, ..message.wrap };
    }
    ui.add(Label::new(message).show_tooltip_when_elided(false));
    if is_open {
        ui.label(weak(format!("Fix: {}", finding.fix)));
    }
}
