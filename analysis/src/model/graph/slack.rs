//! Runs the graph backwards, to find how much each command could be delayed.

use super::Graph;
use super::edge::Node;
use crate::base::table::{CommandIndex, Table};

impl Graph {
    /// How much later each command could have ended without the run ending later.
    pub fn slacks_ns(&self) -> Table<CommandIndex, i64> {
        let mut slacks_ns: Table<Node, _> =
            self.nodes().map(|node| self.last_ns - self.end_ns(node)).collect();
        for node in self.sorted_nodes().rev() {
            let start_ns = self.span(node).start_ns;
            let lag_ns = self.lag_ns(node);
            self.each_holding_edge(node, |edge, ended_ns| {
                let since_ns = start_ns - ended_ns;
                let free_ns = (since_ns - lag_ns).max(0);
                slacks_ns[edge.from()] = slacks_ns[edge.from()].min(slacks_ns[node] + free_ns);
            });
        }
        slacks_ns.iter().take(self.run.commands.len()).copied().collect()
    }
}
