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

use itertools::Itertools;

use self::failed_call::{FailedCall, FailedCalls};
use self::late::{InFlight, may_be_late};
use self::reason::{AcceptedGroups, Refused};
use self::recovery::{Outcome, Sequel};
use self::words::Judged;
use super::Fault;
use super::cited::Cited;
use crate::findings::citation::Citation;
use crate::findings::finding::Severity;
use crate::model::analysis::Analysis;
use crate::totals::overall::Overall;
use crate::totals::{failures, is_routine_refusal};
use crate::trace::catalog::Catalog;
use crate::trace::run::Site;
use crate::trace::{CUT, DAMAGED};

#[derive(Default)]
pub(super) struct ApiErrors {
    calls: FailedCalls,
    /// The commands that failed after being accepted, by their function and their status.
    commands: BTreeMap<(Arc<str>, i32), Citation>,
    sequel: Sequel,
    accepted: AcceptedGroups,
    /// What the second look finds out, where a call's error may be a late one.
    pub in_flight: Option<InFlight>,
}

/// A refused time is worth a note, since the program then works with a wrong one.
fn matters(site: &Site) -> bool {
    !is_routine_refusal(&site.function, site.result) || site.result == words::NO_PROFILING_INFO
}

impl ApiErrors {
    pub fn add(&mut self, analysis: &Analysis) {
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

    /// In order of time.
    fn judged(&self, catalog: &Catalog) -> Vec<Judged<'_>> {
        let judge = |(call, outcome)| {
            let reason = Refused::of(catalog, call).and_then(|call| call.reason(&self.accepted));
            Judged { call, outcome, reason }
        };
        self.sequel.outcomes(catalog, &self.calls).into_iter().map(judge).collect()
    }

    /// After the first look.
    pub fn must_look_again(&mut self, catalog: &Catalog) -> bool {
        self.in_flight =
            first_late(&self.judged(catalog)).map(|call| InFlight::before(call.process, call.span));
        self.in_flight.is_some()
    }

    pub fn faults(&self, overall: &Overall) -> Vec<Fault> {
        let catalog = &*overall.catalog;
        let mut judged = self.judged(catalog);
        let mut commands = Vec::from_iter(&self.commands);
        let mut faults = Vec::new();
        if let Some(noticing) = first_late(&judged)
            && let Some(suspects) = self.in_flight.as_ref().map(|late| late.suspects(catalog))
            && suspects.has_kernel()
        {
            // The fault on the device explains all that fails for no reason from then on.
            let from_ns = suspects.first_enqueued_ns();
            let following = judged.extract_if(.., |judged| {
                judged.may_be_late() && Some(judged.call.span.start_ns) >= from_ns
            });
            let failed_calls = following.map(|judged| judged.call.count).sum();
            commands.retain(|(_, cited)| cited.place.map(|place| place.start_ns) < from_ns);
            faults.push(words::late_fault(catalog, noticing, failed_calls, &suspects));
        }
        for ((function, status), cited) in commands {
            let is_cancelled = self.sequel.may_have_cancelled(*status);
            faults.push(words::command_fault(catalog, function, *status, cited, is_cancelled));
        }
        let alike =
            judged.iter().into_group_map_by(|one| (&one.call.function, one.call.code, one.outcome));
        faults.extend(
            BTreeMap::from_iter(alike).values().map(|group| words::call_fault(catalog, group)),
        );
        // What shows that the program got over a failure may be in the part that the file lacks.
        if overall.losses.contains(DAMAGED) || overall.losses.contains(CUT) {
            let errors = faults.iter_mut().filter(|fault| fault.tier.0 == Severity::Error);
            errors.for_each(|fault| fault.doubt_if_incomplete(overall));
        }
        faults
    }
}

/// A call that the recorder no longer described may have the reason of those before it.
fn first_late<'a>(judged: &[Judged<'a>]) -> Option<&'a FailedCall> {
    judged.iter().find(|one| !one.call.is_past_records && one.may_be_late()).map(|one| one.call)
}

impl Judged<'_> {
    fn may_be_late(&self) -> bool {
        self.outcome == Outcome::Unhandled && self.reason.is_none() && may_be_late(self.call.code)
    }
}
