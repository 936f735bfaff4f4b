//! A list of edges for each node, where most lists are empty and take two bits.

use std::ops::Range;

use super::edge::{Edge, Node};
use crate::base::table::TableIndex;

const GROUP_NODES: usize = 32;

#[derive(Clone, Copy, Default)]
struct Group {
    /// A bit for each node that has a list.
    members: u32,
    /// How many lists belong to earlier groups.
    first_list: u32,
}

#[derive(Default)]
pub(super) struct EdgeLists {
    groups: Vec<Group>,
    /// Where each list starts, and where the last one ends.
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl EdgeLists {
    /// `edges` lead to their nodes. Each list has them in reverse.
    pub fn new(node_count: usize, edges: &[(Node, Edge)]) -> Self {
        let mut groups = vec![Group::default(); node_count.div_ceil(GROUP_NODES)];
        for (node, _) in edges {
            groups[node.position() / GROUP_NODES].members |= 1 << (node.position() % GROUP_NODES);
        }
        let mut list_count = 0;
        for group in &mut groups {
            group.first_list = list_count;
            list_count += group.members.count_ones();
        }
        // A counting sort: each list is filled from its end, which leaves its start behind.
        let mut starts = vec![0; list_count as usize + 1];
        for list in edges.iter().filter_map(|&(node, _)| list_of(&groups, node)) {
            starts[list] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut sorted = vec![Edge::NONE; edges.len()];
        for &(node, edge) in edges {
            if let Some(list) = list_of(&groups, node) {
                starts[list] -= 1;
                sorted[starts[list] as usize] = edge;
            }
        }
        Self { groups, starts, edges: sorted }
    }

    #[inline(always)]
    pub fn of(&self, node: Node) -> &[Edge] {
        self.range(node).map_or(&[], |range| &self.edges[range])
    }

    pub fn of_mut(&mut self, node: Node) -> &mut [Edge] {
        let range = self.range(node).unwrap_or_default();
        &mut self.edges[range]
    }

    #[inline(always)]
    fn range(&self, node: Node) -> Option<Range<usize>> {
        let list = list_of(&self.groups, node)?;
        Some(self.starts[list] as usize..self.starts[list + 1] as usize)
    }
}

#[inline(always)]
fn list_of(groups: &[Group], node: Node) -> Option<usize> {
    let Group { members, first_list } = groups[node.position() / GROUP_NODES];
    let bit = 1 << (node.position() % GROUP_NODES);
    (members & bit != 0).then(|| (first_list + (members & (bit - 1)).count_ones()) as usize)
}
