//! Puts the proposed fixes in order: the best first, and then each by what it adds to those before it.
//!
//! A second fix for the same cost adds nothing, and drops out. Two causes on one command both stay.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::cause::Cause;
use super::fix::{Condition, Fix, Standing};
use super::model::Model;
use super::worth::Worth;
use super::{cuts, detectors};
use crate::findings::finding::Severity;
use crate::findings::fix_kind::FixKind;
use crate::model::replay::{Cuts, Saving, Schedule};
use crate::thresholds::SAME_SAVING_SHARE;
use crate::totals::overall::Overall;

/// One fix, as each stretch proposed it.
pub(crate) struct Proposal {
    pub by_stretch: Vec<Option<Fix>>,
    /// The stretch whose facts speak for all: the one that stands for most of the fix's commands.
    pub main_stretch: usize,
}

impl Proposal {
    pub fn fix(&self) -> &Fix {
        self.by_stretch[self.main_stretch].as_ref().expect("the main stretch proposed the fix")
    }

    /// The stretches that proposed it, in order of time.
    pub fn each<'a, 'm>(
        &'a self,
        models: &'a [Model<'m>],
    ) -> impl Iterator<Item = (&'a Model<'m>, &'a Fix)> {
        models.iter().zip(&self.by_stretch).filter_map(|(model, fix)| Some((model, fix.as_ref()?)))
    }

    /// Those that any stretch found.
    pub fn conditions(&self) -> BTreeSet<Condition> {
        self.by_stretch.iter().flatten().flat_map(|fix| &fix.conditions).copied().collect()
    }

    fn is_safe(&self) -> bool {
        self.conditions().is_empty()
    }
}

pub(crate) struct Ranked {
    pub proposal: Proposal,
    pub severity: Severity,
    /// What it adds to the fixes in `after`.
    pub worth: Worth,
    pub after: Vec<FixKind>,
    /// What it would save if it were the only change.
    pub alone_ns: i64,
}

pub(crate) struct Ranking {
    pub fixes: Vec<Ranked>,
    /// What the replay gains by leaving out the cost of tracing.
    pub tracing_ns: i64,
}

/// Replays sets of fixes through the stretches, as the run would go untraced.
struct Replayer<'a> {
    models: &'a [Model<'a>],
    weights: &'a [f64],
    /// What takes the cost of tracing out of each stretch.
    untracings: Vec<Option<Cuts>>,
}

impl Replayer<'_> {
    fn saving(&self, proposals: &[&Proposal]) -> Saving {
        let savings = self.models.par_iter().enumerate().map(|(stretch, model)| {
            let fixes = proposals.iter().filter_map(|fix| fix.by_stretch[stretch].as_ref());
            let fixes = Vec::from_iter(fixes);
            if fixes.is_empty() && self.untracings[stretch].is_none() {
                return Saving::default();
            }
            let mut cuts = cuts::of(model, &fixes);
            if let Some(untracing) = &self.untracings[stretch] {
                cuts.add_tracing(untracing);
            }
            let (schedule, structure) =
                (Schedule::of(model.analysis, cuts), &model.overall.structure);
            let mut saving = schedule.saving(structure.looping);
            // Another run would not stall there, so no fix is credited with that.
            for &stall in &structure.stalls {
                let ns = schedule.saving(Some(stall)).looping_ns;
                saving = saving.beyond(Saving { whole_ns: ns, looping_ns: ns });
            }
            saving.times(self.weights[stretch])
        });
        savings.reduce(Saving::default, |sum, saving| sum + saving)
    }
}

fn proposals(models: &[Model], weights: &[f64]) -> Vec<Proposal> {
    let proposed: Vec<_> = models.par_iter().map(detectors::propose).collect();
    let mut by_id = BTreeMap::<_, Vec<Option<Fix>>>::new();
    for (stretch, fixes) in proposed.into_iter().enumerate() {
        for fix in fixes {
            let by_stretch = by_id.entry(fix.id()).or_default();
            by_stretch.resize_with(models.len(), || None);
            by_stretch[stretch] = Some(fix);
        }
    }
    let proposals = by_id.into_values().filter_map(|by_stretch| {
        let sizes = by_stretch.iter().enumerate().filter_map(|(stretch, fix)| {
            let commands = fix.as_ref()?.commands.count().max(1);
            Some((stretch, commands as f64 * weights[stretch]))
        });
        let (main_stretch, _) = sizes.max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Proposal { by_stretch, main_stretch })
    });
    proposals.collect()
}

/// A proposal that has yet to find its place.
struct Open {
    proposal: Proposal,
    alone: Worth,
    /// The saving together with the fixes that are ranked so far.
    together: Saving,
}

/// `weights` has the weight of each model's stretch.
pub(crate) fn rank(models: &[Model], weights: &[f64], overall: &Overall) -> Ranking {
    let proposals = proposals(models, weights);
    if proposals.is_empty() {
        return Ranking { fixes: Vec::new(), tracing_ns: 0 };
    }
    let untracings = models.par_iter().map(|model| overall.own_cost.cuts(model.run));
    let replayer = Replayer { models, weights, untracings: untracings.collect() };
    let tracing = replayer.saving(&[]);
    let worth = |proposal: &Proposal, saving: Saving, before: Saving| {
        Worth::new(saving.beyond(before), proposal.fix(), &models[proposal.main_stretch])
    };
    let open = proposals.into_par_iter().map(|proposal| {
        let together = replayer.saving(&[&proposal]);
        Open { alone: worth(&proposal, together, tracing), proposal, together }
    });
    let (mut open, unproven): (Vec<_>, Vec<_>) =
        open.partition(|open| open.proposal.fix().standing != Standing::Unproven);

    let mut fixes = Vec::<Ranked>::new();
    let mut so_far = tracing;
    loop {
        let worthwhile = open.iter().enumerate().filter_map(|(position, open)| {
            let (fix, added) = (open.proposal.fix(), worth(&open.proposal, open.together, so_far));
            let severity = added.severity(fix.standing, overall)?;
            let left_share = added.whole_ns as f64 / open.alone.whole_ns.max(1) as f64;
            if severity == Severity::Note && left_share < 1.0 - SAME_SAVING_SHARE {
                return None;
            }
            // A pipeline is the largest change to a program, and hides only what other fixes leave.
            let is_pipeline = matches!(fix.cause, Cause::ExposedTransfers(_));
            let tier = (fix.standing == Standing::Doubtful, severity, is_pipeline);
            let order = (tier, Reverse(added.whole_ns), !open.proposal.is_safe());
            Some((order, position, severity, added))
        });
        let Some((_, position, severity, added)) = worthwhile.min_by_key(|&(order, ..)| order)
        else {
            break;
        };
        let Open { proposal, alone, together } = open.remove(position);
        let after = kinds(&fixes);
        fixes.push(Ranked { proposal, severity, worth: added, after, alone_ns: alone.whole_ns });
        so_far = together;
        open.par_iter_mut().for_each(|open| {
            let made = fixes.iter().map(|ranked| &ranked.proposal);
            open.together = replayer.saving(&Vec::from_iter(made.chain([&open.proposal])));
        });
    }

    let mut notes = Vec::new();
    for Open { proposal, alone, together } in open {
        let standing = proposal.fix().standing;
        let severity_alone = alone.severity(standing, overall);
        // A fix whose condition fails must not have hidden a safe one for the same cost.
        let is_fallback = severity_alone == Some(Severity::Warning) && proposal.is_safe() && {
            let safe = fixes.iter().map(|ranked| &ranked.proposal).filter(|other| other.is_safe());
            let mut safe = Vec::from_iter(safe);
            let before = replayer.saving(&safe);
            safe.push(&proposal);
            worth(&proposal, replayer.saving(&safe), before).severity(standing, overall)
                == severity_alone
        };
        if is_fallback || standing == Standing::AtLeastNote {
            let added = worth(&proposal, together, so_far);
            notes.push(note(proposal, added, kinds(&fixes), alone));
        }
    }
    for Open { proposal, alone, .. } in unproven {
        if alone.severity(Standing::Unproven, overall).is_some() {
            notes.push(note(proposal, alone, Vec::new(), alone));
        }
    }
    fixes.extend(notes);
    Ranking { fixes, tracing_ns: tracing.whole_ns }
}

fn kinds(fixes: &[Ranked]) -> Vec<FixKind> {
    fixes.iter().map(|ranked| ranked.proposal.fix().kind).collect()
}

fn note(proposal: Proposal, worth: Worth, after: Vec<FixKind>, alone: Worth) -> Ranked {
    Ranked { proposal, severity: Severity::Note, worth, after, alone_ns: alone.whole_ns }
}
