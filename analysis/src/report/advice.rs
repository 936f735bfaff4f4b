//! Turns the ranked fixes into findings, with the faults that are their symptoms.

use itertools::Itertools;

use super::words;
use crate::base::hardware::OPTIMISER_SPEED_UP;
use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::base::units;
use crate::findings::citation::{Citation, SHOWN_COMMANDS, extent};
use crate::findings::finding::{Certainty, Finding, Severity};
use crate::findings::fix_kind::Safety;
use crate::findings::subjects::Subjects;
use crate::model::analysis::Analysis;
use crate::model::repeats::makes_object;
use crate::speed::cause::Cause;
use crate::speed::fix::{Condition, Standing};
use crate::speed::model::{Model, Shared};
use crate::speed::rank::{self, Proposal, Ranked};
use crate::speed::sites;
use crate::thresholds::{
    DISTORTING_SHARE, SAME_SAVING_SHARE, SAVING_HIGH_FACTOR, SAVING_LOW_FACTOR,
    UNSURE_SAVING_LOW_FACTOR,
};
use crate::totals::MAX_LISTED_COMMANDS;

/// Adds the findings about speed to the `faults`. `stretches` come with their weights.
pub(super) fn add(shared: &Shared, stretches: &[(&Analysis, f64)], faults: &mut Vec<Finding>) {
    let overall = shared.overall;
    let (analyses, weights): (Vec<_>, Vec<_>) = stretches.iter().copied().unzip();
    let models = Model::all(shared, &analyses);
    let ranking = rank::rank(&models, &weights, overall);
    let is_distorted = overall.own_cost.measured_event_ns.is_none()
        && ranking.tracing_ns as f64 > overall.range.duration_ns() as f64 * DISTORTING_SHARE;
    let mut fixes = Vec::new();
    for ranked in &ranking.fixes {
        let mut finding = finding(&models, &weights, ranked, is_distorted);
        take_symptoms(
            &mut finding,
            &models[ranked.proposal.main_stretch],
            &ranked.proposal,
            faults,
        );
        fixes.push(finding);
    }
    let filling_ns =
        models.iter().zip(&weights).map(|(model, weight)| model.filling_ns() as f64 * weight);
    fixes.extend(words::host_bound(overall, &fixes, || filling_ns.sum::<f64>() as i64));
    faults.extend(fixes);
}

fn finding(models: &[Model], weights: &[f64], ranked: &Ranked, is_distorted: bool) -> Finding {
    let Ranked { proposal, severity, worth, .. } = ranked;
    let (model, fix) = (&models[proposal.main_stretch], proposal.fix());
    let is_estimated = model.run.span != model.overall.range;
    let mut conditions = proposal.conditions();
    let mut certainty = fix.certainty;
    if is_estimated {
        if conditions.is_empty() {
            conditions.insert(Condition::OtherStepsAlike);
        }
        certainty = certainty.max(Certainty::Likely);
    }
    let mut words = words::of(model, fix, &conditions);
    if is_estimated {
        let Span { start_ns, end_ns } = model.run.span;
        words.message += &format!(
            " The run is long, so these counts are of the {} from {} only, and the saving is estimated \
             from {} such stretches.",
            units::duration(end_ns - start_ns),
            units::duration(start_ns),
            models.len(),
        );
    }
    // The optimiser may take out nearly all of the kernels' time, or little.
    let is_guess = matches!(fix.cause, Cause::DebugBuilds(_));
    let high_factor =
        if is_guess { OPTIMISER_SPEED_UP / (OPTIMISER_SPEED_UP - 1.0) } else { SAVING_HIGH_FACTOR };
    let is_unsure = is_distorted
        || is_guess
        || certainty == Certainty::Possible
        || fix.standing >= Standing::Doubtful;
    let low_factor = if is_unsure { UNSURE_SAVING_LOW_FACTOR } else { SAVING_LOW_FACTOR };
    let times = |factor: f64| (worth.whole_ns as f64 * factor) as i64;
    let larger_ns = worth.whole_ns.max(ranked.alone_ns) as f64;
    let depends_on_others =
        worth.whole_ns.abs_diff(ranked.alone_ns) as f64 > larger_ns * (1.0 - SAME_SAVING_SHARE);
    let citation = citation(models, weights, proposal);
    let ids = proposal
        .each(models)
        .flat_map(|(model, fix)| fix.commands.iter().map(|at| model.run.id(at)));
    let tier = (*severity, certainty);
    let mut finding = Finding {
        fix_kind: Some(fix.kind),
        safety: Some(if conditions.is_empty() { Safety::Safe } else { Safety::Conditional }),
        condition: words.condition,
        is_about_speed: true,
        is_doubtful: fix.standing >= Standing::Doubtful,
        needs_fingerprints: fix.needs_fingerprints(),
        changed_commands: ids.collect(),
        ..Finding::new(model.catalog, fix.cause.rule(), tier, words.message, words.fix, citation)
    };
    if let Cause::HostUpdates(facts) = &fix.cause {
        finding.sites.splice(..0, words::site_of_update(model, facts));
    }
    if !fix.cause.has_prediction() {
        return finding;
    }
    Finding {
        saving_ns: Some(worth.whole_ns),
        saving_low_ns: Some(times(low_factor)),
        saving_high_ns: Some(times(high_factor).min(worth.most_ns)),
        cause_ns: Some(worth.cause_ns),
        saving_share: Some(worth.share()),
        saving_alone_ns: Some(ranked.alone_ns.min(worth.cause_ns)),
        after: if depends_on_others {
            ranked.after.iter().copied().unique().collect()
        } else {
            Vec::new()
        },
        estimated: is_estimated,
        part_in_loops_ns: (!worth.is_in_loops).then_some(worth.loop_saving_ns),
        fix_id: Some(fix.id()),
        ..finding
    }
}

fn citation(models: &[Model], weights: &[f64], proposal: &Proposal) -> Citation {
    let (main, main_fix) = (&models[proposal.main_stretch], proposal.fix());
    let mut listed = Vec::new();
    let mut subjects = Subjects::default();
    for (model, fix) in proposal.each(models) {
        let commands = fix.commands.iter::<CommandIndex>();
        let earliest =
            commands.k_smallest_by_key(MAX_LISTED_COMMANDS, |&at| model.run.enqueue_order(at));
        listed.extend(
            earliest.map(|command| (model.run.id(command), extent(model.analysis, command))),
        );
        for command in
            fix.commands.iter().unique_by(|&at: &CommandIndex| model.run.call_of(at).site)
        {
            subjects.add(model.run, command);
        }
    }
    let calls = sites::calls_to_change(main, main_fix);
    subjects.stacks.extend(calls.iter().filter_map(|&(call, _)| main.run.site(call).stack));
    listed.truncate(MAX_LISTED_COMMANDS);
    let counts = proposal.by_stretch.iter().zip(weights);
    let counts =
        counts.filter_map(|(fix, weight)| Some(fix.as_ref()?.commands.count() as f64 * weight));
    let place = match &main_fix.cause {
        // The cost lies in the calls, and not in the commands that follow them.
        Cause::RepeatedSetUp(facts) => {
            let made = facts.calls.iter().filter(|&&(call, _)| makes_object(main.run, call));
            made.map(|&(call, _)| main.run.calls[call].span()).max_by_key(|span| span.duration_ns())
        }
        _ => listed.iter().take(SHOWN_COMMANDS).map(|&(_, span)| span).reduce(Span::hull),
    };
    Citation {
        commands: listed.iter().map(|&(id, _)| id).collect(),
        count: counts.sum::<f64>().round() as u64,
        place,
        sites: sites::costs(main.run, calls),
        subjects,
    }
}

/// Devices that each run the whole range race on its buffers. Ordering them would only double the time,
/// so those races become the evidence of the one fix, which takes on their severity.
fn take_symptoms(
    finding: &mut Finding,
    model: &Model,
    proposal: &Proposal,
    faults: &mut Vec<Finding>,
) {
    let Cause::DuplicateWork(facts) = &proposal.fix().cause else { return };
    let is_symptom = |fault: &mut Finding| {
        let Subjects { kernels, memories, is_race_of_parts, .. } = &fault.subjects;
        *is_race_of_parts
            && !kernels.is_empty()
            && kernels.iter().all(|&kernel| model.shared.first_kernels[kernel] == facts.kernel)
            && memories.is_subset(&finding.subjects.memories)
    };
    let symptoms = Vec::from_iter(faults.extract_if(.., is_symptom));
    let Some(gravest) = symptoms.iter().min_by_key(|symptom| symptom.severity) else { return };
    finding.message += &format!(" That also makes them race. {}", gravest.message);
    if gravest.severity < Severity::Note {
        finding.severity = finding.severity.min(gravest.severity);
        finding.headline = Some(words::racing_duplicates(model, facts));
    }
    finding.symptoms = symptoms;
}
