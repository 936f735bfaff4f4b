//! The chain of work that set the length of the run.
//!
//! The path runs back from the node that ended last, always to the predecessor that ended last.
//! Going forwards through windows, nobody knows yet which node it will pass. Each window therefore
//! sums the path behind every node that it hands on, and the last window picks one of those sums.

use std::ops::{Add, Sub};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::graph::{Edge, Graph, Link, Node, NodeId, Phase};
use super::hardware::event_cost_ns;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::*;
use crate::trace::run::{Class, Outcome, Run};

/// The four parts add up to the run's span.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PathSplit {
    pub kernel_ns: i64,
    /// Inferred transfers included.
    pub transfer_ns: i64,
    /// The program's own code, and OpenCL calls that wait for no command.
    pub host_ns: i64,
    /// Launch latency, waking up, fills and mappings, and commands with no device time.
    pub other_ns: i64,
}

impl std::ops::AddAssign for PathSplit {
    fn add_assign(&mut self, more: Self) {
        self.kernel_ns += more.kernel_ns;
        self.transfer_ns += more.transfer_ns;
        self.host_ns += more.host_ns;
        self.other_ns += more.other_ns;
    }
}

#[derive(Clone, Copy)]
enum Part {
    Kernel,
    Transfer,
    Host,
    Other,
    /// What timing the path's commands cost. It lies within the other parts.
    Tracing,
}

/// The time that a stretch of path has within the range, by [`Part`].
#[derive(Clone, Copy, Default, PartialEq)]
struct Sums([i64; 5]);

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|part| self.0[part] + other.0[part]))
    }
}

impl Sub for Sums {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|part| self.0[part] - other.0[part]))
    }
}

/// The path through the consecutive windows of a pass, from the first of its range on.
#[derive(Default)]
pub(crate) struct CriticalPath {
    /// The path behind each node that the last window handed on, up to that window's end.
    behind: FxHashMap<NodeId, Sums>,
    sums: Sums,
    /// The pass ended before the trace did, and how the trace goes on could change the sums.
    pub depends_on_whole_trace: bool,
}

impl CriticalPath {
    pub fn add(&mut self, analysis: &Analysis) {
        let (run, graph, window) = (&*analysis.run, &analysis.graph, &analysis.window);
        let mut walker = Walker {
            analysis,
            behind: &self.behind,
            event_costs_ns: run.operations.map(|own| event_cost_ns(&run.catalog, own.queue)),
            shortcuts: FxHashMap::default(),
            has_shortcut: Marks::default(),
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

    pub fn split(&self) -> PathSplit {
        let [kernel_ns, transfer_ns, host_ns, other_ns, _] = self.sums.0;
        PathSplit { kernel_ns, transfer_ns, host_ns, other_ns }
    }

    /// An event costs the driver time, which lengthens the run where the command or its call is on
    /// the path.
    pub fn tracing_cost_ns(&self) -> i64 {
        self.sums.0[Part::Tracing as usize]
    }
}

/// Walks back through time, and gives each stretch of the range to exactly one part.
struct Walk {
    sums: Sums,
    at_ns: i64,
    range: Span,
}

impl Walk {
    #[inline(always)]
    fn back_to(&mut self, time_ns: i64, part: Part) {
        let time_ns = time_ns.min(self.at_ns);
        self.sums.0[part as usize] += Span::new(time_ns, self.at_ns).clip(self.range).duration_ns();
        self.at_ns = time_ns;
    }

    #[inline(always)]
    fn back_through(&mut self, inferred: Option<Span>, time_ns: i64, part: Part) {
        if let Some(inferred) = inferred {
            self.back_to(inferred.end_ns.max(time_ns), part);
            self.back_to(inferred.start_ns.max(time_ns), Part::Transfer);
        }
        self.back_to(time_ns, part);
    }
}

/// Makes many walks through one window. They soon join, so each leaves shortcuts for the next.
struct Walker<'a> {
    analysis: &'a Analysis,
    behind: &'a FxHashMap<NodeId, Sums>,
    event_costs_ns: Table<OperationIndex, i64>,
    /// The rest of a walk that reaches a node at a time.
    shortcuts: FxHashMap<(Node, i64), Sums>,
    has_shortcut: Marks,
}

impl Walker<'_> {
    const NODES_BETWEEN_SHORTCUTS: usize = 256;

    /// The sums of the path that runs back from `node`, before `until_ns`.
    fn walk(&mut self, mut next: Option<Node>, until_ns: i64) -> Sums {
        let window = &self.analysis.window;
        let mut walk = Walk { sums: Sums::default(), at_ns: until_ns, range: window.range };
        let leaves_shortcuts = !window.is_last || !window.future.is_empty();
        let (mut passed, mut nodes) = (Vec::new(), 0);
        while let Some(node) = next {
            if self.has_shortcut.has(node)
                && let Some(&rest) = self.shortcuts.get(&(node, walk.at_ns))
            {
                (walk.sums, walk.at_ns) = (walk.sums + rest, window.range.start_ns);
                break;
            }
            if leaves_shortcuts && nodes % Self::NODES_BETWEEN_SHORTCUTS == 0 {
                passed.push((node, walk.at_ns, walk.sums));
            }
            nodes += 1;
            next = match window.past.has(node) {
                true => self.finish_at_past(&mut walk, node),
                false => self.pass(&mut walk, node),
            };
        }
        walk.back_to(window.range.start_ns, Part::Host);
        for (node, at_ns, before) in passed {
            self.has_shortcut.add(node);
            self.shortcuts.insert((node, at_ns), walk.sums - before);
        }
        walk.sums
    }

    /// Takes the walk through a node and its lag. Returns the node that held it back.
    #[inline(always)]
    fn pass(&self, walk: &mut Walk, node: Node) -> Option<Node> {
        let (run, graph) = (&*self.analysis.run, &self.analysis.graph);
        let start_ns = graph.span(node).start_ns;
        let (binding, ready_ns) = graph.binding_edge(node).unzip();
        let ready_ns = ready_ns.unwrap_or(start_ns);
        self.pass_own_time(walk, node, start_ns);
        if let Some(step) = graph.step(node) {
            if let Some(command) = step.command().filter(|_| step.phase() != Phase::Return) {
                self.add_tracing_cost(walk, command, start_ns, 0, false);
            }
            let waited =
                step.phase() != Phase::Whole && waited_for_device(run, graph, node, binding);
            walk.back_to(ready_ns, if waited { Part::Other } else { Part::Host });
        } else if let Some(command) = graph.command(node) {
            let call_is_next = binding.is_some_and(|edge| edge.link() == Link::Issue);
            self.add_tracing_cost(
                walk,
                command,
                start_ns,
                (start_ns - ready_ns).max(0),
                call_is_next,
            );
            walk.back_through(self.inferred(Some(command), false), ready_ns, Part::Other);
        }
        binding.map(Edge::from)
    }

    /// An event cannot have cost more than the call and the launch's lag took. Where the walk goes
    /// on to the call, that adds its own part.
    #[inline(always)]
    fn add_tracing_cost(
        &self,
        walk: &mut Walk,
        command: CommandIndex,
        at_ns: i64,
        lag_ns: i64,
        call_is_next: bool,
    ) {
        let (run, own) = (&*self.analysis.run, &self.analysis.run.commands[command]);
        let cost_ns = self.event_costs_ns[own.operation];
        if cost_ns > 0 && own.outcome == Outcome::Timed && run.falls_in(walk.range, at_ns) {
            let call_ns = self.analysis.graph.own_call_ns(command);
            let counted_ns = if call_is_next { call_ns.min(cost_ns) } else { 0 };
            walk.sums.0[Part::Tracing as usize] += (call_ns + lag_ns).min(cost_ns) - counted_ns;
        }
    }

    /// Takes the walk back to a node's end, and on through the node to `until_ns`.
    #[inline(always)]
    fn pass_own_time(&self, walk: &mut Walk, node: Node, until_ns: i64) {
        let graph = &self.analysis.graph;
        walk.back_to(graph.end_ns(node), Part::Host);
        let inferred = self.inferred(graph.step(node).and_then(|step| step.command()), true);
        walk.back_through(inferred, until_ns, self.part_of(node));
    }

    /// Ends the walk with what an earlier window summed behind the node.
    fn finish_at_past(&self, walk: &mut Walk, node: Node) -> Option<Node> {
        let (run, graph) = (&*self.analysis.run, &self.analysis.graph);
        let summed_until_ns = graph.end_ns(node).min(run.span.start_ns);
        self.pass_own_time(walk, node, summed_until_ns);
        let &behind = self.behind.get(&graph.id(node))?;
        // Where clocks disagree, the node's successor has already taken some of its time.
        let twice = Span::new(walk.at_ns, summed_until_ns).clip(walk.range);
        walk.sums = walk.sums + behind;
        walk.sums.0[self.part_of(node) as usize] -= twice.duration_ns();
        walk.at_ns = walk.range.start_ns;
        None
    }

    #[inline(always)]
    fn part_of(&self, node: Node) -> Part {
        match self.analysis.graph.command(node).map(|command| self.analysis.run.class(command)) {
            None => Part::Host,
            Some(Class::Kernel) => Part::Kernel,
            Some(Class::Transfer(_)) => Part::Transfer,
            Some(Class::Other | Class::Ordering) => Part::Other,
        }
    }

    /// When the driver moved data for a command: in its call, or before its start.
    #[inline(always)]
    fn inferred(&self, command: Option<CommandIndex>, in_call: bool) -> Option<Span> {
        let residency = &self.analysis.residency;
        let transfers =
            residency.transfers_for(command.filter(|_| !residency.transfers.is_empty())?);
        transfers.iter().filter(|own| own.in_call == in_call).map(|own| own.span).reduce(Span::hull)
    }
}

/// Whether a step's lag was spent waking up from a command, or on one of unknown length.
fn waited_for_device(run: &Run, graph: &Graph, node: Node, binding: Option<Edge>) -> bool {
    let on_command = |link| matches!(link, Link::Waited | Link::Inside);
    binding.is_some_and(|edge| on_command(edge.link()))
        || graph.has_untimed()
            && graph.edges(node).any(|edge| {
                let untimed = |command: CommandIndex| run.commands[command].span().is_none();
                on_command(edge.link()) && graph.command(edge.from()).is_some_and(untimed)
            })
}
