//! Collects the edges.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::edge::{Edge, Link, Node};
use super::edge_lists::EdgeLists;
use super::queues::{Finish, QueueOrders};
use super::steps::{HostSteps, Phase};
use super::{Graph, UsualEdges, device_span, engines, handoffs};
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::sparse::Sparse;
use crate::base::table::{CallIndex, CommandIndex, Table, UserEventIndex};
use crate::trace::run::{Role, Run};

/// What the window before knew of the commands that it handed on, and this one cannot see.
#[derive(Default)]
pub(crate) struct Inherited {
    /// The ids of the commands whose enqueue calls waited for something.
    pub held_calls: IdSet,
    /// The ids of an earlier and a later command, for each [`Link::Implied`].
    pub order: Vec<(u64, u64)>,
}

/// Edges, each with the node that it leads to.
type EdgesInto = Vec<(Node, Edge)>;

impl Graph {
    pub fn of(run: &Arc<Run>, inherited: &Inherited) -> Self {
        let queues = &QueueOrders::of(run);
        let throttled = queues.throttled(run);
        let held_before = run.command_ids.indexes::<CommandIndex>(&inherited.held_calls);
        let held: Marks = held_before.chain(throttled.keys().copied()).collect();
        let mut queue_edges = Vec::new();
        let (host, (mut edges, usual_edges)) = rayon::join(
            || HostSteps::of(run, |command| held.has(command)),
            || (engines::busy_edges(run), usual_queue_edges(run, queues, &mut queue_edges)),
        );
        let mut graph = Self {
            steps: host.steps,
            usual_edges,
            other_edges: EdgeLists::default(),
            order: OnceLock::new(),
            is_sequential: false,
            ready_ends_ns: Table::default(),
            last_ns: host.last_ns,
            run: run.clone(),
        };
        // Of two predecessors that end together, the one added later counts as binding.

        for handoff in handoffs::handoffs(run, &graph.steps, &host.threads) {
            let edge = Edge::new(graph.step_node(handoff.from), Link::Handoff);
            edges.push((graph.step_node(handoff.to), edge));
        }
        edges.extend(graph.forwarding_edges());
        // Most steps that are no enqueue call have one edge.
        let waits = graph.steps.len() - run.commands.len();
        edges.reserve(run.events.len() + queue_edges.len() + waits / 2);
        let finishes = graph.add_step_edges(&throttled, &mut edges);
        edges.extend(queue_edges);
        edges.extend(inherited.order.iter().filter_map(|&(earlier, later)| {
            let edge = Edge::new(run.command_with_id(earlier)?, Link::Implied);
            Some((run.command_with_id(later)?.into(), edge))
        }));
        let finishes = finishes.into_iter().filter_map(|node| {
            let call = graph.call(node);
            let Role::Finish(queue) = run.site(call).role else { return None };
            Some(Finish { queue, begin_ns: run.calls[call].begin_ns, node })
        });
        queues.add_finish_edges(run, finishes, &mut edges);
        graph.other_edges = EdgeLists::new(graph.node_count(), &edges);
        graph.is_sequential = queues.calls_are_sequential
            && edges.iter().all(|(to, edge)| edge.from() < *to || !edge.link().orders_commands());
        // The usual edges of such a run follow the host's time, so a cycle needs another that does not.
        let is_acyclic = graph.is_sequential
            && !host.has_overlap
            && edges.iter().all(|&(to, edge)| graph.host_ns(edge.from()) < graph.host_ns(to));
        drop(edges);
        if !is_acyclic {
            graph.break_cycles();
        }
        if host.has_untimed {
            graph.settle_untimed_commands();
        }
        graph
    }

    /// When the host reached a step, or enqueued a command.
    #[inline]
    fn host_ns(&self, node: Node) -> i64 {
        match self.step(node) {
            Some(step) => step.span(&self.run).start_ns,
            None => self.run.calls[self.call(node)].begin_ns,
        }
    }

    /// The step that first set each user event.
    fn setters(&self) -> Sparse<UserEventIndex, Option<Node>> {
        let run = &*self.run;
        let mut setters = run.catalog.user_events.sparse(None);
        if run.catalog.user_events.is_empty() {
            return setters;
        }
        for (&step, node) in self.steps.iter().zip(self.step_nodes()) {
            let call = step.call(run);
            if step.phase() == Phase::Enter && run.site(call).sets_user_event() {
                for event in run.user_events(call) {
                    setters[event].get_or_insert(node);
                }
            }
        }
        setters
    }

    /// Adds what follows from each call alone. Returns the returns from `clFinish`, in the order in
    /// which those calls began.
    fn add_step_edges(
        &mut self,
        throttled: &FxHashMap<CommandIndex, CommandIndex>,
        edges: &mut EdgesInto,
    ) -> Vec<Node> {
        let run = &*self.run;
        let setters = self.setters();
        let add_events = |edges: &mut EdgesInto, call: CallIndex, to: Node, link: Link| {
            for event in run.events(call) {
                if let Some(command) = event.command_id().and_then(|id| run.command_with_id(id)) {
                    edges.push((to, Edge::new(command, link)));
                } else if let Some(setter) = event.user_event().and_then(|event| setters[event]) {
                    let link = if link == Link::Learned { link } else { Link::UserEvent };
                    edges.push((to, Edge::new(setter, link)));
                }
            }
        };
        let mut finishes = Vec::new();
        let mut last_finish_ns = i64::MIN;
        let mut finishes_are_sorted = true;
        for (&step, node) in self.steps.iter().zip(self.step_nodes()) {
            if let Some(command) = step.command() {
                if step.phase() != Phase::Return {
                    self.usual_edges[command][1] = Edge::new(node, Link::Issue);
                    if !run.events.is_empty() {
                        add_events(edges, step.call(run), command.into(), Link::WaitList);
                    }
                } else if step.link_from_command().is_none()
                    && let Some(&made_room) = throttled.get(&command)
                {
                    edges.push((node, Edge::new(made_room, Link::Inside)));
                }
                continue;
            }
            let call = step.call(run);
            let site = run.site(call);
            match (site.role, step.phase()) {
                (Role::Finish(_), Phase::Return) if site.result == 0 => {
                    finishes.push(node);
                    finishes_are_sorted &= last_finish_ns <= run.calls[call].begin_ns;
                    last_finish_ns = run.calls[call].begin_ns;
                }
                (Role::Wait, Phase::Return) | (Role::Callback, Phase::Enter) => {
                    add_events(edges, call, node, Link::Waited);
                }
                (Role::SawEnd, _) if ends_polling(run, call) => {
                    add_events(edges, call, node, Link::Waited);
                }
                (Role::SawEnd, _) => add_events(edges, call, node, Link::Learned),
                _ => {}
            }
        }
        if !finishes_are_sorted {
            finishes.sort_by_cached_key(|&node| run.calls[self.call(node)].begin_ns);
        }
        finishes
    }

    /// A command without a device time is taken to end when it becomes ready.
    fn settle_untimed_commands(&mut self) {
        let run = &*self.run;
        self.ready_ends_ns = vec![0; run.commands.len()].into();
        let untimed = self.sorted_commands().filter(|&command| device_span(run, command).is_none());
        for command in untimed.collect::<Vec<_>>() {
            self.ready_ends_ns[command] = self.ready_ns(command).unwrap_or(0);
        }
    }
}

/// Each command's last edge from its queue. Those before it go to `others`.
fn usual_queue_edges(run: &Run, queues: &QueueOrders, others: &mut EdgesInto) -> UsualEdges {
    let mut usual = run.commands.map(|_| [Edge::NONE; 2]);
    queues.each_edge(run, |command, edge| {
        let displaced = std::mem::replace(&mut usual[command][0], edge);
        if displaced != Edge::NONE {
            others.push((command.into(), displaced));
        }
    });
    usual
}

/// Whether the call before this query was the same query, and did not see the event's end.
fn ends_polling(run: &Run, call: CallIndex) -> bool {
    let Some(previous) = call.0.checked_sub(1) else { return false };
    let previous = run.site(CallIndex(previous));
    let site = run.site(call);
    previous.thread == site.thread
        && previous.role == Role::Plain
        && previous.function == site.function
        // A command's start is asked for before its end. A poll by that query is refused until then.
        && (previous.result != 0 || &*site.function != "clGetEventProfilingInfo")
}
