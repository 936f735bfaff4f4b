//! Which lane each call, command and inferred transfer goes into, and as what.

use std::collections::BTreeMap;

use super::{Bar, BarKind, Item, Lane};
use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex};
use crate::base::units;
use crate::model::analysis::Analysis;
use crate::model::residency::InferredTransfer;
use crate::totals::is_routine_refusal;
use crate::trace::run::{Class, Outcome, Role, Run};

/// `None` for an item that `analysis` does not have.
pub(super) fn place(analysis: &Analysis, item: Item) -> Option<(Lane, Bar)> {
    let run = &*analysis.run;
    let (lane, span, kind) = match item {
        Item::Call(call) => {
            (Lane::Thread(run.site(call).thread), run.calls[call].span(), call_kind(run, call))
        }
        Item::Command(command) => place_command(run, command),
        Item::Inferred(position) => {
            let transfer = analysis.residency.transfers.get(position as usize)?;
            (Lane::Inferred(transfer.devices(run).last()?), transfer.span, BarKind::Inferred)
        }
        Item::Stuck(position) => {
            let call = run.catalog.stuck_calls.get(position as usize)?;
            let span = Span::new(call.begin_ns, run.trace_duration_ns.max(call.begin_ns));
            (Lane::Thread(call.thread), span, BarKind::Unfinished)
        }
    };
    Some((lane, Bar::new(span, kind, Some(item))))
}

pub(super) fn label(analysis: &Analysis, item: Item) -> String {
    let run = &*analysis.run;
    match item {
        Item::Call(call) => units::shortened(&run.site(call).function, 80),
        Item::Command(command) => match run.operation(command).bytes {
            Some(bytes) => format!("{} {}", run.label(command), units::bytes(bytes)),
            None => run.label(command),
        },
        Item::Inferred(position) => {
            let transfer = &analysis.residency.transfers[position as usize];
            format!("inferred {}", units::bytes(transfer.bytes))
        }
        Item::Stuck(position) => {
            let function = &run.catalog.stuck_calls[position as usize].function;
            format!("{}, never returned", units::shortened(function, 80))
        }
    }
}

/// The transfers that were inferred for `command`.
pub(super) fn inferred_for(
    analysis: &Analysis,
    command: CommandIndex,
) -> impl Iterator<Item = (Item, &InferredTransfer)> {
    let all = &analysis.residency.transfers;
    let first = all.partition_point(|transfer| transfer.command < command);
    (first as u32..).map(Item::Inferred).zip(analysis.residency.transfers_for(command))
}

/// The calls, then the commands, the inferred transfers and the calls that never returned.
pub(super) fn items(analysis: &Analysis) -> impl Iterator<Item = Item> {
    let run = &*analysis.run;
    (run.calls.indexes().map(Item::Call))
        .chain(run.commands.indexes().map(Item::Command))
        .chain((0..analysis.residency.transfers.len() as u32).map(Item::Inferred))
        .chain((0..run.catalog.stuck_calls.len() as u32).map(Item::Stuck))
}

/// Every bar of `analysis`, by lane and in no order.
pub(super) fn bars_by_lane(analysis: &Analysis) -> BTreeMap<Lane, Vec<Bar>> {
    let run = &*analysis.run;
    let mut lanes = BTreeMap::<Lane, Vec<Bar>>::new();
    for (lane, bar) in items(analysis).filter_map(|item| place(analysis, item)) {
        if let Some(Item::Inferred(position)) = bar.item() {
            // A move between two devices shows on both.
            for device in analysis.residency.transfers[position as usize].devices(run) {
                lanes.entry(Lane::Inferred(device)).or_default().push(bar);
            }
        } else {
            lanes.entry(lane).or_default().push(bar);
        }
    }
    for device in run.catalog.devices.indexes() {
        let exposed = analysis.activity(device).exposed.spans();
        if !exposed.is_empty() {
            let bars = exposed.iter().map(|&span| Bar::new(span, BarKind::Exposed, None));
            lanes.insert(Lane::Exposed(device), bars.collect());
        }
    }
    lanes
}

/// From the start of the first command or inferred transfer to the end of the last.
pub(super) fn device_work(analysis: &Analysis) -> Option<Span> {
    let run = &*analysis.run;
    let commands = run.commands.indexes().map(|command| place_command(run, command).1);
    let spans = commands.chain(analysis.residency.transfers.iter().map(|transfer| transfer.span));
    spans.filter(|span| span.touches(run.span)).reduce(Span::hull).map(|work| work.clip(run.span))
}

pub(crate) fn call_kind(run: &Run, call: CallIndex) -> BarKind {
    let site = run.site(call);
    if site.result != 0 && !is_routine_refusal(&site.function, site.result) {
        return BarKind::Failed;
    }
    if run.builds(call) {
        return BarKind::Build;
    }
    if run.blocks(call) {
        return BarKind::BlockingCall;
    }
    match site.role {
        Role::Callback => BarKind::Callback,
        _ => BarKind::Call,
    }
}

fn place_command(run: &Run, index: CommandIndex) -> (Lane, Span, BarKind) {
    let command = &run.commands[index];
    let operation = run.operation(index);
    let class = run.class(index);
    let kind = match (command.outcome, class) {
        _ if command.status().is_some_and(|status| status != 0) => BarKind::Failed,
        (Outcome::Unfinished, _) => BarKind::Unfinished,
        (Outcome::Untimed(_), _) => BarKind::Untimed,
        (Outcome::Estimated, _) => BarKind::Estimated,
        (Outcome::Timed, Class::Kernel) => BarKind::Kernel,
        (Outcome::Timed, Class::Transfer(direction)) => BarKind::of_transfer(direction),
        (Outcome::Timed, Class::Other | Class::Ordering) => BarKind::OtherCommand,
    };
    match command.span() {
        // A marker occupies no device: it is the instant at which it let others go on.
        Some(span) if class == Class::Ordering => {
            (Lane::Queue(operation.queue), Span::new(span.end_ns, span.end_ns), kind)
        }
        Some(span) => (Lane::Queue(operation.queue), span, kind),
        None => (Lane::Untimed(operation.device), run.call_of(index).span(), kind),
    }
}
