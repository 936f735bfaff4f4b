//! Sorts the nodes so that each follows its predecessors.

use std::ops::Range;

use super::Graph;
use super::edge::{Edge, Link, Node};
use super::steps::Phase;
use crate::base::table::{Table, TableIndex};

/// Stretches of consecutive nodes, each a first node and how many follow it, in four bytes.
pub(super) struct Order(Vec<u32>);

impl Order {
    const MAX_FOLLOWERS: u32 = 15;

    fn stretch(packed: u32) -> Range<usize> {
        let first = (packed >> 4) as usize;
        first..first + 1 + (packed & Self::MAX_FOLLOWERS) as usize
    }

    #[inline(always)]
    fn push(&mut self, node: Node) {
        let has_room = |last: u32| last & Self::MAX_FOLLOWERS < Self::MAX_FOLLOWERS;
        match self.0.last_mut() {
            Some(last) if Self::stretch(*last).end == node.position() && has_room(*last) => {
                *last += 1;
            }
            _ => self.0.push((node.position() as u32) << 4),
        }
    }

    pub fn stretches(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.0.iter().map(|&packed| Self::stretch(packed))
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> {
        self.stretches().flatten().map(Node::new)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Placed,
}

/// An edge, by the node that it leads to and its place among that node's edges.
struct EdgePlace {
    node: Node,
    place: usize,
}

/// A depth-first search.
struct Search<'a> {
    graph: &'a Graph,
    order: Order,
    marks: Table<Node, Mark>,
    /// The next edge of each open node.
    stack: Vec<EdgePlace>,
    /// The edges that close a cycle.
    back_edges: Vec<EdgePlace>,
}

impl Graph {
    pub(super) fn order(&self) -> &Order {
        self.order.get_or_init(|| Search::through(self).order)
    }

    /// An edge that closes a cycle, as in a deadlock on a user event or from a wrong guess, is turned
    /// into one that holds nothing back.
    pub(super) fn break_cycles(&mut self) {
        let Search { order, back_edges, .. } = Search::through(self);
        self.order = order.into();
        for EdgePlace { node, place } in back_edges {
            self.loosen(node, place);
        }
    }

    /// Keeps the edge at `place` from holding `node` back.
    fn loosen(&mut self, node: Node, place: usize) {
        let loosen = |edge: &mut Edge| *edge = Edge::new(edge.from(), Link::Learned);
        let middle = self.other_edges.of_mut(node);
        if let Some(edge) = place.checked_sub(1).and_then(|at| middle.get_mut(at)) {
            return loosen(edge);
        }
        let end = usize::from(place > 0);
        match self.command(node) {
            Some(command) => loosen(&mut self.usual_edges[command][end]),
            None => self.steps[node.position() - self.usual_edges.len()].drop_edge(end),
        }
    }
}

impl<'a> Search<'a> {
    fn through(graph: &'a Graph) -> Self {
        let mut search = Self {
            graph,
            order: Order(Vec::with_capacity(graph.node_count())),
            marks: vec![Mark::New; graph.node_count()].into(),
            stack: Vec::new(),
            back_edges: Vec::new(),
        };
        // Taking each command right after its call keeps the search shallow and the order local.
        for (step, node) in graph.steps.iter().zip(graph.step_nodes()) {
            match step.command() {
                Some(command) if step.phase() == Phase::Whole => {
                    search.place(node);
                    search.place(command.into());
                }
                Some(command) if step.link_from_command().is_some() => {
                    search.place_if_free(command.into());
                    search.place(node);
                }
                _ => search.place(node),
            }
        }
        // A command whose call is two steps is reached through what waits for it, if anything does.
        for command in graph.run.commands.indexes() {
            search.place(command.into());
        }
        search
    }

    /// Whether the node is placed now: most need no search.
    #[inline(always)]
    fn place_if_free(&mut self, node: Node) -> bool {
        if self.marks[node] == Mark::Placed {
            return true;
        }
        let is_placed = |edge: Edge| self.marks[edge.from()] == Mark::Placed;
        let (first, middle, last) = self.graph.edge_parts(node);
        let is_free = first.is_none_or(is_placed)
            && last.is_none_or(is_placed)
            && middle.iter().copied().all(is_placed);
        if is_free {
            self.marks[node] = Mark::Placed;
            self.order.push(node);
        }
        is_free
    }

    #[inline(always)]
    fn place(&mut self, root: Node) {
        if !self.place_if_free(root) {
            self.descend(root);
        }
    }

    fn descend(&mut self, root: Node) {
        self.marks[root] = Mark::Open;
        self.stack.push(EdgePlace { node: root, place: 0 });
        while let Some(next) = self.stack.last_mut() {
            let EdgePlace { node, place } = *next;
            next.place += 1;
            let (first, middle, last) = self.graph.edge_parts(node);
            let edge = match place.checked_sub(1) {
                None => first,
                Some(at) if at < middle.len() => Some(middle[at]),
                Some(at) if at == middle.len() => last,
                Some(_) => {
                    self.marks[node] = Mark::Placed;
                    self.order.push(node);
                    self.stack.pop();
                    None
                }
            };
            let Some(from) = edge.map(Edge::from) else { continue };
            match self.marks[from] {
                Mark::Placed => {}
                Mark::Open => self.back_edges.push(EdgePlace { node, place }),
                Mark::New => {
                    self.marks[from] = Mark::Open;
                    self.stack.push(EdgePlace { node: from, place: 0 });
                }
            }
        }
    }
}
