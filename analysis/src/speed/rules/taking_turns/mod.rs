//! Two workers could run at once, and one waits for the other, with no data between them.
//!
//! The workers are the host and a device (`host`), or two devices (`devices`, `scheduler`). Where a thread waits
//! on one device before it feeds another, `blocking-call` has already said so. A trace shows only
//! the data that OpenCL moves, so it is wrong where the order matters for another reason.

mod devices;
mod host;
mod scheduler;

use self::devices::Ties;
use self::host::Turns;
use super::frequent_wait::SHORT_NS;
use super::*;
use crate::speed::advice::has_scheduler;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "taking-turns",
    title: "work that takes turns where it could overlap",
    new: |_| Box::new(Observed::default()),
};

/// The host's share of a step, or the share of all devices' time, below which nothing is sought.
const MIN_SHARE: f64 = 0.04;

/// Each search starts only once the parts of a step have shown that it could find something.
#[derive(Default)]
struct Observed {
    turns: Option<Turns>,
    ties: Option<Ties>,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        self.turns.iter_mut().for_each(|turns| turns.observe(context));
        self.ties.iter_mut().for_each(|ties| ties.observe(context));
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        if self.turns.is_some() || self.ties.is_some() {
            let (turns, ties) = (self.turns.take(), self.ties.take());
            let of_devices = ties.and_then(|ties| match overall.time_use.scaling {
                Some(scaling) if has_scheduler(&overall.catalog) => {
                    scheduler::of_runtime(scaling, ties.share_data())
                }
                _ => ties.candidate(),
            });
            return Conclusion::of([
                turns.and_then(|own| own.candidate(&overall.catalog)),
                of_devices,
            ]);
        }
        let TimeUse { steps, main, scaling, .. } = &overall.time_use;
        if overall.catalog.queues.iter().any(|queue| queue.forwards) {
            return Conclusion::of([scaling.and_then(|own| scheduler::of_platform(overall, own))]);
        }
        let host_works = main.share(&[Part::Running, Part::Host]) >= MIN_SHARE
            && steps.as_ref().is_some_and(|steps| steps.mean_ns > SHORT_NS);
        let devices_alternate =
            scaling.is_some_and(|own| own.taking_turns >= MIN_SHARE * own.devices as f64);
        self.turns = host_works.then(Turns::default);
        self.ties = devices_alternate.then(Ties::default);
        if host_works || devices_alternate { Conclusion::LookAgain } else { Conclusion::NOTHING }
    }
}
