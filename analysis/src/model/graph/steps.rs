//! The host's nodes: the calls that matter, in the order in which each thread passed them.

use std::ops::Range;

use super::device_span;
use super::edge::{Edge, Link, Node};
use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex, TableIndex};
use crate::trace::run::{MAX_RUN_CALLS, Role, Run};

/// A call that orders nothing is a step from this length on.
const NOTABLE_CALL_NS: i64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Whole,
    /// A call that waits for something is two instants, with the wait between them.
    Enter,
    Return,
}

/// A call, or the command that it enqueued, with a phase and its usual edges, in four bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step(u32);

const _: () = assert!(MAX_RUN_CALLS <= 1 << (32 - Step::FLAG_BITS));

impl Step {
    /// The lowest two bits are the phase; or, with [`Self::RETURNS`], the link from its command.
    const ENTERS: u32 = 1;
    const WAITED: u32 = 1;
    const INSIDE: u32 = 2;
    const RETURNS: u32 = 1 << 2;
    const PHASE_MASK: u32 = 7;
    const IS_COMMAND: u32 = 1 << 3;
    const FOLLOWS_PREVIOUS: u32 = 1 << 4;
    const FLAG_BITS: u32 = 5;

    fn new(call: CallIndex, command: Option<CommandIndex>, phase_bits: u32) -> Self {
        let subject = match command {
            Some(command) => command.0 << Self::FLAG_BITS | Self::IS_COMMAND,
            None => call.0 << Self::FLAG_BITS,
        };
        Self(subject | Self::FOLLOWS_PREVIOUS | phase_bits)
    }

    pub fn phase(self) -> Phase {
        match self.0 & Self::PHASE_MASK {
            0 => Phase::Whole,
            Self::ENTERS => Phase::Enter,
            _ => Phase::Return,
        }
    }

    pub fn command(self) -> Option<CommandIndex> {
        (self.0 & Self::IS_COMMAND != 0).then_some(CommandIndex(self.0 >> Self::FLAG_BITS))
    }

    pub fn call(self, run: &Run) -> CallIndex {
        match self.command() {
            Some(command) => run.commands[command].call,
            None => CallIndex(self.0 >> Self::FLAG_BITS),
        }
    }

    /// How the return from an enqueue call follows the command that it enqueued.
    pub(super) fn link_from_command(self) -> Option<Link> {
        match (self.0 & Self::PHASE_MASK) ^ Self::RETURNS {
            Self::WAITED => Some(Link::Waited),
            Self::INSIDE => Some(Link::Inside),
            _ => None,
        }
    }

    /// The edge from the command that it enqueued, and the one from the thread's previous step.
    #[inline(always)]
    pub(super) fn edges(self, node: Node) -> [Option<Edge>; 2] {
        let from_command = self.command().zip(self.link_from_command());
        let from_previous = || Edge::new(Node::new(node.position() - 1), Link::Program);
        [
            from_command.map(|(command, link)| Edge::new(command, link)),
            (self.0 & Self::FOLLOWS_PREVIOUS != 0).then(from_previous),
        ]
    }

    /// Removes one of [`Self::edges`].
    pub(super) fn drop_edge(&mut self, which: usize) {
        self.0 &= ![Self::WAITED | Self::INSIDE, Self::FOLLOWS_PREVIOUS][which];
    }

    #[inline(always)]
    pub fn span(self, run: &Run) -> Span {
        let call = &run.calls[self.call(run)];
        match self.phase() {
            Phase::Whole => call.span(),
            Phase::Enter => Span::new(call.begin_ns, call.begin_ns),
            Phase::Return => Span::new(call.end_ns, call.end_ns),
        }
    }
}

/// The steps of all threads, with what else the one pass over the calls shows.
pub(super) struct HostSteps {
    pub steps: Vec<Step>,
    /// The positions in `steps` of each thread that has any.
    pub threads: Vec<Range<usize>>,
    /// When the last call or command ended.
    pub last_ns: i64,
    /// Some command has no [`device_span`].
    pub has_untimed: bool,
    /// Some thread began a call before its previous one had returned, as with a callback.
    pub has_overlap: bool,
}

/// The entry into a call that encloses others. It belongs before steps that are already listed.
struct LateEntry {
    position: usize,
    begin_ns: i64,
    step: Step,
}

impl HostSteps {
    /// `is_throttled` tells the commands whose enqueue calls waited for room in their queue.
    pub fn of(run: &Run, is_throttled: impl Fn(CommandIndex) -> bool) -> Self {
        // Pages that are never written cost nothing, and growing would copy.
        let steps = Vec::with_capacity(2 * run.calls.len());
        let mut host =
            Self { steps, threads: Vec::new(), last_ns: 0, has_untimed: false, has_overlap: false };
        for thread in run.catalog.threads.indexes() {
            let calls = run.calls_of(thread);
            if !calls.is_empty() {
                host.add_thread(run, calls, &is_throttled);
            }
        }
        host
    }

    fn add_thread(
        &mut self,
        run: &Run,
        calls: Range<usize>,
        is_throttled: impl Fn(CommandIndex) -> bool,
    ) {
        let steps = &mut self.steps;
        let first_step = steps.len();
        let mut next_command =
            run.commands.partition_point(|command| command.call.position() < calls.start);
        let mut last_ns = self.last_ns;
        let mut previous_end_ns = i64::MIN;
        let mut previous_begin_ns = i64::MIN;
        let mut late_entries = Vec::new();
        for index in calls.clone().map(CallIndex::new) {
            let call = &run.calls[index];
            last_ns = last_ns.max(call.end_ns);
            if call.begin_ns < previous_end_ns {
                self.has_overlap = true;
            }
            previous_end_ns = call.end_ns;
            let mut command = None;
            let mut link_bits = 0;
            let waits = match run.sites[call.site].role {
                Role::Plain | Role::Flush(_) => {
                    let is_at_end = [calls.start, calls.end - 1].contains(&index.position());
                    if !is_at_end && call.span().duration_ns() < NOTABLE_CALL_NS {
                        continue;
                    }
                    false
                }
                Role::Enqueue(operation) => {
                    let enqueued = CommandIndex::new(next_command);
                    next_command += 1;
                    command = Some(enqueued);
                    let operation = &run.operations[operation];
                    let ran = device_span(run, enqueued);
                    match ran {
                        Some(ran) => last_ns = last_ns.max(ran.end_ns),
                        None => self.has_untimed = true,
                    }
                    // A quiet command is placed inside its call where the timed ones like it ran
                    // there. The place of a launch that sampling skipped says nothing.
                    let is_placed =
                        operation.is_quiet || run.commands[enqueued].measured_span().is_some();
                    if operation.blocking {
                        link_bits = Step::WAITED;
                    } else if is_placed && ran.is_some_and(|ran| ran.end_ns <= call.end_ns) {
                        link_bits = Step::INSIDE;
                    }
                    link_bits != 0 || is_throttled(enqueued)
                }
                Role::Finish(_) | Role::Wait => true,
                // Other threads can go on from the start of these.
                Role::Callback | Role::SetUserEvent { .. } => true,
                Role::Create(_) | Role::Build(_) | Role::SawEnd => false,
            };
            let encloses_others = previous_begin_ns > call.begin_ns;
            previous_begin_ns = call.begin_ns;
            if !waits && !encloses_others {
                steps.push(Step::new(index, command, 0));
                continue;
            }
            let enter = Step::new(index, command, Step::ENTERS);
            if encloses_others {
                let earlier = steps[first_step..]
                    .partition_point(|step| step.span(run).start_ns <= call.begin_ns);
                let position = first_step + earlier;
                late_entries.push(LateEntry { position, begin_ns: call.begin_ns, step: enter });
            } else {
                steps.push(enter);
            }
            steps.push(Step::new(index, command, Step::RETURNS | link_bits));
        }
        insert_all(steps, late_entries);
        steps[first_step].0 &= !Step::FOLLOWS_PREVIOUS;
        self.threads.push(first_step..steps.len());
        self.last_ns = last_ns;
    }
}

/// Puts each entry in front of its position, in order of time. One pass serves any depth of nesting.
fn insert_all(steps: &mut Vec<Step>, mut entries: Vec<LateEntry>) {
    entries.sort_by_key(|entry| (entry.position, entry.begin_ns));
    let mut unmoved = steps.len();
    steps.resize(unmoved + entries.len(), Step(0));
    for (earlier, entry) in entries.iter().enumerate().rev() {
        steps.copy_within(entry.position..unmoved, entry.position + earlier + 1);
        steps[entry.position + earlier] = entry.step;
        unmoved = entry.position;
    }
}

#[cfg(test)]
mod tests {
    use clscope_format::Detail;

    use super::*;
    use crate::synthetic::Script;

    #[test]
    fn nested_calls_are_entered_and_left_in_order_of_time() {
        const DEPTH: u64 = 1000;
        let mut script = Script::default();
        for middle_ns in [1_000_000, 2_000_000] {
            for depth in 1..=DEPTH {
                script.now_ns = middle_ns - depth;
                script.call("callback", 0, &Detail::Callback, &[], 2 * depth);
            }
        }
        let trace = script.open();
        let run = trace.load(trace.span()).unwrap();
        let steps = HostSteps::of(&run, |_| false).steps;
        assert_eq!(steps.len() as u64, 1 + 4 * DEPTH);
        assert!(steps.is_sorted_by(|a, b| a.span(&run).start_ns < b.span(&run).start_ns));
    }
}
