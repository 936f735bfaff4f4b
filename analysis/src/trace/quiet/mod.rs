//! Estimates the commands that a budget or `--sample` left untimed.
//!
//! Such a command first gets the length of its like in the bursts before and after it ([`lengths`]). The
//! host's waits, which are measured in every step, then correct that ([`following`]). It is given a likely
//! place ([`placement`]), and last is held within what was measured ([`bounds`]). So totals, rules and the
//! replay see a whole run, in which [`crate::Outcome::Estimated`] marks what was not measured.

mod bounds;
mod delays;
mod endings;
mod following;
mod laws;
mod lengths;
mod likeness;
mod order;
mod outcome;
mod placement;
mod plan;
mod rests;
mod rivals;

use rayon::prelude::*;

use self::delays::DelaySamples;
use self::endings::Endings;
use self::lengths::Lengths;
use self::order::Order;
pub use self::outcome::BudgetOutcome;
pub(crate) use self::outcome::SlowDown;
use self::plan::Plan;
use super::{OpenError, Trace};
use crate::trace::run::{Operation, Run, Stages};

/// What the measured parts of a whole trace say about the rest.
#[derive(Default)]
pub(super) struct Measurements {
    lengths: Lengths,
    delays: DelaySamples,
    endings: Endings,
}

impl Measurements {
    fn of(run: &Run) -> Self {
        Self { lengths: Lengths::of(run), delays: DelaySamples::of(run), endings: Endings::of(run) }
    }

    fn merged(self, other: Self) -> Self {
        Self {
            lengths: self.lengths.merged(other.lengths),
            delays: self.delays.merged(other.delays),
            endings: self.endings.merged(other.endings),
        }
    }
}

impl Trace {
    /// Commands that were enqueued before `from_ns` keep the estimate that they have, as far as it fits.
    pub(crate) fn estimate_untimed(&self, run: &mut Run, from_ns: i64) -> Result<(), OpenError> {
        if !run.operations.iter().any(Operation::is_left_untimed) {
            return Ok(());
        }
        let measurements = self.measurements()?;
        let order = Order::of(run);
        let mut plan = Plan::make(run, &order, measurements, from_ns);
        // A window is handed the commands that are pending at its start. Any other run lacks them.
        let complete_from_ns = if from_ns == i64::MIN { run.span.start_ns } else { 0 };
        following::follow_waits(run, &order, &mut plan, complete_from_ns);
        placement::place(run, &order, &plan);
        bounds::confine(run, &order);
        plan.note_margins(run);
        debug_assert_eq!(laws::first_breach(run), None);
        Ok(())
    }

    /// They come from the whole trace, so that a command has the same peers in every span.
    fn measurements(&self) -> Result<&Measurements, OpenError> {
        if let Some(known) = self.measurements.get() {
            return Ok(known);
        }
        let parts = self.blocks.par_iter().map(|block| {
            let chunks = Vec::from_iter(block.call_chunks());
            Ok(Measurements::of(&self.load_block(&chunks, self.span(), Stages::Without)?))
        });
        let mut all = parts.try_reduce(Measurements::default, |all, more| Ok(all.merged(more)))?;
        all.lengths.drop_warm_up();
        Ok(self.measurements.get_or_init(|| all))
    }
}
