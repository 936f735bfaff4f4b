//! Diagnoses a range that is one window.
//!
//! All rules first observe it at once, as if nothing were claimed. Their candidates are then tried in
//! order, and a rule that asked about a kind of command which has since been claimed observes again.

use rayon::prelude::*;

use super::candidate::{Candidate, Conclusion, Fault};
use super::context::{Asked, ChangedClaims, Context};
use super::rules::{RULES, RuleEntry};
use super::steady::Steadiness;
use super::trial::{Baseline, Trial};
use super::{MAX_FINDINGS, Severity};
use crate::findings::finding::Finding;
use crate::model::analysis::Analysis;
use crate::model::replay::{Change, Replay, Schedule, combined};
use crate::totals::Totals;
use crate::totals::overall::Overall;

/// How the run should go with a finding's fix. `None` for a finding that has none to replay.
pub(crate) fn predict<'a>(
    analysis: &'a Analysis,
    overall: &Overall,
    totals: &Totals,
    finding: &Finding,
) -> Option<Schedule<'a>> {
    let mut all = findings_and_fixes(analysis, overall, totals).0.into_iter();
    let (_, fix) = all.find(|(other, _)| {
        (other.rule, &other.changed_commands) == (finding.rule, &finding.changed_commands)
    })?;
    Some(Replay::default().play(analysis, fix?))
}

/// The findings, and the saving of all the warnings' fixes together.
pub(crate) fn diagnose(
    analysis: &Analysis,
    overall: &Overall,
    totals: &Totals,
) -> (Vec<Finding>, Option<i64>) {
    let (mut findings, mut fixes) = (Vec::new(), Vec::new());
    let (with_fixes, baseline) = findings_and_fixes(analysis, overall, totals);
    for (found, fix) in with_fixes {
        fixes.extend(fix.filter(|_| found.severity == Severity::Warning));
        findings.push(found);
    }
    let together_ns = (fixes.len() > 1).then(|| {
        let mut replay = overall.replay();
        replay.play(analysis, combined(fixes));
        replay.saving().beyond(baseline.saving()).whole_ns
    });
    let mut warnings = findings.iter().filter(|finding| finding.severity == Severity::Warning);
    let together_ns = together_ns.or(warnings.find_map(|finding| finding.saving_ns));
    (findings, together_ns)
}

struct Observation {
    faults: Vec<Fault>,
    candidates: Vec<Candidate>,
    asked: Asked,
}

fn observe(
    entry: &RuleEntry,
    context: &Context,
    overall: &Overall,
    totals: &Totals,
) -> Observation {
    let (mut rule, context) = ((entry.new)(&overall.catalog), context.fresh_copy());
    let (faults, candidates) = loop {
        rule.observe(&context);
        match rule.conclude(overall, totals) {
            Conclusion::LookAgain => {}
            Conclusion::Candidates(candidates) => break (Vec::new(), candidates),
            Conclusion::Faults(faults) => break (faults, Vec::new()),
        }
    };
    Observation { faults, candidates, asked: context.asked }
}

fn findings_and_fixes<'a>(
    analysis: &'a Analysis,
    overall: &Overall,
    totals: &Totals,
) -> (Vec<(Finding, Option<Change<'a>>)>, Baseline) {
    let mut context =
        Context::new(analysis, &overall.structure, Some(&mut Steadiness::new(overall)));
    let (mut findings, mut baseline, mut has_baseline) =
        (Vec::new(), Baseline::new(overall), false);
    let observations: Vec<_> = RULES
        .par_iter()
        .with_max_len(1)
        .map(|own| observe(own, &context, overall, totals))
        .collect();
    let mut changed = ChangedClaims::default();
    for (entry, first) in RULES.iter().zip(observations) {
        let Observation { faults, candidates, .. } = match first.asked.is_outdated(changed) {
            true => observe(entry, &context, overall, totals),
            false => first,
        };
        findings.extend(entry.findings(faults).map(|finding| (finding, None)));
        for candidate in candidates.into_iter().take(MAX_FINDINGS) {
            let mut trial = Trial::new(candidate, overall);
            let is_first = !std::mem::replace(&mut has_baseline, true);
            let ((commands, fix), _) =
                rayon::join(|| trial.add(&context), || is_first.then(|| baseline.add(&context)));
            let Some(judgement) = trial.judge(entry, overall, &baseline) else { continue };
            context.claim(judgement.claim, &commands);
            trial.note_claim(judgement.claim, &mut changed);
            let mut found = judgement.found;
            found.changed_commands = commands.iter().map(|own| analysis.run.id(own)).collect();
            findings.push((found, Some(fix)));
        }
    }
    (findings, baseline)
}
