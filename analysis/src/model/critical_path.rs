//! The chain of work that set the length of the run.
//!
//! The path runs back from the node that ended last, always to the predecessor that ended last.
//! Going forwards through windows, nobody knows yet which node it will pass. Each window therefore
//! sums the path behind every node that it hands on, and the last window picks one of those sums.

use derive_more::{Add, Sub};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::driver_work::Staging;
use super::graph::{Edge, Graph, Link, Node, NodeId, Phase, Step};
use super::residency::Residency;
use super::window::Window;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CommandIndex, OperationIndex, Table, TableIndex};
use crate::trace::run::{Class, Outcome, Run};

/// A walk leaves a checkpoint at its first node, and then after every so many.
const NODES_BETWEEN_CHECKPOINTS: usize = 64;

/// The four parts add up to the run's span.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Add, Sub)]
pub struct PathSplit {
    pub kernel_ns: i64,
    /// Inferred transfers and staging included.
    pub transfer_ns: i64,
    /// The program's own code, and OpenCL calls that wait for no command.
    pub host_ns: i64,
    /// Launch latency, waking up, fills and mappings, and commands with no device time.
    pub other_ns: i64,
}

impl PathSplit {
    /// Adds time in which a command of this class ran; or with `None`, the host.
    #[inline(always)]
    fn count(&mut self, class: Option<Class>, ns: i64) {
        match class {
            None => self.host_ns += ns,
            Some(Class::Kernel) => self.kernel_ns += ns,
            Some(Class::Transfer(_)) => self.transfer_ns += ns,
            Some(Class::Other | Class::Ordering) => self.other_ns += ns,
        }
    }
}

/// The time that a stretch of path has within the range.
#[derive(Clone, Copy, Default, PartialEq, Add, Sub)]
pub(crate) struct Sums {
    pub split: PathSplit,
    /// What timing the path's commands cost: an event costs the driver time, which lengthens the run
    /// where the command or its call is on the path. It lies within the parts of `split`.
    pub tracing_ns: i64,
}

/// The path through the consecutive windows of a pass, from the first of its range on.
#[derive(Default)]
pub(crate) struct CriticalPath {
    /// The path behind each node that the last window handed on, up to that window's end.
    behind: FxHashMap<NodeId, Sums>,
    pub sums: Sums,
    /// The pass ended before the trace did, and how the trace goes on could change the sums.
    pub depends_on_whole_trace: bool,
}

impl CriticalPath {
    pub fn add(&mut self, analysis: &Analysis) {
        let Analysis { run, graph, window, residency, stagings, .. } = analysis;
        let mut walker = Walker {
            run,
            graph,
            window,
            residency,
            stagings,
            behind: &self.behind,
            event_costs_ns: run.operations.map(|operation| operation.event_cost_ns(&run.catalog)),
            has_transfers: residency.transfers.iter().map(|transfer| transfer.command).collect(),
            checkpoints: FxHashMap::default(),
            has_checkpoint: Marks::default(),
        };
        let until_ns = run.span.end_ns;
        if !window.is_last {
            let behind = window.handed_on.iter().map(|&node| {
                (graph.id(node), walker.walk(Some(node), graph.end_ns(node).min(until_ns)))
            });
            self.behind = behind.collect();
        } else if window.future.is_empty() {
            self.sums = walker.walk(graph.last_node(), until_ns);
        } else {
            let (future, settled): (Vec<_>, Vec<_>) =
                graph.sorted_nodes().partition(|&node| window.future.has(node));
            let last = settled.into_iter().max_by_key(|&node| (graph.end_ns(node), node));
            self.sums = walker.walk(last, until_ns);
            self.depends_on_whole_trace =
                future.into_iter().any(|node| walker.walk(Some(node), until_ns) != self.sums);
        }
    }
}

/// Walks back through time, and gives each stretch of the range to exactly one part.
struct Walk {
    sums: Sums,
    /// Always within the range.
    at_ns: i64,
    range_start_ns: i64,
}

impl Walk {
    /// Returns how far it went.
    #[inline(always)]
    fn back_to(&mut self, time_ns: i64) -> i64 {
        let from_ns = self.at_ns;
        self.at_ns = time_ns.max(self.range_start_ns).min(from_ns);
        from_ns - self.at_ns
    }

    /// Counts the time in the `inferred` transfer, and returns the rest of the way.
    #[inline(always)]
    fn back_through(&mut self, inferred: Option<Span>, time_ns: i64) -> i64 {
        let mut after_ns = 0;
        if let Some(inferred) = inferred {
            after_ns = self.back_to(inferred.end_ns.max(time_ns));
            self.sums.split.transfer_ns += self.back_to(inferred.start_ns.max(time_ns));
        }
        after_ns + self.back_to(time_ns)
    }
}

/// Makes many walks through one window. They soon join, so each leaves checkpoints for the next.
struct Walker<'a> {
    run: &'a Run,
    graph: &'a Graph,
    window: &'a Window,
    residency: &'a Residency,
    stagings: &'a [Staging],
    behind: &'a FxHashMap<NodeId, Sums>,
    event_costs_ns: Table<OperationIndex, i64>,
    /// The commands for which transfers were inferred.
    has_transfers: Marks,
    /// The rest of a walk that reaches a node at a time.
    checkpoints: FxHashMap<(Node, i64), Sums>,
    has_checkpoint: Marks,
}

impl Walker<'_> {
    /// The sums of the path that runs back from `next`, before `until_ns`.
    fn walk(&mut self, mut next: Option<Node>, until_ns: i64) -> Sums {
        let Window { range, is_last, future, past, .. } = self.window;
        let at_ns = until_ns.min(range.end_ns).max(range.start_ns);
        let mut walk = Walk { sums: Sums::default(), at_ns, range_start_ns: range.start_ns };
        if *is_last && future.is_empty() && past.is_empty() {
            while let Some(node) = next {
                next = self.pass(&mut walk, node);
            }
        }
        let mut passed = Vec::new();
        let mut node_count = 0;
        while let Some(node) = next {
            if past.has(node) {
                self.finish_at_past(&mut walk, node);
                break;
            }
            if self.has_checkpoint.has(node)
                && let Some(&rest) = self.checkpoints.get(&(node, walk.at_ns))
            {
                walk.sums = walk.sums + rest;
                walk.at_ns = range.start_ns;
                break;
            }
            if node_count % NODES_BETWEEN_CHECKPOINTS == 0 {
                passed.push(((node, walk.at_ns), walk.sums));
            }
            node_count += 1;
            next = self.pass(&mut walk, node);
        }
        walk.sums.split.host_ns += walk.back_to(range.start_ns);
        for (checkpoint @ (node, _), before) in passed {
            self.has_checkpoint.add(node);
            self.checkpoints.insert(checkpoint, walk.sums - before);
        }
        walk.sums
    }

    /// Takes the walk through a node and its lag. Returns the node that held it back.
    #[inline(always)]
    fn pass(&self, walk: &mut Walk, node: Node) -> Option<Node> {
        match self.graph.step(node) {
            Some(step) => self.pass_step(walk, node, step),
            None => self.pass_command(walk, CommandIndex::new(node.position())).map(Edge::from),
        }
    }

    #[inline(always)]
    fn pass_step(&self, walk: &mut Walk, node: Node, step: Step) -> Option<Node> {
        let Span { start_ns, end_ns } = step.span(self.run);
        let inferred = step.command().and_then(|command| self.inferred(command, true));
        if inferred.is_some() {
            walk.sums.split.host_ns += walk.back_to(end_ns);
        }
        walk.sums.split.host_ns += walk.back_through(inferred, start_ns);
        if step.phase() != Phase::Return
            && let Some(command) = step.command()
            && let Some(cost_ns) = self.event_cost_ns(command, start_ns)
        {
            walk.sums.tracing_ns += self.graph.call_overhead_ns(command).min(cost_ns);
        }
        // Such a lag is the host's time, and the previous step will count it as that.
        if self.graph.follows_only_previous(node, step) {
            return Some(Node::new(node.position() - 1));
        }
        let (binding, ready_ns) = self.graph.binding_edge(node).unzip();
        let lag_ns = walk.back_through(self.staging(node), ready_ns.unwrap_or(start_ns));
        if step.phase() != Phase::Whole && self.waited_for_device(node, binding) {
            walk.sums.split.other_ns += lag_ns;
        } else {
            walk.sums.split.host_ns += lag_ns;
        }
        binding.map(Edge::from)
    }

    #[inline(always)]
    fn pass_command(&self, walk: &mut Walk, command: CommandIndex) -> Option<Edge> {
        let ran = self.graph.span(command);
        let (binding, ready_ns) = self.graph.binding_edge(command).unzip();
        let ready_ns = ready_ns.unwrap_or(ran.start_ns);
        walk.sums.split.host_ns += walk.back_to(ran.end_ns);
        let running_ns = walk.back_to(ran.start_ns);
        walk.sums.split.count(Some(self.run.class(command)), running_ns);
        // An event cannot have cost more than the call and the launch's lag took. Where the walk
        // goes on to the call, the call's part is counted there.
        if let Some(cost_ns) = self.event_cost_ns(command, ran.start_ns) {
            let call_ns = self.graph.call_overhead_ns(command);
            walk.sums.tracing_ns += (call_ns + (ran.start_ns - ready_ns).max(0)).min(cost_ns);
            if binding.is_some_and(|edge| edge.link() == Link::Issue) {
                walk.sums.tracing_ns -= call_ns.min(cost_ns);
            }
        }
        let moving = self.inferred(command, false).or_else(|| self.staging(command.into()));
        walk.sums.split.other_ns += walk.back_through(moving, ready_ns);
        binding
    }

    /// What the recorder's event for a command can have cost, if it had one and `at_ns` is in the
    /// range.
    #[inline(always)]
    fn event_cost_ns(&self, command: CommandIndex, at_ns: i64) -> Option<i64> {
        let command = &self.run.commands[command];
        let cost_ns = self.event_costs_ns[command.operation];
        let counts = cost_ns > 0
            && command.outcome == Outcome::Timed
            && self.run.falls_in(self.window.range, at_ns);
        counts.then_some(cost_ns)
    }

    /// Ends the walk with what an earlier window summed behind the node.
    #[inline(always)]
    fn finish_at_past(&self, walk: &mut Walk, node: Node) {
        let end_ns = self.graph.end_ns(node);
        let summed_until_ns = end_ns.min(self.run.span.start_ns);
        let class = self.graph.command(node).map(|command| self.run.class(command));
        let enqueued = self.graph.step(node).and_then(Step::command);
        let inferred = enqueued.and_then(|command| self.inferred(command, true));
        walk.sums.split.host_ns += walk.back_to(end_ns);
        let unsummed_ns = walk.back_through(inferred, summed_until_ns);
        walk.sums.split.count(class, unsummed_ns);
        if let Some(&behind) = self.behind.get(&self.graph.id(node)) {
            // Where clocks disagree, the node's successor has already taken some of its time.
            let twice = Span::new(walk.at_ns, summed_until_ns).clip(self.window.range);
            walk.sums = walk.sums + behind;
            walk.sums.split.count(class, -twice.duration_ns());
            walk.at_ns = walk.range_start_ns;
        }
    }

    /// When the driver staged data that held a node back.
    #[inline(always)]
    fn staging(&self, node: Node) -> Option<Span> {
        let position = self.stagings.binary_search_by_key(&node, |staging| staging.delayed);
        Some(self.stagings[position.ok()?].span)
    }

    /// When the driver moved data for a command: in its call, or before its start.
    #[inline(always)]
    fn inferred(&self, command: CommandIndex, in_call: bool) -> Option<Span> {
        if !self.has_transfers.has(command) {
            return None;
        }
        let transfers = self.residency.transfers_for(command).iter();
        let spans = transfers.filter(|transfer| transfer.in_call == in_call);
        spans.map(|transfer| transfer.span).reduce(Span::hull)
    }

    /// Whether a step's lag was spent waking up from a command, or on one of unknown length.
    #[inline(always)]
    fn waited_for_device(&self, node: Node, binding: Option<Edge>) -> bool {
        let waits = |edge: Edge| matches!(edge.link(), Link::Waited | Link::Inside);
        let is_from_untimed = |edge: Edge| {
            let command = self.graph.command(edge.from());
            command.is_some_and(|command| self.run.commands[command].span().is_none())
        };
        binding.is_some_and(waits)
            || (self.graph.has_untimed()
                && self.graph.edges(node).any(|edge| waits(edge) && is_from_untimed(edge)))
    }
}
