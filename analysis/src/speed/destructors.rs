//! Waits that the source does not show, because an object makes them as it dies.

use clscope_format::CommandKind;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::model::Model;
use crate::base::table::{CallIndex, TableIndex};
use crate::model::library::Library;
use crate::trace::run::Role;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Destructor {
    /// The event of a copy holds on to its array, and so waits before it goes. pyopencl's binary has
    /// no symbols, so this is inferred from the calls, and `.wait()` on a dying event looks the same.
    PyOpenClEvent,
    /// As the stack names it. Printable.
    Named(String),
}

/// The destructor in which most of the time of these waits is spent. Under a budget, the waits that
/// have a stack speak for all.
pub(crate) fn behind(model: &Model, waits: &[CallIndex]) -> Option<Destructor> {
    let run = model.run;
    let has_stack = |&wait: &CallIndex| run.site(wait).stack.is_some();
    let has_stacks = waits.iter().any(has_stack);
    let shown = waits.iter().copied().filter(|wait| has_stack(wait) == has_stacks);
    let stacks = shown.clone().filter_map(|wait| run.site(wait).stack).unique();
    let names = stacks.map(|stack| (stack, model.catalog.destructor_in(stack)));
    let names = FxHashMap::from_iter(names);
    let times_ns = shown.map(|wait| {
        let name = run.site(wait).stack.and_then(|stack| names[&stack].clone());
        let event = || drops_event_of_copy(model, wait).then_some(Destructor::PyOpenClEvent);
        (name.map(Destructor::Named).or_else(event), run.calls[wait].span().duration_ns() as f64)
    });
    let times_ns = times_ns.into_grouping_map().sum();
    let total_ns: f64 = times_ns.values().sum();
    times_ns.into_iter().find(|&(_, ns)| ns * 2.0 > total_ns)?.0
}

fn drops_event_of_copy(model: &Model, wait: CallIndex) -> bool {
    let run = model.run;
    let is_copy = |command| {
        let operation = run.operation(command);
        matches!(operation.kind, CommandKind::Read | CommandKind::Write) && !operation.blocking
    };
    let next = run.calls.get(wait.position() + 1).map(|next| &run.sites[next.site]);
    model.library == Some(Library::PyOpenCl)
        && run.site(wait).role == Role::Wait
        && run.awaited_commands(wait).exactly_one().is_ok_and(is_copy)
        && next.is_some_and(|next| &*next.function == "clReleaseEvent")
}
