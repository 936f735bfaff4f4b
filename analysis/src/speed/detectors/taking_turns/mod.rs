//! Two workers could run at once, and one waits for the other.
//!
//! The workers are the host and a device, or two devices. A trace shows only the data that OpenCL
//! moves, so the order may matter for another reason, which is the condition of these fixes.

mod devices;
mod host;
mod pipeline;
mod tasks;

use self::tasks::Tasks;
use crate::base::table::CommandIndex;
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::library::Library;
use crate::speed::cause::{Cause, Scheduler};
use crate::speed::fix::{Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{MIN_SCHEDULER_LOSS_SHARE, MIN_TURN_SHARE, SHORT_KERNEL_NS};
use crate::totals::time_use::{Part, Scaling, TimeUse};

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let TimeUse { steps, main, scaling, .. } = &model.overall.time_use;
    if model.has_forwarding_platform() {
        let tasks = Tasks::of(model);
        let scaling = if tasks.leave_a_choice() { *scaling } else { None };
        let held = tasks.fix(kernels_in_loop(model));
        return Vec::from_iter(held.or_else(|| of_scheduler(model, scaling?, None)));
    }
    let mut fixes = Vec::new();
    if main.share(&[Part::Running, Part::Host]) >= MIN_TURN_SHARE
        && steps.as_ref().is_some_and(|steps| steps.mean_ns > SHORT_KERNEL_NS)
    {
        fixes.extend(host::propose(model));
    }
    if let Some(scaling) = *scaling
        && scaling.taking_turns >= MIN_TURN_SHARE * scaling.devices as f64
    {
        let share_data = devices::share_data(model);
        if model.library == Some(Library::StarPu) {
            fixes.extend(of_scheduler(model, scaling, Some(share_data)));
        } else if share_data {
            fixes.extend(pipeline::propose(model));
        } else {
            fixes.extend(devices::propose(model));
        }
    }
    fixes
}

/// A scheduler gives one device several tasks while another idles. The trace does not show which
/// tasks depend on each other, so the replay spreads all of them evenly.
fn of_scheduler(model: &Model, scaling: Scaling, devices_share_data: Option<bool>) -> Option<Fix> {
    let lost_devices = scaling.taking_turns + scaling.imbalance;
    if lost_devices < MIN_SCHEDULER_LOSS_SHARE * scaling.devices as f64 {
        return None;
    }
    let facts = Scheduler {
        devices_share_data,
        devices: scaling.devices,
        useful_devices: scaling.useful,
        lost_devices,
    };
    let had_no_choice = devices_share_data == Some(true);
    Some(Fix {
        certainty: Certainty::Possible,
        standing: if had_no_choice { Standing::Doubtful } else { Standing::BySaving },
        ..Fix::new(
            FixKind::ChangeScheduler,
            Cause::Scheduler(facts),
            kernels_in_loop(model).collect(),
        )
    })
}

fn kernels_in_loop<'a>(model: &'a Model) -> impl Iterator<Item = CommandIndex> + 'a {
    let is_in_loop = |&kernel: &_| model.shared.looping.contains(model.run.counts_at_ns(kernel));
    model.kernels.iter().copied().filter(is_in_loop)
}
