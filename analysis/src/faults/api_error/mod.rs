//! A call or a command failed, and why.
//!
//! A failure that the program handles is a note, and `recovery` says when it can be wrong about that.
//! A reason is given only where the call's own parameters show one. An error that comes late is laid
//! at the commands in flight, which is wrong where the driver really had run out of something.

mod failed_call;
mod late;
mod reason;
mod recovery;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::failed_call::{FailedCall, FailedCalls};
use self::late::{InFlight, may_be_late};
use self::reason::{AcceptedGroups, Refused};
use self::recovery::{Outcome, Sequel};
use self::words::Judged;
use super::cited::Cited;
use super::{Conclusion, Fault, Rule, RuleEntry};
use crate::findings::citation::Citation;
use crate::findings::finding;
use crate::model::analysis::Analysis;
use crate::totals::overall::Overall;
use crate::totals::{Totals, failures, is_routine_refusal};
use crate::trace::catalog::Catalog;
use crate::trace::run::Site;

pub(super) const RULE: RuleEntry = RuleEntry {
    rule: finding::Rule { name: "api-error", title: "a failed call or command" },
    new: |_| Box::new(Observed::default()),
};

#[derive(Default)]
struct Observed {
    calls: FailedCalls,
    /// The commands that failed after being accepted, by their function and their status.
    commands: BTreeMap<(Arc<str>, i32), Citation>,
    sequel: Sequel,
    accepted: AcceptedGroups,
    /// What the second look finds out, where a call's error may be a late one.
    in_flight: Option<InFlight>,
}

/// A refused time is worth a note, since the program then works with a wrong one.
fn matters(site: &Site) -> bool {
    !is_routine_refusal(&site.function, site.result) || site.result == words::NO_PROFILING_INFO
}

impl Rule for Observed {
    fn observe(&mut self, analysis: &Analysis) {
        if let Some(in_flight) = &mut self.in_flight {
            return in_flight.add(analysis);
        }
        let run = &*analysis.run;
        for failure in failures(run, matters) {
            if let Some(command) = failure.command {
                let key = (run.site(failure.call).function.clone(), failure.code);
                Cited::new(run, command).add_to(self.commands.entry(key).or_default());
            } else {
                self.calls.add(FailedCall::new(run, failure.call));
            }
        }
        self.accepted.add(run);
        self.sequel.add(run, &self.calls);
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let catalog = &*overall.catalog;
        let mut judged = Vec::new();
        for (call, outcome) in self.sequel.outcomes(catalog, &self.calls) {
            let reason = Refused::of(catalog, call).and_then(|call| call.reason(&self.accepted));
            judged.push(Judged { call, outcome, reason });
        }
        // A call that the recorder no longer described may have the reason of those before it.
        let mut described = judged.iter().filter(|judged| !judged.call.is_past_records);
        let noticing = described.find(|judged| judged.may_be_late()).map(|judged| judged.call);
        let mut commands = Vec::from_iter(&self.commands);
        let mut faults = Vec::new();
        if let Some(noticing) = noticing {
            let Some(in_flight) = &self.in_flight else {
                self.in_flight = Some(InFlight::before(noticing.process, noticing.span));
                return Conclusion::LookAgain;
            };
            let suspects = in_flight.suspects(catalog);
            if suspects.has_kernel() {
                // The fault on the device explains all that fails for no reason from then on.
                let from_ns = suspects.first_enqueued_ns();
                let following = judged.extract_if(.., |judged| {
                    judged.may_be_late() && Some(judged.call.span.start_ns) >= from_ns
                });
                let failed_calls = following.map(|judged| judged.call.count).sum();
                commands.retain(|(_, cited)| cited.place.map(|place| place.start_ns) < from_ns);
                faults.push(words::late_fault(catalog, noticing, failed_calls, &suspects));
            }
        }
        for ((function, status), cited) in commands {
            let is_cancelled = self.sequel.may_have_cancelled(*status);
            faults.push(words::command_fault(catalog, function, *status, cited, is_cancelled));
        }
        faults.extend(call_faults(catalog, &judged));
        Conclusion::Faults(faults)
    }
}

impl Judged<'_> {
    fn may_be_late(&self) -> bool {
        self.outcome == Outcome::Unhandled && self.reason.is_none() && may_be_late(self.call.code)
    }
}

/// One for the calls of a function that failed with one code, and with the same outcome.
fn call_faults(catalog: &Catalog, judged: &[Judged]) -> Vec<Fault> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for one in judged {
        groups.entry((&one.call.function, one.call.code, one.outcome)).or_default().push(one);
    }
    groups.values().map(|group| words::call_fault(catalog, group)).collect()
}
