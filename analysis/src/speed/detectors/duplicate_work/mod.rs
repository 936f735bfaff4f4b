//! Several devices run the same range of the same kernel on the same buffers, or on copies of them.
//!
//! This is wrong where a kernel is meant to be applied once on each device, as when it accumulates.

mod on_copies;
mod on_shared_buffers;

use std::collections::BTreeMap;

use super::of_costliest_kernels;
use crate::base::table::{CommandIndex, KernelIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::{Cause, DuplicateWork};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::MIN_DUPLICATED_SHARE;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    if model.catalog.queues.len() < 2 {
        return Vec::new();
    }
    let by_kernel = |groups: Vec<Vec<CommandIndex>>, is_on_copies| {
        let mut kernels = BTreeMap::<KernelIndex, DuplicateWork>::new();
        for group in groups.into_iter().filter(|group| group.len() > 1) {
            let Some(launch) = model.run.operation(group[0]).launch else { continue };
            let kernel = model.shared.first_kernels[launch.kernel];
            let none = || DuplicateWork { kernel, groups: Vec::new(), is_on_copies };
            kernels.entry(kernel).or_insert_with(none).groups.push(group);
        }
        kernels
    };
    let mut kernels = by_kernel(on_copies::groups(model), true);
    kernels.extend(by_kernel(on_shared_buffers::groups(model), false));
    // A launch that warms a device up has its twin in the first step.
    kernels.retain(|&kernel, facts| {
        let of_kernel = model.launches.iter().filter(|(group, _)| group.kernel == kernel);
        let launches: usize = of_kernel.map(|(_, launches)| launches.len()).sum();
        facts.groups.len() > 1
            || launches as f64 * MIN_DUPLICATED_SHARE <= facts.groups[0].len() as f64
    });
    let fixes = kernels.into_values().map(|facts| {
        let commands = facts.groups.iter().flatten().copied().collect();
        let fix = Fix::new(FixKind::SplitRange, Cause::DuplicateWork(facts), commands);
        Fix { standing: Standing::AtLeastNote, ..fix.only_if(Condition::KernelAppliedOnce) }
    });
    of_costliest_kernels(model, fixes)
}
