//! Estimates the commands that a budget left untimed.
//!
//! Such a command gets the mean length of its like in the bursts before and after it ([`lengths`]).
//! It is then given a place that agrees with its queue, its wait list and the host's waits
//! ([`placement`]). So totals, rules and the replay see a whole run, in which
//! [`crate::Outcome::Estimated`] marks what was not measured.

mod lengths;
mod outcome;
mod placement;

use rayon::prelude::*;

pub(super) use self::lengths::Lengths;
pub use self::outcome::BudgetOutcome;
pub(crate) use self::outcome::SlowDown;
use super::{OpenError, Trace};
use crate::trace::run::{Run, Stages};

impl Trace {
    /// Commands that were enqueued before `from_ns` keep the estimate that they have.
    pub(crate) fn estimate_quiet(&self, run: &mut Run, from_ns: i64) -> Result<(), OpenError> {
        if run.operations.iter().any(|operation| operation.is_quiet) {
            placement::place(run, self.lengths()?, from_ns);
        }
        Ok(())
    }

    /// They come from the whole trace, so that a command's length is the same in every span.
    fn lengths(&self) -> Result<&Lengths, OpenError> {
        if let Some(known) = self.lengths.get() {
            return Ok(known);
        }
        let blocks = self
            .blocks
            .par_iter()
            .filter(|block| self.catalog.processes[block.process].has_budget());
        let parts = blocks.map(|block| {
            let chunks = Vec::from_iter(block.call_chunks());
            Ok(Lengths::of(&self.load_block(&chunks, self.span(), Stages::Without)?))
        });
        let all = parts.try_reduce(Lengths::default, |all, more| Ok(all.merged(more)))?;
        Ok(self.lengths.get_or_init(|| all.without_warm_up()))
    }
}
