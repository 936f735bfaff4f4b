//! What waited for what: the happens-before graph over commands and host calls.
//!
//! A node starts some *lag* after the last of its predecessors has ended. The lag is the host's
//! computing between two calls, or the driver's latency before a command. Short calls that order
//! nothing are not nodes, and count as lag.
//!
//! The edges that nearly every node has take no list: a step's are flags, and a command has a place
//! for two.

mod build;
mod edge;
mod edge_lists;
mod engines;
mod forwarding;
mod handoffs;
mod order;
mod queues;
mod slack;
mod steps;

pub(crate) use build::Inherited;
pub(crate) use edge::{Edge, Link, Node, NodeId};
pub(crate) use queues::{QueueOrders, waits_for_all};
pub(crate) use steps::{Phase, Step};

use std::sync::{Arc, OnceLock};

use self::edge_lists::EdgeLists;
use self::order::Order;
use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex, Table, TableIndex};
use crate::trace::run::{Class, Run};

/// Each command's edge from its queue, and the one from its enqueue call.
type UsualEdges = Table<CommandIndex, [Edge; 2]>;

pub(crate) struct Graph {
    steps: Vec<Step>,
    usual_edges: UsualEdges,
    other_edges: EdgeLists,
    /// Made when first asked for, unless it took a search to rule out cycles.
    order: OnceLock<Order>,
    /// Each command is enqueued after those with lower indexes, and is ordered after no others.
    pub is_sequential: bool,
    /// When each command without a device time became ready, and so is taken to end. Empty
    /// where there is none. All other times are read from the run, which saves 16 bytes a command.
    ready_ends_ns: Table<CommandIndex, i64>,
    /// When the last node ended.
    last_ns: i64,
    run: Arc<Run>,
}

impl Graph {
    #[inline]
    pub fn command(&self, node: Node) -> Option<CommandIndex> {
        (node.position() < self.usual_edges.len()).then(|| CommandIndex::new(node.position()))
    }

    #[inline(always)]
    pub fn step(&self, node: Node) -> Option<Step> {
        self.steps.get(node.position().checked_sub(self.usual_edges.len())?).copied()
    }

    fn step_node(&self, position: usize) -> Node {
        Node::new(self.usual_edges.len() + position)
    }

    pub fn node_count(&self) -> usize {
        self.usual_edges.len() + self.steps.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> + use<> {
        (0..self.node_count()).map(Node::new)
    }

    pub fn step_nodes(&self) -> impl Iterator<Item = Node> + Clone + use<> {
        (self.usual_edges.len()..self.node_count()).map(Node::new)
    }

    /// Every node, after its predecessors.
    pub fn sorted_nodes(&self) -> impl DoubleEndedIterator<Item = Node> {
        self.order().nodes()
    }

    /// The call that a step is part of, or that enqueued a command.
    #[inline(always)]
    pub fn call(&self, node: Node) -> CallIndex {
        match self.step(node) {
            Some(step) => step.call(&self.run),
            None => self.run.commands[CommandIndex::new(node.position())].call,
        }
    }

    pub fn id(&self, node: Node) -> NodeId {
        let call_id = || self.run.call_ids.id(self.call(node));
        match self.step(node).map(Step::phase) {
            None => NodeId::Command(self.run.id(CommandIndex::new(node.position()))),
            Some(Phase::Enter) => NodeId::CallBegin(call_id()),
            Some(Phase::Whole | Phase::Return) => NodeId::CallEnd(call_id()),
        }
    }

    /// Whether `earlier` is among the first few of [`Self::ordered_before`] `command`.
    #[inline]
    pub fn is_ordered_directly(
        &self,
        earlier: CommandIndex,
        command: CommandIndex,
        max_edges: usize,
    ) -> bool {
        let orders = |edge: &Edge| edge.from() == earlier.into() && edge.link().orders_commands();
        let [from_queue, _] = self.usual_edges[command];
        from_queue == Edge::new(earlier, Link::Queue)
            || self.other_edges.of(command.into()).iter().take(max_edges).any(orders)
    }

    /// The commands that OpenCL's rules put directly before this one.
    #[inline]
    pub fn ordered_before(&self, command: CommandIndex) -> impl Iterator<Item = CommandIndex> {
        let [from_queue, _] = self.usual_edges[command];
        let others = self.other_edges.of(command.into()).iter().copied();
        let edges = from_queue.if_any().into_iter().chain(others);
        let edges = edges.filter(|edge| edge.link().orders_commands());
        edges.filter_map(|edge| self.command(edge.from()))
    }

    /// Every command, after its predecessors.
    pub fn sorted_commands(&self) -> impl DoubleEndedIterator<Item = CommandIndex> {
        let commands = self.usual_edges.len();
        let stretches = self.order().stretches();
        stretches.flat_map(move |nodes| nodes.start..nodes.end.min(commands)).map(CommandIndex::new)
    }

    #[inline(always)]
    pub fn span(&self, node: impl Into<Node>) -> Span {
        let node = node.into();
        match self.step(node) {
            Some(step) => step.span(&self.run),
            None => {
                let command = CommandIndex::new(node.position());
                let ready = || Span::new(self.ready_ends_ns[command], self.ready_ends_ns[command]);
                device_span(&self.run, command).unwrap_or_else(ready)
            }
        }
    }

    #[inline(always)]
    pub fn end_ns(&self, node: impl Into<Node>) -> i64 {
        self.span(node).end_ns
    }

    /// Whether some command has no device time.
    pub fn has_untimed(&self) -> bool {
        !self.ready_ends_ns.is_empty()
    }

    /// Whether a command has a device time. Otherwise it has that of what it waited for.
    pub fn is_timed(&self, command: CommandIndex) -> bool {
        device_span(&self.run, command).is_some()
    }

    /// The node that ended last. Of several, it is the last step.
    pub fn last_node(&self) -> Option<Node> {
        self.nodes().rfind(|&node| self.end_ns(node) == self.last_ns)
    }

    /// The nodes of the critical path, from its end.
    pub fn critical_path(&self) -> impl Iterator<Item = Node> {
        std::iter::successors(self.last_node(), |&node| Some(self.binding_edge(node)?.0.from()))
    }

    /// A node's first edge, its middle ones and its last one.
    #[inline(always)]
    fn edge_parts(&self, node: Node) -> (Option<Edge>, &[Edge], Option<Edge>) {
        let [first, last] = match self.step(node) {
            Some(step) => step.edges(node),
            None => self.usual_edges[CommandIndex::new(node.position())].map(Edge::if_any),
        };
        (first, self.other_edges.of(node), last)
    }

    #[inline(always)]
    pub fn edges(&self, node: impl Into<Node>) -> impl Iterator<Item = Edge> + Clone {
        let (first, middle, last) = self.edge_parts(node.into());
        first.into_iter().chain(middle.iter().copied()).chain(last)
    }

    /// Calls `visit` with each edge that can hold a node back, and the end of its source. The
    /// passes spend their time here, and a chain of iterators takes twice as long.
    #[inline(always)]
    pub fn each_holding_edge(&self, node: Node, mut visit: impl FnMut(Edge, i64)) {
        let (first, middle, last) = self.edge_parts(node);
        if let Some(edge) = first
            && edge.link().holds_back()
        {
            visit(edge, self.end_ns(edge.from()));
        }
        for &edge in middle {
            if edge.link().holds_back() {
                visit(edge, self.end_ns(edge.from()));
            }
        }
        if let Some(edge) = last
            && edge.link().holds_back()
        {
            visit(edge, self.end_ns(edge.from()));
        }
    }

    /// The predecessor that ended last, and when. Of two that ended together, it is the first.
    #[inline(always)]
    pub fn binding_edge(&self, node: impl Into<Node>) -> Option<(Edge, i64)> {
        let mut binding = Edge::NONE;
        let mut ready_ns = i64::MIN;
        self.each_holding_edge(node.into(), |edge, end_ns| {
            if end_ns > ready_ns {
                binding = edge;
                ready_ns = end_ns;
            }
        });
        Some((binding.if_any()?, ready_ns))
    }

    /// Whether a step's only predecessor is its thread's previous step, as with most.
    #[inline(always)]
    pub fn follows_only_previous(&self, node: Node, step: Step) -> bool {
        matches!(step.edges(node), [None, Some(_)]) && self.other_edges.of(node).is_empty()
    }

    /// When the last predecessor ended; `None` without any.
    pub fn ready_ns(&self, node: impl Into<Node>) -> Option<i64> {
        self.binding_edge(node).map(|(_, ready_ns)| ready_ns)
    }

    /// The time between a node being ready and starting.
    pub fn lag_ns(&self, node: impl Into<Node>) -> i64 {
        let node = node.into();
        self.ready_ns(node).map_or(0, |ready_ns| (self.span(node).start_ns - ready_ns).max(0))
    }

    /// Whether a command's enqueue call returned without waiting for anything.
    #[inline(always)]
    pub fn returned_at_once(&self, command: CommandIndex) -> bool {
        let [_, issue] = self.usual_edges[command];
        let issue = issue.if_any().filter(|edge| edge.link() == Link::Issue);
        let step = issue.and_then(|edge| self.step(edge.from()));
        step.is_some_and(|step| step.phase() == Phase::Whole)
    }

    /// The time that a command's enqueue call took, apart from waiting for the command.
    #[inline(always)]
    pub fn call_overhead_ns(&self, command: CommandIndex) -> i64 {
        let call = self.run.call_of(command);
        if self.returned_at_once(command) {
            call.span().duration_ns()
        } else {
            (call.end_ns - self.end_ns(command)).max(0)
        }
    }
}

/// When a command ran, if that says anything. Drivers stamp markers and barriers carelessly.
#[inline]
fn device_span(run: &Run, command: CommandIndex) -> Option<Span> {
    let command = &run.commands[command];
    if command.class == Class::Ordering { None } else { command.span() }
}
