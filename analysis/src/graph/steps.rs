//! The host's nodes: the calls that matter, in the order in which each thread passed them.

use std::ops::Range;

use crate::table::*;
use crate::{Role, Run, Span};

/// A call that orders nothing is a step of its own from this length on.
const NOTABLE_CALL_NS: i64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Whole,
    /// A call that waits for something is two instants, with the wait between them.
    Enter,
    Return,
}

/// A call, or the command that it enqueued, and a phase, in four bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step(u32);

impl Step {
    const IS_COMMAND: u32 = 1 << 2;

    fn new(call: CallIndex, command: Option<CommandIndex>, phase: Phase) -> Self {
        Self(
            command.map_or(call.0 << 3, |command| command.0 << 3 | Self::IS_COMMAND) | phase as u32,
        )
    }

    pub fn phase(self) -> Phase {
        match self.0 & 3 {
            0 => Phase::Whole,
            1 => Phase::Enter,
            _ => Phase::Return,
        }
    }

    pub fn command(self) -> Option<CommandIndex> {
        (self.0 & Self::IS_COMMAND != 0).then_some(CommandIndex(self.0 >> 3))
    }

    pub fn call(self, run: &Run) -> CallIndex {
        self.command().map_or(CallIndex(self.0 >> 3), |command| run.commands[command].call)
    }

    #[inline]
    pub fn span(self, run: &Run) -> Span {
        let call = &run.calls[self.call(run)];
        match self.phase() {
            Phase::Whole => call.span(),
            Phase::Enter => Span::new(call.begin_ns, call.begin_ns),
            Phase::Return => Span::new(call.end_ns, call.end_ns),
        }
    }
}

/// Whether the driver ran a command to its end inside its enqueue call.
pub(super) fn ran_inside(run: &Run, command: CommandIndex) -> bool {
    let ran = super::own_span(run, command).and(run.commands[command].measured_span());
    ran.is_some_and(|ran| ran.end_ns <= run.call_of(command).end_ns)
}

/// All steps, and the range of each thread that has any.
pub(super) fn host_steps(
    run: &Run,
    is_throttled: impl Fn(CommandIndex) -> bool,
) -> (Vec<Step>, Vec<Range<usize>>) {
    let (mut steps, mut threads) = (Vec::with_capacity(run.commands.len()), Vec::new());
    let mut commands = run.commands.indexes().peekable();
    for thread in run.catalog.threads.indexes() {
        let (calls, first_step) = (run.calls_of(thread), steps.len());
        let mut latest_start_ns = i64::MIN;
        for index in calls.clone().map(CallIndex::new) {
            let (call, role) = (&run.calls[index], run.site(index).role);
            let command = commands.next_if(|&command| run.commands[command].call == index);
            let at_edge = index.position() == calls.start || index.position() + 1 == calls.end;
            let orders_nothing = matches!(role, Role::Plain | Role::Flush(_));
            if orders_nothing && !at_edge && call.span().duration_ns() < NOTABLE_CALL_NS {
                continue;
            }
            let encloses_others = latest_start_ns > call.begin_ns;
            latest_start_ns = call.begin_ns;
            let held_up =
                command.is_some_and(|command| ran_inside(run, command) || is_throttled(command));
            let lets_others_run = matches!(role, Role::Callback | Role::SetUserEvent { .. });
            if !(encloses_others || held_up || lets_others_run || run.blocks(index)) {
                steps.push(Step::new(index, command, Phase::Whole));
                continue;
            }
            let mut at = steps.len();
            if encloses_others {
                let own: &[Step] = &steps[first_step..];
                at = first_step
                    + own.partition_point(|step| step.span(run).start_ns <= call.begin_ns);
            }
            steps.insert(at, Step::new(index, command, Phase::Enter));
            steps.push(Step::new(index, command, Phase::Return));
        }
        if steps.len() > first_step {
            threads.push(first_step..steps.len());
        }
    }
    (steps, threads)
}
