//! Recognises a program that finds its work-group size by trying smaller ones until one is accepted.

use clscope_format::Given;

use super::reason::{Refused, given};
use crate::base::table::*;
use crate::trace::run::{Role, Run};

/// So many calls after a failure are looked at.
const MAX_CALLS: usize = 64;

/// Whether the thread did nothing but ask and try again, until that kernel ran over that range.
pub(super) fn is_retried(run: &Run, call: CallIndex, refused: Refused) -> bool {
    let site = run.site(call);
    let later = (call.position() + 1..run.calls_of(site.thread).end).take(MAX_CALLS);
    let mut later = later.map(|own| run.site(CallIndex::new(own)));
    let next = later.find(|own| {
        !(own.function.starts_with("clGet") || own.function == site.function && own.result != 0)
    });
    let Some(Role::Enqueue(operation)) = next.map(|own| own.role) else { return false };
    let asked = given!(refused, Given::WorkSizes { global, .. } => *global).flatten();
    run.operations[operation].launch.zip(asked).is_some_and(|(launch, asked)| {
        Some(launch.kernel) == refused.kernel()
            && launch.global.iter().zip(asked).all(|(&run, asked)| run >= asked)
    })
}
