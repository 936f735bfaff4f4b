//! How long enqueue calls and launches usually take on each device, measured from the trace.

use super::graph::Graph;
use super::window::Window;
use crate::base::hardware::{MAX_USUAL_LATENCY_NS, USUAL_LATENCY_NS};
use crate::base::sample::Sample;
use crate::base::table::{DeviceIndex, Table};
use crate::trace::catalog::Catalog;
use crate::trace::run::Run;

/// What an enqueue call and the start of a ready command take on a device when no data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Latency {
    pub call_ns: i64,
    pub start_ns: i64,
}

/// The times from which each device's [`Latency`] is taken.
pub(crate) struct Latencies(Table<DeviceIndex, Sample<Latency>>);

impl Latencies {
    pub fn new(catalog: &Catalog) -> Self {
        Self(catalog.devices.map(|_| Sample::default()))
    }

    pub fn add(&mut self, run: &Run, graph: &Graph, window: &Window) {
        let mut commands = run.commands.entries();
        for ids in run.command_ids.stretches() {
            for (id, (index, command)) in ids.zip(&mut commands) {
                if let Some(device) = run.operations[command.operation].device
                    && window.settles(index)
                {
                    self.0[device].offer(id, index);
                }
            }
        }
        for sample in self.0.iter_mut() {
            sample.measure(|command| Latency {
                call_ns: graph.call_overhead_ns(command),
                start_ns: graph.lag_ns(command),
            });
        }
    }

    /// The lower quartiles, since in a short run most commands may be the ones that moved data.
    pub fn usual(&self) -> Table<DeviceIndex, Latency> {
        self.0.map(|sample| {
            let usual_ns = |part: fn(&Latency) -> i64| {
                sample.lower_quartile(part).unwrap_or(USUAL_LATENCY_NS).min(MAX_USUAL_LATENCY_NS)
            };
            Latency {
                call_ns: usual_ns(|latency| latency.call_ns),
                start_ns: usual_ns(|latency| latency.start_ns),
            }
        })
    }
}
