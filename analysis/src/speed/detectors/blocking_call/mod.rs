//! A blocking call or `clFinish` keeps the host from feeding another queue or device.
//!
//! A thread's calls fall into *visits*, each to one device, and visits into *rounds* that meet no
//! device twice and pass no data along. One wait at the end of a round would do for all of it.
//! With one device, its queues take the part of the devices.
//!
//! A wait stays where a later transfer of the round uses the same host memory. The trace cannot see
//! whether the host needs what it waited for in another way, so that is the fix's condition.

mod footprint;
mod scan;

use itertools::Itertools;

use self::scan::Scan;
use crate::base::table::{CallIndex, TableIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::MAX_SET_UP_WAITS_PER_QUEUE;
use crate::trace::run::{Class, Role};

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let (run, catalog) = (model.run, model.catalog);
    if catalog.queues.len() < 2 {
        return Vec::new();
    }
    let mut scan = Scan::new(model);
    for thread in catalog.threads.indexes() {
        let calls = run.calls_of(thread).map(CallIndex::new);
        let devices = calls.clone().filter_map(|call| match run.site(call).role {
            Role::Enqueue(operation) => Some(run.operations[operation].device),
            _ => None,
        });
        scan.add_thread(calls, devices.into_iter().all_equal());
    }
    let facts = scan.finish();
    let Some((longest, delayed)) = facts.longest(run) else {
        return Vec::new();
    };
    // A set-up loop visits each device once, with no kernel to delay.
    let is_set_up = facts.waits.len() < catalog.queues.len() * MAX_SET_UP_WAITS_PER_QUEUE
        && run.calls[longest].begin_ns <= model.overall.first_launch_ns
        && !(facts.waits.iter())
            .any(|&(_, delayed)| run.class(delayed) == Class::Kernel || model.is_steady(delayed));
    let target = run.operation(delayed).device;
    let standing = if is_set_up {
        Standing::OneTime
    } else if target.is_some_and(|device| catalog.devices[device].shares_cores) {
        Standing::AtLeastNote
    } else {
        Standing::BySaving
    };
    let commands =
        facts.waits.iter().flat_map(|&(wait, delayed)| [run.command_of(wait), Some(delayed)]);
    let commands = commands.flatten().collect();
    let fix = Fix::new(FixKind::EnqueueBeforeWaiting, Cause::BlockingCalls(facts), commands);
    vec![Fix { standing, ..fix.only_if(Condition::ResultsNotNeededBetween) }]
}
