//! Large transfers from unpinned host memory on a device with its own memory.
//!
//! It can be wrong about the gain where the trace has no pinned transfer to measure it by.

use std::sync::Arc;

use super::*;
use crate::base::hardware::SLOWEST_STAGING_BYTES_PER_NS;
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::base::units;
use crate::model::graph::Graph;
use crate::model::hardware::{Latency, Rate, Source, large_transfer_is_pinned};
use crate::model::replay::{Change, Cut};
use crate::trace::run::{Class, Direction, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "pageable-transfer",
    title: "transfers from pageable memory",
    new: |catalog| Box::new(PageableUse::new(catalog)),
};

/// A transfer within this factor of the pinned rate is fast enough.
const CLOSE_ENOUGH: f64 = 1.25;
const WAYS: [Direction; 2] = [Direction::HostToDevice, Direction::DeviceToHost];

/// The large transfers from pageable memory that no earlier finding removes.
fn pageable(context: &Context) -> impl Iterator<Item = Transfer> {
    context.transfers(|transfer| {
        large_transfer_is_pinned(context.run.operation(transfer.command)) == Some(false)
            && context.catalog.own_memory(transfer.device).is_some()
    })
}

/// Whether each device has such transfers, each of the [`WAYS`].
pub(super) struct PageableUse(Table<DeviceIndex, [bool; 2]>);

impl PageableUse {
    pub fn new(catalog: &Catalog) -> Self {
        Self(catalog.devices.map(|_| [false; 2]))
    }

    /// `None` where no transfer would gain.
    pub fn pinned_rates(&self, Overall { hardware, .. }: &Overall) -> Option<Arc<PinnedRates>> {
        let rates = self.0.entries().map(|(device, used)| {
            WAYS.map(|way| {
                let pageable =
                    hardware.pageable_rate(device, way).filter(|_| used[way as usize])?;
                let best = hardware.link_rate(device, way);
                (best.bytes_per_second > pageable.bytes_per_second * CLOSE_ENOUGH).then_some(best)
            })
        });
        let all = PinnedRates { rates: rates.collect(), latencies: hardware.latencies() };
        all.least_sure().map(|_| Arc::new(all))
    }
}

/// What each device would reach from pinned memory, each of the [`WAYS`] in which that is a gain.
pub(super) struct PinnedRates {
    rates: Table<DeviceIndex, [Option<Rate>; 2]>,
    latencies: Table<DeviceIndex, Latency>,
}

impl PinnedRates {
    fn least_sure(&self) -> Option<Rate> {
        self.rates.iter().flatten().flatten().copied().max_by_key(|rate| rate.source)
    }
}

/// What pinning does to the commands of one window.
#[derive(Clone)]
pub(super) struct Pinning<'a> {
    run: &'a Run,
    graph: &'a Graph,
    rates: Arc<PinnedRates>,
    /// The transfers that would gain.
    slow: Marks,
}

impl<'a> Pinning<'a> {
    pub fn new(context: &Context<'a>, rates: &Arc<PinnedRates>) -> Self {
        let gains = |own: &Transfer| rates.rates[own.device][own.direction as usize].is_some();
        let slow = pageable(context).filter(gains).map(|transfer| transfer.command).collect();
        Self { run: context.run, graph: context.graph, rates: rates.clone(), slow }
    }

    /// What it takes out of a transfer's run.
    pub fn run_cut_ns(&self, command: CommandIndex) -> i64 {
        let operation = self.run.operation(command);
        let rate = match (operation.device, self.run.class(command)) {
            (Some(device), Class::Transfer(way)) if self.slow.has(command) => {
                self.rates.rates[device][way as usize]
            }
            _ => None,
        };
        rate.map_or(0, |rate| {
            let pinned_ns = rate.time_ns(operation.bytes.unwrap_or(0));
            (self.run.commands[command].known_duration_ns() - pinned_ns).max(0)
        })
    }

    /// What it takes out of any command. Drivers copy through a staging buffer outside the
    /// transfer's own time: in its call, before a write starts, or after a read has ended.
    pub fn cut(&self, command: CommandIndex) -> Cut {
        let (run, graph) = (self.run, self.graph);
        let Some(device) = run.operation(command).device else { return Cut::default() };
        let staging_ns = |transfer: CommandIndex| match self.slow.has(transfer) {
            true => {
                (run.operation(transfer).bytes.unwrap_or(0) / SLOWEST_STAGING_BYTES_PER_NS) as i64
            }
            false => 0,
        };
        let before = graph.binding_edge(command).and_then(|(edge, _)| graph.command(edge.from()));
        let staged_ns = staging_ns(command) + before.map_or(0, staging_ns);
        let (usual, call_ns) =
            (self.rates.latencies[device], run.call_of(command).span().duration_ns());
        Cut {
            run_ns: self.run_cut_ns(command),
            call_ns: (call_ns - usual.call_ns).clamp(0, staging_ns(command)),
            lag_ns: (graph.lag_ns(command) - usual.start_ns).clamp(0, staged_ns),
            ..Cut::default()
        }
    }

    pub fn into_change(self) -> Change<'a> {
        Box::new(move |_, command| command.map_or_else(Cut::default, |command| self.cut(command)))
    }
}

impl Rule for PageableUse {
    fn observe(&mut self, context: &Context) {
        pageable(context).for_each(|own| self.0[own.device][own.direction as usize] = true);
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        // Not claimed: pinned transfers may still be exposed, which is another cause with another fix.
        Conclusion::of([self.pinned_rates(overall).map(|rates| {
            let best = rates.least_sure();
            Candidate::citing(
                move |transfers| describe(transfers, best?),
                move |context| {
                    let pinning = Pinning::new(context, &rates);
                    let commands = pinning.slow.clone();
                    Selection { commands, change: pinning.into_change(), on_top_of: None }
                },
            )
        })])
    }
}

fn describe(transfers: &Evidence, best: Rate) -> Option<Description> {
    let (all, rate) = (&transfers.all, units::rate(best.bytes_per_second));
    let message = format!(
        "{} to and from {} use pageable host memory, and reach {}. Pinned memory {}.{}",
        all.of("transfer"),
        all.devices(),
        units::rate(units::bytes_per_second(all.bytes, all.total_ns)?),
        match best.source {
            Source::Measured => format!("reaches {rate} in this trace"),
            Source::Rating => format!("should reach {rate} (estimated from the link's rating)"),
            Source::Default =>
                "is usually twice as fast (a guess: the link's rate is unknown)".into(),
        },
        transfers.first_at(),
    );
    let fix = if all.is_of_pointers() {
        "Keep the host's data in memory that the driver allocated: clHostMemAllocINTEL, a host-owned \
         SVM type, or a mapped CL_MEM_ALLOC_HOST_PTR buffer. Copy from and to that."
    } else {
        "Create a buffer with CL_MEM_ALLOC_HOST_PTR, map it once, and keep the host's data in that \
         mapping; read and write the other buffers through that pointer. No kernel may use the \
         mapped buffer."
    };
    Description::new(transfers.weight_of_transfers(), message, fix)
}
