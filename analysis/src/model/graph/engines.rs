//! The order that busy devices impose.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::edge::{Edge, Link, Node};
use crate::base::span::Span;
use crate::base::table::{DeviceIndex, ProcessIndex, QueueIndex};
use crate::model::by_start::ByStart;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Operation, Run};

/// A device's compute units, or its copy engine for one direction.
#[derive(PartialEq, Eq, Hash)]
struct Engine {
    process: ProcessIndex,
    /// `None` for the host's cores, which a large launch on any device that shares them fills.
    device: Option<DeviceIndex>,
    class: Class,
}

impl Engine {
    fn of(catalog: &Catalog, operation: &Operation) -> Option<Self> {
        let class = operation.class(Some(Span::new(0, i64::MAX)));
        if operation.forwarded || !matches!(class, Class::Kernel | Class::Transfer(_)) {
            return None;
        }
        let device = &catalog.devices[operation.device?];
        let fills_host = device.shares_cores
            && operation.launch.is_some_and(|launch| {
                launch.work_groups().unwrap_or(launch.work_items())
                    >= device.info.compute_units.into()
            });
        let engine_device = if fills_host { None } else { operation.device };
        Some(Self { process: device.process, device: engine_device, class })
    }
}

struct Usage {
    first_queue: QueueIndex,
    /// An engine that only one in-order queue feeds needs no edges: the queue has them.
    needs_edges: bool,
    commands: ByStart,
}

/// Edges from each command to the one that last left its engine free. They keep a replay from
/// overlapping what cannot overlap.
pub(super) fn busy_edges(run: &Run) -> Vec<(Node, Edge)> {
    let queues = &run.catalog.queues;
    let mut numbers = FxHashMap::default();
    let mut usages = Vec::new();
    let engine_numbers = run.operations.map(|operation| {
        let queue = operation.queue;
        let number = *numbers.entry(Engine::of(&run.catalog, operation)?).or_insert_with(|| {
            let commands = ByStart::default();
            usages.push(Usage { first_queue: queue, needs_edges: false, commands });
            usages.len() - 1
        });
        let usage = &mut usages[number];
        usage.needs_edges |= usage.first_queue != queue || queues[queue].out_of_order;
        Some(number)
    });
    if !usages.iter().any(|usage| usage.needs_edges) {
        return Vec::new();
    }
    for (index, command) in run.commands.entries() {
        if let Some(number) = engine_numbers[command.operation]
            && usages[number].needs_edges
            && command.class != Class::Other
            && command.measured_span().is_some()
        {
            usages[number].commands.push(run, index);
        }
    }
    let edges_of_engine = |usage: Usage| {
        let commands = usage.commands.into_sorted(run);
        let mut edges = Vec::with_capacity(commands.len());
        for &[earlier, later] in commands.array_windows() {
            let queue = run.operation(later).queue;
            let is_implied = queue == run.operation(earlier).queue && !queues[queue].out_of_order;
            if !is_implied && run.commands[earlier].end_ns <= run.commands[later].start_ns {
                edges.push((Node::from(later), Edge::new(earlier, Link::Busy)));
            }
        }
        edges
    };
    usages.into_par_iter().map(edges_of_engine).collect::<Vec<_>>().concat()
}
