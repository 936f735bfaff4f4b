//! The commands, times and source lines that a finding points at.

use super::subjects::Subjects;
use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::model::analysis::Analysis;
use crate::trace::catalog::SiteCosts;

/// A finding points at the stretch of time that holds this many of its first commands.
pub(crate) const SHOWN_COMMANDS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Citation {
    /// The ids of the first commands.
    pub commands: Vec<u64>,
    pub count: u64,
    pub place: Option<Span>,
    pub sites: SiteCosts,
    pub subjects: Subjects,
}

/// A command's run or else its call, with the transfers that were inferred for it.
pub(crate) fn extent(analysis: &Analysis, command: CommandIndex) -> Span {
    let run = &analysis.run;
    let ran = run.commands[command].span().unwrap_or(run.call_of(command).span());
    analysis.residency.transfers_for(command).iter().map(|moved| moved.span).fold(ran, Span::hull)
}
