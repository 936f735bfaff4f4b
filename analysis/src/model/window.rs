//! Which nodes of a graph belong to its window of time, and which to the windows around it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::graph::Node;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CommandIndex, TableIndex};

/// Where an analysis stands in its pass. A run that is analysed alone is a pass of one window.
#[derive(Default)]
pub(crate) struct Window {
    /// What the pass is about. The windows around it only give it its past and its future.
    pub range: Span,
    pub is_first: bool,
    pub is_last: bool,
    /// The nodes that earlier windows settled, and those that later ones will.
    pub past: Marks,
    pub future: Marks,
    /// The positions in the analysis's sequence of the commands that the host released here.
    pub released: Range<usize>,
    /// When the commands that had to await a user event were let go.
    pub held_until_ns: FxHashMap<CommandIndex, i64>,
    /// The nodes that the next window holds as past ones, each after its predecessors.
    pub handed_on: Vec<Node>,
}

impl Window {
    /// A command is its own node, so this takes either.
    #[inline]
    pub fn settles(&self, node: impl TableIndex) -> bool {
        !self.past.has(node) && !self.future.has(node)
    }
}
