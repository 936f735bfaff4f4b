//! What the program guarantees about the order of its commands, whatever happened in this run.
//!
//! A command precedes another if a path of wait lists, in-order queues and barriers joins them, or
//! if the host knew that it had ended before the other could start. That knowledge counts across
//! threads, since a trace cannot see the mutex that passes it on.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::base::table::{CommandIndex, Table, UserEventIndex};
use crate::model::graph::{Graph, Link};
use crate::model::window::Window;
use crate::trace::catalog::{Catalog, Object};
use crate::trace::run::{Operation, Run};

/// One window with its order. Its races, its residency and what it hands on follow from this.
#[derive(Clone, Copy)]
pub(crate) struct Ordered<'a> {
    pub run: &'a Run,
    pub graph: &'a Graph,
    pub sequence: &'a [CommandIndex],
    pub releases: &'a Releases,
    pub window: &'a Window,
    pub known_ns: &'a OnceLock<Table<CommandIndex, i64>>,
}

impl<'a> Ordered<'a> {
    /// The commands that the host released in this window, each after all that precede it.
    pub fn released(self) -> &'a [CommandIndex] {
        &self.sequence[self.window.released.clone()]
    }

    /// The first call makes a pass over the whole run.
    pub fn known_ns(self) -> &'a Table<CommandIndex, i64> {
        self.known_ns.get_or_init(|| known_ns(self.run, self.graph))
    }
}

pub(crate) struct Ordering {
    /// Every command, after all that precede it.
    pub sequence: Vec<CommandIndex>,
    pub releases: Releases,
}

/// When the host let each command go. It holds no table where that is always by the enqueue call.
pub(crate) struct Releases(Option<Table<CommandIndex, i64>>);

impl Ordering {
    /// `set_ns` has the user events that are set by a call which `run` may not hold.
    pub fn of(run: &Run, graph: &Graph, set_ns: &FxHashMap<UserEventIndex, i64>) -> Self {
        if graph.is_sequential && run.catalog.user_events.is_empty() {
            return Self { sequence: run.commands.indexes().collect(), releases: Releases(None) };
        }
        let mut released_ns = run.commands.map(|command| run.calls[command.call].begin_ns);
        let mut sequence = Vec::with_capacity(run.commands.len());
        for command in graph.sorted_commands() {
            let mut latest_ns = released_ns[command];
            graph.edges(command).for_each(|edge| match graph.command(edge.from()) {
                Some(earlier) if edge.link().orders_commands() => {
                    latest_ns = latest_ns.max(released_ns[earlier]);
                }
                None if edge.link() == Link::UserEvent => {
                    latest_ns = latest_ns.max(graph.end_ns(edge.from()));
                }
                _ => {}
            });
            if !set_ns.is_empty() {
                let events = run.user_events(run.commands[command].call);
                let times_ns = events.filter_map(|event| set_ns.get(&event).copied());
                latest_ns = times_ns.fold(latest_ns, i64::max);
            }
            released_ns[command] = latest_ns;
            sequence.push(command);
        }
        if !sequence.is_sorted_by_key(|&command| released_ns[command]) {
            sequence.sort_by_key(|&command| released_ns[command]);
        }
        for together in sequence.chunk_by_mut(|&a, &b| released_ns[a] == released_ns[b]) {
            if together.len() > 1 {
                break_tie(run, graph, together);
            }
        }
        Self { sequence, releases: Releases(Some(released_ns)) }
    }
}

impl Releases {
    /// The host's last act that the command had to await: an enqueue, or setting a user event.
    #[inline]
    pub fn at_ns(&self, run: &Run, command: CommandIndex) -> i64 {
        match &self.0 {
            Some(released_ns) => released_ns[command],
            None => run.call_of(command).begin_ns,
        }
    }
}

/// Puts commands that were released at one instant in an order that does not depend on what else is
/// loaded: as they were enqueued, except that each stays behind those that precede it.
fn break_tie(run: &Run, graph: &Graph, together: &mut [CommandIndex]) {
    let mut keys = FxHashMap::default();
    for &command in together.iter() {
        let earlier = graph.ordered_before(command).filter_map(|earlier| keys.get(&earlier));
        let behind = earlier.map(|&(order, depth)| (order, depth + 1));
        keys.insert(command, behind.fold((run.enqueue_order(command), 0), std::cmp::max));
    }
    together.sort_by_cached_key(|command| (keys[command], *command));
}

/// When a destructor callback first told the host that an object which the operation uses was gone;
/// `i64::MAX` for never.
fn destroyed_ns(catalog: &Catalog, operation: &Operation) -> i64 {
    let queue = &catalog.queues[operation.queue];
    let destroyed_ns = catalog.processes[queue.process].destroyed_ns();
    let memories = operation.accesses.iter().flat_map(|access| [access.memory, access.root]);
    let objects = memories.map(Object::Memory).chain(queue.context.map(Object::Context));
    objects.filter_map(|object| destroyed_ns.get(&object)).copied().min().unwrap_or(i64::MAX)
}

/// When the host first knew that each command had ended; `i64::MAX` for never.
pub(super) fn known_ns(run: &Run, graph: &Graph) -> Table<CommandIndex, i64> {
    let destroyed_ns = run.operations.map(|operation| destroyed_ns(&run.catalog, operation));
    let mut known_ns = run.commands.map(|command| destroyed_ns[command.operation]);
    for node in graph.step_nodes() {
        graph.edges(node).for_each(|edge| {
            if matches!(edge.link(), Link::Waited | Link::Learned)
                && let Some(command) = graph.command(edge.from())
            {
                known_ns[command] = known_ns[command].min(graph.end_ns(node));
            }
        });
    }
    for command in graph.sorted_commands().rev() {
        let later_ns = known_ns[command];
        graph.ordered_before(command).for_each(|earlier| {
            known_ns[earlier] = known_ns[earlier].min(later_ns);
        });
    }
    known_ns
}
