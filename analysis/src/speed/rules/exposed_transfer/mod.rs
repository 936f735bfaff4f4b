//! Transfers that no kernel overlaps hold the run back.
//!
//! It can be wrong where each step needs the last one's result, since nothing can overlap then.
//! Where the trace shows that, as memory that is read and written straight back, it is only a note.

mod written_back;

use std::sync::Arc;

use clscope_format::{AccessMode, CommandKind, DeviceKind};

use self::written_back::WrittenBack;
use super::frequent_wait::TINY_BYTES;
use super::pageable_transfer::{PageableUse, PinnedRates, Pinning};
use super::*;
use crate::base::hardware::{DUPLEX_COST, MAX_HANDOVER_NS};
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::totals::DeviceTotals;
use crate::trace::run::Direction;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "exposed-transfer",
    title: "transfers that no kernel overlaps",
    new: |catalog| Box::new(Observed::new(catalog, None)),
};

/// Into how many parts a single large transfer would be split.
const PIPELINE_PARTS: u64 = 8;
/// A pipeline is worth building if it takes this share off the time in which the device works.
const WORTHWHILE_SHARE: f64 = 0.02;

struct Observed {
    pageable: PageableUse,
    /// Known after a first look, where pinning would gain.
    pinned_rates: Option<Arc<PinnedRates>>,
    devices: Table<DeviceIndex, Traffic>,
    written_back: WrittenBack,
}

#[derive(Clone, Default)]
struct Traffic {
    /// The transfers that could be stages of a pipeline, up and down: how many, and their time once
    /// they are pinned.
    counts: [u64; 2],
    stages_ns: [i128; 2],
    /// The measured time of all its transfers, with the inferred ones.
    moved_ns: i128,
    /// Some mapping brings the host data that it may then overwrite.
    maps_to_write: bool,
    queues: Marks,
}

/// The transfers that could be stages of a pipeline.
fn stages(context: &Context) -> impl Iterator<Item = Transfer> {
    context.transfers(|&Transfer { command, device, direction }| {
        // Mapping the pinned memory at the start is no stage.
        let maps =
            matches!(context.run.operation(command).kind, CommandKind::Map | CommandKind::Unmap);
        // On shared memory a copy runs on the same cores as the kernels.
        context.catalog.devices[device].info.kind != DeviceKind::Cpu
            && direction != Direction::DeviceToDevice
            && context.bytes(command) >= TINY_BYTES
            && (!maps || context.is_steady(command))
    })
}

impl Observed {
    fn new(catalog: &Catalog, pinned_rates: Option<Arc<PinnedRates>>) -> Self {
        let devices = catalog.devices.map(|_| Traffic::default());
        let (pageable, written_back) = (PageableUse::new(catalog), WrittenBack::default());
        Self { pageable, pinned_rates, devices, written_back }
    }
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        self.pageable.observe(context);
        self.written_back.observe(context);
        let pinning = self.pinned_rates.as_ref().map(|rates| Pinning::new(context, rates));
        for Transfer { command, device, direction } in
            stages(context).filter(|own| context.is_new(own.command))
        {
            let cut_ns = pinning.as_ref().map_or(0, |pinning| pinning.run_cut_ns(command));
            let (traffic, way) = (&mut self.devices[device], direction as usize);
            let operation = context.run.operation(command);
            traffic.maps_to_write |= operation.kind == CommandKind::Map
                && operation.accesses.iter().any(|access| access.mode != AccessMode::Read);
            traffic.queues.add(operation.queue);
            traffic.counts[way] += 1;
            traffic.stages_ns[way] += i128::from(context.duration_ns(command) - cut_ns);
        }
        for transfer in context.all_transfers().filter(|own| context.is_new(own.command)) {
            self.devices[transfer.device].moved_ns +=
                i128::from(context.duration_ns(transfer.command));
        }
        let inferred = context.analysis.residency.transfers.iter();
        for transfer in inferred.filter(|transfer| context.run.owns(transfer.span.start_ns)) {
            for device in transfer.devices(context.run) {
                self.devices[device].moved_ns += i128::from(transfer.span.duration_ns());
            }
        }
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion {
        if let (None, Some(rates)) = (&self.pinned_rates, self.pageable.pinned_rates(overall)) {
            *self = Self::new(&overall.catalog, Some(rates));
            return Conclusion::LookAgain;
        }
        let shares = self.devices.entries().map(|(device, traffic)| {
            hidden_share(traffic, &totals.devices[device], overall.devices[device].count)
        });
        let shares: Arc<Table<DeviceIndex, _>> = Arc::new(shares.collect());
        let helped = shares.indexes().filter(|&device| shares[device].is_some());
        let Some(worst) = helped.max_by_key(|&device| totals.devices[device].exposed_transfer_ns)
        else {
            return Conclusion::NOTHING;
        };
        let facts = format!(
            "on {}, data moves for {} while no kernel runs, against {} of kernels.{}",
            overall.catalog.device_phrase(worst),
            units::duration(totals.devices[worst].exposed_transfer_ns),
            units::duration(totals.devices[worst].kernel_ns),
            match self.pinned_rates {
                Some(_) => " The saving is what overlap adds once the host memory is pinned.",
                None => "",
            },
        );
        // One such upload in most steps is enough to chain them.
        let [uploads, downloads] = self.devices[worst].counts;
        let is_chained = self.written_back.count(worst) * 2 > uploads.min(downloads).max(1);
        let (rates, fix) = (self.pinned_rates.take(), fix(&overall.catalog, &self.devices[worst]));
        Conclusion::Candidates(vec![Candidate::claiming(
            move |transfers| describe(transfers, &facts, &fix, is_chained),
            move |context| select(context, shares.clone(), rates.as_ref()),
        )])
    }
}

fn fix(catalog: &Catalog, traffic: &Traffic) -> String {
    let queues: Vec<QueueIndex> = traffic.queues.iter().collect();
    let overlap = match queues[..] {
        [only] if !catalog.queues[only].out_of_order => {
            "Where steps do not need each other's results, use one queue each for uploads, kernels \
             and downloads, with two sets of buffers, non-blocking calls and events, so that one \
             step's data moves while another computes."
        }
        _ => {
            "The queues could overlap them, so look for the event, barrier or wait that holds them in \
             turn. Where steps do not need each other's results, use two sets of buffers and \
             non-blocking calls, and let a command wait only for the last use of its own buffers."
        }
    };
    let mapping = match traffic.maps_to_write {
        true => {
            "If the host overwrites all that it maps, pass CL_MAP_WRITE_INVALIDATE_REGION, so that \
             nothing is downloaded first. "
        }
        false => "",
    };
    format!("{mapping}{overlap} Call clFlush on a queue before another waits for its events.")
}

fn describe(transfers: &Evidence, facts: &str, fix: &str, is_chained: bool) -> Option<Description> {
    let message = format!(
        "{} of {} take turns with the kernels: {facts}{}",
        transfers.all.of("transfer"),
        transfers.all.memories(),
        transfers.first_at(),
    );
    if is_chained {
        let message = format!(
            "{message} What is read goes straight back, so each step seems to need the \
             last one's result."
        );
        let fix = "Only if those uploads hold data that does not depend on the reads: give each a \
                   host array of its own, and overlap them with kernels through a second queue and \
                   clFlush. If they do depend on them, move the host's part of the work into a kernel.";
        return Some(Description::new(Weight::Doubtful, message, fix)?.with(Certainty::Possible));
    }
    let weight = transfers.steady_ns.map_or(Weight::Doubtful, |_| transfers.weight_of_transfers());
    Description::new(weight, message, fix)
}

fn select<'a>(
    context: &Context<'a>,
    shares: Arc<Table<DeviceIndex, Option<f64>>>,
    rates: Option<&Arc<PinnedRates>>,
) -> Selection<'a> {
    let (run, graph) = (context.run, context.graph);
    let helped = stages(context).filter(|transfer| shares[transfer.device].is_some());
    let overlapped: Marks = helped.map(|transfer| transfer.command).collect();
    let pinning = rates.map(|rates| Pinning::new(context, rates));
    let on_top_of = pinning.clone().map(Pinning::into_change);
    let selection = Selection::changing(overlapped.clone(), move |_, command| {
        let Some(command) = command else { return Cut::default() };
        let mut cut = pinning.as_ref().map_or_else(Cut::default, |pinning| pinning.cut(command));
        if let Some(share) = run
            .operation(command)
            .device
            .and_then(|device| shares[device])
            .filter(|_| overlapped.has(command))
        {
            let hidden_ns =
                |whole_ns: i64, cut_ns: i64| ((whole_ns - cut_ns) as f64 * share) as i64;
            cut.run_ns += hidden_ns(run.commands[command].known_duration_ns(), cut.run_ns);
            cut.lag_ns +=
                hidden_ns(graph.lag_ns(command).min(cut.lag_ns + MAX_HANDOVER_NS), cut.lag_ns);
        }
        cut
    });
    Selection { on_top_of, ..selection }
}

/// The share of a device's transfer time that a pipeline would take off its critical path. A
/// pipeline runs at the pace of its slowest stage, and has to fill once.
fn hidden_share(traffic: &Traffic, totals: &DeviceTotals, kernels: u64) -> Option<f64> {
    let (counts, stages_ns) = (traffic.counts, traffic.stages_ns.map(|ns| ns as f64));
    if kernels == 0 || counts == [0, 0] {
        return None;
    }
    let (kernel_ns, moving_ns) = (totals.kernel_ns as f64, stages_ns[0] + stages_ns[1]);
    // These transfers' part of the device's exposed time, once they are pinned.
    let exposed_ns = totals.exposed_transfer_ns as f64 * moving_ns / traffic.moved_ns as f64;
    let link_ns = stages_ns[0].max(stages_ns[1]) + DUPLEX_COST * stages_ns[0].min(stages_ns[1]);
    let slowest_ns = kernel_ns.max(link_ns);
    let steps = counts[0].max(counts[1]).min(kernels);
    let steps = if steps > 1 { steps } else { PIPELINE_PARTS };
    let still_exposed_ns =
        slowest_ns + (kernel_ns + moving_ns - slowest_ns) / steps as f64 - kernel_ns;
    let hidden_ns = exposed_ns - still_exposed_ns;
    (hidden_ns > WORTHWHILE_SHARE * (kernel_ns + exposed_ns))
        .then(|| (hidden_ns / moving_ns).min(1.0))
}
