//! The quantities that are drawn as curves.

use super::Curve;
use crate::base::span::Span;
use crate::base::units;
use crate::model::analysis::Analysis;
use crate::trace::run::{Class, Direction, Run};

pub struct Gauges {
    /// The sum over the measured transfers that are running, for each of [`Direction::ALL`].
    pub bytes_per_second: [Curve; 3],
    pub allocated_bytes: Curve,
    /// Commands that are enqueued and have not ended. Those without a device time are left out.
    pub pending_commands: Curve,
}

impl Gauges {
    /// `stranded` commands were enqueued before the analysed span, and never ended.
    pub(super) fn of(analysis: &Analysis, stranded: i64) -> Self {
        let run = &*analysis.run;
        let stranded = (stranded > 0).then_some((Span::new(0, i64::MAX), stranded));
        Self {
            bytes_per_second: Direction::ALL.map(|direction| curve(rates(run, direction))),
            allocated_bytes: curve(allocations(run)),
            pending_commands: curve(pending(run).chain(stranded)),
        }
    }
}

/// The sum of amounts that each hold for a span.
fn curve(amounts: impl Iterator<Item = (Span, i64)>) -> Curve {
    let changes =
        amounts.flat_map(|(span, amount)| [(span.start_ns, amount), (span.end_ns, -amount)]);
    Curve::new(changes.collect())
}

fn rates(run: &Run, direction: Direction) -> impl Iterator<Item = (Span, i64)> {
    run.commands.entries().filter_map(move |(index, command)| {
        let operation = run.operation(index);
        if run.class(index) != Class::Transfer(direction)
            || operation.forwarded
            || command.status() != Some(0)
        {
            return None;
        }
        let span = command.span()?;
        Some((span, units::bytes_per_second(operation.bytes?, span.duration_ns())? as i64))
    })
}

fn allocations(run: &Run) -> impl Iterator<Item = (Span, i64)> {
    let owners =
        run.catalog.memories.entries().filter(|&(index, _)| run.catalog.owns_storage(index));
    owners.filter(|&(index, _)| !run.catalog.memory_is_forwarded(index)).map(|(index, memory)| {
        (
            run.catalog.memories.lifetime(index).span(),
            i64::try_from(memory.size_bytes).unwrap_or(i64::MAX),
        )
    })
}

fn pending(run: &Run) -> impl Iterator<Item = (Span, i64)> {
    let commands = run.commands.entries().filter(|&(index, _)| !run.operation(index).forwarded);
    commands.filter_map(|(index, command)| {
        let end_ns = if command.status().is_some() { command.span()?.end_ns } else { i64::MAX };
        Some((Span::new(run.call_of(index).begin_ns.min(end_ns), end_ns), 1))
    })
}
