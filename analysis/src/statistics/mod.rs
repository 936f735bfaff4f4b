//! What the viewer's panels tabulate for a run or a range of it.

mod buffers;
mod histogram;
mod matrix;
mod rows;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use buffers::BufferRow;
pub use histogram::Histogram;
pub use matrix::{Flow, Matrix};
pub use rows::TimeRow;

use crate::{Analysis, Catalog, OpenError, Span, Totals, Trace};

pub struct Statistics {
    pub catalog: Arc<Catalog>,
    pub span: Span,
    pub kernels: Vec<TimeRow>,
    pub transfers: Vec<TimeRow>,
    pub calls: Vec<TimeRow>,
    pub matrix: Matrix,
    pub buffers: Vec<BufferRow>,
}

impl Statistics {
    /// `totals` are those of `analysis`.
    pub fn of(analysis: &Analysis, totals: &Totals) -> Self {
        Self {
            catalog: analysis.run.catalog.clone(),
            span: analysis.run.span,
            kernels: rows::kernels(totals),
            transfers: rows::transfers(analysis, totals),
            calls: rows::calls(&analysis.run),
            matrix: Matrix::of(analysis),
            buffers: buffers::rows(analysis),
        }
    }

    /// The same numbers as a summary of `span`.
    pub fn load(trace: &Trace, span: Span) -> Result<Self, OpenError> {
        let analysis = Analysis::of(trace.load(span)?.into());
        Ok(Self::of(&analysis, &analysis.totals()))
    }
}

/// The transfer commands that totals count.
fn counted_transfers(
    run: &crate::Run,
) -> impl Iterator<Item = (crate::CommandIndex, crate::Direction)> {
    run.commands.entries().filter_map(|(index, command)| {
        let crate::Class::Transfer(direction) = run.class(index) else { return None };
        let failed = command.status().is_some_and(|status| status != 0);
        (run.owns_command(index) && !run.operation(index).forwarded && !failed)
            .then_some((index, direction))
    })
}

fn counted_inferred(analysis: &Analysis) -> impl Iterator<Item = &crate::InferredTransfer> {
    analysis.residency.transfers.iter().filter(|transfer| analysis.run.owns(transfer.span.start_ns))
}
