//! Kernels are built with an option that is meant for debugging.
//!
//! The trace shows the option, and not what the compiler makes of it, so the saving is a guess.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::base::marks::Marks;
use crate::base::table::ProgramIndex;
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::{Cause, DebugBuilds};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;

/// The specification's option, and those of AMD's and NVIDIA's compilers.
const DISABLING_OPTIONS: [&str; 3] = ["-cl-opt-disable", "-O0", "-cl-nv-opt-level=0"];
/// It keeps only some compilers from optimising.
const DEBUG_OPTION: &str = "-g";

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let catalog = model.catalog;
    // A program's last build holds.
    let mut options_of = BTreeMap::<ProgramIndex, Vec<&'static str>>::new();
    for build in catalog.builds.iter().filter(|build| build.result == 0) {
        let is_given = |&option: &&str| build.options.split_whitespace().contains(&option);
        let options = DISABLING_OPTIONS.into_iter().chain([DEBUG_OPTION]).filter(is_given);
        options_of.extend(build.program.map(|program| (program, options.collect())));
    }
    options_of.retain(|_, options| !options.is_empty());
    let (disabled, debugged): (Vec<_>, Vec<_>) =
        options_of.into_iter().partition(|(_, options)| options[..] != [DEBUG_OPTION]);
    let fixes = [(disabled, Standing::BySaving), (debugged, Standing::Doubtful)];
    fixes.into_iter().filter_map(|(built, standing)| fix(model, &built, standing)).collect()
}

fn fix(
    model: &Model,
    built: &[(ProgramIndex, Vec<&'static str>)],
    standing: Standing,
) -> Option<Fix> {
    let programs: Marks = built.iter().map(|&(program, _)| program).collect();
    let groups = model.launches.iter().filter(|(group, _)| {
        model.catalog.kernels[group.kernel].program.is_some_and(|program| programs.has(program))
    });
    let (costliest, _) =
        groups.clone().max_by_key(|(_, launches)| model.total_ns(launches.iter().copied()))?;
    let launches = groups.flat_map(|(_, launches)| launches).copied().collect();
    let options = built.iter().flat_map(|(_, options)| options).copied().unique().collect();
    let facts = DebugBuilds { programs: programs.clone(), options, kernel: costliest.kernel };
    let fix = Fix::new(FixKind::BuildOptions, Cause::DebugBuilds(facts), launches);
    Some(Fix { standing, ..fix.only_if(Condition::OptimiserIsNotAvoided) })
}
