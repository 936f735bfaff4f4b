//! Predicts how the run would go with something changed.
//!
//! The replay takes the nodes in order, and starts each once its predecessors have ended and its
//! measured lag has passed. With nothing changed, that gives the measured times exactly, so all
//! that a prediction differs by follows from the change.

use derive_more::Add;
use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::graph::{Link, Node, Phase};
use super::residency::InferredTransfer;
use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex, Table};
use crate::trace::run::Run;

/// Time taken out of one call, and of the command that it enqueued. No part becomes shorter than nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cut {
    /// Out of the host's time just before the call.
    pub before_ns: i64,
    /// Out of the call's own time.
    pub call_ns: i64,
    /// Out of the time between the command being ready and starting.
    pub lag_ns: i64,
    /// Out of the command's run; negative to lengthen it.
    pub run_ns: i64,
    /// The call no longer waits; the thread's next wait does so in its place.
    pub defers_wait: bool,
    /// The call or command no longer waits for another thread, or for its wait list.
    pub unties: bool,
}

impl Cut {
    pub const ALL_NS: i64 = 1 << 60;

    pub fn run(run_ns: i64) -> Self {
        Self { run_ns, ..Self::default() }
    }

    pub fn call(call_ns: i64) -> Self {
        Self { call_ns, ..Self::default() }
    }

    /// The time that inferred moves add to the call of their command, and to the wait for its start.
    pub fn of_moves(moves: &[InferredTransfer]) -> Self {
        let mut cut = Self::default();
        for moved in moves {
            let part_ns = if moved.in_call { &mut cut.call_ns } else { &mut cut.lag_ns };
            *part_ns += moved.span.duration_ns();
        }
        cut
    }
}

/// A change to a run: one cut for each call.
pub(crate) struct Cuts(Table<CallIndex, Cut>);

impl Cuts {
    pub fn none(run: &Run) -> Self {
        Self(run.calls.map(|_| Cut::default()))
    }

    pub fn of_call(&self, call: CallIndex) -> Cut {
        self.0[call]
    }

    pub fn of_call_mut(&mut self, call: CallIndex) -> &mut Cut {
        &mut self.0[call]
    }

    /// Two changes that take the same time out take it out once.
    pub fn add(&mut self, call: CallIndex, other: Cut) {
        let cut = &mut self.0[call];
        cut.before_ns = cut.before_ns.max(other.before_ns);
        cut.call_ns = cut.call_ns.max(other.call_ns);
        cut.lag_ns = cut.lag_ns.max(other.lag_ns);
        cut.run_ns = cut.run_ns.max(other.run_ns);
        cut.defers_wait |= other.defers_wait;
        cut.unties |= other.unties;
    }

    pub fn add_to_command(&mut self, run: &Run, command: CommandIndex, cut: Cut) {
        self.add(run.commands[command].call, cut);
    }

    /// Also takes out what tracing added, which is other time than any fix's.
    pub fn add_tracing(&mut self, tracing: &Self) {
        for (cut, tracing) in self.0.iter_mut().zip(tracing.0.iter()) {
            cut.before_ns += tracing.before_ns;
            cut.call_ns += tracing.call_ns;
            cut.lag_ns += tracing.lag_ns;
        }
    }
}

/// How much sooner a range would end, and how much of that its loops gain.
#[derive(Clone, Copy, Debug, Default, Add)]
pub(crate) struct Saving {
    pub whole_ns: i64,
    pub looping_ns: i64,
}

impl Saving {
    /// What is left of it once the `other` saving has been made.
    pub fn beyond(self, other: Self) -> Self {
        let whole_ns = (self.whole_ns - other.whole_ns).max(0);
        Self { whole_ns, looping_ns: (self.looping_ns - other.looping_ns).clamp(0, whole_ns) }
    }

    pub fn times(self, factor: f64) -> Self {
        let scaled = |ns: i64| (ns as f64 * factor) as i64;
        Self { whole_ns: scaled(self.whole_ns), looping_ns: scaled(self.looping_ns) }
    }
}

/// When some predecessors let a node start. The one that ended last is followed by the measured
/// lag, and the others need as much.
#[derive(Default)]
struct Bound {
    /// The new end of those that had ended when the node started.
    ended_ns: Option<i64>,
    /// The start that the others allow.
    overlapped_ns: Option<i64>,
}

impl Bound {
    fn start_ns(&self, lag_ns: i64) -> Option<i64> {
        self.ended_ns.map(|ended_ns| ended_ns + lag_ns).max(self.overlapped_ns)
    }
}

/// The latest time that a part of the run has reached.
#[derive(Clone, Copy)]
struct Latest {
    measured_ns: i64,
    predicted_ns: i64,
}

impl Latest {
    fn reach(&mut self, measured_ns: i64, predicted_ns: i64) {
        self.measured_ns = self.measured_ns.max(measured_ns);
        self.predicted_ns = self.predicted_ns.max(predicted_ns);
    }
}

/// When the calls and commands of an [`Analysis`] would have run. All its times are predictions.
pub struct Schedule<'a> {
    analysis: &'a Analysis,
    cuts: Cuts,
    /// Starts follow from the ends and the cuts, which saves 8 bytes a node.
    ends_ns: Table<Node, i64>,
}

impl<'a> Schedule<'a> {
    pub(crate) fn of(analysis: &'a Analysis, cuts: Cuts) -> Self {
        let (run, graph) = (&*analysis.run, &analysis.graph);
        let mut schedule = Self { analysis, cuts, ends_ns: vec![0; graph.node_count()].into() };
        // For each thread, the latest end of what it has waited for, or put off waiting for.
        let mut deferred_ns = run.catalog.threads.map(|_| i64::MIN);
        graph.sorted_nodes().for_each(|node| {
            let measured = graph.span(node);
            if measured.end_ns < run.span.start_ns {
                schedule.ends_ns[node] = measured.end_ns;
                return;
            }
            let call = graph.call(node);
            let cut = schedule.cuts.of_call(call);
            let [mut waited_ns, free_ns] = schedule.bounds_ns(node, measured.start_ns, &cut);
            if let (Some(until_ns), Some(_)) = (waited_ns, graph.step(node)) {
                let deferred_ns = &mut deferred_ns[run.site(call).thread];
                *deferred_ns = until_ns.max(*deferred_ns);
                waited_ns = (!cut.defers_wait).then_some(*deferred_ns);
            }
            let start_ns = free_ns.max(waited_ns).unwrap_or(measured.start_ns);
            let end_ns = start_ns + schedule.new_duration_ns(node, measured, &cut);
            schedule.ends_ns[node] = end_ns.clamp(-Cut::ALL_NS, Cut::ALL_NS);
        });
        schedule
    }

    /// When the run would have ended.
    pub fn end_ns(&self) -> i64 {
        self.analysis.run.span.end_ns - self.gains_ns(Span::default())[2]
    }

    /// `looping` is the time of the loops, if there are any.
    pub(crate) fn saving(&self, looping: Option<Span>) -> Saving {
        let range = self.analysis.run.span;
        let looping = looping.unwrap_or_default();
        let [before_ns, through_loops_ns, whole_ns] = self.gains_ns(looping);
        Saving {
            whole_ns: whole_ns.clamp(0, range.duration_ns()),
            looping_ns: (through_loops_ns - before_ns).clamp(0, looping.clip(range).duration_ns()),
        }
    }

    /// How much sooner the run gets to the start of the loops, to their end, and to its own end.
    fn gains_ns(&self, looping: Span) -> [i64; 3] {
        let (graph, range) = (&self.analysis.graph, self.analysis.run.span);
        let mut latest = [Latest { measured_ns: range.start_ns, predicted_ns: range.start_ns }; 3];
        for (node, &predicted_ns) in self.ends_ns.entries() {
            let Span { start_ns, end_ns } = graph.span(node);
            if start_ns > range.end_ns {
                continue;
            }
            // What is gained just before the loops' first call is no gain of theirs.
            if (range.start_ns..=looping.start_ns).contains(&start_ns) {
                latest[0].reach(start_ns, self.span(node).start_ns);
            }
            let part =
                usize::from(end_ns > looping.start_ns) + usize::from(end_ns > looping.end_ns);
            // What lies past the range's end is not part of the run.
            let excess_ns = (end_ns - range.end_ns).max(0);
            latest[part].reach(end_ns - excess_ns, predicted_ns - excess_ns);
        }
        for part in 1..latest.len() {
            let earlier = latest[part - 1];
            latest[part].reach(earlier.measured_ns, earlier.predicted_ns);
        }
        latest.map(|latest| latest.measured_ns - latest.predicted_ns)
    }

    /// `None` for a command with no time, and for markers and barriers, which take none.
    pub fn command(&self, command: CommandIndex) -> Option<Span> {
        self.analysis.graph.is_timed(command).then(|| self.span(command.into()))
    }

    /// The calls that enqueue, wait or take long. The rest are part of the host's own time.
    pub fn calls(&self) -> impl Iterator<Item = (CallIndex, Span)> {
        let graph = &self.analysis.graph;
        let mut begins_ns = FxHashMap::default();
        graph.step_nodes().filter_map(move |node| {
            let (call, span) = (graph.call(node), self.span(node));
            if graph.step(node)?.phase() == Phase::Enter {
                begins_ns.insert(call, span.start_ns);
                return None;
            }
            Some((call, Span::new(begins_ns.remove(&call).unwrap_or(span.start_ns), span.end_ns)))
        })
    }

    pub(crate) fn into_cuts(self) -> Cuts {
        self.cuts
    }

    fn span(&self, node: Node) -> Span {
        let graph = &self.analysis.graph;
        let cut = self.cuts.of_call(graph.call(node));
        let duration_ns = self.new_duration_ns(node, graph.span(node), &cut);
        Span::new(self.ends_ns[node] - duration_ns, self.ends_ns[node])
    }

    #[inline(always)]
    fn new_duration_ns(&self, node: Node, measured: Span, cut: &Cut) -> i64 {
        if measured.is_empty() {
            return 0;
        }
        let cut_ns =
            if self.analysis.graph.step(node).is_some() { cut.call_ns } else { cut.run_ns };
        (measured.duration_ns() - cut_ns).max(0)
    }

    /// The starts that a node's predecessors allow: those that a call waited for, and the rest.
    #[inline(always)]
    fn bounds_ns(&self, node: Node, start_ns: i64, cut: &Cut) -> [Option<i64>; 2] {
        let graph = &self.analysis.graph;
        let mut waited = Bound::default();
        let mut free = Bound::default();
        let mut lag_ns = i64::MAX / 2;
        graph.each_holding_edge(node, |edge, ended_ns| {
            let (since_ns, new_ns) = (start_ns - ended_ns, self.ends_ns[edge.from()]);
            lag_ns = lag_ns.min(since_ns.max(0));
            if cut.unties && matches!(edge.link(), Link::WaitList | Link::Handoff) {
                return;
            }
            let bound = if edge.link() == Link::Waited { &mut waited } else { &mut free };
            if since_ns >= 0 {
                bound.ended_ns = bound.ended_ns.max(Some(new_ns));
                return;
            }
            // A command that started inside its call cannot gain more than the call shrank.
            let early_ns = match edge.link() {
                Link::Issue => since_ns.max(-self.span(edge.from()).duration_ns()),
                _ => since_ns,
            };
            bound.overlapped_ns = bound.overlapped_ns.max(Some(new_ns + early_ns));
        });
        let cut_ns = match graph.step(node) {
            Some(step) if step.phase() == Phase::Return => cut.call_ns,
            Some(_) => cut.before_ns,
            None => cut.lag_ns,
        };
        let new_lag_ns = (lag_ns - cut_ns).max(0);
        [waited.start_ns(new_lag_ns), free.start_ns(new_lag_ns)]
    }
}

impl Analysis {
    /// How long the run takes when the graph is replayed with nothing changed.
    pub fn replayed_duration_ns(&self) -> i64 {
        let schedule = Schedule::of(self, Cuts::none(&self.run));
        schedule.end_ns() - self.window.range.start_ns
    }
}
