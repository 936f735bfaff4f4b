//! The host's own work holds the loop back, while every device is idle.
//!
//! This finding has no fix to replay, since the trace cannot tell how fast that code could be. It is
//! wrong where that work is the point of the program, and OpenCL a small part of it.

use crate::base::units;
use crate::findings::citation::Citation;
use crate::findings::finding::{Certainty, Finding, Severity};
use crate::findings::phrases::{list, percent};
use crate::speed::cause::HOST_BOUND;
use crate::thresholds::{MIN_HOST_BOUND_SHARE, MIN_HOST_PLACE_SHARE};
use crate::totals::overall::Overall;
use crate::totals::time_use::{Part, TimeUse};

/// `None` also where one of the `fixes` would save most of the host's time. `filling_ns` gives the time
/// in which the host filled mapped buffers as fast as memory allows.
pub(in crate::report) fn host_bound(
    overall: &Overall,
    fixes: &[Finding],
    filling_ns: impl FnOnce() -> i64,
) -> Option<Finding> {
    let TimeUse { main, host_places, steps, .. } = &overall.time_use;
    let share = main.share(&[Part::Running, Part::Host]);
    let is_explained = (fixes.iter())
        .any(|fix| fix.severity <= Severity::Warning && fix.saving_share >= Some(share / 2.0));
    if share < MIN_HOST_BOUND_SHARE || overall.working.is_none() || is_explained {
        return None;
    }
    let is_seen_computing = main.share(&[Part::Running]) >= MIN_HOST_BOUND_SHARE;
    let activity = if is_seen_computing {
        "computes"
    } else if overall.catalog.is_host_watched() {
        "is outside OpenCL"
    } else {
        "is outside OpenCL; `clscope explain` tells computing from sleeping, and names the functions"
    };
    let mut message = format!(
        "Every device is idle for {} ({} of {}) while the host {activity}.",
        units::duration(main[Part::Running] + main[Part::Host]),
        percent(share),
        if steps.is_some() { "the loop" } else { "the time after start-up" },
    );
    let places = host_places.iter().filter(|place| place.share >= MIN_HOST_PLACE_SHARE);
    let places =
        Vec::from_iter(places.map(|place| format!("{} {}", percent(place.share), place.phrase)));
    if !places.is_empty() {
        message += &format!(" Of that time it is {}.", list(places.into_iter()));
    }
    // That is the cost of the data, and no code that could be faster.
    let is_filling = filling_ns() > (main[Part::Running] + main[Part::Host]) / 2;
    if is_filling {
        message += " It mostly fills mapped buffers, about as fast as memory allows.";
    }
    let is_warning = is_seen_computing
        && !is_filling
        && steps.is_some()
        && overall.matters_to_run(main[Part::Running]);
    let severity = if is_warning { Severity::Warning } else { Severity::Note };
    let certainty = if is_seen_computing { Certainty::Proven } else { Certainty::Possible };
    let fix = if is_filling {
        "Faster kernels will not help. Send fewer bytes, or make the data in a kernel."
    } else {
        "Faster kernels will not help. Make that code faster, or move it into a kernel; or, if it does \
         not need the device's latest result, let it run while the device works."
    };
    let place = steps.as_ref().map(|steps| steps.typical_timed.span);
    let citation = Citation { place, ..Citation::default() };
    let tier = (severity, certainty);
    let finding = Finding::new(&overall.catalog, HOST_BOUND, tier, message, fix.into(), citation);
    Some(Finding { is_about_speed: true, is_filling, ..finding })
}
