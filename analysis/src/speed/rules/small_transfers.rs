//! Many transfers too small to reach the link's bandwidth.
//!
//! It can be wrong where the host needs each result before it can make the next transfer.

use std::cell::Cell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::*;
use crate::base::hardware::LOOP_AROUND_CALL_NS;
use crate::base::numbering::IdSet;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::trace::run::{Class, Direction};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "small-transfers",
    title: "many small transfers",
    new: |catalog| Box::new(Observed::new(catalog)),
};

const SMALL_BYTES: u64 = 64 << 10;
const MANY: u64 = 32;
/// Fewer in a row are just the several arguments of one kernel.
const MIN_BURST: usize = 4;

/// Transfers can be merged if they touch one buffer, with no kernel enqueued between them.
#[derive(Default)]
struct Burst {
    count: usize,
    /// The ids of the latest, in a ring.
    latest_ids: [u64; MIN_BURST],
}

struct Observed {
    /// The bursts that no kernel on their device has ended yet.
    open: Table<DeviceIndex, FxHashMap<(Direction, Option<MemoryIndex>), Burst>>,
    /// The transfers in long enough bursts, the last of each burst, and the other transfers.
    merged: IdSet,
    kept: IdSet,
    scattered: IdSet,
}

impl Observed {
    fn new(catalog: &Catalog) -> Self {
        let (merged, kept, scattered) = Default::default();
        Self { open: catalog.devices.map(|_| FxHashMap::default()), merged, kept, scattered }
    }

    fn close_bursts(&mut self, device: DeviceIndex) {
        for (_, Burst { count, latest_ids }) in self.open[device].drain() {
            match latest_ids.get(..count).filter(|_| count < MIN_BURST) {
                Some(all) => self.scattered.extend(all),
                None => _ = self.kept.insert(latest_ids[(count - 1) % MIN_BURST]),
            }
        }
    }
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let (run, is_small) =
            (context.run, |own: &Transfer| context.bytes(own.command) < SMALL_BYTES);
        // Kernels matter only while a burst is open, and mostly none is.
        let is_open = Cell::new(self.open.iter().any(|open| !open.is_empty()));
        let matters =
            |command| is_open.get() || context.transfer(command).is_some_and(|own| is_small(&own));
        for command in context.in_order(matters) {
            if let Some(device) =
                context.kernel_device(command).filter(|&at| !self.open[at].is_empty())
            {
                self.close_bursts(device);
                is_open.set(self.open.iter().any(|open| !open.is_empty()));
            }
            let transfer = context.transfer(command).filter(is_small);
            let Some(transfer) = transfer.filter(|_| !context.is_claimed(command)) else {
                continue;
            };
            let memory = run.operation(command).accesses.first().map(|access| access.root);
            let burst = self.open[transfer.device].entry((transfer.direction, memory)).or_default();
            burst.latest_ids[burst.count % MIN_BURST] = run.id(command);
            burst.count += 1;
            is_open.set(true);
            match burst.count {
                ..MIN_BURST => {}
                MIN_BURST => self.merged.extend(burst.latest_ids),
                _ => _ = self.merged.insert(run.id(command)),
            }
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        self.open.indexes().for_each(|device| self.close_bursts(device));
        let [merged, kept, scattered] =
            [&mut self.merged, &mut self.kept, &mut self.scattered].map(std::mem::take);
        Conclusion::of([
            candidate(
                overall,
                merged,
                kept,
                Weight::BySaving,
                "Gather each run of them into one clEnqueueWriteBuffer or clEnqueueReadBuffer, or \
                 one rectangular transfer.",
            ),
            candidate(
                overall,
                scattered,
                IdSet::new(),
                Weight::Doubtful,
                "They touch different buffers or lie between kernels, so merging takes more work: \
                 keep small arrays in one buffer, pass small inputs as kernel arguments, and \
                 collect results on the device.",
            ),
        ])
    }
}

fn message(transfers: &Evidence) -> Option<String> {
    let typical_ns = transfers.transfer_costs.median(|cost| cost.ns)?;
    let typical_bytes = transfers.transfer_costs.median(|cost| cost.bytes)? as u64;
    Some(format!(
        "{} of {} are too small to use the link: the median one moves {}, and takes {} with its call \
         and its latency.{}",
        transfers.all.of("transfer"),
        transfers.all.memories(),
        units::bytes(typical_bytes),
        units::duration(typical_ns),
        transfers.first_at(),
    ))
}

/// The fix leaves the `kept` transfers, and of the others only the time that their bytes take.
fn candidate(
    overall: &Overall,
    ids: IdSet,
    kept: IdSet,
    weight: Weight,
    fix: &'static str,
) -> Option<Candidate> {
    if ids.len() < MANY {
        return None;
    }
    let rates_of = |device| Direction::ALL.map(|way| overall.hardware.link_rate(device, way));
    let rates: Arc<Table<DeviceIndex, _>> =
        Arc::new(overall.devices.indexes().map(rates_of).collect());
    Some(Candidate::claiming(
        move |transfers| Description::new(weight, message(transfers)?, fix),
        move |context| {
            let (run, kept, rates) = (context.run, context.commands_in(&kept), rates.clone());
            Selection::cutting(context.commands_in(&ids), move |command| {
                let operation = run.operation(command);
                let (Some(device), Class::Transfer(direction), false) =
                    (operation.device, run.class(command), kept.has(command))
                else {
                    return Cut::default();
                };
                let needed_ns =
                    rates[device][direction as usize].time_ns(operation.bytes.unwrap_or(0));
                Cut {
                    before_ns: LOOP_AROUND_CALL_NS,
                    call_ns: Cut::ALL_NS,
                    lag_ns: Cut::ALL_NS,
                    run_ns: (run.commands[command].known_duration_ns() - needed_ns).max(0),
                    ..Cut::default()
                }
            })
        },
    ))
}
