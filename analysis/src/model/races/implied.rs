//! Keeps the order between the commands that a window hands on.
//!
//! Two of them may be ordered only through commands that are left behind. Without those, they would
//! seem to race, so each such path becomes one edge.

use std::cmp::Reverse;

use crate::base::marks::Marks;
use crate::base::table::CommandIndex;
use crate::model::graph::Link;
use crate::model::ordering::Ordered;
use crate::trace::run::Run;

/// The ids of an earlier and a later command for each such edge, or `None` past the budget.
pub(crate) fn implied_order(ordered: Ordered, kept_calls: &Marks) -> Option<Vec<(u64, u64)>> {
    let Ordered { run, graph, sequence, .. } = ordered;
    let known_ns = ordered.known_ns();
    // The commands that the host does not know to have ended, each after those before it.
    let mut open = sequence.to_vec();
    open.retain(|&command| known_ns[command] > run.span.end_ns);
    // The nearest kept ancestors of the commands that are left, as positions in `open`. Most
    // commands have the same ones as their predecessor, so the lists are shared.
    let mut lists = vec![Vec::<usize>::new()];
    let mut list_of = run.commands.map(|_| 0u32);
    let is_kept = |command: CommandIndex| kept_calls.has(run.commands[command].call);
    let mut edges = Vec::new();
    let mut sources = Vec::new();
    let mut work_left = run.work_budget();
    for (position, &command) in open.iter().enumerate() {
        // The next window finds the plain edges between two kept commands by itself.
        let is_lost =
            |link, earlier| link == Link::Implied || !is_kept(earlier) || !is_kept(command);
        sources.clear();
        for edge in graph.edges(command).filter(|edge| edge.link().orders_commands()) {
            if let Some(earlier) = graph.command(edge.from())
                && list_of[earlier] != 0
                && is_lost(edge.link(), earlier)
            {
                sources.push(list_of[earlier]);
            }
        }
        sources.dedup();
        if sources.len() > 1 {
            let mut all: Vec<_> =
                sources.iter().flat_map(|&list| &lists[list as usize]).copied().collect();
            work_left = work_left.checked_sub(all.len() as u64)?;
            keep_latest_of_each_queue(run, &open, &mut all);
            let same = sources.iter().copied().find(|&list| lists[list as usize] == all);
            sources[0] = same.unwrap_or_else(|| {
                lists.push(all);
                lists.len() as u32 - 1
            });
        }
        list_of[command] = sources.first().copied().unwrap_or(0);
        if is_kept(command) {
            let ancestors = &lists[list_of[command] as usize];
            work_left = work_left.checked_sub(ancestors.len() as u64)?;
            let id = run.id(command);
            edges.extend(ancestors.iter().map(|&ancestor| (run.id(open[ancestor]), id)));
            list_of[command] = lists.len() as u32;
            lists.push(vec![position]);
        }
    }
    Some(edges)
}

/// An in-order queue orders the rest by itself.
fn keep_latest_of_each_queue(run: &Run, open: &[CommandIndex], positions: &mut Vec<usize>) {
    let queue = |position: usize| run.operation(open[position]).queue;
    positions.sort_unstable_by_key(|&position| (queue(position), Reverse(position)));
    positions.dedup_by(|&mut earlier, &mut later| {
        let in_order = !run.catalog.queues[queue(later)].out_of_order;
        earlier == later || (in_order && queue(earlier) == queue(later))
    });
}
