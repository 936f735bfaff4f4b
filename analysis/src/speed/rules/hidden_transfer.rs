//! The driver moved a buffer by itself.
//!
//! It rests on inference, and can be wrong where a driver spends that time on something else, such
//! as allocating the buffer.

use clscope_format::{CommandKind, Memory};

use super::wording::list;
use super::*;
use crate::base::marks::Marks;
use crate::base::table::MemoryIndex;
use crate::base::units;
use crate::model::replay::Cut;
use crate::model::residency::{InferredTransfer, Place};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "hidden-transfer",
    title: "buffers that the driver moves unasked",
    new: |_| Box::new(Observed::default()),
};

/// The moves of data that had been on a device before, and the first uploads.
#[derive(Default)]
struct Observed([Moves; 2]);

#[derive(Default)]
struct Moves {
    count: u64,
    bytes: u64,
    total_ns: i64,
    memories: Marks,
    /// Its length and its start, and the end of a sentence about it.
    longest: Option<((i64, i64), String)>,
}

/// Those that count for the range.
fn unasked<'a>(context: &Context<'a>, uploads: bool) -> impl Iterator<Item = &'a InferredTransfer> {
    let (run, range) = (context.run, context.analysis.window.range);
    context.analysis.residency.transfers.iter().filter(move |transfer| {
        let kind = run.operation(transfer.command).kind;
        transfer.first_upload == uploads
            && !matches!(kind, CommandKind::Migrate | CommandKind::MigrateToHost)
            && run.falls_in(range, transfer.span.start_ns)
    })
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let rank = |moved: &InferredTransfer| (moved.span.duration_ns(), moved.span.start_ns);
        for (moves, uploads) in self.0.iter_mut().zip([false, true]) {
            let new =
                || unasked(context, uploads).filter(|own| context.run.owns(own.span.start_ns));
            for transfer in new() {
                moves.count += 1;
                moves.bytes = moves.bytes.saturating_add(transfer.bytes);
                moves.total_ns = moves.total_ns.saturating_add(transfer.span.duration_ns());
                moves.memories.add(transfer.memory);
            }
            let longest = new().max_by_key(|transfer| rank(transfer));
            let longest = longest.map(|own| (rank(own), journey(context, own)));
            moves.longest = moves.longest.take().max(longest);
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let each = self.0.iter().zip([false, true]);
        Conclusion::of(each.map(|(moves, uploads)| candidate(&overall.catalog, moves, uploads)))
    }
}

/// The time that some moves add to the call of their command, and to the wait for its start.
pub(super) fn time_of_moves<'a>(moves: impl Iterator<Item = &'a InferredTransfer>) -> Cut {
    moves.fold(Cut::default(), |mut cut, transfer| {
        *if transfer.in_call { &mut cut.call_ns } else { &mut cut.lag_ns } +=
            transfer.span.duration_ns();
        cut
    })
}

fn journey(&Context { run, .. }: &Context, transfer: &InferredTransfer) -> String {
    let place = |place| match place {
        Place::Host => "the host".to_owned(),
        Place::Device(device) => format!("device {}", device.0),
    };
    let when = match transfer.span.end_ns <= run.call_of(transfer.command).end_ns {
        true => "inside the call that enqueued",
        false => "just before the start of",
    };
    let (from, to) = (place(transfer.from), place(transfer.to));
    format!("went from {from} to {to}, {when} {}", run.phrase(transfer.command))
}

fn candidate(catalog: &Catalog, moves: &Moves, uploads: bool) -> Option<Candidate> {
    let (_, journey) = moves.longest.as_ref()?;
    let message = format!(
        "The driver {} {} by itself, {} in {} (inferred: no event shows it; about {}). {} {journey}.",
        if uploads { "uploaded" } else { "moved" },
        list(
            Vec::from_iter(moves.memories.iter()).into_iter().map(|own| catalog.memory_label(own))
        ),
        units::bytes(moves.bytes),
        units::counted(moves.count, "transfer"),
        units::duration(moves.total_ns),
        if moves.count > 1 { "The longest" } else { "It" },
    );
    let is_pointer = |own| catalog.memories[own].is_pointer();
    let is_read_only = |own: MemoryIndex| catalog.memories[own].flags & Memory::READ_ONLY != 0;
    let (weight, fix) = if uploads {
        (
            Weight::StartUp,
            "Upload it earlier, while other work runs: on a second queue, with \
             clEnqueueMigrateMemObjects or a non-blocking clEnqueueWriteBuffer from pinned memory. \
             Call clFlush on that queue, and put the event in the kernel's wait list.",
        )
    } else if moves.memories.iter().all(is_pointer) {
        (
            Weight::BySaving,
            "Keep the kernels that share this data on one device, or give each device its own \
             allocation. Move what must travel ahead of its use, with clEnqueueSVMMigrateMem or \
             clEnqueueMigrateMemINTEL.",
        )
    } else if moves.memories.iter().all(is_read_only) {
        (
            Weight::BySaving,
            "Kernels only read this data, so give each device its own copy of it, or a sub-buffer \
             with the part that it needs.",
        )
    } else {
        (
            Weight::BySaving,
            "Keep the kernels that share this data on one device, or give each device its own \
             buffer or sub-buffer. Mark what kernels only read CL_MEM_READ_ONLY, so that each \
             device can keep a copy.",
        )
    };
    Some(Candidate::citing(
        move |_| Description::new(weight, message.clone(), fix),
        move |context| {
            let residency = &context.analysis.residency;
            let commands = unasked(context, uploads).map(|transfer| transfer.command).collect();
            Selection::cutting(commands, move |command| {
                let own = residency.transfers_for(command).iter();
                time_of_moves(own.filter(|transfer| transfer.first_upload == uploads))
            })
        },
    ))
}
