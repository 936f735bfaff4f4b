//! Devices that share no data are held in turn by an event, or by the threads that feed them.

use std::ops::Range;

use clscope_format::{AccessMode, CommandKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::*;
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::model::graph::{Link, Node};
use crate::model::replay::Cut;

/// With more host arrays than this, it is not worked out whether devices share one.
const MAX_HOST_RANGES: usize = 512;

#[derive(Default)]
struct Use {
    devices: Marks,
    is_written: bool,
}

#[derive(Default)]
pub(super) struct Ties {
    memories: FxHashMap<MemoryIndex, Use>,
    /// The host memory that each device's commands fill, and that they send.
    host_ranges: [FxHashSet<(DeviceIndex, Range<u64>)>; 2],
    /// The first wait, of those with a source line if any has one, and a sentence about it.
    example: Option<((bool, i64), String, Link)>,
}

/// What held a node back, where that is a kernel on another device, or another thread.
fn tie(context: &Context, node: Node) -> Option<(Link, Node)> {
    let Context { graph, .. } = *context;
    if !graph.edges(node).any(|own| matches!(own.link(), Link::WaitList | Link::Handoff)) {
        return None;
    }
    let (edge, _) = graph.binding_edge(node)?;
    let device = |node| context.kernel_device(graph.command(node)?);
    let is_tie = match edge.link() {
        Link::WaitList => {
            device(node).zip(device(edge.from())).is_some_and(|(own, other)| own != other)
        }
        link => link == Link::Handoff && graph.edges(node).any(|own| own.link() == Link::Program),
    };
    (is_tie && context.looping.contains(graph.span(node).start_ns))
        .then_some((edge.link(), edge.from()))
}

impl Ties {
    pub fn observe(&mut self, context: &Context) {
        let Context { run, graph, .. } = *context;
        let in_loop = |&own: &CommandIndex| {
            context.is_new(own) && context.looping.contains(run.counts_at_ns(own))
        };
        let operations: Marks =
            run.commands.indexes().filter(in_loop).map(|own| run.commands[own].operation).collect();
        for operation in operations.iter().map(|own: OperationIndex| &run.operations[own]) {
            let Some(device) = operation.device else { continue };
            for access in &operation.accesses {
                let own = self.memories.entry(access.root).or_default();
                own.devices.add(device);
                own.is_written |= access.mode != AccessMode::Read;
            }
            let ranges = &mut self.host_ranges
                [usize::from(matches!(operation.kind, CommandKind::Write | CommandKind::Unmap))];
            ranges.extend(
                operation
                    .host_range()
                    .filter(|_| ranges.len() <= MAX_HOST_RANGES)
                    .map(|own| (device, own)),
            );
        }
        // Once shared, always shared.
        if self.share_data() {
            return;
        }
        for node in graph.sorted_nodes().filter(|&node| context.analysis.window.settles(node)) {
            let Some((link, other)) = tie(context, node) else { continue };
            let (call, waited) = (graph.call(node), graph.call(other));
            let rank = (run.site(call).stack.is_some(), -graph.span(node).start_ns);
            if self.example.as_ref().is_none_or(|own| rank > own.0) {
                let sentence = match (graph.command(node), graph.command(other)) {
                    (Some(own), Some(other)) => format!(
                        "{} waits for the event of {}, on another device",
                        run.phrase(own),
                        run.phrase(other)
                    ),
                    _ => format!(
                        "a thread pauses before {} until another has returned from {}, as behind a lock (inferred)",
                        run.call_phrase(call),
                        run.call_phrase(waited)
                    ),
                };
                self.example = Some((rank, sentence, link));
            }
        }
    }

    pub fn share_data(&self) -> bool {
        let [filled, sent] = &self.host_ranges;
        let passes = |(from, filled): &(DeviceIndex, Range<u64>)| {
            sent.iter()
                .any(|(to, sent)| to != from && sent.start < filled.end && filled.start < sent.end)
        };
        self.memories
            .values()
            .any(|own| own.is_written && own.devices.iter::<DeviceIndex>().nth(1).is_some())
            || filled.len().max(sent.len()) > MAX_HOST_RANGES
            || filled.iter().any(passes)
    }

    pub fn candidate(self) -> Option<Candidate> {
        let (_, sentence, link) = self.example.as_ref().filter(|_| !self.share_data())?;
        let message = format!(
            "The devices run one after the other, though none uses memory that another writes: {sentence}."
        );
        let (certainty, fix) = match link {
            Link::WaitList => (
                Certainty::Likely,
                "If the kernels share nothing but their arguments, leave that event out of the wait list, and call clFlush on each queue before you wait for any.",
            ),
            _ => (
                Certainty::Possible,
                "If the threads pass each other no data, do not hold a lock while one waits for its device. OpenCL calls need none, as long as each thread has its own kernel objects.",
            ),
        };
        Some(Candidate::citing(
            move |_| {
                Some(Description::new(Weight::BySaving, message.clone(), fix)?.with(certainty))
            },
            |context| {
                let (mut calls, mut commands) = (Marks::default(), Marks::default());
                for node in
                    context.graph.sorted_nodes().filter(|&node| tie(context, node).is_some())
                {
                    calls.add(context.graph.call(node));
                    context.graph.command(node).into_iter().for_each(|own| commands.add(own));
                }
                Selection::changing(commands, move |call, _| Cut {
                    unties: calls.has(call),
                    ..Cut::default()
                })
            },
        ))
    }
}
