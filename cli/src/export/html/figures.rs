//! The parts of the report that need the range in memory: its charts, and its buffers.

use anyhow::Result;
use clscope_analysis::statistics::Statistics;
use clscope_analysis::timeline::Excerpt;
use clscope_analysis::{Span, units};
use clscope_chart::{Picture, Predicted, Style};
use maud::{Markup, PreEscaped, html};

use super::super::{Source, chart};
use super::tables;

/// The room on each side of a step, as a share of it.
const MARGIN_SHARE: f64 = 0.04;

pub struct Figures {
    pub step: Markup,
    pub prediction: Markup,
    pub run: Markup,
    pub buffers: Markup,
}

fn figure(title: &str, caption: &str, picture: &Picture) -> Markup {
    html! {
        h2 { (title) }
        @if !caption.is_empty() { p.weak { (caption) } }
        figure { (PreEscaped(picture.to_svg())) }
    }
}

fn with_margin(span: Span) -> Span {
    let margin_ns = (span.duration_ns() as f64 * MARGIN_SHARE) as i64 + 1;
    Span::new((span.start_ns - margin_ns).max(0), span.end_ns + margin_ns)
}

impl Figures {
    pub fn of(source: &Source, look: &chart::Look) -> Result<Self> {
        let [step, prediction, buffers] = [(); 3].map(|()| html! {});
        if source.trace.calls_in(source.span) > Excerpt::MAX_CALLS {
            let caption = "The range is too long for a step, a prediction and the buffers. \
                           --from and --until choose a shorter one.";
            let run = figure("The run", caption, &chart::draw(source, look)?);
            return Ok(Self { step, prediction, run, buffers });
        }
        let excerpt = Excerpt::load(source.trace, source.span)?;
        let style = look.style();
        let view = if excerpt.is_whole() { None } else { Some(source.span) };
        Ok(Self {
            step: typical_step(&excerpt, style).unwrap_or(step),
            prediction: first_fix(&excerpt, style).unwrap_or(prediction),
            run: figure("The run", "", &style.draw(&excerpt, view, None)),
            buffers: tables::buffers(&Statistics::of(
                &excerpt.analysis,
                excerpt.report.totals.clone(),
            )),
        })
    }
}

fn typical_step(excerpt: &Excerpt, style: Style) -> Option<Markup> {
    let step = excerpt.report.time_use.steps.as_ref()?.typical_timed;
    let caption = format!(
        "Step {}, which took {} as it was traced.",
        units::count(step.index + 1),
        units::duration(step.span.duration_ns())
    );
    Some(figure(
        "A typical step",
        &caption,
        &style.draw(excerpt, Some(with_margin(step.span)), None),
    ))
}

fn first_fix(excerpt: &Excerpt, style: Style) -> Option<Markup> {
    let finding = excerpt.findings().iter().position(|finding| finding.saving_ns > Some(0))?;
    let prediction = excerpt.predict(finding)?;
    let instance = excerpt.instance(finding)?;
    let step = instance.step.map(|_| instance.span);
    let predicted =
        Predicted { prediction: &prediction, rule: excerpt.findings()[finding].rule, step };
    let picture = style.draw(excerpt, Some(with_margin(instance.span)), Some(predicted));
    let caption = instance.note.map(|note| note.text).unwrap_or_default();
    Some(figure("Before and after the first fix", &caption, &picture))
}
