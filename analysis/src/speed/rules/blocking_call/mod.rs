//! A blocking call or `clFinish` keeps the host from feeding another queue or device.
//!
//! A thread's calls fall into *visits*, each to one device, and visits into *rounds* that meet no
//! device twice and pass no data along. One wait at the end of a round would do for all of it.
//! With one device, its queues take the part of the devices.
//!
//! A wait stays where a later transfer of the round uses the same host memory. The rule is wrong where
//! the host needs what it waited for in another way, which the fix states as its condition.

mod host_arrays;
mod round;
mod scan;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::scan::{Holdups, Lane, Scan};
use super::wording::list;
use super::*;
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "blocking-call",
    title: "blocking calls that starve other queues",
    new: |_| Box::new(Observed::default()),
};

#[derive(Default)]
struct Observed(BTreeMap<ThreadIndex, ThreadScans>);

/// Only the end of the range tells whether a thread keeps to one device, so both ways of scanning
/// go on for as long as it has.
struct ThreadScans {
    first_device: Option<DeviceIndex>,
    by_queue: Option<Scan>,
    by_device: Option<Scan>,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let (run, queues) = (context.run, &context.catalog.queues);
        if queues.len() < 2 {
            return;
        }
        let has_one_device = queues.iter().map(|queue| queue.device).all_equal();
        for thread in run.catalog.threads.indexes() {
            let calls = context.new_calls(thread);
            let position =
                |call: usize| run.commands.partition_point(|own| own.call.position() < call);
            let commands = (position(calls.start)..position(calls.end)).map(CommandIndex::new);
            let mut devices =
                commands.clone().map(|command| run.operation(command).device).peekable();
            if let Some(&first_device) = devices.peek() {
                let (by_queue, by_device) =
                    (Some(Scan::default()), (!has_one_device).then(Scan::default));
                self.0.entry(thread).or_insert(ThreadScans { first_device, by_queue, by_device });
            }
            let Some(scans) = self.0.get_mut(&thread) else { continue };
            scans.by_queue.take_if(|_| !devices.all(|device| device == scans.first_device));
            for (scan, by_queue) in [(&mut scans.by_queue, true), (&mut scans.by_device, false)] {
                let Some(scan) = scan else { continue };
                let mut commands = commands.clone().peekable();
                for call in calls.clone().map(CallIndex::new) {
                    let command = commands.next_if(|&command| run.commands[command].call == call);
                    if let Some(command) = command {
                        let own = run.operation(command);
                        let lane = if by_queue {
                            Lane::Queue(own.queue)
                        } else {
                            Lane::Device(own.device)
                        };
                        scan.add_command(context, command, lane);
                    }
                    if run.blocks(call) {
                        scan.add_wait(context, call, command);
                    }
                }
                scan.end_window(context);
            }
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let scans = std::mem::take(&mut self.0)
            .into_values()
            .filter_map(|own| own.by_queue.or(own.by_device));
        Conclusion::of([candidate(
            overall,
            scans.map(Scan::into_holdups).fold(Holdups::default(), Holdups::merge),
        )])
    }
}

fn candidate(overall: &Overall, holdups: Holdups) -> Option<Candidate> {
    let (catalog, (longest, delayed)) = (&overall.catalog, holdups.longest?);
    let target = catalog.queues[delayed.queue].device;
    let shares_cores = target.is_some_and(|device| catalog.devices[device].shares_cores);
    let message = format!(
        "The host waits {} in {} ({}) with work for another queue still to enqueue. The longest \
         wait, in {}, kept {} from {}. The two share no buffer that either needs from the other; \
         the trace cannot see whether the host needed the result.{}",
        units::duration(holdups.total_ns),
        units::counted(holdups.calls.len(), "call"),
        list(holdups.functions.iter().map(|name| units::shortened(name, 80))),
        longest.site.phrase(catalog),
        delayed.phrase?,
        target.map_or(format!("queue {}", delayed.queue.0), |device| catalog.device_phrase(device)),
        if shares_cores {
            " These devices share the host's cores, which limits the gain."
        } else {
            ""
        },
    );
    let kept = holdups.protecting.map(|site| {
        format!(
            " Keep the wait in {} as it is: its host array is used again, and unless that only sends the same bytes, it would need a second array first.",
            site.phrase(catalog)
        )
    });
    let fix = format!(
        "If the host does not need those results in between, enqueue the work of every queue first, \
         with a clFlush after each, and then wait for them all. A read or write may become CL_FALSE \
         only if the host leaves its memory alone until then.{}",
        kept.unwrap_or_default()
    );
    // A set-up loop visits each device once, with no kernel to delay.
    let is_set_up = !holdups.delays_loop
        && holdups.calls.len() < catalog.queues.len() as u64 * 4
        && longest.span.start_ns <= overall.first_launch_ns;
    let weight = match () {
        _ if is_set_up => Weight::StartUp,
        _ if shares_cores => Weight::AtLeastNote,
        _ => Weight::BySaving,
    };
    let candidate = Candidate::citing(
        move |_| Description::new(weight, message.clone(), &fix),
        move |context| {
            let deferred: Marks =
                context.run.call_ids.indexes::<CallIndex>(&holdups.calls).collect();
            Selection::changing(context.commands_in(&holdups.commands), move |call, _| Cut {
                defers_wait: deferred.has(call),
                ..Cut::default()
            })
        },
    );
    // The gain is an overlap that is not to be reported twice. Several devices' kernels may have
    // further faults, such as uneven shares.
    let claim = if holdups.devices.len() == 1 { Claim::All } else { Claim::Transfers };
    Some(Candidate { claim, ..candidate })
}
