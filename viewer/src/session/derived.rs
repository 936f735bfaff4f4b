//! What the panels ask of one excerpt, each computed in the background when it is first wanted.

use std::sync::Arc;

use clscope_analysis::statistics::{Move, Route};
use clscope_analysis::timeline::{Excerpt, Filter, Item, Listing, Prediction};
use clscope_analysis::{MemoryIndex, Span, StepTime, Trace};
use egui::Context;

use crate::task::Derived;

/// With the measured range.
type ListKey = (Listing, Filter, Option<Span>);

pub(super) struct Wanted {
    /// A position among the findings.
    pub prediction: Option<usize>,
    pub step: Option<StepTime>,
    pub buffer: Option<MemoryIndex>,
    pub list: Option<ListKey>,
}

#[derive(Default)]
pub(crate) struct Derivations {
    pub prediction: Derived<usize, Option<Prediction>>,
    /// What a step had more of than the typical one, or why that is not known.
    pub differences: Derived<StepTime, Result<Vec<String>, String>>,
    pub moves: Derived<MemoryIndex, Vec<Move>>,
    pub routes: Derived<(), Vec<Route>>,
    pub list: Derived<ListKey, Vec<Item>>,
}

impl Derivations {
    pub(super) fn is_busy(&self) -> bool {
        let Self { prediction, differences, moves, routes, list } = self;
        [
            prediction.progress(),
            differences.progress(),
            moves.progress(),
            routes.progress(),
            list.progress(),
        ]
        .iter()
        .any(Option::is_some)
    }

    pub(super) fn update(
        &mut self,
        ctx: &Context,
        trace: &Arc<Trace>,
        excerpt: &Arc<Excerpt>,
        wanted: Wanted,
    ) {
        let own = excerpt.clone();
        self.routes.compute(ctx, (), move || own.routes());
        let own = excerpt.clone();
        match wanted.prediction {
            Some(finding) => self.prediction.compute(ctx, finding, move || own.predict(finding)),
            None => self.prediction.clear(),
        }
        let own = excerpt.clone();
        match wanted.buffer {
            Some(buffer) => self.moves.compute(ctx, buffer, move || own.moves_of(buffer)),
            None => self.moves.clear(),
        }
        let (own, trace) = (excerpt.clone(), trace.clone());
        match wanted.step {
            Some(step) => {
                self.differences.compute(ctx, step, move || differences(&trace, &own, step))
            }
            None => self.differences.clear(),
        }
        let own = excerpt.clone();
        match wanted.list {
            Some(key) => self.list.compute(ctx, key.clone(), move || {
                own.list(key.0, &key.1, key.2.unwrap_or(own.run().span))
            }),
            None => self.list.clear(),
        }
    }
}

fn differences(trace: &Trace, excerpt: &Excerpt, step: StepTime) -> Result<Vec<String>, String> {
    let Some(steps) =
        excerpt.report.time_use.steps.as_ref().filter(|own| own.typical_timed != step)
    else {
        return Ok(Vec::new());
    };
    let detail = |step| steps.detail(trace, step).map_err(|error| error.to_string());
    Ok(detail(step)?.differences(&detail(steps.typical_timed)?))
}
