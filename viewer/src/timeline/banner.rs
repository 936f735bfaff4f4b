//! The lines above a chart: the verdict, what is missing, and what is under way.

use clscope_analysis::timeline::BarKind;
use clscope_analysis::units;
use egui::text::LayoutJob;
use egui::{Align, Color32, FontSelection, Frame, Label, Margin, RichText, Sides, Ui, WidgetText};

use crate::panels::severity_colour;
use crate::style::{bold, theme, weak};
use crate::{Document, Session};

const MAX_LOSSES: usize = 3;
const MAX_NAME_CHARS: usize = 22;

pub fn show(ui: &mut Ui, session: &Session, index: usize) {
    let (theme, document) = (theme(ui), &session.documents[index]);
    if let Some(error) = &document.error {
        line(ui, theme.error, |ui| drop(ui.add(Label::new(format!("Error: {error}")).wrap())));
    }
    let excerpt = document.excerpt();
    let severity =
        excerpt.and_then(|excerpt| excerpt.findings().first()).map(|finding| finding.severity);
    let colour = severity.map_or(theme.weak_text, |severity| severity_colour(theme, severity));
    // The names of two runs mostly differ at their ends.
    let name = document.name.trim_end_matches(".clscope");
    let cut = name.char_indices().nth_back(MAX_NAME_CHARS).filter(|own| own.0 > 0);
    let name = cut.map_or(name.into(), |(at, _)| format!("…{}", &name[at..]));
    let tag = match (document.is_live(), session.documents.len(), index) {
        (true, ..) => Some(bold("● Live").color(theme.kind(BarKind::DeviceCopy))),
        (_, 1, _) => None,
        (_, _, 0) => Some(bold(format!("Before: {name}")).color(theme.accent)),
        _ => Some(bold(format!("After: {name}")).color(theme.accent)),
    };
    if document.content.is_some() || document.error.is_none() {
        line(ui, colour, |ui| {
            let headline = |ui: &mut Ui| {
                tag.into_iter().for_each(|tag| drop(ui.label(tag)));
                let label = Label::new(headline(ui, document));
                ui.add(if session.documents.len() > 1 { label.truncate() } else { label.wrap() });
            };
            Sides::new().shrink_left().wrap().show(ui, headline, |ui| progress(ui, document));
        });
    }

    let Some(content) = document.content.as_ref().filter(|content| !content.is_live) else {
        return;
    };
    let losses = excerpt.map_or(&content.trace.losses, |excerpt| &excerpt.run().losses);
    if !losses.is_empty() {
        let mut text = format!(
            "Incomplete trace. {}",
            losses.iter().take(MAX_LOSSES).cloned().collect::<Vec<_>>().join(" ")
        );
        if losses.len() > MAX_LOSSES {
            text += " `clscope summary` lists the rest.";
        }
        line(ui, theme.warning, |ui| drop(ui.add(Label::new(text).wrap())));
    }
    if content.trace.aligned_by_wall_clock {
        let text = "Hosts are aligned by their wall clocks, which may differ by milliseconds.";
        line(ui, theme.weak_text, |ui| drop(ui.add(Label::new(weak(text)).wrap())));
    }
}

/// The first sentence is the answer, and stands out from those that follow.
fn verdict(ui: &Ui, text: &str) -> WidgetText {
    let (first, rest) = text.split_at(text.find(". ").map_or(text.len(), |at| at + 1));
    let mut job = LayoutJob::default();
    for part in [bold(first).size(13.5), RichText::new(rest)] {
        part.color(theme(ui).text).append_to(
            &mut job,
            ui.style(),
            FontSelection::Default,
            Align::Center,
        );
    }
    job.into()
}

fn headline(ui: &Ui, document: &Document) -> WidgetText {
    let weak = |text: &str| WidgetText::from(weak(text));
    let Some(content) = &document.content else {
        return weak(&match document.is_live() {
            true => "Waiting for the program's first OpenCL call…".into(),
            false => format!("Opening {}…", document.name),
        });
    };
    match content.excerpt() {
        // Commands in flight would count as never finished.
        _ if content.is_live => weak("The program is running. The verdict comes when it ends."),
        Some(excerpt) if excerpt.run().span == content.trace.span() => {
            verdict(ui, &excerpt.report.verdict)
        }
        Some(excerpt) => {
            let [length, start] = [excerpt.run().span.duration_ns(), excerpt.run().span.start_ns]
                .map(units::duration);
            verdict(ui, &format!("In the {length} from {start}: {}", excerpt.report.verdict))
        }
        None if !content.fits(content.trace.span()) => {
            weak("An overview of a large trace. Zoom in for single commands, and for findings.")
        }
        None => weak("Analysing…"),
    }
}

fn progress(ui: &mut Ui, document: &Document) {
    if let Some(percent) = document.loading() {
        ui.spinner();
        if percent > 0 {
            ui.label(weak(format!("reading {percent}%")));
        }
    }
}

fn line(ui: &mut Ui, colour: Color32, content: impl FnOnce(&mut Ui)) {
    let theme = theme(ui);
    let frame = Frame::new().fill(theme.panel.lerp_to_gamma(colour, 0.08));
    let shown =
        frame.inner_margin(Margin { left: 14, right: 10, top: 8, bottom: 8 }).show(ui, |ui| {
            ui.take_available_width();
            content(ui);
        });
    let rect = shown.response.rect;
    ui.painter().rect_filled(rect.with_max_x(rect.left() + 3.0), 0, colour);
    ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, (1.0, theme.border));
}
