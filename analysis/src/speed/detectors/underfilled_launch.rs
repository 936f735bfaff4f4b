//! Too few work-groups or work-items for the device, or a work-group size that wastes it.
//!
//! This is wrong where the work does not divide further, as in the last step of a reduction.

use std::collections::BTreeMap;

use super::of_costliest_kernels;
use crate::base::table::{CommandIndex, DeviceIndex, KernelIndex};
use crate::findings::fix_kind::FixKind;
use crate::model::kernel::{Occupancy, depends_on_group};
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{CROWDED_KERNELS, FULL_ENOUGH_SHARE};

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let run = model.run;
    let occupancies = run.operations.map(|operation| Occupancy::of(model.catalog, operation));
    let is_underfilled = |&launch: &CommandIndex| {
        let occupancy = occupancies[run.commands[launch].operation];
        occupancy.is_some_and(|occupancy| {
            let busy_share = 1.0 - occupancy.overhead_share(model.duration_ns(launch));
            occupancy.used_share().min(occupancy.item_share()).min(busy_share) <= FULL_ENOUGH_SHARE
        })
    };
    let mut by_kernel = BTreeMap::<KernelIndex, Vec<CommandIndex>>::new();
    for (group, launches) in &model.launches {
        if !is_crowded(model, group.device) {
            let underfilled = launches.iter().copied().filter(is_underfilled);
            by_kernel.entry(group.kernel).or_default().extend(underfilled);
        }
    }
    let fixes = by_kernel.into_iter().filter_map(|(kernel, launches)| fix(model, kernel, launches));
    let mut fixes = of_costliest_kernels(model, fixes);
    join_those_of_one_range(&mut fixes);
    fixes
}

/// Kernels that each have the same, too small, number of work-items have it for one reason.
fn join_those_of_one_range(fixes: &mut Vec<Fix>) {
    let too_few_items = |fix: &Fix| match fix.cause {
        Cause::Underfilled { device, occupancy, .. }
            if occupancy.is_spread() && !occupancy.is_on_cpu =>
        {
            Some((device, occupancy.work_items))
        }
        _ => None,
    };
    fixes.sort_by_key(|fix| (too_few_items(fix), fix.cause.subject()));
    fixes.dedup_by(|later, first| {
        let joins = too_few_items(first).is_some() && too_few_items(first) == too_few_items(later);
        if joins {
            first.commands =
                first.commands.iter::<CommandIndex>().chain(later.commands.iter()).collect();
        }
        joins
    });
}

/// Kernels that run side by side fill the device together.
fn is_crowded(model: &Model, device: DeviceIndex) -> bool {
    let busy_ns = model.shared.totals.devices[device].kernel_ns;
    model.overall.devices[device].total_ns as f64 > busy_ns as f64 * CROWDED_KERNELS
}

fn fix(model: &Model, kernel: KernelIndex, launches: Vec<CommandIndex>) -> Option<Fix> {
    let longest = *launches.iter().max_by_key(|&&launch| model.duration_ns(launch))?;
    let operation = model.run.operation(longest);
    let (occupancy, device) = (Occupancy::of(model.catalog, operation)?, operation.device?);
    let is_group_at_fault = occupancy.group_size.is_some()
        && (occupancy.is_on_cpu || !occupancy.is_spread())
        && (occupancy.lane_share() < occupancy.unit_share() || occupancy.has_enough_items());
    let (kind, condition) = match depends_on_group(model.run, longest) {
        Some(false) if is_group_at_fault => (FixKind::GroupSize, None),
        None if is_group_at_fault => {
            (FixKind::GroupSize, Some(Condition::GroupDoesNotMatter(kernel)))
        }
        _ => (FixKind::MoreWorkItems, Some(Condition::WorkDivides)),
    };
    // One work-item is a task, serial by design. Devices on the same cores fill them together.
    let is_doubtful = occupancy.work_items == 1
        || (model.catalog.devices[device].shares_cores && model.overall.working_devices() > 1);
    let cause = Cause::Underfilled { kernel, device, occupancy };
    Some(Fix {
        conditions: condition.into_iter().collect(),
        standing: if is_doubtful { Standing::Doubtful } else { Standing::BySaving },
        ..Fix::new(kind, cause, launches.into_iter().collect())
    })
}
