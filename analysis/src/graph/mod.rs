//! What waited for what: the happens-before graph over commands and host calls.
//!
//! A node starts some *lag* after the last of its predecessors has ended. The lag is the host's
//! computing between two calls, or the driver's latency before a command. Short calls that order
//! nothing are not nodes, and count as lag.

mod build;
mod handoffs;
mod queues;
mod replay;
mod steps;

pub(crate) use queues::{QueueOrders, waits_for_all};
pub(crate) use replay::{Change, Cut};
pub(crate) use steps::{Phase, Step};

use std::sync::Arc;

use crate::table::*;
use crate::{Class, Run, Span};

/// Commands come first, under their own indexes; then the host's steps, thread by thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Node(u32);

impl TableIndex for Node {
    fn new(position: usize) -> Self {
        Self(position as u32)
    }

    fn position(self) -> usize {
        self.0 as usize
    }
}

impl From<CommandIndex> for Node {
    fn from(command: CommandIndex) -> Self {
        Self(command.0)
    }
}

/// Why a node comes after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// The thread's previous step.
    Program,
    /// The call that enqueued this command.
    Issue,
    /// An in-order queue, a barrier, or a marker that waits for everything.
    Queue,
    WaitList,
    UserEvent,
    /// A call or callback waited for this command.
    Waited,
    /// The program learned that the command had ended, without waiting for it.
    Learned,
    /// Inferred: the device was running that command.
    Busy,
    /// Inferred: a non-blocking enqueue call lasted until this command had ended, because the
    /// driver ran it there and then, or had no room for more.
    Inside,
    /// Inferred: one thread started, joined or woke the other.
    Handoff,
}

impl Link {
    const ALL: [Self; 10] = [
        Self::Program,
        Self::Issue,
        Self::Queue,
        Self::WaitList,
        Self::UserEvent,
        Self::Waited,
        Self::Learned,
        Self::Busy,
        Self::Inside,
        Self::Handoff,
    ];

    /// Whether OpenCL guarantees this order between two commands.
    pub fn orders_commands(self) -> bool {
        matches!(self, Self::Queue | Self::WaitList)
    }
}

/// A predecessor and its link, in four bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Edge(u32);

impl Edge {
    const NODE_BITS: u32 = 28;

    fn new(from: impl Into<Node>, link: Link) -> Self {
        Self(from.into().0 | (link as u32) << Self::NODE_BITS)
    }

    pub fn from(self) -> Node {
        Node(self.0 & ((1 << Self::NODE_BITS) - 1))
    }

    pub fn link(self) -> Link {
        Link::ALL[(self.0 >> Self::NODE_BITS) as usize]
    }
}

pub(crate) struct Graph {
    commands: u32,
    steps: Vec<Step>,
    first_edges: Vec<u32>,
    edges: Vec<Edge>,
    /// Every node, after its predecessors.
    pub order: Vec<Node>,
    /// When each command without a time of its own became ready, and so is taken to end. Empty
    /// where there is none. All other times are read from the run, which saves 16 bytes a command.
    ready_ends_ns: Table<CommandIndex, i64>,
    /// When the last node ended.
    last_ns: i64,
    run: Arc<Run>,
}

impl Graph {
    pub fn command(&self, node: Node) -> Option<CommandIndex> {
        (node.0 < self.commands).then_some(CommandIndex(node.0))
    }

    #[inline]
    pub fn step(&self, node: Node) -> Option<Step> {
        self.steps.get(node.0.checked_sub(self.commands)? as usize).copied()
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.commands + self.steps.len() as u32).map(Node)
    }

    #[inline]
    pub fn span(&self, node: impl Into<Node>) -> Span {
        let node = node.into();
        match self.step(node) {
            Some(step) => step.span(&self.run),
            None => own_span(&self.run, CommandIndex(node.0)).unwrap_or_else(|| {
                let ready_ns = self.ready_ends_ns[CommandIndex(node.0)];
                Span::new(ready_ns, ready_ns)
            }),
        }
    }

    #[inline]
    pub fn end_ns(&self, node: impl Into<Node>) -> i64 {
        self.span(node).end_ns
    }

    pub fn last_node(&self) -> Option<Node> {
        self.order.iter().copied().rfind(|&node| self.end_ns(node) == self.last_ns)
    }

    pub fn edges(&self, node: impl Into<Node>) -> &[Edge] {
        let at = node.into().position();
        &self.edges[self.first_edges[at] as usize..self.first_edges[at + 1] as usize]
    }

    /// The edges that can hold a node back.
    pub fn holding_edges(&self, node: Node) -> impl Iterator<Item = Edge> + Clone {
        self.edges(node).iter().copied().filter(|edge| edge.link() != Link::Learned)
    }

    /// The predecessor that ended last, and when.
    pub fn binding_edge(&self, node: impl Into<Node>) -> Option<(Edge, i64)> {
        let ended = self.holding_edges(node.into()).map(|edge| (edge, self.end_ns(edge.from())));
        ended.reduce(|latest, other| if other.1 > latest.1 { other } else { latest })
    }

    /// When the last predecessor ended; `None` without any.
    pub fn ready_ns(&self, node: impl Into<Node>) -> Option<i64> {
        self.holding_edges(node.into()).map(|edge| self.end_ns(edge.from())).max()
    }

    /// The time between a node being ready and starting.
    pub fn lag_ns(&self, node: impl Into<Node>) -> i64 {
        let node = node.into();
        self.ready_ns(node).map_or(0, |ready_ns| (self.span(node).start_ns - ready_ns).max(0))
    }

    /// The host's step that enqueued a command.
    pub fn issuing_step(&self, command: CommandIndex) -> Option<Node> {
        self.edges(command).iter().find(|edge| edge.link() == Link::Issue).map(|edge| edge.from())
    }

    /// The time that a command's enqueue call took, apart from waiting for the command.
    pub fn own_call_ns(&self, command: CommandIndex) -> i64 {
        let call = self.run.call_of(command);
        match self.issuing_step(command).and_then(|node| self.step(node)).map(Step::phase) {
            Some(Phase::Whole) => call.span().duration_ns(),
            _ => (call.end_ns - self.end_ns(command)).max(0),
        }
    }
}

/// When a command ran, if that says anything. Drivers stamp markers and barriers carelessly.
#[inline]
fn own_span(run: &Run, command: CommandIndex) -> Option<Span> {
    run.commands[command].span().filter(|_| run.class(command) != Class::Ordering)
}
