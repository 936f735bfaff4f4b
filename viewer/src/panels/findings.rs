//! The list of findings.

use clscope_analysis::{Finding, Severity, units};
use clscope_chart::Theme;
use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Button, Color32, CursorIcon, Frame, Label, Role, Sense, Sides, Stroke, TextStyle, Ui,
    UiBuilder, WidgetInfo,
};

use crate::Session;
use crate::action::{Action, Switch};
use crate::style::{bold, theme, weak};

/// How much of its message a finding shows until it is chosen.
const FOLDED_LINES: usize = 3;
const CERTAINTY_WIDTH: f32 = 44.0;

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
        let state = State {
            is_chosen,
            is_open: is_chosen || (position == 0 && document.finding.is_none()),
            prediction: (is_chosen && document.shows_prediction)
                .then(|| document.predicted().is_some()),
        };
        clicked = clicked.or(card(ui, position, finding, state).map(|own| (own, position)));
    }
    match clicked {
        Some((Click::Card, position)) => session.toggle_finding(position),
        Some((Click::Prediction, position)) => session.toggle_prediction(position),
        None => {}
    }
}

#[derive(Clone, Copy)]
struct State {
    is_chosen: bool,
    is_open: bool,
    /// Where its prediction is asked for, whether that is ready.
    prediction: Option<bool>,
}

enum Click {
    Card,
    Prediction,
}

fn prediction_button(ui: &mut Ui, prediction: Option<bool>) -> bool {
    let theme = theme(ui);
    let text = match prediction {
        None => "Show the timeline after the fix",
        Some(false) => "Predicting…",
        Some(true) => "Hide the prediction",
    };
    let button = Button::new(bold(text).color(theme.ink_on(theme.gain()))).fill(theme.gain());
    ui.add(button).on_hover_text(Action::Toggle(Switch::Prediction).hint(ui.ctx())).clicked()
}

fn card(ui: &mut Ui, position: usize, finding: &Finding, state: State) -> Option<Click> {
    let (State { is_chosen, is_open, prediction }, mut wants_prediction) = (state, false);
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
            heading(ui, finding);
            if is_open && finding.saving_ns > Some(0) {
                wants_prediction = prediction_button(ui, prediction);
            }
            content(ui, finding, is_open);
            if is_chosen
                && !finding.is_about_speed
                && finding.command_count > finding.commands.len() as u64
            {
                let [listed, all] =
                    [finding.commands.len() as u64, finding.command_count].map(units::count);
                ui.label(
                    weak(format!("The first {listed} of its {all} commands are highlighted."))
                        .small(),
                );
            }
            if is_chosen && finding.estimated {
                ui.label(
                    weak("Only its commands in the stretches that were modelled are highlighted.")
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
    wants_prediction.then_some(Click::Prediction).or(response.clicked().then_some(Click::Card))
}

fn heading(ui: &mut Ui, finding: &Finding) {
    let (theme, severity) = (theme(ui), finding.severity);
    let title = |ui: &mut Ui| {
        ui.label(bold(severity.key()).small().color(severity_colour(theme, severity)));
        ui.add(Label::new(bold(finding.rule)).truncate());
        if ui.available_width() > CERTAINTY_WIDTH {
            ui.label(weak(finding.certainty.key()).small());
        }
    };
    let saving = |ui: &mut Ui| {
        if let Some(saving_ns) = finding.saving_ns.filter(|&ns| ns > 0) {
            let saving =
                bold(format!("saves ~{}", units::duration(saving_ns))).small().color(theme.accent);
            ui.label(saving).on_hover_text("Predicted, by replaying the run with this fixed.");
        }
    };
    Sides::new().shrink_left().show(ui, title, saving);
}

fn content(ui: &mut Ui, finding: &Finding, is_open: bool) {
    let theme = theme(ui);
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
