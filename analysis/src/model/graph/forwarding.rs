//! Joins a program to the real devices behind a platform that schedules its commands, such as SOCL.
//!
//! The program's commands run nowhere, and the scheduler's threads enqueue the real ones. Nothing
//! in a trace ties the two together, so both ways are inferred from time alone: a real command follows
//! the latest submission or result before it, and a wait of the program's follows each device's last
//! command that ended during it.

use itertools::Itertools;

use super::edge::{Edge, Link, Node};
use super::steps::Phase;
use super::{Graph, device_span};
use crate::base::table::ProcessIndex;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TimedNode {
    time_ns: i64,
    node: Node,
}

fn last_before(sorted: &[TimedNode], time_ns: i64) -> Option<TimedNode> {
    sorted[..sorted.partition_point(|timed| timed.time_ns < time_ns)].last().copied()
}

impl Graph {
    pub(super) fn forwarding_edges(&self) -> Vec<(Node, Edge)> {
        let forwarding = self.run.catalog.queues.distinct().filter(|queue| queue.forwards);
        let processes = forwarding.map(|queue| queue.process).sorted().dedup();
        processes.flat_map(|process| self.forwarding_edges_of(process)).collect()
    }

    fn forwarding_edges_of(&self, process: ProcessIndex) -> Vec<(Node, Edge)> {
        let run = &*self.run;
        let thread_of = |node: Node| run.site(self.call(node)).thread;
        let mut causes = Vec::new();
        let mut program_threads = Vec::new();
        let mut real_enqueues = Vec::new();
        let mut returns = Vec::new();
        let mut device_ends = run.catalog.devices.map(|_| Vec::new());
        for (&step, node) in self.steps.iter().zip(self.step_nodes()) {
            if run.catalog.threads[thread_of(node)].process != process {
                continue;
            }
            if step.phase() == Phase::Return {
                returns.push(node);
                continue;
            }
            let Some(command) = step.command() else { continue };
            let operation = run.operation(command);
            if operation.forwarded {
                causes.push(TimedNode { time_ns: self.span(node).start_ns, node });
                program_threads.push(thread_of(node));
                continue;
            }
            real_enqueues.push(node);
            if let Some((device, ran)) = operation.device.zip(device_span(run, command)) {
                device_ends[device].push(TimedNode { time_ns: ran.end_ns, node: command.into() });
            }
        }
        program_threads.dedup();
        let mut device_ends = device_ends.items;
        device_ends.retain(|ends| !ends.is_empty());
        for ends in &mut device_ends {
            ends.sort_unstable();
            causes.extend_from_slice(ends);
        }
        causes.sort_unstable();

        let mut edges = Vec::new();
        for node in real_enqueues {
            if !program_threads.contains(&thread_of(node))
                && let Some(cause) = last_before(&causes, self.span(node).start_ns)
            {
                edges.push((node, Edge::new(cause.node, Link::Handoff)));
            }
        }
        for node in returns {
            let call = self.call(node);
            if !run.blocks(call) || !program_threads.contains(&thread_of(node)) {
                continue;
            }
            let wait = run.calls[call].span();
            for ended in device_ends.iter().filter_map(|ends| last_before(ends, wait.end_ns)) {
                if ended.time_ns > wait.start_ns {
                    edges.push((node, Edge::new(ended.node, Link::Waited)));
                }
            }
        }
        edges
    }
}
