//! Going from step to step of the program's loop. Stacked traces go together.

use clscope_analysis::Span;

use super::{Document, Session, SideTab};
use crate::action::Visit;

/// The room on each side of a step, in its own lengths.
const STEP_MARGIN: f64 = 0.06;

impl Session {
    pub(super) fn all_have_steps(&self) -> bool {
        let has_steps = |own: &Document| {
            own.step().is_some() && own.excerpt().is_some_and(|own| own.is_whole())
        };
        self.documents.iter().all(has_steps)
    }

    /// A typical step, or where nothing repeats, the work of the devices.
    pub(super) fn opening_view(&self) -> Span {
        let Some(step) = self.step_view().filter(|_| self.all_have_steps() && !self.is_unaligned)
        else {
            return self.work_view();
        };
        let margin_ns = (step.duration_ns() as f64 * STEP_MARGIN) as i64;
        Span::new(step.start_ns - margin_ns, step.end_ns + margin_ns)
    }

    fn step_view(&self) -> Option<Span> {
        let together = self.all_have_steps() && !self.is_unaligned;
        let documents =
            self.documents.iter().enumerate().filter(|own| together || own.0 == self.active);
        documents.filter_map(|(_, own)| Some(own.shared(own.step()?.span))).reduce(Span::hull)
    }

    pub(crate) fn visit(&mut self, visit: Visit) {
        let Some(position) = self.active().and_then(|own| destination(own, visit)) else { return };
        self.choose_step(position);
        if visit == Visit::Typical {
            self.documents.iter_mut().for_each(|document| document.chosen_step = None);
        }
        if visit == Visit::Slowest {
            self.side_tab = SideTab::Step;
        }
        self.show_steps();
    }

    /// `position` is one among the active trace's steps.
    pub(crate) fn go_to_step(&mut self, position: usize) {
        self.choose_step(position);
        self.show_steps();
    }

    /// Another trace goes to its step of the same number.
    fn choose_step(&mut self, position: usize) {
        let step = self.active().and_then(|own| own.excerpt()?.steps.get(position).copied());
        for document in &mut self.documents {
            document.chosen_step =
                step.and_then(|step| document.excerpt()?.step_position(step.index));
        }
    }

    fn show_steps(&mut self) {
        self.align();
        self.step_view().into_iter().for_each(|view| self.camera.go_to(view, STEP_MARGIN));
    }

    /// Once the view has left the chosen step, the one in its middle takes over. Stacked traces keep
    /// theirs, since they are aligned by them.
    pub(super) fn follow_steps(&mut self) {
        let (view, [document]) = (self.camera.target(), &mut self.documents[..]) else { return };
        let (Some(step), Some(excerpt)) = (document.step(), document.excerpt()) else { return };
        let middle_ns = view.start_ns.midpoint(view.end_ns);
        let middle = excerpt.steps.partition_point(|step| step.span.end_ns <= middle_ns);
        let is_in_view = |span: Span| !span.clip(view).is_empty();
        if !is_in_view(step.span)
            && excerpt.steps.get(middle).is_some_and(|own| is_in_view(own.span))
        {
            document.chosen_step = Some(middle);
        }
    }
}

fn destination(document: &Document, visit: Visit) -> Option<usize> {
    let (excerpt, position) = (document.excerpt()?, document.step_position()?);
    let steps = excerpt.report.time_use.steps.as_ref()?;
    match visit {
        Visit::Next => Some((position + 1).min(excerpt.steps.len() - 1)),
        Visit::Previous => Some(position.saturating_sub(1)),
        Visit::Typical => excerpt.step_position(steps.typical_timed.index),
        Visit::Slowest => {
            let current = document.chosen_step.map(|position| excerpt.steps[position]);
            let rank = steps.slowest.iter().position(|&step| Some(step) == current);
            let next = rank.and_then(|rank| steps.slowest.get(rank + 1));
            excerpt.step_position(next.or(steps.slowest.first())?.index)
        }
    }
}
