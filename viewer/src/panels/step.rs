//! The chosen step against a typical one, and what a mean step is made of.

use clscope_analysis::timeline::BarKind;
use clscope_analysis::{Part, StepTime, Steps, TimeUse, units};
use clscope_chart::Theme;
use egui::{Color32, Label, Sense, Sides, Ui, vec2};

use super::swatch;
use crate::style::{bold, theme, weak};
use crate::{Document, Session};

pub fn show(ui: &mut Ui, session: &mut Session) {
    let Some(document) = session.active() else { return };
    let Some((excerpt, step)) = document.excerpt().cloned().zip(document.step()) else { return };
    let Some(steps) = &excerpt.report.time_use.steps else { return };
    ui.spacing_mut().item_spacing.y = 3.0;
    ui.spacing_mut().interact_size.y = 16.0;
    show_step(ui, document, steps, step);
    show_parts(ui, &excerpt.report.time_use, steps);
    if let Some(scaling) = excerpt.report.time_use.scaling {
        section(ui, &format!("Why {0} devices are not {0} times as fast", scaling.devices));
        let losses = scaling.losses().into_iter().filter(|own| own.1 >= 0.005);
        for (name, devices) in [("useful work", scaling.useful)].into_iter().chain(losses) {
            line(ui, None, name, format!("{devices:.2} devices"));
        }
    }
    if let Some((device, contexts)) = excerpt.report.time_use.shared_device {
        section(ui, "Why more contexts do not help");
        let device = &excerpt.run().catalog.devices[device].label;
        ui.label(format!("{contexts} contexts share one {device}, so they take turns on it."));
    }
    section(ui, "The slowest steps");
    for slow in &steps.slowest {
        let [number, length] =
            [units::count(slow.index + 1), units::duration(slow.span.duration_ns())];
        if Sides::new()
            .show(ui, |ui| ui.link(format!("step {number}")), |ui| ui.label(length))
            .0
            .clicked()
        {
            excerpt.step_position(slow.index).into_iter().for_each(|own| session.go_to_step(own));
        }
    }
}

pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(9.0);
    ui.label(bold(title));
}

fn line(ui: &mut Ui, colour: Option<Color32>, name: &str, value: String) {
    let name = |ui: &mut Ui| {
        colour.into_iter().for_each(|colour| swatch(ui, colour));
        ui.add(Label::new(name).truncate());
    };
    Sides::new().shrink_left().show(ui, name, |ui| ui.label(value));
}

fn show_step(ui: &mut Ui, document: &Document, steps: &Steps, step: StepTime) {
    let [length, median] = [step.span.duration_ns(), steps.median_ns].map(units::duration);
    let rank = match steps.slowest.iter().position(|&own| own == step) {
        _ if step == steps.typical_timed => ", a typical one",
        Some(0) => ", the slowest",
        _ => "",
    };
    ui.label(bold(format!("Step {}{rank}: {length}", units::count(step.index + 1))).size(13.5));
    let commands = units::counted(step.commands.into(), "command");
    ui.label(weak(match (step.is_timed, steps.measured_count < steps.count) {
        (false, _) => format!(
            "{commands}, not timed, so their bars are estimates. The median step takes {median}."
        ),
        (true, true) => format!(
            "{commands}. Timing them costs time: the median step that was not timed takes {median}."
        ),
        (true, false) => format!("{commands}. The median step takes {median}."),
    }));
    if step != steps.typical_timed {
        section(ui, "More than a typical step");
        match document.derived.differences.of(&step) {
            None => drop(ui.label(weak("Comparing…"))),
            Some(Err(reason)) => drop(ui.label(weak(reason))),
            Some(Ok(none)) if none.is_empty() => drop(ui.label(weak("Nothing stands out."))),
            Some(Ok(phrases)) => phrases.iter().for_each(|phrase| drop(ui.label(phrase))),
        }
    }
}

fn colour(theme: &Theme, part: Part) -> Color32 {
    match part {
        Part::Kernels => theme.kind(BarKind::Kernel),
        Part::Transfers => theme.kind(BarKind::Exposed),
        Part::Fills => theme.kind(BarKind::OtherCommand),
        Part::Builds | Part::Driver => theme.kind(BarKind::Build),
        Part::Objects => theme.kind(BarKind::Download),
        Part::Latency => theme.kind(BarKind::BlockingCall),
        Part::Polling => theme.warning,
        Part::Running | Part::Host => theme.gain(),
        Part::Sleeping => theme.kind(BarKind::Callback),
        _ => theme.weak_text,
    }
}

fn show_parts(ui: &mut Ui, time_use: &TimeUse, steps: &Steps) {
    let (theme, whole_ns, parts) =
        (theme(ui), time_use.main.untraced_ns().max(1), time_use.main.ranked());
    let mark = if time_use.main_is_estimated { "~" } else { "" };
    let mean = |ns: i64| format!("{mark}{}", units::duration(ns / steps.count.max(1) as i64));
    section(ui, &format!("A mean step, without tracing: {}", mean(whole_ns)));
    let bar = ui.allocate_exact_size(vec2(ui.available_width(), 12.0), Sense::hover()).0;
    let mut left = bar.left();
    for &(part, ns) in &parts {
        let piece =
            bar.with_min_x(left).with_max_x(left + bar.width() * ns as f32 / whole_ns as f32);
        ui.painter().rect_filled(piece, 0, colour(theme, part));
        left = piece.right();
    }
    for (part, ns) in parts.into_iter().filter(|own| own.1 >= whole_ns / 200) {
        let value = format!("{}   {}", mean(ns), units::percent(ns, whole_ns));
        line(ui, Some(colour(theme, part)), part.label(), value);
    }
}
