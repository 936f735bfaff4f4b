//! A platform or a runtime that places the program's tasks gives one device several, while another idles.
//!
//! The trace does not show which tasks depend on each other, so the replay spreads all of them evenly.

use super::*;
use crate::model::replay::Cut;
use crate::totals::time_use::Scaling;

/// A scheduler cannot be expected to lose less of each device.
const MIN_LOST_SHARE: f64 = 0.15;

/// For a platform such as SOCL, whose queues show how many tasks it had to choose from.
pub(super) fn of_platform(overall: &Overall, scaling: Scaling) -> Option<Candidate> {
    let several = scaling.devices as f64 - 0.5;
    overall.structure.commands_per_wait.filter(|&count| count >= several)?;
    let opening = "The program submits several tasks at a time, and yet one device often runs them one \
                   after the other while another is idle.";
    candidate(scaling, Weight::BySaving, opening)
}

/// For a runtime inside the program, of which only the tasks that it has placed can be seen.
pub(super) fn of_runtime(scaling: Scaling, devices_share_data: bool) -> Option<Candidate> {
    let (weight, opening) = match devices_share_data {
        true => (
            Weight::Doubtful,
            "The devices pass each other data, so the scheduler may have had no choice, but it often \
             leaves one idle while another works.",
        ),
        false => (
            Weight::BySaving,
            "The devices pass each other no data, and yet the scheduler often leaves one idle while \
             another works.",
        ),
    };
    candidate(scaling, weight, opening)
}

fn candidate(scaling: Scaling, weight: Weight, opening: &str) -> Option<Candidate> {
    let (devices, lost) = (scaling.devices as f64, scaling.taking_turns + scaling.imbalance);
    let message =
        format!("{opening} That and uneven shares lose {lost:.2} of the {devices} devices.");
    let fix = "If the tasks do not depend on each other, submit them to an out-of-order queue, and let \
               the platform place them by a better policy.";
    let gain = lost / (scaling.useful + lost);
    (lost >= MIN_LOST_SHARE * devices).then(|| {
        Candidate::claiming(
            move |_| {
                Some(Description::new(weight, message.clone(), fix)?.with(Certainty::Possible))
            },
            move |context| {
                let run = context.run;
                let kernels = context
                    .all_kernels()
                    .filter(|&own| context.looping.contains(run.counts_at_ns(own)));
                Selection::cutting(kernels.collect(), move |own| {
                    Cut::run((run.commands[own].known_duration_ns() as f64 * gain) as i64)
                })
            },
        )
    })
}
