//! Two workers could run at once, and one waits for the other, with no data between them.
//!
//! The workers are the host and a device, or two devices. A trace shows only the data that OpenCL
//! moves, so the order may matter for another reason, which is the condition of these fixes.

mod devices;
mod host;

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
    if model.catalog.queues.iter().any(|queue| queue.forwards) {
        // The queues of a platform such as SOCL show how many tasks it had to choose from.
        let had_choice = |scaling: &Scaling| {
            model.overall.structure.commands_per_wait.map(f64::round)
                >= Some(scaling.devices as f64)
        };
        let fix = scaling.filter(had_choice).and_then(|scaling| of_scheduler(model, scaling, None));
        return Vec::from_iter(fix);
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
        } else if !share_data {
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
    let is_in_loop = |&kernel: &_| model.shared.looping.contains(model.run.counts_at_ns(kernel));
    let kernels = model.kernels.iter().copied().filter(is_in_loop).collect();
    let had_no_choice = devices_share_data == Some(true);
    Some(Fix {
        certainty: Certainty::Possible,
        standing: if had_no_choice { Standing::Doubtful } else { Standing::BySaving },
        ..Fix::new(FixKind::ChangeScheduler, Cause::Scheduler(facts), kernels)
    })
}
