//! Where to look for a finding: a usual step that shows it, and what waits for what there.

use itertools::Itertools;

use super::{Excerpt, Item, Lane, Track};
use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::base::units;

/// A note is chosen among the first so many commands of an instance.
const MAX_NOTED_COMMANDS: usize = 256;

#[derive(Clone, Debug)]
pub struct Instance {
    pub span: Span,
    /// A position in [`Excerpt::steps`], where the span is a step.
    pub step: Option<usize>,
    pub note: Option<Note>,
}

/// One wait, in a printable sentence.
#[derive(Clone, Debug)]
pub struct Note {
    /// It is about the time `span` in the lane of this.
    pub item: Item,
    pub span: Span,
    pub text: String,
}

impl Excerpt {
    /// Of the steps that hold a finding's commands, the one most like the typical step. A fault, and
    /// what happens outside the loop, is shown where it first happens.
    pub fn instance(&self, finding: usize) -> Option<Instance> {
        let (run, place) = (self.run(), self.findings().get(finding)?.evidence);
        let is_about_speed = self.findings()[finding].is_about_speed;
        let step = is_about_speed.then(|| self.step_that_shows(finding)).flatten();
        let is_inside = |&command: &CommandIndex| match step {
            Some(step) => self.step_of(command) == Some(step),
            None => place.is_some_and(|place| place.contains(run.counts_at_ns(command))),
        };
        let inside = self.concerned(finding).filter(is_inside).take(MAX_NOTED_COMMANDS);
        let notes =
            inside.filter(|_| is_about_speed).flat_map(|command| self.waits_around(command));
        let span = step.map(|step| self.steps[step].span).or(place)?;
        let note = notes.flatten().max_by_key(|note| note.span.clip(span).duration_ns());
        Some(Instance { span, step, note })
    }

    fn step_of(&self, command: CommandIndex) -> Option<usize> {
        let at_ns = self.run().call_of(command).begin_ns;
        let position = self.steps.partition_point(|step| step.calls.end_ns <= at_ns);
        self.steps.get(position)?.calls.contains(at_ns).then_some(position)
    }

    fn step_that_shows(&self, finding: usize) -> Option<usize> {
        let steps = self.report.time_use.steps.as_ref()?;
        let (own, typical) = (&self.findings()[finding], steps.typical);
        if own.command_count == 0 {
            // It is about calls or the host. One that saves nothing in the loop lies outside it.
            let saves_in_loop =
                self.findings()[finding].saving_share.is_some_and(|share| share > 0.01);
            let is_in_loop = own.evidence.is_none_or(|place| place.touches(steps.span));
            return self.step_position(typical.index).filter(|_| saves_in_loop || is_in_loop);
        }
        let mut counts = vec![0u32; self.steps.len()];
        self.concerned(finding).filter_map(|own| self.step_of(own)).for_each(|at| counts[at] += 1);
        let showing = Vec::from_iter((0..counts.len()).filter(|&at| counts[at] > 0));
        // The first and the last step often have only a part of what the others have.
        let usual_count =
            showing.iter().map(|&at| counts[at]).sorted_unstable().nth(showing.len() / 2)?;
        let distance = |&position: &usize| {
            let step = self.steps[position];
            let excess_ns = step.span.duration_ns() - typical.span.duration_ns();
            let unlikeness = counts[position].abs_diff(usual_count);
            (!step.is_timed, unlikeness, step.index != typical.index, excess_ns.abs())
        };
        showing.into_iter().min_by_key(distance)
    }

    /// The device waiting for the command, the host waiting for it, and the next command doing so.
    fn waits_around(&self, command: CommandIndex) -> [Option<Note>; 3] {
        let (run, operation) = (self.run(), self.run().operation(command));
        let Some(ran) = run.commands[command].span() else { return [None, None, None] };
        let (item, call) = (Item::Command(command), run.commands[command].call);
        let gap = operation.device.and_then(|own| self.analysis.idle_gap(own, ran.start_ns - 1));
        let idle = gap.map(|gap| {
            let text =
                format!("Idle for {}. {}", units::duration(gap.span.duration_ns()), gap.sentence);
            Note { item, span: gap.span, text }
        });
        let blocked = operation.blocking.then(|| {
            let (span, name) = (run.calls[call].span(), run.call_phrase(call));
            let (length, what) = (units::duration(span.duration_ns()), run.label(command));
            let text = format!("The host waits {length} in {name}, until the {what} has ended.");
            Note { item: Item::Call(call), span, text }
        });
        let rows = self.timeline.rows(Lane::Queue(operation.queue)).iter().filter_map(Track::exact);
        let next = self.place(item).and_then(|(_, bar)| super::step(rows, bar, true)?.item());
        let mut later = next.into_iter().chain(self.links_from(item).into_iter().map(|own| own.to));
        let waiter =
            later.find(|&own| own.command().is_some() && self.dependency(own) == Some(item));
        let held = waiter.and_then(Item::command).map(|waiter| {
            let [waiter, own] = [waiter, command].map(|own| match run.operation(own).launch {
                Some(_) => format!("kernel {}", run.label(own)),
                None => run.label(own),
            });
            let length = units::duration(ran.duration_ns());
            Note {
                item,
                span: ran,
                text: format!("The next {waiter} waits for this {own}, which takes {length}."),
            }
        });
        [idle, blocked, held]
    }
}
