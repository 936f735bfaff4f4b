//! The host's own work holds the loop back, while every device is idle.
//!
//! It predicts no saving, since it cannot know how fast that code could be. It is a warning only where
//! `--host` shows that the host was computing. It is wrong where that work is the point of the
//! program, and OpenCL a small part of it.

use super::wording::{list, percent};
use super::*;
use crate::base::units;

pub(super) const RULE: RuleEntry =
    RuleEntry { name: "host-bound", title: "the host's own work", new: |_| Box::new(FromTimeUse) };

const OWN_WORK: [Part; 2] = [Part::Running, Part::Host];
const MIN_SHARE: f64 = 0.5;
/// Less is the code around the calls, which no place in the program explains.
const MIN_PLACED_SHARE: f64 = 0.1;

struct FromTimeUse;

impl Rule for FromTimeUse {
    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let TimeUse { main, host_places, steps, .. } = &overall.time_use;
        let share = main.share(&OWN_WORK);
        if share < MIN_SHARE || overall.working.is_none() {
            return Conclusion::NOTHING;
        }
        let is_shown = main.share(&[Part::Running]) >= MIN_SHARE;
        let places = host_places.iter().filter(|place| place.share >= MIN_PLACED_SHARE);
        let places: Vec<_> =
            places.map(|own| format!("{} {}", percent(own.share), own.phrase)).collect();
        let message = format!(
            "Every device is idle for {} ({} of {}) while the host {}.{}",
            units::duration(main[Part::Running] + main[Part::Host]),
            percent(share),
            if steps.is_some() { "the loop" } else { "the time after start-up" },
            if is_shown {
                "computes"
            } else if overall.catalog.is_host_watched() {
                "is outside OpenCL"
            } else {
                "is outside OpenCL; `clscope explain` tells computing from sleeping, and names the functions"
            },
            if places.is_empty() {
                String::new()
            } else {
                format!(" Of that time it is {}.", list(places.into_iter()))
            },
        );
        Conclusion::Faults(vec![Fault {
            severity: if is_shown && steps.is_some() && overall.matters_to_run(main[Part::Running]) { Severity::Warning } else { Severity::Note },
            certainty: if is_shown { Certainty::Proven } else { Certainty::Possible },
            message,
            fix: "Faster kernels will not help. Make that code faster, or move it into a kernel; or, \
                  if it does not need the device's latest result, let it run while the device works."
                .into(),
            citation: Citation { place: steps.as_ref().map(|own| own.typical.span), ..Citation::default() },
        }])
    }
}

/// Drops the finding where another one's fix would save most of the host's time.
pub(super) fn give_way(found: &mut Vec<Finding>, time_use: &TimeUse) {
    let half = time_use.main.share(&OWN_WORK) / 2.0;
    let is_explained =
        found.iter().any(|own| own.severity == Severity::Warning && own.saving_share >= Some(half));
    found.retain_mut(|own| {
        own.is_about_speed |= own.rule == RULE.name;
        own.rule != RULE.name || !is_explained
    });
}
