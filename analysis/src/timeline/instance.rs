//! Where to look for a finding: a usual step that shows it, and what waits for what there.

use itertools::Itertools;

use super::{Excerpt, Item, Lane, Track};
use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::base::units;
use crate::thresholds::SHOWN_IN_STEP_SHARE;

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
    /// The note points at the time `span` in this item's lane.
    pub item: Item,
    pub span: Span,
    pub text: String,
}

impl Excerpt {
    /// Of the steps that hold a finding's commands, the one most like the typical step. A fault, and
    /// what happens outside the loop, is shown where it first happens.
    pub fn instance(&self, finding: usize) -> Option<Instance> {
        let run = self.run();
        let place = self.findings().get(finding)?.evidence;
        if !self.findings()[finding].is_about_speed {
            return Some(Instance { span: place?, step: None, note: None });
        }
        let step = self.step_that_shows(finding);
        let is_inside = |&command: &CommandIndex| match step {
            Some(step) => self.step_of(command) == Some(step),
            None => place.is_some_and(|place| place.contains(run.counts_at_ns(command))),
        };
        let inside = self.concerned(finding).filter(is_inside).take(MAX_NOTED_COMMANDS);
        let notes = inside.flat_map(|command| {
            [self.idle_before(command), self.host_wait_for(command), self.next_wait_for(command)]
        });
        let span = step.map(|step| self.steps[step].span).or(place)?;
        let note = notes.flatten().max_by_key(|note| note.span.clip(span).duration_ns());
        Some(Instance { span, step, note })
    }

    fn step_of(&self, command: CommandIndex) -> Option<usize> {
        let at_ns = self.run().call_of(command).begin_ns;
        let position = self.steps.partition_point(|step| step.calls.end_ns <= at_ns);
        self.steps.get(position)?.calls.contains(at_ns).then_some(position)
    }

    fn step_that_shows(&self, position: usize) -> Option<usize> {
        let steps = self.report.time_use.steps.as_ref()?;
        let typical = steps.typical_timed;
        let finding = &self.findings()[position];
        if finding.command_count == 0 {
            // The finding is about calls or the host, and may lie outside the loop.
            let is_in_loop = finding.saving_share.is_some_and(|share| share > SHOWN_IN_STEP_SHARE)
                || finding.evidence.is_none_or(|place| place.touches(steps.span));
            return if is_in_loop { self.step_position(typical.index) } else { None };
        }
        let mut counts = vec![0u32; self.steps.len()];
        for step in self.concerned(position).filter_map(|command| self.step_of(command)) {
            counts[step] += 1;
        }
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

    fn idle_before(&self, command: CommandIndex) -> Option<Note> {
        let start_ns = self.run().commands[command].span()?.start_ns;
        let gap = self.analysis.idle_gap(self.run().operation(command).device?, start_ns - 1)?;
        let text =
            format!("Idle for {}. {}", units::duration(gap.span.duration_ns()), gap.sentence);
        Some(Note { item: Item::Command(command), span: gap.span, text })
    }

    fn host_wait_for(&self, command: CommandIndex) -> Option<Note> {
        let run = self.run();
        if !run.operation(command).blocking || run.commands[command].span().is_none() {
            return None;
        }
        let call = run.commands[command].call;
        let span = run.calls[call].span();
        let text = format!(
            "The host waits {} in {}, until the {} has ended.",
            units::duration(span.duration_ns()),
            run.call_phrase(call),
            run.label(command)
        );
        Some(Note { item: Item::Call(call), span, text })
    }

    /// The wait of the next command in the queue, or of one that names this command's event.
    fn next_wait_for(&self, command: CommandIndex) -> Option<Note> {
        let run = self.run();
        let span = run.commands[command].span()?;
        let item = Item::Command(command);
        let rows = self.timeline.rows(Lane::Queue(run.operation(command).queue));
        let rows = rows.iter().filter_map(Track::exact);
        let next = self.place(item).and_then(|(_, bar)| super::step(rows, bar, true)?.item());
        let later = next.into_iter().chain(self.links_from(item).into_iter().map(|link| link.to));
        let mut later = later.filter_map(Item::command);
        let waiter = later.find(|&later| self.dependency(Item::Command(later)) == Some(item))?;
        let [waiter, awaited] = [waiter, command].map(|command| {
            let noun = if run.operation(command).launch.is_some() { "kernel " } else { "" };
            format!("{noun}{}", run.label(command))
        });
        let length = units::duration(span.duration_ns());
        let text = format!("The next {waiter} waits for this {awaited}, which takes {length}.");
        Some(Note { item, span, text })
    }
}
