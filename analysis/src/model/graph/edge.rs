//! The nodes and edges of the graph.

use strum::FromRepr;

use crate::base::table::{CommandIndex, table_indexes};

table_indexes! {
    /// Commands come first, under their indexes in the run; then the host's steps, thread by thread.
    Node,
}

impl From<CommandIndex> for Node {
    fn from(command: CommandIndex) -> Self {
        Self(command.0)
    }
}

/// Names a node in every window that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeId {
    Command(u64),
    CallBegin(u64),
    CallEnd(u64),
}

/// Why a node comes after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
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
    /// Order that ran through commands which an earlier window has left behind.
    Implied,
}

impl Link {
    /// Whether OpenCL guarantees this order between two commands.
    pub fn orders_commands(self) -> bool {
        matches!(self, Self::Queue | Self::WaitList | Self::Implied)
    }

    /// Whether the later node's time depends on the earlier one's.
    #[inline(always)]
    pub fn holds_back(self) -> bool {
        !matches!(self, Self::Learned | Self::Implied)
    }
}

/// A predecessor and its link, in four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge(u32);

impl Edge {
    const NODE_BITS: u32 = 28;
    /// Fills a place that holds no edge.
    pub(super) const NONE: Self = Self(u32::MAX);

    pub(super) fn new(from: impl Into<Node>, link: Link) -> Self {
        Self(from.into().0 | (link as u32) << Self::NODE_BITS)
    }

    pub(super) fn if_any(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    pub fn from(self) -> Node {
        Node(self.0 & ((1 << Self::NODE_BITS) - 1))
    }

    #[inline(always)]
    pub fn link(self) -> Link {
        Link::from_repr((self.0 >> Self::NODE_BITS) as usize).unwrap_or(Link::Implied)
    }
}
