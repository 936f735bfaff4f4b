//! The host waits after almost every short kernel, so the queue keeps running dry.
//!
//! A `clFinish` and a blocking transfer of a few bytes are the same fault: it is latency, and no
//! problem of transfers. Which fix keeps the result depends on what the waits protect.

mod feedback;
mod protection;
mod solves;

use std::collections::{BTreeMap, BTreeSet};

use self::protection::Protection;
use crate::base::marks::Marks;
use crate::base::table::TableIndex;
use crate::findings::fix_kind::FixKind;
use crate::model::kernel::Occupancy;
use crate::model::waits::Wait;
use crate::speed::cause::{Cause, FrequentWaits, WaitsAfterKernel};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;
use crate::thresholds::{
    MAX_COMMANDS_PER_WAIT, MIN_FREQUENT_WAITS, SHORT_KERNEL_NS, WAIT_INTERVAL,
};
use crate::trace::run::Role;

/// A wait for an event empties the queue if it comes within so many calls of the enqueue.
const MAX_CALLS_TO_WAIT: usize = 4;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    if model.overall.structure.commands_per_wait.is_none_or(|count| count > MAX_COMMANDS_PER_WAIT) {
        return Vec::new();
    }
    let protection = Protection::of(model);
    let mut by_kind = BTreeMap::<FixKind, (Vec<WaitsAfterKernel>, BTreeSet<Condition>)>::new();
    for waits in waits_after_short_kernels(model) {
        let (kind, conditions) = protection.fix_for(model, &waits);
        let (all_waits, all_conditions) = by_kind.entry(kind).or_default();
        all_waits.push(waits);
        all_conditions.extend(conditions);
    }
    by_kind.retain(|_, (waits, _)| waits.len() >= MIN_FREQUENT_WAITS);
    let fixes = by_kind.into_iter().map(|(kind, (waits, conditions))| {
        let transfers = waits.iter().flat_map(|waits| waits.transfers.iter().copied());
        let commands: Marks = waits.iter().map(|waits| waits.kernel).chain(transfers).collect();
        let mut facts = FrequentWaits { waits, interval: WAIT_INTERVAL, solve_length: None };
        if kind == FixKind::ReadLessOften {
            let solves = solves::of(model);
            facts.interval = solves.longest_interval().clamp(2, WAIT_INTERVAL);
            facts.solve_length = (facts.interval < WAIT_INTERVAL).then_some(solves.iterations);
        }
        Fix { conditions, ..Fix::new(kind, Cause::FrequentWaits(facts), commands) }
    });
    fixes.collect()
}

fn waits_after_short_kernels(model: &Model) -> Vec<WaitsAfterKernel> {
    let mut all = Vec::<WaitsAfterKernel>::new();
    for wait in model.waits.all.iter().filter(|wait| drains_queue(model, wait)) {
        // A tiny transfer can also follow another, which followed the kernel.
        let after_transfer = || {
            let last = all.last()?;
            let before = model.graph.ordered_before(wait.last).last()?;
            (last.transfers.last() == Some(&before) && model.is_tiny_transfer(wait.last))
                .then_some((last.kernel, Some(wait.last)))
        };
        let Some((kernel, transfer)) = model.awaited_kernel(wait).or_else(after_transfer) else {
            continue;
        };
        // A kernel that is long only because it leaves the device part empty counts as short.
        let occupancy = Occupancy::of(model.catalog, model.run.operation(kernel));
        let used_share = occupancy.map_or(1.0, |occupancy| occupancy.used_share());
        if model.duration_ns(kernel) as f64 * used_share > SHORT_KERNEL_NS as f64 {
            continue;
        }
        match all.last_mut() {
            // A longer row of them is a matter of small transfers.
            Some(last) if last.kernel == kernel && last.transfers.len() == MAX_CALLS_TO_WAIT => {}
            Some(last) if last.kernel == kernel => {
                last.calls.push(wait.call);
                // A blocking read is often followed by a wait for its event.
                last.transfers.extend(transfer.filter(|tiny| last.transfers.last() != Some(tiny)));
            }
            _ => {
                let transfers = Vec::from_iter(transfer);
                all.push(WaitsAfterKernel { kernel, calls: vec![wait.call], transfers });
            }
        }
    }
    all
}

/// Whether a wait lies in the loop, and leaves nothing queued behind what it waits for.
fn drains_queue(model: &Model, wait: &Wait) -> bool {
    let run = model.run;
    let calls_since_enqueue =
        wait.call.position().abs_diff(run.commands[wait.last].call.position());
    run.blocks(wait.call)
        && model.shared.looping.touches(run.calls[wait.call].span())
        && (matches!(run.site(wait.call).role, Role::Finish(_))
            || calls_since_enqueue <= MAX_CALLS_TO_WAIT)
}
