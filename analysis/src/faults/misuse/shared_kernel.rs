//! One `cl_kernel` was launched with an argument that another thread had set in between.
//!
//! The recorder notices it, since a trace does not keep each `clSetKernelArg`. Threads that hold a lock
//! from the first argument to the launch never show it, and a thread that has ended has handed the
//! kernel over. It is wrong where one thread sets a default on purpose for another to replace; that
//! happens once, so a single instance is only a note.

use itertools::Itertools;

use crate::base::span::Span;
use crate::base::units;
use crate::faults::{Fault, POSSIBLE_NOTE, PROVEN_ERROR};
use crate::findings::citation::{Citation, SHOWN_COMMANDS};
use crate::totals::MAX_LISTED_COMMANDS;
use crate::totals::overall::Overall;
use crate::trace::catalog::{Catalog, OverwrittenArgument};

const FIX: &str = "Give each thread a kernel of its own, with clCloneKernel, or with clCreateKernel and \
                   all its arguments set anew; or hold a lock from the first clSetKernelArg to the \
                   enqueue. Events do not mend this.";

pub(super) fn faults(overall: &Overall) -> Vec<Fault> {
    let catalog = &*overall.catalog;
    let all = catalog.overwritten_arguments();
    let in_range = all.filter(|argument| overall.range.contains(argument.span.start_ns));
    let by_name = in_range.into_group_map_by(|argument| &catalog.kernels[argument.kernel].name);
    by_name.values().map(|arguments| fault(arguments, catalog)).collect()
}

fn fault(arguments: &[OverwrittenArgument], catalog: &Catalog) -> Fault {
    let first = &arguments[0];
    let count = arguments.len() as u64;
    let kernel = catalog.kernel_label(first.kernel);
    let is_capped = count >= u64::from(clscope_format::OverwrittenArgument::MAX_RECORDS);
    let message = format!(
        "Threads share one cl_kernel for {kernel}, and {}{} ran with another thread's argument. In \
         command {}, {} set {}, {} gave it another value, and the first then launched the kernel.",
        if is_capped { "at least " } else { "" },
        units::counted(count, "launch"),
        first.launch,
        catalog.thread_phrase(first.thread),
        catalog.argument_phrase(first.kernel, first.index as usize),
        catalog.thread_phrase(first.overwritten_by),
    );
    let launches = arguments.iter().map(|argument| argument.launch);
    let spans = arguments.iter().map(|argument| argument.span);
    let mut citation = Citation {
        commands: launches.unique().take(MAX_LISTED_COMMANDS).collect(),
        count,
        place: spans.take(SHOWN_COMMANDS).reduce(Span::hull),
        ..Citation::default()
    };
    citation.subjects.kernels.insert(first.kernel);
    Fault::new(if count > 1 { PROVEN_ERROR } else { POSSIBLE_NOTE }, message, FIX)
        .headed(format!("threads overwrite each other's arguments of kernel {kernel}"))
        .citing(citation)
}
