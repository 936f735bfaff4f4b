//! One `cl_kernel` was launched with an argument that another thread had set in between.
//!
//! The recorder notices it, since a trace does not keep each `clSetKernelArg`. Threads that hold a lock
//! from the first argument to the launch never show it. It is wrong where one thread sets a default on
//! purpose for another to replace; that happens once, so a single instance is only a note.

use clscope_format::OverwrittenArgument as Record;
use itertools::Itertools;

use super::*;
use crate::trace::catalog::OverwrittenArgument;

const FIX: &str = "Give each thread a kernel of its own, with clCreateKernel or clCloneKernel; or hold \
                   a lock from the first clSetKernelArg to the enqueue. Events do not mend this.";

pub(super) fn faults(overall: &Overall) -> Vec<Fault> {
    let catalog = &*overall.catalog;
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for own in
        catalog.overwritten_arguments().filter(|own| overall.range.contains(own.span.start_ns))
    {
        by_name.entry(&catalog.kernels[own.kernel].name).or_default().push(own);
    }
    by_name.values().map(|launches| fault(launches, catalog)).collect()
}

fn fault(launches: &[OverwrittenArgument], catalog: &Catalog) -> Fault {
    let (first, count) = (&launches[0], launches.len() as u64);
    let kernel = catalog.kernel_label(first.kernel);
    let is_capped = count >= u64::from(Record::MAX_RECORDS);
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
    let citation = Citation {
        commands: launches
            .iter()
            .map(|own| own.launch)
            .unique()
            .take(MAX_LISTED_COMMANDS)
            .collect(),
        count,
        place: launches.iter().take(SHOWN_COMMANDS).map(|own| own.span).reduce(Span::hull),
        subjects: Subjects { kernels: [first.kernel].into(), ..Subjects::default() },
        ..Citation::default()
    };
    Fault::new(if count > 1 { PROVEN } else { POSSIBLE }, message, FIX)
        .headed(format!("threads overwrite each other's arguments of kernel {kernel}"))
        .citing(citation)
}
