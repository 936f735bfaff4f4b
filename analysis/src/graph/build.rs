//! Collects the edges, and sorts the nodes so that each follows its predecessors.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::*;
use crate::Role;

impl Graph {
    pub fn of(run: &Arc<Run>, queues: &QueueOrders) -> Self {
        let throttled = queues.throttled(run);
        let (steps, threads) = steps::host_steps(run, |command| throttled.contains_key(&command));
        let mut graph = Self {
            commands: run.commands.len() as u32,
            steps,
            first_edges: Vec::new(),
            edges: Vec::new(),
            order: Vec::new(),
            ready_ends_ns: Table::default(),
            last_ns: 0,
            run: run.clone(),
        };
        let nodes = run.commands.len() + graph.steps.len();
        let sources = EdgeSources { throttled, ..EdgeSources::new(run, &graph, queues, threads) };
        // Counting first and filling second needs no list of all edges on the side.
        let mut first_edges = vec![0u32; nodes + 1];
        sources.each(&mut |node, _| first_edges[node.position()] += 1);
        let mut total = 0;
        for count in &mut first_edges {
            total += *count;
            *count = total;
        }
        let mut edges = vec![Edge::default(); total as usize];
        sources.each(&mut |node, edge| {
            first_edges[node.position()] -= 1;
            edges[first_edges[node.position()] as usize] = edge;
        });
        drop(sources);
        (graph.first_edges, graph.edges) = (first_edges, edges);
        graph.sort(nodes);
        graph.settle_ends(run);
        graph
    }

    fn step_node(&self, position: usize) -> Node {
        Node(self.commands + position as u32)
    }

    /// A depth-first search. An edge that closes a cycle, as in a deadlock on a user event or from
    /// a wrong guess, is turned into one that holds nothing back.
    fn sort(&mut self, nodes: usize) {
        #[derive(Clone, Copy, PartialEq)]
        enum Mark {
            New,
            Open,
            Placed,
        }
        let mut marks = Table::<Node, _>::from(vec![Mark::New; nodes]);
        let mut stack = Vec::new();
        self.order.reserve(nodes);
        // Taking each command right after its call keeps the search shallow and the order local.
        let first_step = self.commands;
        let after_calls = self.steps.iter().zip(first_step..).flat_map(|(step, node)| {
            let command = step.command().filter(|_| step.phase() == Phase::Whole).map(Node::from);
            [Node(node)].into_iter().chain(command)
        });
        // A command whose call is two steps is reached through what waits for it, if anything does.
        for root in after_calls.chain((0..first_step).map(Node)) {
            if marks[root] == Mark::New {
                marks[root] = Mark::Open;
                stack.push((root, self.first_edges[root.position()]));
            }
            while let Some((node, next)) = stack.last_mut() {
                if *next == self.first_edges[node.position() + 1] {
                    marks[*node] = Mark::Placed;
                    self.order.push(*node);
                    stack.pop();
                    continue;
                }
                let edge = &mut self.edges[*next as usize];
                *next += 1;
                let from = edge.from();
                match marks[from] {
                    Mark::Placed => {}
                    Mark::Open => *edge = Edge::new(from, Link::Learned),
                    Mark::New => {
                        marks[from] = Mark::Open;
                        stack.push((from, self.first_edges[from.position()]));
                    }
                }
            }
        }
    }

    fn settle_ends(&mut self, run: &Run) {
        if run.commands.indexes().any(|command| own_span(run, command).is_none()) {
            self.ready_ends_ns = run.commands.map(|_| 0);
            for &node in &self.order {
                if let Some(command) =
                    self.command(node).filter(|&command| own_span(run, command).is_none())
                {
                    self.ready_ends_ns[command] = self.ready_ns(node).unwrap_or(0);
                }
            }
        }
        self.last_ns = self.nodes().map(|node| self.end_ns(node)).max().unwrap_or(0);
    }
}

struct EdgeSources<'a> {
    run: &'a Run,
    graph: &'a Graph,
    queues: &'a QueueOrders,
    threads: Vec<Range<usize>>,
    setters: Table<UserEventIndex, Option<Node>>,
    finishes: Vec<(QueueIndex, i64, Node)>,
    inferred: Vec<(Node, Edge)>,
    throttled: FxHashMap<CommandIndex, CommandIndex>,
}

impl<'a> EdgeSources<'a> {
    fn new(
        run: &'a Run,
        graph: &'a Graph,
        queues: &'a QueueOrders,
        threads: Vec<Range<usize>>,
    ) -> Self {
        let mut setters = run.catalog.user_events.map(|_| None);
        let mut finishes = Vec::new();
        for (position, step) in
            graph.steps.iter().enumerate().filter(|(_, s)| s.command().is_none())
        {
            let (call, node) = (step.call(run), graph.step_node(position));
            match (run.site(call), step.phase()) {
                (site, _) if site.result != 0 => {}
                (crate::Site { role: Role::SetUserEvent { .. }, .. }, Phase::Enter) => {
                    for event in run.events(call).iter().filter_map(|event| event.user_event()) {
                        setters[event].get_or_insert(node);
                    }
                }
                (&crate::Site { role: Role::Finish(queue), .. }, Phase::Return) => {
                    finishes.push((queue, run.calls[call].begin_ns, node));
                }
                _ => {}
            }
        }
        finishes.sort_by_key(|&(_, begin_ns, _)| begin_ns);
        let mut inferred = queues::busy_edges(run);
        inferred.extend(handoffs::handoffs(run, &graph.steps, &threads).into_iter().map(
            |(to, from)| (graph.step_node(to), Edge::new(graph.step_node(from), Link::Handoff)),
        ));
        Self {
            run,
            graph,
            queues,
            threads,
            setters,
            finishes,
            inferred,
            throttled: FxHashMap::default(),
        }
    }

    /// Of two predecessors that end together, the one given later counts as binding.
    fn each(&self, add: &mut impl FnMut(Node, Edge)) {
        self.inferred.iter().for_each(|&(node, edge)| add(node, edge));
        for thread in &self.threads {
            for position in thread.clone() {
                let node = self.graph.step_node(position);
                if position > thread.start {
                    add(node, Edge::new(self.graph.step_node(position - 1), Link::Program));
                }
                self.step_edges(node, self.graph.steps[position], add);
            }
        }
        self.queues.edges(self.run, add);
        self.queues.finish_edges(self.run, &self.finishes, add);
    }

    fn step_edges(&self, node: Node, step: Step, add: &mut impl FnMut(Node, Edge)) {
        let (run, call) = (self.run, step.call(self.run));
        let (to, link) = match (step.command(), step.phase()) {
            (Some(command), Phase::Return) => {
                if run.operation(command).blocking {
                    add(node, Edge::new(command, Link::Waited));
                } else if steps::ran_inside(run, command) {
                    add(node, Edge::new(command, Link::Inside));
                } else if let Some(&earlier) = self.throttled.get(&command) {
                    add(node, Edge::new(earlier, Link::Inside));
                }
                return;
            }
            (Some(command), _) => {
                add(command.into(), Edge::new(node, Link::Issue));
                (command.into(), Link::WaitList)
            }
            (None, phase) => match (run.site(call).role, phase) {
                (Role::Wait, Phase::Return) | (Role::Callback, Phase::Enter) => {
                    (node, Link::Waited)
                }
                (Role::SawEnd, _) if self.polls(call) => (node, Link::Waited),
                (Role::SawEnd, _) => (node, Link::Learned),
                _ => return,
            },
        };
        for event in run.events(call) {
            if let Some(command) = event.command_id().and_then(|id| run.command_with_id(id)) {
                add(to, Edge::new(command, link));
            } else if let Some(setter) = event.user_event().and_then(|event| self.setters[event]) {
                add(
                    to,
                    Edge::new(setter, if link == Link::Learned { link } else { Link::UserEvent }),
                );
            }
        }
    }

    /// Whether the same query had just come back empty-handed.
    fn polls(&self, call: CallIndex) -> bool {
        let (run, site) = (self.run, self.run.site(call));
        call.0.checked_sub(1).map(CallIndex).is_some_and(|previous| {
            let asked = run.site(previous);
            (asked.thread, asked.role) == (site.thread, Role::Plain)
                && asked.function == site.function
        })
    }
}
