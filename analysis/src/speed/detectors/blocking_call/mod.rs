//! A blocking call or `clFinish` keeps the host from feeding another queue or device.
//!
//! A thread's calls fall into *visits*, each to one device, and visits into *rounds* that meet no
//! device twice and pass no data along. One wait at the end of a round would do for all of it.
//! With one device, its queues take the part of the devices.
//!
//! A wait stays where a later transfer of the round uses the same host memory, unless a second fix
//! gives each queue an array of its own. The trace cannot see whether the host needs what it waited
//! for in another way, so that is the condition of both.

mod footprint;
mod scan;

use itertools::Itertools;

use self::scan::{Found, Scan};
use crate::base::table::{CallIndex, TableIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::{BlockingCalls, Cause};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{MAX_SET_UP_WAITS_PER_QUEUE, MIN_SHARED_ARRAY_SHARE};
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
    let found = scan.found;
    let fixes = [
        fix(model, FixKind::EnqueueBeforeWaiting, without_protecting(&found)),
        with_own_arrays(model, &found).and_then(|facts| fix(model, FixKind::ArrayPerQueue, facts)),
    ];
    fixes.into_iter().flatten().collect()
}

fn without_protecting(found: &Found) -> BlockingCalls {
    let (kept, waits): (Vec<_>, Vec<_>) =
        found.needless.iter().partition(|&&(wait, _)| found.protecting.has(wait));
    let last_uploads = found.last_uploads.iter().filter(|&&wait| !found.protecting.has(wait));
    BlockingCalls {
        waits,
        last_uploads: last_uploads.copied().collect(),
        protecting: kept.first().map(|&(wait, _)| wait),
    }
}

/// `None` unless much of the waiting is for an array that the next queue uses too.
fn with_own_arrays(model: &Model, found: &Found) -> Option<BlockingCalls> {
    let run = model.run;
    let length_ns = |wait: CallIndex| run.calls[wait].span().duration_ns() as f64;
    let waits = || found.needless.iter().map(|&(wait, _)| wait);
    let sharing = || waits().filter(|&wait| found.sharing.has(wait));
    let example =
        sharing().max_by_key(|&wait| (run.site(wait).stack.is_some(), length_ns(wait) as i64))?;
    let least_ns = waits().map(length_ns).sum::<f64>() * MIN_SHARED_ARRAY_SHARE;
    (sharing().map(length_ns).sum::<f64>() >= least_ns).then(|| BlockingCalls {
        waits: found.needless.clone(),
        last_uploads: found.last_uploads.clone(),
        protecting: Some(example),
    })
}

fn fix(model: &Model, kind: FixKind, facts: BlockingCalls) -> Option<Fix> {
    let (run, catalog) = (model.run, model.catalog);
    let (longest, delayed) = facts.longest(run)?;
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
    let fix = Fix::new(kind, Cause::BlockingCalls(facts), commands);
    Some(Fix { standing, ..fix.only_if(Condition::ResultsNotNeededBetween) })
}
