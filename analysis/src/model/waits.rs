//! What each wait of the host waited for, and what it protects.

use std::ops::Range;

use super::analysis::Analysis;
use super::graph::{Link, Node, Phase};
use crate::base::table::{CallIndex, CommandIndex, Table};
use crate::trace::run::Role;

/// A call through which the host learned that commands had ended: `clFinish`, `clWaitForEvents`, a
/// blocking command, a poll that succeeded, or a callback.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    pub call: CallIndex,
    /// The node at which the host knew.
    pub node: Node,
    /// The command that the call itself enqueued.
    pub command: Option<CommandIndex>,
    /// Of the commands that it names, the one that ended last.
    pub last: CommandIndex,
    /// Its part of [`Waits::covered`].
    covered: Range<usize>,
}

pub(crate) struct Waits {
    /// In the order of their calls. A wait that names no loaded command is left out.
    pub all: Vec<Wait>,
    /// The position in `all` of each call that is a wait.
    positions: Table<CallIndex, Option<u32>>,
    covered: Vec<CommandIndex>,
    /// The position in `all` of the first wait that told the host of each command's end.
    covering: Table<CommandIndex, Option<u32>>,
}

impl Waits {
    pub fn of(analysis: &Analysis) -> Self {
        let (run, graph) = (&*analysis.run, &analysis.graph);
        let named_commands = |node: Node| {
            let edges = graph.edges(node);
            let edges = edges.filter(|edge| matches!(edge.link(), Link::Waited | Link::Learned));
            edges.filter_map(|edge| graph.command(edge.from()))
        };
        let waits = graph.step_nodes().filter_map(|node| {
            let last = named_commands(node).max_by_key(|&named| (graph.end_ns(named), named))?;
            let step = graph.step(node)?;
            let call = step.call(run);
            let learns_here = step.phase() == Phase::Return
                || matches!(run.site(call).role, Role::SawEnd | Role::Callback);
            learns_here.then_some(Wait { call, node, command: step.command(), last, covered: 0..0 })
        });
        let mut all = Vec::from_iter(waits);
        all.sort_by_key(|wait| wait.call);
        let mut by_time = Vec::from_iter(0..all.len());
        by_time.sort_by_key(|&position| graph.end_ns(all[position].node));
        let mut covering = run.commands.map(|_| None);
        let mut covered = Vec::new();
        let mut unvisited = Vec::new();
        let mut positions = run.calls.map(|_| None);
        for position in by_time {
            positions[all[position].call] = Some(position as u32);
            let first = covered.len();
            unvisited.extend(named_commands(all[position].node));
            while let Some(command) = unvisited.pop() {
                if covering[command].is_none() {
                    covering[command] = Some(position as u32);
                    covered.push(command);
                    unvisited.extend(graph.ordered_before(command));
                }
            }
            all[position].covered = first..covered.len();
        }
        Self { all, positions, covered, covering }
    }

    /// The commands whose end this wait was the first to tell the host. Their host memory and their
    /// results are what it protects.
    pub fn covered(&self, wait: &Wait) -> &[CommandIndex] {
        &self.covered[wait.covered.clone()]
    }

    pub fn of_call(&self, call: CallIndex) -> Option<&Wait> {
        self.positions[call].map(|position| &self.all[position as usize])
    }

    /// The first wait that told the host of a command's end.
    pub fn covering(&self, command: CommandIndex) -> Option<&Wait> {
        self.covering[command].map(|position| &self.all[position as usize])
    }
}
