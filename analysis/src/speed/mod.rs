//! What makes a run slow, what to do about it, and what that should save.
//!
//! A [`model::Model`] answers the questions that detectors share. Each detector is a pure function
//! from it to [`fix::Fix`]es, and knows nothing of the others. `cuts` says what a set of fixes takes
//! out of the replay, and `rank` puts the fixes in order by what each adds to those before it. A long
//! range is modelled by a few `stretches`. Nothing here is English; `report` has the words.

pub(crate) mod cause;
mod cuts;
pub(crate) mod destructors;
mod detectors;
pub(crate) mod fix;
pub(crate) mod model;
pub(crate) mod rank;
pub(crate) mod sites;
pub(crate) mod stretches;
pub(crate) mod worth;

use self::model::{Model, Shared};
use crate::findings::fix_kind::FixId;
use crate::model::analysis::Analysis;
use crate::model::replay::Schedule;

/// How a span that is in memory should go with one fix. `None` where the fix has no part in it.
pub(crate) fn predict<'a>(
    analysis: &'a Analysis,
    shared: &Shared,
    id: FixId,
) -> Option<Schedule<'a>> {
    let model = Model::all(shared, &[analysis]).pop()?;
    let fix = detectors::propose(&model).into_iter().find(|fix| fix.id() == id)?;
    Some(Schedule::of(analysis, cuts::of(&model, &[&fix])))
}
