//! Why a command started when it did.

use crate::base::table::{CallIndex, CommandIndex};
use crate::model::graph::{Edge, Graph, Link};
use crate::trace::run::{Class, Run};

/// The last thing that a command had to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartCause {
    /// Nothing but its own enqueue call.
    Enqueue,
    WaitList(CommandIndex),
    /// The command before it in an in-order queue, or a barrier.
    QueueOrder(CommandIndex),
    /// Inferred: the device was running this command.
    DeviceBusy(CommandIndex),
    /// The call that set a user event.
    UserEvent(CallIndex),
}

impl StartCause {
    pub(crate) fn of(run: &Run, graph: &Graph, command: CommandIndex) -> Self {
        Self::behind(run, graph, graph.binding_edge(command).map(|(edge, _)| edge))
    }

    /// Follows a command's binding edge, through markers and barriers to what held them.
    #[inline(always)]
    pub(crate) fn behind(run: &Run, graph: &Graph, binding: Option<Edge>) -> Self {
        const MAX_MARKERS: usize = 64;
        let first_link = binding.map(Edge::link);
        let mut next = binding;
        for passed in 0.. {
            let Some(edge) = next else { break };
            let node = edge.from();
            match (graph.command(node), graph.step(node)) {
                (Some(marker), _)
                    if run.class(marker) == Class::Ordering && passed < MAX_MARKERS =>
                {
                    next = graph.binding_edge(marker).map(|(edge, _)| edge);
                }
                (Some(earlier), _) => {
                    return match first_link {
                        Some(Link::WaitList) => Self::WaitList(earlier),
                        Some(Link::Busy) => Self::DeviceBusy(earlier),
                        _ => Self::QueueOrder(earlier),
                    };
                }
                (_, Some(step)) if edge.link() == Link::UserEvent => {
                    return Self::UserEvent(step.call(run));
                }
                _ => break,
            }
        }
        Self::Enqueue
    }

    pub fn command(self) -> Option<CommandIndex> {
        match self {
            Self::WaitList(command) | Self::QueueOrder(command) | Self::DeviceBusy(command) => {
                Some(command)
            }
            Self::Enqueue | Self::UserEvent(_) => None,
        }
    }

    pub fn sentence(self, run: &Run) -> String {
        match self {
            Self::Enqueue => "Nothing held it back once the host had enqueued it.".into(),
            Self::WaitList(other) => {
                format!("Its wait list held it until {} ended.", run.phrase(other))
            }
            Self::QueueOrder(other) => {
                format!("Its queue held it until {} ended.", run.phrase(other))
            }
            Self::DeviceBusy(other) => {
                format!("The device was busy with {} (inferred).", run.phrase(other))
            }
            Self::UserEvent(_) => "It waited until the host set a user event.".into(),
        }
    }
}
