//! What the viewer's panels tabulate for a run or a range of it.

mod buffers;
mod histogram;
mod matrix;
mod moves;
mod rows;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use buffers::BufferRow;
pub use histogram::Histogram;
pub use matrix::{Flow, Matrix};
pub use moves::{Move, Route};
pub use rows::TimeRow;

use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::model::analysis::Analysis;
use crate::model::late_facts::RerunReason;
use crate::model::residency::InferredTransfer;
use crate::model::windows::Pass;
use crate::totals::{RunningTotals, Totals};
use crate::trace::catalog::Catalog;
use crate::trace::run::Direction;
use crate::trace::{OpenError, Trace};

pub struct Statistics {
    pub catalog: Arc<Catalog>,
    pub totals: Totals,
    /// The span was too large to load. Only kernels and transfers are tabulated, and transfers
    /// without their spread.
    pub is_streamed: bool,
    pub kernels: Vec<TimeRow>,
    pub transfers: Vec<TimeRow>,
    pub calls: Vec<TimeRow>,
    pub matrix: Matrix,
    pub buffers: Vec<BufferRow>,
}

impl Statistics {
    /// `totals` are those of `analysis`.
    pub fn of(analysis: &Analysis, totals: Totals) -> Self {
        let catalog = &analysis.run.catalog;
        Self {
            catalog: catalog.clone(),
            is_streamed: false,
            kernels: rows::kernels(&totals, catalog),
            transfers: rows::transfers(&totals, catalog, rows::transfer_durations_ns(analysis)),
            calls: rows::calls(&analysis.run),
            matrix: Matrix::of(analysis),
            buffers: buffers::rows(analysis),
            totals,
        }
    }

    /// Like a summary of `span`, it looks around the span. Unlike one, it never reads the whole
    /// trace, and so can miss a hidden transfer of a buffer that was last used long before.
    pub fn load(trace: &Trace, span: Span) -> Result<Self, OpenError> {
        let mut pass = Pass::new(trace, span, u64::MAX).with_surroundings(u64::MAX);
        let empty = || (RunningTotals::new(&trace.catalog, span), None);
        // The windows around the range tell what a device that is idle at its end was waiting for.
        let add = |(sum, only): &mut (RunningTotals, _), window: Analysis| {
            sum.add(&window);
            if window.is_in_range() {
                *only = Some(window);
            }
        };
        let folded = pass.fold(RerunReason::Refinement, |_| true, empty, add);
        let (sum, only) = folded?.expect("nothing gives it up");
        Ok(Self::of(&only.expect("the range is a window"), sum.totals))
    }

    /// The totals of a span of any size, `window_calls` at a time. Tells `go_on` the share done,
    /// and gives up once that returns false.
    pub fn stream(
        trace: &Trace,
        span: Span,
        window_calls: u64,
        go_on: impl Fn(f32) -> bool,
    ) -> Result<Option<Self>, OpenError> {
        let mut pass = Pass::new(trace, span, window_calls).with_surroundings(window_calls);
        let empty = || RunningTotals::new(&trace.catalog, span);
        let sum =
            pass.fold(RerunReason::Refinement, go_on, empty, |sum, window| sum.add(&window))?;
        Ok(sum.map(|RunningTotals { totals, .. }| Self {
            catalog: trace.catalog.clone(),
            is_streamed: true,
            kernels: rows::kernels(&totals, &trace.catalog),
            transfers: rows::transfers(&totals, &trace.catalog, Default::default()),
            calls: Vec::new(),
            matrix: Matrix::default(),
            buffers: Vec::new(),
            totals,
        }))
    }
}

/// The transfer commands that totals count.
fn counted_transfers(analysis: &Analysis) -> impl Iterator<Item = (CommandIndex, Direction)> {
    let run = &*analysis.run;
    run.commands.entries().filter_map(|(index, command)| {
        let direction = analysis.direction(index)?;
        let failed = command.status().is_some_and(|status| status != 0);
        let is_counted = run.owns_command(index) && !run.operation(index).forwarded && !failed;
        is_counted.then_some((index, direction))
    })
}

fn counted_inferred(analysis: &Analysis) -> impl Iterator<Item = &InferredTransfer> {
    analysis.residency.transfers.iter().filter(|transfer| analysis.run.owns(transfer.span.start_ns))
}
