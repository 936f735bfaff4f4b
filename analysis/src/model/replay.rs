//! Predicts how the run would go with something changed.
//!
//! The replay takes the nodes in order, and starts each once its predecessors have ended and its
//! measured lag has passed. With nothing changed, that gives the measured times exactly, so all
//! that a prediction differs by follows from the change. A long trace is replayed window by window;
//! only the new times of the nodes that a window hands on are kept for the next.

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::graph::{Edge, Link, Node, NodeId, Phase};
use super::own_cost::{OwnCost, Untracing};
use crate::base::span::Span;
use crate::base::table::*;

/// Time taken out of one command or call. No part becomes shorter than nothing.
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

    /// Two changes that take the same time out take it out once.
    pub fn with(self, other: Self) -> Self {
        let lengthens = self.run_ns < 0 || other.run_ns < 0;
        Self {
            before_ns: self.before_ns.max(other.before_ns),
            call_ns: self.call_ns.max(other.call_ns),
            lag_ns: self.lag_ns.max(other.lag_ns),
            run_ns: if lengthens {
                self.run_ns.saturating_add(other.run_ns)
            } else {
                self.run_ns.max(other.run_ns)
            },
            defers_wait: self.defers_wait || other.defers_wait,
            unties: self.unties || other.unties,
        }
    }

    /// Also takes out what tracing added.
    #[inline(always)]
    fn untraced(self, tracing: Self) -> Self {
        Self {
            before_ns: self.before_ns + tracing.before_ns,
            call_ns: self.call_ns + tracing.call_ns,
            lag_ns: self.lag_ns + tracing.lag_ns,
            ..self
        }
    }
}

/// The cut for a call, and for the command that it enqueued, if any.
pub(crate) type Change<'a> = Box<dyn Fn(CallIndex, Option<CommandIndex>) -> Cut + Send + Sync + 'a>;

/// All of several changes at once.
pub(crate) fn combined(changes: Vec<Change>) -> Change {
    Box::new(move |call, command| {
        changes.iter().fold(Cut::default(), |cut, change| cut.with(change(call, command)))
    })
}

/// When some predecessors let a node start. The one that ended last is followed by the measured
/// lag, and the others need as much.
struct Bound {
    /// The new end of those that had ended when the node started.
    ended_ns: i64,
    /// The start that the others allow.
    overlapped_ns: i64,
}

impl Bound {
    const NONE: Self = Self { ended_ns: i64::MIN, overlapped_ns: i64::MIN };

    #[inline(always)]
    fn start_ns(&self, lag_ns: i64) -> Option<i64> {
        let after_ns = if self.ended_ns == i64::MIN { i64::MIN } else { self.ended_ns + lag_ns };
        Some(after_ns.max(self.overlapped_ns)).filter(|&start_ns| start_ns > i64::MIN)
    }
}

/// When the calls and commands of an [`Analysis`] would have run. All its times are predictions.
pub struct Schedule<'a> {
    analysis: &'a Analysis,
    change: Change<'a>,
    untracing: Option<Untracing<'a>>,
    /// Starts follow from the ends and the change, which saves 8 bytes a node.
    ends_ns: Table<Node, i64>,
    end_ns: i64,
}

impl<'a> Schedule<'a> {
    /// When the run would have ended.
    pub fn end_ns(&self) -> i64 {
        self.end_ns
    }

    /// `None` for a command with no time, and for markers and barriers, which take none.
    pub fn command(&self, command: CommandIndex) -> Option<Span> {
        self.analysis.graph.is_timed(command).then(|| self.span(command.into()))
    }

    /// The calls that enqueue, wait or take long. The rest are part of the host's own time.
    pub fn calls(&self) -> impl Iterator<Item = (CallIndex, Span)> {
        let (graph, mut begins_ns) = (&self.analysis.graph, FxHashMap::default());
        graph.step_nodes().filter_map(move |node| {
            let (call, span) = (graph.call(node), self.span(node));
            if graph.step(node)?.phase() == Phase::Enter {
                begins_ns.insert(call, span.start_ns);
                return None;
            }
            Some((call, Span::new(begins_ns.remove(&call).unwrap_or(span.start_ns), span.end_ns)))
        })
    }

    pub(crate) fn into_change(self) -> Change<'a> {
        self.change
    }

    fn span(&self, node: Node) -> Span {
        let duration_ns = self.new_duration_ns(node, &mut LastCut::default());
        Span::new(self.ends_ns[node] - duration_ns, self.ends_ns[node])
    }

    fn new_duration_ns(&self, node: Node, last: &mut LastCut) -> i64 {
        match self.analysis.graph.span(node).duration_ns() {
            0 => 0,
            measured_ns => self.cut_of(node, last).new_duration_ns(measured_ns),
        }
    }

    #[inline(always)]
    fn cut_of(&self, node: Node, last: &mut LastCut) -> NodeCut {
        let graph = &self.analysis.graph;
        let (step, call) = (graph.step(node), graph.call(node));
        if last.call != Some(call) {
            let command = step.map_or(graph.command(node), |step| step.command());
            *last = LastCut { call: Some(call), cut: self.cut_of_call(call, command) };
        }
        let Cut { before_ns, call_ns, lag_ns, run_ns, defers_wait, unties } = last.cut;
        match step {
            Some(step) => {
                let lag_ns = if step.phase() == Phase::Return { call_ns } else { before_ns };
                NodeCut { lag_ns, own_ns: call_ns, defers_wait, unties }
            }
            None => NodeCut { lag_ns, own_ns: run_ns, defers_wait: false, unties },
        }
    }

    #[inline(always)]
    fn cut_of_call(&self, call: CallIndex, command: Option<CommandIndex>) -> Cut {
        let cut = (self.change)(call, command);
        match &self.untracing {
            Some(untracing) => cut.untraced(untracing.cut(call, command)),
            None => cut,
        }
    }

    /// The starts that a node's predecessors allow: those that a call waited for, and the rest.
    #[inline(always)]
    fn bounds_ns(
        &self,
        node: Node,
        start_ns: i64,
        cut: &NodeCut,
        last: &mut LastCut,
    ) -> [Option<i64>; 2] {
        let (mut waited, mut free, mut lag_ns) = (Bound::NONE, Bound::NONE, i64::MAX / 2);
        self.analysis.graph.each_holding_edge(
            node,
            #[inline(always)]
            |edge, ended_ns| {
                let (since_ns, new_ns) = (start_ns - ended_ns, self.ends_ns[edge.from()]);
                lag_ns = lag_ns.min(since_ns.max(0));
                if cut.unties && matches!(edge.link(), Link::WaitList | Link::Handoff) {
                    return;
                }
                let bound = if edge.link() == Link::Waited { &mut waited } else { &mut free };
                if since_ns >= 0 {
                    bound.ended_ns = bound.ended_ns.max(new_ns);
                } else {
                    // A command that started inside its call cannot gain more than the call shrank.
                    let early_ns = since_ns.max(-self.new_call_ns(edge, last));
                    bound.overlapped_ns = bound.overlapped_ns.max(new_ns + early_ns);
                }
            },
        );
        let new_lag_ns = (lag_ns - cut.lag_ns).max(0);
        [waited.start_ns(new_lag_ns), free.start_ns(new_lag_ns)]
    }

    /// How long an edge's source takes after the change, if it is an enqueue call; else no bound.
    fn new_call_ns(&self, edge: Edge, last: &mut LastCut) -> i64 {
        match edge.link() {
            Link::Issue => self.new_duration_ns(edge.from(), last),
            _ => Cut::ALL_NS,
        }
    }
}

/// The nodes of one call mostly follow each other, so its cut is kept for the next.
#[derive(Default)]
struct LastCut {
    call: Option<CallIndex>,
    cut: Cut,
}

/// The part of a [`Cut`] that applies to one node.
struct NodeCut {
    lag_ns: i64,
    own_ns: i64,
    defers_wait: bool,
    unties: bool,
}

impl NodeCut {
    #[inline(always)]
    fn new_duration_ns(&self, measured_ns: i64) -> i64 {
        if measured_ns == 0 { 0 } else { (measured_ns - self.own_ns).max(0) }
    }
}

/// One change, played through the consecutive windows of a range.
#[derive(Default)]
pub(crate) struct Replay {
    /// The new ends of the nodes that the last window handed on.
    ends_ns: FxHashMap<NodeId, i64>,
    /// For each thread, the latest end of what it has waited for, or put off waiting for.
    deferred_ns: Table<ThreadIndex, i64>,
    /// The latest end so far, as measured and as predicted: before the loops, in them, and after.
    last_ns: Option<[(i64, i64); 3]>,
    own_cost: Option<OwnCost>,
    looping: Span,
    saving: Saving,
}

/// How much sooner a range would end, and how much of that its loops gain.
#[derive(Clone, Copy, Debug, Default)]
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
}

impl Replay {
    /// Of the run as it would go without being traced.
    pub fn untraced(own_cost: OwnCost, looping: Option<Span>) -> Self {
        Self { own_cost: Some(own_cost), looping: looping.unwrap_or_default(), ..Self::default() }
    }

    pub fn play<'a>(&mut self, analysis: &'a Analysis, change: Change<'a>) -> Schedule<'a> {
        let (run, graph, window) = (&*analysis.run, &analysis.graph, &analysis.window);
        let ends_ns = vec![0; graph.node_count()].into();
        let untracing = self.own_cost.and_then(|cost| Untracing::new(analysis, &cost));
        let mut schedule = Schedule { analysis, change, untracing, ends_ns, end_ns: 0 };
        let range = window.range;
        let mut latest_ns = self.last_ns.unwrap_or([(range.start_ns, range.start_ns); 3]);
        self.deferred_ns.items.resize(run.catalog.threads.len(), i64::MIN);
        // Nodes of the next window are played too, and must leave no mark on this one's state.
        let mut deferred_ns = self.deferred_ns.clone();
        let mut last_cut = LastCut::default();
        graph.sorted_nodes().for_each(|node| {
            let Span { start_ns, end_ns } = graph.span(node);
            let is_settled = !window.future.has(node);
            schedule.ends_ns[node] = if window.past.has(node) {
                self.ends_ns.get(&graph.id(node)).copied().unwrap_or(end_ns)
            } else {
                let cut = schedule.cut_of(node, &mut last_cut);
                let [mut waited_ns, free_ns] =
                    schedule.bounds_ns(node, start_ns, &cut, &mut last_cut);
                if let (Some(until_ns), Some(step)) = (waited_ns, graph.step(node)) {
                    let thread = run.site(step.call(run)).thread;
                    deferred_ns[thread] = until_ns.max(deferred_ns[thread]);
                    waited_ns = (!cut.defers_wait).then_some(deferred_ns[thread]);
                    if is_settled {
                        self.deferred_ns[thread] = deferred_ns[thread];
                    }
                }
                let new_start_ns = free_ns.max(waited_ns).unwrap_or(start_ns);
                // What is gained just before the loops' first call is no gain of theirs.
                if is_settled && (range.start_ns..=self.looping.start_ns).contains(&start_ns) {
                    let (measured_ns, last_ns) = latest_ns[0];
                    latest_ns[0] = (measured_ns.max(start_ns), last_ns.max(new_start_ns));
                }
                (new_start_ns + cut.new_duration_ns(end_ns - start_ns))
                    .clamp(-Cut::ALL_NS, Cut::ALL_NS)
            };
            if is_settled {
                // What lies past the range's end is not part of the run.
                let part = usize::from(end_ns > self.looping.start_ns)
                    + usize::from(end_ns > self.looping.end_ns);
                let (measured_ns, last_ns) = &mut latest_ns[part];
                *last_ns = (schedule.ends_ns[node] - (end_ns - range.end_ns).max(0)).max(*last_ns);
                *measured_ns = end_ns.min(range.end_ns).max(*measured_ns);
            }
        });
        let handed_on = window.handed_on.iter();
        self.ends_ns = handed_on.map(|&node| (graph.id(node), schedule.ends_ns[node])).collect();
        self.last_ns = Some(latest_ns);
        let gained_ns = |parts: usize| {
            let latest = |a: (i64, i64), b: &(i64, i64)| (a.0.max(b.0), a.1.max(b.1));
            let (measured_ns, last_ns) = latest_ns[..parts].iter().fold(latest_ns[0], latest);
            measured_ns - last_ns
        };
        self.saving = Saving {
            whole_ns: gained_ns(3).clamp(0, range.duration_ns()),
            looping_ns: (gained_ns(2) - gained_ns(1)).clamp(0, self.looping.duration_ns()),
        };
        // The range can end after its last node, as when it is cut out of a longer run.
        schedule.end_ns = range.end_ns - gained_ns(3);
        schedule
    }

    /// Once all the range's windows are played.
    pub fn saving(&self) -> Saving {
        self.saving
    }
}

impl Analysis {
    /// How long the run takes when the graph is replayed with nothing changed.
    pub fn replayed_duration_ns(&self) -> i64 {
        let schedule = Replay::default().play(self, Box::new(|_, _| Cut::default()));
        schedule.end_ns() - self.window.range.start_ns
    }
}
