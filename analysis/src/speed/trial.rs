//! Replays a candidate's fix, and decides what it is worth.

use super::advice::in_users_terms;
use super::candidate::{Candidate, Claim, Description, Fault, Selection, Weight};
use super::context::{ChangedClaims, Context};
use super::evidence::Evidence;
use super::rules::RuleEntry;
use super::{BUSY_SHARE, Severity, WARNING_SHARE};
use crate::base::marks::Marks;
use crate::findings::citation::Citation;
use crate::findings::finding::{Certainty, Finding};
use crate::model::replay::{Change, Cut, Replay, Saving};
use crate::totals::overall::Overall;
use crate::totals::time_use::Part;

/// Where there is a loop, a warning saves at least one part in this many of it.
const LOOP_WARNING_SHARE: i64 = 20;
/// Where kernels fill the loop, the program is healthy unless a fix saves more than that.
const BUSY_LOOP_WARNING_SHARE: i64 = 8;
/// Where there is no loop, a one-time cost is ordinary until it reaches one part in this many of the run.
const START_UP_SHARE: i64 = 4;
/// A note is worth reading if it saves one part in this many of the loop, or of the time in which
/// devices worked. The latter can be mostly start-up, as where a driver compiles at the first launch.
const NOTE_SHARE: i64 = 100;
/// Measured savings mostly lie within these factors of predicted ones; see docs/performance.md.
const USUAL_RANGE: [f64; 2] = [0.75, 1.25];
/// The range where the finding rests on a guess, or tracing distorted the run.
const WIDE_RANGE: [f64; 2] = [0.4, 1.25];
/// An estimate of tracing's cost above one part in this many of the run leaves savings unsure.
const DISTORTING_SHARE: i64 = 10;

/// The run as it would go untraced, with nothing else changed. Savings are counted from it.
pub(super) struct Baseline(Option<Replay>);

impl Baseline {
    pub fn new(overall: &Overall) -> Self {
        Self((!overall.own_cost.is_negligible).then(|| overall.replay()))
    }

    /// Takes the next window.
    pub fn add(&mut self, context: &Context) {
        if let Some(replay) = &mut self.0 {
            replay.play(context.analysis, Box::new(|_, _| Cut::default()));
        }
    }

    pub fn saving(&self) -> Saving {
        self.0.as_ref().map(Replay::saving).unwrap_or_default()
    }
}

pub(super) struct Trial {
    pub candidate: Candidate,
    pub evidence: Evidence,
    replay: Replay,
    /// Of the fix that this one builds on.
    replay_of_others: Replay,
}

/// A candidate that is worth reading.
pub(super) struct Judgement {
    pub found: Finding,
    /// What is left of the candidate's, given its severity.
    pub claim: Claim,
}

impl Trial {
    pub fn new(candidate: Candidate, overall: &Overall) -> Self {
        let evidence = Evidence::new(&overall.catalog, overall.range);
        Self { candidate, evidence, replay: overall.replay(), replay_of_others: overall.replay() }
    }

    /// Takes the next window. Returns the commands that it selected there, and its fix.
    pub fn add<'a>(&mut self, context: &Context<'a>) -> (Marks, Change<'a>) {
        let Selection { commands, change, on_top_of } = (self.candidate.select)(context);
        let new = commands.iter().filter(|&command| context.is_new(command));
        let (_, change) = rayon::join(
            || {
                self.evidence.extend(context, new);
                on_top_of
                    .map(|others| self.replay_of_others.play(context.analysis, others).end_ns())
            },
            || self.replay.play(context.analysis, change).into_change(),
        );
        (commands, change)
    }

    pub fn note_claim(&self, claim: Claim, changed: &mut ChangedClaims) {
        changed.transfers |= claim != Claim::Nothing && self.evidence.has_transfers();
        changed.kernels |= claim == Claim::All && !self.evidence.has_only_transfers();
    }

    /// After the last window.
    pub fn judge(
        &self,
        rule: &RuleEntry,
        overall: &Overall,
        baseline: &Baseline,
    ) -> Option<Judgement> {
        let (untraced, others) = (baseline.saving(), self.replay_of_others.saving());
        let saving = self.replay.saving().beyond(if others.whole_ns > untraced.whole_ns {
            others
        } else {
            untraced
        });
        let worth = Worth::new(saving, untraced, overall);
        let Description { weight, certainty, message, fix } =
            (self.candidate.describe)(&self.evidence)?;
        let severity = worth.severity(weight, overall)?;
        let citation = self.evidence.citation();
        let citation = Citation { place: self.candidate.place.or(citation.place), ..citation };
        let fix = in_users_terms(&overall.catalog, rule.name, fix);
        let mut found = rule.finding(Fault { severity, certainty, message, fix, citation });
        let is_distorted = overall.own_cost.measured_event_ns.is_none()
            && untraced.whole_ns > overall.range.duration_ns() / DISTORTING_SHARE;
        let is_guess = weight == Weight::Doubtful || certainty == Certainty::Possible;
        let range = if is_guess || is_distorted { WIDE_RANGE } else { USUAL_RANGE };
        let [low_ns, high_ns] = range.map(|factor| (worth.whole_ns as f64 * factor) as i64);
        found.saving_ns = Some(worth.whole_ns);
        found.saving_low_ns = Some(low_ns);
        found.saving_high_ns = Some(high_ns.min(worth.most_ns));
        found.saving_share = Some(worth.saved_ns as f64 / worth.base_ns.max(1) as f64);
        found.part_in_loops_ns = (!worth.is_in_loops).then_some(worth.saved_ns);
        found.is_about_speed = true;
        let claim = match self.candidate.claim {
            claim if severity == Severity::Warning => claim,
            Claim::All if weight == Weight::BySaving => Claim::All,
            _ => Claim::Nothing,
        };
        Some(Judgement { found, claim })
    }
}

/// A saving, beside the time that it is taken from.
struct Worth {
    whole_ns: i64,
    /// No fix could save more.
    most_ns: i64,
    /// Its part in the loops, and their untraced time. Both are of the run where nothing repeats.
    saved_ns: i64,
    base_ns: i64,
    /// That part is nearly all of it.
    is_in_loops: bool,
}

impl Worth {
    fn new(saving: Saving, untraced: Saving, overall: &Overall) -> Self {
        let run_ns = overall.range.duration_ns() - overall.own_cost.total_ns.max(untraced.whole_ns);
        let whole_ns = saving.whole_ns.min(run_ns);
        let (saved_ns, base_ns) = match overall.structure.looping {
            Some(looping) => (saving.looping_ns, looping.duration_ns() - untraced.looping_ns),
            None => (whole_ns, run_ns),
        };
        let saved_ns = saved_ns.min(base_ns).min(whole_ns);
        // What a fix saves in the loops cannot come out of the start-up.
        let is_in_loops = saved_ns >= whole_ns - whole_ns / 10;
        let most_ns =
            if is_in_loops { (base_ns + whole_ns - saved_ns).min(run_ns) } else { run_ns };
        Self { whole_ns, most_ns, saved_ns, base_ns, is_in_loops }
    }

    /// `None` for what is not worth reading.
    fn severity(&self, weight: Weight, overall: &Overall) -> Option<Severity> {
        let reaches = |ns: i64, share: i64, of_ns: i64| ns > 0 && ns.saturating_mul(share) >= of_ns;
        let warning_share = match (weight, overall.structure.looping) {
            (Weight::Doubtful, _) => None,
            _ if !overall.matters_to_run(self.whole_ns) => None,
            (_, Some(_)) if overall.time_use.main.share(&[Part::Kernels]) >= BUSY_SHARE => {
                Some(BUSY_LOOP_WARNING_SHARE)
            }
            (_, Some(_)) => Some(LOOP_WARNING_SHARE),
            (Weight::StartUp, None) => Some(START_UP_SHARE),
            (_, None) => Some(WARNING_SHARE),
        };
        let working_ns = overall.working.unwrap_or(overall.range).duration_ns();
        if warning_share.is_some_and(|share| reaches(self.saved_ns, share, self.base_ns)) {
            return Some(Severity::Warning);
        }
        let is_worth_reading = weight == Weight::AtLeastNote
            || reaches(self.whole_ns, NOTE_SHARE, working_ns)
            || reaches(self.saved_ns, NOTE_SHARE, self.base_ns);
        is_worth_reading.then_some(Severity::Note)
    }
}
